//! The verbs, each written once for every door.
//!
//! A verb is a function in a file of its name. It takes the [`Call`] and typed arguments, makes its
//! checks, has its effect, and returns a typed reply. Wherever it takes a message's id, any unique
//! start of the id will do.

pub mod acknowledge;
pub mod answer;
pub mod approve;
pub mod arguments;
pub mod bind;
pub mod budget;
mod call;
pub mod cancel;
pub mod confirm;
pub mod dismiss;
pub mod dispatch;
pub mod fetch;
pub mod finish;
pub mod gates;
pub mod greet;
pub mod hook;
pub mod hub;
mod identity;
pub mod import;
pub mod inbox;
pub mod join;
pub mod judge;
pub mod list;
pub mod mark_read;
pub mod memory;
pub mod patterns;
pub mod plan;
pub mod pool;
pub mod progress;
pub mod prune;
pub mod resend;
pub mod retry;
pub mod search;
pub mod send;
pub mod sessions;
pub mod spawn;
pub mod status;
pub mod stop;
pub mod unbind;
pub mod wait;

pub use call::{Call, Launcher, Reserved, Services};
pub use identity::{ToolCaller, Who};
