//! Finds receivers that have gone quiet with a task, and tells the senders.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use courier_core::model::{Activity, Party, StallCause};
use courier_core::{Result, Timestamp};
use tokio::time::Instant;
use tracing::error;

use crate::routes::liveness;
use crate::runtime::Worker;

#[derive(Default)]
pub struct Patrol {
    /// When each session that was reminded of a task is next looked at.
    reminded: HashMap<Party, Instant>,
    /// When all hosts are next looked at. One that is killed fires no hook, so only a look tells.
    next_round: Option<Instant>,
}

impl Patrol {
    /// Starts the looks that are due, and returns when the next one is.
    pub fn step(&mut self, worker: &Arc<Worker>) -> Result<Option<Instant>> {
        let patience = worker.settings.own().unwrap_or_default().dispatch.stall_seconds.0;
        let now = Instant::now();
        let parties = worker.read(|view| view.reminded_parties())?;
        self.reminded.retain(|party, _| parties.contains(party));
        for party in parties {
            let due = self.reminded.entry(party.clone()).or_insert(now + patience);
            if *due <= now {
                *due = now + patience;
                in_background(give_up_if_idle(worker.clone(), party));
            }
        }
        if self.next_round.take_if(|due| *due <= now).is_some() {
            in_background(make_round(worker.clone(), patience));
        }
        if self.next_round.is_none() && worker.read(|view| view.has_tasks_in_hand())? {
            self.next_round = Some(now + patience);
        }
        Ok(self.reminded.values().copied().chain(self.next_round).min())
    }
}

/// Runs a look as a task of its own: a host that is slow to answer must not delay a deadline.
fn in_background(check: impl Future<Output = Result<()>> + Send + 'static) {
    tokio::spawn(async { check.await.inspect_err(|cause| error!("{cause}")) });
}

async fn give_up_if_idle(worker: Arc<Worker>, party: Party) -> Result<()> {
    if liveness::is_in_turn(&worker, &party, Activity::STALE_AFTER_SECONDS).await? {
        return Ok(());
    }
    worker.write(move |tx| tx.give_up_on(&party)).await
}

async fn make_round(worker: Arc<Worker>, patience: Duration) -> Result<()> {
    liveness::refresh(&worker).await?;
    let since = Timestamp(Timestamp::now().0 - patience.as_secs_f64());
    for party in worker.read(|view| view.left_interrupted(since))? {
        worker.write(move |tx| tx.stall_tasks_of(&party, StallCause::Interrupted)).await?;
    }
    Ok(())
}
