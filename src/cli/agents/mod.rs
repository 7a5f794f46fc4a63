//! The commands for agents that Courier starts.

pub mod control;
pub mod inner;
pub mod layout;
pub mod list;
pub mod proof;
pub mod resume;
pub mod run;
pub mod spawn;

use std::path::PathBuf;

use courier_core::agents::{HARNESSES, Interface, Plan};
use courier_core::{Alias, Harness, Result, SessionId, absolute, platform};

use super::input::one_of;

/// What `spawn` and `run` both take.
#[derive(clap::Args)]
struct HostArgs {
    /// The host to start
    #[arg(value_parser = one_of(HARNESSES))]
    harness: Harness,
    /// Its alias [default: its session's two-word name]
    #[arg(long, value_name = "ALIAS")]
    name: Option<Alias>,
    /// Its folder [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The model, as the host names it
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Open this session again
    #[arg(long, value_name = "SESSION_ID")]
    resume: Option<SessionId>,
    /// Passed to the host as they are
    #[arg(last = true, value_name = "HOST ARGS")]
    arguments: Vec<String>,
}

impl HostArgs {
    fn plan(self, interface: Interface) -> Result<Plan> {
        let Self { harness, name: alias, cwd, model, resume: session_id, arguments } = self;
        let cwd = platform::canonical(&absolute(&cwd.unwrap_or_else(|| ".".into()))?);
        Ok(Plan { harness, alias, cwd, model, session_id, arguments, interface })
    }
}
