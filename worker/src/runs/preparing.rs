//! Making a member's folder ready for its task. In a worktree of Courier's, a plan's task gets a branch that contains
//! what it comes after. Any other checkout is left as it is, and its agent is told what it lacks.

use std::path::Path;

use courier_core::agents::{aside_folder_of, own_worktree_of};
use courier_core::git::{Checkout, Git, KeptWork, Merge, ObjectId};
use courier_core::mailbox::{StepStart, ToPrepare};
use courier_core::model::{Gates, Preparations, Trace, Workplace};
use courier_core::plan::StepId;
use courier_core::{Error, Project, Result};

use crate::ops::gates::start_in;
use crate::programs;
use crate::runtime::Worker;

/// How many commits a member is told to merge. A longer list would be of no use to it.
const NAMED: usize = 20;

/// Returns the commit that the work is counted from too. It blocks, and can be repeated.
pub fn prepare(worker: &Worker, due: &ToPrepare) -> Result<(Option<ObjectId>, Preparations)> {
    let gates = due.record.task.brief.gates.as_ref();
    let search_path = due
        .step
        .as_ref()
        .map(|step| &step.settings.search_path)
        .or(gates.map(|gates| &gates.search_path));
    let git = programs::git(worker, search_path.cloned().flatten());
    let start = gates
        .map(|gates| start_in(&git, &due.folder, &gates.terms, &due.member))
        .transpose()?
        .flatten();
    let (Some(step), Some(checkout)) = (&due.step, Checkout::find(&git, &due.folder)?) else {
        return Ok((start, Preparations::default()));
    };
    let place = Place { git, checkout, step, gates };
    let root = place.checkout.root();
    if step.has_other_work || own_worktree_of(root).as_deref() != Some(root) {
        return Ok((
            start,
            Preparations { workplace: None, remark: ask_to_merge(&place.lacking()?) },
        ));
    }
    let (start, work, remark) = place.beginning(due.record.task.preparations.workplace.as_ref())?;
    let left = place.checkout.switch(&step.branch, &work, &aside_folder_of(root, &step.branch))?;
    if let Some((left, landing)) = left.zip(gates.and_then(|gates| gates.terms.land.as_ref()))
        && left.as_str().starts_with(&step.plan.branch_prefix())
        && !worker.read(|view| view.is_a_steps_trace(&step.plan, &left))?
    {
        place.checkout.delete_if_landed(&left, landing)?;
    }
    let workplace =
        Workplace { folder: place.checkout.root().to_owned(), branch: step.branch.clone() };
    Ok((start, Preparations { workplace: Some(workplace), remark }))
}

struct Place<'a> {
    git: Git,
    checkout: Checkout,
    step: &'a StepStart,
    gates: Option<&'a Gates>,
}

