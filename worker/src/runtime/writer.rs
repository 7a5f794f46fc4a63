//! The one thread that writes. Requests that wait while it syncs share the next commit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use courier_core::lock::LOOK_INTERVAL;
use courier_core::mailbox::{Batch, Durability, Mailbox, Tx};
use courier_core::{Error, ErrorCode, Result};
use tokio::sync::oneshot;
use tracing::error;

use crate::runtime::changes::Changes;

/// Bounds how long the first request of a batch waits for the last.
const LARGEST_BATCH: usize = 256;

/// Longer than the gaps within one exchange, such as between a send and its delivery.
const LULL: Duration = Duration::from_millis(10);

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

pub struct Writer {
    instructions: mpsc::Sender<Instruction>,
}

impl Writer {
    pub fn start(mailbox: Mailbox, signals: Arc<Changes>) -> Result<(Self, JoinHandle<()>)> {
        let (instructions, queue) = mpsc::channel();
        let thread = thread::Builder::new()
            .name("writer".into())
            .spawn(move || write_all(mailbox, &queue, &signals));
        Ok((
            Self { instructions },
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

fn next_instruction(mailbox: &Mailbox, queue: &mpsc::Receiver<Instruction>) -> Option<Instruction> {
    queue.recv_timeout(LULL).ok().or_else(|| {
        if let Err(cause) = mailbox.checkpoint_if_due() {
            error!("a checkpoint failed: {cause}");
        }
        // An outside reader says nothing when it lets go of the log, so this looks again.
        while mailbox.shrink_log().unwrap_or(false) {
            match queue.recv_timeout(LOOK_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return received.ok(),
            }
        }
        queue.recv().ok()
    })
}

fn write_all(mut mailbox: Mailbox, queue: &mpsc::Receiver<Instruction>, signals: &Changes) {
    let mut open = true;
    while open && let Some(first) = next_instruction(&mailbox, queue) {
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
        let commit = mailbox
            .commit(durability, |batch| changes.iter_mut().for_each(|change| change.apply(batch)));
        changes.into_iter().for_each(|change| change.answer(commit.as_ref().map(drop)));
        match commit {
            Ok(touched) => signals.publish(touched),
            Err(cause) => {
                error!("a commit failed: {cause}");
                if mailbox.is_lost() {
                    signals.stopping.cancel();
                }
            }
        }
    }
    if let Err(cause) = mailbox.close() {
        error!("the last checkpoint failed: {cause}");
    }
}
