//! Merging work onto a branch that nobody has checked out. Only this file and `switching` write to a repository.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::program::{Invocation, items_of};
use super::{Branch, Checkout, Git, ObjectId};
use crate::{Error, Result, disk, platform};

const MERGE_OUTPUT_BYTES: usize = 16 << 20;
const WORKTREE_NAME: &str = "landing";

#[derive(Clone, Debug, PartialEq)]
pub enum Merge {
    /// With the merged tree.
    Clean(ObjectId),
    Conflict(Vec<String>),
}

/// `run` says where the merged objects go.
pub(super) fn merge_with(
    run: impl Fn(&[&str]) -> Invocation,
    one: &ObjectId,
    other: &ObjectId,
) -> Result<Merge> {
    let options = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
    let output = run(&[&options[..], &[one.as_str(), other.as_str()]].concat())
        .output(MERGE_OUTPUT_BYTES)?;
    let mut items = items_of(&output.bytes).into_iter();
    // An unknown commit has the exit code of a conflict, and no tree.
    let no_tree = || Error::other(format!("`git merge-tree` failed: {}", output.complaint()));
    let tree = items.next().ok_or_else(no_tree)?.try_into()?;
    Ok(if output.is_yes { Merge::Clean(tree) } else { Merge::Conflict(items.collect()) })
}

impl Checkout {
    /// `None` if there is no such branch.
    pub fn tip_of(&self, branch: &Branch) -> Result<Option<ObjectId>> {
        let listed = self
            .run(&["for-each-ref", "--format=%(refname) %(objectname)", &branch.reference()])
            .line()?;
        let start = format!("{} ", branch.reference());
        listed.lines().find_map(|line| line.strip_prefix(&start)).map(str::parse).transpose()
    }

    /// A branch beside which git cannot make this one, as `next` beside `next/ui`.
    pub fn rival_of(&self, branch: &Branch) -> Result<Option<String>> {
        let is_above = |upper: &str, lower: &str| {
            lower.strip_prefix(upper).is_some_and(|rest| rest.starts_with('/'))
        };
        let names =
            self.run(&["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"]).line()?;
        Ok(names
            .lines()
            .find(|name| is_above(name, branch.as_str()) || is_above(branch.as_str(), name))
            .map(str::to_owned))
    }

    /// The commit that the repository's main checkout is at.
    pub fn main_head(&self) -> Result<Option<ObjectId>> {
        self.resolve("main-worktree/HEAD")
    }

    /// The branches that have the commit in their history.
    pub fn branches_with(&self, commit: &ObjectId) -> Result<Vec<String>> {
        let arguments = [
            "for-each-ref",
            "--format=%(refname:strip=2)",
            "--contains",
            commit.as_str(),
            "refs/heads",
        ];
        Ok(self.run(&arguments).line()?.lines().map(str::to_owned).collect())
    }

