//! Storing a plan, all of it or nothing. One that was started before goes on where it stood.

use std::collections::BTreeSet;

use rusqlite::params;

use super::Edits;
use crate::mailbox::Tx;
use crate::mailbox::endings::Conclusion;
use crate::mailbox::rows::Json;
use crate::model::{Actor, Caller, Ending, Party, PlanRecord, PlanSettings, StepState};
use crate::plan::{self, Comment, Entry, Plan};
use crate::{RequestKey, Result};

pub struct NewPlan {
    pub plan: Plan,
    pub starter: Caller,
    /// Whether an agent asks for it, by a tool or from its shell.
    pub is_from_agent: bool,
    /// Its pools and agents are filled in from the plan.
    pub settings: PlanSettings,
}

impl Tx<'_> {
    pub fn start_plan(&self, key: &RequestKey, new: NewPlan) -> Result<()> {
        self.once(key, "plan start", || {
            let (mistakes, edits) = self.check_plan(&new)?;
            plan::refuse(&Comment::sorted(mistakes))?;
            let former = self.find_plan(&new.plan.name)?;
            let mut record = self.store_plan(&new, former)?;
            let actor = Actor::Party(&new.starter.party);
            if let Some(edits) = &edits {
                self.withdraw_edited(&record, edits, actor)?;
            } else {
                self.record_plan(
                    &record,
                    actor,
                    &format!("started, with {} task(s)", new.plan.entries.len()),
                )?;
            }
            self.store_steps(&new.plan)?;
            self.go_on(&mut record, actor)
        })
    }

    /// A plan keeps its folder, and an agent that has started it stays the one to be told of its end.
    fn store_plan(&self, new: &NewPlan, former: Option<PlanRecord>) -> Result<PlanRecord> {
        let pools: Vec<_> = new.plan.pools.iter().map(|(pool, _)| pool.clone()).collect();
        let mut agents: BTreeSet<_> = pools.iter().flat_map(|pool| pool.members.clone()).collect();
        agents.extend(former.iter().flat_map(|former| former.settings.agents.clone()));
        let folder = former
            .as_ref()
            .map(|it| &it.settings.folder)
            .filter(|it| it.is_dir())
            .unwrap_or(&new.settings.folder);
        let settings = PlanSettings {
            folder: folder.clone(),
            pools,
            agents: agents.into_iter().collect(),
            ..new.settings.clone()
        };
        let starter = former
            .as_ref()
            .filter(|_| new.starter.party == Party::Operator)
            .map_or(&new.starter, |it| &it.starter);
        let sql = "INSERT INTO plans (name, state, starter, starter_identity, started_at, changed_at, max_tokens, settings)
                   VALUES (?1, 'running', ?2, ?3, ?4, ?4, ?5, ?6)
                   ON CONFLICT DO UPDATE SET starter = ?2, starter_identity = ?3, max_tokens = ?5, settings = ?6";
        self.run(
            sql,
            params![
                new.plan.name,
                starter.party,
                starter.identity,
                self.now,
                new.plan.max_tokens,
                Json(settings)
            ],
        )?;
        self.plan(&new.plan.name)
    }

    /// A step that is edited or removed may have a task in a queue. No member has had that.
    fn withdraw_edited(&self, plan: &PlanRecord, edits: &Edits, actor: Actor) -> Result<()> {
        for id in edits.changed.iter().chain(&edits.removed) {
            let Some(step) = self.find_step(&plan.name, id)? else { continue };
            let is_removed = edits.removed.contains(id);
            if is_removed {
                self.run("DELETE FROM steps WHERE plan = ? AND id = ?", params![plan.name, id])?;
                self.forget_failure(&step)?;
            }
            if let (StepState::Open, Some(task)) = (step.state, &step.task) {
                self.run(
                    "UPDATE steps SET state = 'waiting', task = NULL WHERE plan = ? AND id = ?",
                    params![plan.name, id],
                )?;
                let withdrawn =
                    Conclusion::because(Ending::Cancelled, "its plan was edited before it began");
                self.conclude(&mut self.task(self.seq_of(task)?)?, withdrawn, actor)?;
            }
        }
        let counts =
            [("added", &edits.added), ("changed", &edits.changed), ("removed", &edits.removed)];
        let counts: Vec<_> =
            counts.iter().map(|(what, ids)| format!("{} {what}", ids.len())).collect();
        self.record_plan(plan, actor, &format!("started again, with {}", counts.join(", ")))
    }

    fn store_steps(&self, plan: &Plan) -> Result<()> {
        self.run("DELETE FROM step_order WHERE plan = ?", [&plan.name])?;
        for (position, Entry { step, wave, .. }) in plan.entries.iter().enumerate() {
            let sql = "INSERT INTO steps (plan, id, position, wave, state, awaits, step) VALUES (?1, ?2, ?3, ?4, 'waiting', 0, ?5)
                       ON CONFLICT DO UPDATE SET position = ?3, wave = ?4, step = ?5";
            self.run(sql, params![plan.name, step.id, position, wave, Json(step)])?;
            for earlier in &step.after {
                self.run(
                    "INSERT INTO step_order VALUES (?, ?, ?)",
                    params![plan.name, earlier, step.id],
                )?;
            }
        }
        let sql = "UPDATE steps AS s SET awaits = (
                       SELECT count(*) FROM step_order o INDEXED BY step_order_by_follower CROSS JOIN steps e ON (e.plan, e.id) = (o.plan, o.earlier)
                       WHERE (o.plan, o.follower) = (s.plan, s.id) AND e.state <> 'completed')
                   WHERE plan = ?";
        self.run(sql, [&plan.name])?;
        let sql = "UPDATE steps SET state = 'waiting', task = NULL, outcome = NULL WHERE plan = ? AND state = 'cancelled'";
        self.run(sql, [&plan.name]).map(drop)
    }
}
