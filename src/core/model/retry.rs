//! Whether a message's wake may be sent again.

use super::{
    Departure, HoldReason, Mail, MessageState, StallCause, TaskState, WaitsFor, WakeState,
};

/// The worker enforces it, and the console explains it before it asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryVerdict {
    Safe,
    NeedsForce(&'static str),
    Refused(&'static str),
}

impl RetryVerdict {
    pub fn of(mail: &Mail) -> Self {
        let state = mail.state();
        if !state.is_open() {
            return Self::Refused("it is finished");
        }
        if let Mail::Task(record) = mail
            && let Some(round) = record.open_round()
        {
            return round
                .trouble()
                .map_or(Self::Refused("it is at a gate, which is not blocked"), |_| Self::Safe);
        }
        if let Mail::Task(record) = mail
            && record.departure.as_ref().is_some_and(Departure::is_under_way)
        {
            return Self::Refused(
                "its receiver is woken by its own machine. Retry it there, or move it with `courier resend`",
            );
        }
        if let Mail::Task(record) = mail
            && !record.delivery.is_on_its_way()
        {
            return Self::of_task_in_hand(state, &record.assignment.stalls);
        }
        if let Mail::Task(record) = mail
            && let TaskState::Waiting(cause) = record.task.state
        {
            return Self::of_waiting_task(cause);
        }
        match mail.delivery().wake_state() {
            Some(WakeState::Sending { .. }) => {
                Self::Refused("its wake is going out at this moment")
            }
            Some(WakeState::Held { reason: HoldReason::Uncertain }) => Self::NeedsForce(
                "the last wake may have reached the session, which could then be woken twice",
            ),
            Some(WakeState::Held { reason: HoldReason::BindingChanged }) => Self::NeedsForce(
                "the alias has moved, and the wake would go to the session that it named before",
            ),
            Some(WakeState::Submitted { .. }) if state == MessageState::Queued => Self::NeedsForce(
                "the host took the last wake and may still run it, so the session could be woken twice",
            ),
            _ => Self::Safe,
        }
    }

    fn of_waiting_task(cause: WaitsFor) -> Self {
        match cause {
            WaitsFor::Dependencies => Self::Refused("it waits for the tasks before it"),
            WaitsFor::Member => Self::Refused("it waits for a member of its pool to be free"),
            WaitsFor::Preparation => Self::Refused("its member's folder is being made ready"),
            WaitsFor::Pause => Self::Refused("its plan is paused"),
            WaitsFor::HopLimit | WaitsFor::Outlived | WaitsFor::Unprepared => Self::Safe,
        }
    }

    /// A receiver that has stopped with the task can be woken to go on with it.
    fn of_task_in_hand(state: MessageState, stalls: &[StallCause]) -> Self {
        match stalls {
            [] if state == MessageState::Delivered => {
                Self::Refused("the session has been given it, and has not stalled")
            }
            [] => Self::Refused("the session has acknowledged it and is working on it"),
            _ if stalls.iter().any(|cause| cause.is_departure()) => Self::Refused(
                "its session has gone. Resume that, or move the task with `courier resend`",
            ),
            _ if stalls.iter().any(|cause| cause.is_dialog()) => {
                Self::Refused("its session is waiting at a dialog, which must be answered there")
            }
            [StallCause::Question] => Self::Refused("its receiver is waiting for your answer"),
            _ => Self::Safe,
        }
    }
}
