//! Why nobody is working on an open task. Several causes can hold at once.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::HoldReason;

/// The mailbox stores this as JSON, so renaming a variant takes a migration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StallCause {
    /// Its receiver has asked the operator something.
    Question,
    WakeHeld(HoldReason),
    WakeExhausted,
    WakeUnfetched,
    StoppedAfterReminder,
    QuietAfterReminder,
    Interrupted,
    SessionClosed,
    HostEnded,
    ConversationCleared,
    /// Its receiver's host is asking for a permission.
    Approval,
    /// Its receiver's host shows a question.
    Dialog,
    UsageLimit,
    ApiError,
    Silent,
    OutOfReach,
    /// Its receiver's machine is in reach, and does not confirm it.
    Unconfirmed,
}

/// Something that happens to a task and may end a stall.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cure {
    /// The last of its open questions to the operator has ended.
    Answered,
    /// A new wake is on its way, or its receiver has fetched it, acknowledged it or reported progress.
    Moved,
    /// Its receiver has left the state that was this cause.
    Passed(StallCause),
    Ended,
}

impl StallCause {
    /// An answer does not bring back a receiver that has gone, and progress answers no question.
    pub fn is_cured_by(self, cure: Cure) -> bool {
        match cure {
            Cure::Answered => self == Self::Question,
            Cure::Moved => self != Self::Question,
            Cure::Passed(cause) => self == cause,
            Cure::Ended => true,
        }
    }

    /// Whether the receiver's session has gone.
    pub fn is_departure(self) -> bool {
        matches!(self, Self::SessionClosed | Self::HostEnded | Self::ConversationCleared)
    }

    /// The same, or the session had gone before it could be woken. A pool then takes its task back.
    pub fn is_loss(self) -> bool {
        self.is_departure() || self == Self::WakeHeld(HoldReason::SessionOffline)
    }

    /// Whether a receiver whose session is opened again should be woken to go on.
    pub fn ends_at_a_return(self) -> bool {
        self.is_departure() || matches!(self, Self::UsageLimit | Self::ApiError | Self::Silent)
    }

    /// Whether the receiver is still in its turn, at a dialog that a person must answer.
    pub fn is_dialog(self) -> bool {
        matches!(self, Self::Approval | Self::Dialog)
    }

    /// Whether one task may meet it again and again. A sender that has read of it is not told again.
    pub fn recurs(self) -> bool {
        self.is_dialog() || matches!(self, Self::UsageLimit | Self::ApiError | Self::OutOfReach)
    }
}

/// The cause in words that follow "The task has stalled:".
impl fmt::Display for StallCause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::WakeHeld(reason) => return write!(formatter, "its wake is held ({reason})"),
            Self::Question => "its receiver has a question for you",
            Self::WakeExhausted => "its session could not be reached",
            Self::WakeUnfetched => "its session was woken, and has not fetched it",
            Self::StoppedAfterReminder => {
                "its receiver was reminded, and stopped again without a result"
            }
            Self::QuietAfterReminder => {
                "its receiver has stopped without a result, and a reminder brought none"
            }
            Self::Interrupted => "its receiver was interrupted by its user, and has not gone on",
            Self::SessionClosed => "its receiver's session was closed",
            Self::HostEnded => "its receiver's host has ended",
            Self::ConversationCleared => "its receiver's conversation was cleared",
            Self::Approval => "its receiver is waiting for its user's permission",
            Self::Dialog => "its receiver is waiting for its user's answer",
            Self::UsageLimit => "its receiver has met a usage limit",
            Self::ApiError => "its receiver's model service has failed",
            Self::OutOfReach => {
                "its receiver's machine is out of reach, so what has become of it is unknown"
            }
            Self::Unconfirmed => "its receiver's machine has not confirmed it for a long time",
            Self::Silent => "nothing has been heard from its receiver for a long time",
        })
    }
}
