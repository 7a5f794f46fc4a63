//! The commands for agents that Courier starts.

mod control;
mod inner;
mod layout;
mod list;
mod proof;
mod run;
mod spawn;

use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::agents::{HARNESSES, Interface, Plan};
use courier_core::{Alias, Harness, Result, SessionId, absolute, platform};

use super::Context;
use super::input::one_of;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start an agent in a pane or headless, and print its alias once it can take mail
    Spawn(spawn::Args),
    /// Run a host in this terminal, where Courier can wake it without tmux
    Run(run::Args),
    /// List the agents that Courier started
    Agents,
    /// Print an agent's screen
    Screen(control::Target),
    /// Type into an agent's terminal, whatever it shows
    Type(control::TypeArgs),
    /// Show an agent in this terminal; Ctrl-] leaves it running
    Attach(control::Target),
    /// End agents, and all that they started
    Stop(control::StopArgs),
    /// Save the running agents, or resume them
    #[command(subcommand)]
    Layout(layout::Command),
    /// Prove that Codex can work, close and resume
    Proof(proof::Args),
    #[command(hide = true)]
    Keep(inner::KeepArgs),
    #[command(hide = true)]
    DriveCodex(inner::DriveArgs),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Spawn(args) => args.run(context),
            Self::Run(args) => args.run(context),
            Self::Agents => list::run(context),
            Self::Screen(target) => target.screen(context),
            Self::Type(args) => args.run(context),
            Self::Attach(target) => target.attach(context),
            Self::Stop(args) => args.run(context),
            Self::Layout(command) => command.run(context),
            Self::Proof(args) => args.run(context),
            Self::Keep(args) => args.run(context),
            Self::DriveCodex(args) => args.run(),
        }
    }
}

/// What `spawn` and `run` both take.
#[derive(clap::Args)]
struct HostArgs {
    #[arg(value_parser = one_of(HARNESSES))]
    harness: Harness,
    /// Its alias [default: its session's two-word name]
    #[arg(long, value_name = "ALIAS")]
    name: Option<Alias>,
    /// Its folder [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The model, as the host names it
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Open this session again
    #[arg(long, value_name = "SESSION_ID")]
    resume: Option<SessionId>,
    /// Passed to the host as they are
    #[arg(last = true, value_name = "HOST ARGS")]
    arguments: Vec<String>,
}

impl HostArgs {
    fn plan(self, interface: Interface) -> Result<Plan> {
        let Self { harness, name: alias, cwd, model, resume: session_id, arguments } = self;
        let cwd = platform::canonical(&absolute(&cwd.unwrap_or_else(|| ".".into()))?);
        Ok(Plan { harness, alias, cwd, model, session_id, arguments, interface })
    }
}
