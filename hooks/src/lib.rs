//! Each host's hook dialect and settings files. Every write to a host's files happens here.

mod adoption;
pub mod bundle;
mod calls;
mod claude;
pub mod clients;
mod codex;
mod context;
mod copilot;
mod cua;
mod edits;
mod finding;
mod gemini;
mod host;
mod hosts;
pub mod install;
mod kimi;
mod memory;
mod opencode;
mod payload;
mod pi;
mod plugin;
mod qwen;
mod registration;
mod run;
mod settings;
pub mod skills;
mod stand_in;
mod tmux;
mod zcode;

pub use finding::{Finding, HOOK_TRUST};
pub use host::Host;
pub use hosts::{HOSTS, host, origin};
pub use run::{Caller, run};
pub use stand_in::StandIn;
