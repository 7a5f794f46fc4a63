//! Putting a worktree of Courier's on a new branch, with nothing lost of what it held.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Branch, Checkout, ObjectId};
use crate::agents::BRANCH_PREFIX;
use crate::{Error, Result, branch_of, poll};

/// Work that may not all be committed.
#[derive(Clone, Debug, PartialEq)]
pub struct KeptWork {
    /// Its author's last commit.
    pub committed: ObjectId,
    /// The same, or a commit of Courier's on top of it that holds the rest.
    pub whole: ObjectId,
}

/// A file in the checkout's own git folder.
const TASKS_BRANCH: &str = "courier-branch";
/// The agent is at rest, so a lock that lasts this long has no owner.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
const UNFINISHED: &str = "Keep uncommitted work";

impl Checkout {
    pub fn has_commit(&self, commit: &ObjectId) -> Result<bool> {
        Ok(self.resolve(&format!("{commit}^{{commit}}"))?.is_some())
    }

    /// All that the checkout holds, but for ignored files. Its files, index and branch stay as they are.
    pub fn keep_work(&self) -> Result<KeptWork> {
        let changes = self.changes()?;
        let committed = changes
            .head
            .clone()
            .ok_or_else(|| Error::refused(format!("{} has no commit", self.root.display())))?;
        let folder = self.git.scratch_folder()?;
        let index = folder.path().join("index");
        let tree = super::snapshots::tree_with(
            |arguments| self.run(arguments).with_variable("GIT_INDEX_FILE", &index),
            &changes,
        )?;
        if tree == self.tree_of(&committed)? {
            return Ok(KeptWork { whole: committed.clone(), committed });
        }
        let arguments = [
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            UNFINISHED,
            "-p",
            committed.as_str(),
            tree.as_str(),
        ];
        Ok(KeptWork { whole: self.run(&arguments).id()?, committed })
    }

    /// The work on a branch that `switch` has left. `None` if the branch has been deleted.
    pub fn work_on(&self, branch: &Branch) -> Result<Option<KeptWork>> {
        let Some(whole) = self.tip_of(branch)? else { return Ok(None) };
        let summary = self
            .run(&["show", "--no-patch", "--no-show-signature", "--format=%ce %s", whole.as_str()])
            .line()?;
        let parent = (summary == format!("courier@localhost {UNFINISHED}"))
            .then(|| self.resolve(&format!("{whole}^")));
        Ok(Some(KeptWork {
            committed: parent.transpose()?.flatten().unwrap_or_else(|| whole.clone()),
            whole,
        }))
    }

    /// Whether the uncommitted part has a file that git would pass through a filter. Courier's commit holds that as it lies on disk.
    pub fn has_unfiltered_files(&self, KeptWork { committed, whole }: &KeptWork) -> Result<bool> {
        let paths = self
            .run(&[
                "diff-tree",
                "-r",
                "--name-only",
                "--diff-filter=d",
                "-z",
                committed.as_str(),
                whole.as_str(),
            ])
            .items()?;
        let attributes = self
            .run(&["check-attr", "--stdin", "-z", "filter"])
            .with_paths(paths.iter().map(String::as_bytes))
            .items()?;
        Ok(attributes.chunks(3).any(
            |found| !matches!(found, [_, _, value] if value == "unspecified" || value == "unset"),
        ))
    }

    /// The branch that `switch` has last put it on. Its agent may have left that since, and its work is the task's all the same.
    pub fn tasks_branch(&self) -> Result<Option<Branch>> {
        Ok(fs::read_to_string(self.own_folder()?.join(TASKS_BRANCH))
            .ok()
            .and_then(|name| name.parse().ok()))
    }

