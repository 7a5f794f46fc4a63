//! Removes what is finished and old.

use courier_core::mailbox::{Pruned, Pruning, Tx};
use courier_core::{Result, Timestamp};

use super::Call;
use crate::routes::liveness;

/// It takes many small commits, so that other requests are served between them. A message that a
/// client is waiting for is spared, since that client has yet to be shown its result.
pub async fn prune(call: &Call, before: Timestamp) -> Result<Pruned> {
    liveness::refresh(call.worker()).await?;
    let mut pruning = Pruning::of_all_before(before);
    loop {
        let worker = call.worker().clone();
        let step = move |tx: &Tx| tx.prune_step(pruning, &worker.awaited.members());
        pruning = call.worker().write(step).await?;
        if let Some(pruned) = pruning.outcome() {
            return Ok(pruned);
        }
    }
}
