//! What a message's id stands for: a task or a notice, each with its delivery.

use super::{
    Assignment, Delivery, Departure, Ending, Loss, Notice, NoticeOutcome, NoticeState, Party,
    Receipt, Round, RoundState, Task, TaskStage, TripEnd,
};
use crate::git::ObjectId;

#[derive(Clone, Debug, PartialEq)]
pub enum Mail {
    Task(Box<TaskRecord>),
    Notice(Box<NoticeRecord>),
}

/// A task with its latest assignment, and the delivery of that.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskRecord {
    pub task: Task,
    pub assignment: Assignment,
    pub delivery: Delivery,
    /// Oldest first. Only a task with gates has any.
    pub rounds: Vec<Round>,
    /// Its earlier assignments, oldest first. Only a pool's task has any.
    pub losses: Vec<Loss>,
    /// Present once it has set out for a receiver on another machine.
    pub departure: Option<Departure>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NoticeRecord {
    pub notice: Notice,
    pub delivery: Delivery,
}

impl Mail {
    pub fn delivery(&self) -> &Delivery {
        match self {
            Self::Task(record) => &record.delivery,
            Self::Notice(record) => &record.delivery,
        }
    }

    pub(crate) fn delivery_mut(&mut self) -> &mut Delivery {
        match self {
            Self::Task(record) => &mut record.delivery,
            Self::Notice(record) => &mut record.delivery,
        }
    }

    pub fn state(&self) -> MessageState {
        match self {
            Self::Task(record) => record.state(),
            Self::Notice(record) => record.notice.state.into(),
        }
    }
}

impl TaskRecord {
    /// How the task ended, or else how far its receiver has got.
    pub fn state(&self) -> MessageState {
        self.task.state.end().map_or(self.assignment.receipt.into(), |end| end.ending.into())
    }

    /// The round that is at the gates.
    pub fn open_round(&self) -> Option<&Round> {
        self.rounds.last().filter(|round| round.at_gate().is_some())
    }

    pub fn is_unassigned(&self) -> bool {
        self.assignment.pin.party == Party::Nobody
    }

    /// `None` for a task that has ended, or has a receiver and no gates.
    pub fn stage(&self) -> Option<TaskStage> {
        if self.is_unassigned() {
            return self.task.state.is_open().then_some(TaskStage::Unassigned);
        }
        let stage = self.rounds.last().map_or(TaskStage::Work, |round| {
            round.step().map_or(TaskStage::Rework, |step| step.stage())
        });
        (self.task.brief.gates.is_some() && self.task.state.is_open()).then_some(stage)
    }

    /// Those of the tasks that it has superseded count too.
    pub fn spent_rounds(&self) -> u32 {
        let last_failed =
            self.rounds.iter().rfind(|round| matches!(round.state, RoundState::Failed { .. }));
        let before = self.task.brief.gates.as_ref().map_or(0, |gates| gates.spent_before);
        last_failed.map_or(before, |round| round.number)
    }

    pub fn landed(&self) -> Option<&ObjectId> {
        match &self.rounds.last()?.state {
            RoundState::Passed { landed } => landed.as_ref(),
            _ => None,
        }
    }

    /// A party can answer only what it was given in full.
    pub fn was_given(&self) -> bool {
        self.delivery.offered_at.is_some() || self.assignment.receipt != Receipt::Queued
    }

    /// Whether its present receiver may have seen any of it. A round that has come back starts the receipts again.
    pub fn may_be_known(&self) -> bool {
        let last_loss = self.losses.last().map(|loss| loss.at);
        self.assignment.receipt != Receipt::Queued
            || self.delivery.was_offered()
            || self.departure.as_ref().is_some_and(|it| it.end != Some(TripEnd::DroppedUnseen))
            || self.rounds.last().is_some_and(|round| Some(round.claim.at) > last_loss)
    }

    /// Whether a result would be stored now: in time, or late after a cancellation or the deadline.
    pub fn takes_a_report(&self) -> bool {
        match self.task.state.end().map(|end| end.ending) {
            None => true,
            Some(Ending::Cancelled | Ending::Expired) => {
                self.assignment.report.is_none() && self.was_given()
            }
            Some(Ending::Completed | Ending::Failed) => false,
        }
    }
}

text_enum! {
    /// The one word that sums up a message wherever it is shown, listed or counted.
    MessageState { Queued, Delivered, Acknowledged, Completed, Failed, Cancelled, Expired }
}

text_enum! {
    /// What a wait waits for.
    Milestone { Delivered, Acknowledged, Completed }
}

impl MessageState {
    pub const OPEN: [Self; 3] = [Self::Queued, Self::Delivered, Self::Acknowledged];

    pub fn is_open(self) -> bool {
        Self::OPEN.contains(&self)
    }

    /// Whether its recipient has yet to take it: by its ACK or, if none is asked for, by its delivery.
    pub fn is_on_its_way(self, ack_asked: bool) -> bool {
        self == Self::Queued || (self == Self::Delivered && ack_asked)
    }

    /// A finished message has passed every milestone, so that no wait outlasts it.
    pub fn has_reached(self, milestone: Milestone) -> bool {
        match milestone {
            Milestone::Delivered => self != Self::Queued,
            Milestone::Acknowledged => !matches!(self, Self::Queued | Self::Delivered),
            Milestone::Completed => !self.is_open(),
        }
    }

    pub fn ending(self) -> Option<Ending> {
        Ending::ALL.iter().copied().find(|ending| Self::from(*ending) == self)
    }
}

impl From<Receipt> for MessageState {
    fn from(receipt: Receipt) -> Self {
        match receipt {
            Receipt::Queued => Self::Queued,
            Receipt::Delivered { .. } => Self::Delivered,
            Receipt::Acknowledged { .. } => Self::Acknowledged,
        }
    }
}

impl From<Ending> for MessageState {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Completed => Self::Completed,
            Ending::Failed => Self::Failed,
            Ending::Cancelled => Self::Cancelled,
            Ending::Expired => Self::Expired,
        }
    }
}

impl From<NoticeState> for MessageState {
    fn from(state: NoticeState) -> Self {
        let NoticeState::Closed { outcome, .. } = state else { return Self::Queued };
        match outcome {
            NoticeOutcome::Delivered => Self::Completed,
            NoticeOutcome::Withdrawn | NoticeOutcome::Dismissed => Self::Cancelled,
            NoticeOutcome::Expired => Self::Expired,
        }
    }
}
