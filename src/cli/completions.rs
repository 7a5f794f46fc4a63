use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use courier_core::Result;

use super::{Cli, output};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "courier", &mut script);
        output::print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
    }
}
