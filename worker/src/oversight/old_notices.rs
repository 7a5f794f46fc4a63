//! Expires the notices that nobody has read in time.
//!
//! A notice is dropped only after this worker has seen it overdue for an hour. A clock that jumps,
//! or a machine that wakes from a long sleep, makes fresh results look old, and they get that hour
//! to be delivered.

use std::time::Duration;

use courier_core::{Result, Stopwatch, Timestamp};
use tokio::time::Instant;

use crate::runtime::Worker;

const GRACE: Duration = Duration::from_secs(3_600);

#[derive(Default)]
pub struct OldNotices {
    /// When a look found some overdue, and how long ago that was.
    found: Option<(Timestamp, Stopwatch)>,
}

impl OldNotices {
    /// Returns when to look again. A notice lasts a week, so none needs a timer of its own.
    pub async fn expire(&mut self, worker: &Worker) -> Result<Instant> {
        let now = Timestamp::now();
        if let Some((found_at, _)) = self.found.take_if(|(_, since)| since.elapsed() >= GRACE) {
            let due_by = if found_at < now { found_at } else { now };
            worker.write(move |tx| tx.expire_notices(due_by)).await?;
        }
        if self.found.is_none()
            && worker.read(|view| view.next_notice_expiry())?.is_some_and(|due| due <= now)
        {
            self.found = Some((now, Stopwatch::start()));
        }
        Ok(Instant::now() + GRACE)
    }
}
