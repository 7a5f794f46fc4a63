//! Registering Courier with its hosts: plan every edit first, then apply all of them or none.

mod change;
pub(crate) mod json_file;
pub(crate) mod legacy;
pub(crate) mod servers;
pub(crate) mod toml_file;

use std::path::{Path, PathBuf};

use courier_core::protocol::Role;
use courier_core::{Error, Harness, Result, Setup, platform};

pub use change::{Change, apply};
pub use legacy::{Adoption, adopt_settings};

use crate::Host;
use crate::cua::Cua;

/// All that `--allow-tools` approves. A tool that does more than carry mail stays out of this list.
pub(crate) const MAILBOX_TOOLS: &[&str] = &[
    "courier_list_sessions",
    "courier_list_messages",
    "courier_get_message_status",
    "courier_get_agent_status",
    "courier_wait_for_receipt",
    "courier_bind_target",
    "courier_send_message",
    "courier_dispatch_message",
    "courier_cancel_message",
    "courier_resend_message",
    "courier_receive_messages",
    "courier_acknowledge_message",
    "courier_report_progress",
    "courier_return_result",
    "courier_search",
];

/// For a host that bounds each tool call: it must outlast a 55 s wait and a worker's restart.
pub(crate) const TOOL_MILLISECONDS: u32 = 90_000;

/// One of a host's files, and how to put Courier into its text or, given `None`, take it out.
pub struct SettingsFile {
    pub part: &'static str,
    /// Within the host's home.
    pub path: &'static str,
    pub edit: fn(&str, Option<&Registration>) -> Result<String>,
}

/// What one host is told about Courier. Paths are absolute, because hosts strip the variables
/// that the defaults depend on.
#[derive(Clone)]
pub struct Registration {
    pub(crate) program: String,
    pub(crate) home: String,
    pub(crate) allow_tools: bool,
    pub(crate) cua: Option<Cua>,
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
            cua: None,
            harness: host.harness(),
            role,
            mailbox: unicode(setup.mailbox.database())?,
            config: unicode(&setup.config_path())?,
        })
    }

    /// Also registers Cua Driver, if the host is the one that takes it.
    pub fn with_cua(mut self, driver: Option<&Path>) -> Result<Self> {
        let driver = driver.filter(|_| self.harness == Harness::Codex);
        self.cua = driver.map(|driver| Cua::new(driver, Path::new(&self.home))).transpose()?;
        Ok(self)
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
        self.arguments("mcp", &["--role", self.role.as_str(), servers::NO_LEGACY_NAMES])
    }

    /// For a host that asks before a tool that is not approved. An earlier install may have approved them.
    pub(crate) fn approval_step(&self, host: &dyn Host) -> Option<String> {
        let differences = |allow_tools| -> Option<Vec<_>> {
            let changes = plan(host, Some(&Self { allow_tools, ..self.clone() })).ok()?;
            Some(changes.into_iter().map(|change| change.difference).collect())
        };
        let would_add_rules = differences(self.allow_tools) != differences(true);
        would_add_rules.then(|| {
            format!(
                "{} will ask before Courier's tools. `courier install --allow-tools --apply` approves the mailbox tools.",
                host.name()
            )
        })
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

/// The text of a file that Courier adds to a host, and knows for its own by the `mark` that begins it.
pub(crate) fn own_file(text: &str, mark: &str, wanted: Option<String>) -> Result<String> {
    match (text.is_empty() || text.starts_with(mark), wanted) {
        (true, wanted) => Ok(wanted.unwrap_or_default()),
        (false, Some(_)) => Err(Error::refused("Courier did not write it. Rename it")),
        (false, None) => Ok(text.to_owned()),
    }
}

fn wrong_kind(name: &str, kind: &str) -> Error {
    Error::invalid(format!("its `{name}` is not {kind}"))
}

pub(crate) fn unicode(path: &Path) -> Result<String> {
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
    let policy = wanted.and_then(|registration| registration.cua.as_ref()).map(Cua::plan_policy);
    let edit = |file: &SettingsFile| {
        Change::plan(file.part, host.locate(&home, file.path), wanted.is_some(), |text| {
            (file.edit)(text, wanted)
        })
    };
    policy.into_iter().chain(host.files().iter().map(edit)).collect()
}

/// Whether a path names Courier, wherever it was installed at the time, or under whatever name it runs now.
pub(crate) fn is_our_program(program: Option<&str>) -> bool {
    let stem = |path: &Path| path.file_stem().map(|stem| stem.to_string_lossy().to_lowercase());
    let named = program.and_then(|program| stem(Path::new(program.rsplit(['/', '\\']).next()?)));
    named.is_some()
        && (named.as_deref() == Some("courier")
            || named == std::env::current_exe().ok().and_then(|own| stem(&own)))
}

/// Only a plain call of the hook: a command that also does something else is the user's.
pub(crate) fn is_our_hook(command: Option<&str>, harness: Harness) -> bool {
    let words = command.and_then(shlex::split).unwrap_or_default();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let [program, "hook", "--harness", name, options @ ..] = words.as_slice() else { return false };
    let only_ours = options.chunks(2).all(|option| matches!(option, ["--db" | "--apps", _]));
    is_our_program(Some(program)) && *name == harness.as_str() && only_ours
}
