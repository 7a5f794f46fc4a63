//! Reading and editing settings files. Nothing here knows any one host.

pub mod backups;
pub mod change;
pub mod json_file;
pub mod legacy;
pub mod original;
pub mod ours;
pub mod servers;
pub mod toml_file;
pub mod yaml_file;

use std::path::Path;

use courier_core::{Error, Result};

fn wrong_kind(name: &str, kind: &str) -> Error {
    Error::invalid(format!("its `{name}` is not {kind}"))
}

pub fn unicode(path: &Path) -> Result<String> {
    let refusal = || {
        Error::invalid(format!(
            "{} is not valid Unicode, so no settings file can name it. Move it.",
            path.display()
        ))
    };
    path.to_str().map(str::to_owned).ok_or_else(refusal)
}
