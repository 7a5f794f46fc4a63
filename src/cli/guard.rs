use std::process::ExitCode;

use courier_core::Result;

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    job: String,
}

impl Args {
    /// It exits by itself, since a code on Windows does not fit an `ExitCode`.
    pub fn run(self, _: &Context) -> Result<ExitCode> {
        std::process::exit(courier_worker::guard(&self.job))
    }
}
