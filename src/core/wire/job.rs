//! A delivery's wake and its task's stall, as a Status shows them in `dispatch_queue`.

use serde::{Deserialize, Serialize};

use super::{Message, ack, flag};
use crate::Timestamp;
use crate::model::{
    Attempt, Delivery, HoldReason, MessageState, Milestone, Release, Route, StallCause, Standing,
    WakeState,
};

text_enum! {
    /// A [`WakeState`] under its released name.
    JobState { Pending, Working, Submitted, Held, Exhausted, Cancelled }
}

impl From<WakeState> for JobState {
    fn from(state: WakeState) -> Self {
        match state {
            WakeState::Pending { .. } => Self::Pending,
            WakeState::Sending { .. } => Self::Working,
            WakeState::Submitted { .. } => Self::Submitted,
            WakeState::Held { .. } => Self::Held,
            WakeState::Exhausted => Self::Exhausted,
            WakeState::NotNeeded => Self::Cancelled,
        }
    }
}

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
    pub last_delivery: Attempt,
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
    /// The oldest cause of the task's stall, in words.
    pub stalled: Option<String>,
    #[serde(default = "ack::asked", skip_serializing_if = "ack::is_asked")]
    pub ack_asked: bool,
}

impl Job {
    /// `None` for a delivery that has no wake.
    pub(super) fn of(
        delivery: Delivery,
        message: &Message,
        stall: Option<StallCause>,
    ) -> Option<Self> {
        let (state, is_on_its_way) = (message.state, message.is_on_its_way());
        let standing = delivery.wake_standing();
        let wake = delivery.wake?;
        // While the dispatcher has the delivery in hand, the lists do not count it as stalled, so neither may this.
        let is_with_dispatcher = standing == Some(Standing::Outstanding)
            || (standing == Some(Standing::Working) && !is_on_its_way);
        let stall = stall.filter(|_| !is_with_dispatcher);
        let reason = wake.state.hold_reason();
        Some(Self {
            state: wake.state.into(),
            priority: wake.options.priority,
            allow_busy_navigation: wake.options.allow_busy_navigation,
            attempts: wake.attempts,
            next_attempt_at: match wake.state {
                WakeState::Pending { retry_at: Some(at) } => at,
                _ => wake.updated_at,
            },
            error_is_historical: !is_on_its_way && wake.last_error.is_some(),
            last_error: wake.last_error,
            updated_at: wake.updated_at,
            receiver_state: state,
            last_delivery: wake.last_attempt,
            receipt_confirmed: state.has_reached(Milestone::Acknowledged),
            next_action: next_action(message, standing, reason, stall).to_owned(),
            recovery: recovery(wake.state).filter(|_| is_on_its_way).map(str::to_owned),
            route: wake.route,
            reason,
            release: reason.map(HoldReason::release),
            unfetched: standing == Some(Standing::Unfetched),
            stalled: stall.map(|cause| cause.to_string()),
            ack_asked: message.ack_asked,
        })
    }

    /// The task's stall, unless the state of its wake says more.
    pub fn stall(&self) -> Option<&str> {
        let wake_explains_it = self.receiver_state.is_on_its_way(self.ack_asked)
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
}

fn next_action(
    message: &Message,
    standing: Option<Standing>,
    hold: Option<HoldReason>,
    stall: Option<StallCause>,
) -> &'static str {
    match (standing, stall, hold) {
        (None, Some(StallCause::Question), _) => HoldReason::ForOperator.remedy(),
        (None, Some(StallCause::OutOfReach), _) => {
            "It goes on when that machine is back; `courier hub status` shows the link. `courier resend` moves it, and it may then be done twice."
        }
        (None, Some(StallCause::Unconfirmed), _) => {
            "It is still being sent. Unless it has large files, run `courier doctor` on both machines, and read their logs."
        }
        (None, Some(_), _) => {
            "Prompt the session, move the task with `courier resend`, or end it with `courier cancel`."
        }
        _ if !message.state.is_open() => "None: the message is finished.",
        _ if !message.is_on_its_way() => "Wait for the result.",
        (.., Some(reason)) => reason.remedy(),
        (Some(Standing::Exhausted), ..) => "Mend the cause, then run `courier retry`.",
        (Some(Standing::Pending | Standing::Working), ..) => {
            "Wait: the worker is sending the wake."
        }
        (Some(Standing::Unfetched), ..) => {
            "Look at the session; if it is idle, run `courier retry --force`."
        }
        _ if message.state == MessageState::Delivered => "Wait for the ACK.",
        _ => "Wait for the session to fetch its mail; a submitted wake is not delivery.",
    }
}

/// Programs written for harness-courier compare these strings.
fn recovery(state: WakeState) -> Option<&'static str> {
    match state {
        WakeState::Held { reason: HoldReason::Uncertain } => Some("input_outcome_requires_review"),
        WakeState::Held { .. } | WakeState::Exhausted => Some("explicit_same_id_pre_input_check"),
        _ => None,
    }
}
