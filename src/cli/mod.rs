//! The command line: a file for each command, and here the list of them.

mod ack;
mod agents;
mod backup;
mod bind;
mod call;
mod cancel;
mod completions;
mod console;
mod context;
mod demo;
mod doctor;
mod events;
mod guard;
mod hook;
mod import;
mod inbox;
mod input;
mod install;
mod join;
mod launch;
mod list;
mod mcp;
mod memory;
pub mod output;
mod patterns;
mod progress;
mod prune;
mod reply;
mod resend;
mod retry;
mod search;
mod send;
mod sessions;
mod skills;
mod status;
mod unbind;
mod views;
mod wait;
mod worker;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use courier_core::client::{self, Client};
use courier_core::config::Config;
use courier_core::launch::Start;
use courier_core::mailbox::View;
use courier_core::{ErrorCode, Result, Setup};
use serde::Serialize;

const WRONG_USAGE: u8 = 2;
const TIMED_OUT: u8 = 3;

/// Hands a task from one coding agent to one exact session of another, and brings back the result.
#[derive(Parser)]
#[command(name = "courier", version)]
struct Cli {
    /// The mailbox [env: COURIER_DB]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    db: Option<PathBuf>,
    /// The config file [env: HARNESS_COURIER_APPS]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    apps: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(flatten)]
    console: console::Args,
    #[command(subcommand)]
    command: Option<Command>,
}

// Deferred, so that a hook builds the arguments of one command and not of all.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Open the operator console (the default)
    Console(console::Args),
    /// Watch stand-in agents use a throw-away mailbox
    Demo(demo::Args),
    /// Register Courier with your agents (a preview unless --apply)
    Install(install::InstallArgs),
    /// Take Courier out of your agents' settings (a preview unless --apply)
    Uninstall(install::UninstallArgs),
    /// Check the set-up, or make a real round trip to an alias
    Doctor(doctor::Args),
    /// List sessions and their aliases
    #[command(visible_alias = "peers")]
    Sessions(sessions::Args),
    /// Give one exact session an alias
    Bind(bind::Args),
    /// Remove an alias
    Unbind(unbind::Args),
    /// Send a task to an alias, and print its id
    Send(send::Args),
    /// Wait for a task, and print its result
    Wait(wait::Args),
    /// Show the mailbox, or one message
    Status(status::Args),
    /// List messages
    List(list::Args),
    /// Find earlier tasks, results and patterns
    Search(search::Args),
    /// Record and find what runs have taught
    Patterns(patterns::Args),
    /// Keep memories in Musubi, with proof
    Memory(memory::Args),
    /// Send a message's wake again
    Retry(retry::Args),
    /// Withdraw a message, and say whether its receiver had seen it
    Cancel(cancel::Args),
    /// Move a stranded task to another session, as a new message
    Resend(resend::Args),
    /// Print the record of changes
    Events(events::Args),
    /// Take part from a script, under an alias
    Join(join::Args),
    /// Fetch a script's mail
    Inbox(inbox::Args),
    /// Acknowledge a script's message
    Ack(ack::Args),
    /// Report a script's progress
    Progress(progress::Args),
    /// Return a script's result
    Reply(reply::Args),
    #[command(flatten)]
    Agents(agents::Command),
    /// Call any MCP tool
    Call(call::Args),
    /// Show what chat clients have: the HTTP address, projects, proxied servers and calls
    Workspace(workspace::Args),
    /// Print the instructions that a chat client gets for a project
    Context(context::Args),
    /// Give Courier's skills to your CLIs, or list skills
    Skills(skills::Args),
    /// Run a workspace's command or server (the worker runs this)
    #[command(hide = true)]
    Guard(guard::Args),
    /// Start the desktop apps and a supervised worker
    Launch(launch::Args),
    /// Bring harness-courier's mail, aliases and settings along
    Import(import::Args),
    /// Copy the mailbox, even while it is in use
    Backup(backup::Args),
    /// Remove old finished mail
    Prune(prune::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Run the worker in the foreground, or stop it
    Worker(worker::Args),
    /// Serve MCP on stdio (agents run this)
    Mcp(mcp::Args),
    /// Handle a host's hook event on stdin (agents run this)
    Hook(hook::Args),
}

