//! A step's life: it gets a task when it is ready, and keeps that task's outcome.

use rusqlite::params;

use crate::mailbox::Tx;
use crate::mailbox::rows::{Json, first};
use crate::model::{
    Actor, Brief, Ending, Gates, NoticeKind, Party, PlanRecord, PlanState, Preparations,
    StepOutcome, StepRecord, StepState, Task, TaskKind, TaskRecord, Trace, WakeOptions,
};
use crate::plan::{Step, StepId};
use crate::{MessageId, Result, limits, text};

/// How much a step keeps of why it failed.
const REASON_CHARS: usize = 500;

impl Tx<'_> {
    /// Gives a task to each of these steps that waits for nothing more.
    pub(super) fn open_steps(&self, plan: &PlanRecord, ids: Vec<StepId>) -> Result<()> {
        for id in ids {
            let Some(StepRecord { step, .. }) = self.find_step(&plan.name, &id)? else { continue };
            let (to, task) = (self.address_in_plan(&step.to)?, MessageId::generate());
            self.run("UPDATE steps SET state = 'open', task = ?, outcome = NULL WHERE plan = ? AND id = ?", params![task, plan.name, id])?;
            let waking = (Some(WakeOptions::with_priority(false)), u32::MAX);
            self.store_task(task, &self.brief_for(plan, step)?, &to, waking, Actor::Worker)?;
        }
        Ok(())
    }

    fn brief_for(
        &self,
        plan: &PlanRecord,
        Step { id, after, terms, body, .. }: Step,
    ) -> Result<Brief> {
        let mut inputs = Vec::new();
        for earlier in after.iter().take(limits::LIST_ITEMS) {
            let sql = "SELECT t.id FROM steps s CROSS JOIN tasks t ON t.id = s.task WHERE s.plan = ? AND s.id = ?";
            inputs.extend(self.one::<MessageId>(sql, params![plan.name, earlier], first)?);
        }
        let reviewer =
            terms.review.as_ref().map(|alias| self.address_in_plan(alias)).transpose()?;
        let gates = Gates {
            terms,
            reviewer: reviewer.map(|address| address.pin.party),
            config: plan.settings.config.clone(),
            search_path: plan.settings.search_path.clone(),
            ..Gates::default()
        };
        Ok(Brief {
            kind: TaskKind::Task,
            sender: plan.starter.clone(),
            tag: Some(plan.name.tag()?),
            reply_to: None,
            thread: None,
            hop: 1,
            deadline: None,
            after: inputs,
            wants_ack: false,
            batch: None,
            gates: Some(gates).filter(|gates| !gates.terms.is_empty()),
            review_of: None,
            step: Some(id),
            attachments: Vec::new(),
            body,
        })
    }

    /// A step's task has been resent. The step goes on with the new one, which takes over the old one's branch.
    pub(in crate::mailbox) fn pass_step(&self, old: &Task, new: &MessageId) -> Result<()> {
        let Some((plan, step)) =
            old.brief.plan_and_step().filter(|_| old.brief.review_of.is_none())
        else {
            return Ok(());
        };
        let preparations =
            Preparations { workplace: old.preparations.workplace.clone(), remark: None };
        self.run(
            "UPDATE tasks SET preparations = ? WHERE id = ?",
            params![Json(preparations), new],
        )?;
        self.run("UPDATE steps SET task = ? WHERE plan = ? AND id = ?", params![new, plan, step])
            .map(drop)
    }

    /// Does nothing unless the task that has ended is a step's present one. A failure holds back only what comes after it.
    pub(in crate::mailbox) fn end_step(&self, ended: &TaskRecord) -> Result<()> {
        let Some((name, id)) = ended.task.brief.plan_and_step() else { return Ok(()) };
        let mut plan = self.plan(&name)?;
        let state = match (ended.state().ending(), plan.state) {
            (Some(Ending::Completed), _) => StepState::Completed,
            (Some(Ending::Cancelled), PlanState::Cancelled) => StepState::Cancelled,
            _ => StepState::Failed,
        };
        let sql = "UPDATE steps SET state = ?, outcome = ? WHERE plan = ? AND id = ? AND task = ?";
        if self
            .run(sql, params![state, Json(self.outcome_of_step(ended)?), name, id, ended.task.id])?
            == 0
        {
            return Ok(());
        }
        if state == StepState::Completed {
            let sql = "UPDATE steps SET awaits = awaits - 1
                       WHERE plan = ?1 AND id IN (SELECT follower FROM step_order WHERE plan = ?1 AND earlier = ?2)
                       RETURNING position, id, awaits = 0 AND state = 'waiting'";
            let mut followers: Vec<(usize, StepId, bool)> =
                self.all(sql, params![name, id], |row| row.try_into())?;
            followers.retain(|(.., is_ready)| *is_ready && plan.state.is_open());
            followers.sort();
            self.open_steps(&plan, followers.into_iter().map(|(_, id, _)| id).collect())?;
        }
        if plan.state.is_open() && self.end_if_still(&mut plan)? {
            self.tell_starter(&plan, ended)?;
        }
        Ok(())
    }

    fn outcome_of_step(&self, ended: &TaskRecord) -> Result<StepOutcome> {
        let TaskRecord { task, assignment, rounds, .. } = ended;
        let (party, end) = (&assignment.pin.party, task.state.end());
        let is_completed = ended.state().ending() == Some(Ending::Completed);
        let reason = end
            .and_then(|end| end.reason.as_ref())
            .or(assignment.report.as_ref().map(|report| &report.text));
        let checked = rounds
            .last()
            .and_then(|round| round.work.as_ref())
            .filter(|work| work.commit != work.base);
        let trace = (ended.landed().cloned().map(Trace::Landed))
            .or_else(|| task.preparations.workplace.clone().map(Trace::Branch))
            .or_else(|| checked?.commit.clone().map(Trace::Commit));
        let before = task
            .brief
            .plan_and_step()
            .filter(|_| trace.is_none())
            .map(|(plan, step)| self.traced_before(&plan, step));
        Ok(StepOutcome {
            stands_for: before.transpose()?.into_iter().flatten().collect(),
            member: self.label_of(party)?.map(|alias| (alias, party.key().harness)),
            reason: reason
                .filter(|_| !is_completed)
                .map(|reason| text::brief_chars(reason, REASON_CHARS)),
            rounds: rounds.last().map_or(0, |round| round.number),
            seconds: self.began_at(task.seq)?.map(|began| self.now.seconds_since(began)),
            trace: trace.filter(|_| is_completed),
        })
    }

    /// Ends the plan if none of its steps has a task. Returns whether it has done so.
    pub(super) fn end_if_still(&self, plan: &mut PlanRecord) -> Result<bool> {
        let has = |state: StepState| {
            self.exists(
                "SELECT 1 FROM steps INDEXED BY steps_by_state WHERE plan = ? AND state = ?",
                params![plan.name, state],
            )
        };
        if has(StepState::Open)? {
            return Ok(false);
        }
        let state = if has(StepState::Failed)? { PlanState::Failed } else { PlanState::Completed };
        self.set_plan_state(plan, state, Actor::Worker, "").map(|()| true)
    }

    /// Counts a task's new tokens for its step and its plan, and pauses a plan that has used up its own.
    pub(in crate::mailbox) fn charge_plan(&self, task: &TaskRecord, tokens: u64) -> Result<()> {
        let Some((name, step)) = task.task.brief.plan_and_step() else { return Ok(()) };
        let tokens = tokens.min(u32::MAX.into());
        self.run(
            "UPDATE steps SET tokens = tokens + ? WHERE plan = ? AND id = ?",
            params![tokens, name, step],
        )?;
        self.run("UPDATE plans SET tokens = tokens + ? WHERE name = ?", params![tokens, name])?;
        let mut plan = self.plan(&name)?;
        if plan.state == PlanState::Running && plan.is_out_of_tokens() {
            self.pause(&mut plan, Actor::Worker)?;
            self.tell_starter(&plan, task)?;
        }
        Ok(())
    }

    /// The one notice that a plan's starter gets. Hooks pass it on with their own authority, so it holds no agent's words.
    pub(super) fn tell_starter(&self, plan: &PlanRecord, last: &TaskRecord) -> Result<()> {
        let Some(starter) = self.heir_of(&plan.starter.party)? else { return Ok(()) };
        let steps = self.steps_of(&plan.name)?;
        let done = steps.iter().filter(|step| step.state == StepState::Completed).count();
        let failed = steps.iter().filter(|step| step.state == StepState::Failed);
        let failed: Vec<_> = failed
            .filter_map(|it| Some(format!("{} ({})", it.step.id, it.task.as_ref()?.short())))
            .collect();
        let advice = match plan.state {
            PlanState::Paused => {
                " It has used its `max_tokens`. Tell the user, or raise that and start it again."
                    .to_owned()
            }
            PlanState::Failed => format!(
                " Failed: {}. courier_get_message_status says why. `courier plan retry {} TASK` goes on.",
                text::listed(&failed),
                plan.name
            ),
            _ => String::new(),
        };
        let text = format!(
            "Your plan `{}` is {}: {done} of {} tasks are done.{advice}",
            plan.name,
            plan.state,
            steps.len()
        );
        self.write_notice(NoticeKind::Plan, last, (&starter, &Party::Operator), &text)
    }
}
