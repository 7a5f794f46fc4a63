//! The memory outbox: capture, delivery to Musubi with proof, and recall.

mod capture;
mod delivery;
mod drain;
mod musubi;
mod recall;

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use courier_core::SessionKey;
use courier_core::mailbox::OUTBOX;
use courier_core::memory::{Evidence, Intent, Memory, MemoryOrder, MemoryState, Owner, Seat, Turn};
use courier_core::{Result, locked};
use serde_json::{Value, json};

pub use self::capture::{capture_task, follow_hook};
pub use self::drain::drain;
pub use self::musubi::Musubi;
use crate::runtime::Worker;

/// What the outbox holds in memory alone.
#[derive(Default)]
pub struct Outbox {
    /// As their clients last gave them, with their tokens.
    seats: Mutex<HashMap<Owner, Seat>>,
    /// Each session's prompt, until its answer comes.
    prompts: Mutex<HashMap<SessionKey, String>>,
    /// Sessions whose host shows nothing at their start, until their first prompt.
    owed_recall: Mutex<HashSet<SessionKey>>,
    /// Held while a record is being delivered, so that nothing else posts or resolves it.
    turn: tokio::sync::Mutex<()>,
}

/// A seat that a client brings lets the worker deliver what an earlier worker left of it.
pub fn admit(worker: &Worker, seat: &Seat) {
    let mut seats = locked(&worker.memory.seats);
    // A host may have stripped the token from its hook's environment.
    if seat.service.is_ok() || !seats.contains_key(&seat.owner) {
        seats.insert(seat.owner.clone(), seat.clone());
    }
    worker.changes.nudge(&OUTBOX);
}

pub async fn answer(worker: &Worker, seat: Seat, order: MemoryOrder) -> Result<Value> {
    admit(worker, &seat);
    let owner = seat.owner.clone();
    Ok(match order {
        MemoryOrder::Enqueue { turn } => {
            json!(worker.write(move |tx| tx.enqueue(&owner, &turn)).await?)
        }
        MemoryOrder::Remember { turn, intent } => {
            json!(remember(worker, owner, *turn, intent).await?)
        }
        MemoryOrder::Stage { event_id } => {
            json!(worker.write(move |tx| tx.stage(&owner, &event_id, None)).await?)
        }
        MemoryOrder::Resend { event_id } => {
            let service = seat.service?;
            let _turn = worker.memory.turn.lock().await;
            let record = worker.write(move |tx| tx.allow_another_post(&owner, &event_id)).await?;
            json!(delivery::deliver(worker, &Ok(service), record.seq).await?)
        }
        MemoryOrder::Resolve { event_id, evidence } => {
            let evidence = Evidence::parse(evidence)?;
            let _turn = worker.memory.turn.lock().await;
            json!(worker.write(move |tx| tx.resolve(&owner, &event_id, &evidence)).await?)
        }
        MemoryOrder::Drain { most } => json!(drain_now(worker, &seat, most).await?),
    })
}

/// One change, so that a text which cannot be staged is not kept either.
pub async fn remember(worker: &Worker, owner: Owner, turn: Turn, intent: Intent) -> Result<Memory> {
    worker
        .write(move |tx| {
            tx.enqueue(&owner, &turn).and_then(|_| tx.stage(&owner, &turn.event_id, Some(&intent)))
        })
        .await
}

/// Whatever the mode or the back-off. It stops at the first record that does not verify.
async fn drain_now(worker: &Worker, seat: &Seat, most: usize) -> Result<Vec<Memory>> {
    let mut tried = Vec::new();
    for seq in worker.read(|view| view.undelivered(&seat.owner))?.into_iter().take(most) {
        let _turn = worker.memory.turn.lock().await;
        tried.extend(delivery::deliver(worker, &seat.service, seq).await?);
        if tried.last().is_some_and(|record| record.state != MemoryState::Verified) {
            break;
        }
    }
    Ok(tried)
}
