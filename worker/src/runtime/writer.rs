//! The one thread that writes. Requests that wait while it syncs share the next commit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use courier_core::lock::LOOK_INTERVAL;
use courier_core::mailbox::{Batch, Durability, Mailbox, Tx};
use courier_core::{Error, ErrorCode, Result, locked};
use tokio::sync::oneshot;
use tracing::error;

use crate::runtime::changes::Changes;

/// Bounds how long the first request of a batch waits for the last.
const LARGEST_BATCH: usize = 256;

/// Longer than the gaps within one exchange, such as between a send and its delivery.
pub const LULL: Duration = Duration::from_millis(10);

enum Instruction {
    Change(Durability, Box<dyn Pending>),
    Close,
}

/// A change, whose outcome is kept back until its batch has committed.
trait Pending: Send {
    fn apply(&mut self, batch: &Batch);
    fn answer(self: Box<Self>, commit: Result<(), &Error>);
}

struct Change<F, T> {
    change: Option<F>,
    outcome: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnOnce(&Tx) -> Result<T> + Send, T: Send> Pending for Change<F, T> {
    fn apply(&mut self, batch: &Batch) {
        let guarded = |change: F| {
            batch.apply(|tx| {
                let bug = || {
                    Error::other("the worker hit a bug, and nothing was stored. Please report it.")
                };
                catch_unwind(AssertUnwindSafe(|| change(tx))).unwrap_or_else(|_| Err(bug()))
            })
        };
        self.outcome = self.change.take().map(guarded);
    }

    fn answer(self: Box<Self>, commit: Result<(), &Error>) {
        let Self { outcome, reply, .. } = *self;
        let outcome =
            commit.map_err(Error::clone).and_then(|()| outcome.unwrap_or_else(|| Err(closed())));
        // The requester may have gone; the change stands.
        let _ = reply.send(outcome);
    }
}

/// The writable connection, until it is closed. The thread holds the lock only while it uses it.
type Shared = Mutex<Option<Mailbox>>;

pub struct Writer {
    instructions: mpsc::Sender<Instruction>,
    mailbox: Arc<Shared>,
}

impl Writer {
    pub fn start(mailbox: Mailbox, signals: Arc<Changes>) -> Result<(Self, JoinHandle<()>)> {
        let (instructions, queue) = mpsc::channel();
        let mailbox = Arc::new(Mutex::new(Some(mailbox)));
        let own = mailbox.clone();
        let thread = thread::Builder::new()
            .name("writer".into())
            .spawn(move || write_all(&own, &queue, &signals));
        Ok((
            Self { instructions, mailbox },
            thread.map_err(|cause| Error::other(format!("cannot start a thread: {cause}")))?,
        ))
    }

    pub async fn commit<T: Send + 'static>(
        &self,
        durability: Durability,
        change: impl FnOnce(&Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, outcome) = oneshot::channel();
        let change = Box::new(Change { change: Some(change), outcome: None, reply });
        self.instructions.send(Instruction::Change(durability, change)).map_err(|_| closed())?;
        outcome.await.map_err(|_| closed())?
    }

    /// Queues an unsynced change, and does not wait for it. Later changes still come after it.
    pub fn commit_later(&self, change: impl FnOnce(&Tx) -> Result<()> + Send + 'static) {
        let change = Change { change: Some(change), outcome: None, reply: oneshot::channel().0 };
        let _ = self.instructions.send(Instruction::Change(Durability::Unsynced, Box::new(change)));
    }

    /// The connection, unless the thread is using it. Changes wait for as long as the guard lives.
    /// After a panic under the lock it is never given out again, since a transaction may have been left open.
    pub fn idle_mailbox(&self) -> Option<MutexGuard<'_, Option<Mailbox>>> {
        self.mailbox.try_lock().ok()
    }

    pub fn close(&self) {
        let _ = self.instructions.send(Instruction::Close);
    }
}

fn closed() -> Error {
    Error::new(
        ErrorCode::WorkerUnavailable,
        "the worker is stopping, and nothing was stored. Try again.",
    )
}

fn with_mailbox<T>(shared: &Shared, work: impl FnOnce(&mut Mailbox) -> Result<T>) -> Result<T> {
    work(locked(shared).as_mut().ok_or_else(closed)?)
}

fn next_instruction(shared: &Shared, queue: &mpsc::Receiver<Instruction>) -> Option<Instruction> {
    queue.recv_timeout(LULL).ok().or_else(|| {
        if let Err(cause) = with_mailbox(shared, |mailbox| mailbox.checkpoint_if_due()) {
            error!("a checkpoint failed: {cause}");
        }
        // An outside reader says nothing when it lets go of the log, so this looks again.
        while with_mailbox(shared, |mailbox| mailbox.shrink_log()).unwrap_or(false) {
            match queue.recv_timeout(LOOK_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return received.ok(),
            }
        }
        queue.recv().ok()
    })
}

fn write_all(shared: &Shared, queue: &mpsc::Receiver<Instruction>, signals: &Changes) {
    let mut open = true;
    while open && let Some(first) = next_instruction(shared, queue) {
        let mut changes = Vec::new();
        let mut durability = Durability::Unsynced;
        for instruction in std::iter::once(first).chain(queue.try_iter()).take(LARGEST_BATCH) {
            match instruction {
                Instruction::Change(needed, change) => {
                    durability = durability.max(needed);
                    changes.push(change);
                }
                Instruction::Close => open = false,
            }
        }
        commit_together(shared, durability, changes, signals);
    }
    if let Some(Err(cause)) = locked(shared).take().map(Mailbox::close) {
        error!("the last checkpoint failed: {cause}");
    }
}

fn commit_together(
    shared: &Shared,
    durability: Durability,
    mut changes: Vec<Box<dyn Pending>>,
    signals: &Changes,
) {
    let commit = with_mailbox(shared, |mailbox| {
        mailbox.commit(durability, |batch| changes.iter_mut().for_each(|it| it.apply(batch)))
    });
    // Letters go first: they have the longest way, and the answers can be written while they travel.
    commit.iter().for_each(|touched| signals.publish_letters(touched));
    changes.into_iter().for_each(|change| change.answer(commit.as_ref().map(drop)));
    match commit {
        Ok(touched) => signals.publish(touched),
        Err(cause) => {
            error!("a commit failed: {cause}");
            if locked(shared).as_ref().is_some_and(Mailbox::is_lost) {
                signals.stopping.cancel();
            }
        }
    }
}
