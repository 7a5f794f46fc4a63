//! The bottom line: the keys that work now, the search being typed, or what has just been done.

use courier_core::model::ItemKind;
use courier_core::text::brief;
use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;

use super::input_line;
use crate::dialog::{Ask, Guard};
use crate::intent::Purpose;
use crate::snapshot::Row;
use crate::state::{App, Mode};
use crate::theme;
use crate::verb::Verb;

type Hint = (&'static str, &'static str);

/// The last hints are shown at any width.
const ALWAYS_SHOWN: usize = 2;

pub fn draw(app: &App, frame: &mut Frame, area: Rect) {
    frame.render_widget(Clear, area);
    let area = area.inner(Margin::new(1, 0));
    let line = match (&app.mode, &app.toast) {
        (Mode::Searching, _) => {
            let keys = bar(&hints(app)).right_aligned();
            let room = area.width.saturating_sub(keys.width() as u16 + 1);
            frame.render_widget(keys, area);
            let search = &app.list(app.focus).lens.search;
            input_line(vec![Span::styled("/", theme::KEY)], search, room)
        }
        (Mode::Browsing | Mode::Reading, Some((toast, _))) => {
            Line::styled(brief(&format!("✓ {toast}"), area.width.into()), theme::GOOD.bold())
        }
        _ => {
            let mut hints = hints(app);
            while hints.len() > ALWAYS_SHOWN && bar(&hints).width() > area.width.into() {
                hints.remove(hints.len() - ALWAYS_SHOWN - 1);
            }
            bar(&hints)
        }
    };
    frame.render_widget(line, area);
}

fn hints(app: &App) -> Vec<Hint> {
    let suits = |verb: &&Verb| match app.marked.as_slice() {
        [] => verb.suits(app.selection(), &app.detail),
        rows => rows.iter().any(|row| verb.on(Some(row)).is_some()),
    };
    let is_approval = matches!(app.selection(), Some(Row::Agent(row)) if row.need.iter().any(|it| it.asks.is_some()));
    let needs = |kind| matches!(app.selection(), Some(Row::Agent(row)) if row.need.iter().any(|it| it.kind == kind));
    let verbs = app.verbs().iter().filter(suits).map(|verb| match (verb, verb.spec()) {
        (Verb::Answer, (key, ..)) if needs(ItemKind::Review) => (key, "accept"),
        (Verb::Deny, (key, ..)) if needs(ItemKind::Review) => (key, "reject"),
        (Verb::Wake, (key, ..)) if needs(ItemKind::Gate) => (key, "retry"),
        (Verb::Answer, (key, ..)) if is_approval => (key, "approve"),
        (_, (key, word, _)) => (key, word),
    });
    match &app.mode {
        Mode::Searching => vec![("enter", "keep"), ("esc", "clear")],
        Mode::Reading => {
            verbs.chain([("↑↓", "scroll"), ("y", "copy"), ("esc", "back"), ("?", "help")]).collect()
        }
        Mode::Dialog { dialog, .. } => match &dialog.ask {
            Ask::Nothing => vec![("esc", "close")],
            Ask::Write(draft) => {
                let gates = matches!(draft.purpose, Purpose::Task(_)).then_some(("tab", "gates"));
                let rest = [("enter", "review"), ("esc", "cancel")];
                [("ctrl-j", "new line"), ("ctrl-e", "editor")]
                    .into_iter()
                    .chain(gates)
                    .chain(rest)
                    .collect()
            }
            Ask::Pick(_) => vec![("↑↓", "move"), ("enter", "pick"), ("esc", "cancel")],
            Ask::Confirm(Guard::Typed { .. }, _) => vec![("enter", "confirm"), ("esc", "cancel")],
            Ask::Confirm(Guard::YesNo { .. }, _) => {
                vec![("y", "yes"), ("n", "no"), ("←→", "choose"), ("esc", "cancel")]
            }
        },
        Mode::Browsing | Mode::Preparing => {
            let looking = [("/", "search"), ("f", "filter"), ("s", "sort"), ("y", "copy")];
            let rest = [("tab", "pane"), ("enter", "read"), ("?", "help"), ("q", "quit")];
            verbs.chain(looking).chain(rest).collect()
        }
    }
}

fn bar(hints: &[Hint]) -> Line<'static> {
    let spans = hints.iter().flat_map(|&(key, word)| {
        [Span::raw("  "), Span::styled(key, theme::KEY), Span::raw(format!(" {word}"))]
    });
    spans.skip(1).collect()
}
