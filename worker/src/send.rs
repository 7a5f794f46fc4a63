//! Storing a task or a result with its attachments, for the CLI and for MCP alike.

use std::path::PathBuf;

use courier_core::mailbox::{NewMessage, Outcome, Staged};
use courier_core::model::{Caller, JobOptions, ResultKind, Status};
use courier_core::protocol::SendRequest;
use courier_core::{MessageId, RequestKey, Result, limits};

use crate::worker::{Worker, blocking};

pub async fn send(
    worker: &Worker,
    request_key: RequestKey,
    request: SendRequest,
    sender: Caller,
) -> Result<Status> {
    let SendRequest { alias, body, attachments, tag, allow_busy_navigation, .. } = request;
    limits::check_body(&body)?;
    let priority = worker.settings.current()?.policy.priority(request.priority);
    let chosen_key = request
        .idempotency_key
        .as_deref()
        .map(|key| RequestKey::chosen(&sender.session, key))
        .transpose()?;
    // A repeat of this very request must succeed even if the files have changed or gone since.
    if !attachments.is_empty()
        && let Some(id) = worker.read(|view| view.outcome_of::<MessageId>(&request_key))?
    {
        return worker.read(|view| view.status(&id));
    }
    let wake = request.dispatch.then_some(JobOptions { priority, allow_busy_navigation });
    let message = NewMessage {
        alias,
        body,
        sender,
        tag,
        attachments: stage(worker, attachments).await?,
        wake,
    };
    worker.write(move |tx| tx.send(&chosen_key.unwrap_or(request_key), message)).await
}

pub async fn finish(
    worker: &Worker,
    caller: Caller,
    id: MessageId,
    result: (ResultKind, String),
    attachments: Vec<PathBuf>,
) -> Result<Status> {
    let (kind, text) = result;
    limits::check_result(&text)?;
    let outcome = Outcome { kind, text, attachments: stage(worker, attachments).await? };
    worker.write(move |tx| tx.finish(&caller, &id, outcome)).await
}

async fn stage(worker: &Worker, sources: Vec<PathBuf>) -> Result<Vec<Staged>> {
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let paths = worker.paths.clone();
    blocking(move || Staged::copy_all(&paths, &sources)).await?
}
