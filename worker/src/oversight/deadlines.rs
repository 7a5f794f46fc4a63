//! Expires the tasks whose deadline has passed.

use std::time::Duration;

use courier_core::{Result, Timestamp};
use tokio::time::Instant;

use crate::runtime::Worker;

/// A deadline is a time of day, and the clock may jump or the machine sleep before it.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// Returns when to look again, if any task has a deadline.
pub async fn expire(worker: &Worker) -> Result<Option<Instant>> {
    let mut deadline = worker.read(|view| view.next_deadline())?;
    if deadline.is_some_and(|deadline| deadline <= Timestamp::now()) {
        deadline = worker.write(|tx| tx.expire_tasks().and_then(|()| tx.next_deadline())).await?;
    }
    Ok(deadline.map(|deadline| {
        let left = deadline.seconds_since(Timestamp::now());
        Instant::now() + Duration::from_secs_f64(left.min(LONGEST_SLEEP.as_secs_f64()))
    }))
}
