//! What follows from each thing that the worker finds at a gate.

use super::gates_of;
use crate::git::ObjectId;
use crate::mailbox::{Staged, Tx};
use crate::model::{
    CheckOutcome, CheckRun, EventKind, GateStep, Party, Round, TaskRecord, TaskSeq, Work,
};
use crate::wire::Status;
use crate::{Result, text};

/// The step that a finding is about. If the task has left it meanwhile, the finding is dropped.
#[derive(Clone, Debug, PartialEq)]
pub struct GatePlace {
    pub task: TaskSeq,
    pub round: usize,
    pub step: GateStep,
}

impl GatePlace {
    /// `None` unless the worker is the task's next mover.
    pub fn of(record: &TaskRecord) -> Option<Self> {
        let round = record.rounds.last().filter(|round| round.is_for_worker())?;
        Some(Self { task: record.task.seq, round: round.index, step: round.step()?.clone() })
    }
}

/// A [`CheckRun`] whose log has yet to be put in place.
#[derive(Debug)]
pub struct NewCheckRun {
    pub run: CheckRun,
    pub log: Staged,
    /// It is the run of `[checks] setup`, which failed.
    pub is_setup: bool,
}

/// A [`Work`] whose diff has yet to be put in place.
#[derive(Debug)]
pub struct NewWork {
    pub work: Work,
    pub diff: Staged,
}

#[derive(Debug, Default)]
pub struct Examined {
    pub work: Option<NewWork>,
    /// Why the work cannot land as it is.
    pub flaw: Option<String>,
    pub check: Option<NewCheckRun>,
    /// The untracked files and folders that this run of the check has made.
    pub leftovers: Vec<String>,
    /// How the work changed while it was checked.
    pub change: Option<String>,
}

#[derive(Debug)]
pub enum StepResult {
    /// The intent: the check, or the merge, is about to begin.
    Beginning,
    /// The worker that began the step has ended.
    Interrupted,
    /// Something other than the work is at fault.
    Trouble(String),
    Examined(Box<Examined>),
    /// The work is still what the reviewer saw.
    Unchanged,
    Changed(String),
    /// It conflicts with the branch, or would bring nothing to it.
    CannotLand(String),
    /// `to` is the work merged with `from`, at which the branch was.
    Merged {
        from: Option<ObjectId>,
        to: ObjectId,
        check: Option<Box<NewCheckRun>>,
    },
    BranchHasMoved,
    /// The branch has the commit. The listeners are to be given the news.
    Landed {
        commit: ObjectId,
        listeners: Vec<Party>,
        news: String,
    },
}

