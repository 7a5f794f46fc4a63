//! The thin client of the worker's socket: blocking, with no runtime and no database.

mod silence;
mod watcher;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use interprocess::local_socket::Stream;
use interprocess::local_socket::traits::Stream as _;
use serde::de::DeserializeOwned;

pub use silence::{Presence, SUSPICION, presence, silence};
pub use watcher::Watcher;

use crate::launch::{self, Start};
use crate::lock::{self, DatabaseLock, Lock};
use crate::mailbox::Reader;
use crate::model::{Item, ItemKind};
use crate::protocol::{Envelope, Goal, Reply, Request, Version, WorkerInfo};
use crate::wire::Status;
use crate::{Error, ErrorCode, RequestKey, Result, Setup, frame, platform, poll};

/// How often one request may lose its worker before the client gives up.
const MOST_ATTEMPTS: u32 = 20;
const PING_PATIENCE: Duration = Duration::from_secs(2);
/// The worker may have to ask the hosts.
const APPROVALS_PATIENCE: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

type Connection = BufReader<Stream>;

pub struct Client {
    setup: Setup,
    start: Start,
    connection: Option<Connection>,
    /// Whether it gives up on a worker that answers nobody.
    minds_silence: bool,
}

impl Client {
    pub fn new(setup: &Setup, start: Start) -> Self {
        Self { setup: setup.clone(), start, connection: None, minds_silence: true }
    }

    /// A client that starts no worker, and waits for as long as one is silent.
    pub fn patient(setup: &Setup) -> Self {
        Self { minds_silence: false, ..Self::new(setup, Start::Never) }
    }

    /// Sends the request again, under the same key, if the worker dies before it answers.
    pub fn request<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        self.attempt(request, MOST_ATTEMPTS)
    }

    fn attempt<T: DeserializeOwned>(&mut self, request: &Request, most_attempts: u32) -> Result<T> {
        let config = self.setup.named_config.clone();
        let mut envelope = Envelope {
            version: Version::current(),
            key: RequestKey::generate(),
            config,
            spent: 0.0,
            request,
        };
        let (began, mut maybe_stored) = (Instant::now(), false);
        for _ in 0..most_attempts {
            let line = frame::encode(&envelope)?;
            let mut connection =
                self.connection().map_err(|error| unsure_if(maybe_stored, error))?;
            match self.exchange(&mut connection, &line, request.waits()) {
                Ok(Err(silence)) if maybe_stored || request.stores() => {
                    let message = format!("outcome unknown: {silence} Then check `courier list`.");
                    return Err(Error::new(ErrorCode::OutcomeUnknown, message));
                }
                Ok(Err(silence)) => return Err(silence),
                Ok(Ok(reply)) => match parse(&reply) {
                    Err(error) if error.code == ErrorCode::WorkerOutdated => {
                        Lock::Worker.await_release(&self.setup.mailbox)?
                    }
                    answer => {
                        self.connection = Some(connection);
                        return answer.map_err(|error| unsure_if(maybe_stored, error));
                    }
                },
                Err(_) => maybe_stored = request.stores(),
            }
            envelope.spent = began.elapsed().as_secs_f64();
        }
        let log = self.setup.mailbox.log();
        let message = format!("the worker keeps ending before it answers. See {}.", log.display());
        Err(unsure_if(maybe_stored, Error::new(ErrorCode::WorkerUnavailable, message)))
    }

    /// Waits until the goal is met, time is up, or `on_obstacle` breaks. That is called whenever
    /// what holds up one of the messages changes.
    pub fn wait(
        &mut self,
        goal: &Goal,
        seconds: Option<f64>,
        mut on_obstacle: impl FnMut(&Status) -> ControlFlow<()>,
    ) -> Result<Vec<Status>> {
        let (began, mut known) = (Instant::now(), vec![None; goal.messages.len()]);
        loop {
            let left = || seconds.map(|seconds| seconds - began.elapsed().as_secs_f64());
            let statuses: Vec<Status> = self.request(&Request::Wait {
                goal: goal.clone(),
                seconds: left(),
                known_obstacles: known.clone(),
            })?;
            let mut changed = statuses.iter().zip(&mut known).filter_map(|(status, known)| {
                (std::mem::replace(known, status.obstacle()) != *known).then_some(status)
            });
            if goal.is_met_by(&statuses)
                || goal.unasked_ack(&statuses).is_some()
                || changed.any(|status| on_obstacle(status).is_break())
                || left().is_some_and(|left| left <= 0.0)
            {
                return Ok(statuses);
            }
        }
    }

    /// The connection itself, after a request that gave it to another protocol.
    pub fn into_stream(mut self) -> Result<Stream> {
        let stream = self.connection()?.into_inner();
        let _ = stream.set_recv_timeout(None);
        Ok(stream)
    }

    /// The reply, or else the error of a worker that is silent. A wait outlasts a silence: it ends at its own time limit, if it has one.
    fn exchange(
        &self,
        connection: &mut Connection,
        line: &[u8],
        waits: bool,
    ) -> io::Result<Result<Vec<u8>>> {
        // Windows' named pipes have no time-outs.
        let _ = connection
            .get_ref()
            .set_recv_timeout((self.minds_silence && !waits).then_some(SUSPICION));
        connection.get_mut().write_all(line)?;
        let mut reply = Vec::new();
        while let Err(cause) = connection.read_until(b'\n', &mut reply) {
            if !matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) {
                return Err(cause);
            }
            if let Some(error) = silence(&self.setup) {
                return Ok(Err(error));
            }
        }
        if reply.ends_with(b"\n") {
            Ok(Ok(reply))
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }

    fn connection(&mut self) -> Result<Connection> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        let stream = launch::connect(&self.setup, self.start)?;
        // A stop that comes while this command runs is the later wish, and stands.
        if self.start == Start::Typed {
            self.start = Start::Unattended;
        }
        Ok(BufReader::new(stream))
    }
}

