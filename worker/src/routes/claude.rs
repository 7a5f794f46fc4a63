//! Claude Code's messaging socket. It takes one line and never answers, so every check comes first.

use std::time::Duration;

use courier_core::config::Config;
use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, Route, Session, Signal, Turn, TurnState};
use courier_core::platform::HAS_UNIX_SOCKETS;
use courier_core::text;
use courier_core::wake::WakePrompt;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;

use super::{Native, Prepared, Ready, Target, held, host_socket, interrupted, offline, uncertain};
use crate::routes::{barrier, token, transcript};
use crate::runtime::blocking;

const REGISTRY_BYTES: usize = 64 * 1024;
/// How long Claude Code is given to notice a changed settings file. Until it has, it still drops
/// a wake that the old setting refused, and says nothing.
const SETTINGS_RELOAD: Duration = Duration::from_secs(3);

/// On Windows the socket is a pipe that wants a token, and that token gets a message past Claude Code's own
/// hold. So there the user must open the route.
pub fn is_open(config: &Config) -> bool {
    HAS_UNIX_SOCKETS || config.policy.windows_pipe_wake
}

pub async fn prepare(target: &Target) -> Prepared {
    if !is_open(&target.config) {
        return Err(held(
            HoldReason::NoRoute,
            "on Windows, Claude Code is woken only with [policy] windows_pipe_wake",
        ));
    }
    if target.held_for == Some(HoldReason::HostSetting) {
        check_now(target).await?;
        sleep(SETTINGS_RELOAD).await;
    }
    let is_busy = check_now(target).await?;
    let Some(mut socket) = host_socket(&target.session).await? else { return Ok(None) };
    // A Unix socket knows its client, and a token there would only get past the user's hold.
    let greeting = match HAS_UNIX_SOCKETS {
        true => String::new(),
        false => format!(
            "{}\n",
            json!({"type": "auth", "token": token::of(&target.session, "CLAUDE_CODE_MESSAGING").await?})
        ),
    };
    Ok(Some(Ready::new(Route::ClaudeSocket, async move |wake| {
        let lines = greeting + &line(&wake);
        if let Err(cause) = socket.write_all(lines.as_bytes()).await {
            return uncertain(cause);
        }
        let joins_turn = is_busy && wake.priority;
        WakeOutcome::Submitted { priority_action: joins_turn.then_some("claude_join_turn") }
    })))
}

/// Whether a turn is running.
async fn check_now(target: &Target) -> Result<bool, WakeOutcome> {
    let session = target.session.clone();
    let insisted = target.unsent.insisted;
    let checked = blocking(move || check(&session, insisted)).await;
    checked.map_err(|cause| WakeOutcome::Failed(cause.message))?
}

pub async fn observe(session: &Session) -> Native {
    let session = session.clone();
    match blocking(move || turn_state(&session)).await {
        Ok(Some(turn)) => Native::Turn(turn),
        _ => Native::Unavailable("no_claude_session_record"),
    }
}

/// The socket outlives `/clear`: without `session_id`, the line would go to whichever conversation
/// is open. Claude Code's own `"priority": "now"` would cancel the running tool.
fn line(wake: &WakePrompt) -> String {
    let message = json!({"role": "user", "content": wake.text()});
    let mut line =
        json!({"type": "user", "session_id": wake.recipient.session_id, "message": message});
    if !wake.priority {
        line["priority"] = json!("later");
    }
    format!("{line}\n")
}

fn check(session: &Session, insisted: bool) -> Result<bool, WakeOutcome> {
    if let Some(setting) = barrier::of(session) {
        return Err(held(HoldReason::HostSetting, setting));
    }
    let by_hook = (session.last_signal() == Some(Signal::ApprovalRequested) && !insisted)
        .then_some(TurnState::ApprovalRequested);
    match turn_state(session).or(by_hook) {
        Some(TurnState::SessionClosedObserved) => Err(offline()),
        // A wake that waited behind the dialog would run even if the user said no and stopped.
        Some(TurnState::ApprovalRequested | TurnState::WaitingForInput) => {
            Err(held(HoldReason::Dialog, "Claude Code is waiting for the user's answer"))
        }
        Some(TurnState::Running) => Ok(true),
        turn if !insisted && was_interrupted(session, turn) => Err(interrupted()),
        _ => Ok(false),
    }
}

/// From the record that each process keeps of itself. It is not a documented file, so nothing
/// depends on finding it.
fn turn_state(session: &Session) -> Option<TurnState> {
    let home = session.endpoint.home.as_ref()?;
    let host = session.endpoint.host.as_ref()?;
    let file = home.join("sessions").join(format!("{}.json", host.pid));
    let record: Value = serde_json::from_str(&text::read_file(&file, REGISTRY_BYTES).ok()?).ok()?;
    if record["sessionId"].as_str()? != session.session_id.as_str() {
        return Some(TurnState::SessionClosedObserved);
    }
    let is_approval = record["waitingFor"].as_str().is_some_and(|what| what.contains("permission"));
    match record["status"].as_str()? {
        "idle" => Some(TurnState::Idle),
        "busy" => Some(TurnState::Running),
        "waiting" if is_approval => Some(TurnState::ApprovalRequested),
        "waiting" => Some(TurnState::WaitingForInput),
        _ => None,
    }
}

/// Esc fires no hook. It leaves a line in the transcript, but late, and none if the model had not
/// begun to answer. So a turn that is over with neither a Stop nor an answer counts too.
fn was_interrupted(session: &Session, turn: Option<TurnState>) -> bool {
    let lacks_stop = session.last_hook.as_ref().is_some_and(|hook| {
        hook.signal != Signal::Started && hook.last_submit_at > hook.last_stop_at
    });
    match transcript::latest_turn(session) {
        Some(Turn::Interrupted) => true,
        Some(Turn::Answered | Turn::Failed(_)) => false,
        Some(Turn::Going) | None => lacks_stop && turn == Some(TurnState::Idle),
    }
}