    /// The folder in which the branch is checked out, or is being rebased or bisected. Moving it would disturb that.
    pub fn holder_of(&self, branch: &Branch) -> Result<Option<PathBuf>> {
        let (reference, mut folder) = (branch.reference(), PathBuf::new());
        for item in self.run(&["worktree", "list", "--porcelain", "-z"]).items()? {
            match item.split_once(' ').unwrap_or((&item, "")) {
                ("worktree", path) => folder = path.into(),
                ("branch", name) if name == reference => return Ok(Some(folder)),
                ("detached", _) if self.will_return_to(&folder, branch) => {
                    return Ok(Some(folder));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn will_return_to(&self, folder: &Path, branch: &Branch) -> bool {
        let there = Self { root: folder.to_owned(), ..self.clone() };
        let Ok(own) = there.own_folder() else { return false };
        ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"].iter().any(|file| {
            fs::read_to_string(own.join(file))
                .is_ok_and(|name| name.trim().trim_start_matches("refs/heads/") == branch.as_str())
        })
    }

    pub fn merge(&self, tip: &ObjectId, commit: &ObjectId) -> Result<Merge> {
        merge_with(|arguments| self.run(arguments), tip, commit)
    }

    /// A merge commit that no branch names yet.
    pub fn commit_merge(
        &self,
        tree: &ObjectId,
        [tip, commit]: [&ObjectId; 2],
        message: &str,
    ) -> Result<ObjectId> {
        let parents = ["-p", tip.as_str(), "-p", commit.as_str()];
        self.run(
            &[&["commit-tree", "--no-gpg-sign", "-m", message], &parents[..], &[tree.as_str()]]
                .concat(),
        )
        .id()
    }

    /// Fails unless the branch is at `from`, or with `None` does not exist. The move is synced.
    pub fn move_branch(
        &self,
        branch: &Branch,
        from: Option<&ObjectId>,
        to: &ObjectId,
        why: &str,
    ) -> Result<()> {
        let (reference, from) = (branch.reference(), from.map_or("", ObjectId::as_str));
        self.synced()
            .run(&["update-ref", "--no-deref", "-m", why, &reference, to.as_str(), from])
            .bytes()
            .map(drop)
    }

    /// The same checkout, whose objects and branches reach the disk before a command ends.
    pub fn synced(&self) -> Self {
        let mut synced = self.clone();
        synced.overrides.push(("core.fsync".into(), "objects,reference".into()));
        synced
    }

    /// Removes this worktree, unless it holds uncommitted work, and then its branch if that is still at `tip`.
    pub fn remove_worktree(
        self,
        main_checkout: &Path,
        branch: Option<(&Branch, &ObjectId)>,
    ) -> Result<()> {
        let path = self.root.to_string_lossy().into_owned();
        let main = Self { root: main_checkout.to_owned(), ..self };
        main.run(&["worktree", "remove", &path]).bytes()?;
        let Some((branch, tip)) = branch else { return Ok(()) };
        main.run(&["update-ref", "-d", &branch.reference(), tip.as_str()]).bytes().map(drop)
    }
}

/// A checkout of one commit, on no branch. It is removed when it is dropped.
pub struct ScratchWorktree {
    /// The checkout that it was made from.
    source: Checkout,
    folder: TempDir,
}

impl ScratchWorktree {
    pub fn add(source: &Checkout, commit: &ObjectId) -> Result<Self> {
        let scratch = Self { source: source.clone(), folder: source.git.scratch_folder()? };
        // The author may have only a part of the files checked out.
        let mut whole = source.clone();
        whole.overrides.push(("core.sparseCheckout".into(), "false".into()));
        whole
            .run(&[
                "worktree",
                "add",
                "--detach",
                &scratch.path().to_string_lossy(),
                commit.as_str(),
            ])
            .bytes()?;
        Ok(scratch)
    }

    pub fn path(&self) -> PathBuf {
        platform::canonical(self.folder.path()).join(WORKTREE_NAME)
    }

    /// For a worker that is starting: the snapshots and the scratch worktrees that a killed one has left.
    pub fn leftovers(git: &Git) -> Vec<PathBuf> {
        disk::entries(&git.scratch).collect()
    }

    pub fn clear(git: &Git, leftovers: Vec<PathBuf>) {
        for folder in leftovers {
            let worktree = folder.join(WORKTREE_NAME);
            if worktree.join(".git").is_file()
                && let Ok(checkout) = Checkout::open(git, worktree.clone())
            {
                unregister(&checkout, &worktree);
            }
            // What cannot be removed now is tried again at the next start.
            let _ = disk::remove_all(&folder);
        }
    }
}

impl Drop for ScratchWorktree {
    fn drop(&mut self) {
        // A check may have left folders that cannot be written to, which git would not remove.
        let _ = disk::remove_all(&self.path());
        unregister(&self.source, &self.path());
    }
}

/// If this fails, the repository keeps a stale entry, which `git gc` removes in time.
fn unregister(checkout: &Checkout, worktree: &Path) {
    let _ = checkout
        .run(&["worktree", "remove", "--force", "--force", &worktree.to_string_lossy()])
        .bytes();
}
