//! A task: what was asked, and whether it is over.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Caller, EventKind, Gates, HoldReason, Preparations};
use crate::plan::{PlanName, StepId};
use crate::{Alias, MessageId, Tag, Timestamp};

row_number!(
    /// A task's row. Later tasks have higher ones.
    TaskSeq
);

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub seq: TaskSeq,
    pub id: MessageId,
    /// The alias, session name or pool that it was sent to.
    pub target: Alias,
    /// Whether the worker chooses its receiver, from among the target's members. A plan's task for
    /// one alias is pooled too, with that alias as the only member.
    pub is_pooled: bool,
    pub preparations: Preparations,
    pub created_at: Timestamp,
    pub state: TaskState,
    pub brief: Brief,
}

/// What the sender asked for. The tasks of one send share it, and a resend copies it.
#[derive(Clone, Debug, PartialEq)]
pub struct Brief {
    pub kind: TaskKind,
    pub sender: Caller,
    pub tag: Option<Tag>,
    pub reply_to: Option<MessageId>,
    /// The first message of its thread, once there is a reply.
    pub thread: Option<MessageId>,
    /// How many agents' messages in a row have led to this one.
    pub hop: u32,
    pub deadline: Option<Timestamp>,
    /// The tasks that must complete first.
    pub after: Vec<MessageId>,
    /// Whether its receiver is to acknowledge it even under the compact contract.
    pub wants_ack: bool,
    /// The first of the tasks that were sent with it, if their results share one wake.
    pub batch: Option<MessageId>,
    pub gates: Option<Gates>,
    /// For a review: the task whose work it judges. One from another machine, where that task is, names itself.
    pub review_of: Option<MessageId>,
    /// The step that it carries out or reviews. Its tag is then the plan's name.
    pub step: Option<StepId>,
    pub attachments: Vec<Attachment>,
    pub body: String,
}

impl Brief {
    pub fn plan_and_step(&self) -> Option<(PlanName, &StepId)> {
        let step = self.step.as_ref()?;
        Some((self.tag.as_ref()?.as_str().parse().ok()?, step))
    }

    pub fn is_review_from_elsewhere(&self) -> bool {
        self.review_of.is_some() && self.sender.party.is_remote()
    }

    pub fn is_to_land(&self) -> bool {
        self.gates.as_ref().is_some_and(|gates| gates.terms.land.is_some())
    }
}

text_enum! {
    TaskKind {
        Task,
        /// Asks for no result. Its ACK completes it, or its delivery if no ACK is asked for.
        Note,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum TaskState {
    /// Stored, and not yet offered to its receiver.
    Waiting(WaitsFor),
    /// In its receiver's mail or hands, or at a gate. The [`super::Assignment`] and the last round say which.
    Assigned,
    Ended(End),
}

text_enum! {
    WaitsFor {
        /// The tasks that it comes after, or one that its receiver has to land first.
        Dependencies,
        /// The operator's word, since it is past `[policy] max_hops`.
        HopLimit,
        /// A member of its pool that is free.
        Member,
        /// The worker, which is making its member's folder ready for it.
        Preparation,
        /// The end of its plan's pause.
        Pause,
        /// The operator's word, since too many members have gone with it.
        Outlived,
        /// The operator's word, since its member's folder could not be made ready.
        Unprepared,
    }
}

impl From<WaitsFor> for HoldReason {
    fn from(cause: WaitsFor) -> Self {
        match cause {
            WaitsFor::Dependencies => Self::Dependency,
            WaitsFor::HopLimit => Self::HopLimit,
            WaitsFor::Member => Self::Unassigned,
            WaitsFor::Preparation => Self::Preparing,
            WaitsFor::Pause => Self::Paused,
            WaitsFor::Outlived => Self::Outlived,
            WaitsFor::Unprepared => Self::Unprepared,
        }
    }
}

/// How a task ended.
#[derive(Clone, Debug, PartialEq)]
pub struct End {
    pub ending: Ending,
    pub at: Timestamp,
    /// Why, unless its receiver's report ended it.
    pub reason: Option<String>,
    /// The task that a resend put in its place.
    pub superseded_by: Option<MessageId>,
    /// What it was still waiting for, if it never got as far as its receiver.
    pub waited_for: Option<WaitsFor>,
}

text_enum! {
    Ending { Completed, Failed, Cancelled, Expired }
}

impl Ending {
    pub(crate) fn event(self) -> EventKind {
        match self {
            Self::Completed => EventKind::Completed,
            Self::Failed => EventKind::Failed,
            Self::Cancelled => EventKind::Cancelled,
            Self::Expired => EventKind::Expired,
        }
    }
}

impl TaskState {
    pub fn end(&self) -> Option<&End> {
        match self {
            Self::Ended(end) => Some(end),
            _ => None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.end().is_none()
    }

    /// What keeps it from its receiver, or did so until it ended.
    pub fn withheld_for(&self) -> Option<WaitsFor> {
        match self {
            Self::Waiting(cause) => Some(*cause),
            Self::Assigned => None,
            Self::Ended(end) => end.waited_for,
        }
    }
}

/// A copy, kept beside the mailbox, of a file that travels with a task or a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    /// Stored relative to the attachments folder, so that a mailbox can be moved. Shown in full.
    pub path: PathBuf,
    pub size: u64,
    pub sha256: String,
}
