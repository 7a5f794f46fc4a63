//! Which project a folder belongs to.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{digest, platform};

/// The root of a Git repository, which its worktrees share; outside one, the folder itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project(pub(crate) String);

impl Project {
    pub fn of(folder: impl AsRef<Path>) -> Self {
        let folder = platform::canonical(folder.as_ref());
        let root = folder.ancestors().find(|root| root.join(".git").exists());
        let root = root.map(|root| main_worktree(root).unwrap_or_else(|| root.to_owned()));
        Self(root.unwrap_or(folder).to_string_lossy().into_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Short, and never part of another project's.
    pub(crate) fn mark(&self) -> String {
        digest(&self.0)[..12].to_owned()
    }
}

/// A linked worktree's `.git` is a file that names `<main>/.git/worktrees/<name>`.
fn main_worktree(root: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(root.join(".git")).ok()?;
    let own = platform::canonical(&root.join(link.strip_prefix("gitdir:")?.trim()));
    let worktrees = own.parent().filter(|parent| parent.ends_with(".git/worktrees"))?;
    Some(worktrees.parent()?.parent()?.to_owned())
}
