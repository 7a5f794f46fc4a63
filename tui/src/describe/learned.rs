//! Rows that are not mail: a pattern among a search's hits, and a memory that was not delivered.

use courier_core::memory::Memory;
use courier_core::model::Pattern;
use ratatui::text::Span;

use crate::prose::Prose;
use crate::state::App;
use crate::theme;
use crate::words;

/// Under the headings of Receipts.
pub fn pattern_cell<'a>(app: &App, pattern: &'a Pattern, heading: &str) -> Option<Span<'a>> {
    Some(match heading {
        "STATE" => Span::styled("◆ pattern", theme::ACCENT),
        "FROM" => pattern.author.as_str().into(),
        "AGE" => words::age(app.now, pattern.created_at).into(),
        "TASK" => pattern.lesson.as_str().into(),
        _ => return None,
    })
}

/// Under the headings of Held.
pub fn memory_cell<'a>(app: &App, memory: &'a Memory, heading: &str) -> Option<Span<'a>> {
    Some(match heading {
        "HOLD" => Span::styled(format!("! memory {}", memory.label()), theme::ALERT),
        "TO" => memory.owner.presence().into(),
        "FOR" => words::age(app.now, memory.enqueued_at).into(),
        "RELEASED BY" => "you: see the detail".into(),
        "CAUSE" => memory.trouble()?.0.into(),
        _ => return None,
    })
}

pub fn pattern(app: &App, pattern: &Pattern) -> Prose {
    let (mut prose, age) = (Prose::default(), words::age(app.now, pattern.created_at));
    prose.field(
        "Pattern",
        format!("{}, {}, recorded {age} ago", pattern.outcome, pattern.standing),
        theme::ACCENT,
    );
    prose.field("Author", &pattern.author, theme::PLAIN);
    prose.field("Project", pattern.project.as_str(), theme::PLAIN);
    for (heading, text) in [("Tried", &pattern.description), ("Lesson", &pattern.lesson)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
    {
        prose.heading(heading);
        prose.quote(text);
    }
    for attestation in &pattern.attestations {
        prose.heading(format!(
            "{} by {}",
            words::capitalised(attestation.standing.as_str()),
            attestation.author
        ));
        prose.quote(&attestation.grounds);
    }
    prose
}

pub fn memory(memory: &Memory) -> Prose {
    let mut prose = Prose::default();
    prose.field(
        "Memory",
        format!("{}, after {} attempt(s)", memory.label(), memory.attempts),
        theme::ALERT,
    );
    if let Some((cause, remedy)) = memory.trouble() {
        prose.field("Why", words::sentence(cause), theme::PLAIN);
        prose.field("Next", remedy, theme::STRONG);
    }
    prose.field("Seat", memory.owner.to_string(), theme::PLAIN);
    prose
}
