//! The operator's own typing, which no guard checks: it is how a dialog is answered.

use std::thread;
use std::time::Duration;

use courier_core::agents::Console;
use courier_core::{Error, Result, limits, poll};

/// Hosts take a key that closely follows a paste for a part of it.
const BETWEEN_KEYS: Duration = Duration::from_millis(200);
const ECHO_PATIENCE: Duration = Duration::from_secs(5);

pub const KEYS: &[(&str, &str)] = &[
    ("enter", "\r"),
    ("esc", "\x1b"),
    ("tab", "\t"),
    ("shift-tab", "\x1b[Z"),
    ("space", " "),
    ("backspace", "\x7f"),
    ("up", "\x1b[A"),
    ("down", "\x1b[B"),
    ("right", "\x1b[C"),
    ("left", "\x1b[D"),
    ("ctrl-c", "\x03"),
    ("ctrl-d", "\x04"),
    ("ctrl-u", "\x15"),
];

/// Types the text, and then presses the keys of these names.
pub fn type_into(console: &mut dyn Console, text: &str, keys: &[String]) -> Result<()> {
    check(text)?;
    let before = console.look()?.text;
    match text.chars().count() {
        0 => {}
        // A menu takes its digit as a key, and ignores a paste.
        1 => console.press(text)?,
        _ => console.paste(text)?,
    }
    let has_shown = || console.look().map(|now| now.text != before);
    if !text.is_empty() && !poll::until_true(ECHO_PATIENCE, BETWEEN_KEYS / 10, has_shown)? {
        // A menu ignores the text, and Enter would choose whatever it has selected.
        return Err(Error::refused(
            "the text did not show, so no key was pressed after it. Look with `courier screen`; answer a menu with --key.",
        ));
    }
    for (_, code) in keys.iter().filter_map(|key| KEYS.iter().find(|(name, _)| name == key)) {
        thread::sleep(BETWEEN_KEYS);
        console.press(code)?;
    }
    Ok(())
}

fn check(text: &str) -> Result<()> {
    let most = limits::TYPED_CHARS;
    if text.chars().nth(most).is_some() {
        return Err(Error::invalid(format!(
            "the text is over the limit of {most} characters. Use `courier send` with an attachment."
        )));
    }
    if text.contains(|letter: char| letter.is_control() && !"\n\t".contains(letter)) {
        return Err(Error::invalid(
            "the text has a control character, which the host would obey. Press keys with --key.",
        ));
    }
    Ok(())
}
