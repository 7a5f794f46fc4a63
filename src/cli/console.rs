use std::process::ExitCode;

use courier_core::{Error, Result};
use courier_tui::{Access, Options, Signals};

use super::Context;
use super::input::Here;

#[derive(Clone, Copy, clap::Args)]
pub struct Args {
    /// Hide the console's actions
    #[arg(long)]
    pub read_only: bool,
    #[command(flatten)]
    pub here: Here,
}

impl Args {
    /// With the flags of both, since they may stand before the word `console` or after it.
    pub fn and(self, other: Self) -> Self {
        Self {
            read_only: self.read_only || other.read_only,
            here: Here { here: self.here.here || other.here.here },
        }
    }

    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if context.json || !courier_tui::has_terminal() {
            return Err(Error::refused(
                "the console needs a terminal. `courier status` prints the mailbox as text, or with --json as JSON.",
            ));
        }
        let access = if self.read_only { Access::ReadOnly } else { Access::Operator };
        let options = Options { access, banner: self.here.here.then_some("this project") };
        courier_tui::run(&context.setup, context.reader(self.here)?, options, Signals::catch()?)?;
        Ok(ExitCode::SUCCESS)
    }
}
