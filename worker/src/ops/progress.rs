//! A receiver says how a task is going.

use courier_core::wire::Status;
use courier_core::{MessageId, Result};

use super::Call;

pub async fn progress(call: &Call, id: MessageId, text: String) -> Result<Status> {
    let receiver = call.receiver()?;
    let id = call.received_id(id)?;
    let key = call.key.clone();
    call.worker().write(move |tx| tx.report_progress(&key, &receiver, &id, &text)).await
}
