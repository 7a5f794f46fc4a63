//! One attempt at one record: look up its receipt, commit the intent, post, read back.

use courier_core::Result;
use courier_core::memory::{Failure, Frozen, Memory, MemoryState, Progress, Service, VerifiedBy};

use super::musubi::{Fault, Musubi, Receipt};
use crate::runtime::{Worker, blocking};

/// Each step is committed before the next begins. The caller has locked `Outbox::delivering`.
pub async fn deliver(
    worker: &Worker,
    service: &Result<Service>,
    seq: i64,
) -> Result<Option<Memory>> {
    let Some(mut record) = worker.read(|view| view.memory_at(seq))? else { return Ok(None) };
    let mut may_post = false;
    while matches!(record.state, MemoryState::Pending | MemoryState::Accepted) {
        let progress = match service.clone() {
            Ok(service) => {
                blocking(move || next_step(&Musubi::new(service), &record, may_post)).await??
            }
            Err(missing) => Progress::Retry(Failure::new(missing.message)),
        };
        // Only the attempt that has just committed the intent may post. After a crash, none does.
        may_post = matches!(progress, Progress::Posting);
        let goes_on = may_post || matches!(progress, Progress::Accepted(_));
        record = worker.write(move |tx| tx.advance(seq, &progress)).await?;
        if !goes_on {
            break;
        }
    }
    Ok(Some(record))
}

fn next_step(musubi: &Musubi, record: &Memory, may_post: bool) -> Result<Progress> {
    let Some(request) = &record.request else { return Ok(dead("it has no staged request")) };
    let step = match &record.object_id {
        Some(id) => read_back(musubi, request, id, &request.content()?),
        None if may_post => post(musubi, request),
        None => look_up(musubi, request, record.post_attempted),
    };
    Ok(step.unwrap_or_else(|fault| Progress::Retry(fault.failure())))
}

fn look_up(musubi: &Musubi, request: &Frozen, was_posted: bool) -> Result<Progress, Fault> {
    Ok(match musubi.receipt(request)? {
        Receipt::Found(id) => Progress::Accepted(id),
        Receipt::Absent if was_posted => Progress::Parked(musubi.observed_absence(request)),
        Receipt::Absent => Progress::Posting,
        Receipt::Unsettled => unsettled(),
        Receipt::Conflict => dead("Musubi has a receipt for this key with other content"),
        Receipt::Malformed => dead("Musubi's receipt is malformed"),
    })
}

fn post(musubi: &Musubi, request: &Frozen) -> Result<Progress, Fault> {
    match musubi.capture(request) {
        Ok(id) => Ok(Progress::Accepted(id)),
        // Musubi gives these answers before it stores anything.
        Err(fault @ (Fault::Unreachable | Fault::Status(401 | 403 | 429))) => {
            Ok(Progress::NotPosted(fault.failure()))
        }
        Err(fault @ Fault::TooLarge) => Ok(Progress::Dead(fault.failure())),
        Err(fault) => Err(fault),
    }
}

/// Only the exact object verifies. Its text may differ if the service merged it into a duplicate.
fn read_back(
    musubi: &Musubi,
    request: &Frozen,
    id: &str,
    content: &str,
) -> Result<Progress, Fault> {
    let object = musubi.object(&request.namespace, id)?;
    if object["object_id"] != id || object["namespace"] != request.namespace {
        return Ok(dead("Musubi returned another object than the one that it had named"));
    }
    if object["content"] == content {
        return Ok(Progress::Verified(VerifiedBy::Readback));
    }
    Ok(match musubi.receipt(request)? {
        Receipt::Found(found) if found == id && object["content"].is_string() => {
            Progress::Verified(VerifiedBy::DurableReceiptDedup)
        }
        Receipt::Unsettled => unsettled(),
        _ => dead("the object has other content, and no receipt ties it to this record"),
    })
}

fn unsettled() -> Progress {
    Progress::Retry(Failure::new("Musubi has not settled its receipt yet"))
}

fn dead(cause: &str) -> Progress {
    Progress::Dead(Failure::new(cause))
}
