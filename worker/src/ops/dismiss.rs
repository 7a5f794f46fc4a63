//! The operator takes items off the list of what needs them. No tool leads here.

use courier_core::Result;

use super::Call;
use crate::routes::liveness;

/// With no item named, every failed task. Returns the ids of those that were dismissed.
pub async fn dismiss(call: &Call, items: Vec<String>, pid: u32) -> Result<Vec<String>> {
    call.refuse_to_agents("dismiss", pid).await?;
    // A worker that has only just started may not yet know of an ended host that the caller has seen.
    liveness::refresh(call.worker()).await?;
    let key = call.key.clone();
    call.worker().write(move |tx| tx.dismiss_items(&key, &items)).await
}
