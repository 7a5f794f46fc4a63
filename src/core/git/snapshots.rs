//! Work as it stands, committed or not. The objects that this takes go to a private folder, so the
//! agent's files, its index and its repository stay as they are.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::branches::merge_with;
use super::changes::{Change, ChangedFile};
use super::program::Invocation;
use super::{Changes, Checkout, Merge, ObjectId};
use crate::{Error, Result};

const DIFF_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub head: Option<ObjectId>,
    /// Two snapshots hold the same files if this is the same, even after their objects have gone.
    pub tree: ObjectId,
}

#[derive(Clone, Debug)]
pub struct Diff {
    pub paths: Vec<String>,
    /// A summary, and then the patch. One of over 16 MiB is cut, and says so at its end.
    pub patch: Vec<u8>,
}

/// A private object folder for the checkouts of one repository. It is deleted when it is dropped.
pub struct Snapshots {
    checkout: Checkout,
    repository: PathBuf,
    folder: TempDir,
}

impl Snapshots {
    pub fn of(checkout: &Checkout) -> Result<Self> {
        let snapshots = Self {
            checkout: checkout.clone(),
            repository: checkout.repository()?,
            folder: checkout.git.scratch_folder()?,
        };
        let info = snapshots.objects().join("info");
        let shared = snapshots.repository.join("objects");
        fs::create_dir_all(&info)
            .and_then(|()| {
                fs::write(info.join("alternates"), shared.as_os_str().as_encoded_bytes())
            })
            .map_err(|cause| Error::file("write in", &info, cause))?;
        Ok(snapshots)
    }

    /// The tree of the checkout's last commit with these changes.
    pub fn take(&self, checkout: &Checkout, changes: &Changes) -> Result<Snapshot> {
        let head = changes.head.clone();
        if let Some(commit) = head.as_ref().filter(|_| changes.is_clean()) {
            return Ok(Snapshot { tree: checkout.tree_of(commit)?, head });
        }
        let index = self.folder.path().join("index");
        let run = |arguments: &[&str]| {
            self.run_in(checkout, arguments).with_variable("GIT_INDEX_FILE", &index)
        };
        Ok(Snapshot { head, tree: tree_with(run, changes)? })
    }

    /// A commit of the snapshot on top of its head, which can be merged.
    pub fn commit(&self, head: &ObjectId, tree: &ObjectId) -> Result<ObjectId> {
        self.run(&[
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            "snapshot",
            "-p",
            head.as_str(),
            tree.as_str(),
        ])
        .id()
    }

    pub fn merge(&self, one: &ObjectId, other: &ObjectId) -> Result<Merge> {
        merge_with(|arguments| self.run(arguments), one, other)
    }

    /// The paths that differ. With no base, all that the tree holds.
    pub fn paths_between(&self, base: Option<&ObjectId>, tree: &ObjectId) -> Result<Vec<String>> {
        self.diff_tree(&["--name-only", "-z"], base, tree)?.items()
    }

    pub fn diff(&self, base: Option<&ObjectId>, tree: &ObjectId) -> Result<Diff> {
        let options = ["--stat=120", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv"];
        let mut output = self.diff_tree(&options, base, tree)?.output(DIFF_BYTES)?;
        if output.is_cut {
            output.bytes.extend(b"\n[The diff is over 16 MiB, and the rest is left out.]\n");
        }
        Ok(Diff { paths: self.paths_between(base, tree)?, patch: output.bytes })
    }

    fn diff_tree(
        &self,
        options: &[&str],
        base: Option<&ObjectId>,
        tree: &ObjectId,
    ) -> Result<Invocation> {
        let base = base.cloned().map_or_else(|| self.run(&["mktree"]).id(), Ok)?;
        let all = ["diff-tree", "-r", "--ignore-submodules=none"];
        // It runs beside the work's files, among which a `.gitattributes` could hide all changes as binary.
        let aside = Checkout { root: self.folder.path().to_owned(), ..self.checkout.clone() };
        let diff = self.run_in(&aside, &[&all, options, &[base.as_str(), tree.as_str()]].concat());
        let diff = diff
            .with_variable("GIT_DIR", &self.repository)
            .with_variable("GIT_WORK_TREE", &aside.root);
        Ok(diff.with_variable("GIT_INDEX_FILE", aside.root.join("no-index")))
    }

    fn objects(&self) -> PathBuf {
        self.folder.path().join("objects")
    }

    fn run(&self, arguments: &[&str]) -> Invocation {
        self.run_in(&self.checkout, arguments)
    }

    fn run_in(&self, checkout: &Checkout, arguments: &[&str]) -> Invocation {
        checkout.run(arguments).with_variable("GIT_OBJECT_DIRECTORY", self.objects())
    }
}

/// The tree of the last commit with these changes. `run` says where the index and the new objects go.
pub(super) fn tree_with(
    run: impl Fn(&[&str]) -> Invocation,
    changes: &Changes,
) -> Result<ObjectId> {
    run(&["read-tree", changes.head.as_ref().map_or("--empty", ObjectId::as_str)]).bytes()?;
    let (deleted, present): (Vec<&ChangedFile>, _) =
        changes.files.iter().partition(|file| file.change == Change::Deleted);
    for (files, how) in [(deleted, "--force-remove"), (present, "--remove")] {
        if !files.is_empty() {
            let update = run(&["update-index", "--add", "--replace", how, "-z", "--stdin"]);
            update.with_paths(files.iter().map(|file| file.path.as_slice())).bytes()?;
        }
    }
    for (path, tree) in &changes.submodules {
        run(&["update-index", "--add", "--cacheinfo", "160000", tree.as_str(), path]).bytes()?;
    }
    run(&["write-tree"]).id()
}
