//! Qwen Code's messaging socket. It takes a token and one message, and answers neither, so every check comes first.

use courier_core::RequestKey;
use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, Route, Session, Signal, TurnState};
use courier_core::wake::WakePrompt;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{
    Prepared, Ready, Target, barrier, held, host_socket, interrupted, terminal, token, uncertain,
};
use crate::runtime::blocking;

pub async fn prepare(target: &Target) -> Prepared {
    let session = target.session.clone();
    if let Some(setting) = blocking(move || barrier::of(&session))
        .await
        .map_err(|cause| WakeOutcome::Failed(cause.message))?
    {
        return Err(held(HoldReason::HostSetting, setting));
    }
    let on_screen = terminal::observe(&target.session, &target.config).await.ok();
    check_turn(
        &target.session,
        on_screen.and_then(|seen| seen.turn()).map(|(turn, _)| turn),
        target.unsent.insisted,
    )?;
    let token = token::of(&target.session, "QWEN_CODE_MESSAGING").await?;
    let Some(mut socket) = host_socket(&target.session).await? else { return Ok(None) };
    Ok(Some(Ready::new(Route::QwenSocket, async move |wake| {
        match socket.write_all(lines(&token, &wake).as_bytes()).await {
            Ok(()) => WakeOutcome::Submitted { priority_action: None },
            Err(cause) => uncertain(cause),
        }
    })))
}

/// A message that Qwen Code has queued runs even after the user has stopped the turn before it.
/// Esc fires no hook unless a tool is running, so a turn with no end is over only if the screen says so.
fn check_turn(
    session: &Session,
    on_screen: Option<TurnState>,
    insisted: bool,
) -> Result<(), WakeOutcome> {
    let by_hooks = match session.last_signal() {
        _ if insisted => None,
        Some(Signal::ApprovalRequested) => Some(TurnState::ApprovalRequested),
        Some(Signal::Prompted | Signal::Progressed) => Some(TurnState::Running),
        _ => None,
    };
    match on_screen.or(by_hooks) {
        Some(TurnState::ApprovalRequested | TurnState::WaitingForInput) => {
            Err(held(HoldReason::Dialog, "Qwen Code is waiting for the user's answer"))
        }
        Some(TurnState::Running) => {
            Err(held(HoldReason::Busy, "the session is in the middle of a turn"))
        }
        _ if by_hooks.is_some() => Err(interrupted()),
        _ => Ok(()),
    }
}

/// The socket outlives `/clear`, and drops a message that names another session than the open one.
fn lines(token: &str, wake: &WakePrompt) -> String {
    let greeting = json!({"msgV": 1, "type": "auth", "token": token});
    let message = json!({
        "msgV": 1,
        "msgId": RequestKey::generate().as_str(),
        "type": "user",
        "toSessionId": wake.recipient.session_id,
        "message": {"role": "user", "content": wake.text()},
    });
    format!("{greeting}\n{message}\n")
}
