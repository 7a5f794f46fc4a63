//! A delivery: a task, a note or a notice on its way to one party, with the wake that announces it.

use super::{Fetch, HoldReason, NoticeKind, Party, Release, TaskKind, TaskSeq, Wake, WakeState};
use crate::{Alias, MessageId, Timestamp};

row_number!(
    /// A delivery's row. Later deliveries have higher ones.
    DeliverySeq
);

#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub seq: DeliverySeq,
    /// The id of the task or notice that it carries, and the alias that this was sent to.
    pub message: MessageId,
    pub alias: Alias,
    pub kind: Kind,
    /// `None` if it carries a notice.
    pub task: Option<TaskSeq>,
    pub recipient: Party,
    pub stage: Stage,
    /// When the whole body was handed to a client, which may not have passed it on.
    pub offered_at: Option<Timestamp>,
    /// How many characters of a body that comes in pages have been handed over, with no gap.
    pub offered_chars: usize,
    /// `None` if its sender asked for no wake.
    pub wake: Option<Wake>,
}

text_enum! {
    /// What a delivery carries: a [`TaskKind`] or a [`NoticeKind`].
    Kind { Task, Note, Result, Stall, Reminder, Cancellation, Recap, Plan }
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

impl From<TaskKind> for Kind {
    fn from(kind: TaskKind) -> Self {
        match kind {
            TaskKind::Task => Self::Task,
            TaskKind::Note => Self::Note,
        }
    }
}

impl From<NoticeKind> for Kind {
    fn from(kind: NoticeKind) -> Self {
        match kind {
            NoticeKind::Result => Self::Result,
            NoticeKind::Stall => Self::Stall,
            NoticeKind::Reminder => Self::Reminder,
            NoticeKind::Cancellation => Self::Cancellation,
            NoticeKind::Recap => Self::Recap,
            NoticeKind::Plan => Self::Plan,
        }
    }
}

text_enum! {
    /// Whether a fetch brings it.
    Stage {
        /// Not yet, since its task is waiting.
        Withheld,
        /// Yes, and it may be owed a wake.
        Due,
        /// Yes, after all that is due, so that a receiver can read its task again. It has
        /// acknowledged the task, or has been delivered one that asks for no ACK.
        #[serde(rename = "acknowledged")]
        #[strum(serialize = "acknowledged")]
        InHand,
        /// Not now, since its receiver has reported. It is due again if a gate sends it back.
        AtGate,
        /// No more: its task has ended, or its notice was delivered or dropped.
        Closed,
    }
}

text_enum! {
    /// Who or what must move a delivery on. The lanes, the lists and the counts all go by this.
    Standing {
        /// Its wake is next in line, or is backing off.
        Pending,
        /// Its wake is going out.
        Working,
        /// Its wake is held until the cause passes.
        Waiting,
        /// Its wake is held for the operator.
        Blocked,
        /// Its wake has run out of attempts.
        Exhausted,
        /// Its wake was submitted, and the grace period for a fetch still runs.
        Outstanding,
        /// Its wake was submitted, and nothing was fetched within the grace period.
        Unfetched,
        /// Its wake is held until its task is due: for the tasks before it, or for a member of its pool.
        Deferred,
        /// No wake is at issue, and its task has stalled.
        Stalled,
    }
}

impl Standing {
    pub const QUEUE: &[Self] = &[Self::Working, Self::Pending];
    pub const HELD: &[Self] = &[Self::Blocked, Self::Waiting, Self::Deferred];
    /// Nothing moves these until someone acts.
    pub const ATTENTION: &[Self] =
        &[Self::Blocked, Self::Exhausted, Self::Unfetched, Self::Stalled];
    /// The next wake of their session covers these.
    pub const UNSENT: &[Self] = &[Self::Pending, Self::Waiting];
}

impl Delivery {
    /// Its standing by its wake. Where this is `None`, it is `Stalled` if its task has a stall.
    pub fn wake_standing(&self) -> Option<Standing> {
        Some(match self.wake.as_ref()?.state {
            // The lane must store how this attempt ended, whatever became of the message.
            WakeState::Sending { .. } => Standing::Working,
            _ if !self.is_on_its_way() => return None,
            WakeState::Pending { .. } => Standing::Pending,
            WakeState::Exhausted => Standing::Exhausted,
            WakeState::Held { reason } if reason.defers() => Standing::Deferred,
            WakeState::Held { reason } => match reason.release() {
                Release::Automatic => Standing::Waiting,
                Release::Operator => Standing::Blocked,
            },
            WakeState::Submitted { fetch: Fetch::Awaited } => Standing::Outstanding,
            WakeState::Submitted { fetch: Fetch::Overdue } => Standing::Unfetched,
            WakeState::Submitted { fetch: Fetch::Done } | WakeState::NotNeeded => return None,
        })
    }

    /// Whether its recipient has yet to take it.
    pub fn is_on_its_way(&self) -> bool {
        matches!(self.stage, Stage::Withheld | Stage::Due)
    }

    pub fn is_unsent(&self) -> bool {
        self.wake_standing().is_some_and(|standing| Standing::UNSENT.contains(&standing))
    }

    pub fn wake_state(&self) -> Option<WakeState> {
        self.wake.as_ref().map(|wake| wake.state)
    }

    pub fn hold_reason(&self) -> Option<HoldReason> {
        self.wake_state()?.hold_reason()
    }

    pub fn has_priority(&self) -> bool {
        self.wake.as_ref().is_some_and(|wake| wake.options.priority)
    }

    /// Its place among a session's wakes, lowest first: priority mail leads, and notices lead tasks.
    pub(crate) fn wake_order(&self) -> u8 {
        2 * u8::from(!self.has_priority()) + u8::from(self.task.is_some())
    }

    /// Whether any part of its body may have reached its recipient.
    pub fn was_offered(&self) -> bool {
        self.offered_at.is_some() || self.offered_chars > 0
    }
}
