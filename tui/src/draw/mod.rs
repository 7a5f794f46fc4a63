//! Turns the state into a frame. Nothing here reads a clock, a file or a socket.

mod dialog;
mod footer;
mod header;
mod list;

use courier_core::text::{fit, visible};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph, Wrap};
use unicode_truncate::UnicodeTruncateStr;

pub use self::dialog::hidden_lines as hidden_dialog_lines;
use crate::describe;
use crate::layout::{self, Layout, SMALLEST};
use crate::state::{App, Mode};
use crate::theme;

pub fn draw(app: &App, frame: &mut Frame) {
    if !layout::fits(frame.area().as_size(), SMALLEST) {
        let plea =
            format!("Courier needs {}x{} or more. q quits.", SMALLEST.width, SMALLEST.height);
        return frame.render_widget(Paragraph::new(plea).wrap(Wrap { trim: true }), frame.area());
    }
    let layout = app.layout();
    header::draw(app, frame, layout.header);
    for &(pane, area) in &layout.lists {
        list::draw(app, frame, &layout, pane, area);
    }
    detail(app, frame, layout.detail);
    if let Mode::Dialog { dialog, scroll } = &app.mode {
        let screen = frame.area();
        frame.buffer_mut().set_style(screen, theme::QUIET.not_bold().not_reversed());
        dialog::draw(app, frame, dialog, *scroll);
    }
    footer::draw(app, frame, layout.footer);
}

fn detail(app: &App, frame: &mut Frame, area: Rect) {
    let text_area = Layout::text_of(area);
    let lines = describe::selection(app).lines(text_area.width);
    let hidden = lines.len().saturating_sub(text_area.height.into());
    let scroll = app.detail_scroll.min(hidden);
    let is_focused = matches!(app.mode, Mode::Reading);
    let title = app.selection().map_or("Latest events", |row| row.id());
    let mut block =
        border(is_focused).title(label(fit(title, text_area.width.into()), theme::PLAIN));
    if scroll < hidden {
        let key = if is_focused || app.selection().is_none() { "" } else { " (enter)" };
        let more = format!("↓ {} more{key}", hidden - scroll);
        block = block.title_bottom(label(more, theme::QUIET).right_aligned());
    }
    frame.render_widget(block, area);
    frame.render_widget(
        Paragraph::new(lines.into_iter().skip(scroll).collect::<Vec<_>>()),
        text_area,
    );
}

fn border(is_focused: bool) -> Block<'static> {
    let style = if is_focused { theme::ACCENT } else { theme::QUIET };
    Block::bordered().border_type(BorderType::Rounded).border_style(style)
}

/// Words on a border, in their own style and not the border's.
fn label(text: impl AsRef<str>, style: Style) -> Line<'static> {
    Span::styled(format!(" {} ", text.as_ref()), Style::reset().patch(style)).into()
}

/// A line of input with its caret. When it is too long, its end stays in view.
fn input_line(prompt: Vec<Span<'static>>, typed: &str, width: u16) -> Line<'static> {
    let mut line = Line::from(prompt);
    let room = usize::from(width).saturating_sub(line.width() + 1);
    let typed = visible(typed);
    line.extend([Span::raw(typed.unicode_truncate_start(room).0.to_owned()), "▏".into()]);
    line
}
