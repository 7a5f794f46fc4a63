//! The timers that no request drives: deadlines, and receivers that have gone quiet with a task.
//! With no open task there is none.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use courier_core::model::Activity;
use courier_core::{Result, SessionKey, Timestamp};
use tokio::time::{Instant, sleep_until};
use tracing::error;

use crate::routes::liveness;
use crate::runtime::Worker;

/// A deadline is a time of day, and the clock may jump or the machine sleep before it.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Timers {
    /// When each reminded session is next looked at.
    reminded: HashMap<SessionKey, Instant>,
    /// A host that is killed fires no hook, so those that hold a task are looked at now and then.
    patrol: Option<Instant>,
}

pub async fn run(worker: &Arc<Worker>) {
    let mut timers = Timers::default();
    loop {
        let next = timers.step(worker).await.unwrap_or_else(|cause| {
            error!("{cause}");
            Some(Instant::now() + LONGEST_SLEEP)
        });
        tokio::select! {
            () = worker.changes.timer_set.notified() => {}
            () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
        }
    }
}

impl Timers {
    /// Returns when to look again.
    async fn step(&mut self, worker: &Arc<Worker>) -> Result<Option<Instant>> {
        let deadline = expire(worker).await?;
        let patience = worker.settings.current().unwrap_or_default().dispatch.stall_seconds.0;
        let (now, sessions) = (Instant::now(), worker.read(|view| view.reminded_sessions())?);
        self.reminded.retain(|session, _| sessions.contains(session));
        for session in sessions {
            let due = self.reminded.entry(session.clone()).or_insert(now + patience);
            if *due <= now {
                *due = now + patience;
                in_background(give_up_if_idle(worker.clone(), session));
            }
        }
        if self.patrol.take_if(|due| *due <= now).is_some() {
            in_background(patrol(worker.clone(), patience));
        }
        if self.patrol.is_none() && worker.read(|view| view.has_tasks_in_hand())? {
            self.patrol = Some(now + patience);
        }
        Ok(self.reminded.values().copied().chain(self.patrol).chain(deadline).min())
    }
}

/// Returns when to look at the deadlines again.
async fn expire(worker: &Worker) -> Result<Option<Instant>> {
    let next = || worker.read(|view| view.next_deadline());
    if next()?.is_some_and(|deadline| deadline <= Timestamp::now()) {
        worker.write(|tx| tx.expire()).await?;
    }
    let left = next()?
        .map(|deadline| deadline.seconds_since(Timestamp::now()).min(LONGEST_SLEEP.as_secs_f64()));
    Ok(left.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds)))
}

/// A host that is slow to answer must not delay a deadline.
fn in_background(check: impl Future<Output = Result<()>> + Send + 'static) {
    tokio::spawn(async { check.await.inspect_err(|cause| error!("{cause}")) });
}

async fn give_up_if_idle(worker: Arc<Worker>, session: SessionKey) -> Result<()> {
    if liveness::is_in_turn(&worker, &session, Activity::STALE_AFTER_SECONDS).await? {
        return Ok(());
    }
    worker.write(move |tx| tx.give_up_on(&session)).await
}

async fn patrol(worker: Arc<Worker>, patience: Duration) -> Result<()> {
    liveness::refresh(&worker).await?;
    let since = Timestamp(Timestamp::now().0 - patience.as_secs_f64());
    for session in worker.read(|view| view.left_interrupted(since))? {
        let cause = "its receiver was interrupted by its user, and has not gone on";
        worker.write(move |tx| tx.stall_tasks_in_hand(&session, cause)).await?;
    }
    Ok(())
}
