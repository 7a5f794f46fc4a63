use std::process::ExitCode;

use clap_complete::Shell;
use courier_core::Result;

use super::{Context, help, output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to write it for
    shell: Shell,
}

impl Args {
    pub fn run(self, _: &Context) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut help::public_command_line(),
            "courier",
            &mut script,
        );
        output::print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
    }
}
