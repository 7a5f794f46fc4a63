//! A notice: Courier's own word about a task, for that task's sender or receiver.

use std::time::Duration;

use super::{Attachment, Caller, MessageState};
use crate::{Alias, MessageId, Tag, Timestamp};

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub id: MessageId,
    pub kind: NoticeKind,
    /// Its task, and the state that the task was in.
    pub about: MessageId,
    pub about_state: MessageState,
    /// What its recipient was called when it was written.
    pub target: Alias,
    /// The task's other party, in whose name it is shown.
    pub author: Caller,
    pub tag: Option<Tag>,
    /// The hop at which its task was sent.
    pub hop: u32,
    pub created_at: Timestamp,
    pub state: NoticeState,
    pub attachments: Vec<Attachment>,
    pub body: String,
}

impl Notice {
    /// How long an agent's notice waits to be read. A script's waits in its inbox for good.
    pub const LIFE: Duration = Duration::from_secs(7 * 24 * 3_600);
}

text_enum! {
    NoticeKind {
        /// For a sender: its task has ended. The body is the result, or the reason that there is none.
        Result,
        /// For a sender: nobody is working on its task.
        Stall,
        /// For a receiver that stopped with the task open.
        Reminder,
        /// For a receiver that had seen the task: stop working on it.
        Cancellation,
        /// For a sender that could not know: its task has moved, or was sent before a `/clear`.
        Recap,
        /// For whoever started a plan: it has ended, or has run out of tokens. Its task is the one that brought that about.
        Plan,
    }
}

impl NoticeKind {
    /// Such a notice means something only in the conversation that had the task, and lapses when
    /// that has gone. The other kinds follow their sender through a `/clear`.
    pub fn is_for_receiver(self) -> bool {
        matches!(self, Self::Reminder | Self::Cancellation)
    }

    /// Whether it tells a sender what the task's Status tells too.
    pub fn is_news(self) -> bool {
        matches!(self, Self::Result | Self::Stall)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoticeState {
    Unread,
    Closed { outcome: NoticeOutcome, at: Timestamp },
}

text_enum! {
    NoticeOutcome {
        Delivered,
        /// No longer true or no longer needed, as when its recipient has read the task's Status.
        Withdrawn,
        /// Cancelled by the operator or by its recipient.
        Dismissed,
        Expired,
    }
}

impl NoticeState {
    pub fn closed_at(self) -> Option<Timestamp> {
        match self {
            Self::Unread => None,
            Self::Closed { at, .. } => Some(at),
        }
    }
}
