//! The timers that no request drives: deadlines, old notices, and the patrol.

mod deadlines;
mod old_notices;
mod patrol;

use std::sync::Arc;
use std::time::Duration;

use courier_core::Result;
use tokio::time::{Instant, sleep_until};
use tracing::error;

use self::old_notices::OldNotices;
use self::patrol::Patrol;
use crate::runtime::Worker;

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(10);

pub async fn run(worker: &Arc<Worker>) {
    let mut patrol = Patrol::default();
    let mut old_notices = OldNotices::default();
    loop {
        let next = step(worker, &mut patrol, &mut old_notices).await.unwrap_or_else(|cause| {
            error!("{cause}");
            Instant::now() + PAUSE_AFTER_ERROR
        });
        tokio::select! {
            () = worker.changes.timer_set.notified() => {}
            () = sleep_until(next) => {}
        }
    }
}

/// Returns when to look again.
async fn step(
    worker: &Arc<Worker>,
    patrol: &mut Patrol,
    old_notices: &mut OldNotices,
) -> Result<Instant> {
    let next_deadline = deadlines::expire(worker).await?;
    let next_expiry = old_notices.expire(worker).await?;
    let next_patrol = patrol.step(worker)?;
    Ok(next_deadline.into_iter().chain(next_patrol).fold(next_expiry, Instant::min))
}
