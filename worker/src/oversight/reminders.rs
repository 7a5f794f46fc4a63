//! Follows up on reminders: a receiver that is idle some time after one has its task stalled.

use std::collections::HashMap;
use std::sync::Arc;

use courier_core::Result;
use courier_core::model::{Activity, Party, StateCause};
use tokio::time::Instant;
use tracing::error;

use crate::routes::liveness;
use crate::runtime::Worker;

/// When each session that was reminded of a task is next looked at.
#[derive(Default)]
pub struct Reminders(HashMap<Party, Instant>);

impl Reminders {
    /// Starts the looks that are due, and returns when the next one is.
    pub fn step(&mut self, worker: &Arc<Worker>) -> Result<Option<Instant>> {
        let patience = worker.settings.own().unwrap_or_default().dispatch.stall_seconds.0;
        let now = Instant::now();
        let parties = worker.read(|view| view.reminded_parties())?;
        self.0.retain(|party, _| parties.contains(party));
        for party in parties {
            let due = self.0.entry(party.clone()).or_insert(now + patience);
            if *due <= now {
                *due = now + patience;
                // A task of its own: a host that is slow to answer must not delay a deadline.
                let look = give_up_if_idle(worker.clone(), party);
                tokio::spawn(async { look.await.inspect_err(|cause| error!("{cause}")) });
            }
        }
        Ok(self.0.values().copied().min())
    }
}

async fn give_up_if_idle(worker: Arc<Worker>, party: Party) -> Result<()> {
    let session = worker.read(|view| view.session(&party.key()))?;
    let has_job = session.is_some_and(|session| session.state.cause == StateCause::BackgroundJob);
    if has_job || liveness::is_in_turn(&worker, &party, Activity::STALE_AFTER_SECONDS).await? {
        return Ok(());
    }
    worker.write(move |tx| tx.give_up_on(&party)).await
}
