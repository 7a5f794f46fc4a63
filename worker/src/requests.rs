//! What the worker does for each request of the CLI, the console and the hooks.

use std::sync::Arc;
use std::time::Duration;

use courier_core::mailbox::LegacySnapshot;
use courier_core::model::{Caller, JobOptions, Milestone, Route, Status};
use courier_core::protocol::{Envelope, Inbox, Offer, Request};
use courier_core::{Alias, Error, MessageId, Result, SessionKey, limits};
use serde::Serialize;
use serde_json::Value;

use crate::presence::Present;
use crate::worker::{Worker, blocking};
use crate::{hook, send, sessions};

/// What a reply leaves on hold until the client's next request has been served, or it has gone.
pub struct Held {
    worker: Arc<Worker>,
    pub leases: Vec<Present<MessageId>>,
    listening: Option<Present<SessionKey>>,
}

impl Held {
    pub fn nothing(worker: &Arc<Worker>) -> Self {
        Self { worker: worker.clone(), leases: Vec::new(), listening: None }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(session) = self.listening.take().map(|listening| listening.key().clone()) {
            self.worker.notices.nudge(&session);
        }
    }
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
        Request::Mcp(_) => Err(Error::invalid("this connection cannot carry MCP")),
        Request::Hook(report) => json(hook::serve(worker, *report, held).await?),
        Request::Confirm(offer) => json(confirm(worker, offer).await?),
        Request::RefreshSessions => json(sessions::refresh(worker).await?),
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
        Request::Unbind { alias } => {
            json(worker.write(move |tx| tx.unbind(&key, &alias, &operator)).await?)
        }
        Request::Join { alias, cwd } => {
            json(worker.write(move |tx| tx.join(&key, &alias, &cwd)).await?)
        }
        Request::Send(request) => {
            let sender = request
                .from
                .as_ref()
                .map(|alias| worker.read(|view| view.shell_session(alias)))
                .transpose()?;
            json(
                send::send(worker, key, request, Caller::asserted(sender.unwrap_or(operator)))
                    .await?,
            )
        }
        Request::Wait { message, until, seconds, known_obstacle } => {
            json(wait(worker, &message, until, left(seconds), known_obstacle).await?)
        }
        Request::Retry { message, force } => {
            let default = JobOptions {
                priority: worker.settings.current()?.policy.priority(None),
                allow_busy_navigation: true,
            };
            json(
                worker
                    .write(move |tx| tx.retry(&key, &tx.resolve_message(&message)?, force, default))
                    .await?,
            )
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

fn shell_receiver(
    worker: &Worker,
    alias: &Alias,
    message: &MessageId,
) -> Result<(Caller, MessageId)> {
    worker.read(|view| {
        Ok((Caller::asserted(view.shell_session(alias)?), view.resolve_message(message)?))
    })
}

async fn confirm(worker: &Worker, offer: Offer) -> Result<()> {
    let route = worker.listening.contains(&offer.session).then_some(Route::ShellInbox);
    worker.write(move |tx| tx.confirm(&offer, route)).await
}

/// Never completes without a limit, or with one too large for the clock.
async fn time_up(seconds: Option<f64>) {
    match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok()) {
        Some(limit) => tokio::time::sleep(limit).await,
        None => std::future::pending().await,
    }
}

async fn wait(
    worker: &Worker,
    prefix: &MessageId,
    until: Milestone,
    seconds: Option<f64>,
    known_obstacle: Option<String>,
) -> Result<Status> {
    let message = worker.read(|view| view.status(&view.resolve_message(prefix)?))?.message;
    let mut changes = worker.notices.subscribe(&message.recipient());
    let mut time_up = std::pin::pin!(time_up(seconds));
    loop {
        let status = worker.read(|view| view.status(&message.id))?;
        if status.message.state.has_reached(until) || status.obstacle() != known_obstacle {
            return Ok(status);
        }
        tokio::select! {
            () = changes.changed() => {}
            () = &mut time_up => return Ok(status),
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
    held.listening = wait.then(|| worker.listening.enter(&session));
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
