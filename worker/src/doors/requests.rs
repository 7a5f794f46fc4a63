//! What the worker does for each request of the CLI, the console and the hooks.

use std::sync::Arc;

use courier_core::mailbox::{Cancelled, LegacySnapshot, Pruned, Pruning, Tx, View};
use courier_core::model::{Caller, JobOptions, Route, Status};
use courier_core::protocol::{Envelope, Offer, Request, SendRequest, Sent};
use courier_core::{Alias, Error, Harness, MessageId, RequestKey, Result, SessionKey, Timestamp};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::memory;
use crate::ops::finish;
use crate::ops::hook;
use crate::ops::send;
use crate::ops::wait;
use crate::routes::liveness;
use crate::runtime::indexer;
use crate::runtime::presence::Present;
use crate::runtime::{Attendance, Worker, blocking};
use crate::workspace;

/// What a reply leaves on hold until the client's next request has been served, or it has gone.
#[derive(Default)]
pub struct Held {
    pub _leases: Vec<Present<MessageId>>,
    pub attendance: Option<Attendance>,
}

pub async fn answer(
    worker: &Arc<Worker>,
    envelope: Envelope<Request>,
    held: &mut Held,
) -> Result<Box<RawValue>> {
    let (key, operator) = (envelope.key, SessionKey::operator());
    let left = |seconds: Option<f64>| seconds.map(|seconds| seconds - envelope.spent);
    match envelope.request {
        Request::Ping => json(worker.info()),
        Request::Stop => {
            worker.stopping.cancel();
            json(worker.info())
        }
        Request::Changes { seen } => json(worker.changes.commits_other_than(seen).await),
        Request::Workspaces { seen } => json(workspace::status(worker, seen).await),
        Request::SetMode { workspace, mode } => json(worker.workspaces.set_mode(&workspace, mode)?),
        Request::Mcp(_) => Err(Error::invalid("this connection cannot carry MCP")),
        Request::Hook(report) => json(hook::serve(worker, *report, held).await?),
        Request::Confirm(offer) => json(confirm(worker, offer).await?),
        Request::RefreshSessions => json(liveness::refresh(worker).await?),
        Request::Relays => json(worker.relays.members()),
        Request::Greet { harness, keeper } => {
            json(Box::pin(crate::routes::greet(harness, &keeper)).await)
        }
        Request::Bind(mut request) => {
            request.session = worker.read(|view| {
                view.resolve_session(Some(request.session.harness), &request.session.session_id)
            })?;
            json(liveness::bind(worker, key, request, operator).await?)
        }
        Request::Import(files) => {
            let paths = worker.paths.clone();
            let source = blocking(move || LegacySnapshot::take(&files, &paths)).await??;
            json(worker.write(move |tx| tx.import(&source)).await?)
        }
        Request::Upgrade => json(()),
        Request::Index => json(indexer::catch_up(worker).await?),
        Request::RecordPattern(pattern) => {
            json(worker.write(move |tx| tx.record_pattern(&key, &pattern)).await?)
        }
        Request::Attest { pattern, attestation } => {
            json(worker.write(move |tx| tx.attest(&key, &pattern, &attestation)).await?)
        }
        Request::Memory { seat, order } => {
            json(Box::pin(memory::answer(worker, seat, order)).await?)
        }
        Request::Prune { before } => json(prune(worker, before).await?),
        Request::Unbind { alias } => {
            json(worker.write(move |tx| tx.unbind(&key, &alias, &operator)).await?)
        }
        Request::Join { alias, cwd } => {
            json(worker.write(move |tx| tx.join(&key, &alias, &cwd)).await?)
        }
        Request::Send(request) => json(send_typed(worker, key, request).await?),
        Request::Wait { goal, seconds, known_obstacles } => {
            json(wait::wait(worker, goal, left(seconds), known_obstacles).await?)
        }
        Request::MarkRead { alias, statuses } => {
            let reader = worker.read(|view| view.shell_session(&alias))?;
            json(finish::mark_read(worker, &reader, &statuses).await?)
        }
        Request::Retry { message, force } => json(retry(worker, key, message, force).await?),
        Request::Cancel { message, reason } => json(cancel(worker, key, message, reason).await?),
        Request::Resend { message, to, expect_revision } => {
            json(resend(worker, key, message, (to, expect_revision)).await?)
        }
        Request::Progress { alias, message, text } => {
            let (caller, id) = shell_receiver(worker, &alias, &message)?;
            json(worker.write(move |tx| tx.report_progress(&key, &caller, &id, &text)).await?)
        }
        Request::Inbox { alias, wait, seconds } => {
            json(wait::inbox(worker, &alias, wait, left(seconds), held).await?)
        }
        Request::Acknowledge { alias, message } => {
            let (caller, id) = shell_receiver(worker, &alias, &message)?;
            json(worker.write(move |tx| tx.acknowledge(&caller, &id)).await?)
        }
        Request::Finish { alias, message, result, kind, attachments } => {
            let (caller, id) = shell_receiver(worker, &alias, &message)?;
            json(finish::finish(worker, caller, id, (kind, result), attachments).await?)
        }
    }
}

