//! Where each step of a plan stands, and what it waits for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::mailbox::View;
use crate::mailbox::rows::first;
use crate::model::{
    HoldReason, Item, ItemKind, Mail, PlanRecord, PlanState, StepRecord, StepState, Subject,
    TaskRecord, TaskSeq, Trace,
};
use crate::plan::StepId;
use crate::wire::{Page, Phase, PlanStatus, Status, StepStatus};
use crate::{Project, Result, Tag, Timestamp, text};

impl View<'_> {
    pub fn plan_status(&self, plan: &PlanRecord) -> Result<PlanStatus> {
        let (mut shown, mut counts, mut uncounted) = (Vec::new(), BTreeMap::new(), BTreeSet::new());
        let mut phases = HashMap::new();
        for step in self.steps_of(&plan.name)? {
            let worker = step
                .outcome
                .as_ref()
                .filter(|it| it.seconds.is_some())
                .and_then(|it| it.member.as_ref());
            uncounted.extend(worker.filter(|_| step.tokens == 0).map(|(_, harness)| *harness));
            let status = self.step_status(plan, step, &phases)?;
            *counts.entry(status.phase).or_default() += 1;
            phases.insert(status.id.clone(), status.phase);
            shown.push(status);
        }
        Ok(PlanStatus {
            name: plan.name.clone(),
            state: plan.state,
            project: Project::of(&plan.settings.folder),
            started_at: plan.started_at,
            ended_at: (!plan.state.is_open()).then_some(plan.changed_at),
            tokens: plan.tokens,
            max_tokens: plan.max_tokens,
            uncounted: uncounted.into_iter().collect(),
            counts,
            tasks: Page::whole(shown),
        })
    }

    /// `earlier` has the phases of the steps before it.
    fn step_status(
        &self,
        plan: &PlanRecord,
        record: StepRecord,
        earlier: &HashMap<StepId, Phase>,
    ) -> Result<StepStatus> {
        let StepRecord { step, state, task, wave, tokens, outcome } = record;
        let landed = outcome.as_ref().and_then(|outcome| match &outcome.trace {
            Some(Trace::Landed(commit)) => Some(commit.clone()),
            _ => None,
        });
        let reason =
            outcome.as_ref().and_then(|outcome| outcome.reason.clone()).unwrap_or_default();
        let (phase, detail) = match state {
            StepState::Completed => (
                Phase::Done,
                landed.iter().map(|commit| format!("landed as {}", commit.short())).collect(),
            ),
            StepState::Failed => (Phase::Failed, reason),
            StepState::Cancelled => (Phase::Cancelled, reason),
            StepState::Waiting if plan.state == PlanState::Cancelled => {
                (Phase::Cancelled, String::new())
            }
            StepState::Waiting | StepState::Open => phase_by_order(&step.after, earlier),
        };
        let status = StepStatus {
            id: step.id,
            to: step.to,
            after: step.after,
            wave,
            phase,
            detail,
            member: outcome.as_ref().and_then(|outcome| Some(outcome.member.clone()?.0)),
            rounds: outcome.as_ref().map_or(0, |outcome| outcome.rounds),
            seconds: outcome.and_then(|outcome| outcome.seconds),
            message_id: task,
            tokens,
            landed,
        };
        let open = status.message_id.as_ref().filter(|_| state == StepState::Open);
        match open.map(|id| self.find_task(id)).transpose()?.flatten() {
            Some(task) => self.with_task(status, task),
            None => Ok(status),
        }
    }

    fn with_task(&self, step: StepStatus, task: TaskRecord) -> Result<StepStatus> {
        let review = task
            .open_round()
            .and_then(|round| round.review.as_ref())
            .filter(|review| review.verdict.is_none());
        let review = review.map(|review| self.find_status(&review.id)).transpose()?.flatten();
        let step = StepStatus {
            member: self.label_of(&task.assignment.pin.party)?,
            rounds: task.rounds.last().map_or(0, |round| round.number),
            seconds: self
                .began_at(task.task.seq)?
                .map(|began| Timestamp::now().seconds_since(began)),
            ..step
        };
        let status = Status::of(Mail::Task(task.into()), self.paths);
        let stuck = review.iter().chain([&status]).find(|it| it.needs_attention());
        let (message, hold) = (&status.message, status.job.as_ref().and_then(|job| job.reason));
        let (phase, detail) = match (stuck.and_then(Status::obstacle), hold) {
            (Some(obstacle), _) => (Phase::Stuck, obstacle),
            _ if message.gating.is_at_a_gate() => {
                let reviewer = review.map(|review| format!(" by {}", review.message.alias));
                (
                    Phase::AtGate,
                    format!("{}{}", message.state_or_stage(), reviewer.unwrap_or_default()),
                )
            }
            (_, Some(HoldReason::Paused)) => (Phase::Queued, "its plan is paused".into()),
            (_, Some(HoldReason::Unassigned)) => {
                (Phase::Queued, format!("waits for {}", message.alias))
            }
            _ => {
                let rework = message.gating.rework.as_ref().map(|_| "rework".to_owned());
                (
                    Phase::Running,
                    status.obstacle().or(message.progress.clone()).or(rework).unwrap_or_default(),
                )
            }
        };
        Ok(StepStatus { phase, detail, ..step })
    }

    /// When the task was first delivered, to whichever member.
    pub(in crate::mailbox) fn began_at(&self, task: TaskSeq) -> Result<Option<Timestamp>> {
        Ok(self
            .one(
                "SELECT min(coalesce(began_at, delivered_at)) FROM assignments WHERE task = ?",
                [task],
                first,
            )?
            .flatten())
    }

    /// An item for each plan that has paused itself.
    pub(in crate::mailbox) fn plan_items(&self, tag: Option<&Tag>) -> Result<Vec<Item>> {
        let sql = format!(
            "{} WHERE state = 'paused' AND tokens >= max_tokens AND (?1 IS NULL OR name = ?1) AND {}",
            super::PLANS,
            self.if_plan_is_here()
        );
        let item = |plan: PlanRecord| Item {
            kind: ItemKind::Limited,
            party: None,
            alias: plan.name.as_str().parse().ok(),
            message_id: None,
            detail: format!(
                "The plan has used {} tokens, which is its `max_tokens` or more, and is paused. Raise that in its file.",
                plan.tokens
            ),
            since: plan.changed_at,
            occasion: plan.changed_at,
            command: Some("courier plan start FILE".into()),
            asks: None,
            subject: Subject::Plan(plan.name),
        };
        Ok(self.all(&sql, [tag], super::plan)?.into_iter().map(item).collect())
    }
}

/// For a step that has no task yet.
fn phase_by_order(after: &[StepId], earlier: &HashMap<StepId, Phase>) -> (Phase, String) {
    let those = |wanted: fn(Phase) -> bool| -> Vec<String> {
        after
            .iter()
            .filter(|id| earlier.get(id).copied().is_some_and(wanted))
            .map(StepId::to_string)
            .collect()
    };
    match those(|phase| matches!(phase, Phase::Failed | Phase::Blocked)) {
        failed if failed.is_empty() => {
            (Phase::Waiting, format!("after {}", named(&those(|phase| phase != Phase::Done))))
        }
        failed => (Phase::Blocked, format!("by {}", named(&failed))),
    }
}

fn named(ids: &[String]) -> String {
    text::listed(ids).replace('"', "")
}
