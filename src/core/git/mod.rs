//! Reading and landing an agent's work, with the `git` program.
//!
//! An agent can write to its repository's settings, and the worker runs outside the agent's sandbox. So
//! no command here runs a hook, an fsmonitor, a filter, a merge driver, an external diff or a textconv.

mod branches;
mod changes;
mod program;
mod snapshots;
mod switching;
mod work;

use std::path::{Path, PathBuf};

pub use branches::{Merge, ScratchWorktree};
pub use changes::Changes;
pub use program::Git;
pub use snapshots::{Diff, Snapshot, Snapshots};
pub use switching::KeptWork;
pub use work::{Sight, WorkDiff};

use self::program::Invocation;
use crate::{Error, Result, limits, platform};

name_type!(
    /// The whole hash of a commit or a tree.
    ObjectId,
    |text| match text.len() >= 40 && text.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        true => Ok(()),
        false => Err(Error::other(format!("git gave `{text}` in place of a hash"))),
    }
);

impl ObjectId {
    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

name_type!(
    /// A local branch, without `refs/heads/`.
    Branch,
    check_branch
);

/// git's own rules for a name, so that a mistake is refused before any repository is known.
fn check_branch(name: &str) -> Result<()> {
    let is_bad_part =
        |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let is_bad = name.split('/').any(is_bad_part)
        || name.contains(|letter: char| letter.is_control() || " ~^:?*[\\".contains(letter))
        || ["..", "@{"].iter().any(|signs| name.contains(signs))
        || ["-", "refs/"].iter().any(|start| name.starts_with(start))
        || name.ends_with('.')
        || ["@", "HEAD"].contains(&name)
        || name.chars().count() > limits::NAME_CHARS;
    match is_bad {
        true => Err(Error::invalid(
            "that is no branch's name. Give one as `git branch` takes it, such as `upload-rework`.",
        )),
        false => Ok(()),
    }
}

impl Branch {
    fn reference(&self) -> String {
        format!("refs/heads/{self}")
    }
}

/// One working folder of a repository: its main checkout, or a linked worktree.
#[derive(Clone, Debug)]
pub struct Checkout {
    git: Git,
    root: PathBuf,
    /// The settings that turn off the repository's own filters and merge drivers.
    overrides: Vec<(String, String)>,
}

impl Checkout {
    /// The top folder of the checkout that `folder` is in. It needs no `git`.
    pub fn root_of(folder: &Path) -> Option<PathBuf> {
        let folder = platform::canonical(Some(folder).filter(|it| it.is_absolute())?);
        folder.ancestors().find(|root| root.join(".git").exists()).map(Path::to_owned)
    }

    /// `None` if the folder is in no repository.
    pub fn find(git: &Git, folder: &Path) -> Result<Option<Self>> {
        Self::root_of(folder).map(|root| Self::open(git, root)).transpose()
    }

    fn open(git: &Git, root: PathBuf) -> Result<Self> {
        let mut checkout = Self { git: git.clone(), root, overrides: Vec::new() };
        let names = checkout.run(&["config", "--list", "--name-only", "-z"]).items()?;
        checkout.overrides = names.into_iter().filter_map(harmless_setting).collect();
        Ok(checkout)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder that holds the repository's objects and branches, for all of its checkouts.
    pub fn repository(&self) -> Result<PathBuf> {
        let folder = self.run(&["rev-parse", "--git-common-dir"]).line()?;
        Ok(platform::canonical(&self.root.join(folder)))
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<ObjectId>> {
        self.resolve("HEAD")
    }

    /// Whether the commit is `tip` or one of its ancestors.
    pub fn contains(&self, tip: &ObjectId, commit: &ObjectId) -> Result<bool> {
        self.run(&["merge-base", "--is-ancestor", commit.as_str(), tip.as_str()])
            .answer()
            .map(|yes| yes.is_some())
    }

    /// The latest commit that both come from. `None` if they have no history in common.
    pub fn fork_of(&self, one: &ObjectId, other: &ObjectId) -> Result<Option<ObjectId>> {
        self.run(&["merge-base", one.as_str(), other.as_str()]).optional_id()
    }

    /// The latest commits of `tip` that `base` lacks.
    pub fn commits_since(&self, base: Option<&ObjectId>, tip: &ObjectId) -> Result<Vec<ObjectId>> {
        let excluded = base.map(|base| format!("^{base}"));
        let arguments: Vec<_> = ["rev-list", "--max-count=1000", tip.as_str()]
            .into_iter()
            .chain(excluded.as_deref())
            .collect();
        self.run(&arguments).line()?.lines().map(str::parse).collect()
    }

    pub fn tree_of(&self, commit: &ObjectId) -> Result<ObjectId> {
        self.run(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).id()
    }

    fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        self.run(&["rev-parse", "--verify", "--quiet", name]).optional_id()
    }

    fn run(&self, arguments: &[&str]) -> Invocation {
        Invocation::new(&self.git, &self.root, &self.overrides, arguments)
    }
}

/// For a setting that names a program, the value with which it runs none of the repository's.
fn harmless_setting(name: String) -> Option<(String, String)> {
    let value = match (name.split_once('.')?.0, name.rsplit_once('.')?.1) {
        ("filter", "clean" | "smudge" | "process") => "",
        ("filter", "required") => "false",
        ("merge", "driver") => "git merge-file %A %O %B",
        _ => return None,
    };
    Some((name, value.to_owned()))
}
