//! Starting an agent for a tool.

use courier_core::agents::{Record, Spawn};
use courier_core::command::own_command;
use courier_core::{Result, Setup};

use crate::runtime::{Worker, blocking};

pub async fn spawn(worker: &Worker, agent: Spawn) -> Result<Record> {
    let courier = own_command(&Setup {
        mailbox: worker.paths.clone(),
        named_config: Some(worker.settings.path()),
        program: worker.program.clone(),
    });
    let agent = Spawn { start_seconds: Some(Spawn::START_SECONDS), ..agent };
    blocking(move || agent.run(courier)).await?
}