fn json(value: impl Serialize) -> Result<Box<RawValue>> {
    Ok(to_raw_value(&value)?)
}

async fn retry(worker: &Worker, key: RequestKey, id: MessageId, force: bool) -> Result<Status> {
    let default = default_options(worker)?;
    worker.write(move |tx| tx.retry(&key, &tx.resolve_message(&id)?, force, default)).await
}

async fn cancel(
    worker: &Worker,
    key: RequestKey,
    id: MessageId,
    reason: Option<String>,
) -> Result<Cancelled> {
    let operator = SessionKey::operator();
    worker
        .write(move |tx| tx.cancel(&key, &tx.resolve_message(&id)?, reason.as_deref(), &operator))
        .await
}

async fn resend(
    worker: &Worker,
    key: RequestKey,
    id: MessageId,
    (to, revision): (Option<Alias>, Option<u32>),
) -> Result<Status> {
    let (options, operator) = (default_options(worker)?, SessionKey::operator());
    let resend = move |tx: &Tx| {
        tx.resend(&key, &tx.resolve_message(&id)?, (to.as_ref(), revision), options, &operator)
    };
    worker.write(resend).await
}

fn default_options(worker: &Worker) -> Result<JobOptions> {
    Ok(JobOptions::with_priority(worker.settings.current()?.policy.priority(None)))
}

pub fn resolve_all<'a>(
    view: &View,
    prefixes: impl IntoIterator<Item = &'a mut MessageId>,
) -> Result<()> {
    prefixes.into_iter().try_for_each(|prefix| view.resolve_message(prefix).map(|id| *prefix = id))
}

async fn send_typed(worker: &Worker, key: RequestKey, mut request: SendRequest) -> Result<Sent> {
    let mut sender = SessionKey::operator();
    if request.reply_to.is_some() || !request.after.is_empty() || request.from.is_some() {
        sender = worker.read(|view| {
            resolve_all(view, request.reply_to.iter_mut().chain(&mut request.after))?;
            request.from.as_ref().map_or(Ok(sender), |alias| view.shell_session(alias))
        })?;
    }
    send::send(worker, key, request, Caller::asserted(sender)).await
}

fn shell_receiver(
    worker: &Worker,
    alias: &Alias,
    message: &MessageId,
) -> Result<(Caller, MessageId)> {
    worker.read(|view| {
        Ok((Caller::asserted(view.shell_session(alias)?), view.resolve_message(message)?))
    })
}

async fn prune(worker: &Worker, before: Timestamp) -> Result<Pruned> {
    liveness::refresh(worker).await?;
    let mut pruning = Pruning::of_all_before(before);
    loop {
        pruning = worker.write(move |tx| tx.prune_step(pruning)).await?;
        if let Some(pruned) = pruning.outcome() {
            return Ok(pruned);
        }
    }
}

pub async fn confirm(worker: &Worker, offer: Offer) -> Result<()> {
    let route = (offer.session.harness == Harness::Shell
        && worker.attending.contains(&offer.session))
    .then_some(Route::ShellInbox);
    worker.write(move |tx| tx.confirm(&offer, route)).await
}
