//! From the program's arguments to one command and its matches.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use courier_core::Result;

use super::commands::{self, Command};
use super::{Context, console, help};

/// Hands a task from one coding agent to one exact session of another, and brings back the result
#[derive(Parser)]
#[command(name = "courier", bin_name = "courier", version)]
pub struct Globals {
    /// The mailbox [env: COURIER_DB]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    pub db: Option<PathBuf>,
    /// The config file [env: HARNESS_COURIER_APPS]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    pub apps: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    #[command(flatten)]
    console: console::Args,
}

pub enum Chosen {
    Console(console::Args),
    Other(&'static Command, ArgMatches),
}

impl Chosen {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Console(args) => args.run(context),
            Self::Other(command, mut matches) => (command.run)(&mut matches, context),
        }
    }
}

pub fn arguments() -> Result<(Globals, Chosen), clap::Error> {
    let mut matches = with_likeliest_command()
        .try_get_matches()
        .or_else(|_| help::command_line().try_get_matches())?;
    let named = matches.remove_subcommand();
    let globals = Globals::from_arg_matches_mut(&mut matches)?;
    let named = named.and_then(|(name, matches)| Some((commands::named(&name)?, matches)));
    let chosen = match named {
        Some((command, matches)) if !globals.console.read_only && !globals.console.here.here => {
            Chosen::Other(command, matches)
        }
        // The flag must never seem to guard a command that ignores it.
        Some((command, _)) if command.name != "console" => {
            let cause = match globals.console.read_only {
                true => "--read-only applies to the console alone",
                false => "--here goes after the command's name",
            };
            return Err(help::command_line().error(ErrorKind::ArgumentConflict, cause));
        }
        Some((_, matches)) => {
            Chosen::Console(globals.console.and(console::Args::from_arg_matches(&matches)?))
        }
        None => Chosen::Console(globals.console),
    };
    Ok((globals, chosen))
}

/// Building every command would take a fifth of a hook's time. A wrong guess fails to parse.
fn with_likeliest_command() -> clap::Command {
    let likeliest = std::env::args_os().skip(1).find_map(|word| commands::named(word.to_str()?));
    Globals::command().subcommands(
        likeliest.map(|command| (command.add_arguments)(clap::Command::new(command.name))),
    )
}

/// Whether a command line that does not parse was meant for `courier hook`.
pub fn is_a_hook() -> bool {
    let lenient = help::command_line().ignore_errors(true).try_get_matches();
    lenient.is_ok_and(|matches| matches.subcommand_name() == Some("hook"))
}

/// The same for `--json`. Clap stops at the first mistake, so this goes by the words.
pub fn asks_for_json() -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
}
