//! An assignment: one party's attempt at a task.

use super::{Attachment, Ending, Identity, Party, StallCause, Usage};
use crate::Timestamp;

/// It is live while its task is open and names it. Only a live one can end the task.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// Counts the attempts at one task, from 1.
    pub number: u32,
    pub pin: Pin,
    pub receipt: Receipt,
    /// Whether its receiver is asked for an ACK. If not, it has the task in hand from its delivery on.
    pub ack_asked: bool,
    pub progress: Option<Progress>,
    pub reminder: Reminder,
    /// Why nobody is working on it, oldest first. Empty unless it has stalled.
    pub stalls: Vec<StallCause>,
    pub report: Option<Report>,
    /// What its receiver's model used while it had the task, where the host tells that.
    pub usage: Option<Usage>,
}

/// Who has the assignment. It never changes, wherever the alias moves.
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    pub party: Party,
    /// The alias's revision at the send. It is 0 for a reply or a session's name, which no binding governs.
    pub revision: u32,
}

/// How far the receiver has provably got. A time is absent only where an import did not bring one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Receipt {
    Queued,
    Delivered { at: Option<Timestamp> },
    Acknowledged { delivered_at: Option<Timestamp>, at: Option<Timestamp>, identity: Identity },
}

impl Receipt {
    pub fn delivered_at(self) -> Option<Timestamp> {
        match self {
            Self::Queued => None,
            Self::Delivered { at } | Self::Acknowledged { delivered_at: at, .. } => at,
        }
    }

    pub fn acknowledged_at(self) -> Option<Timestamp> {
        match self {
            Self::Acknowledged { at, .. } => at,
            _ => None,
        }
    }

    /// The proof of who gave the ACK.
    pub fn identity(self) -> Option<Identity> {
        match self {
            Self::Acknowledged { identity, .. } => Some(identity),
            _ => None,
        }
    }
}

/// The receiver's latest word on how it is going.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub text: String,
    pub at: Timestamp,
}

text_enum! {
    /// A receiver that stops with its task open is reminded of it, once.
    Reminder {
        NotSent,
        /// A timer runs, after which the task stalls unless its receiver is at work.
        Sent,
        /// That timer has run out, or the task has stalled for another cause.
        FollowedUp,
    }
}

/// What a receiver returned.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub kind: ResultKind,
    pub identity: Identity,
    /// It came after the task was cancelled or had expired, and so changed nothing.
    pub late: bool,
    pub attachments: Vec<Attachment>,
    pub text: String,
}

text_enum! {
    ResultKind { Completed, Failed }
}

impl From<ResultKind> for Ending {
    fn from(kind: ResultKind) -> Self {
        match kind {
            ResultKind::Completed => Self::Completed,
            ResultKind::Failed => Self::Failed,
        }
    }
}

impl Assignment {
    /// The weakest identity behind the ACK and the report.
    pub fn identity(&self) -> Option<Identity> {
        let reported = self.report.as_ref().map(|report| report.identity);
        self.receipt.identity().into_iter().chain(reported).min()
    }
}
