//! Each pane's table.

use courier_core::Timestamp;
use courier_core::wire::{Job, JobState, Status};
use ratatui::text::Span;

use self::Width::{Exactly, Rest, UpTo};
use super::{agent, learned, plan, workspace};
use crate::agents::{Agent, AgentRow};
use crate::hold::Hold;
use crate::pane::Pane;
use crate::plans::PlanRow;
use crate::snapshot::Row;
use crate::state::App;
use crate::theme;
use crate::words;
use crate::workspace::Item;

pub struct Column {
    pub heading: &'static str,
    pub width: Width,
    /// The narrowest table that has room for it.
    pub from: u16,
    cell: Cell,
}

#[derive(Clone, Copy)]
pub enum Width {
    Exactly(u16),
    /// That of its widest cell on screen, up to this.
    UpTo(u16),
    /// A share of what the others leave.
    Rest,
}

enum Cell {
    Mail(for<'a> fn(&App, &'a Status) -> Span<'a>),
    Job(for<'a> fn(&App, &'a Status, &'a Job) -> Span<'a>),
    Hold(fn(&App, Hold) -> Span<'static>),
    AgentRow(fn(&App, &AgentRow) -> Span<'static>),
    Agent(for<'a> fn(&App, &'a Agent) -> Span<'a>),
    Workspace(fn(&App, &Item) -> Span<'static>),
    Plan(fn(&PlanRow) -> Span<'static>),
}

impl Column {
    const fn new(heading: &'static str, width: Width, from: u16, cell: Cell) -> Self {
        Self { heading, width, from, cell }
    }

    /// The text is as it came from outside.
    pub fn cell<'a>(&self, app: &App, row: &'a Row) -> Span<'a> {
        let cell = match (&self.cell, row) {
            (Cell::Mail(cell), Row::Mail(status)) => Some(cell(app, status)),
            (Cell::Job(cell), Row::Mail(status)) => {
                status.job.as_ref().map(|job| cell(app, status, job))
            }
            (Cell::Hold(cell), Row::Mail(status)) => Hold::of(status).map(|hold| cell(app, hold)),
            (Cell::AgentRow(cell), Row::Agent(row)) => Some(cell(app, row)),
            (Cell::Agent(cell), Row::Agent(row)) => row.agent.as_ref().map(|it| cell(app, it)),
            (Cell::Workspace(cell), Row::Workspace(row)) => Some(cell(app, &row.item)),
            (Cell::Plan(cell), Row::Plan(row)) => Some(cell(row)),
            (_, Row::Pattern(pattern)) => learned::pattern_cell(app, pattern, self.heading),
            (_, Row::Memory(memory)) => learned::memory_cell(app, memory, self.heading),
            _ => None,
        };
        cell.unwrap_or_default()
    }
}

pub fn of(pane: Pane) -> &'static [Column] {
    match pane {
        Pane::Held => HELD,
        Pane::Queues => QUEUES,
        Pane::Receipts => RECEIPTS,
        Pane::Agents => AGENTS,
        Pane::Workspace => WORKSPACE,
        Pane::Plans => PLANS,
    }
}

const fn id(from: u16) -> Column {
    let cell = Cell::Mail(|_, status| Span::styled(status.message.id.short(), theme::QUIET));
    Column::new("ID", Exactly(12), from, cell)
}

const TO: Column =
    Column::new("TO", UpTo(14), 0, Cell::Mail(|_, status| status.message.alias.as_str().into()));

const HELD: &[Column] = &[
    Column::new("HOLD", UpTo(18), 0, Cell::Hold(|_, hold| hold.badge())),
    TO,
    Column::new(
        "FOR",
        Exactly(3),
        0,
        Cell::Hold(|app, hold| words::age(app.now, hold.since).into()),
    ),
    Column::new("RELEASED BY", UpTo(22), 0, Cell::Hold(|_, hold| hold.release.into())),
    Column::new("CAUSE", Rest, 72, Cell::Hold(|_, hold| hold.cause.into())),
    id(110),
];

const QUEUES: &[Column] = &[
    Column::new("WAKE", Exactly(16), 0, Cell::Job(|_, status, job| wake(status, job))),
    TO,
    Column::new("ROUTE", UpTo(12), 0, Cell::Job(|_, _, job| route(job))),
    Column::new("TRIES", Exactly(5), 0, Cell::Job(|_, _, job| job.attempts.to_string().into())),
    Column::new(
        "NEXT",
        Exactly(6),
        0,
        Cell::Mail(|app, status| next_attempt(status, app.now).into()),
    ),
    Column::new(
        "LAST ERROR",
        Rest,
        72,
        Cell::Job(|_, _, job| job.last_error.as_deref().unwrap_or_default().into()),
    ),
    id(110),
];

const RECEIPTS: &[Column] = &[
    Column::new("STATE", Exactly(14), 0, Cell::Mail(|_, status| words::state_badge(status))),
    Column::new(
        "FROM",
        UpTo(14),
        0,
        Cell::Mail(|app, status| app.summary.name_of(&status.message.sender()).into()),
    ),
    TO,
    Column::new(
        "REV",
        Exactly(3),
        0,
        Cell::Mail(|_, status| status.message.binding_revision.to_string().into()),
    ),
    Column::new(
        "AGE",
        Exactly(3),
        0,
        Cell::Mail(|app, status| words::age(app.now, status.message.created_at).into()),
    ),
    Column::new("TASK", Rest, 0, Cell::Mail(|_, status| status.message.body.as_str().into())),
    id(110),
];

const AGENTS: &[Column] = &[
    Column::new("AGENT", UpTo(16), 0, Cell::AgentRow(agent::name)),
    Column::new("HOST", UpTo(8), 56, Cell::Agent(|_, it| it.session.own_harness().as_str().into())),
    Column::new("MODEL", UpTo(20), 110, Cell::Agent(|_, it| known(it, it.session.model.clone()))),
    Column::new("PROJECT", UpTo(24), 96, Cell::Agent(|_, it| it.project.as_str().into())),
    Column::new("STATE", Exactly(11), 0, Cell::Agent(agent::state)),
    Column::new("TASK", Rest, 0, Cell::AgentRow(agent::business)),
    Column::new("WAIT", Exactly(4), 72, Cell::Agent(|_, it| it.waiting().to_string().into())),
    Column::new(
        "TOKENS",
        UpTo(14),
        72,
        Cell::Agent(|_, it| known(it, it.session.usage.map(|it| it.brief()))),
    ),
];

const PLANS: &[Column] = &[
    Column::new("PLAN, WAVE AND TASK", UpTo(30), 0, Cell::Plan(plan::name)),
    Column::new("STATE", Exactly(11), 0, Cell::Plan(plan::state)),
    Column::new("WHO", UpTo(20), 60, Cell::Plan(plan::who)),
    Column::new("DETAIL", Rest, 0, Cell::Plan(plan::detail)),
];

const WORKSPACE: &[Column] = &[
    Column::new("KIND", Exactly(7), 60, Cell::Workspace(|_, item| workspace::kind(item))),
    Column::new("NAME", UpTo(30), 0, Cell::Workspace(|_, item| workspace::name(item))),
    Column::new("STATE", UpTo(15), 0, Cell::Workspace(|_, item| workspace::state(item))),
    Column::new("DETAIL", Rest, 0, Cell::Workspace(workspace::summary)),
];

fn wake(status: &Status, job: &Job) -> Span<'static> {
    Hold::of(status).map_or_else(|| format!("· {}", job.state).into(), |hold| hold.badge())
}

fn route(job: &Job) -> Span<'static> {
    job.route.map_or("-".into(), |route| words::spaced(route.as_str()).into())
}

pub fn next_attempt(status: &Status, now: Timestamp) -> String {
    match &status.job {
        _ if status.needs_attention() => "manual".into(),
        Some(job) if job.state == JobState::Pending && job.next_attempt_at > now => {
            format!("in {}", words::age(job.next_attempt_at, now))
        }
        Some(job) if matches!(job.state, JobState::Pending | JobState::Working) => "now".into(),
        Some(job) if job.state == JobState::Held => "auto".into(),
        _ => "none".into(),
    }
}

/// A script has no model, and for an agent that has not told, the answer is unknown.
fn known(agent: &Agent, value: Option<String>) -> Span<'static> {
    let lacking = if agent.session.party().is_agent() { "?" } else { "-" };
    value.map_or(Span::styled(lacking, theme::QUIET), Span::raw)
}
