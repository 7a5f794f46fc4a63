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
    /// Senders send tasks and notes. The other kinds are notices: Courier's own mail about a task.
    Kind {
        Task,
        /// Expects no result.
        Note,
        /// For a sender: its task has ended. The body is the result, or the reason that there is none.
        Result,
        /// For a sender: nobody is working on its task.
        Stall,
        /// For a receiver that stopped with the task open.
        Reminder,
        /// For a receiver that had seen the task.
        Cancellation,
        /// For a sender that could not know: its task has moved, or was sent before a `/clear`.
        Recap,
    }
}

impl Kind {
    pub fn is_notice(self) -> bool {
        !matches!(self, Self::Task | Self::Note)
    }

    /// Whether a notice is worth breaking into a turn for.
    pub fn is_urgent(self) -> bool {
        self == Self::Cancellation
    }

    /// Whether the body is an agent's, and not Courier's own words.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Task | Self::Note | Self::Result)
    }
}

text_enum! {
    CancelOutcome { NeverSeen, Seen, AlreadyFinished }
}

impl CancelOutcome {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NeverSeen => "Cancelled. Its receiver never saw it, and never will.",
            Self::Seen => {
                "Cancelled, but its receiver had seen it and may have acted on it. It is being told to stop."
            }
            Self::AlreadyFinished => "Not cancelled: it had already finished.",
        }
    }
}

/// The result of a task that another came `after`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub id: MessageId,
    pub result: Option<String>,
    pub attachments: Vec<Attachment>,
    /// Cut to fit the host; that task's Status has all of it.
    pub truncated: bool,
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
    pub kind: Kind,
    /// A notice's task, and the state that it was in.
    pub about: Option<MessageId>,
    pub about_state: Option<MessageState>,
    pub reply_to: Option<MessageId>,
    /// The first message of its thread, once there is a reply.
    pub thread: Option<MessageId>,
    /// How many agents' messages in a row have led to this one.
    pub hop: u32,
    pub deadline: Option<Timestamp>,
    pub after: Vec<MessageId>,
    /// Filled only when its receiver fetches it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
    /// Not offered yet: it waits for the tasks in `after`, or at the hop limit.
    pub withheld: bool,
    pub progress: Option<String>,
    pub progress_at: Option<Timestamp>,
    /// Why it ended, if its receiver did not end it.
    pub end_reason: Option<String>,
    /// The result came after the cancellation or the deadline.
    pub late: bool,
    pub superseded_by: Option<MessageId>,
}

impl Message {
    pub fn recipient(&self) -> SessionKey {
        SessionKey::new(self.harness, self.session_id.clone())
    }

    /// What a receiver must be told when it answers a task that has ended without it.
    pub fn word_for_receiver(&self) -> Option<String> {
        let kept =
            if self.late { "Its result is kept, marked late." } else { "Stop working on it." };
        self.end_reason.as_ref().map(|why| format!("This task is {}: {why}. {kept}", self.state))
    }

    pub fn can_be_withdrawn(&self) -> bool {
        self.state.is_open() && !self.kind.is_notice()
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

    /// Whether it is stuck until someone acts.
    pub fn needs_attention(&self) -> bool {
        let stuck = |job: &Job| {
            job.unfetched
                || job.state == JobState::Exhausted
                || job.release == Some(Release::Operator)
        };
        match &self.job {
            Some(job) if self.message.state.awaits_ack() && stuck(job) => true,
            job => job.as_ref().and_then(Job::stall).is_some(),
        }
    }

    /// What keeps the wake from doing its work, and what will release it, in plain words.
    pub fn obstacle(&self) -> Option<String> {
        if let Some((job, cause)) = self.job.as_ref().and_then(|job| Some((job, job.stall()?))) {
            return Some(format!("stalled: {cause}. {}", job.next_action));
        }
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
