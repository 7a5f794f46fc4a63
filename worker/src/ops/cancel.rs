//! A sender, or the operator, withdraws a message.

use courier_core::wire::Cancelled;
use courier_core::{MessageId, Result, Tag};

use super::Call;

pub async fn cancel(call: &Call, id: MessageId, reason: Option<String>) -> Result<Cancelled> {
    let actor = call.sender()?.party;
    let id = call.whole_id(id)?;
    let key = call.key.clone();
    call.worker().write(move |tx| tx.cancel(&key, &id, reason.as_deref(), &actor)).await
}

/// For the operator alone. No tool leads here.
pub async fn cancel_tagged(
    call: &Call,
    tag: Tag,
    reason: Option<String>,
) -> Result<Vec<MessageId>> {
    let key = call.key.clone();
    call.worker().write(move |tx| tx.cancel_tagged(&key, &tag, reason.as_deref())).await
}
