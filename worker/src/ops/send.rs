//! Storing a task with its attachments, for the CLI and for MCP alike.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use courier_core::config::Config;
use courier_core::mailbox::{NewMessage, Staged};
use courier_core::model::{Caller, JobOptions, Status};
use courier_core::protocol::{SendRequest, Sent};
use courier_core::{Error, MessageId, RequestKey, Result, SessionKey, limits};

use crate::routes;
use crate::runtime::{Worker, blocking};

pub async fn send(
    worker: &Worker,
    request_key: RequestKey,
    mut request: SendRequest,
    sender: Caller,
) -> Result<Sent> {
    check(&mut request)?;
    let config = worker.settings.current()?;
    let chosen_key = request.idempotency_key.as_deref();
    let chosen_key = chosen_key.map(|key| RequestKey::chosen(&sender.session, key)).transpose()?;
    let sender_can_be_woken = can_be_woken(worker, &sender.session, config.clone()).await?;
    // A repeat of this very request must succeed even if the files have changed or gone since.
    if !request.attachments.is_empty()
        && let Some(messages) = already_sent(worker, &request_key)?
    {
        return Ok(Sent { messages, sender_can_be_woken });
    }
    let message = NewMessage {
        aliases: request.aliases,
        reply_to: request.reply_to,
        kind: request.kind,
        body: request.body,
        sender,
        tag: request.tag,
        attachments: stage(worker, request.attachments).await?,
        deadline: request.deadline,
        after: request.after,
        wake: request.dispatch.then_some(JobOptions {
            priority: config.policy.priority(request.priority),
            allow_busy_navigation: request.allow_busy_navigation,
        }),
        max_hops: config.policy.max_hops,
        expect_revision: request.expect_revision,
    };
    let key = chosen_key.unwrap_or(request_key);
    Ok(Sent {
        messages: worker.write(move |tx| tx.send(&key, message)).await?,
        sender_can_be_woken,
    })
}

/// Also drops an alias that is named twice.
fn check(request: &mut SendRequest) -> Result<()> {
    limits::check_body(&request.body)?;
    let longest_list = request.aliases.len().max(request.after.len());
    limits::check_list(longest_list, "aliases, or tasks to come after,")?;
    if request.kind.is_notice() {
        return Err(Error::invalid("only a task or a note can be sent."));
    }
    let mut seen = HashSet::new();
    request.aliases.retain(|alias| seen.insert(alias.clone()));
    Ok(())
}

async fn can_be_woken(worker: &Worker, sender: &SessionKey, config: Arc<Config>) -> Result<bool> {
    if *sender == SessionKey::operator() {
        return Ok(false);
    }
    match worker.read(|view| view.session(sender))? {
        // A script that has only joined has nothing that a route could lead to.
        Some(session) if session.endpoint != Default::default() => {
            blocking(move || routes::can_wake(&session, &config)).await
        }
        _ => Ok(false),
    }
}

fn already_sent(worker: &Worker, key: &RequestKey) -> Result<Option<Vec<Status>>> {
    worker.read(|view| {
        view.outcome_of::<Vec<MessageId>>(key)?.map(|ids| view.statuses_of(&ids)).transpose()
    })
}

pub async fn stage(worker: &Worker, sources: Vec<PathBuf>) -> Result<Vec<Staged>> {
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let paths = worker.paths.clone();
    blocking(move || Staged::copy_all(&paths, &sources)).await?
}
