//! The loop: take events, update, carry out the effects, draw.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{io, iter, thread};

use courier_core::agents::Roster;
use courier_core::client::{self, Client};
use courier_core::launch::Start;
use courier_core::mailbox::Reader;
use courier_core::protocol::Request;
use courier_core::{Error, Result, Setup, Timestamp};
use crossterm::event::Event as Input;

use crate::dialog::Dialog;
use crate::intent::{Decision, Deed, Intent};
use crate::snapshot::Query;
use crate::state::App;
use crate::terminal::Screen;
use crate::update::{Effect, Event};
use crate::{Options, Signals, draw, feeds, outing};

/// Ages count in seconds. A tick redraws them, and reads nothing unless an agent's screen is shown.
const TICK: Duration = Duration::from_secs(1);

struct Runtime<'a> {
    setup: &'a Setup,
    screen: Screen,
    events: Sender<Event>,
    queries: Sender<Query>,
}

/// Shows what the reader covers, until the operator quits or a signal arrives.
pub fn run(setup: &Setup, reader: Reader, options: Options, signals: Signals) -> Result<()> {
    let (events, inbox) = mpsc::channel();
    let on_panic = events.clone();
    let screen = Screen::take(move || drop(on_panic.send(Event::Quit))).map_err(terminal_failed)?;
    let queries = feeds::start(setup, reader, signals, &events);
    let mut runtime = Runtime { setup, screen, events, queries };
    let app = App::new(options, runtime.screen.size().map_err(terminal_failed)?, Timestamp::now());
    runtime.serve(app, &inbox).map_err(terminal_failed)?;
    if runtime.screen.has_panicked() {
        return Err(Error::other("the console hit a bug. Please report the message above."));
    }
    Ok(())
}

fn terminal_failed(cause: io::Error) -> Error {
    Error::other(format!("cannot use the terminal: {cause}. `courier status` needs none."))
}

impl Runtime<'_> {
    fn serve(&mut self, mut app: App, inbox: &Receiver<Event>) -> io::Result<()> {
        let mut next = Event::Tick;
        loop {
            for event in iter::once(next).chain(inbox.try_iter()) {
                if self.handle(&mut app, event)?.is_break() {
                    return Ok(());
                }
            }
            // The terminal's own word counts: its notice of a resize may still be on its way.
            let size = self.screen.size()?;
            if size != app.size {
                next = Event::Input(Input::Resize(size.width, size.height));
                continue;
            }
            if app.loading.shown.is_some() {
                self.screen.set_title(app.title())?;
                self.screen.draw(|frame| draw::draw(&app, frame))?;
            }
            next = inbox.recv_timeout(TICK).unwrap_or(Event::Tick);
        }
    }

    fn handle(&mut self, app: &mut App, event: Event) -> io::Result<ControlFlow<()>> {
        for effect in app.update(event, Timestamp::now()) {
            match effect {
                Effect::Quit => return Ok(ControlFlow::Break(())),
                Effect::Copy(text) => self.screen.copy(&text)?,
                Effect::Ring => self.screen.ring()?,
                Effect::Visit(outing) => {
                    if let Err(error) = self.screen.lend(|| outing.go(self.setup))? {
                        drop(self.events.send(Event::Performed(Err(error))));
                    }
                }
                Effect::Edit(text) => {
                    let edited = self.screen.lend(|| outing::edit(&text))?;
                    drop(self.events.send(Event::Edited(edited)));
                }
                Effect::Load(query) => drop(self.queries.send(query)),
                Effect::Prepare(intent) => self.in_background(move |setup| {
                    Event::Prepared(prepare(setup, intent).map(Box::new))
                }),
                Effect::Perform(decisions) => {
                    self.in_background(move |setup| Event::Performed(perform_all(setup, decisions)))
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn in_background(&self, work: impl FnOnce(&Setup) -> Event + Send + 'static) {
        let (setup, events) = (self.setup.clone(), self.events.clone());
        thread::spawn(move || drop(events.send(work(&setup))));
    }
}

fn prepare(setup: &Setup, intent: Intent) -> Result<Dialog> {
    Reader::open_as_client(&setup.mailbox)?.read(|view| intent.dialog(view, Timestamp::now()))
}

/// One that fails does not keep the others from being done.
fn perform_all(setup: &Setup, decisions: Vec<Decision>) -> Result<String> {
    let mut outcomes: Vec<_> = decisions.into_iter().map(|it| perform(setup, it)).collect();
    if outcomes.len() == 1 {
        return outcomes.remove(0);
    }
    let failures: Vec<_> =
        outcomes.iter().filter_map(|it| Some(it.as_ref().err()?.message.as_str())).collect();
    let tally = format!("Done for {} of {} rows", outcomes.len() - failures.len(), outcomes.len());
    if failures.is_empty() {
        Ok(tally)
    } else {
        Err(Error::other(format!("{tally}. {}", failures.join(" "))))
    }
}

/// A confirmed action is a typed command, and starts the worker as one does.
fn perform(setup: &Setup, decision: Decision) -> Result<String> {
    if let Deed::Request(request) = &decision.deed
        && matches!(**request, Request::Send(_) | Request::Resend { .. } | Request::Retry { .. })
    {
        setup.required_config()?;
    }
    Reader::open(&setup.mailbox)?.read(|view| decision.check_premise(view))?;
    match &decision.deed {
        Deed::Request(request) => {
            let reply = Client::new(setup, Start::Typed).request(request)?;
            Ok(decision.report(&reply))
        }
        Deed::Errand(errand) => Ok(format!("{} {}", decision.done, errand.run(setup.command())?)),
        Deed::Stop(agent) => {
            Roster::of(&setup.mailbox).stop(agent)?;
            client::refresh_sessions(setup);
            Ok(decision.done)
        }
    }
}
