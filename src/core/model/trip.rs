//! A trip: one journey of a task to another machine. Both mailboxes keep a record of it.
//!
//! The mailbox stores [`Departure`] and [`Arrival`] as JSON, so renaming a field or a variant takes a migration.

use serde::{Deserialize, Serialize};

use super::{HoldReason, Party, ReviewVerdict, StallCause};
use crate::Alias;
use crate::wire::Input;

/// What the sender's machine knows of a trip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    pub party: Party,
    /// The version of the latest report, or 0 before the first.
    pub heard: u32,
    /// The task has ended here or gone back to its pool, and the other machine is told so.
    pub is_withdrawn: bool,
    /// These two are the other machine's latest word.
    pub hold: Option<HoldReason>,
    pub stall: Option<StallCause>,
    pub end: Option<TripEnd>,
}

text_enum! {
    /// How a trip has ended on its receiver's machine. Each can follow only those before it.
    TripEnd { DroppedUnseen, DroppedSeen, Finished }
}

impl Departure {
    pub fn to(party: &Party) -> Self {
        let party = party.clone();
        Self { party, heard: 0, is_withdrawn: false, hold: None, stall: None, end: None }
    }

    /// Whether its task is in the other machine's hands.
    pub fn is_under_way(&self) -> bool {
        !self.is_withdrawn && self.end.is_none()
    }
}

/// What the receiver's machine keeps of a trip, beside the task that it has made of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrival {
    /// The digest of the latest report, so that a change which the sender would not see makes no letter.
    pub reported: String,
    /// The offered alias by which it has come. A reply has none, and rework has that of its first trip.
    pub offer: Option<Alias>,
    /// Why there is no task.
    pub refusal: Option<String>,
    pub verdict: Option<ReviewVerdict>,
    /// A local task gets these three from other records, which here are on the sender's machine.
    pub inputs: Vec<Input>,
    pub rework: Option<String>,
    pub preface: Option<String>,
}
