//! Everything that the console knows.

use std::collections::VecDeque;
use std::sync::Arc;

use courier_core::Timestamp;
use courier_core::protocol::WorkerInfo;
use courier_core::workspace::WorkspaceStatus;
use crossterm::event::Event as Input;
use ratatui::layout::Size;

use crate::dialog::Dialog;
use crate::intent::Draft;
use crate::layout::Layout;
use crate::pane::{Lens, Pane};
use crate::snapshot::{Cursor, Detail, ListQuery, Page, Query, Row, Summary};
use crate::verb::Verb;
use crate::{Access, Options, workspace};

const WORKER_PATIENCE_SECONDS: f64 = 2.0;

pub struct App {
    pub options: Options,
    pub size: Size,
    pub now: Timestamp,
    pub worker: Worker,
    /// When the worker was asked a question that it has yet to answer.
    pub asked_worker_at: Option<Timestamp>,
    pub summary: Summary,
    pub workspaces: Arc<WorkspaceStatus>,
    pub lists: [List; Pane::ALL.len()],
    pub focus: Pane,
    /// The rows of the pane in focus that the next action is for, if it is for several.
    pub marked: Vec<Row>,
    /// What the operator was writing, kept until it has gone out.
    pub unsent: Option<Draft>,
    pub detail: Detail,
    pub detail_scroll: usize,
    pub mode: Mode,
    pub toast: Option<(String, Timestamp)>,
    /// Why the last read of the mailbox failed.
    pub read_error: Option<String>,
    pub loading: Loading,
    /// Input that must wait for the screen it was meant for.
    pub typed_ahead: VecDeque<Input>,
}

#[derive(Clone, Debug)]
pub enum Worker {
    Unknown,
    Running(WorkerInfo),
    Down,
}

#[derive(Default)]
pub struct List {
    pub lens: Lens,
    pub cursor: Cursor,
    pub page: Page,
}

pub enum Mode {
    Browsing,
    Searching,
    /// The detail pane fills the screen.
    Reading,
    /// An action's facts are being read, for its dialog.
    Preparing,
    Dialog {
        dialog: Box<Dialog>,
        scroll: usize,
    },
}

/// At most one load runs at a time; whatever happens meanwhile is covered by the next.
#[derive(Default)]
pub struct Loading {
    pub wanted: u64,
    pub shown: Option<u64>,
    pub is_running: bool,
    pub is_due: bool,
}

impl App {
    pub fn new(options: Options, size: Size, now: Timestamp) -> Self {
        Self {
            options,
            size,
            now,
            worker: Worker::Unknown,
            asked_worker_at: None,
            summary: Summary::default(),
            workspaces: Arc::default(),
            lists: Default::default(),
            focus: Pane::Agents,
            marked: Vec::new(),
            unsent: None,
            detail: Detail::default(),
            detail_scroll: 0,
            mode: Mode::Browsing,
            toast: None,
            read_error: None,
            loading: Loading { is_due: true, ..Loading::default() },
            typed_ahead: VecDeque::new(),
        }
    }

    pub fn list(&self, pane: Pane) -> &List {
        &self.lists[pane as usize]
    }

    pub fn list_mut(&mut self, pane: Pane) -> &mut List {
        &mut self.lists[pane as usize]
    }

    pub fn selection(&self) -> Option<&Row> {
        self.list(self.focus).page.selection()
    }

    pub fn is_marked(&self, row: &Row) -> bool {
        self.marked.iter().any(|marked| marked.id() == row.id())
    }

    pub fn verbs(&self) -> &'static [Verb] {
        if self.can_act() { self.focus.spec().verbs } else { &[] }
    }

    /// For the terminal's window or tab, where it can be seen from another.
    pub fn title(&self) -> String {
        match self.summary.attention.total {
            0 => "Courier".into(),
            count => format!("({count}) Courier"),
        }
    }

    pub fn can_act(&self) -> bool {
        self.options.access == Access::Operator
    }

    pub fn worker_is_silent(&self) -> bool {
        self.asked_worker_at.is_some_and(|at| self.now.seconds_since(at) > WORKER_PATIENCE_SECONDS)
    }

    /// The last two take room only from those who use them, or ask for them by their digits.
    pub fn panes(&self) -> Vec<Pane> {
        let is_in_use = |pane: &Pane| match pane {
            Pane::Workspace => workspace::is_in_use(&self.workspaces),
            Pane::Plans => self.summary.has_plans,
            _ => true,
        };
        Pane::ALL.into_iter().filter(|pane| *pane == self.focus || is_in_use(pane)).collect()
    }

    pub fn layout(&self) -> Layout {
        let layout = Layout::new(self.size, self.focus, self.panes());
        match (&self.mode, self.focus) {
            (Mode::Reading, _) => layout.detail_alone(),
            // The other lists change too often for their boxes to follow.
            (_, pane @ (Pane::Agents | Pane::Held)) => {
                layout.shrunk_to(self.list(pane).page.rows.len())
            }
            _ => layout,
        }
    }

    pub fn query(&self) -> Query {
        let list = |(pane, area)| {
            let List { lens, cursor, .. } = self.list(pane);
            let height = Layout::rows_of(area).height.into();
            ListQuery { pane, lens: lens.clone(), cursor: cursor.clone(), height }
        };
        let lists =
            Layout::new(self.size, self.focus, self.panes()).lists.into_iter().map(list).collect();
        Query {
            generation: self.loading.wanted,
            focus: self.focus,
            workspaces: self.workspaces.clone(),
            lists,
        }
    }
}
