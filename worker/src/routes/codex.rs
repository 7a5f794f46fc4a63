//! Codex's queue: through the daemon that has the thread loaded, or else through `codex queue`.

use std::path::PathBuf;

use courier_core::agents::CODEX_DATABASE_VARIABLE;
use courier_core::command::clean_command;
use courier_core::mailbox::WakeOutcome;
use courier_core::model::{Endpoint, HoldReason, Route, Session, TurnState};
use courier_core::wake::WakePrompt;
use courier_core::{Timestamp, platform};
use serde_json::{Value, json};

use super::app_server::{AppServer, Fault};
use super::codex_request::CodexRequest;
use super::{Native, Prepared, Ready, Target, held, interrupted, offline, uncertain};

/// JSON-RPC's codes for a request that was turned away unhandled.
const REJECTED: [i64; 3] = [-32600, -32601, -32602];

pub async fn prepare(target: &Target) -> Prepared {
    let session = &target.session;
    let Some(home) = session.endpoint.home.clone() else { return Ok(None) };
    let failed = |fault: Fault| WakeOutcome::Failed(fault.to_string());
    let Some(mut daemon) = connect(session).await.map_err(failed)? else {
        return Ok(queue_command(session, home));
    };
    let Some(turn) = turn_state(&mut daemon, session).await.map_err(failed)? else {
        let lived_on_daemon =
            session.endpoint.host.as_ref().is_some_and(|host| Some(host.pid) == daemon.pid);
        return if lived_on_daemon { Err(offline()) } else { Ok(queue_command(session, home)) };
    };
    if !target.unsent.insisted && terminal_has_quit(&mut daemon, session).await {
        return Err(offline());
    }
    if !target.unsent.insisted && terminal_has_moved_on(&mut daemon, session).await {
        let why = "its terminal shows a new conversation, so the wake would run out of sight. A prompt there moves the alias";
        return Err(held(HoldReason::UnknownScreen, why));
    }
    // An interrupt pauses the queue, and only a new turn releases it.
    let paused = turn == TurnState::Idle && was_interrupted(&mut daemon, session).await;
    if paused && !target.unsent.insisted {
        return Err(interrupted());
    }
    Ok(Some(Ready::new(Route::CodexDaemon, async move |wake| {
        let joins_turn = wake.priority && turn != TurnState::Idle;
        let submitted = if joins_turn || paused {
            start_turn(&mut daemon, &wake).await
        } else {
            enqueue(&mut daemon, &wake).await
        };
        match submitted {
            Ok(_) => {
                WakeOutcome::Submitted { priority_action: joins_turn.then_some("codex_join_turn") }
            }
            Err(fault @ Fault::Error(code)) if REJECTED.contains(&code) => failed(fault),
            Err(fault) => uncertain(fault),
        }
    })))
}

/// `codex exec` exits when its turn ends, so nothing would run a later wake.
pub fn leads_to(session: &Session) -> bool {
    let arguments = session.endpoint.host.as_ref().map(platform::arguments_of).unwrap_or_default();
    let runs_once = arguments.iter().any(|argument| matches!(argument.as_str(), "exec" | "e"));
    let has_route =
        socket_of(session).is_some_and(|socket| socket.exists() || program_of(session).is_some());
    !runs_once && has_route
}

/// That of the app-server which Courier has given the session, or else the shared daemon's.
fn socket_of(session: &Session) -> Option<PathBuf> {
    let Endpoint { access, home, .. } = &session.endpoint;
    access.socket.clone().or_else(|| home.as_deref().map(AppServer::shared_socket))
}

async fn connect(session: &Session) -> Result<Option<AppServer>, Fault> {
    match socket_of(session) {
        Some(socket) => AppServer::connect(&socket).await,
        None => Ok(None),
    }
}

/// The request for permission that the thread is waiting at. Subscribing has Codex repeat it.
pub async fn open_request(session: &Session) -> Option<(AppServer, CodexRequest)> {
    let mut daemon = connect(session).await.ok()??;
    // Subscribing would load a thread that this daemon does not have.
    turn_state(&mut daemon, session)
        .await
        .ok()?
        .filter(|turn| *turn == TurnState::ApprovalRequested)?;
    let subscribe =
        |with_turns: bool| json!({"threadId": session.session_id, "excludeTurns": !with_turns});
    daemon.call("thread/resume", subscribe(false)).await.ok()?;
    let message = loop {
        let message = daemon.unprompted().await.ok()?;
        if message.get("id").is_some()
            && message["params"]["threadId"] == session.session_id.as_str()
        {
            break message;
        }
    };
    let mut items = Vec::new();
    if CodexRequest::needs_its_item(&message) {
        let reply = daemon.call("thread/resume", subscribe(true)).await.ok()?;
        items.clone_from(reply["thread"]["turns"].as_array()?.last()?["items"].as_array()?);
    }
    Some((daemon, CodexRequest::read(&message, &items)?))
}

pub async fn observe(session: &Session) -> Native {
    let Ok(Some(mut daemon)) = connect(session).await else {
        return Native::Unavailable("no_codex_daemon");
    };
    match turn_state(&mut daemon, session).await {
        Ok(Some(turn)) => Native::Turn(turn),
        _ => Native::Unavailable("thread_not_on_codex_daemon"),
    }
}

