//! Which project a folder belongs to.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{digest, platform};

/// A Git repository with all of its worktrees, or else one folder. A submodule is a repository of
/// its own. The text is the path of the main checkout, or of the repository if that is bare.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project(pub(crate) String);

impl Project {
    pub fn of(folder: impl AsRef<Path>) -> Self {
        Self(Self::root_of(folder.as_ref()).to_string_lossy().into_owned())
    }

    /// The folder that stands for the project. It reads Git's files, so it needs no `git` program.
    pub fn root_of(folder: &Path) -> PathBuf {
        let folder = platform::canonical(folder);
        let checkout = folder.ancestors().find(|root| root.join(".git").exists());
        match checkout.and_then(shared_repository) {
            Some(repository) => main_checkout(&repository).unwrap_or(repository),
            None => checkout.unwrap_or(&folder).to_owned(),
        }
    }

    /// What `--here` means when it is given in `here`: that folder, all below it, and all of its repository.
    pub fn is_here(folder: &Path, here: &Path) -> bool {
        folder.is_absolute()
            && (platform::canonical(folder).starts_with(platform::canonical(here))
                || Self::of(folder) == Self::of(here))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The project's word in the search index. It is short, and never part of another project's.
    pub(crate) fn mark(&self) -> String {
        digest(&self.0)[..12].to_owned()
    }
}

/// The branch that is checked out in the folder's repository. `None` if there is none.
pub fn branch_of(folder: &Path) -> Option<String> {
    let checkout =
        folder.ancestors().find(|root| root.is_absolute() && root.join(".git").exists())?;
    let repository = linked_folder(checkout).unwrap_or_else(|| checkout.join(".git"));
    let head = fs::read_to_string(repository.join("HEAD")).ok()?;
    Some(head.strip_prefix("ref: refs/heads/")?.trim().to_owned())
}

/// The repository of a linked worktree, whose `.git` file names `REPOSITORY/worktrees/NAME`.
fn shared_repository(checkout: &Path) -> Option<PathBuf> {
    // A submodule at `worktrees/NAME` has such a path too, but objects of its own.
    let own = linked_folder(checkout).filter(|own| !own.join("objects").exists())?;
    let worktrees = own.parent().filter(|parent| parent.ends_with("worktrees"))?;
    worktrees.parent().map(Path::to_owned)
}

/// The folder that a checkout's `.git` names, if that is a file.
fn linked_folder(checkout: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(checkout.join(".git")).ok()?;
    Some(platform::canonical(&checkout.join(link.strip_prefix("gitdir:")?.trim())))
}

/// The folder whose `.git` is this repository, or names it. A bare repository has none.
fn main_checkout(repository: &Path) -> Option<PathBuf> {
    let parent = repository.parent()?;
    if repository.ends_with(".git") || linked_folder(parent).as_deref() == Some(repository) {
        return Some(parent.to_owned());
    }
    // A submodule's repository lies in its parent's `.git`, and names its checkout in `core.worktree`.
    let config = fs::read_to_string(repository.join("config")).ok()?;
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let (_, checkout) = settings.find(|(name, _)| name.trim() == "worktree")?;
    Some(platform::canonical(&repository.join(checkout.trim().trim_matches('"'))))
}
