//! Registering Courier with its hosts: plan every edit first, then apply all of them or none.

mod change;
pub(crate) mod json_file;
pub(crate) mod toml_file;

use std::path::{Path, PathBuf};

use courier_core::protocol::Role;
use courier_core::{Error, Harness, Result, Setup, platform};

pub use change::{Change, apply};

use crate::Host;

pub(crate) const SERVER_NAME: &str = "courier";

/// One of a host's files, and how to put Courier into its text or, given `None`, take it out.
pub struct SettingsFile {
    pub part: &'static str,
    /// Within the host's home.
    pub path: &'static str,
    pub edit: fn(&str, Option<&Registration>) -> Result<String>,
}

/// What one host is told about Courier. Paths are absolute, because hosts strip the variables
/// that the defaults depend on.
pub struct Registration {
    pub(crate) program: String,
    pub(crate) home: String,
    pub(crate) allow_tools: bool,
    harness: Harness,
    role: Role,
    mailbox: String,
    config: String,
}

impl Registration {
    pub fn new(setup: &Setup, host: &dyn Host, role: Role, allow_tools: bool) -> Result<Self> {
        Ok(Self {
            program: unicode(&setup.program)?,
            home: unicode(&home_of(host)?)?,
            allow_tools,
            harness: host.harness(),
            role,
            mailbox: unicode(setup.mailbox.database())?,
            config: unicode(&setup.config_path())?,
        })
    }

    fn arguments(&self, command: &str, rest: &[&str]) -> Vec<String> {
        let common = [
            command,
            "--harness",
            self.harness.as_str(),
            "--db",
            &self.mailbox,
            "--apps",
            &self.config,
        ];
        common.iter().chain(rest).map(|word| (*word).to_owned()).collect()
    }

    pub(crate) fn mcp_arguments(&self) -> Vec<String> {
        self.arguments("mcp", &["--role", self.role.as_str(), "--no-legacy-names"])
    }

    pub(crate) fn hook_arguments(&self) -> Vec<String> {
        self.arguments("hook", &[])
    }

    pub(crate) fn hook_command(&self) -> Result<String> {
        let words: Vec<_> =
            [self.program.clone()].into_iter().chain(self.hook_arguments()).collect();
        platform::command_line(&words)
            .map_err(|cause| Error::invalid(format!("cannot write a hook command: {cause}")))
    }
}

fn unicode(path: &Path) -> Result<String> {
    let refusal = || {
        Error::invalid(format!(
            "{} is not valid Unicode, so no settings file can name it. Move it.",
            path.display()
        ))
    };
    path.to_str().map(str::to_owned).ok_or_else(refusal)
}

pub fn home_of(host: &dyn Host) -> Result<PathBuf> {
    host.home().ok_or_else(|| {
        Error::invalid(format!("cannot find {}'s settings folder. Set HOME.", host.name()))
    })
}

/// The changes that would install Courier in the host or, given `None`, uninstall it. Writes nothing.
pub fn plan(host: &dyn Host, wanted: Option<&Registration>) -> Result<Vec<Change>> {
    let home = home_of(host)?;
    host.files()
        .iter()
        .map(|file| {
            Change::plan(file.part, home.join(file.path), wanted.is_some(), |text| {
                (file.edit)(text, wanted)
            })
        })
        .collect()
}

/// Whether a path names Courier, wherever it was installed at the time, or under whatever name it runs now.
pub(crate) fn is_our_program(program: Option<&str>) -> bool {
    let stem = |path: &Path| path.file_stem().map(|stem| stem.to_string_lossy().to_lowercase());
    let named = program.and_then(|program| stem(Path::new(program.rsplit(['/', '\\']).next()?)));
    named.is_some()
        && (named.as_deref() == Some("courier")
            || named == std::env::current_exe().ok().and_then(|own| stem(&own)))
}

pub(crate) fn is_our_hook(command: Option<&str>, harness: Harness) -> bool {
    let program =
        command.and_then(|command| command.split_once(&format!(" hook --harness {harness}")));
    is_our_program(program.map(|(program, _)| program.trim_matches(['"', '\''])))
}

pub(crate) fn name_taken() -> Error {
    Error::refused(format!(
        "it has an MCP server named `{SERVER_NAME}` that is another program. Rename or remove that entry"
    ))
}
