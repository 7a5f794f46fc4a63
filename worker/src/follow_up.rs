//! The two timers that no request drives: deadlines, and receivers that ignore their reminder.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use courier_core::model::Activity;
use courier_core::{Result, SessionKey, Timestamp};
use tokio::time::{Instant, sleep_until};
use tracing::error;

use crate::sessions;
use crate::worker::Worker;

/// A deadline is a time of day, and the clock may jump or the machine sleep before it.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

pub async fn run(worker: &Arc<Worker>) {
    let mut reminded = HashMap::new();
    loop {
        let next = step(worker, &mut reminded).await.unwrap_or_else(|cause| {
            error!("{cause}");
            Some(Instant::now() + LONGEST_SLEEP)
        });
        tokio::select! {
            () = worker.notices.timer_set.notified() => {}
            () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
        }
    }
}

/// Returns when to look again. `reminded` has the time at which each reminded session is next looked at.
async fn step(
    worker: &Arc<Worker>,
    reminded: &mut HashMap<SessionKey, Instant>,
) -> Result<Option<Instant>> {
    if worker
        .read(|view| view.next_deadline())?
        .is_some_and(|deadline| deadline <= Timestamp::now())
    {
        worker.write(|tx| tx.expire()).await?;
    }
    let (sessions, deadline) =
        worker.read(|view| Ok((view.reminded_sessions()?, view.next_deadline()?)))?;
    let (now, patience) =
        (Instant::now(), worker.settings.current().unwrap_or_default().dispatch.stall_seconds.0);
    reminded.retain(|session, _| sessions.contains(session));
    for session in sessions {
        let due = reminded.entry(session.clone()).or_insert(now + patience);
        if *due <= now {
            *due = now + patience;
            // A host that is slow to answer must not delay a deadline.
            tokio::spawn(give_up_if_idle(worker.clone(), session));
        }
    }
    let until = |deadline: Timestamp| {
        now + Duration::from_secs_f64(
            deadline.seconds_since(Timestamp::now()).min(LONGEST_SLEEP.as_secs_f64()),
        )
    };
    Ok(reminded.values().copied().chain(deadline.map(until)).min())
}

async fn give_up_if_idle(worker: Arc<Worker>, session: SessionKey) {
    let checked = async {
        if sessions::is_in_turn(&worker, &session, Activity::STALE_AFTER_SECONDS).await? {
            return Ok(());
        }
        worker.write(move |tx| tx.give_up_on(&session)).await
    };
    if let Err(cause) = checked.await {
        error!("{cause}");
    }
}
