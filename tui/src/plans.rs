//! The rows of the Plans pane: each plan, and below it its tasks, wave by wave.

use std::sync::Arc;

use courier_core::mailbox::View;
use courier_core::wire::{Phase, PlanStatus, StepStatus};
use courier_core::{Result, Timestamp};

/// A plan that has ended stays in view for this long, unless all are asked for.
const RECENT_SECONDS: f64 = 24.0 * 3_600.0;

#[derive(Clone, Debug)]
pub struct PlanRow {
    /// The plan's name, or that and the task's id with a space between them, as `courier plan retry` takes them.
    pub id: String,
    pub plan: Arc<PlanStatus>,
    index: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Recent,
    Unfinished,
    All,
}

pub fn is_in_use(view: &View) -> Result<bool> {
    view.has_plan_since(recently())
}

fn recently() -> Timestamp {
    Timestamp(Timestamp::now().0 - RECENT_SECONDS)
}

pub fn rows(view: &View, shown: Shown, search: &str) -> Result<Vec<PlanRow>> {
    let (mut rows, search) = (Vec::new(), search.to_lowercase());
    for plan in view.plans()? {
        if shown != Shown::All && !plan.state.is_open() && plan.changed_at < recently() {
            continue;
        }
        let plan = Arc::new(view.plan_status(&plan)?);
        rows.push(PlanRow { id: plan.name.to_string(), plan: plan.clone(), index: None });
        let steps = plan
            .tasks
            .items
            .iter()
            .zip(0..)
            .filter(|(step, _)| shown != Shown::Unfinished || step.phase != Phase::Done);
        rows.extend(steps.map(|(step, index)| PlanRow {
            id: format!("{} {}", plan.name, step.id),
            plan: plan.clone(),
            index: Some(index),
        }));
    }
    rows.retain(|row| row.id.to_lowercase().contains(&search));
    Ok(rows)
}

impl PlanRow {
    /// `None` in the row of the plan itself.
    pub fn step(&self) -> Option<&StepStatus> {
        self.plan.tasks.items.get(self.index?)
    }
}
