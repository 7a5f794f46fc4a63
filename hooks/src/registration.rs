//! What Courier writes into a host's settings.

use std::path::Path;

use courier_core::model::Contract;
use courier_core::protocol::Role;
use courier_core::{Error, Harness, Result, platform};
use serde_json::{Value, json};

use crate::cua::Cua;
use crate::settings::servers;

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

/// How long the installer has each host let a call to a compact server take, and so how long a wait can last.
const TOOL_SECONDS: u32 = 24 * 3_600;
/// The same for the full contract, on a host whose own limit is a minute: a 55 s wait and a worker's restart.
const FULL_TOOL_SECONDS: u32 = 90;

/// One of a host's files, and how to put Courier into its text or take it out.
pub struct SettingsFile {
    pub part: &'static str,
    /// Within the host's home.
    pub path: &'static str,
    pub edit: fn(&str, Goal) -> Result<String>,
}

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Install(&'a Registration),
    /// `original` is the file before the install, or empty if that is unknown. What it has is the
    /// user's, even if Courier would have written the same.
    Uninstall {
        original: &'a str,
    },
}

impl<'a> Goal<'a> {
    pub fn registration(self) -> Option<&'a Registration> {
        match self {
            Self::Install(registration) => Some(registration),
            Self::Uninstall { .. } => None,
        }
    }

    pub fn original(self) -> &'a str {
        match self {
            Self::Install(_) => "",
            Self::Uninstall { original } => original,
        }
    }
}

/// What one host is told about Courier. Paths are absolute, because hosts strip the variables
/// that the defaults depend on.
#[derive(Clone)]
pub struct Registration {
    pub(crate) program: String,
    /// `courier-client`, or else the same.
    pub(crate) hook_program: String,
    pub(crate) home: String,
    pub(crate) allow_tools: bool,
    pub(crate) approvals: bool,
    pub(crate) cua: Option<Cua>,
    pub(crate) harness: Harness,
    pub(crate) role: Role,
    pub(crate) contract: Contract,
    pub(crate) mailbox: String,
    pub(crate) config: String,
}

impl Registration {
    /// One with made-up paths, for finding out where in a file an install writes.
    pub(crate) fn example(harness: Harness, allow_tools: bool) -> Self {
        Self {
            program: "courier".into(),
            hook_program: "courier".into(),
            home: "home".into(),
            allow_tools,
            approvals: false,
            cua: None,
            harness,
            role: Role::Both,
            contract: Contract::Compact,
            mailbox: "mailbox".into(),
            config: "config".into(),
        }
    }

    /// Also lets `courier approve` answer the host's permission dialogs, where that takes a setting.
    pub fn with_approvals(self, approvals: bool) -> Self {
        Self { approvals, ..self }
    }

    /// The installer writes the compact one. Earlier releases wrote the full one, which still works.
    pub fn with_contract(self, contract: Contract) -> Self {
        Self { contract, ..self }
    }

    /// With hooks that run `courier` itself, as earlier releases wrote them. They still work.
    pub fn without_client(self) -> Self {
        Self { hook_program: self.program.clone(), ..self }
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
        let mut arguments =
            self.arguments("mcp", &["--role", self.role.as_str(), servers::NO_LEGACY_NAMES]);
        if let Some(seconds) = self.raised_tool_seconds() {
            arguments.extend(["--compact".into(), format!("--tool-timeout={seconds}")]);
        }
        arguments
    }

    /// The limit on a tool call to write, for a host whose own is enough for the full contract.
    pub(crate) fn raised_tool_seconds(&self) -> Option<u32> {
        (self.contract == Contract::Compact).then_some(TOOL_SECONDS)
    }

    /// The same, for a host whose own limit is too short for either contract.
    pub(crate) fn tool_milliseconds(&self) -> u32 {
        1_000 * self.raised_tool_seconds().unwrap_or(FULL_TOOL_SECONDS)
    }

    /// Adds that limit to a server's entry, as the `timeout` that several hosts take.
    pub(crate) fn with_timeout(&self, mut server: Value) -> Value {
        if self.raised_tool_seconds().is_some() {
            server["timeout"] = json!(self.tool_milliseconds());
        }
        server
    }

    pub(crate) fn hook_arguments(&self) -> Vec<String> {
        self.arguments("hook", &[])
    }

    pub(crate) fn hook_words(&self) -> Vec<String> {
        [self.hook_program.clone()].into_iter().chain(self.hook_arguments()).collect()
    }

    pub(crate) fn hook_command(&self) -> Result<String> {
        platform::command_line(&self.hook_words())
            .map_err(|cause| Error::invalid(format!("cannot write a hook command: {cause}")))
    }
}
