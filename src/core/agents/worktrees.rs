//! How to tell a worktree that Courier has made from any other. The launcher makes them.

use std::path::{Path, PathBuf};

use crate::git::Branch;

/// In a repository's main checkout.
pub const WORKTREES_FOLDER: &str = ".worktrees";
/// Of every branch that Courier makes for an agent to work on.
pub const BRANCH_PREFIX: &str = "courier/";

/// The worktree of Courier's that the folder is in.
pub fn own_worktree_of(folder: &Path) -> Option<PathBuf> {
    let is_own = |path: &&Path| {
        path.parent().is_some_and(|it| it.ends_with(WORKTREES_FOLDER))
            && lock_file_of(path).exists()
    };
    folder.ancestors().find(is_own).map(Path::to_owned)
}

/// It lies beside the worktree, and is locked while an agent works there.
pub fn lock_file_of(worktree: &Path) -> PathBuf {
    let name = worktree.file_name().unwrap_or_default().display();
    worktree.with_file_name(format!(".{name}.lock"))
}

/// Where a switch to this branch puts the ignored files that are in its way. git ignores all that lies beside a worktree.
pub fn aside_folder_of(worktree: &Path, branch: &Branch) -> PathBuf {
    worktree.with_file_name(".aside").join(branch.as_str().trim_start_matches(BRANCH_PREFIX))
}
