use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::model::Contract;
use courier_core::protocol::{McpClient, Role};
use courier_core::workspace::{Grant, PermissionMode};
use courier_core::{Error, Harness, RequestKey, Result, Setup};

use super::Context;
use super::input::{self, one_of};

#[derive(clap::Args)]
pub struct Args {
    /// The host that runs this server
    #[arg(long, value_name = "H", value_parser = one_of(Harness::ALL))]
    harness: Harness,
    /// Which tools to offer [default: controller for codex, receiver for kimi and zcode, else both]
    #[arg(long, value_parser = one_of(Role::ALL))]
    role: Option<Role>,
    /// Leave out harness-courier's bridge_* names
    #[arg(long)]
    no_legacy_names: bool,
    /// Spare the model's tokens: a short tool list, short replies, and no ACK unless one is asked for
    #[arg(long)]
    compact: bool,
    /// How long the host lets a tool call take, and so a wait [default: the host's usual limit]
    #[arg(long, value_name = "TIME", requires = "compact", value_parser = tool_seconds)]
    tool_timeout: Option<u32>,
    /// Also offer this project's files, shell, rules and skills, and your other MCP servers
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// What the client may do in the workspace [default: read-only]
    #[arg(long, value_name = "M", requires = "workspace", value_parser = one_of(PermissionMode::ALL))]
    mode: Option<PermissionMode>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let role = self.role.unwrap_or(self.harness.facts().role);
        let grant = self.workspace.map(|folder| Grant::new(&folder, self.mode.unwrap_or_default()));
        let client = McpClient {
            workspace: grant.transpose()?,
            contract: if self.compact { Contract::Compact } else { Contract::Full },
            tool_seconds: self.tool_timeout,
            ..client(&context.setup, self.harness, role, !self.no_legacy_names)
        };
        courier_worker::relay(&context.setup, client)
            .map(|()| ExitCode::SUCCESS)
            .map_err(|cause| Error::other(format!("cannot write to the host: {cause}")))
    }
}

fn tool_seconds(text: &str) -> Result<u32, &'static str> {
    input::seconds(text).and_then(|seconds| {
        (seconds >= 10.0).then_some(seconds as u32).ok_or("expected 10 seconds or more")
    })
}

/// A broken config leaves the memory tools out. Calls that need it then report it.
pub fn client(setup: &Setup, harness: Harness, role: Role, legacy_names: bool) -> McpClient {
    let (cwd, origin) = (input::current_folder(), courier_hooks::origin(harness));
    let seat = setup.config().and_then(|config| config.memory.seat()).ok().flatten().map(Box::new);
    McpClient {
        seat,
        harness,
        role,
        legacy_names,
        contract: Contract::Full,
        tool_seconds: None,
        relay: RequestKey::generate(),
        cwd,
        origin,
        workspace: None,
    }
}
