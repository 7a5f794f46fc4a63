//! A pane's box and its table.

use courier_core::text::brief;
use ratatui::Frame;
use ratatui::layout::{self, Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};
use unicode_width::UnicodeWidthStr;

use super::{border, label};
use crate::describe::columns::{self, Column, Width};
use crate::layout::Layout;
use crate::pane::{Lens, Pane};
use crate::snapshot::{Page, Total};
use crate::state::{App, List};
use crate::theme;
use crate::words;

const POINTER: &str = "▸";
const MARK: &str = "*";
/// A narrower table has less space between its columns.
const ROOMY: u16 = 72;
const NARROWEST_REST: u16 = 5;

pub fn draw(app: &App, frame: &mut Frame, layout: &Layout, pane: Pane, area: Rect) {
    let List { lens, page, .. } = app.list(pane);
    let block = border(pane == app.focus)
        .title_bottom(describe_lens(lens, pane))
        .title_bottom(aside(app, pane))
        .title_bottom(label(position(page, pane == app.focus), theme::QUIET).right_aligned());
    frame.render_widget(block, area);
    for (tab, area) in layout.tabs_of(pane, area) {
        let style = if tab == app.focus { theme::KEY.reversed() } else { theme::PLAIN };
        frame.render_widget(label(tab.tab().trim(), style), area);
    }
    if page.rows.is_empty() {
        let hint = "Nothing matches. Esc clears the search and the filter.";
        let hint = if lens.hides_rows(pane) { hint } else { pane.spec().when_empty };
        let hint = Paragraph::new(hint).style(theme::QUIET).wrap(Wrap { trim: true });
        return frame.render_widget(hint, Layout::text_of(area));
    }
    table(app, frame, pane, Layout::rows_of(area));
}

fn describe_lens(lens: &Lens, pane: Pane) -> Line<'static> {
    let (filter, sort) = lens.names(pane);
    let search = match lens.search.as_str() {
        "" => String::new(),
        search => format!(" · /{}", brief(search, 14)),
    };
    let style = if lens.hides_rows(pane) { theme::WAITING.bold() } else { theme::QUIET };
    label(format!("{filter} · {sort}{search}"), style)
}

/// How many rows are marked, or else how many sessions are folded away.
fn aside(app: &App, pane: Pane) -> Line<'static> {
    match (app.marked.len(), app.summary.gone_sessions) {
        (marked @ 1.., _) if pane == app.focus => label(format!("{marked} marked"), theme::KEY),
        (_, gone @ 1..) if pane == Pane::Agents && !app.list(pane).lens.hides_rows(pane) => {
            label(format!("{} gone (f)", words::number(gone)), theme::QUIET)
        }
        _ => Line::default(),
    }
}

fn position(page: &Page, is_focused: bool) -> String {
    let total = match page.total {
        Total::Exactly(total) => words::number(total as u64),
        Total::AtLeast(least) => format!("{}+", words::number(least as u64)),
    };
    match page.position.filter(|_| is_focused && !page.rows.is_empty()) {
        Some(index) => format!("{} of {total}", words::number(index as u64 + 1)),
        None => total,
    }
}

fn table(app: &App, frame: &mut Frame, pane: Pane, area: Rect) {
    let page = &app.list(pane).page;
    let columns: Vec<_> =
        columns::of(pane).iter().filter(|column| column.from <= area.width).collect();
    let cells: Vec<Vec<Span>> = columns
        .iter()
        .map(|column| page.rows.iter().map(|(_, row)| column.cell(app, row)).collect())
        .collect();
    let widths =
        columns.iter().zip(&cells).map(|(column, cells)| constraint(column, cells, area.width));
    let gap = if area.width < ROOMY { 1 } else { 2 };
    let inset = Rect { x: area.x + gap, width: area.width.saturating_sub(gap + 1), ..area };
    let slots = layout::Layout::horizontal(widths).spacing(gap).split(inset);
    for ((column, cells), slot) in columns.iter().zip(cells).zip(slots.iter()) {
        let heading = Rect { y: slot.y.saturating_sub(1), height: 1, ..*slot };
        frame.render_widget(Span::styled(column.heading, theme::QUIET), heading);
        for (cell, line) in cells.into_iter().zip(slot.rows()) {
            let text = brief(&cell.content, slot.width.into());
            frame.render_widget(Span::styled(text, cell.style), line);
        }
    }
    if let Some(line) = area.rows().nth(page.selected).filter(|_| pane == app.focus) {
        frame.render_widget(POINTER, line);
        frame.buffer_mut().set_style(line, theme::SELECTED);
    }
    for ((_, row), line) in page.rows.iter().zip(area.rows()) {
        if pane == app.focus && app.is_marked(row) {
            frame.render_widget(Span::styled(MARK, theme::KEY), line);
        }
    }
}

fn constraint(column: &Column, cells: &[Span], table_width: u16) -> Constraint {
    match column.width {
        Width::Exactly(width) => Constraint::Length(width),
        Width::UpTo(most) => {
            let most = most.min(table_width / 5 * 2);
            let widest = cells.iter().map(Span::width).fold(column.heading.width(), usize::max);
            Constraint::Length(widest.min(most.into()) as u16)
        }
        Width::Rest => Constraint::Min(NARROWEST_REST),
    }
}
