//! The Plans pane's rows, as cells and in full.

use courier_core::model::PlanState;
use courier_core::short_duration;
use courier_core::wire::{Phase, PlanStatus, StepStatus};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::plans::PlanRow;
use crate::prose::Prose;
use crate::state::App;
use crate::{theme, words};

const BAR_CELLS: usize = 10;

/// A task stands under its plan, after the number of its wave.
pub fn name(row: &PlanRow) -> Span<'static> {
    match row.step() {
        Some(step) => Span::raw(format!("├{}─{}", step.wave, step.id)),
        None => Span::styled(row.plan.name.to_string(), theme::STRONG),
    }
}

pub fn state(row: &PlanRow) -> Span<'static> {
    let Some(step) = row.step() else {
        let style = match row.plan.state {
            PlanState::Running => theme::ACCENT,
            PlanState::Paused => theme::WAITING,
            PlanState::Completed => theme::GOOD,
            PlanState::Failed => theme::ALERT,
            PlanState::Cancelled => theme::QUIET,
        };
        return Span::styled(row.plan.state.as_str(), style);
    };
    let (mark, style) = look_of(step.phase);
    Span::styled(format!("{mark} {}", step.phase.words()), style)
}

fn look_of(phase: Phase) -> (char, Style) {
    match phase {
        Phase::Done => ('✓', theme::GOOD),
        Phase::Running => ('▸', theme::ACCENT),
        Phase::AtGate => ('◆', theme::WAITING),
        Phase::Queued => ('○', theme::PLAIN),
        Phase::Waiting | Phase::Cancelled => ('·', theme::QUIET),
        Phase::Blocked => ('·', theme::WAITING),
        Phase::Stuck | Phase::Failed => ('!', theme::ALERT),
    }
}

/// For a task, who has it. For a plan, a bar of how much is done.
pub fn who(row: &PlanRow) -> Span<'static> {
    match row.step() {
        Some(StepStatus { member: Some(member), .. }) => Span::raw(member.to_string()),
        Some(step) => Span::styled(step.to.to_string(), theme::QUIET),
        None => {
            let done = row.plan.counts.get(&Phase::Done).unwrap_or(&0) * BAR_CELLS
                / row.plan.tasks.items.len().max(1);
            Span::styled("█".repeat(done) + &"░".repeat(BAR_CELLS - done), theme::GOOD)
        }
    }
}

pub fn detail(row: &PlanRow) -> Span<'static> {
    Span::raw(row.step().map_or_else(|| row.plan.tally(), |step| step.detail.clone()))
}

pub fn describe(app: &App, row: &PlanRow) -> Prose {
    let (mut prose, state) = (Prose::default(), state(row));
    prose.field("State", &state.content, state.style);
    match row.step() {
        Some(step) => describe_step(app, &mut prose, &row.plan, step),
        None => {
            prose.field("Tasks", row.plan.tally(), theme::PLAIN);
            prose.field("Tokens", row.plan.describe_tokens(), theme::PLAIN);
            prose.field(
                "Started",
                format!("{} ago", words::age(app.now, row.plan.started_at)),
                theme::PLAIN,
            );
            prose.field("Project", row.plan.project.as_str(), theme::PLAIN);
        }
    }
    prose
}

fn describe_step(app: &App, prose: &mut Prose, plan: &PlanStatus, step: &StepStatus) {
    if !step.detail.is_empty() {
        prose.field("", &step.detail, theme::PLAIN);
    }
    prose.field("To", step.to.as_str(), theme::PLAIN);
    step.member.iter().for_each(|member| prose.field("Member", member.as_str(), theme::PLAIN));
    step.message_id.iter().for_each(|id| prose.field("Message", id.short(), theme::QUIET));
    if let Some(seconds) = step.seconds {
        let took = format!(
            "{}, {} round(s), {} tokens",
            short_duration(seconds),
            step.rounds,
            step.tokens
        );
        prose.field("Took", took, theme::PLAIN);
    }
    let neighbours = plan.tasks.items.iter().filter_map(|other| match other {
        _ if step.after.contains(&other.id) => Some(("After", other)),
        _ => other.after.contains(&step.id).then_some(("Before", other)),
    });
    for (label, other) in neighbours {
        prose.field(
            label,
            format!("{} ({})", other.id, other.phase.words()),
            look_of(other.phase).1,
        );
    }
    if let Some(task) = &app.detail.subject {
        prose.gap();
        prose.quote(&task.body);
    }
}
