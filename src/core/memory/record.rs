//! A record of the outbox, and the steps that move it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Frozen, Intent, Observation, Owner, Turn, is_name};
use crate::{Error, Result, Timestamp};

name_type!(EventId, check_event_id);

fn check_event_id(text: &str) -> Result<()> {
    let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"._:-".contains(byte);
    if is_name(text, 192, u8::is_ascii_alphanumeric, allowed) {
        return Ok(());
    }
    Err(Error::invalid(
        "an event id must be 1 to 192 characters from A-Z, a-z, 0-9 and . _ : -, and start with a letter or a digit",
    ))
}

text_enum! {
    MemoryState {
        /// The policy turned it down, and its texts were dropped.
        Refused,
        /// Kept on this machine alone.
        Shadow,
        Pending,
        /// The service has named an object, which has yet to be read back.
        Accepted,
        Verified,
        Dead,
    }
}

text_enum! {
    VerifiedBy {
        Readback,
        /// The service merged it into the object, and its receipt names that very object.
        DurableReceiptDedup,
    }
}

/// In Courier's own words: the service's may echo the token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: String,
    pub http_status: Option<u16>,
}

impl Failure {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), http_status: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub seq: i64,
    #[serde(flatten)]
    pub owner: Owner,
    pub event_id: EventId,
    pub state: MemoryState,
    pub reason: String,
    pub enqueued_at: Timestamp,
    pub updated_at: Timestamp,
    pub post_attempted: bool,
    pub object_id: Option<String>,
    pub verified_by: Option<VerifiedBy>,
    pub attempts: u32,
    pub failure: Option<Failure>,
    /// Set while it is parked: it was posted, and the service has no receipt for it.
    pub receipt_observation: Option<Observation>,
    pub resolution: Option<Value>,
    pub envelope: Value,
    pub request: Option<Frozen>,
}

impl Memory {
    pub(crate) fn is_parked(&self) -> bool {
        self.state == MemoryState::Pending && self.receipt_observation.is_some()
    }

    pub fn label(&self) -> &'static str {
        if self.is_parked() { "parked" } else { self.state.as_str() }
    }

    /// What has gone wrong, and what to do about it.
    pub fn trouble(&self) -> Option<(&str, String)> {
        let (failure, id) =
            (self.failure.as_ref().filter(|_| self.resolution.is_none())?, &self.event_id);
        Some((
            &failure.cause,
            match self.state {
                _ if self.is_parked() => {
                    format!("Run `courier memory resend --event-id {id}`, or give it up with `courier memory resolve`.")
                }
                MemoryState::Dead => {
                    "It is not sent again. Look at it in Musubi, and remember it anew if need be.".into()
                }
                MemoryState::Shadow => {
                    "It stays on this machine. `courier memory remember` keeps a shorter text.".into()
                }
                _ => "Mend the cause. It is tried again in verified mode, or by `courier memory drain`.".into(),
            },
        ))
    }
}

/// The answer to an enqueue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enqueued {
    pub event_id: EventId,
    /// `shadow` or `refuse`.
    pub disposition: String,
    pub reason: String,
    pub state: MemoryState,
    pub inserted: bool,
}

/// What one step of a delivery has found.
#[derive(Clone, Debug)]
pub enum Progress {
    Posting,
    /// The connection was refused, so the POST provably never left.
    NotPosted(Failure),
    Accepted(String),
    Verified(VerifiedBy),
    Retry(Failure),
    Parked(Observation),
    Dead(Failure),
}

/// A seat's request to the worker. Each variant names the type of its reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum MemoryRequest {
    /// [`Enqueued`]
    Enqueue { turn: Box<Turn> },
    /// [`Memory`]
    Remember { turn: Box<Turn>, intent: Intent },
    /// [`Memory`]
    Stage { event_id: EventId },
    /// [`Memory`]
    Resend { event_id: EventId },
    /// [`Memory`]
    Resolve { event_id: EventId, evidence: Value },
    /// Each [`Memory`] that was tried.
    Drain { most: usize },
}
