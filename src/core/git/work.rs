//! A task's work: what its receiver's checkout holds that was not there when the task began.

use std::fs;
use std::path::PathBuf;

use super::{Checkout, Diff, Git, ObjectId, Snapshot, Snapshots};
use crate::mailbox::View;
use crate::model::{Gates, Round, TaskRecord, Terms, Work};
use crate::{Error, MessageId, Project, Result, text};

/// A checkout at one moment.
pub struct Sight {
    checkout: Checkout,
    snapshots: Snapshots,
    pub snapshot: Snapshot,
    pub untracked: Vec<String>,
}

impl Sight {
    /// `leftovers` are untracked files and folders that are no part of the work.
    pub fn take(checkout: &Checkout, leftovers: &[String]) -> Result<Self> {
        let (mut changes, snapshots) =
            (checkout.changes()?.without(leftovers), Snapshots::of(checkout)?);
        for path in checkout.submodules()? {
            let inner =
                Self::take(&Checkout::open(&checkout.git, checkout.root.join(&path))?, &[])?;
            if !inner.uncommitted()?.is_empty() {
                changes.submodules.push((path, inner.snapshot.tree));
            }
        }
        let snapshot = snapshots.take(checkout, &changes)?;
        Ok(Self { checkout: checkout.clone(), snapshots, snapshot, untracked: changes.untracked() })
    }

    /// The commit that the work is compared with. For work that is to land, the diff is then all that would.
    pub fn base(&self, gates: Option<&Gates>) -> Result<Option<ObjectId>> {
        let branch = gates.and_then(|gates| gates.terms.land.as_ref());
        let tip = branch.map(|branch| self.checkout.tip_of(branch)).transpose()?.flatten();
        let start =
            gates.map_or_else(|| self.checkout.main_head(), |gates| Ok(gates.start.clone()))?;
        match tip.or(start).zip(self.snapshot.head.as_ref()) {
            Some((start, head)) => self.checkout.fork_of(&start, head),
            None => Ok(None),
        }
    }

    pub fn diff(&self, base: Option<&ObjectId>) -> Result<Diff> {
        self.snapshots.diff(base, &self.snapshot.tree)
    }

    pub fn uncommitted(&self) -> Result<Vec<String>> {
        self.snapshots.paths_between(self.snapshot.head.as_ref(), &self.snapshot.tree)
    }

    /// Whether it holds only what it started with, or in a linked worktree only what the main checkout has too.
    pub fn has_nothing_of_its_own(&self, start: Option<&ObjectId>) -> Result<bool> {
        let checkout = &self.checkout;
        let main = if Project::root_of(&checkout.root) == checkout.root {
            None
        } else {
            checkout.main_head()?
        };
        let shared = main
            .zip(self.snapshot.head.as_ref())
            .map(|(main, head)| checkout.fork_of(&main, head))
            .transpose()?;
        let trees =
            start.into_iter().chain(shared.iter().flatten()).map(|commit| checkout.tree_of(commit));
        Ok(trees.collect::<Result<Vec<_>>>()?.contains(&self.snapshot.tree))
    }

    /// How it differs from the work that a gate has seen, if it does. `when` ends the sentence.
    pub fn change_from(&self, seen: &Work, when: &str) -> Option<String> {
        match &self.snapshot.head {
            head if *head != seen.commit => Some(format!(
                "the work got a new commit, {}, {when}",
                head.as_ref().map_or("none", ObjectId::short)
            )),
            _ => (self.snapshot.tree != seen.tree)
                .then(|| format!("the work's files changed {when}")),
        }
    }

    /// How the work differs from what this round has seen, if it does. Outside a repository, that is not known.
    pub fn change_since(git: &Git, round: &Round) -> Result<Option<String>> {
        let Some((work, folder)) = round.work.as_ref().zip(round.folder.as_ref()) else {
            return Ok(None);
        };
        let gone = || Error::refused(format!("the repository at {} has gone", folder.display()));
        let checkout = Checkout::find(git, folder)?.filter(|_| folder.is_dir()).ok_or_else(gone)?;
        Ok(Self::take(&checkout, &round.leftovers)?
            .change_from(work, "after its gates had seen it"))
    }
}

impl Checkout {
    /// The commit that a new task's work will be counted from. What a worktree has committed of its own
    /// would land too, so for a task that is to land, that is counted in.
    pub fn start_of_work(&self, terms: &Terms) -> Result<Option<ObjectId>> {
        let head = self.head()?;
        let main = if terms.land.is_some() { self.main_head()? } else { None };
        match head.as_ref().zip(main.as_ref()) {
            Some((head, main)) => self.fork_of(head, main),
            None => Ok(head),
        }
    }
}

/// Where the diff of a task's work is to be had.
#[derive(Debug)]
pub enum WorkDiff {
    /// As the gates of this round saw it.
    Stored { round: u32, file: PathBuf },
    /// As it stands in this folder.
    Present { folder: PathBuf, gates: Option<Box<Gates>>, leftovers: Vec<String> },
}

impl WorkDiff {
    /// `id` is the task's or its review's. A task that is with its receiver shows the work as it stands.
    pub fn of(view: &View, id: &MessageId) -> Result<(MessageId, Self)> {
        let record = view.subject_of(id)?;
        let stored = |round: &Round| {
            let file = view.file_of(&round.work.as_ref()?.diff);
            Some(Self::Stored { round: round.number, file })
        };
        let seen = match record.task.state.is_open() {
            true => record.open_round().and_then(stored),
            false => record.rounds.iter().rev().find_map(stored),
        };
        Ok((record.task.id.clone(), seen.map_or_else(|| Self::present(view, record), Ok)?))
    }

    fn present(view: &View, record: TaskRecord) -> Result<Self> {
        let session = view.session(&record.assignment.pin.party.key())?;
        Ok(Self::Present {
            folder: session.map(|session| session.work_folder().to_owned()).unwrap_or_default(),
            leftovers: record
                .rounds
                .last()
                .map(|round| round.leftovers.clone())
                .unwrap_or_default(),
            gates: record.task.brief.gates.map(Box::new),
        })
    }

    /// `None` for the work as it stands.
    pub fn round(&self) -> Option<u32> {
        match self {
            Self::Stored { round, .. } => Some(*round),
            Self::Present { .. } => None,
        }
    }

    /// Whose view of the work it is, in words for people.
    pub fn origin(&self) -> String {
        match self {
            Self::Stored { round, .. } => format!("as the gates saw it in round {round}"),
            Self::Present { folder, .. } => {
                format!("as it stands in {}", text::one_line(&folder.to_string_lossy()))
            }
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        match self {
            Self::Stored { file, .. } => {
                fs::read(file).map_err(|cause| Error::file("read", file, cause))
            }
            Self::Present { folder, gates, leftovers } => {
                let checkout = Checkout::find(&Git::default(), folder)?.ok_or_else(|| {
                    Error::refused("its receiver works in no Git repository, so there is no diff. `courier status ID` shows its result.")
                })?;
                let sight = Sight::take(&checkout, leftovers)?;
                Ok(sight.diff(sight.base(gates.as_deref())?.as_ref())?.patch)
            }
        }
    }
}
