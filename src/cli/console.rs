use std::process::ExitCode;

use clap::CommandFactory;
use clap::error::ErrorKind;
use courier_core::{Error, Result};
use courier_tui::{Access, Options, Signals};

use super::{Cli, Command, Context};

#[derive(clap::Args)]
pub struct Args {
    /// Hide the console's actions
    #[arg(long)]
    read_only: bool,
}

impl Args {
    /// The command to run, given these arguments before it. `--read-only` must never seem to guard
    /// a command that ignores it.
    pub(super) fn or_command(self, command: Option<Command>) -> Result<Command, clap::Error> {
        match command {
            None => Ok(Command::Console(self)),
            Some(command) if !self.read_only => Ok(command),
            Some(Command::Console(_)) => Ok(Command::Console(self)),
            Some(_) => Err(Cli::command()
                .error(ErrorKind::ArgumentConflict, "--read-only applies to the console alone")),
        }
    }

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
