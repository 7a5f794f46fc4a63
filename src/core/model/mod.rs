//! The records of a mailbox. Their JSON is the public one: fields may be added, never changed.

mod event;
mod hold;
mod job;
mod message;
mod page;
mod pattern;
mod retry;
mod session;

pub use event::{Actor, Event, EventKind};
pub use hold::{HoldReason, Release};
pub use job::{Delivery, Job, JobOptions, JobState, Route, Standing};
pub use message::{
    Attachment, Caller, CancelOutcome, Identity, Input, Kind, Message, MessageState, Milestone,
    ResultKind, Status,
};
pub use page::Page;
pub use pattern::{Attestation, NewPattern, Pattern, PatternOutcome, PatternStanding};
pub use retry::RetryVerdict;
pub use session::{
    Access, Activity, Binding, Endpoint, HookRecord, Pane, Process, Session, Signal, TurnState,
};

/// harness-courier's JSON has 0 and 1 for its flags.
mod flag {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(flag: &bool, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(u8::from(*flag))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
        u8::deserialize(deserializer).map(|flag| flag != 0)
    }
}
