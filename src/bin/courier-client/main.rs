//! `courier-client` does the two things that run most often: a host's hook, and a plain send. Most of their time is
//! the start of the program, and this one is an eighth of `courier`. So it has no argument parser either.

#![cfg_attr(all(target_os = "linux", target_env = "gnu"), no_main)]

mod platform;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::client::Client;
use courier_core::launch::Start;
use courier_core::protocol::{Request, SendRequest, Sent};
use courier_core::{Error, Result, Setup, disk, limits, text};
use courier_hooks::Caller;

const USAGE: &str = "courier-client takes `hook --harness H [--approvals]` or `send ALIAS TEXT [--as ALIAS]`, each with \
                     --db FILE and --apps FILE. For anything else, run `courier`.";

#[derive(Default)]
struct Arguments {
    words: Vec<String>,
    db: Option<PathBuf>,
    apps: Option<PathBuf>,
    harness: Option<String>,
    from: Option<String>,
    approvals: bool,
}

/// Wrong usage exits with 1 as well: to a host, a hook's exit code 2 means "block the user's prompt".
fn main() -> ExitCode {
    Arguments::read().ok_or_else(|| Error::invalid(USAGE)).and_then(run).unwrap_or_else(|error| {
        note(&format!("error: {error}"));
        ExitCode::FAILURE
    })
}

impl Arguments {
    fn read() -> Option<Self> {
        let (mut read, mut given) = (Self::default(), std::env::args_os().skip(1));
        let as_text = |word: Option<OsString>| word?.into_string().ok();
        while let Some(word) = given.next() {
            match word.to_str()? {
                "--db" => read.db = Some(given.next()?.into()),
                "--apps" => read.apps = Some(given.next()?.into()),
                "--harness" => read.harness = Some(as_text(given.next())?),
                "--as" => read.from = Some(as_text(given.next())?),
                "--approvals" => read.approvals = true,
                flag if flag.starts_with('-') => return None,
                word => read.words.push(word.to_owned()),
            }
        }
        Some(read)
    }
}

fn run(Arguments { words, db, apps, harness, from, approvals }: Arguments) -> Result<ExitCode> {
    let setup = Setup::resolve(db, apps)?.of_companion();
    match (words.iter().map(String::as_str).collect::<Vec<_>>().as_slice(), harness) {
        (["hook"], Some(harness)) if from.is_none() => {
            let harness = harness.parse().map_err(|_| Error::invalid(USAGE))?;
            let caller = if approvals { Caller::HostForVerdict } else { Caller::Host };
            Ok(courier_hooks::run(&setup, harness, caller))
        }
        (["send", aliases, body], None) if !approvals => {
            send(&setup, aliases, body, from).map_err(|error| disk::explain(&setup.mailbox, error))
        }
        _ => Err(Error::invalid(USAGE)),
    }
}

fn send(setup: &Setup, aliases: &str, body: &str, from: Option<String>) -> Result<ExitCode> {
    limits::check_body(body)?;
    setup.required_config()?;
    let request = SendRequest {
        from: from.map(|alias| alias.parse()).transpose()?,
        folder: std::env::current_dir().ok().filter(|folder| folder.to_str().is_some()),
        ..SendRequest::new(SendRequest::aliases_in(aliases)?, body.to_owned())
    };
    let sent: Sent = Client::new(setup, Start::Typed).request(&Request::Send(request))?;
    sent.remarks().for_each(|remark| note(&remark));
    let written = writeln!(io::stdout(), "{}", sent.id_lines());
    written
        .map(|()| ExitCode::SUCCESS)
        .map_err(|cause| Error::other(format!("cannot write the output: {cause}")))
}

fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{}", text::visible(line));
}
