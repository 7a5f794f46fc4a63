//! The socket of Courier's own code in a host: the plugin of OpenCode and Kilo, Pi's extension, and the
//! ACP driver. Each answers a line of JSON with another.

use std::io;

use courier_core::frame;
use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, Route, Session, TurnState, Verdict, describe_request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::approval::Dialog;
use super::{Native, Prepared, Ready, Target, held, host_socket, interrupted, offline, uncertain};
use crate::platform::LocalStream;

/// A request to edit a file comes with its diff.
const REPLY_BYTES: u64 = 4 * 1024 * 1024;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case", tag = "state")]
enum State {
    Idle,
    Running,
    /// In a turn that no prompt can join: it is ending, or its host takes one prompt at a time.
    #[serde(alias = "ending")]
    Occupied,
    ApprovalRequested,
    WaitingForInput,
    Interrupted,
    Archived,
    /// Not used since the plugin was loaded.
    Missing,
}

#[derive(Deserialize)]
struct Receipt {
    accepted: bool,
}

struct Plugin(BufReader<LocalStream>);

pub async fn prepare(target: &Target, route: Route) -> Prepared {
    let host = target.session.facts().name;
    let Some((mut plugin, state)) = look(&target.session).await? else { return Ok(None) };
    match state {
        State::Missing => return Err(offline()),
        State::Archived => {
            return Err(held(HoldReason::SessionArchived, "the session is archived"));
        }
        State::Interrupted if !target.unsent.insisted => return Err(interrupted()),
        State::ApprovalRequested | State::WaitingForInput => {
            return Err(held(
                HoldReason::Dialog,
                format!("{host} is waiting for the user's answer"),
            ));
        }
        // A prompt would join the running turn.
        State::Running if !target.unsent.priority => {
            return Err(held(HoldReason::Busy, "the session is in the middle of a turn"));
        }
        State::Occupied => {
            return Err(held(HoldReason::Busy, "the session is in a turn that no prompt can join"));
        }
        State::Idle | State::Running | State::Interrupted => {}
    }
    Ok(Some(Ready::new(route, async move |wake| {
        let request =
            json!({"op": "wake", "session": wake.recipient.session_id, "text": wake.text()});
        match plugin.ask(&request).await {
            Ok(Receipt { accepted: true }) => WakeOutcome::Submitted {
                priority_action: (state == State::Running).then_some(
                    if route == Route::OpencodePlugin { "opencode_join_turn" } else { "join_turn" },
                ),
            },
            Ok(Receipt { accepted: false }) => {
                held(HoldReason::HostRefused, format!("{host} refused the wake"))
            }
            Err(cause) => uncertain(cause),
        }
    })))
}

pub async fn observe(session: &Session) -> Native {
    match look(session).await.ok().flatten().map(|(_, state)| state) {
        Some(State::Idle | State::Interrupted) => Native::Turn(TurnState::Idle),
        Some(State::Running | State::Occupied) => Native::Turn(TurnState::Running),
        Some(State::ApprovalRequested) => Native::Turn(TurnState::ApprovalRequested),
        Some(State::WaitingForInput) => Native::Turn(TurnState::WaitingForInput),
        Some(State::Archived) => Native::Archived,
        Some(State::Missing) | None => Native::Unavailable("opencode_plugin_unavailable"),
    }
}

pub async fn open_dialog(session: &Session) -> Option<Dialog> {
    let (mut plugin, _) = look(session).await.ok()??;
    let session = session.session_id.clone();
    let reply: Value = plugin.ask(&json!({"op": "permission", "session": session})).await.ok()?;
    let request = &reply["permission"];
    let id = request["id"].as_str()?.to_owned();
    let mut details = request["metadata"].as_object().cloned().unwrap_or_default();
    details.insert("patterns".into(), request["patterns"].clone());
    let text =
        describe_request(&format!("Use {}", request["permission"].as_str()?), &details.into());
    Some(Dialog::new(id.clone(), text, async move |verdict| {
        let response = if verdict == Verdict::Approve { "once" } else { "reject" };
        let decision = json!({"op": "decide", "session": session, "id": id, "response": response});
        matches!(plugin.ask(&decision).await, Ok(Receipt { accepted: true }))
    }))
}

async fn look(session: &Session) -> Result<Option<(Plugin, State)>, WakeOutcome> {
    let Some(socket) = host_socket(session).await? else { return Ok(None) };
    let mut plugin = Plugin(BufReader::new(socket));
    let state = plugin.ask(&json!({"op": "state", "session": session.session_id})).await;
    let state = state.map_err(|cause| {
        WakeOutcome::Failed(format!("Courier's plugin did not answer: {cause}"))
    })?;
    Ok(Some((plugin, state)))
}

impl Plugin {
    async fn ask<T: DeserializeOwned>(&mut self, request: &Value) -> io::Result<T> {
        self.0.write_all(&frame::encode(request)?).await?;
        let mut line = String::new();
        (&mut self.0).take(REPLY_BYTES).read_line(&mut line).await?;
        Ok(serde_json::from_str(&line)?)
    }
}
