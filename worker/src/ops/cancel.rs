//! A sender, or the operator, withdraws a message.

use std::time::Duration;

use courier_core::wire::{CancelOutcome, Cancelled, Reach};
use courier_core::{MessageId, Result, Tag};
use tokio::time::Instant;

use super::Call;
use crate::runtime::Worker;

const CONFIRMING: Duration = Duration::from_secs(3);

pub async fn cancel(call: &Call, id: MessageId, reason: Option<String>) -> Result<Cancelled> {
    let actor = call.sender()?.party;
    let id = call.whole_id(id)?;
    let key = call.key.clone();
    let cancelled =
        call.worker().write(move |tx| tx.cancel(&key, &id, reason.as_deref(), &actor)).await?;
    match cancelled.outcome {
        CancelOutcome::Unknown => {
            Ok(confirmed(call.worker(), &cancelled).await?.unwrap_or(cancelled))
        }
        _ => Ok(cancelled),
    }
}

/// Gives a machine that is in reach a moment to say what its receiver had seen.
async fn confirmed(worker: &Worker, cancelled: &Cancelled) -> Result<Option<Cancelled>> {
    let (id, receiver) = (&cancelled.status.message.id, cancelled.status.message.recipient());
    let reach = receiver.machine().map(|it| worker.read(|view| view.reach_of(&it))).transpose()?;
    if reach.flatten() != Some(Reach::InReach) {
        return Ok(None);
    }
    let look = || {
        let status = worker.read(|view| view.status(id))?;
        let outcome = status.message.remote_cancel().filter(|it| *it != CancelOutcome::Unknown);
        Ok(outcome.map(|outcome| Cancelled { status, outcome, ..cancelled.clone() }))
    };
    worker.changes.wait_for([&receiver], Some(Instant::now() + CONFIRMING), look).await
}

/// For the operator alone. No tool leads here.
pub async fn cancel_tagged(
    call: &Call,
    tag: Tag,
    reason: Option<String>,
) -> Result<Vec<MessageId>> {
    let key = call.key.clone();
    call.worker().write(move |tx| tx.cancel_tagged(&key, &tag, reason.as_deref())).await
}