impl Tx<'_> {
    /// Returns the task as it has become, or `None` if it had left that place.
    pub fn advance_gate(&self, place: &GatePlace, result: StepResult) -> Result<Option<Status>> {
        let is_there = |record: &TaskRecord| GatePlace::of(record).as_ref() == Some(place);
        let Some(mut record) = self.task_at(place.task)?.filter(is_there) else { return Ok(None) };
        let Some(round) = record.open_round().cloned() else { return Ok(None) };
        self.apply_result(&mut record, round, result)?;
        self.task_status(place.task).map(Some)
    }

    fn apply_result(
        &self,
        record: &mut TaskRecord,
        round: Round,
        result: StepResult,
    ) -> Result<()> {
        let is_checking = matches!(round.step(), Some(GateStep::Reported | GateStep::Checking));
        match result {
            StepResult::Beginning if is_checking => self.begin_check(record, round),
            StepResult::Beginning => self.begin_landing(record, round),
            StepResult::Interrupted => {
                let step = if is_checking { GateStep::Reported } else { GateStep::ReadyToLand };
                self.repeat(record, round, step, "the worker ended in the middle of them")
            }
            StepResult::Trouble(detail) => self.block(record, round, detail),
            StepResult::Examined(examined) => self.judge_work(record, round, *examined),
            StepResult::Unchanged => self.land_or_pass(record, round),
            StepResult::Changed(reason) => self.void(record, round, reason),
            StepResult::CannotLand(reason) => self.fail(record, round, reason),
            StepResult::Merged { from, to, check } => {
                self.judge_merge(record, round, GateStep::Moving { from, to }, check)
            }
            StepResult::BranchHasMoved => self.repeat(
                record,
                round,
                GateStep::ReadyToLand,
                "the branch moved while the merge was checked",
            ),
            StepResult::Landed { commit, listeners, news } => {
                self.record_gate(
                    EventKind::Landed,
                    record,
                    &format!("on {} as {commit}", branch_of(record)?),
                )?;
                listeners.iter().try_for_each(|party| self.tell_of_landing(party, &news))?;
                self.pass(record, round, Some(commit))
            }
        }
    }

    fn begin_check(&self, record: &mut TaskRecord, round: Round) -> Result<()> {
        if let Some(command) = &gates_of(record)?.terms.check {
            self.record_gate(EventKind::CheckStarted, record, command)?;
        }
        self.go_to(record, round, GateStep::Checking)
    }

    fn begin_landing(&self, record: &mut TaskRecord, round: Round) -> Result<()> {
        self.record_gate(EventKind::MergeStarted, record, &format!("with {}", branch_of(record)?))?;
        self.go_to(record, round, GateStep::Merging)
    }

    fn judge_work(
        &self,
        record: &mut TaskRecord,
        mut round: Round,
        examined: Examined,
    ) -> Result<()> {
        let Examined { work, flaw, check, leftovers, change } = examined;
        round.leftovers.extend(leftovers);
        round.work = work.map(|new| self.keep(vec![new.diff]).map(|_| new.work)).transpose()?;
        round.check = check.map(|new| self.keep_run(record, new)).transpose()?;
        let objection =
            round.check.as_ref().map(|run| objection_to(record, run, CheckOf::Work)).transpose()?;
        match (flaw, change, objection.flatten()) {
            (Some(flaw), ..) => self.fail(record, round, flaw),
            (_, _, Some(Objection::ForOperator(detail))) => self.block(record, round, detail),
            (_, Some(change), _) => self.void(record, round, change),
            (_, _, Some(Objection::ForAuthor(reason))) => self.fail(record, round, reason),
            _ if gates_of(record)?.reviewer.is_some() => self.request_review(record, round),
            _ => self.land_or_pass(record, round),
        }
    }

    fn land_or_pass(&self, record: &mut TaskRecord, round: Round) -> Result<()> {
        match gates_of(record)?.terms.land {
            Some(_) => self.go_to(record, round, GateStep::ReadyToLand),
            None => self.pass(record, round, None),
        }
    }

    /// This is the one way to [`GateStep::Moving`]. It also shows that the task is still wanted.
    fn judge_merge(
        &self,
        record: &mut TaskRecord,
        mut round: Round,
        moving: GateStep,
        check: Option<Box<NewCheckRun>>,
    ) -> Result<()> {
        let subject = if check.as_ref().is_some_and(|new| new.is_setup) {
            CheckOf::Setup
        } else {
            CheckOf::Merge
        };
        round.merged_check = check.map(|new| self.keep_run(record, *new)).transpose()?;
        let objection = round
            .merged_check
            .as_ref()
            .map(|run| objection_to(record, run, subject))
            .transpose()?;
        match objection.flatten() {
            Some(Objection::ForOperator(detail)) => self.block(record, round, detail),
            Some(Objection::ForAuthor(reason)) => self.fail(record, round, reason),
            None if record.task.brief.deadline.is_some_and(|deadline| deadline <= self.now) => {
                self.store_round(record, round)?;
                self.expire_task(record.task.seq)
            }
            None => self.go_to(record, round, moving),
        }
    }

    fn keep_run(&self, record: &TaskRecord, new: NewCheckRun) -> Result<CheckRun> {
        self.keep(vec![new.log])?;
        match new.run.outcome {
            CheckOutcome::Passed => {
                self.record_gate(EventKind::CheckPassed, record, &new.run.describe())?
            }
            CheckOutcome::Failed => {
                self.record_gate(EventKind::CheckFailed, record, &new.run.describe())?
            }
            CheckOutcome::CouldNotRun => {}
        }
        Ok(new.run)
    }
}

#[derive(Clone, Copy)]
enum CheckOf {
    Work,
    Merge,
    Setup,
}

enum Objection {
    ForAuthor(String),
    ForOperator(String),
}

/// `None` if the run passed.
fn objection_to(
    record: &TaskRecord,
    run: &CheckRun,
    subject: CheckOf,
) -> Result<Option<Objection>> {
    let command =
        text::brief_chars(gates_of(record)?.terms.check.as_deref().unwrap_or_default(), 200);
    let what = match subject {
        CheckOf::Work => format!("the check `{command}`"),
        CheckOf::Merge => format!(
            "on the work as merged with `{}` in a fresh checkout, the check `{command}`",
            branch_of(record)?
        ),
        CheckOf::Setup => "[checks] setup failed, so the check".to_owned(),
    };
    let how = run.describe();
    Ok(match run.outcome {
        CheckOutcome::Passed => None,
        CheckOutcome::Failed if run.tail.is_empty() => {
            Some(Objection::ForAuthor(format!("{what} {how}, and printed nothing.")))
        }
        CheckOutcome::Failed => {
            Some(Objection::ForAuthor(format!("{what} {how}.\nIts log ends:\n{}", run.tail)))
        }
        CheckOutcome::CouldNotRun => {
            let last_line =
                text::brief_chars(run.tail.lines().last().unwrap_or("it printed nothing"), 300);
            Some(Objection::ForOperator(format!("{what} {how}: {last_line}")))
        }
    })
}

fn branch_of(record: &TaskRecord) -> Result<&str> {
    Ok(gates_of(record)?.terms.land.as_ref().map_or("", |branch| branch.as_str()))
}
