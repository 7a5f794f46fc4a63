//! Turns an event into a new state and the effects that it calls for.

mod browse;
mod dialog;
mod mouse;

use std::sync::Arc;

use courier_core::model::{Item, ItemKind, Session};
use courier_core::protocol::WorkerInfo;
use courier_core::workspace::WorkspaceStatus;
use courier_core::{ErrorCode, Result, Timestamp};
use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyEventKind};
use ratatui::layout::Size;

use crate::dialog::{Ask, Dialog};
use crate::intent::{Decision, Intent};
use crate::keys::{self, Command};
use crate::layout::{self, SMALLEST};
use crate::outing::Outing;
use crate::snapshot::{Anchor, Query, Row, Snapshot};
use crate::state::{App, Mode, Worker};

const TOAST_SECONDS: f64 = 3.0;
const CLAIM_SECONDS: f64 = 10.0;
const LONGEST_INPUT_BYTES: usize = 500;

pub enum Event {
    Input(Input),
    Tick,
    MailboxChanged,
    Workspaces(Arc<WorkspaceStatus>),
    AskingWorker,
    WorkerAnswered(Option<WorkerInfo>),
    Loaded(u64, Result<Box<Snapshot>>),
    Prepared(Result<Box<Dialog>>),
    Performed(Result<String>),
    /// The editor has closed, with this text.
    Edited(Result<String>),
    Quit,
}

#[derive(Debug)]
pub enum Effect {
    Load(Query),
    Prepare(Intent),
    Perform(Vec<Decision>),
    Visit(Outing),
    Edit(String),
    Ring,
    Copy(String),
    Quit,
}

impl App {
    pub fn update(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        self.now = now;
        self.toast.take_if(|(_, at)| (now.0 - at.0).abs() > TOAST_SECONDS);
        let mut effects = Vec::new();
        match event {
            Event::Quit => return vec![Effect::Quit],
            Event::Input(Input::Key(key)) if key.kind == KeyEventKind::Release => {}
            Event::Input(Input::Key(key)) if keys::is_control(key, 'c') => {
                return vec![Effect::Quit];
            }
            Event::Input(Input::Resize(width, height)) => self.resize(Size::new(width, height)),
            Event::Input(input) => self.typed_ahead.push_back(input),
            Event::Tick => {
                self.loading.is_due |= self.read_error.is_some() || self.may_change_unannounced()
            }
            Event::MailboxChanged => self.loading.is_due = true,
            Event::Workspaces(status) => (self.workspaces, self.loading.is_due) = (status, true),
            Event::AskingWorker => self.asked_worker_at = Some(now),
            Event::WorkerAnswered(worker) => {
                (self.worker, self.asked_worker_at) =
                    (worker.map_or(Worker::Down, Worker::Running), None)
            }
            Event::Loaded(generation, snapshot) => {
                effects.extend(self.loaded(generation, snapshot))
            }
            // A refusal of an earlier action has opened meanwhile, and must be read first.
            Event::Prepared(_) if !matches!(self.mode, Mode::Preparing) => {}
            Event::Prepared(dialog) => self.open(
                dialog.map_or_else(|error| Dialog::refusal("Failed", &error.message), |it| *it),
            ),
            Event::Performed(outcome) => self.performed(outcome),
            Event::Edited(text) => self.edited(text),
        }
        while self.typed_ahead.front().is_some_and(|input| self.is_ready_for(input)) {
            effects.extend(self.typed_ahead.pop_front().and_then(|input| self.input(input)));
        }
        if self.loading.is_due && !self.loading.is_running {
            (self.loading.is_due, self.loading.is_running) = (false, true);
            effects.push(Effect::Load(self.query()));
        }
        effects
    }

    /// A keeper's screen and its record change with no notice, and it claims a session just after that
    /// registers. A host says what an approval asks for just after its dialog has opened.
    fn may_change_unannounced(&self) -> bool {
        let is_new = |since| self.now.seconds_since(since) < CLAIM_SECONDS;
        let may_be_claimed = |session: &Session| is_new(session.seen_at);
        let may_tell_more = |item: &Item| {
            item.kind == ItemKind::Approval && item.asks.is_none() && is_new(item.since)
        };
        self.detail.agent.is_some()
            || matches!(self.selection(), Some(Row::Agent(row)) if row.session().is_some_and(may_be_claimed))
            || self.summary.attention.items.iter().any(may_tell_more)
    }

    /// A key typed right after a move must act on the row that the move leads to.
    fn is_ready_for(&self, input: &Input) -> bool {
        let needs_no_row =
            |key| matches!(keys::command(key), Some(Command::Move(_) | Command::Quit));
        match (&self.mode, input) {
            (Mode::Preparing, _) => false,
            (Mode::Searching | Mode::Dialog { .. }, _) => true,
            (Mode::Browsing, Input::Key(key)) if needs_no_row(*key) => true,
            _ => self.loading.shown == Some(self.loading.wanted),
        }
    }

