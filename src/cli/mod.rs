//! The command line: a file for each command, `commands.rs` that lists them, and here what they share.

mod ack;
mod agents;
mod answer;
mod approve;
mod attention;
mod backup;
mod bind;
mod call;
mod cancel;
mod commands;
mod completions;
mod console;
mod context;
mod demo;
mod diff;
mod dismiss;
mod doctor;
mod edits;
mod events;
mod guard;
mod help;
mod hook;
mod hub;
mod import;
mod inbox;
mod input;
mod install;
mod join;
mod launch;
mod list;
mod man_pages;
mod mcp;
mod memory;
mod model;
mod names;
pub mod output;
mod parse;
mod patterns;
mod plan;
mod pool;
mod progress;
mod prune;
mod reply;
mod report;
mod resend;
mod retry;
mod search;
mod send;
mod sessions;
mod setup;
mod skills;
mod status;
mod ticker;
mod unbind;
mod verdict;
mod views;
mod wait;
mod worker;
mod workspace;

use std::path::Path;
use std::process::ExitCode;

use courier_core::client::{self, Client};
use courier_core::launch::{Start, show_upgrades_with};
use courier_core::mailbox::{Reader, View};
use courier_core::{Error, ErrorCode, Result, Setup, disk, text};
use serde::Serialize;

const WRONG_USAGE: u8 = 2;

/// What every command is given.
pub struct Context {
    pub setup: Setup,
    pub json: bool,
}

pub fn main() -> ExitCode {
    let (globals, chosen) = match parse::arguments() {
        Ok(parsed) => parsed,
        // To a host, a hook's exit code 2 means "block the user's prompt".
        Err(usage) if usage.use_stderr() && parse::is_a_hook() => {
            output::note(&usage.to_string());
            return ExitCode::FAILURE;
        }
        Err(usage) if usage.use_stderr() => {
            if parse::asks_for_json() {
                output::refuse_in_json();
            }
            wrong_usage(&usage)
        }
        Err(help) => help.exit(),
    };
    show_upgrades_with(output::note);
    if globals.json {
        output::refuse_in_json();
    }
    let outcome = Setup::resolve(globals.db, globals.apps).and_then(|setup| {
        let context = Context { setup, json: globals.json };
        chosen.run(&context).map_err(|error| disk::explain(&context.setup.mailbox, error))
    });
    let code = outcome.unwrap_or_else(|error| {
        if error.code != ErrorCode::OutputClosed {
            output::refuse(&error);
        }
        ExitCode::from(error.code.exit_code())
    });
    courier_launcher::agents::ready::interruption().map_or(code, ExitCode::from)
}

impl Context {
    /// A client that starts the worker if need be.
    fn client(&self) -> Client {
        Client::new(&self.setup, Start::Typed)
    }

    /// The same for a command that sends or wakes, which must not do so under another policy than was meant.
    fn sending_client(&self) -> Result<Client> {
        self.setup.required_config().map(|_| self.client())
    }

    /// Reads the mailbox itself, with or without a worker.
    fn read<T>(&self, queries: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        client::reader(&self.setup)?.read(queries)
    }

    /// A reader of the mailbox that covers what `--here` asks for.
    fn reader(&self, here: input::Here) -> Result<Reader> {
        let reader = client::reader(&self.setup)?;
        if here.here { reader.narrowed_to(Path::new(&input::current_folder())) } else { Ok(reader) }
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
        if self.json {
            output::print_json(&serde_json::to_string_pretty(data)?)?
        } else {
            output::print(&output::shown(&text()))?
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Ends the program with clap's words.
fn wrong_usage(usage: &clap::Error) -> ! {
    let text = usage.to_string();
    output::note(&text);
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    output::refuse_for_script(&Error::invalid(text::one_line(cause)));
    std::process::exit(WRONG_USAGE.into())
}

fn usage_error(message: &str) -> ExitCode {
    output::refuse(&Error::invalid(message));
    ExitCode::from(WRONG_USAGE)
}

fn failure_if(failed: bool) -> ExitCode {
    if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// The worker keeps a wait's time. This ends the command even if the worker hangs.
fn time_out_after(seconds: Option<f64>) {
    const GRACE_SECONDS: f64 = 5.0;
    let Some(seconds) = seconds else { return };
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_secs_f64(seconds + GRACE_SECONDS));
        output::refuse(&Error::new(
            ErrorCode::TimedOut,
            "timed out, and the worker is not answering. Run `courier doctor`. A send may or may not have been stored.",
        ));
        std::process::exit(ErrorCode::TimedOut.exit_code().into());
    });
}
