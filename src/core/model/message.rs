use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Job, JobState, Release};
use crate::{Alias, Harness, MessageId, SessionId, SessionKey, Tag, Timestamp};

text_enum! {
    MessageState { Queued, Delivered, Acknowledged, Completed, Failed, Cancelled, Expired }
}

impl MessageState {
    pub const OPEN: [Self; 3] = [Self::Queued, Self::Delivered, Self::Acknowledged];

    pub fn is_open(self) -> bool {
        Self::OPEN.contains(&self)
    }

    pub fn awaits_ack(self) -> bool {
        matches!(self, Self::Queued | Self::Delivered)
    }

    /// A finished message has passed every milestone, so that no wait outlasts it.
    pub fn has_reached(self, milestone: Milestone) -> bool {
        match milestone {
            Milestone::Delivered => self != Self::Queued,
            Milestone::Acknowledged => !self.awaits_ack(),
            Milestone::Completed => !self.is_open(),
        }
    }

    /// Programs written for harness-courier compare these strings.
    pub fn waiting_for(self) -> Option<&'static str> {
        match self {
            Self::Queued => Some("desktop delivery or next target turn"),
            Self::Delivered => Some("agent ACK"),
            Self::Acknowledged => Some("agent result"),
            _ => None,
        }
    }
}

text_enum! {
    /// What a wait waits for.
    Milestone { Delivered, Acknowledged, Completed }
}

text_enum! {
    ResultKind { Completed, Failed }
}

text_enum! {
    /// Whether the host vouched for a caller's session id, or only the caller did.
    Identity { Asserted, Verified }
}

/// The session that makes a request.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    pub session: SessionKey,
    pub identity: Identity,
}

impl Caller {
    pub fn asserted(session: SessionKey) -> Self {
        Self { session, identity: Identity::Asserted }
    }
}

/// A copy, kept beside the mailbox, of a file that travels with a task or a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    pub path: PathBuf,
    pub size: u64,
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    pub alias: Alias,
    pub binding_revision: u32,
    pub harness: Harness,
    pub session_id: SessionId,
    pub sender_harness: Harness,
    pub sender_session_id: SessionId,
    pub body: String,
    pub state: MessageState,
    pub created_at: Timestamp,
    pub delivered_at: Option<Timestamp>,
    pub acknowledged_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    pub result: Option<String>,
    pub result_kind: Option<ResultKind>,
    pub dispatch_error: Option<String>,
    pub tag: Option<Tag>,
    pub sender_identity: Identity,
    /// The weakest identity behind the ACK and the result.
    pub receiver_identity: Option<Identity>,
    pub attachments: Vec<Attachment>,
    pub result_attachments: Vec<Attachment>,
}

impl Message {
    pub fn recipient(&self) -> SessionKey {
        SessionKey::new(self.harness, self.session_id.clone())
    }

    pub fn sender(&self) -> SessionKey {
        SessionKey::new(self.sender_harness, self.sender_session_id.clone())
    }
}

/// A message with its dispatch job, if it has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    #[serde(flatten)]
    pub message: Message,
    pub waiting_for: Option<String>,
    #[serde(rename = "dispatch_queue", default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
}

impl Status {
    pub fn new(message: Message, job: Option<Job>) -> Self {
        Self { waiting_for: message.state.waiting_for().map(str::to_owned), message, job }
    }

    /// Whether its wake is stuck until a person acts.
    pub fn needs_attention(&self) -> bool {
        let stuck = |job: &Job| {
            job.unfetched
                || job.state == JobState::Exhausted
                || job.release == Some(Release::Operator)
        };
        self.message.state.awaits_ack() && self.job.as_ref().is_some_and(stuck)
    }

    /// What keeps the wake from doing its work, and what will release it, in plain words.
    pub fn obstacle(&self) -> Option<String> {
        let job = self.job.as_ref().filter(|_| self.message.state.awaits_ack())?;
        let cause = match job.state {
            JobState::Held | JobState::Exhausted => job.last_error.as_deref().unwrap_or_default(),
            JobState::Submitted if job.unfetched => {
                "the host took the wake, but the session has not fetched its mail"
            }
            _ => return None,
        };
        let state = if job.unfetched { "unfetched" } else { job.state.as_str() };
        Some(format!("{state}: {}. {}", cause.trim_end_matches('.'), job.next_action))
    }
}
