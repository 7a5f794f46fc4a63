//! Finds earlier tasks, results and lessons.

use std::path::PathBuf;

use courier_core::mailbox::{Finding, Manner, Reader, Search};
use courier_core::{Project, Result};
use tracing::warn;

use super::Call;
use crate::runtime::{blocking, embedder, indexer};

const MOST_FINDINGS: usize = 50;

/// Searches the project that `folder` lies in, or with none, all projects. The best come first.
pub async fn search(
    call: &Call,
    query: String,
    folder: Option<PathBuf>,
    limit: usize,
) -> Result<Vec<Finding>> {
    indexer::catch_up(call.worker()).await?;
    // A model that fails leaves the search by words.
    let meaning = embedder::meaning_of(call.worker(), &query).await;
    let meaning = meaning.inspect_err(|cause| warn!("{cause}")).ok().flatten();
    let paths = call.worker().paths.clone();
    // On a connection of its own: a broad query must not delay the hooks.
    blocking(move || {
        let project = folder.map(Project::of);
        let search = Search {
            text: &query,
            meaning: meaning.as_ref(),
            project: project.as_ref(),
            manner: Manner::Everything,
            limit: limit.min(MOST_FINDINGS),
        };
        let found = Reader::open(&paths)?.read(|view| view.search(&search))?;
        Ok(found.iter().map(|found| found.in_brief(&query)).collect())
    })
    .await?
}
