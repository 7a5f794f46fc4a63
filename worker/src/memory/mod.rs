//! The memory outbox: capture, delivery to Musubi with proof, and recall.

mod capture;
mod delivery;
mod drain;
mod musubi;
mod recall;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use courier_core::SessionKey;
use courier_core::memory::{
    Evidence, Intent, Memory, MemoryRequest, MemoryState, Owner, Seat, Turn,
};
use courier_core::{Result, locked};
use serde_json::{Value, json};

pub use self::capture::{capture_task, follow_hook};
pub use self::drain::drain;
pub use self::musubi::Musubi;
use crate::runtime::Worker;
use crate::runtime::changes::Topic;

/// The outbox's state that is not in the mailbox.
pub struct Outbox {
    worker: Arc<Worker>,
    seats: Mutex<HashMap<Owner, Admitted>>,
    /// Each session's prompt, until its answer comes.
    prompts: Mutex<HashMap<SessionKey, String>>,
    /// Sessions whose host shows nothing at their start, until their first prompt.
    owed_recall: Mutex<HashSet<SessionKey>>,
    /// Locked while a record is being delivered, so that nothing else posts or resolves it.
    delivering: tokio::sync::Mutex<()>,
}

/// A seat as its client last gave it, with its token.
#[derive(Clone)]
struct Admitted {
    seat: Seat,
    /// The client's config file, from which the seat is renewed.
    config: PathBuf,
}

impl Outbox {
    pub fn new(worker: Arc<Worker>) -> Self {
        Self {
            worker,
            seats: Mutex::default(),
            prompts: Mutex::default(),
            owed_recall: Mutex::default(),
            delivering: Default::default(),
        }
    }

    /// Takes a seat that a client brings, so that its records can be delivered from now on. That
    /// includes those which an earlier worker left.
    pub fn admit(&self, seat: &Seat, config: PathBuf) {
        let mut seats = locked(&self.seats);
        // A host may have stripped the token from its hook's environment.
        if seat.service.is_ok() || !seats.contains_key(&seat.owner) {
            seats.insert(seat.owner.clone(), Admitted { seat: seat.clone(), config });
        }
        self.worker.changes.nudge(Topic::Outbox);
    }
}

/// Carries out one of the commands of `courier memory`.
pub async fn answer(outbox: &Outbox, seat: Seat, request: MemoryRequest) -> Result<Value> {
    let worker = &outbox.worker;
    let owner = seat.owner.clone();
    Ok(match request {
        MemoryRequest::Enqueue { turn } => {
            json!(worker.write(move |tx| tx.enqueue(&owner, &turn)).await?)
        }
        MemoryRequest::Remember { turn, intent } => {
            json!(remember(worker, owner, *turn, intent).await?)
        }
        MemoryRequest::Stage { event_id } => {
            json!(worker.write(move |tx| tx.stage(&owner, &event_id, None)).await?)
        }
        MemoryRequest::Resend { event_id } => {
            let service = seat.service?;
            let _delivering = outbox.delivering.lock().await;
            let record = worker.write(move |tx| tx.allow_another_post(&owner, &event_id)).await?;
            json!(delivery::deliver(worker, &Ok(service), record.seq).await?)
        }
        MemoryRequest::Resolve { event_id, evidence } => {
            let evidence = Evidence::parse(evidence)?;
            let _delivering = outbox.delivering.lock().await;
            json!(worker.write(move |tx| tx.resolve(&owner, &event_id, &evidence)).await?)
        }
        MemoryRequest::Drain { most } => json!(drain_now(outbox, &seat, most).await?),
    })
}

/// Enqueues and stages in one change, so that a text which cannot be staged is not kept either.
pub async fn remember(worker: &Worker, owner: Owner, turn: Turn, intent: Intent) -> Result<Memory> {
    worker
        .write(move |tx| {
            tx.enqueue(&owner, &turn).and_then(|_| tx.stage(&owner, &turn.event_id, Some(&intent)))
        })
        .await
}

/// Delivers now, whatever the mode or the back-off. It stops at the first record that does not verify.
async fn drain_now(outbox: &Outbox, seat: &Seat, most: usize) -> Result<Vec<Memory>> {
    let worker = &outbox.worker;
    let mut tried = Vec::new();
    for seq in worker.read(|view| view.undelivered(&seat.owner))?.into_iter().take(most) {
        let _delivering = outbox.delivering.lock().await;
        tried.extend(delivery::deliver(worker, &seat.service, seq).await?);
        if tried.last().is_some_and(|record| record.state != MemoryState::Verified) {
            break;
        }
    }
    Ok(tried)
}
