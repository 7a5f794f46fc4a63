//! Qwen Code's controls: `agents.crossSessionInbound` and `agents.crossSessionMessaging`.

use std::path::{Path, PathBuf};

use courier_core::model::Endpoint;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

use super::{Carrier, INBOUND, read_settings};

const MESSAGING: &str = "crossSessionMessaging";
/// Where an administrator's settings lie on Linux, macOS and Windows.
const SYSTEM_FOLDERS: [&str; 3] =
    ["/etc/qwen-code", "/Library/Application Support/QwenCode", r"C:\ProgramData\qwen-code"];

pub(super) fn find(endpoint: &Endpoint, project: &Path, _: Carrier) -> Option<String> {
    let system =
        SYSTEM_FOLDERS.iter().map(Path::new).find(|folder| folder.is_absolute() && folder.is_dir());
    // In Qwen Code's order of precedence, the strongest first.
    let own = [
        system.map(|folder| folder.join("settings.json")),
        endpoint.home.as_ref().map(|home| home.join("settings.json")),
        system.map(|folder| folder.join("system-defaults.json")),
    ];
    let own: Vec<_> = own.into_iter().flatten().collect();
    // A repository's file may tighten the controls, and never loosen them.
    let of_project = [project.join(".qwen").join("settings.json")];
    let controls = [(INBOUND, Value::from("accept")), (MESSAGING, Value::from(true))];
    controls.iter().find_map(|(name, open)| {
        closed_by(&own, name, open).or_else(|| closed_by(&of_project, name, open))
    })
}

/// Names the setting if the first of the files that has it gives it another value than `open`.
fn closed_by(files: &[PathBuf], name: &str, open: &Value) -> Option<String> {
    let parse = |text: &str| {
        let parsed =
            CstRootNode::parse(text, &Default::default()).map_err(|cause| cause.to_string())?;
        Ok(parsed.to_serde_value().unwrap_or_default())
    };
    for file in files {
        match read_settings("Qwen Code", file, parse)
            .map(|settings| settings["agents"][name].clone())
        {
            Err(unreadable) => return Some(unreadable),
            Ok(Value::Null) => {}
            Ok(value) if value == *open => return None,
            Ok(value) => {
                return Some(format!(
                    "Qwen Code's `agents.{name}` is {value} in {}",
                    file.display()
                ));
            }
        }
    }
    None
}
