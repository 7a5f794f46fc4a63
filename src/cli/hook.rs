use std::process::ExitCode;

use courier_core::{Harness, Result};
use courier_hooks::Caller;

use super::Context;
use super::input::one_of;

#[derive(clap::Args)]
pub struct Args {
    /// The host that runs this hook
    #[arg(long, value_name = "H", value_parser = one_of(Harness::ALL))]
    harness: Harness,
    /// At a permission dialog, wait for `courier approve`
    #[arg(long)]
    approvals: bool,
    /// It comes from Courier's plugin for Claude Code, and does nothing if the installer's hooks are there too
    #[arg(long, conflicts_with = "approvals")]
    plugin: bool,
    /// It comes from the ACP driver
    #[arg(long, hide = true, conflicts_with_all = ["approvals", "plugin"])]
    acp: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let flags = [
            (self.approvals, Caller::HostForVerdict),
            (self.plugin, Caller::StorePlugin),
            (self.acp, Caller::AcpDriver),
        ];
        let caller = flags
            .into_iter()
            .find(|(is_set, _)| *is_set)
            .map_or(Caller::Host, |(_, caller)| caller);
        Ok(courier_hooks::run(&context.setup, self.harness, caller))
    }
}
