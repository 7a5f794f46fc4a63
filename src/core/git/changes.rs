//! What a checkout holds that its last commit lacks. Finding that out writes nothing.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, SystemTime};

use super::program::Invocation;
use super::{Checkout, ObjectId};
use crate::{Error, Result};

/// Ignored files and nested repositories are left out.
#[derive(Clone, Debug)]
pub struct Changes {
    pub head: Option<ObjectId>,
    pub(super) files: Vec<ChangedFile>,
    /// Those with uncommitted work, each with the tree of that. A snapshot names it in place of their commit.
    pub(super) submodules: Vec<(String, ObjectId)>,
}

#[derive(Clone, Debug)]
pub(super) struct ChangedFile {
    pub path: Vec<u8>,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Change {
    Edited,
    Deleted,
    Untracked,
}

impl ChangedFile {
    /// From an entry of `git status --porcelain`: two letters, a space and the path.
    fn parse(entry: &[u8]) -> Option<Self> {
        let change = match entry.first_chunk()? {
            b"??" => Change::Untracked,
            b" D" | b"MD" | b"TD" | b"AD" | b"DD" => Change::Deleted,
            _ => Change::Edited,
        };
        Some(Self { path: entry.get(3..)?.to_vec(), change })
    }

    fn name(&self) -> String {
        String::from_utf8_lossy(&self.path).into_owned()
    }
}

impl Changes {
    pub fn is_clean(&self) -> bool {
        self.files.is_empty() && self.submodules.is_empty()
    }

    pub fn untracked(&self) -> Vec<String> {
        self.files
            .iter()
            .filter(|file| file.change == Change::Untracked)
            .map(ChangedFile::name)
            .collect()
    }

    /// Leaves out the untracked files that are among these. One that ends in `/` stands for all in that folder.
    pub fn without(mut self, untracked: &[String]) -> Self {
        let is_listed = |name: String| {
            untracked.iter().any(|it| *it == name || (it.ends_with('/') && name.starts_with(it)))
        };
        self.files.retain(|file| file.change != Change::Untracked || !is_listed(file.name()));
        self
    }
}

impl Checkout {
    pub fn changes(&self) -> Result<Changes> {
        let head = self.head()?;
        let mut files = changed_files(self.status("--untracked-files=all"))?;
        files.retain(|file| !file.path.ends_with(b"/"));
        self.drop_what_only_a_filter_changes(&mut files)?;
        Ok(Changes { head, files, submodules: Vec::new() })
    }

    /// The folders in which git tracks nothing, each with a `/` at its end.
    pub fn untracked_folders(&self) -> Result<Vec<String>> {
        let files = changed_files(self.status("--untracked-files=normal"))?;
        Ok(files.iter().filter(|file| file.path.ends_with(b"/")).map(ChangedFile::name).collect())
    }

    /// The tracked files that git would pass through a filter, as those of Git LFS.
    pub fn filtered_files(&self) -> Result<Vec<String>> {
        match self.overrides.iter().any(|(name, _)| name.starts_with("filter.")) {
            true => self.run(&["ls-files", "-z", "--", ":(exclude,attr:!filter)"]).items(),
            false => Ok(Vec::new()),
        }
    }

    /// The submodules that are checked out.
    pub(super) fn submodules(&self) -> Result<Vec<String>> {
        if !self.root.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let entries = self.run(&["ls-files", "--stage", "-z"]).items()?;
        let paths = entries
            .iter()
            .filter_map(|entry| Some(entry.strip_prefix("160000 ")?.split_once('\t')?.1));
        Ok(paths
            .filter(|path| self.root.join(path).join(".git").exists())
            .map(str::to_owned)
            .collect())
    }

    /// git reads a file again that was written in the index's own second, and without its filter that looks
    /// changed. With a fresh copy of the index, git goes by the file's size and time instead.
    fn drop_what_only_a_filter_changes(&self, files: &mut Vec<ChangedFile>) -> Result<()> {
        let filtered: HashSet<_> =
            if files.is_empty() { Vec::new() } else { self.filtered_files()? }
                .into_iter()
                .collect();
        if !files.iter().any(|file| filtered.contains(&file.name())) {
            return Ok(());
        }
        let (folder, index) =
            (self.git.scratch_folder()?, self.run(&["rev-parse", "--git-path", "index"]).line()?);
        let (index, copy) = (self.root.join(index), folder.path().join("index"));
        let later = SystemTime::now() + Duration::from_secs(2);
        fs::copy(&index, &copy)
            .and_then(|_| fs::File::options().write(true).open(&copy)?.set_modified(later))
            .map_err(|cause| Error::file("copy", &index, cause))?;
        let changed = changed_files(
            self.status("--untracked-files=no").with_variable("GIT_INDEX_FILE", copy),
        )?;
        files.retain(|file| {
            !filtered.contains(&file.name()) || changed.iter().any(|it| it.path == file.path)
        });
        Ok(())
    }

    /// To see whether a submodule is dirty, git would run with that one's own settings.
    fn status(&self, untracked: &str) -> Invocation {
        self.run(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignore-submodules=dirty",
            untracked,
        ])
    }
}

fn changed_files(status: Invocation) -> Result<Vec<ChangedFile>> {
    Ok(status.bytes()?.split(|byte| *byte == 0).filter_map(ChangedFile::parse).collect())
}
