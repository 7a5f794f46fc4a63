use std::process::ExitCode;

use courier_core::protocol::{McpClient, Role};
use courier_core::{Error, Harness, RequestKey, Result};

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
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let role = self.role.unwrap_or_else(|| courier_worker::default_role(self.harness));
        let relayed = courier_worker::relay(
            &context.setup,
            client(self.harness, role, !self.no_legacy_names),
        );
        relayed
            .map(|()| ExitCode::SUCCESS)
            .map_err(|cause| Error::other(format!("cannot write to the host: {cause}")))
    }
}

pub fn client(harness: Harness, role: Role, legacy_names: bool) -> McpClient {
    let (cwd, origin) = (input::current_folder(), courier_hooks::origin(harness));
    McpClient { harness, role, legacy_names, relay: RequestKey::generate(), cwd, origin }
}
