//! What a mailbox holds, and the rules by which it changes. docs/architecture.md explains the words.
//!
//! These types are free to change from one release to the next. The JSON that must not change is in
//! [`crate::wire`], which is built from them.

mod agent_state;
mod approval;
mod assignment;
mod attention;
mod clash;
mod contract;
mod delivery;
mod event;
mod gates;
mod hold;
mod mail;
mod notice;
mod party;
mod pattern;
mod plan;
mod pool;
mod retry;
mod round;
mod session;
mod stall;
mod task;
mod trip;
mod turn;
mod wake;

pub use agent_state::{AgentState, Look, News, Pause, StateCause, StateEvidence, StateName};
pub use approval::{DialogNews, Verdict, describe_request};
pub use assignment::{Assignment, Pin, Progress, Receipt, Reminder, Report, ResultKind};
pub use attention::{Item, ItemKind, Subject};
pub use clash::{Clash, ClashKind};
pub use contract::{Contract, Finishing};
pub use delivery::{Delivery, DeliverySeq, Kind, Stage, Standing};
pub use event::{Actor, EventKind};
pub use gates::{Gates, ReviewVerdict, TaskStage, Terms};
pub use hold::{HoldReason, Release};
pub use mail::{Mail, MessageState, Milestone, NoticeRecord, TaskRecord};
pub use notice::{Notice, NoticeKind, NoticeOutcome, NoticeState};
pub use party::{Caller, Identity, Party};
pub use pattern::{Attestation, NewPattern, Pattern, PatternOutcome, PatternStanding};
pub use plan::{PlanRecord, PlanSettings, PlanState, StepOutcome, StepRecord, StepState, Trace};
pub use pool::{Loss, Preparations, Workplace};
pub use retry::RetryVerdict;
pub use round::{
    AtGate, CheckOutcome, CheckRun, Claim, GateStep, Review, Round, RoundState, Trouble, Work,
};
pub use session::{
    Access, Activity, Binding, Endpoint, HookRecord, Pane, Process, Session, Signal, TurnState,
};
pub use stall::{Cure, StallCause};
pub use task::{Attachment, Brief, End, Ending, Task, TaskKind, TaskSeq, TaskState, WaitsFor};
pub use trip::{Arrival, Departure, TripEnd};
pub use turn::{Bookmark, Counted, Failure, ModelRequest, Remark, Turn, Usage};
pub use wake::{Attempt, Fetch, Route, Wake, WakeOptions, WakeState};
