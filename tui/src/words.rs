//! The words and marks that the panes and dialogs share.

use courier_core::model::{Binding, Item, MessageState};
use courier_core::wire::{Message, Status};
use courier_core::{Timestamp, short_duration, text};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::prose::Prose;
use crate::theme;

pub fn state_style(state: MessageState) -> Style {
    match state {
        MessageState::Completed => theme::GOOD,
        MessageState::Failed => theme::ALERT,
        MessageState::Queued => theme::PLAIN,
        _ if state.is_open() => theme::ACCENT,
        _ => theme::QUIET,
    }
}

/// A message's state, marked if its wake is held.
pub fn state_badge(status: &Status) -> Span<'static> {
    let state = status.message.state;
    let (mark, style) = match state {
        _ if status.needs_attention() => ('!', theme::ALERT),
        _ if status.obstacle().is_some() => ('~', theme::WAITING),
        MessageState::Completed => ('✓', state_style(state)),
        MessageState::Failed => ('✗', state_style(state)),
        _ => ('·', state_style(state)),
    };
    Span::styled(format!("{mark} {}", status.message.state_or_stage()), style)
}

pub fn list_task(prose: &mut Prose, message: &Message) {
    let lead = format!("{} {:12} ", message.id.short(), message.state_or_stage());
    prose.item(Span::styled(lead, theme::QUIET), text::brief(&message.body, 30), theme::PLAIN);
}

pub fn aliases<'a>(bindings: impl IntoIterator<Item = &'a Binding>) -> String {
    let names: Vec<_> = bindings.into_iter().map(|binding| binding.alias.as_str()).collect();
    if names.is_empty() { "(unbound)".into() } else { names.join(", ") }
}

/// What to call the agent that an item concerns.
pub fn who(item: &Item) -> String {
    match (&item.alias, &item.party) {
        (Some(alias), _) => alias.to_string(),
        (None, Some(party)) => party.to_string(),
        (None, None) => "Courier".into(),
    }
}

/// In whole seconds at least, since the screen is redrawn once a second.
pub fn age(now: Timestamp, since: Timestamp) -> String {
    match now.seconds_since(since) {
        ..1.0 => "0s".into(),
        seconds => short_duration(seconds),
    }
}

/// `100,000`
pub fn number(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1_000), count % 1_000),
    }
}

pub fn spaced(snake_case: &str) -> String {
    snake_case.replace('_', " ")
}

pub fn sentence(text: &str) -> String {
    capitalised(text.trim_end_matches('.')) + "."
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
