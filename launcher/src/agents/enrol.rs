//! Finding the session that a keeper's host has opened, and binding the alias to it.
//!
//! The id is the one that the host's own hook reports. It is told from the others by its process.

use std::thread;
use std::time::Duration;

use courier_core::agents::{Interface, Placement, Record, State};
use courier_core::client::{Client, Watcher};
use courier_core::hosts::Greeting;
use courier_core::launch::Start;
use courier_core::mailbox::Reader;
use courier_core::model::{Binding, Session, Signal};
use courier_core::protocol::{BindRequest, Request};
use courier_core::{Result, platform, poll};

use super::keeper::{Ending, Kept};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// After this, a session that has registered is given its mail as it is.
const SETTLING: Duration = Duration::from_secs(30);

struct Enrolment<'a> {
    kept: &'a Kept,
    record: Record,
    reader: Reader,
    worker: Client,
}

pub fn run(kept: &Kept) {
    let Some(record) = kept.record() else { return };
    let is_wrapped = record.placement == Placement::Wrapped;
    let enrolled = Reader::open(&kept.setup.mailbox).and_then(|reader| {
        Enrolment { kept, record, reader, worker: Client::new(&kept.setup, Start::Unattended) }
            .run()
    });
    // A host that its user is working in goes on, with or without an alias.
    if let (Err(error), false) = (enrolled, is_wrapped) {
        let _ = kept.endings.send(Ending::Unfit(error.message));
    }
}

impl Enrolment<'_> {
    fn run(mut self) -> Result<()> {
        let session = self.await_session()?;
        self.kept.update(|record| {
            record.host = session.endpoint.host.clone();
            record.recipe.session_id = Some(session.session_id.clone());
            record.recipe.alias = record.recipe.alias.take().or_else(|| session.name.clone());
        })?;
        self.bind(&session)?;
        if self.record.placement != Placement::Wrapped {
            poll::until_true(SETTLING, POLL_INTERVAL, || -> Result<_> {
                Ok(self.has_tools() && self.is_at_rest(&session)?)
            })?;
        }
        let lacks_tools = self.record.placement != Placement::Wrapped && !self.has_tools();
        self.kept
            .update(|record| (record.state, record.lacks_tools) = (State::Ready, lacks_tools))?;
        if lacks_tools {
            self.await_tools()?;
        }
        Ok(())
    }

    fn greeting(&self) -> Greeting {
        let recipe = &self.record.recipe;
        match (&recipe.harness.facts().program, recipe.interface) {
            (None, _) | (_, Interface::Acp { .. }) => Greeting::NotNeeded,
            (Some(program), _) => program.greeting,
        }
    }

    /// Its user may yet start the server, from within the host.
    fn await_tools(&mut self) -> Result<()> {
        self.worker = Client::new(&self.kept.setup, Start::Never);
        while !self.has_tools() {
            thread::sleep(SETTLING);
        }
        self.kept.update(|record| record.lacks_tools = false)
    }

    fn await_session(&mut self) -> Result<Session> {
        let mut watcher = Watcher::new(&self.kept.setup);
        // The other hosts start a session by themselves, or take the greeting as an argument.
        let mut needs_greeting = self.greeting() == Greeting::Typed;
        loop {
            if let Some(session) = self.session()? {
                return Ok(session);
            }
            if self.record.placement == Placement::Wrapped {
                watcher.next_change();
            } else if needs_greeting {
                let (harness, keeper) =
                    (self.record.recipe.harness, self.kept.address.path().into());
                needs_greeting =
                    self.worker.request(&Request::Greet { harness, keeper }) != Ok(true);
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// The nearest to the keeper, since the agent may run another host as a tool.
    fn session(&mut self) -> Result<Option<Session>> {
        let Record { recipe, process, .. } = &self.record;
        let is_candidate = |session: &Session| {
            session.harness == recipe.harness
                && recipe.session_id.as_ref().is_none_or(|id| *id == session.session_id)
        };
        let distance = |session: &Session| {
            let host = session.endpoint.host.as_ref().filter(|host| platform::is_running(host))?;
            platform::generations_below(process.as_ref()?.pid, host.pid)
        };
        let online = self.reader.read(|view| view.online_sessions())?.into_iter();
        let ours = online.filter(is_candidate).filter_map(|it| Some((distance(&it)?, it)));
        Ok(ours.min_by_key(|(distance, _)| *distance).map(|(_, session)| session))
    }

    /// The alias may be taken from a session that has closed, and from no other.
    fn bind(&mut self, session: &Session) -> Result<()> {
        let wanted = self.record.recipe.alias.clone();
        let Some(alias) = wanted.filter(|alias| Some(alias) != session.name.as_ref()) else {
            return Ok(());
        };
        let (former, is_open) = self.reader.read(|view| {
            let Some(former) = view.find_binding(&alias)? else { return Ok((0, false)) };
            Ok((former.revision, view.session(&former.session())?.is_some_and(|it| it.online)))
        })?;
        let request = BindRequest {
            alias,
            session: session.key(),
            title: None,
            replace: !is_open,
            expect_revision: Some(former),
        };
        self.worker.request::<Binding>(&Request::Bind(request)).map(drop)
    }

    /// A host does not hold a turn back for an MCP server that is still starting. Some ACP agents ask for
    /// their tools only at the first prompt, which brings the mail itself, so none is waited for.
    fn has_tools(&mut self) -> bool {
        if matches!(self.record.recipe.interface, Interface::Acp { .. }) {
            return true;
        }
        let relays: Vec<u32> = self.worker.request(&Request::Relays).unwrap_or_default();
        let head = self.record.process.as_ref().map(|process| process.pid);
        relays
            .iter()
            .any(|relay| head.and_then(|head| platform::generations_below(head, *relay)).is_some())
    }

    /// Mail that joined the greeting's turn could find it without Courier's tools.
    fn is_at_rest(&mut self, session: &Session) -> Result<bool> {
        let current = self.reader.read(|view| view.session(&session.key()))?;
        let is_greeted = match self.greeting() {
            Greeting::LastWord | Greeting::Option(_) => true,
            Greeting::Typed | Greeting::OptionUnlessResumed(_) => {
                self.record.recipe.session_id.is_none()
            }
            Greeting::NotNeeded => false,
        };
        Ok(match current.and_then(|session| session.last_signal()) {
            Some(Signal::Stopped) => true,
            Some(Signal::Started) => !is_greeted,
            _ => false,
        })
    }
}
