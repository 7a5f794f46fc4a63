//! How the lanes and the memory outbox run: a step, then sleep until a change or a timer.

use std::time::Duration;

use courier_core::Result;
use tokio::time::Instant;
use tracing::error;

use crate::runtime::Worker;
use crate::runtime::changes::Subscription;

pub const AFTER_MAILBOX_ERROR: Duration = Duration::from_secs(2);

pub enum Next {
    Again,
    /// At the next change, or at this time. It is monotonic, so setting the clock does not move it.
    Sleep(Option<Instant>),
    Done,
}

pub trait Steps {
    fn step(&mut self) -> impl Future<Output = Result<Next>> + Send;
}

/// A clean stop lets the step under way finish, if this runs as one of the worker's busy tasks.
pub async fn run(worker: &Worker, mut changes: Subscription, mut steps: impl Steps) {
    while !worker.stopping.is_cancelled() {
        let timer = match steps.step().await {
            Ok(Next::Done) => return,
            Ok(Next::Again) => continue,
            Ok(Next::Sleep(timer)) => timer,
            Err(cause) => {
                error!("{cause}");
                Some(Instant::now() + AFTER_MAILBOX_ERROR)
            }
        };
        worker.stopping.run_until_cancelled(changes.sleep(timer)).await;
    }
}