    fn input(&mut self, input: Input) -> Option<Effect> {
        // Nothing may be confirmed in a dialog that cannot be seen.
        if !layout::fits(self.size, SMALLEST) {
            return input
                .as_key_event()
                .and_then(keys::command)
                .filter(|command| *command == Command::Quit)
                .map(|_| Effect::Quit);
        }
        if input.is_key() {
            self.toast = None;
        }
        match (&self.mode, input) {
            (_, Input::Mouse(mouse)) => self.mouse(mouse),
            (Mode::Dialog { .. }, input) => return self.answer(&input),
            (Mode::Searching, input) => self.edit_search(&input),
            (_, Input::Key(key)) => return self.command(keys::command(key)?),
            _ => {}
        }
        None
    }

    fn resize(&mut self, size: Size) {
        self.size = size;
        self.ask_again();
    }

    /// The operator wants something else on screen than what was last asked for.
    fn ask_again(&mut self) {
        self.loading.wanted += 1;
        self.loading.is_due = true;
    }

    fn loaded(&mut self, generation: u64, snapshot: Result<Box<Snapshot>>) -> Option<Effect> {
        self.loading.is_running = false;
        if generation != self.loading.wanted {
            return None;
        }
        let has_shown = self.loading.shown.replace(generation).is_some();
        let rings = has_shown && snapshot.as_ref().is_ok_and(|it| self.has_new_item(it));
        self.read_error =
            snapshot.map(|snapshot| self.adopt(*snapshot)).err().map(|error| error.message);
        rings.then_some(Effect::Ring)
    }

    /// An old item that moves up into the listed part is not new.
    fn has_new_item(&self, snapshot: &Snapshot) -> bool {
        let (before, now) = (&self.summary.attention, &snapshot.summary.attention);
        let is_known = |item: &Item| {
            before.items.iter().any(|it| {
                (it.kind, &it.subject, it.since) == (item.kind, &item.subject, item.since)
            })
        };
        now.total > before.total || (!before.truncated && !now.items.iter().all(is_known))
    }

    fn adopt(&mut self, Snapshot { summary, pages, detail }: Snapshot) {
        let described = self.selection().map(|row| row.id().to_owned());
        (self.summary, self.detail) = (summary, detail);
        for (pane, page) in pages {
            let is_focused = pane == self.focus;
            let list = self.list_mut(pane);
            // A list that the operator has not entered keeps showing its first rows.
            if is_focused || list.cursor.anchor != Anchor::Top {
                list.cursor = page.cursor_at(page.selected).unwrap_or_default();
            }
            list.page = page;
        }
        if self.selection().map(|row| row.id()) != described.as_deref() {
            self.detail_scroll = 0;
        }
    }

    fn performed(&mut self, outcome: Result<String>) {
        match outcome {
            Ok(done) => (self.toast, self.unsent) = (Some((done, self.now)), None),
            Err(error) => {
                let title = match error.code {
                    ErrorCode::Refused => "Refused",
                    ErrorCode::OutcomeUnknown => "Outcome unknown",
                    _ => "Failed",
                };
                self.open(Dialog::refusal(title, &error.message));
            }
        }
    }

    /// If the editor has failed, the text is there again when its dialog is next opened.
    fn edited(&mut self, text: Result<String>) {
        match (text, &mut self.mode) {
            (Ok(text), Mode::Dialog { dialog, .. }) => {
                if let Ask::Write(draft) = &mut dialog.ask {
                    draft.text = text;
                }
            }
            (Ok(_), _) => {}
            (Err(error), _) => self.performed(Err(error)),
        }
    }

    fn open(&mut self, mut dialog: Dialog) {
        if let (Ask::Write(draft), Some(unsent)) = (&mut dialog.ask, &self.unsent)
            && draft.purpose == unsent.purpose
        {
            draft.text.clone_from(&unsent.text);
            draft.gates.clone_from(&unsent.gates);
        }
        self.mode = Mode::Dialog { dialog: dialog.into(), scroll: 0 };
    }

    fn prepare(&mut self, intent: Intent) -> Effect {
        self.mode = Mode::Preparing;
        Effect::Prepare(intent)
    }
}

/// Applies a key or a paste to a line of text. Returns whether the text has changed.
fn edit(text: &mut String, input: &Input) -> bool {
    let length = text.len();
    type_into(text, input);
    text.truncate(text.floor_char_boundary(LONGEST_INPUT_BYTES));
    text.len() != length
}

fn type_into(text: &mut String, input: &Input) {
    match input {
        Input::Key(key) if keys::is_control(*key, 'u') => text.clear(),
        Input::Key(key) if key.code == KeyCode::Backspace || keys::is_control(*key, 'h') => {
            text.pop();
        }
        Input::Key(key @ KeyEvent { code: KeyCode::Char(letter), .. }) if !keys::is_chord(*key) => {
            text.push(*letter)
        }
        Input::Paste(pasted) => {
            text.extend(pasted.trim().chars().filter(|letter| !letter.is_control()))
        }
        _ => {}
    }
}

/// `scroll` moved by `lines`, within `0..=most`.
fn scrolled(scroll: usize, lines: isize, most: usize) -> usize {
    scroll.min(most).saturating_add_signed(lines).min(most)
}
