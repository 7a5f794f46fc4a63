//! What is shown of a task that has gone to another machine, and of the machines themselves.

use serde::{Deserialize, Serialize};

use super::{CancelOutcome, Page};
use crate::model::{Departure, HoldReason, TaskRecord, TripEnd};
use crate::{Alias, MachineName, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub machine: MachineName,
    /// Whether that machine's mailbox has confirmed it.
    pub arrived: bool,
    /// Why its wake is held there.
    pub held: Option<HoldReason>,
    /// Present once it has been cancelled or has expired here: what its receiver had seen by then.
    pub withdrawal: Option<CancelOutcome>,
}

impl Remote {
    pub(super) fn of(record: &TaskRecord) -> Option<Box<Self>> {
        let Departure { party, heard, is_withdrawn, hold, end, .. } = record.departure.as_ref()?;
        let outcome = match end {
            None => CancelOutcome::Unknown,
            Some(TripEnd::DroppedUnseen) => CancelOutcome::NeverSeen,
            Some(TripEnd::DroppedSeen | TripEnd::Finished) => CancelOutcome::Seen,
        };
        Some(Box::new(Self {
            machine: party.machine()?,
            arrived: *heard > 0,
            held: hold.filter(|_| !is_withdrawn),
            withdrawal: is_withdrawn.then_some(outcome),
        }))
    }

    /// For people.
    pub fn describe(&self) -> String {
        let machine = &self.machine;
        match (self.withdrawal, self.arrived) {
            (None, false) => format!("on its way to {machine}"),
            (None, true) => format!("has arrived on {machine}"),
            (Some(CancelOutcome::Unknown), _) => {
                format!(
                    "withdrawn, which {machine} has yet to confirm: its receiver may be working on it"
                )
            }
            (Some(CancelOutcome::NeverSeen), _) => {
                format!("withdrawn on {machine} before its receiver saw it")
            }
            (Some(_), _) => format!("withdrawn on {machine} after its receiver had seen it"),
        }
    }
}

/// What `courier hub status` shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HubStatus {
    /// This machine, and the one that invites the others.
    pub machine: MachineName,
    pub hub: MachineName,
    pub addresses: Vec<String>,
    pub connected: bool,
    /// Why it is not connected, with the remedy.
    pub problem: Option<String>,
    pub offers: Vec<Alias>,
    pub machines: Page<Machine>,
}

/// Another machine of the hub.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Machine {
    pub name: MachineName,
    pub state: Reach,
    pub heard_at: Option<Timestamp>,
    pub offers: Vec<Alias>,
    /// Tasks, reports and cancels that its mailbox has yet to confirm.
    pub unconfirmed: u64,
    pub unconfirmed_since: Option<Timestamp>,
}

text_enum! {
    Reach {
        InReach,
        /// Nothing has been heard of it lately. It may be asleep, or hard at work behind a broken link.
        Unknown,
        /// It speaks another version of the link's protocol.
        Incompatible,
        /// It has an invitation, and has not been heard of yet. Only the hub's own machine knows.
        Invited,
        Revoked,
    }
}
