use super::{HoldReason, JobState, MessageState, Status};

/// Whether a message may be dispatched again. The worker enforces it; the CLI and console explain it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryVerdict {
    Safe,
    NeedsForce(&'static str),
    Refused(&'static str),
}

impl RetryVerdict {
    pub fn of(status: &Status) -> Self {
        let state = status.message.state;
        if !state.is_open() {
            return Self::Refused("it is finished");
        }
        if !state.awaits_ack() {
            return Self::Refused("the session has acknowledged it and is working on it");
        }
        if status.message.withheld
            && status.job.as_ref().is_none_or(|job| job.reason != Some(HoldReason::HopLimit))
        {
            return Self::Refused("it waits for the tasks before it");
        }
        let Some(job) = &status.job else { return Self::Safe };
        match (job.state, job.reason) {
            (JobState::Working, _) => Self::Refused("its wake is going out at this moment"),
            (JobState::Held, Some(HoldReason::Uncertain)) => Self::NeedsForce(
                "the last wake may have reached the session, which could then be woken twice",
            ),
            (JobState::Held, Some(HoldReason::BindingChanged)) => Self::NeedsForce(
                "the alias has moved, and the wake would go to the session that it named before",
            ),
            (JobState::Submitted, _) if state == MessageState::Queued => Self::NeedsForce(
                "the host took the last wake and may still run it, so the session could be woken twice",
            ),
            _ => Self::Safe,
        }
    }
}