fn parse<T: DeserializeOwned>(reply: &[u8]) -> Result<T> {
    match serde_json::from_slice(reply) {
        Ok(Reply::Ok(value)) => Ok(value),
        Ok(Reply::Error(error)) => Err(error),
        Err(cause) => Err(Error::other(format!(
            "cannot read the worker's reply: {cause}. The worker may be newer than this program; upgrade Courier."
        ))),
    }
}

fn unsure_if(maybe_stored: bool, error: Error) -> Error {
    if maybe_stored { error.of_repeat() } else { error }
}

/// Opens the mailbox for reading. Starts a worker only if the mailbox has an older format, to upgrade it.
pub fn reader(setup: &Setup) -> Result<Reader> {
    match Reader::open_as_client(&setup.mailbox) {
        Err(error) if error.code == ErrorCode::MailboxOutdated => {
            Client::new(setup, Start::Typed).request::<()>(&Request::Upgrade)?;
            Reader::open_as_client(&setup.mailbox)
        }
        opened => opened,
    }
}

/// The running worker, if one answers. Starts none.
pub fn ping(setup: &Setup) -> Option<WorkerInfo> {
    let mut client = Client::new(setup, Start::Never);
    within(PING_PATIENCE, move || client.request(&Request::Ping).ok()).flatten()
}

/// Gives up on blocking work after `patience`. The work runs on a thread, because Windows' named
/// pipes have no time-outs.
pub fn within<T: Send + 'static>(
    patience: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work())).ok()?;
    receiver.recv_timeout(patience).ok()
}

/// Stops the worker and its supervisor, and keeps hooks and relays from starting another. Returns the one that ran.
pub fn stop_worker(setup: &Setup) -> Result<Option<WorkerInfo>> {
    launch::forbid_start(&setup.mailbox)?;
    let stopped = end_worker(setup)?;
    Lock::Supervisor.await_release(&setup.mailbox).map(|()| stopped)
}

/// Asks the worker to stop, and waits until it has. Its lock file or its socket may have been removed.
fn end_worker(setup: &Setup) -> Result<Option<WorkerInfo>> {
    let mailbox = &setup.mailbox;
    let began = Instant::now();
    while began.elapsed() < lock::EXIT_PATIENCE {
        let has_lock = !Lock::Worker.is_free(mailbox)?;
        let mut client = Client::new(setup, Start::Never);
        let stopping = within(PING_PATIENCE, move || client.request::<WorkerInfo>(&Request::Stop));
        if let Some(Ok(worker)) = stopping {
            if has_lock {
                Lock::Worker.await_release(mailbox)?
            } else {
                await_exit(worker.pid)?
            }
            return Ok(Some(worker));
        }
        if !has_lock && DatabaseLock::try_acquire(mailbox).is_some() {
            return Ok(None);
        }
        // A worker runs and does not answer. It is starting, ending, or about to put its socket back.
        thread::sleep(POLL_INTERVAL);
    }
    Err(lock::did_not_stop(Lock::Worker.holder(mailbox)))
}

fn await_exit(pid: u32) -> Result<()> {
    let Some(process) = platform::process_of(pid) else { return Ok(()) };
    let has_ended = || (!platform::is_running(&process)).then_some(());
    poll::until(lock::EXIT_PATIENCE, POLL_INTERVAL, has_ended)
        .ok_or_else(|| lock::did_not_stop(Some(pid)))
}

/// Has a running worker mark the sessions whose host has ended. Without one, a reader looks for itself.
pub fn refresh_sessions(setup: &Setup) {
    let mut client = Client::new(setup, Start::Never);
    within(PING_PATIENCE, move || client.request::<()>(&Request::RefreshSessions));
}

/// Adds to each approval what it asks for, where its host takes an answer from outside. Only a running worker knows.
pub fn complete_approvals(setup: &Setup, items: &mut [Item]) {
    if items.iter().all(|item| item.kind != ItemKind::Approval) {
        return;
    }
    let mut client = Client::new(setup, Start::Never);
    let asking = move || client.request::<HashMap<String, String>>(&Request::Approvals).ok();
    let mut answerable = within(APPROVALS_PATIENCE, asking).flatten().unwrap_or_default();
    for item in items {
        if let Some(asks) = answerable.remove(&item.id()) {
            item.make_answerable(asks);
        }
    }
}
