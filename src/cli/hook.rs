use std::process::ExitCode;

use courier_core::{Harness, Result};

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
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        Ok(courier_hooks::run(&context.setup, self.harness, self.approvals))
    }
}
