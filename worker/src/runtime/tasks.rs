//! Keeps the worker's background loops alive. Without this, a bug in one would end it in silence,
//! and whatever it serves would wait for the next worker.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::error;

/// Keeps a loop that panics at once from filling the log.
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(1);

/// Whether a supervised loop starts for the first time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    First,
    /// Its last run may have left something half done.
    AfterPanic,
}

/// Runs the loop that `start` makes until it returns, and starts it again whenever it panics.
pub async fn supervise<F: Future<Output = ()>>(
    name: &str,
    stopping: &CancellationToken,
    mut start: impl FnMut(Start) -> F,
) {
    let mut occasion = Start::First;
    while AssertUnwindSafe(start(occasion)).catch_unwind().await.is_err() {
        // The panic's own message is left out, because it may quote a user's text.
        error!("{name} hit a bug, and starts again");
        if stopping.run_until_cancelled(tokio::time::sleep(PAUSE_AFTER_PANIC)).await.is_none() {
            return;
        }
        occasion = Start::AfterPanic;
    }
}
