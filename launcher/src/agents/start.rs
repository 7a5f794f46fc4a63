//! Admitting an agent, starting its keeper, and waiting until it can take mail.

use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use courier_core::agents::{
    AgentId, HARNESSES, Interface, Order, Picture, Plan, Record, Roster, Seat, State,
};
use courier_core::client::Client;
use courier_core::launch::Start;
use courier_core::mailbox::{Reader, View};
use courier_core::model::Session;
use courier_core::protocol::Request;
use courier_core::{
    Error, ErrorCode, Harness, Result, SessionKey, Setup, Timestamp, limits, platform, text,
};

use super::pane::Multiplexer;
use super::{HostProgram, check_model};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// What the hosts' first-run dialogs say, in lower case.
const QUESTIONS: &[&str] =
    &["trust this folder", "do you trust", "hooks need review", "enter to confirm"];
/// A resumed conversation may scroll such words past.
const QUESTION_STANDS: Duration = Duration::from_secs(3);

/// Everything that can be refused before anything is made.
pub fn check(setup: &Setup, plan: &Plan, seat: Seat) -> Result<()> {
    let harness = plan.harness;
    if !HARNESSES.contains(&harness) {
        return Err(Error::invalid(format!("{harness} has no program that Courier can start.")));
    }
    if plan.interface != Interface::Terminal && harness != Harness::Codex {
        return Err(Error::invalid("only Codex runs with no terminal. Use --headless instead."));
    }
    if !plan.cwd.is_dir() {
        let folder = plan.cwd.display();
        return Err(Error::invalid(format!("{folder} is not a folder. Name one that exists.")));
    }
    plan.model.as_deref().map_or(Ok(()), check_model)?;
    HostProgram::find(&setup.config()?, harness)?;
    if is_visible(seat) {
        Multiplexer::find()?;
    }
    Ok(())
}

fn is_visible(seat: Seat) -> bool {
    matches!(seat, Seat::Pane | Seat::Tab | Seat::Window)
}

/// Gives the agent one of the places, and its alias.
pub fn admit(setup: &Setup, id: AgentId, plan: Plan, seat: Seat) -> Result<Record> {
    check(setup, &plan, seat)?;
    // This also starts the worker, which a host's first hook would not wait for.
    Client::new(setup, Start::Typed).request::<()>(&Request::RefreshSessions)?;
    Reader::open(&setup.mailbox)?.read(|view| check_sessions(view, &plan))?;
    let roster = Roster::of(&setup.mailbox);
    let _turn = roster.lock()?;
    let (live, failed): (Vec<_>, _) = roster.all()?.into_iter().partition(Record::is_live);
    let is_namesake = |other: &&Record| plan.alias.is_some() && other.plan.alias == plan.alias;
    if let Some(other) = live.iter().find(is_namesake) {
        let alias = other.label();
        return Err(Error::refused(format!(
            "an agent `{alias}` already runs. Choose another name, or run `courier stop {alias}`."
        )));
    }
    if live.len() >= limits::AGENTS {
        return Err(Error::refused(format!(
            "{} agents already run, which is the limit. End one with `courier stop`.",
            limits::AGENTS
        )));
    }
    failed.iter().filter(is_namesake).try_for_each(|other| roster.stop(other))?;
    let (started_at, state) = (Timestamp::now(), State::Starting);
    let record =
        Record { id, plan, seat, started_at, state, process: None, host: None, tokens: None };
    roster.store(&record).map(|()| record)
}

/// A killed host's session stays online until a worker has looked.
pub fn is_open(session: &Session) -> bool {
    session.online && session.endpoint.host.as_ref().is_none_or(platform::is_running)
}

fn check_sessions(view: &View, plan: &Plan) -> Result<()> {
    let is_open = |key: &SessionKey| Ok::<_, Error>(view.session(key)?.is_some_and(|it| it.online));
    let resumed = plan.session_id.clone().map(|id| SessionKey::new(plan.harness, id));
    if let Some(session) = &resumed
        && is_open(session)?
    {
        return Err(Error::refused(format!("{session} is already open. Close it first.")));
    }
    let Some(taken) = plan.alias.as_ref().and_then(|alias| view.binding(alias).ok()) else {
        return Ok(());
    };
    let (alias, holder) = (&taken.alias, taken.session());
    let is_name = taken.revision == 0;
    if Some(&holder) != resumed.as_ref() && (is_name || is_open(&holder)?) {
        return Err(Error::refused(format!(
            "`{alias}` already names {holder}. Choose another name."
        )));
    }
    Ok(())
}

