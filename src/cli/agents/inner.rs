//! The commands that Courier runs for itself.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use courier_core::agents::{Address, AgentId, KEEPER_VARIABLE, Roster};
use courier_core::{Error, Harness, Result, SessionId};
use courier_hooks::install::is_installed_in;
use courier_launcher::agents::keeper::{HEADLESS_SIZE, Keeper};
use courier_worker::agents::{AcpAgent, Drive, drive, drive_acp, serve_codex};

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
        let (codex, settings) = self.parts(context)?;
        drive(codex, &settings).map(|()| ExitCode::SUCCESS)
    }

    fn parts(self, context: &Context) -> Result<(Command, Drive)> {
        let Self { turn_timeout, model, resume, program, arguments } = self;
        let keeper = std::env::var_os(KEEPER_VARIABLE).map(|path| Address::at(path.as_ref()));
        let (keeper, turn_timeout) = (keeper.transpose()?, Duration::from_secs_f64(turn_timeout));
        let mut host = Command::new(program);
        host.args(arguments);
        Ok((host, Drive { setup: context.setup.clone(), model, resume, turn_timeout, keeper }))
    }
}

#[derive(clap::Args)]
pub struct AcpArgs {
    #[arg(long)]
    harness: Harness,
    #[arg(long)]
    agent: Option<String>,
    #[arg(long)]
    mode: Option<String>,
    #[command(flatten)]
    drive: DriveArgs,
}

impl AcpArgs {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (program, settings) = self.drive.parts(context)?;
        let has_server =
            courier_hooks::host(self.harness).and_then(is_installed_in).unwrap_or(false);
        let agent =
            AcpAgent { harness: self.harness, name: self.agent, mode: self.mode, has_server };
        drive_acp(program, &agent, &settings).map(|()| ExitCode::SUCCESS)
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
