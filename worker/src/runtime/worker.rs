//! What all parts of a running worker share.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use courier_core::mailbox::{Durability, Reader, Tx, View};
use courier_core::model::Party;
use courier_core::protocol::{Version, WorkerInfo};
use courier_core::{Error, MailboxPaths, MessageId, Result, Setup, Timestamp, locked};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::changes::Changes;
use super::dialogs::Dialogs;
use super::embedder::Embedder;
use super::link::Link;
use super::presence::{Presence, Present};
use super::settings::Settings;
use super::writer::Writer;

/// Who has started the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A person, with `courier worker`.
    Foreground,
    /// A client, which may have raced others to it.
    Background,
    /// The supervisor of `courier launch`.
    Supervised,
}

/// What every connection and every lane shares.
pub struct Worker {
    pub paths: MailboxPaths,
    pub program: PathBuf,
    pub settings: Settings,
    pub changes: Arc<Changes>,
    pub writer: Writer,
    /// Sessions that are about to hear of their mail without a wake: by an inbox, a wait or a hook.
    pub attending: Presence<Party>,
    /// Messages that a client is waiting for, which a prune must spare.
    pub awaited: Presence<MessageId>,
    /// Messages that a hook is passing on, so that a parallel hook does not.
    pub leased: Presence<MessageId>,
    /// The pids of the relays whose host has asked for its tools.
    pub relays: Presence<u32>,
    /// The pids of the guards under which checks run.
    pub checks: Presence<u32>,
    pub dialogs: Dialogs,
    pub embedder: Embedder,
    pub link: Link,
    pub stopping: CancellationToken,
    /// The work that a clean stop lets finish.
    pub busy: TaskTracker,
    /// For the reads that come while the writer is busy.
    reader: Mutex<Reader>,
    started_at: Timestamp,
    pub mode: Mode,
}

impl Worker {
    pub fn new(setup: &Setup, mode: Mode, writer: Writer, changes: Arc<Changes>) -> Result<Self> {
        Ok(Self {
            paths: setup.mailbox.clone(),
            program: setup.program.clone(),
            settings: Settings::new(setup, mode),
            stopping: changes.stopping.clone(),
            changes,
            writer,
            attending: Presence::new(),
            awaited: Presence::new(),
            leased: Presence::new(),
            relays: Presence::new(),
            checks: Presence::new(),
            dialogs: Dialogs::default(),
            embedder: Embedder::default(),
            link: Link::default(),
            busy: TaskTracker::new(),
            reader: Mutex::new(Reader::open(&setup.mailbox)?),
            started_at: Timestamp::now(),
            mode,
        })
    }

    pub fn info(&self) -> WorkerInfo {
        WorkerInfo {
            pid: std::process::id(),
            version: Version::current(),
            started_at: self.started_at,
            config: self.settings.own_file(),
            supervised: self.mode == Mode::Supervised,
        }
    }

    /// Keeps the session's lane from waking it until the guard is dropped.
    pub fn attend(&self, party: &Party) -> Attendance {
        Attendance { present: Some(self.attending.enter(party)), changes: self.changes.clone() }
    }

    /// Runs in place: an indexed read costs less than a hop to another thread, and never waits for a sync.
    pub fn read<T>(&self, queries: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        match self.writer.idle_mailbox().as_deref() {
            Some(Some(mailbox)) => mailbox.read(queries),
            _ => locked(&self.reader).read(queries),
        }
    }

    /// Returns once the change is on the disk.
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.commit(Durability::Synced, change).await
    }

    /// Returns once the change is committed, without waiting for the disk. It is for activity,
    /// identity and offers, whose loss in a power cut loses no mail.
    pub async fn write_unsynced<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.commit(Durability::Unsynced, change).await
    }
}

/// While this lives, its session is about to hear of its mail, and is not woken.
pub struct Attendance {
    present: Option<Present<Party>>,
    changes: Arc<Changes>,
}

impl Drop for Attendance {
    fn drop(&mut self) {
        if let Some(party) = self.present.take().map(|present| present.key().clone()) {
            self.changes.nudge(&party);
        }
    }
}

/// Runs blocking work off the thread that serves clients.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|cause| Error::other(format!("the worker hit a bug: {cause}")))
}

/// Runs async work in a command, which has no runtime of its own.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .map_err(|cause| Error::other(format!("cannot start a runtime: {cause}")))?
        .block_on(work)
}
