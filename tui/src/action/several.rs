//! One verb on several rows: their dialogs become one, behind the strictest of their guards.

use crate::dialog::{Ask, Dialog, Guard};
use crate::prose::Prose;
use crate::theme;

pub fn merge(dialogs: Vec<Dialog>) -> Dialog {
    let (mut prose, mut decisions) = (Prose::default(), Vec::new());
    let (mut strictest, rows) = (Guard::yes_after_reading(), dialogs.len());
    for (number, dialog) in dialogs.into_iter().enumerate() {
        if number > 0 {
            prose.gap();
        }
        match dialog.ask {
            Ask::Confirm(guard, more) => {
                prose.say(dialog.title, theme::STRONG);
                decisions.extend(more);
                if matches!(guard, Guard::Typed { .. }) {
                    strictest = guard;
                }
            }
            Ask::Nothing => prose.say(format!("Left out: {}", dialog.title), theme::WAITING),
            Ask::Pick(_) | Ask::Write(_) => {
                return Dialog::refusal(
                    "One at a time",
                    "That takes a single row. Esc clears the marks.",
                );
            }
        }
        prose.append(dialog.prose);
    }
    match decisions.len() {
        0 => Dialog { title: "Nothing to do".into(), prose, ask: Ask::Nothing },
        count => {
            let title = format!("Do this for {count} of {rows} rows?");
            Dialog { title, prose, ask: Ask::Confirm(strictest, decisions) }
        }
    }
}
