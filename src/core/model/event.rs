use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Alias, MessageId, SessionKey, Timestamp};

text_enum! {
    EventKind {
        WorkerStarted, WorkerStopped,
        Bound, Unbound,
        Queued, Imported, Delivered, Acknowledged, Progress, Completed, Failed, Cancelled, Expired,
        LateResult, Stalled, Notified,
        WakeRequested, WakeStarted, WakeSubmitted, WakeFailed, WakeHeld, WakeExhausted, WakeCancelled,
        WakeUnfetched,
    }
}

/// One numbered entry of the append-only record of changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub seq: u64,
    pub at: Timestamp,
    pub kind: EventKind,
    /// `worker`, or a session as `harness/id`; the CLI and the console are `shell/operator`.
    pub actor: String,
    pub message_id: Option<MessageId>,
    pub alias: Option<Alias>,
    pub detail: String,
}

/// Who makes a change.
#[derive(Clone, Copy, Debug)]
pub enum Actor<'a> {
    Worker,
    Session(&'a SessionKey),
}

impl fmt::Display for Actor<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Worker => formatter.write_str("worker"),
            Self::Session(session) => session.fmt(formatter),
        }
    }
}
