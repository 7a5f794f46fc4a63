//! The operator asks for a message's wake, or its blocked gate, again. No tool leads here.

use courier_core::model::WakeOptions;
use courier_core::protocol::Shell;
use courier_core::wire::Status;
use courier_core::{MessageId, Result};

use super::{Call, gates};

/// With `force`, also if the last wake may have gone out.
pub async fn retry(
    call: &Call,
    id: MessageId,
    force: bool,
    shell: Option<Shell>,
) -> Result<Status> {
    let wake = WakeOptions::with_priority(call.config()?.policy.priority(None));
    let id = call.whole_id(id)?;
    let search_path = gates::operators_search_path(call, shell.as_ref()).await?;
    let key = call.key.clone();
    call.worker().write(move |tx| tx.retry(&key, &id, force, wake, search_path)).await
}
