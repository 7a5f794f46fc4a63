//! Tells how a message stands, and what a session is doing. It wakes nobody.

pub(super) mod agent;

use courier_core::wire::Status;
use courier_core::{Alias, Error, MessageId, Result};

pub use self::agent::Agent;
use self::agent::Probe;
use super::Call;

pub fn of_message(call: &Call, id: MessageId) -> Result<Status> {
    let id = call.whole_id(id)?;
    call.worker().read(|view| view.status(&id))
}

/// Also asks the recipient's host what it is doing.
pub async fn with_recipient(call: &Call, id: MessageId) -> Result<(Status, Agent)> {
    let worker = call.worker();
    let message = of_message(call, id)?.message;
    let probe = Probe::take(worker, &message.recipient().key(), true).await?;
    // The host may have taken seconds to answer.
    let status = of_message(call, message.id)?;
    let agent = agent::of_recipient(worker, &status, &probe)?;
    Ok((status, agent))
}

/// What the session that `alias` names is doing. A hook older than `stale_after_seconds` proves nothing.
pub async fn of_agent(
    call: &Call,
    alias: &Alias,
    ask_host: bool,
    stale_after_seconds: f64,
) -> Result<Agent> {
    let worker = call.worker();
    let binding = worker.read(|view| view.binding(alias))?;
    let probe = Probe::take(worker, &binding.session(), ask_host).await?;
    if worker.read(|view| view.binding(alias))?.revision != binding.revision {
        return Err(Error::refused(format!("`{alias}` was rebound during the query. Ask again.")));
    }
    agent::of_binding(worker, &binding, &probe, stale_after_seconds)
}
