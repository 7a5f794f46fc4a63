//! The timers that no request drives: deadlines, and the patrol. With no open task, none is set.

mod deadlines;
mod patrol;

use std::sync::Arc;
use std::time::Duration;

use courier_core::Result;
use tokio::time::{Instant, sleep_until};
use tracing::error;

use self::patrol::Patrol;
use crate::runtime::Worker;

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(10);

pub async fn run(worker: &Arc<Worker>) {
    let mut patrol = Patrol::default();
    loop {
        let next = step(worker, &mut patrol).await.unwrap_or_else(|cause| {
            error!("{cause}");
            Some(Instant::now() + PAUSE_AFTER_ERROR)
        });
        tokio::select! {
            () = worker.changes.timer_set.notified() => {}
            () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
        }
    }
}

/// Returns when to look again.
async fn step(worker: &Arc<Worker>, patrol: &mut Patrol) -> Result<Option<Instant>> {
    let next_deadline = deadlines::expire(worker).await?;
    Ok(patrol.step(worker)?.into_iter().chain(next_deadline).min())
}
