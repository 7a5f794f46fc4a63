//! Writing to the terminal. Whatever came from outside is shown as text and never obeyed.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use courier_core::{Error, ErrorCode, Result, text};
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::ticker;

const WIDEST_CELL: usize = 48;

static IS_JSON: AtomicBool = AtomicBool::new(false);

/// Writes the text as it is, ends the line, and flushes.
pub fn print(text: &str) -> Result<()> {
    let end = if text.ends_with('\n') { "" } else { "\n" };
    print_bytes(&[text.as_bytes(), end.as_bytes()])
}

pub fn print_bytes(parts: &[&[u8]]) -> Result<()> {
    let (_room, mut stdout) = (ticker::rub_out(), io::stdout().lock());
    parts.iter().try_for_each(|part| stdout.write_all(part)).and_then(|()| stdout.flush()).map_err(
        |cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => {
                Error::new(ErrorCode::OutputClosed, "the output was closed")
            }
            _ => Error::other(format!("cannot write the output: {cause}")),
        },
    )
}

/// JSON escapes only the first 32 control characters by itself, and a terminal obeys others too.
pub fn print_json(json: &str) -> Result<()> {
    print(&text::json_for_terminal(json))
}

pub fn shown(text: &str) -> String {
    text::visible(text.trim_end())
}

/// A line on stderr.
pub fn note(text: &str) {
    let _room = ticker::rub_out();
    let _ = writeln!(io::stderr(), "{}", shown(text));
}

/// Has [`refuse`] also speak JSON. It is a setting of the process, since a timer's thread can refuse too.
pub fn refuse_in_json() {
    IS_JSON.store(true, Ordering::Relaxed);
}

/// Says why the command has failed. For a script, the last line is then JSON.
pub fn refuse(error: &Error) {
    note(&format!("error: {error}"));
    refuse_for_script(error);
}

/// The JSON alone, for a refusal that has its own form for people.
pub fn refuse_for_script(error: &Error) {
    if IS_JSON.load(Ordering::Relaxed) {
        let _ = writeln!(
            io::stderr(),
            "{}",
            text::json_for_terminal(&json!({"error": error}).to_string())
        );
    }
}

/// Aligned columns. The first row is the heading.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [heading.map(str::to_owned)]
        .into_iter()
        .chain(rows)
        .map(|row| row.map(|cell| text::one_line(&cell)))
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let pad =
        |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width - cell.width() + 2));
    rows.iter()
        .map(|row| format!("{}\n", row.iter().zip(widths).map(pad).collect::<String>().trim_end()))
        .collect()
}

/// The start of a long text, for a cell.
pub fn brief(text: &str) -> String {
    text::brief(text, WIDEST_CELL)
}

/// Sets a body apart, so that it cannot pose as Courier's own output.
pub fn quoted(text: &str) -> String {
    text::visible(text).lines().map(|line| format!("  | {line}\n")).collect()
}
