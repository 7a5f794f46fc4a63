//! Records in the operator's words: table cells, the detail pane and the help.

mod agent;
pub mod columns;
mod learned;
mod message;
mod plan;
mod workspace;

use ratatui::text::Span;

use crate::dialog::{Ask, Dialog};
use crate::prose::Prose;
use crate::snapshot::Row;
use crate::state::App;
use crate::{keys, theme, words};

/// The detail pane's text.
pub fn selection(app: &App) -> Prose {
    match app.selection() {
        Some(Row::Mail(status)) => message::describe(app, status),
        Some(Row::Agent(row)) => agent::describe(app, row),
        Some(Row::Workspace(row)) => workspace::describe(app, &row.item),
        Some(Row::Plan(row)) => plan::describe(app, row),
        Some(Row::Pattern(pattern)) => learned::pattern(app, pattern),
        Some(Row::Memory(memory)) => learned::memory(memory),
        None => latest_events(app),
    }
}

/// With nothing to select, the pane shows that work goes on.
fn latest_events(app: &App) -> Prose {
    let mut prose = Prose::default();
    for event in app.detail.events.iter().rev() {
        let (age, step) = (words::age(app.now, event.at), words::spaced(event.kind.as_str()));
        let alias = event.alias.iter().map(|alias| alias.as_str());
        let subject: Vec<_> = event.message_id.iter().map(|id| id.short()).chain(alias).collect();
        prose.item(Span::raw(format!("{age:>3} ago  {step:16}")), subject.join(" "), theme::QUIET);
    }
    prose
}

pub fn help(app: &App) -> Dialog {
    let verbs: Vec<_> =
        app.verbs().iter().map(|verb| verb.spec()).map(|(key, _, help)| (key, help)).collect();
    let marks = [("!", "needs you"), ("~", "held, and clears by itself")];
    let mut prose = Prose::default();
    for (key, meaning) in verbs.iter().chain(keys::HELP).chain(&marks) {
        prose.item(Span::styled(format!("{key:11}"), theme::KEY), meaning, theme::PLAIN);
    }
    Dialog { title: "Help".into(), prose, ask: Ask::Nothing }
}
