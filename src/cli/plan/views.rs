//! Plans as people read them.

use courier_core::mailbox::Edits;
use courier_core::plan::{Checked, Comment, StepId};
use courier_core::text::{brief, one_line};
use courier_core::wire::{Page, Phase, PlanStatus, StepStatus};
use courier_core::{MessageId, short_duration};

use crate::cli::output::table;
use crate::cli::views::age;

const DETAIL_WIDTH: usize = 100;

pub fn checked(
    Checked { name, mistakes, warnings, waves, edits: changes, agents }: &Checked,
) -> String {
    let lines = |label: &str, page: &Page<Comment>| -> String {
        let more =
            page.truncated.then(|| format!("({} of {} shown)\n", page.items.len(), page.total));
        page.items
            .iter()
            .map(|comment| format!("{label}: {}\n", one_line(&comment.to_string())))
            .chain(more)
            .collect()
    };
    let comments = lines("error", mistakes) + &lines("warning", warnings);
    if mistakes.total > 0 {
        return format!("{comments}The plan has {} mistake(s).", mistakes.total);
    }
    let tasks: usize = waves.items.iter().map(Vec::len).sum();
    let rows =
        waves.items.iter().zip(1..).map(|(wave, number): (_, u32)| [number.to_string(), ids(wave)]);
    format!(
        "{comments}`{name}` is sound: {tasks} task(s), and {} agent(s) to start.\n{}\n{}",
        agents.total,
        changes.as_ref().map(|changes| edits(changes) + "\n").unwrap_or_default(),
        table(["WAVE", "TASKS THAT CAN RUN TOGETHER"], rows)
    )
}

fn ids(ids: &[StepId]) -> String {
    ids.iter().map(StepId::as_str).collect::<Vec<_>>().join(", ")
}

pub fn edits(Edits { added, changed, removed, completed, failed, .. }: &Edits) -> String {
    let lists = [("Added", added), ("Changed", changed), ("Removed", removed)];
    let lists = lists.iter().filter(|(_, list)| !list.is_empty());
    let lists: String =
        lists.map(|(what, list)| format!(" {what}: {}.", brief(&ids(list), 200))).collect();
    let failed =
        (*failed > 0).then(|| format!(" {failed} have failed, and wait for `courier plan retry`."));
    format!(
        "It was started before, and goes on where it stood: {completed} task(s) are done.{}{lists}",
        failed.unwrap_or_default()
    )
}

pub fn plans(plans: &[PlanStatus]) -> String {
    let row = |plan: &PlanStatus| {
        [
            plan.name.to_string(),
            plan.state.to_string(),
            age(plan.started_at),
            plan.tally(),
            plan.project.as_str().into(),
        ]
    };
    match plans {
        [] => "No plans. `courier plan start FILE` starts one.".into(),
        _ => table(["PLAN", "STATE", "AGE", "TASKS", "PROJECT"], plans.iter().map(row)),
    }
}

pub fn status(plan: &PlanStatus) -> String {
    let row = |step: &StepStatus| {
        [
            step.id.to_string(),
            step.phase.words().into(),
            step.member.as_ref().unwrap_or(&step.to).to_string(),
            step.message_id.as_ref().map_or("", MessageId::short).into(),
            step.seconds.map(short_duration).unwrap_or_default(),
            brief(&step.detail, DETAIL_WIDTH),
        ]
    };
    let tokens = (plan.tokens > 0 || plan.max_tokens.is_some())
        .then(|| format!("Tokens: {}.\n", plan.describe_tokens()));
    let failed = plan.tasks.items.iter().find(|step| step.phase == Phase::Failed);
    format!(
        "{} is {}: {}.\n{}\n{}{}",
        plan.name,
        plan.state,
        plan.tally(),
        tokens.unwrap_or_default(),
        table(
            ["TASK", "STATE", "WHO", "MESSAGE", "TIME", "DETAIL"],
            plan.tasks.items.iter().map(row)
        ),
        failed
            .map(|step| format!("\n  $ courier plan retry {} {}", plan.name, step.id))
            .unwrap_or_default()
    )
}

/// One line, for the ticker.
pub fn progress(plan: &PlanStatus) -> String {
    let is_under_way =
        |step: &&StepStatus| matches!(step.phase, Phase::Running | Phase::AtGate | Phase::Stuck);
    let under_way: Vec<_> =
        plan.tasks.items.iter().filter(is_under_way).map(|step| step.id.clone()).collect();
    let named = (!under_way.is_empty()).then(|| format!(" ({})", ids(&under_way)));
    format!("{} is {}: {}{}", plan.name, plan.state, plan.tally(), named.unwrap_or_default())
}
