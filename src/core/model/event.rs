//! The kinds of change that the mailbox records, and who makes them.

use std::fmt;

use super::Party;

text_enum! {
    EventKind {
        WorkerStarted, WorkerStopped,
        Bound, Unbound,
        /// To or from `blocked`, `limited` or `gone`.
        AgentState,
        /// The operator has answered a host's permission dialog through Courier.
        Approval,
        Queued, Imported, Delivered, Acknowledged, Progress, Completed, Failed, Cancelled, Expired,
        LateResult, Stalled, Notified,
        Reported, CheckStarted, CheckPassed, CheckFailed, ReviewAsked, Accepted, Rejected, MergeStarted, Landed,
        SentBack, Voided, GateBlocked, GateRetried,
        Clash,
        /// A pool's task has been given to a member, or has gone back to its pool.
        Assigned, Returned,
        /// A pool has gained or lost members, or a plan has changed its state.
        Pool, Plan,
        WakeRequested, WakeStarted, WakeSubmitted, WakeFailed, WakeHeld, WakeExhausted, WakeCancelled,
        WakeUnfetched,
    }
}

/// Who makes a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor<'a> {
    Worker,
    Party(&'a Party),
}

impl fmt::Display for Actor<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Worker => formatter.write_str("worker"),
            Self::Party(party) => party.fmt(formatter),
        }
    }
}
