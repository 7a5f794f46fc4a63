//! The operator's orders to a plan.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::mailbox::endings::Conclusion;
use crate::mailbox::rows::first;
use crate::mailbox::{Tx, View};
use crate::model::{
    Actor, Ending, Party, PlanRecord, PlanState, Round, StepRecord, StepState, TaskSeq, WaitsFor,
};
use crate::plan::{PlanName, StepId};
use crate::{Error, RequestKey, Result, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanOrder {
    Pause,
    Resume,
    Cancel,
    /// Gives a step that has failed a new task.
    Retry(StepId),
}

impl View<'_> {
    /// Refuses an order that makes no sense now. A command asks this before it starts the plan's agents.
    pub fn check_order(&self, name: &PlanName, order: &PlanOrder) -> Result<PlanRecord> {
        let plan = self.plan(name)?;
        let objection = match (order, plan.state) {
            (PlanOrder::Resume | PlanOrder::Retry(_), PlanState::Cancelled) => {
                "`courier plan start` with its file goes on where it stood"
            }
            (PlanOrder::Retry(step), _) => return self.check_retry(name, step).map(|()| plan),
            (PlanOrder::Resume, PlanState::Paused) if plan.is_out_of_tokens() => {
                "It has used its `max_tokens`. Raise that in its file, and run `courier plan start` again"
            }
            (_, PlanState::Running | PlanState::Paused)
            | (PlanOrder::Cancel, PlanState::Cancelled) => return Ok(plan),
            (_, PlanState::Failed) => {
                "`courier plan retry` gives a task that has failed another try"
            }
            _ => "Nothing of it runs",
        };
        Err(Error::refused(format!("`{name}` is {}. {objection}.", plan.state)))
    }

    fn check_retry(&self, plan: &PlanName, id: &StepId) -> Result<()> {
        match self.find_step(plan, id)? {
            Some(step) if step.state == StepState::Failed => Ok(()),
            Some(step) => Err(Error::refused(format!(
                "`{id}` is {}, and only a task that has failed can be retried. `courier plan status {plan}` shows them.",
                step.state
            ))),
            None => {
                let suggestion = text::suggestion(
                    id.as_str(),
                    self.steps_of(plan)?.iter().map(|it| it.step.id.as_str()),
                );
                Err(Error::not_found(format!(
                    "`{plan}` has no task `{id}`.{suggestion} `courier plan status {plan}` shows them."
                )))
            }
        }
    }

    /// The open tasks of its steps, oldest first. With a cause, only those that wait for it.
    fn tasks_of_steps(&self, plan: &PlanName, cause: Option<WaitsFor>) -> Result<Vec<TaskSeq>> {
        let sql = "SELECT t.seq FROM steps s INDEXED BY steps_by_state CROSS JOIN tasks t ON t.id = s.task
                   WHERE plan = ?1 AND state = 'open' AND (?2 IS NULL OR waits_for = ?2) ORDER BY t.seq";
        self.all(sql, params![plan, cause], first)
    }
}

impl Tx<'_> {
    pub fn steer_plan(&self, key: &RequestKey, name: &PlanName, order: &PlanOrder) -> Result<()> {
        self.once(key, "plan", || {
            let (mut plan, actor) =
                (self.check_order(name, order)?, Actor::Party(&Party::Operator));
            match order {
                PlanOrder::Pause => self.pause(&mut plan, actor),
                PlanOrder::Resume => self.go_on(&mut plan, actor),
                PlanOrder::Cancel => self.cancel_plan(&mut plan, actor),
                PlanOrder::Retry(step) => self.retry_step(&mut plan, step, actor),
            }
        })
    }

    pub(super) fn pause(&self, plan: &mut PlanRecord, actor: Actor) -> Result<()> {
        let why = if plan.is_out_of_tokens() { ", since it has used its max_tokens" } else { "" };
        self.set_plan_state(plan, PlanState::Paused, actor, why)?;
        self.tasks_of_steps(&plan.name, Some(WaitsFor::Member))?
            .into_iter()
            .try_for_each(|task| self.admit(task))
    }

    /// Opens the plan again, and gives out all that is ready. One that has no tokens left stays paused.
    pub(super) fn go_on(&self, plan: &mut PlanRecord, actor: Actor) -> Result<()> {
        let ready = self.ready_steps(plan)?;
        let is_news = plan.state.is_open() && actor != Actor::Party(&plan.starter.party);
        if ready.is_empty() && self.end_if_still(plan)? {
            let last = self.one(
                "SELECT seq FROM tasks WHERE tag = ? ORDER BY seq DESC LIMIT 1",
                [&plan.name],
                first,
            )?;
            return last
                .filter(|_| is_news)
                .map_or(Ok(()), |seq| self.tell_starter(plan, &self.task(seq)?));
        }
        if plan.is_out_of_tokens() {
            self.pause(plan, actor)?;
        } else {
            self.set_plan_state(plan, PlanState::Running, actor, "")?;
            self.tasks_of_steps(&plan.name, Some(WaitsFor::Pause))?
                .into_iter()
                .try_for_each(|task| self.admit(task))?;
        }
        self.open_steps(plan, ready)
    }

    fn ready_steps(&self, plan: &PlanRecord) -> Result<Vec<StepId>> {
        let sql = "SELECT id FROM steps WHERE plan = ? AND state = 'waiting' AND awaits = 0 ORDER BY position";
        self.all(sql, [&plan.name], first)
    }

    /// A task whose branch is being moved at this moment is left to land.
    pub(in crate::mailbox) fn cancel_plan(
        &self,
        plan: &mut PlanRecord,
        actor: Actor,
    ) -> Result<()> {
        self.set_plan_state(plan, PlanState::Cancelled, actor, "")?;
        let mut last = None;
        for seq in self.tasks_of_steps(&plan.name, None)? {
            let mut record = self.task(seq)?;
            if !record.open_round().is_some_and(Round::is_moving_its_branch) {
                self.end_early(
                    &mut record,
                    Conclusion::because(Ending::Cancelled, "its plan was cancelled"),
                    actor,
                )?;
                last = Some(record);
            }
        }
        last.map_or(Ok(()), |last| self.tell_starter(plan, &last))
    }

    /// A plan that the operator has paused stays so.
    fn retry_step(&self, plan: &mut PlanRecord, id: &StepId, actor: Actor) -> Result<()> {
        self.find_step(&plan.name, id)?.iter().try_for_each(|step| self.forget_failure(step))?;
        self.run("UPDATE steps SET state = 'waiting', task = NULL, outcome = NULL WHERE plan = ? AND id = ?", params![plan.name, id])?;
        self.record_plan(plan, actor, &format!("{id} is retried"))?;
        match plan.state {
            PlanState::Paused => self.open_steps(plan, self.ready_steps(plan)?),
            _ => self.go_on(plan, actor),
        }
    }

    /// The operator has dealt with it, so it no longer needs attention.
    pub(super) fn forget_failure(&self, step: &StepRecord) -> Result<()> {
        self.run(
            "DELETE FROM failures WHERE task = (SELECT seq FROM tasks WHERE id = ?)",
            [&step.task],
        )
        .map(drop)
    }
}
