//! A Status: a message with its wake. It is the reply to nearly every request about a message.

use serde::{Deserialize, Serialize};

use super::{Gating, Job, JobState, Message, Pooling, Remote};
use crate::MailboxPaths;
use crate::model::{HoldReason, Mail, MessageState, Release};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    #[serde(flatten)]
    pub message: Message,
    pub waiting_for: Option<String>,
    #[serde(rename = "dispatch_queue", default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
}

impl Status {
    /// `paths` says where the attachments lie.
    pub fn of(mail: Mail, paths: &MailboxPaths) -> Self {
        let state = mail.state();
        let (mut message, job) = match mail {
            Mail::Task(record) => {
                let stall = record.assignment.stalls.first().copied();
                let extras = (Gating::of(&record), Pooling::of(&record), Remote::of(&record));
                let message = Message::of_task(record.task, record.assignment, state, extras);
                let job = Job::of(record.delivery, &message, stall);
                (message, job)
            }
            Mail::Notice(record) => {
                let message = Message::of_notice(record.notice, &record.delivery.recipient);
                let job = Job::of(record.delivery, &message, None);
                (message, job)
            }
        };
        let files = message.attachments.iter_mut().chain(&mut message.result_attachments);
        let late =
            message.pooling.lost_by.iter_mut().flat_map(|it| &mut it.late_result_attachments);
        for file in files.chain(message.gating.files_mut()).chain(late) {
            file.path = paths.attachments().join(&file.path);
        }
        message.dispatch_error = job.as_ref().and_then(|job| job.last_error.clone());
        Self { waiting_for: waiting_for(&message).map(str::to_owned), message, job }
    }

    /// Whether nothing moves it until someone acts: its gate is blocked, or its standing is one of `Standing::ATTENTION`.
    /// The JSON has no standing, so a client tells it from these fields; the model test holds the two equal.
    pub fn needs_attention(&self) -> bool {
        if self.message.gating.gate_error.is_some() {
            return true;
        }
        let Some(job) = &self.job else { return false };
        let wake_is_stuck = job.unfetched
            || job.state == JobState::Exhausted
            || job.release == Some(Release::Operator);
        (self.message.is_on_its_way() && wake_is_stuck) || job.stall().is_some()
    }

    /// What keeps it from moving and what will release it, in plain words. Some obstacles, such as
    /// a draft, pass by themselves and need no attention.
    pub fn obstacle(&self) -> Option<String> {
        if let Some(cause) = &self.message.gating.gate_error {
            return Some(format!(
                "blocked: {}. Mend the cause, then run `courier retry`.",
                cause.trim_end_matches('.')
            ));
        }
        if let Some(remote) = &self.message.remote
            && let Some(hold) =
                remote.held.filter(|_| self.job.as_ref().and_then(Job::stall).is_none())
        {
            let cause = hold.as_str().replace('_', " ");
            return Some(format!("held on {}: {cause}. {}", remote.machine, hold.remedy()));
        }
        let job = self.job.as_ref()?;
        let last_error = job.last_error.as_deref().unwrap_or_default();
        let (state, cause) = match (job.stall(), job.state) {
            (Some(stall), _) => ("stalled", stall),
            _ if !self.message.is_on_its_way() || job.reason == Some(HoldReason::Preparing) => {
                return None;
            }
            (_, JobState::Held | JobState::Exhausted) => (job.state.as_str(), last_error),
            _ if job.unfetched => {
                ("unfetched", "the host took the wake, but the session has not fetched its mail")
            }
            _ => return None,
        };
        Some(format!("{state}: {}. {}", cause.trim_end_matches('.'), job.next_action))
    }
}

/// Programs written for harness-courier compare these strings.
fn waiting_for(message: &Message) -> Option<&'static str> {
    match message.state {
        _ if message.gating.is_at_a_gate() => Some("its gates"),
        MessageState::Queued if message.pooling.pooled && message.withheld => {
            Some("a member of its pool")
        }
        MessageState::Queued => Some("desktop delivery or next target turn"),
        MessageState::Delivered if message.ack_asked => Some("agent ACK"),
        MessageState::Delivered | MessageState::Acknowledged => Some("agent result"),
        _ => None,
    }
}

/// The reply to a cancel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cancelled {
    #[serde(flatten)]
    pub status: Status,
    pub outcome: CancelOutcome,
    /// Its receiver had seen it, and is not told to stop, since that session has gone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub receiver_gone: bool,
    /// How many notices of its end were dropped, since the session that they were for has gone.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub notices_cleared: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

text_enum! {
    CancelOutcome {
        NeverSeen, Seen, AlreadyFinished,
        /// Its receiver is on another machine, which has yet to confirm.
        Unknown,
    }
}

impl Cancelled {
    pub fn explanation(&self) -> &'static str {
        match self.outcome {
            CancelOutcome::NeverSeen => "Cancelled. Its receiver never saw it, and never will.",
            CancelOutcome::Unknown => {
                "Cancelled here. Its receiver's machine has not confirmed that, so it may still be worked on. Its status shows the outcome once that machine answers."
            }
            _ if self.notices_cleared > 0 => {
                "It had already finished. The notice of that is cleared, since its sender has gone."
            }
            CancelOutcome::AlreadyFinished => "Not cancelled: it had already finished.",
            CancelOutcome::Seen if self.status.message.kind.is_notice() => {
                "Cancelled, but its receiver may have seen it."
            }
            CancelOutcome::Seen if self.receiver_gone => {
                "Cancelled, but its receiver had seen it and may have acted on it. That session has gone."
            }
            CancelOutcome::Seen => {
                "Cancelled, but its receiver had seen it and may have acted on it. It is being told to stop."
            }
        }
    }
}