/// What every command is given.
pub struct Context {
    pub setup: Setup,
    pub json: bool,
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // To a host, a hook's exit code 2 means "block the user's prompt".
        Err(usage) if usage.use_stderr() && is_a_hook() => {
            let _ = usage.print();
            return ExitCode::FAILURE;
        }
        Err(usage) => usage.exit(),
    };
    let command = cli.console.or_command(cli.command).unwrap_or_else(|usage| usage.exit());
    let outcome = Setup::resolve(cli.db, cli.apps)
        .and_then(|setup| command.run(&Context { setup, json: cli.json }));
    outcome.unwrap_or_else(|error| {
        if error.code != ErrorCode::OutputClosed {
            output::note(&format!("error: {error}"));
        }
        if error.code == ErrorCode::TimedOut {
            ExitCode::from(TIMED_OUT)
        } else {
            ExitCode::FAILURE
        }
    })
}

impl Command {
    fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Console(args) => args.run(context),
            Self::Demo(args) => args.run(context),
            Self::Install(args) => args.run(context),
            Self::Uninstall(args) => args.run(context),
            Self::Doctor(args) => args.run(context),
            Self::Sessions(args) => args.run(context),
            Self::Bind(args) => args.run(context),
            Self::Unbind(args) => args.run(context),
            Self::Send(args) => args.run(context),
            Self::Wait(args) => args.run(context),
            Self::Status(args) => args.run(context),
            Self::List(args) => args.run(context),
            Self::Search(args) => args.run(context),
            Self::Patterns(args) => args.run(context),
            Self::Memory(args) => args.run(context),
            Self::Retry(args) => args.run(context),
            Self::Cancel(args) => args.run(context),
            Self::Resend(args) => args.run(context),
            Self::Progress(args) => args.run(context),
            Self::Events(args) => args.run(context),
            Self::Join(args) => args.run(context),
            Self::Inbox(args) => args.run(context),
            Self::Ack(args) => args.run(context),
            Self::Reply(args) => args.run(context),
            Self::Agents(command) => command.run(context),
            Self::Call(args) => args.run(context),
            Self::Workspace(args) => args.run(context),
            Self::Context(args) => args.run(context),
            Self::Skills(args) => args.run(context),
            Self::Guard(args) => args.run(),
            Self::Launch(args) => args.run(context),
            Self::Import(args) => args.run(context),
            Self::Backup(args) => args.run(context),
            Self::Prune(args) => args.run(context),
            Self::Completions(args) => args.run(),
            Self::Worker(args) => args.run(context),
            Self::Mcp(args) => args.run(context),
            Self::Hook(args) => Ok(args.run(context)),
        }
    }
}

impl Context {
    /// A client that starts the worker if need be. An invalid config file is refused here, before
    /// the worker is told to follow it.
    fn client(&self) -> Result<Client> {
        Config::load(&self.setup.config_path())?;
        Ok(Client::new(&self.setup, Start::Typed))
    }

    /// Reads the mailbox itself, with or without a worker.
    fn read<T>(&self, queries: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        client::reader(&self.setup)?.read(queries)
    }

    /// One record is printed as itself, and several as an array.
    fn show_one_or_all(
        &self,
        records: &[impl Serialize],
        text: impl FnOnce() -> String,
    ) -> Result<ExitCode> {
        match records {
            [only] => self.show(only, text),
            _ => self.show(&records, text),
        }
    }

    /// Prints `data` under `--json`, and otherwise `text`.
    fn show(&self, data: &impl Serialize, text: impl FnOnce() -> String) -> Result<ExitCode> {
        output::print(&if self.json {
            serde_json::to_string_pretty(data)?
        } else {
            output::shown(&text())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn usage_error(message: &str) -> ExitCode {
    output::note(&format!("error: {message}"));
    ExitCode::from(WRONG_USAGE)
}

fn failure_if(failed: bool) -> ExitCode {
    if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Whether a command line that does not parse was meant for `courier hook`.
fn is_a_hook() -> bool {
    let lenient = Cli::command().ignore_errors(true).try_get_matches();
    lenient.is_ok_and(|matches| matches.subcommand_name() == Some("hook"))
}

/// The worker keeps a wait's time. This ends the command even if the worker hangs.
fn time_out_after(seconds: Option<f64>) {
    const GRACE_SECONDS: f64 = 5.0;
    let Some(seconds) = seconds else { return };
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_secs_f64(seconds + GRACE_SECONDS));
        output::note("error: timed out, and the worker does not answer. Run `courier doctor`.");
        std::process::exit(TIMED_OUT.into());
    });
}