/// Starts the keeper, with this process's environment: the host needs its user's keys and settings.
pub fn launch(setup: &Setup, id: AgentId, plan: Plan, seat: Seat) -> Result<Record> {
    let record = admit(setup, id, plan, seat)?;
    let mut command = setup.command();
    command.args(["keep", record.id.as_str()]).current_dir(setup.mailbox.folder());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    platform::spawn_detached(&mut command).map_err(|cause| {
        let _ = Roster::of(&setup.mailbox).forget(&record.id);
        Error::file("start", &setup.program, cause)
    })?;
    Ok(record)
}

/// Opens the agent's pane, if it has one. An agent that does not get ready is ended.
pub fn await_ready(
    setup: &Setup,
    record: &Record,
    patience: Duration,
    note: impl Fn(&str),
) -> Result<Record> {
    let roster = Roster::of(&setup.mailbox);
    let mut watch = Watch { setup, roster: &roster, screen: None, changed_at: Instant::now() };
    watch.until_ready(record, patience, note).or_else(|error| {
        roster.get(&record.id)?.map_or(Ok(()), |record| roster.stop(&record))?;
        let screen = watch.screen.unwrap_or_default();
        let label =
            record.plan.alias.as_ref().map_or(record.plan.harness.as_str(), |it| it.as_str());
        let message = format!("{label} did not start: {error}{}", last_screen(&screen));
        Err(Error::new(error.code, message))
    })
}

/// Set apart, so that it cannot pose as Courier's own words.
pub fn last_screen(screen: &str) -> String {
    let rows = screen.lines().filter(|row| !row.trim().is_empty());
    let rows: String = rows.map(|row| format!("\n  | {}", text::visible(row))).collect();
    if rows.is_empty() { rows } else { format!("\nIts last screen:{rows}") }
}

struct Watch<'a> {
    setup: &'a Setup,
    roster: &'a Roster,
    /// `None` until the keeper has answered.
    screen: Option<String>,
    changed_at: Instant,
}

impl Watch<'_> {
    fn until_ready(
        &mut self,
        started: &Record,
        patience: Duration,
        note: impl Fn(&str),
    ) -> Result<Record> {
        let (began, harness, mut has_asked) = (Instant::now(), started.plan.harness, false);
        while began.elapsed() < patience {
            let record = self.roster.get(&started.id)?;
            let record = record.ok_or_else(|| Error::refused("it was stopped."))?;
            if let State::Failed { cause, screen } = record.state {
                self.screen = Some(screen);
                return Err(Error::other(format!("{}.", cause.trim_end_matches('.'))));
            }
            self.look(&record)?;
            if record.state == State::Ready {
                return Ok(record);
            }
            if record.host.is_none() && self.shows_question() && !has_asked {
                if !is_visible(record.seat) {
                    return Err(Error::refused(format!(
                        "it asks a question, which Courier leaves to you. Run `{harness}` once in {}, and answer it.",
                        record.plan.cwd.display()
                    )));
                }
                note(&format!(
                    "{harness} asks a question in its {}. Answer it there.",
                    record.seat
                ));
                has_asked = true;
            }
            thread::sleep(POLL_INTERVAL);
        }
        let message = format!(
            "it opened no session within {patience:?}. Check its hooks with `courier doctor`, or raise --timeout."
        );
        Err(Error::new(ErrorCode::TimedOut, message))
    }

    fn look(&mut self, record: &Record) -> Result<()> {
        let Ok(Picture { text, .. }) = self.roster.address(&record.id)?.ask(Order::Look) else {
            return Ok(());
        };
        if self.screen.is_none() && is_visible(record.seat) {
            Multiplexer::find()?.open(self.setup, record)?;
        }
        if self.screen.as_ref() != Some(&text) {
            (self.screen, self.changed_at) = (Some(text), Instant::now());
        }
        Ok(())
    }

    fn shows_question(&self) -> bool {
        let screen = self.screen.as_deref().unwrap_or_default().to_lowercase();
        self.changed_at.elapsed() > QUESTION_STANDS
            && QUESTIONS.iter().any(|words| screen.contains(words))
    }
}
