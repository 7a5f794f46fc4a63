//! Plans that have been started. A step gets its task in the transaction that completes the last
//! one before it, so nothing has to watch a plan for it to go on.

mod checking;
mod showing;
mod starting;
mod steering;
mod steps;

use std::collections::BTreeSet;

use rusqlite::{Row, params};

pub use checking::Edits;
pub use starting::NewPlan;
pub use steering::PlanOrder;

use super::rows::{Columns, Json};
use super::{Tx, View};
use crate::agents::Recipe;
use crate::git::Branch;
use crate::model::{
    Actor, Brief, Caller, EventKind, PlanRecord, PlanState, StepOutcome, StepRecord, Trace,
};
use crate::plan::{PlanName, StepId};
use crate::{Error, Result, Timestamp, text};

const PLANS: &str = "SELECT name, state, starter, starter_identity, started_at, changed_at, tokens, max_tokens, must_stop_agents, settings FROM plans";
const STEPS: &str = "SELECT step, state, task, wave, tokens, outcome FROM steps";

fn plan(row: &Row) -> rusqlite::Result<PlanRecord> {
    let mut columns = Columns::of(row);
    Ok(PlanRecord {
        name: columns.next()?,
        state: columns.next()?,
        starter: Caller { party: columns.next()?, identity: columns.next()? },
        started_at: columns.next()?,
        changed_at: columns.next()?,
        tokens: columns.next()?,
        max_tokens: columns.next()?,
        must_stop_agents: columns.next()?,
        settings: columns.json()?,
    })
}

fn step(row: &Row) -> rusqlite::Result<StepRecord> {
    let mut columns = Columns::of(row);
    Ok(StepRecord {
        step: columns.json()?,
        state: columns.next()?,
        task: columns.next()?,
        wave: columns.next()?,
        tokens: columns.next()?,
        outcome: columns.optional_json()?,
    })
}

impl View<'_> {
    /// The open ones first, and then the latest.
    pub fn plans(&self) -> Result<Vec<PlanRecord>> {
        let sql = format!(
            "{PLANS} WHERE {} ORDER BY state NOT IN ('running', 'paused'), started_at DESC",
            self.if_plan_is_here()
        );
        self.all(&sql, [], plan)
    }

    pub fn find_plan(&self, name: &PlanName) -> Result<Option<PlanRecord>> {
        self.one(&format!("{PLANS} WHERE name = ?"), [name], plan)
    }

    pub fn plan(&self, name: &PlanName) -> Result<PlanRecord> {
        if let Some(plan) = self.find_plan(name)? {
            return Ok(plan);
        }
        let suggestion =
            text::suggestion(name.as_str(), self.plans()?.iter().map(|plan| plan.name.as_str()));
        Err(Error::not_found(format!(
            "no plan `{name}` has been started.{suggestion} `courier plan status` lists them."
        )))
    }

    /// Whether a plan is open, or has ended since that time.
    pub fn has_plan_since(&self, since: Timestamp) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM plans WHERE (state IN ('running', 'paused') OR changed_at >= ?) AND {}",
            self.if_plan_is_here()
        );
        self.exists(&sql, [since])
    }

    /// The agents that the open plans need.
    pub fn agents_of_open_plans(&self) -> Result<Vec<Recipe>> {
        Ok(self
            .plans()?
            .iter()
            .filter(|plan| plan.state.is_open())
            .flat_map(PlanRecord::recipes)
            .collect())
    }

    pub fn plans_with_agents_to_stop(&self) -> Result<Vec<PlanRecord>> {
        self.all(&format!("{PLANS} WHERE must_stop_agents"), [], plan)
    }

    /// In an order in which each comes after all that it waits for.
    fn steps_of(&self, plan: &PlanName) -> Result<Vec<StepRecord>> {
        self.all(&format!("{STEPS} WHERE plan = ? ORDER BY wave, position"), [plan], step)
    }

    fn find_step(&self, plan: &PlanName, id: &StepId) -> Result<Option<StepRecord>> {
        self.one(&format!("{STEPS} WHERE plan = ? AND id = ?"), params![plan, id], step)
    }

    /// A review is never held back, so that what has begun can end.
    pub(super) fn is_paused(&self, brief: &Brief) -> Result<bool> {
        let Some((plan, _)) = brief.plan_and_step().filter(|_| brief.review_of.is_none()) else {
            return Ok(false);
        };
        self.exists("SELECT 1 FROM plans WHERE name = ? AND state = 'paused'", [plan])
    }

    /// Whether the steps to come may look for earlier work on this branch.
    pub fn is_a_steps_trace(&self, plan: &PlanName, branch: &Branch) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM steps WHERE plan = ? AND outcome ->> '$.trace.branch.branch' = ?",
            params![plan, branch],
        )
    }

    /// The steps whose work this one comes after. One that has left none, such as a script's, stands for those before it.
    pub(super) fn traced_before(&self, plan: &PlanName, step: &StepId) -> Result<BTreeSet<StepId>> {
        let sql = "SELECT s.id, outcome FROM step_order o INDEXED BY step_order_by_follower CROSS JOIN steps s ON (s.plan, s.id) = (o.plan, o.earlier)
                   WHERE o.plan = ? AND follower = ? AND outcome IS NOT NULL";
        let earlier: Vec<(StepId, Json<StepOutcome>)> =
            self.all(sql, params![plan, step], |row| row.try_into())?;
        Ok(earlier
            .into_iter()
            .flat_map(
                |(id, Json(outcome))| {
                    if outcome.trace.is_some() { vec![id] } else { outcome.stands_for }
                },
            )
            .collect())
    }

    pub(super) fn traces_before(
        &self,
        plan: &PlanName,
        step: &StepId,
    ) -> Result<Vec<(StepId, Trace)>> {
        let trace = |id: StepId| {
            Ok(self.find_step(plan, &id)?.and_then(|step| Some((id, step.outcome?.trace?))))
        };
        self.traced_before(plan, step)?.into_iter().filter_map(|id| trace(id).transpose()).collect()
    }
}

impl Tx<'_> {
    pub fn record_agents_stopped(&self, name: &PlanName) -> Result<()> {
        self.run("UPDATE plans SET must_stop_agents = 0 WHERE name = ?", [name]).map(drop)
    }

    /// A plan's own pools exist for as long as it is open.
    fn set_plan_state(
        &self,
        plan: &mut PlanRecord,
        state: PlanState,
        actor: Actor,
        why: &str,
    ) -> Result<()> {
        self.run("DELETE FROM pool_members WHERE plan = ?", [&plan.name])?;
        for pool in plan.settings.pools.iter().filter(|_| state.is_open()) {
            for member in &pool.members {
                self.run(
                    "INSERT OR REPLACE INTO pool_members VALUES (?, ?, ?)",
                    params![pool.name, member, plan.name],
                )?;
            }
        }
        self.touch_pools();
        let must_stop_agents = !state.is_open() && !plan.settings.agents.is_empty();
        self.run(
            "UPDATE plans SET must_stop_agents = ? WHERE name = ?",
            params![must_stop_agents, plan.name],
        )?;
        if std::mem::replace(&mut plan.state, state) == state {
            return Ok(());
        }
        self.run(
            "UPDATE plans SET state = ?, changed_at = ? WHERE name = ?",
            params![state, self.now, plan.name],
        )?;
        self.record_plan(plan, actor, &format!("{state}{why}"))
    }

    fn record_plan(&self, plan: &PlanRecord, actor: Actor, detail: &str) -> Result<()> {
        self.record_alias_event(EventKind::Plan, actor, None, &format!("{}: {detail}", plan.name))
    }
}
