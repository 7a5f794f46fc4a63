//! What a hook tells the worker, and what it is given to pass on.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Offer, Origin};
use crate::agents::AgentId;
use crate::briefing::Briefing;
use crate::closing_line::ClosingLine;
use crate::memory::Seat;
use crate::model::{Kind, MessageState, ModelRequest, Remark, Signal};
use crate::wire::Message;
use crate::{MessageId, SessionKey, Timestamp, digest};

/// A hook event, stripped of prompts and tool data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookReport {
    pub session: SessionKey,
    pub signal: Signal,
    pub event: String,
    pub title: Option<String>,
    pub folder: Option<Folder>,
    pub origin: Origin,
    pub call: Option<CallReport>,
    /// The message that the prompt names, if the prompt is a wake.
    pub wake: Option<MessageId>,
    pub handover: Handover,
    /// The session has just taken the place of its process's former one, as after `/clear`.
    #[serde(default)]
    pub cleared: bool,
    #[serde(default)]
    pub memory: Option<HookMemory>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<Remark>,
    /// From a host that keeps no transcript which the worker could read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<ModelRequest>,
    /// Whether this host shows its hooks the last message of each turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sees_last_message: bool,
    /// That message, if it ends with a closing line. No other is passed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closing_line: Option<ClosingLine>,
    /// The agent under whose keeper the hook runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentId>,
    /// A worktree that the session has entered by itself, and is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
    /// The files that an edit tool has just changed, by their whole paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edited: Vec<String>,
    /// Whether text reaches the model at this event, and begins no turn and prolongs none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_advice: bool,
}

/// Sent only if the user has turned capture or recall on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookMemory {
    pub seat: Seat,
    pub recall: bool,
    /// The prompt, or at a Stop the answer. With a closing line's result, it is the only such text in a report.
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Folder {
    Project(String),
    /// Used only while no better one is known.
    Guess(String),
}

/// A hook's word that its session is calling one of Courier's tools.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallReport {
    Begins { call_id: String, digest: String },
    Ended { call_id: String },
}

/// Identifies a tool call by what both the hook and the MCP server see of it.
pub fn call_digest(tool: &str, arguments: &Value) -> String {
    // JavaScript hosts write 5.0 as 5, so the number's spelling must not count.
    let spell = |value: &Value| {
        value.as_f64().map_or_else(|| value.to_string(), |number| number.to_string())
    };
    let mut fields: Vec<_> = arguments
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name, spell(value)))
        .collect();
    fields.sort();
    digest(serde_json::json!([tool, fields]).to_string())
}

/// What a hook can pass to its model at this event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handover {
    Nothing,
    /// Whole messages, within this many bytes of JSON.
    Bodies {
        bytes: usize,
    },
    /// The count of all mail that waits.
    Pointer,
    /// The count of the mail that no wake has announced, since the turn is about to end.
    PointerAtStop,
    /// The count of the priority mail that nothing has announced, since the turn is under way.
    PointerInTurn,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HookMail {
    pub messages: Vec<Message>,
    pub offer: Option<Offer>,
    /// Notices in Courier's own words, which any hook may pass on.
    pub notices: Vec<String>,
    /// Messages to point to, besides those handed over.
    pub waiting: Vec<Pointer>,
    pub stale_wake: Option<StaleWake>,
    /// When the permission dialog that this hook has reported opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialog_opened: Option<Timestamp>,
    /// How to word the mail, if the session has the compact contract.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub briefing: Option<Briefing>,
    /// A compact session has had the mail that its wake is for, and a fetch would bring nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_wake_spent: bool,
}

/// A permission dialog that its hook, or Courier's driver of Codex, can answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenDialog {
    pub session: SessionKey,
    /// `None` if no hook has reported it, so that this request does.
    pub opened: Option<Timestamp>,
    pub asks: String,
}

/// What a hook may say of a message whose body it does not pass on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pointer {
    /// For a result, the task's.
    pub id: MessageId,
    pub kind: Kind,
    pub state: MessageState,
}

impl From<Message> for Pointer {
    fn from(message: Message) -> Self {
        Self { id: message.about.unwrap_or(message.id), kind: message.kind, state: message.state }
    }
}

/// A wake that asks for no work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StaleWake {
    Finished { message: MessageId, state: MessageState },
    NotForThisSession { message: MessageId },
}

/// A message as a hook shows it to the model under the full contract.
pub fn hook_entry(message: &Message) -> String {
    let mut entry = serde_json::json!({
        "message_id": message.id, "kind": message.kind, "state": message.state, "from_harness": message.sender_harness,
        "about": message.about, "about_state": message.about_state, "reply_to": message.reply_to, "deadline": message.deadline,
        "body": message.body, "attachments": message.attachments, "inputs": message.inputs,
        "gates": message.gating.gates, "rework": message.gating.rework, "review_of": message.gating.review_of,
        "landed": message.gating.landed, "preface": message.pooling.preface,
    });
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    }
    crate::text::quoted_json(entry)
}
