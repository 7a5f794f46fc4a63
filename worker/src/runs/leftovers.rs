//! Tells the untracked files that a check has written from the work that it has checked.

use std::collections::HashSet;
use std::time::SystemTime;

use courier_core::Result;
use courier_core::git::Checkout;
use courier_core::model::Round;

/// What a check makes beyond these counts as work, and belongs in `.gitignore`.
const MOST_LEFTOVERS: usize = 500;
/// Past so many new files, a folder that holds nothing else stands for them. It hides what the author puts there later.
const LISTED_ONE_BY_ONE: usize = 200;

/// The checkout just before its check.
pub struct Before {
    pub untracked: Vec<String>,
    pub at: SystemTime,
}

/// The leftovers that the round does not know of yet.
pub fn find(checkout: &Checkout, round: &Round, before: &Before) -> Result<Vec<String>> {
    let changes = checkout.changes()?.without(&round.leftovers);
    let known: HashSet<_> = before.untracked.iter().collect();
    // A file that was there may have been edited by a person. One that changes in a second run too is the check's.
    let is_second_run = round.at_gate().is_some_and(|at_gate| at_gate.repeats > 0);
    let was_written = |file: &String| {
        let written_at =
            checkout.root().join(file).symlink_metadata().and_then(|file| file.modified());
        written_at.is_ok_and(|at| at >= before.at)
    };
    let is_the_checks =
        |file: &String| !known.contains(file) || (is_second_run && was_written(file));
    let mut folders = Vec::new();
    if changes.untracked().iter().filter(|file| is_the_checks(file)).count() > LISTED_ONE_BY_ONE {
        folders = checkout.untracked_folders()?;
        folders.retain(|folder| {
            !round.leftovers.contains(folder) && !known.iter().any(|file| file.starts_with(folder))
        });
    }
    let files = changes.without(&folders).untracked().into_iter().filter(is_the_checks);
    Ok(folders
        .into_iter()
        .chain(files)
        .take(MOST_LEFTOVERS.saturating_sub(round.leftovers.len()))
        .collect())
}
