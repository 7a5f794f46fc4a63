//! The commands that Courier runs for itself.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use courier_core::agents::{Address, AgentId, KEEPER_VARIABLE, Roster};
use courier_core::{Error, Result, SessionId};
use courier_launcher::agents::keeper::{HEADLESS_SIZE, Keeper};
use courier_worker::agents::{Drive, drive, serve_codex};

use crate::cli::{Context, input};

#[derive(clap::Args)]
pub struct KeepArgs {
    id: AgentId,
}

impl KeepArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let record = Roster::of(&context.setup.mailbox).get(&self.id)?;
        let record =
            record.ok_or_else(|| Error::not_found("no such agent. Use `courier spawn`."))?;
        Keeper::start(&context.setup, record, HEADLESS_SIZE)?.run().map(|_| ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct DriveArgs {
    #[arg(long, value_parser = input::seconds)]
    turn_timeout: f64,
    #[arg(long)]
    model: Option<String>,
    #[arg(long)]
    resume: Option<SessionId>,
    #[arg(long)]
    program: PathBuf,
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl DriveArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { turn_timeout, model, resume, program, arguments } = self;
        let keeper = std::env::var_os(KEEPER_VARIABLE).map(|path| Address::at(path.as_ref()));
        let (keeper, turn_timeout) = (keeper.transpose()?, Duration::from_secs_f64(turn_timeout));
        let mut codex = Command::new(program);
        codex.args(arguments);
        drive(codex, &Drive { setup: context.setup.clone(), model, resume, turn_timeout, keeper })
            .map(|()| ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct ServeArgs {
    #[arg(long)]
    program: PathBuf,
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl ServeArgs {
    /// Exits as Codex does.
    pub fn run(self, _: &Context) -> Result<ExitCode> {
        let code = serve_codex(&self.program, &self.arguments)?.and_then(|status| status.code());
        Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
    }
}
