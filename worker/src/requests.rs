//! What the worker does for each request of the CLI, the console and the hooks.

use std::sync::Arc;
use std::time::Duration;

use courier_core::mailbox::{LegacySnapshot, Pruned, Pruning, View};
use courier_core::model::{Caller, JobOptions, Route, Status};
use courier_core::protocol::{Envelope, Goal, Inbox, Offer, Request, SendRequest, Sent};
use courier_core::{
    Alias, Error, Harness, MessageId, RequestKey, Result, SessionKey, Timestamp, limits,
};
use serde::Serialize;
use serde_json::Value;

use crate::presence::Present;
use crate::worker::{Attendance, Worker, blocking};
use crate::{hook, indexer, memory, send, sessions, workspace};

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
) -> Result<Value> {
    let (key, operator) = (envelope.key, SessionKey::operator());
    let left = |seconds: Option<f64>| seconds.map(|seconds| seconds - envelope.spent);
    match envelope.request {
        Request::Ping => json(worker.info()),
        Request::Stop => {
            worker.stopping.cancel();
            json(worker.info())
        }
        Request::Changes { seen } => json(worker.notices.commits_other_than(seen).await),
        Request::Workspaces { seen } => json(workspace::status(worker, seen).await),
        Request::SetMode { workspace, mode } => json(worker.workspaces.set_mode(&workspace, mode)?),
        Request::Mcp(_) => Err(Error::invalid("this connection cannot carry MCP")),
        Request::Hook(report) => json(hook::serve(worker, *report, held).await?),
        Request::Confirm(offer) => json(confirm(worker, offer).await?),
        Request::RefreshSessions => json(sessions::refresh(worker).await?),
        Request::Relays => json(worker.relays.members()),
        Request::Greet { harness, keeper } => json(crate::routes::greet(harness, &keeper).await),
        Request::Bind(mut request) => {
            request.session = worker.read(|view| {
                view.resolve_session(request.session.harness, &request.session.session_id)
            })?;
            json(sessions::bind(worker, key, request, operator).await?)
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
        Request::Memory { seat, order } => memory::answer(worker, seat, order).await,
        Request::Prune { before } => json(prune(worker, before).await?),
        Request::Unbind { alias } => {
            json(worker.write(move |tx| tx.unbind(&key, &alias, &operator)).await?)
        }
        Request::Join { alias, cwd } => {
            json(worker.write(move |tx| tx.join(&key, &alias, &cwd)).await?)
        }
        Request::Send(request) => json(send_typed(worker, key, request).await?),
        Request::Wait { goal, seconds, known_obstacles } => {
            json(wait(worker, goal, left(seconds), known_obstacles).await?)
        }
        Request::MarkRead { alias, statuses } => {
            let reader = worker.read(|view| view.shell_session(&alias))?;
            json(send::mark_read(worker, &reader, &statuses).await?)
        }
        Request::Retry { message, force } => {
            let default = default_options(worker)?;
            json(
                worker
                    .write(move |tx| tx.retry(&key, &tx.resolve_message(&message)?, force, default))
                    .await?,
            )
        }
        Request::Cancel { message, reason } => json(
            worker
                .write(move |tx| {
                    tx.cancel(&key, &tx.resolve_message(&message)?, reason.as_deref(), &operator)
                })
                .await?,
        ),
        Request::Resend { message, to, expect_revision } => {
            let options = default_options(worker)?;
            json(
                worker
                    .write(move |tx| {
                        tx.resend(
                            &key,
                            &tx.resolve_message(&message)?,
                            (to.as_ref(), expect_revision),
                            options,
                            &operator,
                        )
                    })
                    .await?,
            )
        }
        Request::Progress { alias, message, text } => {
            let (caller, id) = shell_receiver(worker, &alias, &message)?;
            json(worker.write(move |tx| tx.report_progress(&key, &caller, &id, &text)).await?)
        }
        Request::Inbox { alias, wait, seconds } => {
            json(inbox(worker, &alias, wait, left(seconds), held).await?)
        }
        Request::Acknowledge { alias, message } => {
            let (caller, id) = shell_receiver(worker, &alias, &message)?;
            json(worker.write(move |tx| tx.acknowledge(&caller, &id)).await?)
        }
        Request::Finish { alias, message, result, kind, attachments } => {
            let (caller, id) = shell_receiver(worker, &alias, &message)?;
            json(send::finish(worker, caller, id, (kind, result), attachments).await?)
        }
    }
}

fn json(value: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(value)?)
}

fn default_options(worker: &Worker) -> Result<JobOptions> {
    Ok(JobOptions {
        priority: worker.settings.current()?.policy.priority(None),
        allow_busy_navigation: true,
    })
}

fn resolve_all<'a>(
    view: &View,
    prefixes: impl IntoIterator<Item = &'a mut MessageId>,
) -> Result<()> {
    prefixes.into_iter().try_for_each(|prefix| view.resolve_message(prefix).map(|id| *prefix = id))
}

async fn send_typed(worker: &Worker, key: RequestKey, mut request: SendRequest) -> Result<Sent> {
    let sender = worker.read(|view| {
        resolve_all(view, request.reply_to.iter_mut().chain(&mut request.after))?;
        request.from.as_ref().map_or(Ok(SessionKey::operator()), |alias| view.shell_session(alias))
    })?;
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
    sessions::refresh(worker).await?;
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
        worker.notices.subscribe_all(read()?.iter().map(|status| status.message.recipient()));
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
async fn inbox(
    worker: &Worker,
    alias: &Alias,
    wait: bool,
    seconds: Option<f64>,
    held: &mut Held,
) -> Result<Inbox> {
    let session = worker.read(|view| view.shell_session(alias))?;
    let mut changes = worker.notices.subscribe(&session);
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
        .note(move |tx| {
            let mut messages = tx.open_mail(&session, limits::MESSAGES_PER_FETCH)?;
            messages.retain(|message| !wait || message.state.awaits_ack());
            let offer = tx.offer(&session, &mut messages)?;
            Ok(Inbox { left: tx.open_count(&session)? - messages.len() as u64, messages, offer })
        })
        .await
}
