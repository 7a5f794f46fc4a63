//! Keys outside a dialog.

use crossterm::event::{Event as Input, KeyCode};

use super::{Effect, edit, scrolled};
use crate::describe;
use crate::intent::Intent;
use crate::keys::{Command, Motion};
use crate::layout::Layout;
use crate::outing::Outing;
use crate::pane::{Lens, Pane};
use crate::snapshot::{Anchor, Cursor, Row};
use crate::state::{App, Mode};
use crate::verb::Verb;

impl App {
    pub(super) fn command(&mut self, command: Command) -> Option<Effect> {
        let is_reading = matches!(self.mode, Mode::Reading);
        match command {
            Command::Move(motion) if is_reading => self.scroll_detail(motion),
            Command::Move(motion) => self.move_selection(motion),
            Command::ScrollDetail(lines) => self.scroll_detail(Motion::Lines(lines)),
            Command::Show(pane) => self.show(pane),
            Command::Neighbour(step) => self.show(self.focus.neighbour(step, &self.panes())),
            Command::Open | Command::Back if is_reading => self.mode = Mode::Browsing,
            Command::Open => self.mode = self.selection().map_or(Mode::Browsing, |_| Mode::Reading),
            Command::Back if !self.marked.is_empty() => self.marked.clear(),
            Command::Mark => self.mark(),
            Command::Back => {
                self.adjust_lens(|lens| *lens = Lens { sort: lens.sort, ..Lens::default() })
            }
            Command::Search => self.mode = Mode::Searching,
            Command::Filter => self.restart_with(|lens| lens.filter += 1),
            Command::Sort => self.restart_with(|lens| lens.sort += 1),
            Command::Help => self.open(describe::help(self)),
            Command::Copy => return self.copy(),
            Command::Act(key) => return self.act(key),
            Command::Quit => return Some(Effect::Quit),
        }
        None
    }

    pub(super) fn edit_search(&mut self, input: &Input) {
        let mut search = self.list(self.focus).lens.search.clone();
        match input.as_key_event().map(|key| key.code) {
            Some(KeyCode::Enter) => self.mode = Mode::Browsing,
            Some(KeyCode::Esc) => {
                self.adjust_lens(|lens| lens.search.clear());
                self.mode = Mode::Browsing;
            }
            Some(KeyCode::Up) => self.move_selection(Motion::Lines(-1)),
            Some(KeyCode::Down) => self.move_selection(Motion::Lines(1)),
            _ if edit(&mut search, input) => {
                self.restart_with(|lens| lens.search = search);
                self.mode = Mode::Searching;
            }
            _ => {}
        }
    }

    pub(super) fn show(&mut self, pane: Pane) {
        self.mode = Mode::Browsing;
        if pane == self.focus {
            return;
        }
        let left = self.list_mut(self.focus);
        if left.page.position == Some(0) {
            left.cursor = Cursor::default();
        }
        (self.focus, self.detail_scroll) = (pane, 0);
        self.marked.clear();
        self.ask_again();
    }

    pub(super) fn move_selection(&mut self, motion: Motion) {
        let list = self.list_mut(self.focus);
        match motion {
            Motion::Top => list.cursor = Cursor::at(Anchor::Top),
            Motion::Bottom => list.cursor = Cursor::at(Anchor::Bottom),
            _ => list.cursor.step += motion.lines(list.page.rows.len() as u16),
        }
        self.ask_again();
    }

    pub(super) fn scroll_detail(&mut self, motion: Motion) {
        let area = Layout::text_of(self.layout().detail);
        let lines = describe::selection(self).lines(area.width).len();
        let hidden = lines.saturating_sub(area.height.into());
        self.detail_scroll = scrolled(self.detail_scroll, motion.lines(area.height), hidden);
    }

    /// The selection stays on its row.
    fn adjust_lens(&mut self, change: impl FnOnce(&mut Lens)) {
        change(&mut self.list_mut(self.focus).lens);
        self.ask_again();
    }

    fn restart_with(&mut self, change: impl FnOnce(&mut Lens)) {
        self.mode = Mode::Browsing;
        self.list_mut(self.focus).cursor = Cursor::default();
        self.adjust_lens(change);
    }

    fn copy(&mut self) -> Option<Effect> {
        let id = self.selection()?.id().to_owned();
        self.toast = Some((format!("Copied {id}"), self.now));
        Some(Effect::Copy(id))
    }

    fn mark(&mut self) {
        let Some(row) = self.selection().filter(|_| self.can_act()).cloned() else { return };
        match self.is_marked(&row) {
            true => self.marked.retain(|marked| marked.id() != row.id()),
            false => self.marked.push(row),
        }
        self.move_selection(Motion::Lines(1));
    }

    fn act(&mut self, key: char) -> Option<Effect> {
        let verb = *self.verbs().iter().find(|verb| verb.spec().0.starts_with(key))?;
        let intent = match (verb, self.marked.as_slice()) {
            (Verb::Visit, _) => return self.visit(),
            (Verb::Spawn | Verb::OpenProject, _) | (_, []) => verb.on(self.selection())?,
            (_, [only]) => verb.on(Some(only))?,
            (_, rows) => {
                let intents: Vec<_> = rows.iter().filter_map(|row| verb.on(Some(row))).collect();
                (!intents.is_empty()).then_some(Intent::Each(intents))?
            }
        };
        Some(self.prepare(intent))
    }

    fn visit(&mut self) -> Option<Effect> {
        let Row::Agent(row) = self.selection()? else { return None };
        let outing = Outing::to_terminal(row, &self.detail);
        outing.map_err(|refusal| self.performed(Err(refusal))).ok().map(Effect::Visit)
    }
}
