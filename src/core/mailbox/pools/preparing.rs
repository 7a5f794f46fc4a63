//! Between a task's assignment and its wake, the worker looks at the member's folder: to find the commit that
//! the work is counted from, and to put a plan's task on a branch of its own. A transaction runs no program,
//! so this is a stored step, which the next worker takes again if it was broken off.

use std::path::{Path, PathBuf};

use rusqlite::params;

use crate::agents::own_worktree_of;
use crate::git::{Branch, ObjectId};
use crate::mailbox::rows::{Json, first};
use crate::mailbox::{Tx, View};
use crate::model::{Party, PlanSettings, Preparations, TaskRecord, TaskState, Trace, WaitsFor};
use crate::plan::{PlanName, StepId};
use crate::{Alias, MessageId, Result};

pub struct ToPrepare {
    pub record: TaskRecord,
    pub member: Alias,
    pub folder: PathBuf,
    pub step: Option<StepStart>,
}

/// What a plan's task must begin with.
pub struct StepStart {
    pub plan: PlanName,
    pub settings: PlanSettings,
    /// A name that no other assignment has.
    pub branch: Branch,
    /// Whether its member has another task, whose files must stay where they are.
    pub has_other_work: bool,
    /// The work that it comes after.
    pub earlier: Vec<(StepId, Trace)>,
}

impl View<'_> {
    pub fn next_to_prepare(&self) -> Result<Option<ToPrepare>> {
        let sql = "SELECT seq FROM tasks INDEXED BY tasks_to_prepare WHERE waits_for = 'preparation' AND ending IS NULL LIMIT 1";
        let Some(seq) = self.one(sql, [], first)? else { return Ok(None) };
        let record = self.task(seq)?;
        let party = &record.assignment.pin.party;
        Ok(Some(ToPrepare {
            member: self.name_of(party)?,
            folder: self.folder_of(party)?,
            step: self.step_start(&record)?,
            record,
        }))
    }

    pub(super) fn needs_preparation(&self, record: &TaskRecord) -> Result<bool> {
        let brief = &record.task.brief;
        if record.assignment.pin.party.is_remote() {
            return Ok(false);
        }
        let Some((plan, step)) = brief.plan_and_step().filter(|_| brief.review_of.is_none()) else {
            return Ok(brief.gates.is_some());
        };
        Ok(brief.gates.is_some()
            || own_worktree_of(&self.folder_of(&record.assignment.pin.party)?).is_some()
            || !self.traced_before(&plan, step)?.is_empty())
    }

    fn folder_of(&self, party: &Party) -> Result<PathBuf> {
        let session = self.session(&party.key())?;
        Ok(session.as_ref().map_or(Path::new(""), |session| session.work_folder()).to_owned())
    }

    fn step_start(
        &self,
        TaskRecord { task, assignment, .. }: &TaskRecord,
    ) -> Result<Option<StepStart>> {
        let Some((plan, step)) = task.brief.plan_and_step() else { return Ok(None) };
        let id = task.id.short().trim_start_matches(MessageId::PREFIX);
        let branch = format!("{}{step}--{id}-{}", plan.branch_prefix(), assignment.number);
        Ok(Some(StepStart {
            settings: self.plan(&plan)?.settings,
            branch: branch.try_into()?,
            has_other_work: self.has_work_under_way(&assignment.pin.party)?,
            earlier: self.traces_before(&plan, step)?,
            plan,
        }))
    }
}

impl Tx<'_> {
    /// Stores how the preparation of this assignment ended: with the commit that its work is counted from, or with why it failed.
    pub fn end_preparation(
        &self,
        seen: &TaskRecord,
        outcome: Result<(Option<ObjectId>, Preparations)>,
    ) -> Result<()> {
        let is_still_due = |now: &TaskRecord| {
            now.task.state == TaskState::Waiting(WaitsFor::Preparation)
                && (now.assignment.number, &now.assignment.pin)
                    == (seen.assignment.number, &seen.assignment.pin)
        };
        let Some(mut record) = self.task_at(seen.task.seq)?.filter(is_still_due) else {
            return Ok(());
        };
        let (start, preparations) = match outcome {
            Ok(prepared) => prepared,
            // It stays with its member, which would otherwise fail every task of the queue in the same way.
            Err(cause) => return self.withhold(&mut record, WaitsFor::Unprepared, &cause.message),
        };
        let gates = record.task.brief.gates.as_mut().map(|gates| {
            gates.start = start;
            Json(gates)
        });
        if preparations.workplace.is_some() {
            // Its new branch has what has landed so far.
            self.run("DELETE FROM landing_news WHERE party = ?", [&record.assignment.pin.party])?;
        }
        let sql = "UPDATE tasks SET gates = ?, preparations = ? WHERE seq = ?";
        self.run(sql, params![gates, Json(preparations), record.task.seq])?;
        self.release(record)
    }
}
