//! The requests that sleep until the mailbox changes: a wait for results, and a script's inbox.

use std::time::Duration;

use courier_core::model::Status;
use courier_core::protocol::{Goal, Inbox};
use courier_core::{Alias, Result, limits};

use crate::doors::requests::{Held, resolve_all};
use crate::runtime::Worker;

/// Never completes without a limit, or with one too large for the clock.
async fn time_up(seconds: Option<f64>) {
    match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok()) {
        Some(limit) => tokio::time::sleep(limit).await,
        None => std::future::pending().await,
    }
}

pub async fn wait(
    worker: &Worker,
    mut goal: Goal,
    seconds: Option<f64>,
    known_obstacles: Vec<Option<String>>,
) -> Result<Vec<Status>> {
    worker.read(|view| resolve_all(view, &mut goal.messages))?;
    let read = || worker.read(|view| view.statuses_of(&goal.messages));
    let mut changes =
        worker.changes.subscribe_all(read()?.iter().map(|status| status.message.recipient()));
    let mut time_up = std::pin::pin!(time_up(seconds));
    loop {
        let statuses = read()?;
        if goal.is_met_by(&statuses)
            || !statuses.iter().map(Status::obstacle).eq(known_obstacles.iter().cloned())
        {
            return Ok(statuses);
        }
        tokio::select! {
            () = changes.changed() => {}
            () = &mut time_up => return Ok(statuses),
        }
    }
}

/// A wait ends on mail that lacks its ACK, and returns only that; a plain fetch returns all open mail.
pub async fn inbox(
    worker: &Worker,
    alias: &Alias,
    wait: bool,
    seconds: Option<f64>,
    held: &mut Held,
) -> Result<Inbox> {
    let session = worker.read(|view| view.shell_session(alias))?;
    let mut changes = worker.changes.subscribe(&session);
    let mut time_up = std::pin::pin!(time_up(seconds));
    held.attendance = wait.then(|| worker.attend(&session));
    while wait
        && !worker
            .read(|view| view.open_mail(&session, 1))?
            .iter()
            .any(|first| first.state.awaits_ack())
    {
        tokio::select! {
            () = changes.changed() => {}
            () = &mut time_up => return Ok(Inbox::default()),
        }
    }
    worker
        .write_unsynced(move |tx| {
            let mut messages = tx.open_mail(&session, limits::MESSAGES_PER_FETCH)?;
            messages.retain(|message| !wait || message.state.awaits_ack());
            let offer = tx.offer(&session, &mut messages)?;
            Ok(Inbox { left: tx.open_count(&session)? - messages.len() as u64, messages, offer })
        })
        .await
}