impl Place<'_> {
    /// The commit that the work is counted from, what to check out, and what to tell the member.
    /// `former` is where an earlier member has worked on the task.
    fn beginning(
        &self,
        former: Option<&Workplace>,
    ) -> Result<(Option<ObjectId>, KeptWork, Option<String>)> {
        if let Some(work) = former.map(|former| self.work_at(former)).transpose()?.flatten() {
            let remark = ["All that was done for it is now in your folder.".to_owned()].into_iter();
            let remark: Vec<_> =
                remark.chain(ask_to_merge(&self.lacking_in(Some(&work.committed))?)).collect();
            return Ok((
                self.gates.and_then(|gates| gates.start.clone()),
                work,
                Some(remark.join(" ")),
            ));
        }
        let (mut start, mut conflicting) = (self.base()?, Vec::new());
        for (id, commit) in self.lacking_in(Some(&start))? {
            match self.merged(&start, &commit, &id)? {
                Some(merged) => start = merged,
                None => conflicting.push((id, commit)),
            }
        }
        Ok((
            Some(start.clone()),
            KeptWork { committed: start.clone(), whole: start },
            ask_to_merge(&conflicting),
        ))
    }

    /// The branch that the task is to land on or, if there is none yet, what is checked out where the plan was started.
    fn base(&self) -> Result<ObjectId> {
        let landing = self.gates.and_then(|gates| gates.terms.land.as_ref());
        if let Some(tip) = landing.map(|branch| self.checkout.tip_of(branch)).transpose()?.flatten()
        {
            return Ok(tip);
        }
        let head = match self.sibling_at(&self.step.settings.folder)? {
            Some(origin) => origin.head()?,
            None => self.checkout.main_head()?,
        };
        head.ok_or_else(|| Error::refused("the repository has no commit to begin from"))
    }

    /// `None` if they conflict.
    fn merged(
        &self,
        start: &ObjectId,
        commit: &ObjectId,
        step: &StepId,
    ) -> Result<Option<ObjectId>> {
        if self.checkout.contains(start, commit)? {
            return Ok(Some(start.clone()));
        }
        if self.checkout.contains(commit, start)? {
            return Ok(Some(commit.clone()));
        }
        let Merge::Clean(tree) = self.checkout.merge(start, commit)? else { return Ok(None) };
        self.checkout
            .commit_merge(&tree, [start, commit], &format!("Begin with the work of {step}"))
            .map(Some)
    }

    fn lacking(&self) -> Result<Vec<(StepId, ObjectId)>> {
        self.lacking_in(self.checkout.head()?.as_ref())
    }

    /// The earlier steps' work that this repository has, and that commit does not.
    fn lacking_in(&self, tip: Option<&ObjectId>) -> Result<Vec<(StepId, ObjectId)>> {
        let mut lacking = Vec::new();
        for (id, trace) in &self.step.earlier {
            let commit = match trace {
                Trace::Branch(workplace) => self.commit_of(id, workplace)?,
                Trace::Landed(commit) | Trace::Commit(commit) => {
                    self.checkout.has_commit(commit)?.then(|| commit.clone())
                }
            };
            if let Some(commit) = commit
                && !tip.map_or(Ok(false), |tip| self.checkout.contains(tip, &commit))?
            {
                lacking.push((id.clone(), commit));
            }
        }
        Ok(lacking)
    }

    /// Until its worktree is switched for another task, the work is whatever that holds.
    fn work_at(&self, Workplace { folder, branch }: &Workplace) -> Result<Option<KeptWork>> {
        match self.sibling_at(folder)? {
            Some(there) if there.tasks_branch()?.as_ref() == Some(branch) => {
                there.keep_work().map(Some)
            }
            _ => self.checkout.work_on(branch),
        }
    }

    /// A commit of an earlier step's work that another can build on.
    fn commit_of(&self, step: &StepId, workplace: &Workplace) -> Result<Option<ObjectId>> {
        let Some(work) = self.work_at(workplace)? else { return Ok(None) };
        if work.whole != work.committed && self.checkout.has_unfiltered_files(&work)? {
            return Err(Error::refused(format!(
                "`{step}` has left files uncommitted that need a git filter, which Courier does not run. Commit them on `{}`",
                workplace.branch
            )));
        }
        Ok(Some(work.whole))
    }

    /// `None` unless the folder is still there, and is in the member's repository.
    fn sibling_at(&self, folder: &Path) -> Result<Option<Checkout>> {
        let is_sibling =
            folder.is_dir() && Project::of(folder) == Project::of(self.checkout.root());
        if is_sibling { Checkout::find(&self.git, folder) } else { Ok(None) }
    }
}

fn ask_to_merge(lacking: &[(StepId, ObjectId)]) -> Option<String> {
    let named: Vec<_> = lacking
        .iter()
        .rev()
        .take(NAMED)
        .map(|(step, commit)| format!("{} ({step})", commit.short()))
        .collect();
    (!named.is_empty()).then(|| {
        format!(
            "Your checkout lacks work that this task comes after. First merge: {}.",
            named.join(", ")
        )
    })
}
