//! Where things are on screen. Drawing, the mouse and the size of a page all go by it.

use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{self, Margin, Position, Rect, Size};

use crate::pane::Pane;

/// Below this the console only asks for more room.
pub const SMALLEST: Size = Size::new(44, 14);
/// From this size on, every pane is on screen at once.
const DASHBOARD: Size = Size::new(128, 38);
const WIDEST_DIALOG: u16 = 74;
/// A border and a space on each side.
const PADDING: Margin = Margin::new(2, 1);

pub struct Layout {
    pub header: Rect,
    pub body: Rect,
    pub lists: Vec<(Pane, Rect)>,
    pub detail: Rect,
    pub footer: Rect,
    panes: Vec<Pane>,
}

pub fn fits(size: Size, least: Size) -> bool {
    size.width >= least.width && size.height >= least.height
}

impl Layout {
    pub fn new(size: Size, focus: Pane, panes: Vec<Pane>) -> Self {
        let screen = Rect::from((Position::ORIGIN, size));
        let [header, body, footer] =
            layout::Layout::vertical([Length(3), Fill(1), Length(1)]).areas(screen);
        let (lists, detail) = if fits(size, DASHBOARD) {
            dashboard(body, &panes)
        } else {
            let [list, detail] = layout::Layout::vertical([Fill(1), Fill(1)]).areas(body);
            (vec![(focus, list)], detail)
        };
        Self { header, body, lists, detail, footer, panes }
    }

    /// Gives the detail the lines that a lone list of so many rows leaves empty.
    pub fn shrunk_to(mut self, rows: usize) -> Self {
        if let [(_, list)] = self.lists.as_mut_slice() {
            let room = Self::rows_of(*list).height;
            list.height -= room.saturating_sub(rows.clamp(2, u16::MAX.into()) as u16);
            self.detail =
                Rect { y: list.bottom(), height: self.body.height - list.height, ..self.body };
        }
        self
    }

    pub fn detail_alone(self) -> Self {
        Self { lists: Vec::new(), detail: self.body, ..self }
    }

    /// The tabs on a list's top border: every pane's if it is alone on screen, else its own.
    pub fn tabs_of(&self, pane: Pane, list: Rect) -> Vec<(Pane, Rect)> {
        let panes = if self.lists.len() == 1 { self.panes.clone() } else { vec![pane] };
        let mut x = list.x + 1;
        let place = |pane: Pane| {
            let tab = Rect::new(x, list.y, pane.tab().len() as u16, 1);
            x = tab.right() + 1;
            (pane, tab.intersection(list.inner(Margin::new(1, 0))))
        };
        panes.into_iter().map(place).collect()
    }

    /// A list's rows, without its border and its heading.
    pub fn rows_of(list: Rect) -> Rect {
        let inner = list.inner(Margin::new(1, 1));
        Rect { y: inner.y + 1, height: inner.height.saturating_sub(1), ..inner }
    }

    pub fn text_of(boxed: Rect) -> Rect {
        boxed.inner(PADDING)
    }

    /// A centred box for so many lines of text, or for as many as fit above the key bar.
    pub fn dialog(&self, lines: usize) -> Rect {
        let room = self.header.union(self.body);
        let height = u16::try_from(lines).unwrap_or(u16::MAX).saturating_add(2 * PADDING.vertical);
        room.centered(Length(WIDEST_DIALOG), Length(height))
    }

    pub fn dialog_text_width(&self) -> u16 {
        Self::text_of(self.dialog(1)).width
    }
}

/// The first pane has the whole width. The others stand below it, beside the detail.
fn dashboard(body: Rect, panes: &[Pane]) -> (Vec<(Pane, Rect)>, Rect) {
    let heights = panes.iter().map(|pane| Fill(pane.spec().weight));
    let mut areas = layout::Layout::vertical(heights).split(body).to_vec();
    let top = areas.first().map_or(0, |first| first.height);
    let [_, below] = layout::Layout::vertical([Length(top), Fill(1)]).areas(body);
    let [left, detail] = layout::Layout::horizontal([Fill(1), Percentage(37)]).areas(below);
    areas.iter_mut().skip(1).for_each(|area| area.width = left.width);
    (panes.iter().copied().zip(areas).collect(), detail)
}
