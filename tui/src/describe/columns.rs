//! Each pane's table.

use courier_core::Timestamp;
use courier_core::wire::{Job, JobState, Status};
use ratatui::text::Span;

use self::Width::{Exactly, Rest, UpTo};
use super::learned;
use super::workspace;
use crate::hold::Hold;
use crate::pane::Pane;
use crate::snapshot::{Row, SessionRow};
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
    Session(for<'a> fn(&App, &'a SessionRow) -> Span<'a>),
    Workspace(fn(&App, &Item) -> Span<'static>),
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
            (Cell::Session(cell), Row::Session(row)) => Some(cell(app, row)),
            (Cell::Workspace(cell), Row::Workspace(row)) => Some(cell(app, &row.item)),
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
        Pane::Sessions => SESSIONS,
        Pane::Workspace => WORKSPACE,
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

const SESSIONS: &[Column] = &[
    Column::new("ALIASES", UpTo(16), 0, Cell::Session(aliases)),
    Column::new("HARNESS", UpTo(8), 0, Cell::Session(|_, row| row.session.harness.as_str().into())),
    Column::new("TITLE", Rest, 0, Cell::Session(|_, row| row.session.title.as_str().into())),
    Column::new("OPEN", Exactly(4), 0, Cell::Session(|_, row| row.open_tasks.to_string().into())),
    Column::new("ACTIVITY", UpTo(34), 0, Cell::Session(activity)),
    Column::new("FOLDER", Rest, 110, Cell::Session(|_, row| folder(row))),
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

fn aliases(app: &App, row: &SessionRow) -> Span<'static> {
    let key = row.session.key();
    let is_bound = app.summary.bindings_of(&key).next().is_some();
    let style = if is_bound { theme::STRONG } else { theme::QUIET };
    Span::styled(words::aliases(app.summary.bindings_of(&key)), style)
}

/// Its last part, which tells one worktree from another. The detail has the whole path.
fn folder(row: &SessionRow) -> Span<'_> {
    let path = row.session.cwd.as_str();
    Span::styled(
        path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path),
        theme::QUIET,
    )
}

fn activity(app: &App, row: &SessionRow) -> Span<'static> {
    let style = if row.session.online { theme::PLAIN } else { theme::QUIET };
    Span::styled(row.session.describe_activity(app.now), style)
}
