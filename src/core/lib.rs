//! What every part of Courier shares: the model, the mailbox, the socket protocol and its client.

#[macro_use]
mod text_enum;
#[macro_use]
mod name_type;
#[macro_use]
mod row_number;

pub mod agents;
pub mod briefing;
pub mod claim;
pub mod client;
pub mod closing_line;
pub mod command;
pub mod config;
pub mod desktop;
pub mod disk;
mod error;
pub mod fault;
pub mod frame;
pub mod git;
pub mod hosts;
pub mod hub;
mod ids;
pub mod launch;
pub mod limits;
pub mod link;
pub mod lock;
pub mod mailbox;
pub mod memory;
pub mod model;
mod paths;
pub mod plan;
pub mod platform;
pub mod poll;
mod project;
pub mod protocol;
pub mod search_model;
mod sync;
pub mod text;
mod time;
pub mod wake;
pub mod wire;
pub mod workspace;

pub use error::{Error, ErrorCode, Result};
pub use ids::{
    Alias, Harness, MachineName, MessageId, PatternId, RequestKey, SessionId, SessionKey, Tag,
    digest,
};
pub use paths::{
    CLIENT_PROGRAM, MODEL_PROGRAM, MailboxPaths, Setup, absolute, companion, companion_places,
    variable,
};
pub use project::{Project, branch_of};
pub use sync::locked;
pub use time::{Stopwatch, Timestamp, seconds_in, short_duration};
