use serde::{Deserialize, Serialize};

use super::{HoldReason, MessageState, Release, flag};
use crate::Timestamp;

text_enum! {
    JobState {
        /// Nothing has been written to the host.
        Pending,
        /// The intent is stored, and input may have begun.
        Working,
        Submitted, Held, Exhausted, Cancelled,
    }
}

text_enum! {
    /// Where a job stands while its message awaits an ACK. The mailbox derives and indexes it.
    Standing {
        Pending, Working,
        /// Held until its cause passes.
        Waiting,
        /// Held for the operator.
        Blocked,
        Exhausted,
        /// Submitted, and within the grace period.
        Outstanding,
        /// Submitted, and not fetched within the grace period.
        Unfetched,
        /// Held until the tasks before it have completed.
        Deferred,
        /// Its receiver has the task, and is not working on it.
        Stalled,
    }
}

impl Standing {
    pub const QUEUE: &[Self] = &[Self::Working, Self::Pending];
    pub const HELD: &[Self] = &[Self::Blocked, Self::Waiting, Self::Deferred];
    pub const ATTENTION: &[Self] =
        &[Self::Blocked, Self::Exhausted, Self::Unfetched, Self::Stalled];
}

text_enum! {
    Route {
        KimiRest, CdpClient, CdpComposer, CodexDaemon, CodexQueue, ClaudeSocket, OpencodePlugin, Tmux,
        Pty, ShellInbox, StandIn,
    }
}

/// How a sender wants its wake to go out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobOptions {
    pub priority: bool,
    pub allow_busy_navigation: bool,
}

impl JobOptions {
    /// For a wake whose sender has chosen nothing else.
    pub const fn with_priority(priority: bool) -> Self {
        Self { priority, allow_busy_navigation: true }
    }
}

/// What the last attempt did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delivery {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_safe: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
}

impl Delivery {
    pub(crate) fn submitted(priority_action: Option<&str>) -> Self {
        Self {
            submitted: Some(true),
            priority_action: priority_action.map(str::to_owned),
            ..Self::default()
        }
    }

    /// `submitted` stays unset unless the attempt provably wrote nothing.
    pub(crate) fn failed(error_code: &str, reason: &str, untouched: bool) -> Self {
        Self {
            submitted: untouched.then_some(false),
            retry_safe: Some(untouched),
            reason: Some(reason.to_owned()),
            error_code: Some(error_code.to_owned()),
            priority_action: None,
        }
    }
}

/// The wake that a message is owed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub state: JobState,
    #[serde(with = "flag")]
    pub priority: bool,
    #[serde(with = "flag")]
    pub allow_busy_navigation: bool,
    pub attempts: u32,
    pub next_attempt_at: Timestamp,
    pub last_error: Option<String>,
    pub updated_at: Timestamp,
    pub receiver_state: MessageState,
    pub last_delivery: Delivery,
    pub receipt_confirmed: bool,
    pub error_is_historical: bool,
    pub next_action: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovery: Option<String>,
    pub route: Option<Route>,
    pub reason: Option<HoldReason>,
    pub release: Option<Release>,
    /// Submitted, and not fetched within the grace period.
    pub unfetched: bool,
    /// Why nobody is working on the task, if its sender has been told so.
    pub stalled: Option<String>,
}

impl Job {
    /// The cause of a stall that an answer ends.
    pub(crate) const AWAITS_OPERATOR: &str = "its receiver has a question for you";

    pub(crate) fn options(&self) -> JobOptions {
        JobOptions { priority: self.priority, allow_busy_navigation: self.allow_busy_navigation }
    }

    /// Fills the fields that follow from the stored ones.
    pub(crate) fn explained(mut self) -> Self {
        self.receipt_confirmed = !self.receiver_state.awaits_ack();
        self.error_is_historical = self.receipt_confirmed && self.last_error.is_some();
        self.release = self.reason.map(HoldReason::release);
        self.next_action = self.next_action().to_owned();
        self.recovery = self.recovery().map(str::to_owned);
        self
    }

    /// Why a task that its receiver already has is at a standstill.
    pub fn stall(&self) -> Option<&str> {
        let wake_explains_it = self.receiver_state.awaits_ack()
            && (self.unfetched || !matches!(self.state, JobState::Submitted | JobState::Cancelled));
        self.stalled.as_deref().filter(|_| !wake_explains_it)
    }

    /// Its state in a word or two.
    pub fn label(&self) -> String {
        match self.reason {
            _ if self.stall().is_some() => "stalled".into(),
            _ if self.unfetched => "unfetched".into(),
            Some(reason) => format!("held: {}", reason.as_str().replace('_', " ")),
            None if self.state == JobState::Cancelled => "not needed".into(),
            None => self.state.to_string(),
        }
    }

    fn next_action(&self) -> &'static str {
        match (self.receiver_state, self.state, self.reason) {
            _ if self.stall() == Some(Self::AWAITS_OPERATOR) => HoldReason::ForOperator.remedy(),
            _ if self.stall().is_some() => {
                "Prompt the session, move the task with `courier resend`, or end it with `courier cancel`."
            }
            (MessageState::Acknowledged, ..) => "Wait for the result.",
            (state, ..) if !state.is_open() => "None: the message is finished.",
            (_, JobState::Held, Some(reason)) => reason.remedy(),
            (_, JobState::Exhausted, _) => "Mend the cause, then run `courier retry`.",
            (_, JobState::Pending | JobState::Working, _) => {
                "Wait: the worker is sending the wake."
            }
            _ if self.unfetched => {
                "Look at the session; if it is idle, run `courier retry --force`."
            }
            (MessageState::Delivered, ..) => "Wait for the ACK.",
            _ => "Wait for the session to fetch its mail; a submitted wake is not delivery.",
        }
    }

    fn recovery(&self) -> Option<&'static str> {
        match (self.state, self.reason) {
            _ if self.receipt_confirmed => None,
            (JobState::Held, Some(HoldReason::Uncertain)) => Some("input_outcome_requires_review"),
            (JobState::Held | JobState::Exhausted, _) => Some("explicit_same_id_pre_input_check"),
            _ => None,
        }
    }
}
