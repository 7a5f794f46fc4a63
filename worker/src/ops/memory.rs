//! Keeps and finds memories in Musubi.

use std::collections::BTreeMap;
use std::time::Duration;

use courier_core::memory::{Intent, Memory, MemoryRequest, MemoryState, Mode, Seat, Source, Turn};
use courier_core::{Error, Result, digest};
use serde_json::Value;
use tokio::time::Instant;

use super::Call;
use crate::memory::{self, Musubi};
use crate::runtime::blocking;
use crate::runtime::changes::Topic;

const QUERY_CHARS: usize = 2_000;
const VERIFY_PATIENCE: Duration = Duration::from_secs(5);

pub struct Remember {
    pub content: String,
    pub source: Source,
    pub topics: Vec<String>,
    pub importance: u8,
    pub idempotency_key: Option<String>,
}

pub struct Health {
    pub counts: BTreeMap<MemoryState, u64>,
    /// What Musubi says of itself.
    pub service: Result<Value>,
}

/// Carries out a command of `courier memory`.
pub async fn command(call: &Call, seat: Seat, request: MemoryRequest) -> Result<Value> {
    call.services.outbox.admit(&seat, call.config_file());
    // Boxed, so that other requests do not carry its state.
    Box::pin(memory::answer(&call.services.outbox, seat, request)).await
}

/// The seat that a relay was started with, as its config file now has it.
pub fn take_seat(call: &Call, started_with: Option<&Seat>) -> Result<Seat> {
    let config = call.config()?;
    let seat = started_with.and_then(|seat| config.memory.renew(seat));
    let seat =
        seat.ok_or_else(|| Error::refused("the memory identity has changed. Restart this agent."))?;
    call.services.outbox.admit(&seat, call.config_file());
    Ok(seat)
}

/// In verified mode, it waits a few seconds for the first attempt at delivery.
pub async fn remember(call: &Call, seat: &Seat, request: Remember) -> Result<Memory> {
    let Remember { content, source, topics, importance, idempotency_key } = request;
    let worker = call.worker();
    let key = idempotency_key.as_deref().unwrap_or(call.key.as_str());
    let event_id = format!("remember-{}", &digest(key)[..32]).parse()?;
    let turn = Turn::remembered(&seat.owner, source, event_id, content.clone());
    let intent = Intent::to_remember(content, source, topics, Some(importance));
    let staged = memory::remember(worker, seat.owner.clone(), turn, intent).await?;
    if seat.mode != Mode::Verified {
        return Ok(staged);
    }
    let first_outcome = || {
        let record = worker.read(|view| view.memory(&staged.owner, &staged.event_id))?;
        Ok((record.failure.is_some() || record.state == MemoryState::Verified).then_some(record))
    };
    let deadline = Instant::now() + VERIFY_PATIENCE;
    let tried = worker.changes.wait_for([Topic::Outbox], Some(deadline), first_outcome).await?;
    Ok(tried.unwrap_or(staged))
}

/// The best matches of the query, or with none, the newest memories.
pub async fn retrieve(seat: &Seat, query: Option<String>, limit: usize) -> Result<Vec<Value>> {
    let is_unfit = |query: &String| query.trim().is_empty() || query.chars().count() > QUERY_CHARS;
    if query.as_ref().is_some_and(is_unfit) {
        return Err(Error::invalid(format!("the query must be 1 to {QUERY_CHARS} characters.")));
    }
    let namespace = seat.owner.namespace();
    ask(seat, move |musubi| Ok(musubi.retrieve(&namespace, query.as_deref(), limit)?)).await
}

pub async fn get(seat: &Seat, object_id: String) -> Result<Value> {
    let namespace = seat.owner.namespace();
    let object = ask(seat, move |musubi| Ok(musubi.object(&namespace, &object_id)?)).await?;
    if object["namespace"] != seat.owner.namespace() {
        return Err(Error::refused(format!(
            "that object is not in {}. A seat reads only its own namespace.",
            seat.owner.namespace()
        )));
    }
    Ok(object)
}

pub async fn health(call: &Call, seat: &Seat) -> Result<Health> {
    let service = ask(seat, |musubi| Ok(musubi.status()?)).await;
    Ok(Health { counts: call.worker().read(|view| view.memory_counts(&seat.owner))?, service })
}

async fn ask<T: Send + 'static>(
    seat: &Seat,
    question: impl FnOnce(&Musubi) -> Result<T> + Send + 'static,
) -> Result<T> {
    let service = seat.service.clone()?;
    blocking(move || question(&Musubi::new(service))).await?
}
