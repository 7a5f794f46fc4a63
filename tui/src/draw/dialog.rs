//! A dialog: its text, which scrolls if it must, above its question, which is always in view.

use courier_core::text::{brief, fit, visible};
use ratatui::Frame;
use ratatui::layout::{self, Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph};

use super::{border, input_line, label};
use crate::dialog::{Ask, Dialog, Guard, Novelty, Picker};
use crate::intent::{Draft, GATE_LABELS};
use crate::layout::Layout;
use crate::state::{App, Worker};
use crate::theme;

const MOST_CHOICES: usize = 10;

struct Parts {
    area: Rect,
    text: Vec<Line<'static>>,
    question: Vec<Line<'static>>,
}

impl Parts {
    fn of(app: &App, dialog: &Dialog) -> Self {
        let layout = app.layout();
        let width = layout.dialog_text_width();
        let mut text = dialog.prose.lines(width);
        let question = match &dialog.ask {
            Ask::Nothing => Vec::new(),
            Ask::Pick(picker) => {
                let room = usize::from(layout.body.height).saturating_sub(text.len() + 1);
                choices(picker, width, room.clamp(1, MOST_CHOICES))
            }
            Ask::Write(draft) => writing(draft, width, layout.body.height),
            Ask::Confirm(guard, _) => {
                let is_down = matches!(app.worker, Worker::Down);
                text.extend(
                    is_down.then(|| Line::styled("This starts the worker.", theme::WAITING)),
                );
                vec![Line::default(), question(guard, width)]
            }
        };
        Self { area: layout.dialog(text.len() + question.len()), text, question }
    }

    fn hidden_lines(&self) -> usize {
        (self.text.len() + self.question.len())
            .saturating_sub(Layout::text_of(self.area).height.into())
    }
}

pub fn hidden_lines(app: &App, dialog: &Dialog) -> usize {
    Parts::of(app, dialog).hidden_lines()
}

pub fn draw(app: &App, frame: &mut Frame, dialog: &Dialog, scroll: usize) {
    let parts = Parts::of(app, dialog);
    let (hidden, inner) = (parts.hidden_lines(), Layout::text_of(parts.area));
    let title = label(brief(&dialog.title, inner.width.into()), theme::STRONG);
    let mut block = border(true).title(title);
    if matches!(dialog.ask, Ask::Confirm(Guard::Typed { .. }, _)) {
        block = block.border_style(theme::ALERT);
    }
    if scroll < hidden {
        let more = label(format!("↓ {} more", hidden - scroll), theme::STRONG);
        block = block.title_bottom(more.right_aligned());
    }
    clear(frame, parts.area);
    frame.render_widget(block, parts.area);
    let heights = [Constraint::Fill(1), Constraint::Length(parts.question.len() as u16)];
    let [above, below] = layout::Layout::vertical(heights).areas(inner);
    let text: Vec<_> = parts.text.into_iter().skip(scroll.min(hidden)).collect();
    frame.render_widget(Paragraph::new(text), above);
    frame.render_widget(Paragraph::new(parts.question), below);
}

/// Also a margin on each side: a wide character there would cover the border.
fn clear(frame: &mut Frame, area: Rect) {
    let wider = Rect { x: area.x.saturating_sub(2), width: area.width + 4, ..area };
    frame.render_widget(Clear, wider.intersection(frame.area()));
}

/// The end of the text, in up to half the room.
fn writing(draft: &Draft, width: u16, room: u16) -> Vec<Line<'static>> {
    let (count, most) = (draft.text.chars().count(), draft.most_chars());
    let style = if count > most { theme::ALERT } else { theme::QUIET };
    let text = visible(&draft.text) + if draft.field.is_none() { "▏" } else { "" };
    let wrapped = textwrap::wrap(&text, usize::from(width).saturating_sub(2).max(2));
    let shown = wrapped.iter().skip(wrapped.len().saturating_sub(usize::from(room / 2).max(1)));
    let lines =
        shown.map(|line| Line::from(vec![Span::styled("> ", theme::KEY), line.to_string().into()]));
    let tally = Line::styled(format!("{count} of {most} characters"), style);
    [Line::default()]
        .into_iter()
        .chain(lines)
        .chain([tally])
        .chain(gate_fields(draft, width))
        .collect()
}

/// They take no room until Tab leads to them.
fn gate_fields(draft: &Draft, width: u16) -> Vec<Line<'static>> {
    let is_shown = draft.field.is_some() || draft.gates.iter().any(|typed| !typed.is_empty());
    let line = |(index, (label, typed)): (usize, (&str, &String))| match draft.field == Some(index)
    {
        true => input_line(vec![Span::styled(format!("{label:9}"), theme::KEY)], typed, width),
        false => Line::from(vec![
            Span::styled(format!("{label:9}"), theme::QUIET),
            brief(typed, usize::from(width).saturating_sub(9)).into(),
        ]),
    };
    GATE_LABELS.into_iter().zip(&draft.gates).enumerate().filter(|_| is_shown).map(line).collect()
}

fn question(guard: &Guard, width: u16) -> Line<'static> {
    match guard {
        Guard::Typed { word, typed } => {
            let prompt =
                vec!["Type ".into(), Span::styled(*word, theme::KEY), " to confirm: ".into()];
            input_line(prompt, typed, width)
        }
        Guard::YesNo { is_yes, .. } => {
            let button = |word, is_chosen| match is_chosen {
                true => Span::styled(format!("[ {word} ]"), theme::SELECTED.bold()),
                false => Span::raw(format!("  {word}  ")),
            };
            Line::from(vec![button("No", !is_yes), "   ".into(), button("Yes", *is_yes)]).centered()
        }
    }
}

/// Its height does not change with the typed text, so that the box stays still.
fn choices(picker: &Picker, width: u16, room: usize) -> Vec<Line<'static>> {
    let (offered, height) = (picker.offered(), room.min(picker.choices.len() + 1));
    let room = usize::from(width).saturating_sub(2);
    let first = (picker.selected + 1).saturating_sub(height);
    let mut lines = vec![
        Line::default(),
        input_line(vec![Span::styled("> ", theme::KEY)], &picker.typed, width),
    ];
    for (index, choice) in offered.iter().enumerate().skip(first).take(height) {
        let label = fit(&visible(&choice.label), room);
        lines.push(match index == picker.selected {
            true => Line::styled(format!("▸ {label}"), theme::SELECTED),
            false => Line::raw(format!("  {label}")),
        });
    }
    if offered.is_empty() {
        let hint = match picker.novelty {
            Novelty::Alias(..) => "  A new alias is made of A-Z a-z 0-9 _ . : -",
            Novelty::Nothing | Novelty::Folder => "  Nothing matches.",
        };
        lines.push(Line::styled(hint, theme::QUIET));
    }
    lines.resize(height + 2, Line::default());
    lines
}
