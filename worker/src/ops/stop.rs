//! Ends an agent that Courier has started.

use courier_core::agents::{Placement, Record, Roster};
use courier_core::{Alias, Error, Result};

use super::{Call, sessions, spawn};
use crate::runtime::blocking;

pub async fn stop(call: &Call, alias: &Alias) -> Result<()> {
    spawn::check_caller(call)?;
    let agent = call.worker().read(|view| view.agents().find(view, alias))?;
    if agent.placement == Placement::Wrapped {
        return Err(Error::refused(format!(
            "`{alias}` runs in the user's own terminal. Ask the user to end it."
        )));
    }
    end(call, agent).await
}

/// Ends the agent and all that it started. It asks no policy: the workspace ends its delegates here.
pub async fn end(call: &Call, agent: Record) -> Result<()> {
    let roster = Roster::of(&call.worker().paths);
    blocking(move || roster.stop(&agent)).await??;
    sessions::refresh(call).await
}
