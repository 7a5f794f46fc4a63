//! The released JSON of messages, wakes, sessions and events, built from [`crate::model`].
//!
//! Scripts, MCP clients and older hooks and relays read these. A field may be added; none may be
//! removed, renamed or given another meaning. Many keep the names that harness-courier gave them.

mod attention;
mod event;
mod gates;
mod job;
mod message;
mod page;
mod plan;
mod pool;
mod remote;
mod report;
mod session;
mod status;

pub use event::Event;
pub use gates::{Gating, Round, RoundOutcome};
pub use job::{Job, JobState};
pub use message::{Input, Message};
pub use page::Page;
pub use plan::{Phase, PlanStatus, StepStatus};
pub use pool::{FormerMember, Member, Pool, Pooling};
pub use remote::{HubStatus, Machine, Reach, Remote};
pub use report::{AgentTotals, PlanTotals, Report, ReportedTask, Totals};
pub use session::ShownState;
pub use status::{CancelOutcome, Cancelled, Status};

/// `ack_asked` is shown only where it is false, and is true in whatever an older worker wrote.
mod ack {
    pub fn asked() -> bool {
        true
    }

    pub fn is_asked(asked: &bool) -> bool {
        *asked
    }
}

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
