//! A receiver says that it has a message, and is starting on it.

use courier_core::wire::Status;
use courier_core::{MessageId, Result};

use super::Call;

pub async fn acknowledge(call: &Call, id: MessageId) -> Result<Status> {
    let receiver = call.receiver()?;
    let id = call.received_id(id)?;
    call.worker().write(move |tx| tx.acknowledge(&receiver, &id)).await
}
