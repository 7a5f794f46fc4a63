//! Claude Code's messaging socket. It takes one line and never answers, so every check comes first.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, Route, Session, Signal, TurnState};
use courier_core::text;
use courier_core::wake::WakePrompt;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::{Native, Prepared, Ready, Target, held, host_socket, interrupted, offline, uncertain};
use crate::routes::barrier;
use crate::runtime::blocking;

const REGISTRY_BYTES: usize = 64 * 1024;
const TRANSCRIPT_TAIL_BYTES: u64 = 256 * 1024;
const INTERRUPTED: &str = "[Request interrupted by user";

pub async fn prepare(target: &Target) -> Prepared {
    let session = target.session.clone();
    let insisted = target.unsent.insisted;
    let checked = blocking(move || check(&session, insisted)).await;
    let is_busy = checked.map_err(|cause| WakeOutcome::Failed(cause.message))??;
    let Some(mut socket) = host_socket(&target.session).await? else { return Ok(None) };
    Ok(Some(Ready::new(Route::ClaudeSocket, async move |wake| {
        if let Err(cause) = socket.write_all(line(&wake).as_bytes()).await {
            return uncertain(cause);
        }
        let joins_turn = is_busy && wake.priority;
        WakeOutcome::Submitted { priority_action: joins_turn.then_some("claude_join_turn") }
    })))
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

/// Whether a turn is running.
fn check(session: &Session, insisted: bool) -> Result<bool, WakeOutcome> {
    if let Some(setting) = barrier::in_claude(&session.endpoint, Path::new(&session.cwd)) {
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
    match session.endpoint.access.transcript.as_deref().map(ending_of) {
        Some(Ending::Interrupt) => true,
        Some(Ending::Answer) => false,
        Some(Ending::Other) | None => lacks_stop && turn == Some(TurnState::Idle),
    }
}

enum Ending {
    Answer,
    Interrupt,
    Other,
}

fn ending_of(transcript: &Path) -> Ending {
    let tail = tail_of(transcript).unwrap_or_default();
    let mut records = tail
        .rsplit(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let last = records.find(|record| matches!(record["type"].as_str(), Some("user" | "assistant")));
    let message = &last.unwrap_or_default()["message"];
    let text = message["content"][0]["text"].as_str().unwrap_or_default();
    match message["role"].as_str() {
        Some("user") if text.starts_with(INTERRUPTED) => Ending::Interrupt,
        Some("assistant") if message["stop_reason"] == "end_turn" => Ending::Answer,
        _ => Ending::Other,
    }
}

fn tail_of(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TRANSCRIPT_TAIL_BYTES)))?;
    file.take(TRANSCRIPT_TAIL_BYTES).read_to_end(&mut tail)?;
    Ok(tail)
}