/// `None` unless this daemon has the thread loaded.
async fn turn_state(daemon: &mut AppServer, session: &Session) -> Result<Option<TurnState>, Fault> {
    let status = match daemon.call("thread/read", json!({"threadId": session.session_id})).await {
        Ok(mut reply) => reply.pointer_mut("/thread/status").map(Value::take).unwrap_or_default(),
        Err(Fault::Error(_)) => return Ok(None),
        Err(broken) => return Err(broken),
    };
    let flagged = |flag: &str| {
        status["activeFlags"].as_array().is_some_and(|flags| flags.iter().any(|set| set == flag))
    };
    Ok(match status["type"].as_str() {
        Some("notLoaded") => None,
        // The latest turn has failed. The next prompt runs all the same.
        Some("idle" | "systemError") => Some(TurnState::Idle),
        Some("active") if flagged("waitingOnApproval") => Some(TurnState::ApprovalRequested),
        Some("active") if flagged("waitingOnUserInput") => Some(TurnState::WaitingForInput),
        Some("active") => Some(TurnState::Running),
        _ => Some(TurnState::Unknown),
    })
}

/// A thread stays loaded for a minute after its terminal quits, and would run a wake with nobody
/// watching. The daemon does not say who watches which thread, so this sees only the last terminal go.
async fn terminal_has_quit(daemon: &mut AppServer, session: &Session) -> bool {
    let thread = json!({"threadId": session.session_id});
    daemon.has_no_other_client()
        && daemon
            .call("thread/read", thread)
            .await
            .is_ok_and(|reply| reply["thread"]["originator"] == "codex-tui")
}

/// For the server that Courier has given one terminal. `/new`, `/clear` and `/fork` start a thread at
/// once, and fire no hook until its first prompt.
async fn terminal_has_moved_on(server: &mut AppServer, session: &Session) -> bool {
    let has_own_server = session.endpoint.access.socket.is_some();
    let prompted_at = session.last_hook.as_ref().and_then(|hook| hook.last_submit_at);
    let Some(prompted_at) = prompted_at.filter(|_| has_own_server) else { return false };
    let loaded = server.call("thread/loaded/list", json!({})).await.unwrap_or_default();
    let others = loaded["data"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|id| **id != session.session_id.as_str());
    for id in others {
        let reply = server.call("thread/read", json!({"threadId": id})).await.unwrap_or_default();
        let thread = &reply["thread"];
        // A subagent's `source` is an object, and the thread that makes up a title is ephemeral.
        let is_a_conversation = thread["source"].is_string() && thread["ephemeral"] != true;
        if is_a_conversation
            && id.as_str().and_then(time_in_id).is_some_and(|created| created > prompted_at)
        {
            return true;
        }
    }
    false
}

/// A thread's id is a UUID of version 7, which starts with its time in milliseconds. `createdAt` has only seconds.
fn time_in_id(id: &str) -> Option<Timestamp> {
    let digits = id.replace('-', "");
    Some(Timestamp(u64::from_str_radix(digits.get(..12)?, 16).ok()? as f64 / 1e3))
}

async fn was_interrupted(daemon: &mut AppServer, session: &Session) -> bool {
    let last_turn = json!({"threadId": session.session_id, "limit": 1, "itemsView": "notLoaded"});
    daemon
        .call("thread/turns/list", last_turn)
        .await
        .is_ok_and(|turns| turns["data"][0]["status"] == "interrupted")
}

fn input(wake: &WakePrompt) -> Value {
    json!([{"type": "text", "text": wake.text()}])
}

/// Joins a running turn after its current tool call. `turn/steer` would abandon the model's request.
async fn start_turn(daemon: &mut AppServer, wake: &WakePrompt) -> Result<Value, Fault> {
    daemon
        .call("turn/start", json!({"threadId": wake.recipient.session_id, "input": input(wake)}))
        .await
}

async fn enqueue(daemon: &mut AppServer, wake: &WakePrompt) -> Result<Value, Fault> {
    let thread = &wake.recipient.session_id;
    let id = wake.submission_id();
    daemon
        .call(
            "thread/queue/add",
            json!({"threadId": thread, "clientUserMessageId": id, "input": input(wake)}),
        )
        .await
}

/// The very program that hosts the session, and only if that is Codex.
fn program_of(session: &Session) -> Option<PathBuf> {
    let program = session.endpoint.host.as_ref()?.executable.clone()?;
    program.file_name()?.to_string_lossy().to_lowercase().starts_with("codex").then_some(program)
}

fn queue_command(session: &Session, home: PathBuf) -> Option<Ready> {
    let (program, database_home) =
        (program_of(session)?, session.endpoint.access.database_home.clone());
    Some(Ready::new(Route::CodexQueue, async move |wake| {
        let mut command = tokio::process::Command::from(clean_command(&program));
        let thread = format!("--thread={}", wake.recipient.session_id);
        command
            .args(["queue", &thread, "--message", &wake.text()])
            .env("CODEX_HOME", home)
            .envs(database_home.map(|folder| (CODEX_DATABASE_VARIABLE, folder)))
            .kill_on_drop(true);
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(cause) => {
                return held(
                    HoldReason::HostRefused,
                    format!("cannot run {}: {cause}", program.display()),
                );
            }
        };
        match child.wait().await {
            Ok(status) if status.success() => WakeOutcome::Submitted { priority_action: None },
            Ok(status) => uncertain(format!("`codex queue` ended with {status}")),
            Err(cause) => uncertain(cause),
        }
    }))
}
