//! The threads that bring events to the console. None of them starts a worker or a wake, and each
//! ends when the console stops listening.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use courier_core::agents::Roster;
use courier_core::client::{self, Client, Watcher};
use courier_core::mailbox::Reader;
use courier_core::protocol::Request;
use courier_core::search_model::Meaning;
use courier_core::workspace::WorkspaceStatus;
use courier_core::{Result, Setup};
use crossterm::event::{Event as Input, MouseEventKind};

use crate::snapshot::{Query, Snapshot};
use crate::sought::Sought;
use crate::update::Event;
use crate::{Signals, load, terminal};

/// The changes of a busy mailbox are gathered for this long, and cost one load together.
const GATHERING: Duration = Duration::from_millis(30);
/// A worker that hangs, or a host that is killed, sends no notice.
const PATROL: Duration = Duration::from_secs(5);

/// Returns where to send queries.
pub fn start(
    setup: &Setup,
    reader: Reader,
    signals: Signals,
    events: &Sender<Event>,
) -> Sender<Query> {
    let (queries, asked) = mpsc::channel();
    let (came_or_went, alerts) = mpsc::channel();
    let (watcher, client) = (Watcher::new(setup), Client::patient(setup));
    spawn(events, move |events| patrol_worker(client, &alerts, events));
    let own_setup = setup.clone();
    spawn(events, move |events| answer_queries(reader, &own_setup, &asked, events));
    spawn(events, move |events| follow_changes(watcher, &came_or_went, events));
    spawn(events, move |events| signals.0.recv().ok().and_then(|()| events.send(Event::Quit).ok()));
    let watcher = Watcher::new(setup);
    spawn(events, move |events| follow_workspaces(watcher, events));
    spawn(events, read_input);
    queries
}

fn spawn(events: &Sender<Event>, feed: impl FnOnce(&Sender<Event>) -> Option<()> + Send + 'static) {
    let events = events.clone();
    thread::spawn(move || feed(&events));
}

fn read_input(events: &Sender<Event>) -> Option<()> {
    loop {
        match terminal::next_input() {
            Ok(Input::Mouse(mouse)) if mouse.kind == MouseEventKind::Moved => {}
            Ok(input) => events.send(Event::Input(input)).ok()?,
            Err(_) => return events.send(Event::Quit).ok(),
        }
    }
}

fn answer_queries(
    mut reader: Reader,
    setup: &Setup,
    queries: &Receiver<Query>,
    events: &Sender<Event>,
) -> Option<()> {
    let mut sought = Sought::default();
    queries.iter().try_for_each(|query| {
        let snapshot = answer(&mut reader, setup, &query, sought.meaning_for(&query, setup));
        events.send(Event::Loaded(query.generation, snapshot.map(Box::new))).ok()
    })
}

fn answer(
    reader: &mut Reader,
    setup: &Setup,
    query: &Query,
    meaning: Option<&Meaning>,
) -> Result<Snapshot> {
    let mut attention = reader.read(load::attention)?;
    client::complete_approvals(setup, &mut attention.items);
    let mut snapshot = reader.read(|view| load::snapshot(view, query, attention, meaning))?;
    load::add_screen(&Roster::of(&setup.mailbox), &mut snapshot.detail);
    Ok(snapshot)
}

fn follow_changes(
    mut watcher: Watcher,
    came_or_went: &Sender<()>,
    events: &Sender<Event>,
) -> Option<()> {
    let mut was_running = false;
    loop {
        let is_running = watcher.next_change();
        if is_running != was_running {
            came_or_went.send(()).ok()?;
        }
        if is_running {
            events.send(Event::MailboxChanged).ok()?;
            thread::sleep(GATHERING);
        }
        was_running = is_running;
    }
}

fn follow_workspaces(mut watcher: Watcher, events: &Sender<Event>) -> Option<()> {
    let mut shown = WorkspaceStatus::default();
    loop {
        let status = watcher.next_workspaces().unwrap_or_default();
        if status != shown {
            events.send(Event::Workspaces(status.clone().into())).ok()?;
            shown = status;
            thread::sleep(GATHERING);
        }
    }
}

/// It blocks for as long as the worker does, and the console shows the silence.
fn patrol_worker(mut client: Client, alerts: &Receiver<()>, events: &Sender<Event>) -> Option<()> {
    loop {
        events.send(Event::AskingWorker).ok()?;
        events.send(Event::WorkerAnswered(client.request(&Request::Ping).ok())).ok()?;
        if client.request::<()>(&Request::RefreshSessions).is_err() {
            // A worker may have come, written and gone between two of the watcher's looks.
            events.send(Event::MailboxChanged).ok()?;
        }
        if alerts.recv_timeout(PATROL) == Err(RecvTimeoutError::Disconnected) {
            return None;
        }
    }
}
