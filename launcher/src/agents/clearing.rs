//! Removing the worktrees that Courier has made, once all their work has landed.

use std::path::{Path, PathBuf};

use courier_core::agents::{BRANCH_PREFIX, WORKTREES_FOLDER, lock_file_of, own_worktree_of};
use courier_core::git::{Branch, Checkout, Git};
use courier_core::mailbox::View;
use courier_core::{Project, Result, branch_of, platform};
use serde::Serialize;

use super::worktree::Occupancy;

/// What became of one worktree.
#[derive(Debug, Serialize)]
pub struct Cleared {
    pub path: PathBuf,
    /// Why it stays. `None` if it was removed, or in a dry run would be.
    pub kept_because: Option<String>,
}

/// The worktrees that must stay whatever git says: a session is open in them, or has an open task.
pub fn in_use(view: &View) -> Result<Vec<PathBuf>> {
    Ok(view
        .folders_in_use()?
        .iter()
        .filter_map(|folder| own_worktree_of(&platform::canonical(Path::new(folder))))
        .collect())
}

/// Courier's worktrees in the repositories of these folders.
pub fn worktrees_near(folders: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut parents: Vec<_> = folders
        .into_iter()
        .map(|folder| Project::root_of(&folder).join(WORKTREES_FOLDER))
        .collect();
    parents.sort();
    parents.dedup();
    let entries =
        parents.iter().flat_map(|parent| parent.read_dir().into_iter().flatten().flatten());
    let mut found: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| lock_file_of(path).exists() && path.is_dir())
        .collect();
    found.sort();
    found
}

/// Ignored files go with it. Anything in doubt keeps it.
pub fn clear(path: PathBuf, in_use: &[PathBuf], is_dry_run: bool) -> Cleared {
    let kept_because = match in_use.contains(&path) {
        true => Some("a session is open in it, or has an open task".to_owned()),
        false => remove_if_landed(&path, is_dry_run).unwrap_or_else(|cause| Some(cause.message)),
    };
    Cleared { path, kept_because }
}

fn remove_if_landed(path: &Path, is_dry_run: bool) -> Result<Option<String>> {
    let _occupancy = Occupancy::of_vacant(path)?;
    let own = Checkout::find(&Git::default(), path)?.filter(|checkout| checkout.root() == path);
    let Some((checkout, changes)) =
        own.map(|it| it.changes().map(|changes| (it, changes))).transpose()?
    else {
        return Ok(Some("it is no worktree".into()));
    };
    let Some(head) = changes.head.as_ref().filter(|_| changes.is_clean()) else {
        return Ok(Some("it has uncommitted work".into()));
    };
    let own_branch = branch_of(path).filter(|name| name.starts_with(BRANCH_PREFIX));
    // Another agent's branch is no place to have landed: that may be cleared next.
    let is_landed = checkout
        .branches_with(head)?
        .iter()
        .any(|name| !name.starts_with(BRANCH_PREFIX) && Some(name) != branch_of(path).as_ref());
    if !is_landed {
        return Ok(Some("it has commits that have not landed".into()));
    }
    if !is_dry_run {
        let branch: Option<Branch> = own_branch.map(Branch::try_from).transpose()?;
        checkout.remove_worktree(
            &Project::root_of(path),
            branch.as_ref().map(|branch| (branch, head)),
        )?;
        let _ = std::fs::remove_file(lock_file_of(path));
    }
    Ok(None)
}
