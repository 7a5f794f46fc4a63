//! Keeps the search index a moment behind the mailbox, so that no send or hook pays for it.

use std::time::Duration;

use courier_core::Result;
use tracing::error;

use crate::runtime::Worker;

/// Changes are gathered for this long, and indexed together.
const GATHERING: Duration = Duration::from_secs(1);

pub async fn run(worker: &Worker) {
    let mut seen = None;
    loop {
        seen = Some(worker.changes.commits_other_than(seen).await);
        tokio::time::sleep(GATHERING).await;
        if let Err(cause) = catch_up(worker).await {
            error!("cannot index: {cause}");
        }
    }
}

/// Up to what was stored when it was called. What a power cut loses of it is indexed again.
pub async fn catch_up(worker: &Worker) -> Result<()> {
    let last = worker.read(|view| view.last_event_seq())?;
    while !worker.stopping.is_cancelled() && worker.read(|view| view.index_lacks_any_up_to(last))? {
        worker.write_unsynced(|tx| tx.index_step()).await?;
    }
    Ok(())
}
