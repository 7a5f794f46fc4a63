//! A task or a notice in the one flat shape that the released JSON gives them both.

use serde::{Deserialize, Serialize};

use super::{CancelOutcome, Gating, Pooling, Remote, ack};
use crate::model::{
    Assignment, Attachment, Identity, Kind, MessageState, Notice, Party, ResultKind, Task,
    TaskStage, Usage,
};
use crate::{Alias, Harness, MessageId, SessionId, SessionKey, Tag, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    pub alias: Alias,
    pub binding_revision: u32,
    pub harness: Harness,
    /// Empty while no member of its pool has it.
    #[serde(deserialize_with = "SessionId::or_empty")]
    pub session_id: SessionId,
    pub sender_harness: Harness,
    /// Empty in a notice about such a task.
    #[serde(deserialize_with = "SessionId::or_empty")]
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
    /// Not offered yet: it waits for the tasks in `after`, for a member of its pool, or for the operator.
    pub withheld: bool,
    pub progress: Option<String>,
    pub progress_at: Option<Timestamp>,
    /// Why it ended, if its receiver did not end it.
    pub end_reason: Option<String>,
    /// The result came after the cancellation or the deadline.
    pub late: bool,
    pub superseded_by: Option<MessageId>,
    /// Absent where the receiver's host does not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(default = "ack::asked", skip_serializing_if = "ack::is_asked")]
    pub ack_asked: bool,
    /// The first of the tasks that were sent with it, if their results share one wake. A fetched result has its task's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<MessageId>,
    /// What its sender is called. Like the next, it is filled only when its receiver fetches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender_alias: Option<Alias>,
    /// It has been handed over before, so work on it may have begun.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub offered_before: bool,
    #[serde(flatten)]
    pub gating: Box<Gating>,
    #[serde(flatten)]
    pub pooling: Box<Pooling>,
    /// Present once it has set out for another machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<Box<Remote>>,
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

impl Message {
    pub(super) fn of_task(
        task: Task,
        assignment: Assignment,
        state: MessageState,
        (gating, pooling, remote): (Gating, Pooling, Option<Box<Remote>>),
    ) -> Self {
        let receiver_identity = assignment.identity();
        let Assignment { pin, receipt, ack_asked, progress, report, usage, .. } = assignment;
        let Task { id, target, created_at, brief, .. } = task;
        let end = task.state.end();
        let recipient = SessionKey::from(pin.party);
        let sender = SessionKey::from(brief.sender.party);
        Self {
            id,
            alias: target,
            binding_revision: pin.revision,
            harness: recipient.harness,
            session_id: recipient.session_id,
            sender_harness: sender.harness,
            sender_session_id: sender.session_id,
            body: brief.body,
            state,
            created_at,
            delivered_at: receipt.delivered_at(),
            acknowledged_at: receipt.acknowledged_at(),
            completed_at: end.map(|end| end.at),
            result_kind: report.as_ref().map(|report| report.kind),
            late: report.as_ref().is_some_and(|report| report.late),
            result_attachments: report.iter().flat_map(|it| it.attachments.clone()).collect(),
            result: report.map(|report| report.text),
            dispatch_error: None,
            tag: brief.tag,
            sender_identity: brief.sender.identity,
            receiver_identity,
            attachments: brief.attachments,
            kind: brief.kind.into(),
            about: None,
            about_state: None,
            reply_to: brief.reply_to,
            thread: brief.thread,
            hop: brief.hop,
            deadline: brief.deadline,
            after: brief.after,
            inputs: Vec::new(),
            withheld: task.state.withheld_for().is_some(),
            progress_at: progress.as_ref().map(|progress| progress.at),
            progress: progress.map(|progress| progress.text),
            end_reason: end.and_then(|end| end.reason.clone()),
            superseded_by: end.and_then(|end| end.superseded_by.clone()),
            usage,
            ack_asked,
            batch: brief.batch,
            gating: gating.into(),
            pooling: pooling.into(),
            remote,
            sender_alias: None,
            offered_before: false,
        }
    }

    pub(super) fn of_notice(notice: Notice, recipient: &Party) -> Self {
        let recipient = recipient.key();
        let author = SessionKey::from(notice.author.party);
        let was_delivered = MessageState::from(notice.state) == MessageState::Completed;
        Self {
            id: notice.id,
            alias: notice.target,
            binding_revision: 0,
            harness: recipient.harness,
            session_id: recipient.session_id,
            sender_harness: author.harness,
            sender_session_id: author.session_id,
            body: notice.body,
            state: notice.state.into(),
            created_at: notice.created_at,
            delivered_at: notice.state.closed_at().filter(|_| was_delivered),
            acknowledged_at: None,
            completed_at: notice.state.closed_at(),
            result: None,
            result_kind: None,
            dispatch_error: None,
            tag: notice.tag,
            sender_identity: notice.author.identity,
            receiver_identity: None,
            attachments: notice.attachments,
            result_attachments: Vec::new(),
            kind: notice.kind.into(),
            about: Some(notice.about),
            about_state: Some(notice.about_state),
            reply_to: None,
            thread: None,
            hop: notice.hop,
            deadline: None,
            after: Vec::new(),
            inputs: Vec::new(),
            withheld: false,
            progress: None,
            progress_at: None,
            end_reason: None,
            late: false,
            superseded_by: None,
            usage: None,
            ack_asked: ack::asked(),
            batch: None,
            gating: Box::default(),
            pooling: Box::default(),
            remote: None,
            sender_alias: None,
            offered_before: false,
        }
    }

    /// Whether its recipient has yet to take it.
    pub fn is_on_its_way(&self) -> bool {
        self.state.is_on_its_way(self.ack_asked)
    }

    /// For a list: once a task with gates has had a report, its stage says more than its state.
    pub fn state_or_stage(&self) -> &'static str {
        match self.gating.stage {
            None | Some(TaskStage::Work) => self.state.as_str(),
            Some(TaskStage::Check) => "in check",
            Some(TaskStage::Review) => "in review",
            Some(TaskStage::Land) => "landing",
            Some(stage) => stage.as_str(),
        }
    }

    /// What its cancel has come to, if that is for another machine to say.
    pub fn remote_cancel(&self) -> Option<CancelOutcome> {
        self.remote.as_ref().filter(|_| self.state == MessageState::Cancelled)?.withdrawal
    }

    pub fn recipient(&self) -> Party {
        SessionKey::new(self.harness, self.session_id.clone()).into()
    }

    pub fn sender(&self) -> Party {
        SessionKey::new(self.sender_harness, self.sender_session_id.clone()).into()
    }

    /// What a receiver must be told when it answers a task that has ended without it, or that has gates to pass.
    pub fn word_for_receiver(&self) -> Option<String> {
        let kept =
            if self.late { "Its result is kept, marked late." } else { "Stop working on it." };
        if self.pooling.has_moved {
            return Some("This task has gone back to its pool, and is no longer yours. Your result is kept, marked late.".into());
        }
        if self.gating.is_at_a_gate() {
            let next = match self.recipient().is_agent() {
                true => {
                    "End your turn and leave the files as they are: you are woken if it comes back."
                }
                false => "Leave the files as they are. If it comes back, `courier inbox` shows it.",
            };
            return Some(format!("The report is at the task's gates. {next}"));
        }
        self.end_reason.as_ref().map(|why| format!("This task is {}: {why}. {kept}", self.state))
    }
}
