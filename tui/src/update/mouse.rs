//! Clicks and the wheel. Neither can confirm an action.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use crate::keys::Motion;
use crate::layout::Layout;
use crate::state::{App, Mode};

const DETAIL_LINES_PER_NOTCH: isize = 3;

impl App {
    pub(super) fn mouse(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.wheel(at, -1),
            MouseEventKind::ScrollDown => self.wheel(at, 1),
            MouseEventKind::Down(MouseButton::Left) if !self.has_dialog() => self.click(at),
            _ => {}
        }
    }

    fn has_dialog(&self) -> bool {
        matches!(self.mode, Mode::Dialog { .. })
    }

    fn wheel(&mut self, at: Position, notches: isize) {
        let layout = self.layout();
        if self.has_dialog() {
            self.move_in_dialog(notches);
        } else if layout.detail.contains(at) {
            self.scroll_detail(Motion::Lines(notches * DETAIL_LINES_PER_NOTCH));
        } else if let Some(&(pane, _)) = layout.lists.iter().find(|(_, area)| area.contains(at)) {
            self.show(pane);
            self.move_selection(Motion::Lines(notches));
        }
    }

    fn click(&mut self, at: Position) {
        let layout = self.layout();
        let Some(&(pane, area)) = layout.lists.iter().find(|(_, area)| area.contains(at)) else {
            return;
        };
        let tab = layout.tabs_of(pane, area).into_iter().find(|(_, tab)| tab.contains(at));
        self.show(tab.map_or(pane, |(pane, _)| pane));
        let line = Layout::rows_of(area).rows().position(|line| line.contains(at));
        if let Some(cursor) = line.and_then(|line| self.list(pane).page.cursor_at(line)) {
            self.list_mut(pane).cursor = cursor;
            self.ask_again();
        }
    }
}
