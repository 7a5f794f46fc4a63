//! Storing a task or a result with its attachments, for the CLI and for MCP alike.

use std::collections::HashSet;
use std::path::PathBuf;

use courier_core::mailbox::{NewMessage, Outcome, Staged, Tx};
use courier_core::model::{Caller, JobOptions, ResultKind, Status};
use courier_core::protocol::{SendRequest, Sent};
use courier_core::{Error, MessageId, RequestKey, Result, SessionKey, limits};

use crate::worker::{Worker, blocking};
use crate::{memory, routes};

pub async fn send(
    worker: &Worker,
    request_key: RequestKey,
    request: SendRequest,
    sender: Caller,
) -> Result<Sent> {
    let SendRequest {
        mut aliases,
        reply_to,
        kind,
        deadline,
        after,
        body,
        attachments,
        tag,
        allow_busy_navigation,
        ..
    } = request;
    limits::check_body(&body)?;
    limits::check_list(aliases.len().max(after.len()), "aliases, or tasks to come after,")?;
    if kind.is_notice() {
        return Err(Error::invalid("only a task or a note can be sent."));
    }
    let mut seen = HashSet::new();
    aliases.retain(|alias| seen.insert(alias.clone()));
    let config = worker.settings.current()?;
    let chosen_key = request
        .idempotency_key
        .as_deref()
        .map(|key| RequestKey::chosen(&sender.session, key))
        .transpose()?;
    let own_session = worker.read(|view| view.session(&sender.session))?;
    let sender_can_be_woken =
        own_session.is_some_and(|session| routes::can_wake(&session, &config));
    // A repeat of this very request must succeed even if the files have changed or gone since.
    if !attachments.is_empty()
        && let Some(ids) = worker.read(|view| view.outcome_of::<Vec<MessageId>>(&request_key))?
    {
        return Ok(Sent {
            messages: worker.read(|view| view.statuses_of(&ids))?,
            sender_can_be_woken,
        });
    }
    let wake = request.dispatch.then_some(JobOptions {
        priority: config.policy.priority(request.priority),
        allow_busy_navigation,
    });
    let (attachments, max_hops) = (stage(worker, attachments).await?, config.policy.max_hops);
    let message = NewMessage {
        aliases,
        reply_to,
        kind,
        body,
        sender,
        tag,
        attachments,
        deadline,
        after,
        wake,
        max_hops,
        expect_revision: request.expect_revision,
    };
    Ok(Sent {
        messages: worker
            .write(move |tx| tx.send(&chosen_key.unwrap_or(request_key), message))
            .await?,
        sender_can_be_woken,
    })
}

/// The reader is being shown these, so a notice that says the same is dropped.
pub async fn mark_read(worker: &Worker, reader: &SessionKey, statuses: &[Status]) -> Result<()> {
    for status in statuses {
        mark_one_read(worker, reader, status).await?;
    }
    Ok(())
}

async fn mark_one_read(worker: &Worker, reader: &SessionKey, status: &Status) -> Result<()> {
    let (reader, id, state) = (reader.clone(), status.message.id.clone(), status.message.state);
    if !worker.read(|view| view.owed_news_of(&id))?.contains(&reader) {
        return Ok(());
    }
    // If it has ended since it was read, the notice is news after all.
    worker
        .write(move |tx| {
            if tx.status(&id)?.message.state == state { tx.mark_read(&reader, &id) } else { Ok(()) }
        })
        .await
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
    let config = worker.settings.current().unwrap_or_default();
    let seat = config.memory.capture_tasks.then(|| config.memory.seat().ok().flatten()).flatten();
    let finish = move |tx: &Tx| {
        let status = tx.finish(&caller, &id, outcome)?;
        seat.iter().for_each(|seat| memory::capture_task(tx, seat, &status.message));
        Ok(status)
    };
    worker.write(finish).await
}

async fn stage(worker: &Worker, sources: Vec<PathBuf>) -> Result<Vec<Staged>> {
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let paths = worker.paths.clone();
    blocking(move || Staged::copy_all(&paths, &sources)).await?
}