    /// Checks the work out on `branch`, with its uncommitted part uncommitted. It can be repeated. Returns the branch that
    /// keeps what the checkout held. An ignored file that would be overwritten, or be ignored no longer, is moved into `aside`.
    pub fn switch(&self, branch: &Branch, work: &KeptWork, aside: &Path) -> Result<Option<Branch>> {
        let (own_folder, held) = (self.own_folder()?, self.keep_work()?);
        let left = self.put_away(&held, branch, work)?;
        let _ = fs::remove_file(own_folder.join(TASKS_BRANCH));
        self.end_what_was_left_open(&own_folder);
        let arriving = [
            "diff-tree",
            "-r",
            "--name-only",
            "--diff-filter=A",
            "-z",
            held.whole.as_str(),
            work.whole.as_str(),
        ];
        self.move_aside(self.run(&arriving).items()?, aside)?;
        // With the kept files in the index, the checkout takes them away.
        self.run(&["read-tree", "--reset", held.whole.as_str()]).bytes()?;
        self.run(&["checkout", "--quiet", "--force", "-B", branch.as_str(), work.whole.as_str()])
            .bytes()?;
        let exposed = [
            "ls-files",
            "--others",
            "--exclude-standard",
            "--directory",
            "--no-empty-directory",
            "-z",
        ];
        self.move_aside(self.run(&exposed).items()?, aside)?;
        if work.whole != work.committed {
            self.run(&["reset", "--quiet", "--mixed", work.committed.as_str()]).bytes()?;
        }
        let mark = own_folder.join(TASKS_BRANCH);
        fs::write(&mark, branch.as_str()).map_err(|cause| Error::file("write", &mark, cause))?;
        Ok(left)
    }

    /// Keeps the work on the last task's branch or, if there is none of Courier's, on a spare one.
    fn put_away(&self, held: &KeptWork, next: &Branch, work: &KeptWork) -> Result<Option<Branch>> {
        let current =
            || branch_of(&self.root).filter(|name| name.starts_with(BRANCH_PREFIX))?.parse().ok();
        let Some(own) = self.tasks_branch()?.or_else(current).filter(|own| own != next) else {
            let is_safe = held == work
                || (held.whole == held.committed && !self.branches_with(&held.whole)?.is_empty());
            return if is_safe {
                Ok(None)
            } else {
                self.keep_on_spare_branch(&held.whole).map(|()| None)
            };
        };
        if let Some(tip) = self.tip_of(&own)?
            && !self.contains(&held.whole, &tip)?
        {
            self.keep_on_spare_branch(&tip)?;
        }
        self.keep_on(&own, &held.whole).map(|()| Some(own))
    }

    fn keep_on_spare_branch(&self, commit: &ObjectId) -> Result<()> {
        self.keep_on(&format!("{BRANCH_PREFIX}kept-{}", commit.short()).parse()?, commit)
    }

    fn keep_on(&self, branch: &Branch, commit: &ObjectId) -> Result<()> {
        self.synced()
            .run(&[
                "update-ref",
                "-m",
                "courier: keep the work",
                &branch.reference(),
                commit.as_str(),
            ])
            .bytes()
            .map(drop)
    }

    /// An agent that was killed, or gave up, may have left a lock or half of a rebase. If one stays, the switch fails and says so.
    fn end_what_was_left_open(&self, own_folder: &Path) {
        let lock = own_folder.join("index.lock");
        if poll::until(LOCK_PATIENCE, BETWEEN_LOOKS, || (!lock.exists()).then_some(())).is_none() {
            let _ = fs::remove_file(lock);
        }
        for (sign, command) in [
            ("rebase-apply/applying", "am"),
            ("rebase-apply", "rebase"),
            ("rebase-merge", "rebase"),
            ("sequencer", "cherry-pick"),
        ] {
            if own_folder.join(sign).exists() {
                let _ = self.run(&[command, "--quit"]).bytes();
            }
        }
    }

    /// Those of the paths that are on disk.
    fn move_aside(&self, paths: Vec<String>, aside: &Path) -> Result<()> {
        for path in paths
            .iter()
            .map(|path| path.trim_end_matches('/'))
            .filter(|path| self.root.join(path).symlink_metadata().is_ok())
        {
            let (from, to) = (self.root.join(path), aside.join(path));
            let make_room = to.parent().map_or(Ok(()), fs::create_dir_all);
            make_room
                .and_then(|()| fs::rename(&from, &to))
                .map_err(|cause| Error::file("move", &from, cause))?;
        }
        Ok(())
    }

    /// The folder that git keeps for this checkout alone.
    pub(super) fn own_folder(&self) -> Result<PathBuf> {
        self.run(&["rev-parse", "--absolute-git-dir"]).line().map(PathBuf::from)
    }

    /// Deletes the branch if all of it is on `landing`.
    pub fn delete_if_landed(&self, branch: &Branch, landing: &Branch) -> Result<()> {
        match self.tip_of(branch)?.zip(self.tip_of(landing)?) {
            Some((tip, landed)) if self.contains(&landed, &tip)? => {
                self.run(&["update-ref", "-d", &branch.reference(), tip.as_str()]).bytes().map(drop)
            }
            _ => Ok(()),
        }
    }
}
