//! The timers that no request drives: deadlines, old notices, reminders, the patrol and the call to the person.

mod deadlines;
pub mod notify;
mod old_notices;
pub mod patrol;
mod reminders;

use std::sync::Arc;
use std::time::Duration;

use courier_core::Result;
use tokio::time::{Instant, sleep_until};
use tracing::error;

use self::old_notices::OldNotices;
use self::reminders::Reminders;
use crate::runtime::Worker;

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(10);

pub async fn run(worker: &Arc<Worker>) {
    let mut reminders = Reminders::default();
    let mut old_notices = OldNotices::default();
    loop {
        let next = step(worker, &mut reminders, &mut old_notices).await.unwrap_or_else(|cause| {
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
    reminders: &mut Reminders,
    old_notices: &mut OldNotices,
) -> Result<Instant> {
    let next_deadline = deadlines::expire(worker).await?;
    let next_expiry = old_notices.expire(worker).await?;
    let next_reminder = reminders.step(worker)?;
    Ok(next_deadline.into_iter().chain(next_reminder).fold(next_expiry, Instant::min))
}
