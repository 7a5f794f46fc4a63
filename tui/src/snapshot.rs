//! What the console asks of the mailbox for one screen, and what it gets.

use std::sync::Arc;

use courier_core::SessionKey;
use courier_core::agents::Record;
use courier_core::mailbox::{Counts, Hit, Place, Throughput};
use courier_core::memory::Memory;
use courier_core::model::{Binding, Item, MessageState, Party, Pattern, Standing};
use courier_core::wire::{self, Event, Message, Status};
use courier_core::workspace::WorkspaceStatus;

use crate::agents::{AgentKey, AgentRow};
use crate::pane::{Lens, Pane};
use crate::plans::PlanRow;
use crate::workspace::WorkspaceRow;

#[derive(Clone, Debug)]
pub struct Query {
    /// Rises whenever the operator asks for something else, so that a late answer can be dropped.
    pub generation: u64,
    pub focus: Pane,
    pub workspaces: Arc<WorkspaceStatus>,
    pub lists: Vec<ListQuery>,
}

#[derive(Clone, Debug)]
pub struct ListQuery {
    pub pane: Pane,
    pub lens: Lens,
    pub cursor: Cursor,
    pub height: usize,
}

/// The selection is a row, never a position: it stays with that row when the list moves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cursor {
    pub anchor: Anchor,
    /// Rows to move from the anchor.
    pub step: isize,
    /// The screen line to keep the anchor on; `None` keeps the list's top in view while it can be.
    pub line: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Anchor {
    #[default]
    Top,
    Bottom,
    Mail(Place),
    /// The index serves if the agent leaves the list.
    Agent(AgentKey, usize),
    /// A row of a list that is read whole, by its id.
    Listed(String, usize),
    Hit(Hit, usize),
    Memory(i64),
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub summary: Summary,
    pub pages: Vec<(Pane, Page)>,
    pub detail: Detail,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub messages: Counts<MessageState>,
    pub jobs: Counts<Standing>,
    pub throughput: Throughput,
    pub attention: wire::Page<Item>,
    pub gone_sessions: u64,
    pub has_plans: bool,
    pub bindings: Vec<Binding>,
}

/// The rows on screen.
#[derive(Clone, Debug, Default)]
pub struct Page {
    pub rows: Vec<(Anchor, Row)>,
    pub selected: usize,
    /// The selection's index in the whole list, unless that would take a long count.
    pub position: Option<usize>,
    pub total: Total,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Total {
    Exactly(usize),
    AtLeast(usize),
}

#[derive(Clone, Debug)]
pub enum Row {
    Mail(Box<Status>),
    Agent(Box<AgentRow>),
    Workspace(Box<WorkspaceRow>),
    Plan(PlanRow),
    Pattern(Box<Pattern>),
    Memory(Box<Memory>),
}

/// What the detail pane needs besides the selected row.
#[derive(Clone, Debug, Default)]
pub struct Detail {
    /// The selected message's, or with no selection the mailbox's latest.
    pub events: Vec<Event>,
    pub open_tasks: Vec<Message>,
    /// The message that the selected item is about.
    pub subject: Option<Message>,
    pub thread: Vec<Status>,
    /// The tasks that the selected one comes after, and the open ones that come after it.
    pub earlier: Vec<Status>,
    pub followers: Vec<Status>,
    /// The agent that Courier started for the selected session, and what its terminal shows.
    pub agent: Option<Record>,
    pub screen: Option<String>,
}

impl Default for Total {
    fn default() -> Self {
        Self::Exactly(0)
    }
}

impl Cursor {
    pub fn at(anchor: Anchor) -> Self {
        Self { anchor, ..Self::default() }
    }
}

impl Page {
    pub fn selection(&self) -> Option<&Row> {
        self.rows.get(self.selected).map(|(_, row)| row)
    }

    /// A cursor on that line, which leaves the page where it is.
    pub fn cursor_at(&self, line: usize) -> Option<Cursor> {
        let shows_top = self.position == Some(self.selected);
        let (anchor, _) = self.rows.get(line)?;
        Some(Cursor { anchor: anchor.clone(), step: 0, line: (!shows_top).then_some(line) })
    }
}

impl Row {
    /// The whole id, as the command line takes it.
    pub fn id(&self) -> &str {
        match self {
            Self::Mail(status) => status.message.id.as_str(),
            Self::Agent(row) => &row.id,
            Self::Workspace(row) => &row.id,
            Self::Plan(row) => &row.id,
            Self::Pattern(pattern) => pattern.id.as_str(),
            Self::Memory(memory) => memory.event_id.as_str(),
        }
    }
}

impl Summary {
    pub fn bindings_of(&self, session: &SessionKey) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().filter(move |binding| {
            binding.harness == session.harness && binding.session_id == session.session_id
        })
    }

    /// Its alias, if it has one.
    pub fn name_of(&self, party: &Party) -> String {
        match (self.bindings_of(&party.key()).next(), party) {
            (Some(binding), _) => binding.alias.to_string(),
            (None, Party::Operator) => "operator".into(),
            (None, Party::Nobody) => "nobody".into(),
            (None, Party::Session(session)) => session.to_string(),
        }
    }
}
