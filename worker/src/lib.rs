//! The worker: the mailbox's only writer, its MCP server and its dispatcher. Also the relay that
//! connects a host to it.

pub mod agents;
mod barrier;
mod dispatch;
mod follow_up;
mod handover;
mod hook;
mod indexer;
mod lifecycle;
mod log;
mod mcp;
mod memory;
mod notices;
mod platform;
mod presence;
mod requests;
mod results;
mod routes;
mod send;
mod server;
mod sessions;
mod settings;
mod spawn;
mod waits;
mod web;
mod worker;
mod workspace;
mod writer;

pub use lifecycle::{Mode, run};
pub use mcp::{call, default_role, relay};
pub use routes::stand_in;
pub use workspace::{Context, OwnFiles, Skills, guard};
