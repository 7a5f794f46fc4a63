//! Which process a session lives in, and whether it still does.

use std::path::PathBuf;

use courier_core::hosts::Habit;
use courier_core::model::{Endpoint, HookRecord, Party, Process, Session, Signal, TurnState};
use courier_core::protocol::Origin;
use courier_core::{Harness, Result, SessionKey, Timestamp, desktop, platform};

use crate::routes;
use crate::runtime::{Worker, blocking};

/// Finds the host of a hook or a relay. That client is waiting for its reply, so its ancestors are
/// still there to be looked at.
pub async fn endpoint_of(origin: &Origin, config: PathBuf) -> Result<Endpoint> {
    let pid = origin.pid;
    Ok(Endpoint {
        home: origin.home.clone(),
        remote_harness: None,
        host: blocking(move || platform::host_of(pid)).await?,
        config: Some(config),
        access: origin.access.clone(),
    })
}

/// Marks the sessions whose host has ended as offline. A killed host fires no hook, so this is done
/// whenever someone is about to rely on a session.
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

pub async fn mark_ended(worker: &Worker, sessions: Vec<Session>) -> Result<()> {
    let gone = without_host(sessions).await?;
    let mut ended = Vec::new();
    for (session, host) in gone {
        let config = worker.settings.of_session(&session).unwrap_or_default();
        // A desktop app's chats outlive its process, and no hook says when it has restarted.
        let unless_in_app = move || {
            let app = config.apps.of(session.harness);
            (!app.is_some_and(|app| desktop::is_part_of(app, &host))).then(|| (session.key(), host))
        };
        ended.extend(blocking(unless_in_app).await?);
    }
    if ended.is_empty() {
        return Ok(());
    }
    worker
        .write(move |tx| ended.iter().try_for_each(|(key, host)| tx.record_host_ended(key, host)))
        .await
}

/// The sessions whose host is known to have ended, each with that host.
async fn without_host(sessions: Vec<Session>) -> Result<Vec<(Session, Process)>> {
    let with_host = |session: Session| session.endpoint.host.clone().map(|host| (session, host));
    let mut hosted: Vec<_> = sessions.into_iter().filter_map(with_host).collect();
    if hosted.is_empty() {
        return Ok(hosted);
    }
    blocking(move || {
        hosted.retain(|(_, host)| platform::has_ended(host));
        hosted
    })
    .await
}

/// Whether the session is at work: by its host's word, or else by a hook of the last `seconds`.
pub async fn is_in_turn(worker: &Worker, party: &Party, seconds: f64) -> Result<bool> {
    let Some(session) = refreshed(worker, &party.key()).await? else { return Ok(false) };
    let seen =
        routes::observe(&session, &worker.settings.of_session(&session).unwrap_or_default()).await;
    Ok(match seen.ok().and_then(|seen| seen.turn()) {
        Some((turn, _)) => !matches!(turn, TurnState::Idle | TurnState::SessionClosedObserved),
        None => {
            let is_recent =
                |hook: HookRecord| Timestamp::now().seconds_since(hook.event_at) < seconds;
            session.state.is_in_turn() && session.last_hook.is_some_and(is_recent)
        }
    })
}

/// Whether `host` has a copy of the session for one prompt, while the session is open in another process.
pub async fn is_a_run_beside(known: &Session, host: Process) -> Result<bool> {
    let harness = known.harness;
    let Some(open) = known.endpoint.host.clone().filter(|open| known.online && *open != host)
    else {
        return Ok(false);
    };
    blocking(move || !platform::has_ended(&open) && runs_one_prompt(harness, &host)).await
}

/// Whether the process was started to answer one prompt and exit, as `claude -p` is.
fn runs_one_prompt(harness: Harness, host: &Process) -> bool {
    let words = harness.facts().program.as_ref().map_or("", |program| program.one_prompt);
    let name = |argument: &String| argument.split('=').next().unwrap_or_default().to_owned();
    platform::arguments_of(host)
        .iter()
        .map(name)
        .any(|name| words.split_whitespace().any(|word| word == name))
}

/// The session of the ACP driver whose agent has started this relay. A host that the agent runs as a tool has
/// another harness or a session of its own, and is not taken for the agent.
pub async fn driven_session_over(
    worker: &Worker,
    harness: Harness,
    relay: u32,
) -> Result<Option<SessionKey>> {
    let online = worker.read(|view| view.online_sessions())?;
    let is_candidate = move |session: &Session| {
        session.endpoint.access.is_driven && [Harness::Acp, session.harness].contains(&harness)
    };
    if !online.iter().any(is_candidate) {
        return Ok(None);
    }
    blocking(move || {
        let hosted_by = |ancestor: Process| {
            online.iter().find(|it| it.endpoint.host.as_ref() == Some(&ancestor))
        };
        let nearest = platform::ancestors_of(relay).into_iter().find_map(hosted_by);
        nearest.filter(|session| is_candidate(session)).map(Session::key)
    })
    .await
}

/// Whether a wake would find the session without Courier's tools, on a host whose hooks cannot bring the mail
/// along. A relay that has not yet found a new worker is not listed, so this holds only just after a start.
pub async fn is_loading_tools(worker: &Worker, session: &Session) -> Result<bool> {
    const SECONDS: f64 = 30.0;
    let is_new = |hook: &HookRecord| {
        hook.signal == Signal::Started && Timestamp::now().seconds_since(hook.event_at) < SECONDS
    };
    let may_be = session.facts().has(Habit::TakesPromptsSilently)
        && session.last_hook.as_ref().is_some_and(is_new);
    let Some(host) = session.endpoint.host.clone().filter(|_| may_be && session.online) else {
        return Ok(false);
    };
    let relays = worker.relays.members();
    blocking(move || {
        relays.into_iter().all(|relay| platform::generations_below(host.pid, relay).is_none())
    })
    .await
}
