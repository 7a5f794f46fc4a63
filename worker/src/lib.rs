//! The worker: the mailbox's only writer, its MCP server and its dispatcher. Also the relay that
//! connects a host to it.
//!
//! Its folders are layers, and each may use only some of those below it: see docs/architecture.md.
//! `lifecycle` puts them together.

pub mod agents;
mod dispatch;
mod doors;
pub mod hub;
mod lifecycle;
mod memory;
mod ops;
mod oversight;
mod platform;
mod programs;
mod routes;
mod runs;
mod runtime;
pub mod search_model;
mod workspace;

pub use doors::mcp::{call, relay};
pub use lifecycle::run;
pub use ops::Launcher;
pub use programs::OwnFiles;
pub use programs::guard::guard;
pub use routes::stand_in;
pub use runtime::Mode;
pub use workspace::{Context, Skills};
