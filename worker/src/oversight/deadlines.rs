//! Expires the tasks whose deadline has passed.

use std::time::Duration;

use courier_core::{Result, Timestamp};
use tokio::time::Instant;

use crate::runtime::Worker;

/// A deadline is a time of day, and the clock may jump or the machine sleep before it.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// Returns when to look at the deadlines again.
pub async fn expire(worker: &Worker) -> Result<Option<Instant>> {
    let next = || worker.read(|view| view.next_deadline());
    if next()?.is_some_and(|deadline| deadline <= Timestamp::now()) {
        worker.write(|tx| tx.expire()).await?;
    }
    let left = next()?
        .map(|deadline| deadline.seconds_since(Timestamp::now()).min(LONGEST_SLEEP.as_secs_f64()));
    Ok(left.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds)))
}
