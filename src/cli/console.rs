use std::process::ExitCode;

use courier_core::{Error, Result};
use courier_tui::{Access, Options, Signals};

use super::Context;

#[derive(Clone, Copy, clap::Args)]
pub struct Args {
    /// Hide the console's actions
    #[arg(long)]
    pub read_only: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if context.json || !courier_tui::has_terminal() {
            return Err(Error::refused(
                "the console needs a terminal. `courier status` prints the mailbox as text, or with --json as JSON.",
            ));
        }
        let access = if self.read_only { Access::ReadOnly } else { Access::Operator };
        courier_tui::run(&context.setup, Options { access, banner: None }, Signals::catch()?)?;
        Ok(ExitCode::SUCCESS)
    }
}
