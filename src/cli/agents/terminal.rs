//! Finding the terminal of an alias, whether or not Courier started its agent.

use std::ffi::OsString;
use std::path::Path;

use courier_core::agents::{Address, Console, Placement, Record, Roster, State};
use courier_core::hosts::Habit;
use courier_core::model::{Process, Session};
use courier_core::{Alias, Error, Result, platform};
use courier_launcher::agents::ready::last_screen;
use courier_launcher::agents::start::is_open;
use courier_worker::agents::TmuxPane;

use crate::cli::Context;

pub enum Terminal {
    Kept(Box<Record>),
    /// That of a session which its user opened.
    Own(Box<OwnTerminal>),
}

pub struct OwnTerminal {
    alias: Alias,
    session: Session,
    host: Process,
    /// On Codex's shared daemon, a session's host is no terminal's program.
    is_in_host: bool,
}

impl Terminal {
    pub fn of(context: &Context, alias: &Alias) -> Result<Self> {
        context.read(|view| {
            let record = view.agents().find(view, alias);
            let bound = view.binding(alias).ok().map(|binding| view.session(&binding.session()));
            let open =
                bound.transpose()?.flatten().filter(|session| is_open(session) && record.is_err());
            let Some((host, session)) =
                open.and_then(|session| Some((session.endpoint.host.clone()?, session)))
            else {
                return record.map(|record| Self::Kept(Box::new(record)));
            };
            let is_in_host = !session.facts().has(Habit::SharesItsProcess)
                || !platform::arguments_of(&host).iter().any(|word| word == "app-server");
            let prompted_at =
                |session: &Session| session.last_hook.as_ref().and_then(|hook| hook.last_submit_at);
            let may_be_shown = |other: &Session| match is_in_host {
                true => prompted_at(other) > prompted_at(&session),
                false => other.cwd == session.cwd,
            };
            let is_rival = |other: &Session| {
                other.key() != session.key()
                    && other.endpoint.host == session.endpoint.host
                    && may_be_shown(other)
            };
            if view.online_sessions()?.iter().any(is_rival) {
                return Err(not_told_apart(alias, &session));
            }
            Ok(Self::Own(Box::new(OwnTerminal { alias: alias.clone(), session, host, is_in_host })))
        })
    }

    /// The tmux pane that shows it.
    pub fn pane(&self) -> Result<TmuxPane> {
        match self {
            Self::Own(own) => own.pane(),
            Self::Kept(record) => TmuxPane::showing(&viewers_of(record), None)?.pop().ok_or_else(|| {
                let alias = record.label();
                Error::refused(format!("no pane of this tmux shows `{alias}`. `courier attach {alias}` shows it here."))
            }),
        }
    }
}

/// An agent that has failed is reported with its last screen.
pub fn address_of(context: &Context, alias: &Alias, record: &Record) -> Result<Address> {
    match &record.state {
        State::Failed { cause, screen } => Err(Error::refused(format!(
            "`{alias}` has ended: {cause}. `courier stop {alias}` clears it.{}",
            last_screen(screen)
        ))),
        _ => Roster::of(&context.setup.mailbox).address(&record.id),
    }
}

/// The `courier run` that keeps the agent, or each `courier attach` that names it.
fn viewers_of(record: &Record) -> Vec<Process> {
    if record.placement == Placement::Wrapped {
        return Vec::from_iter(
            record.process.as_ref().and_then(|host| platform::parent_of(host.pid)),
        );
    }
    let names_it = |pair: &[OsString]| {
        pair[0] == "attach" && (pair[1] == record.id.as_str() || pair[1] == record.label())
    };
    platform::find_processes(|words, _| words.windows(2).any(names_it))
}

impl OwnTerminal {
    pub fn console(&self) -> Result<Box<dyn Console>> {
        let joined = self.is_in_host.then(|| platform::console_of(&self.host)).flatten();
        joined.unwrap_or_else(|| Ok(Box::new(self.pane()?)))
    }

    fn pane(&self) -> Result<TmuxPane> {
        let (alias, harness, folder) =
            (&self.alias, self.session.harness, Path::new(&self.session.cwd));
        let is_its_terminal = |words: &[OsString], cwd: Option<&Path>| {
            cwd == Some(folder)
                && words.iter().all(|word| word != "app-server")
                && words.first().and_then(|program| Path::new(program).file_stem())
                    == Some(harness.as_str().as_ref())
        };
        let programs = if self.is_in_host {
            vec![self.host.clone()]
        } else {
            platform::find_processes(is_its_terminal)
        };
        match TmuxPane::showing(&programs, self.session.endpoint.access.pane.as_ref())?.pop() {
            Some(pane) if programs.len() == 1 => Ok(pane),
            Some(_) => Err(not_told_apart(alias, &self.session)),
            None => Err(Error::refused(format!(
                "Courier did not start `{alias}`, and it is in front in no tmux pane. Go to its terminal, in {}.",
                folder.display()
            ))),
        }
    }
}

fn not_told_apart(alias: &Alias, Session { harness, cwd, .. }: &Session) -> Error {
    Error::refused(format!(
        "{harness} has several sessions or terminals open in {cwd}, and does not say which terminal shows `{alias}`. \
         Go to it yourself, or start it with `courier run {harness}`."
    ))
}
