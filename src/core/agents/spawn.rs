//! Running `courier spawn`, for the parts of Courier that cannot call the launcher.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{AgentId, Interface, Record};
use crate::{Alias, Error, ErrorCode, Harness, Result, limits, platform};

/// A headless agent to start.
pub struct Spawn {
    pub harness: Harness,
    pub cwd: PathBuf,
    pub id: Option<AgentId>,
    pub alias: Option<Alias>,
    pub model: Option<String>,
    pub worktree: bool,
    pub interface: Interface,
    /// The host's own.
    pub arguments: Vec<String>,
    /// The command's default if absent.
    pub start_seconds: Option<f64>,
}

impl Spawn {
    /// For a tool. It leaves time to end an agent that did not start, before the host gives up on the call.
    pub const START_SECONDS: f64 = limits::MCP_WAIT_SECONDS - 10.0;

    pub fn new(harness: Harness, cwd: PathBuf) -> Self {
        Self {
            harness,
            cwd,
            id: None,
            alias: None,
            model: None,
            worktree: false,
            interface: Interface::Terminal,
            arguments: Vec::new(),
            start_seconds: None,
        }
    }

    /// Blocks until the agent can take mail. The host gets the environment that `courier` has.
    pub fn run(&self, mut courier: Command) -> Result<Record> {
        courier.args(["spawn", self.harness.as_str(), "--headless", "--json"]);
        courier.arg("--cwd").arg(&self.cwd).args(self.options()).arg("--").args(&self.arguments);
        platform::hide_window(&mut courier);
        let output =
            courier.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).output();
        let output = output
            .map_err(|cause| Error::file("start", Path::new(courier.get_program()), cause))?;
        let code = match output.status.code() {
            Some(0) => return Ok(serde_json::from_slice(&output.stdout)?),
            Some(code) if code == i32::from(ErrorCode::TimedOut.exit_code()) => ErrorCode::TimedOut,
            _ => ErrorCode::Refused,
        };
        let message = String::from_utf8_lossy(&output.stderr);
        Err(Error::new(code, message.trim().trim_start_matches("error: ")))
    }

    /// Each value is joined to its flag, so that none can pass for another flag.
    fn options(&self) -> Vec<String> {
        let mut words = Vec::new();
        words.extend(self.id.as_ref().map(|id| format!("--id={id}")));
        words.extend(self.alias.as_ref().map(|alias| format!("--name={alias}")));
        words.extend(self.model.as_ref().map(|model| format!("--model={model}")));
        words.extend(self.start_seconds.map(|seconds| format!("--timeout={seconds}")));
        words.extend(self.worktree.then(|| "--worktree".into()));
        if let Interface::AppServer { turn_seconds } = self.interface {
            words.extend(["--no-terminal".into(), format!("--turn-timeout={turn_seconds}")]);
        }
        words
    }
}
