//! Each host's hook dialect and settings files. Every write to a host's files happens here.

mod calls;
mod claude;
pub mod claude_desktop;
mod codex;
mod context;
mod copilot;
mod cua;
mod gemini;
mod host;
pub mod install;
mod kimi;
mod memory;
mod opencode;
mod payload;
mod run;
pub mod skills;
mod stand_in;
mod tmux;
mod zcode;

pub use host::{Finding, HOSTS, Host, host, origin};
pub use run::run;
pub use stand_in::StandIn;
