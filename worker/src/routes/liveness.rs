//! Which process a session lives in, and whether it still does.

use courier_core::model::{Binding, Endpoint, Process, Session, Signal, TurnState};
use courier_core::protocol::{BindRequest, Origin};
use courier_core::{RequestKey, Result, SessionKey, Timestamp, desktop, platform};

use crate::routes;
use crate::runtime::{Worker, blocking};

/// The client is waiting for its reply, so its ancestors are still there to be looked at.
pub async fn endpoint_of(origin: &Origin) -> Result<Endpoint> {
    let pid = origin.pid;
    Ok(Endpoint {
        home: origin.home.clone(),
        host: blocking(move || platform::host_of(pid)).await?,
        access: origin.access.clone(),
    })
}

/// A killed host fires no hook, so liveness is looked at whenever someone is about to rely on it.
pub async fn refresh(worker: &Worker) -> Result<()> {
    mark_ended(worker, worker.read(|view| view.online_sessions())?).await
}

/// The session, with `online` brought up to date.
pub async fn refreshed(worker: &Worker, key: &SessionKey) -> Result<Option<Session>> {
    let known = worker.read(|view| view.session(key))?;
    let may_have_ended = |session: &Session| session.online && session.endpoint.host.is_some();
    if !known.as_ref().is_some_and(may_have_ended) {
        return Ok(known);
    }
    mark_ended(worker, known.into_iter().collect()).await?;
    worker.read(|view| view.session(key))
}

async fn mark_ended(worker: &Worker, sessions: Vec<Session>) -> Result<()> {
    let mut hosted: Vec<_> = sessions
        .into_iter()
        .filter_map(|session| Some((session.key(), session.endpoint.host?)))
        .collect();
    if hosted.is_empty() {
        return Ok(());
    }
    let config = worker.settings.current().unwrap_or_default();
    let ended = blocking(move || {
        // A desktop app's chats outlive its process, and no hook says when it has restarted.
        let in_app = |key: &SessionKey, host: &Process| {
            config.apps.of(key.harness).is_some_and(|app| desktop::is_part_of(app, host))
        };
        let has_ended = |(key, host): &&(SessionKey, Process)| {
            !platform::is_running(host) && !in_app(key, host)
        };
        hosted = hosted.iter().filter(has_ended).cloned().collect();
        hosted
    });
    let ended = ended.await?;
    if ended.is_empty() {
        return Ok(());
    }
    worker
        .write(move |tx| ended.iter().try_for_each(|(key, host)| tx.note_host_ended(key, host)))
        .await
}

pub async fn bind(
    worker: &Worker,
    key: RequestKey,
    request: BindRequest,
    actor: SessionKey,
) -> Result<Binding> {
    refreshed(worker, &request.session).await?;
    worker.write(move |tx| tx.bind(&key, &request, &actor)).await
}

/// Whether the session is at work: by its host's word, or else by a hook of the last `seconds`.
pub async fn is_in_turn(worker: &Worker, key: &SessionKey, seconds: f64) -> Result<bool> {
    let Some(session) = refreshed(worker, key).await? else { return Ok(false) };
    let seen = routes::observe(&session, &worker.settings.current().unwrap_or_default()).await.ok();
    Ok(match seen.and_then(|seen| seen.by_records().or(seen.by_screen())) {
        Some((
            TurnState::Running | TurnState::ApprovalRequested | TurnState::WaitingForInput,
            _,
        )) => true,
        Some((TurnState::Idle | TurnState::SessionClosedObserved, _)) => false,
        _ => {
            session.online
                && session.last_hook.is_some_and(|hook| {
                    let at_rest = matches!(
                        hook.signal,
                        Signal::Started | Signal::Stopped | Signal::Interrupted | Signal::Ended
                    );
                    !at_rest && Timestamp::now().seconds_since(hook.event_at) < seconds
                })
        }
    })
}
