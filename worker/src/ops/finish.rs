//! Storing a result, and noting that its sender has read it, for the CLI and for MCP alike.

use std::path::PathBuf;

use courier_core::mailbox::{Outcome, Tx};
use courier_core::model::{Caller, ResultKind, Status};
use courier_core::{MessageId, Result, SessionKey, limits};

use crate::memory;
use crate::ops::send::stage;
use crate::runtime::Worker;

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
