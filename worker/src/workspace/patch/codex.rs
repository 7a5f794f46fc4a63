//! The format of Codex's `apply_patch`.

use courier_core::{Error, Result};

use super::hunk::{Hunk, Sign};
use super::{Step, stray, without_cr};

pub const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";

/// `lines` are those after the beginning.
pub fn parse(before: &[&str], lines: &[&str]) -> Result<Vec<Step>> {
    let end = lines.iter().rposition(|line| line.trim_end() == END).ok_or_else(|| {
        Error::invalid(format!("the patch lacks `{END}`, so it may be cut short. Send all of it."))
    })?;
    if let Some(line) = before.iter().chain(&lines[end + 1..]).find(|line| is_a_change(line)) {
        return Err(stray(line, &format!("Put every change between `{BEGIN}` and `{END}`.")));
    }
    let mut steps = Vec::new();
    for line in &lines[..end] {
        match (header(line), steps.last_mut()) {
            (Some(step), _) => steps.push(step),
            (None, Some(step)) => extend(step, line)?,
            (None, None) if line.trim().is_empty() => {}
            (None, None) => {
                return Err(stray(
                    line,
                    "Begin with `*** Add File:`, `*** Update File:` or `*** Delete File:`.",
                ));
            }
        }
    }
    Ok(steps)
}

/// Prose or a code fence around the patch does no harm.
fn is_a_change(line: &str) -> bool {
    header(line).is_some()
        || [BEGIN, "*** Move to:", "diff --git ", "+++ ", "@@"]
            .iter()
            .any(|start| line.starts_with(start))
}

fn header(line: &str) -> Option<Step> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(" File:")?;
    let path = path.trim().to_owned();
    match verb {
        "Add" => Some(Step::Add { path, hunks: vec![Hunk::default()] }),
        "Delete" => Some(Step::Delete { path, hunks: Vec::new() }),
        "Update" => Some(Step::Update { path, moves_to: None, hunks: Vec::new() }),
        _ => None,
    }
}

fn extend(step: &mut Step, line: &str) -> Result<()> {
    let (taken, remedy) = match step {
        Step::Add { hunks, .. } => (
            hunks.last_mut().is_some_and(|hunk| add(hunk, line)),
            "Every line of a new file starts with +.",
        ),
        Step::Delete { .. } | Step::SetMode { .. } => {
            (line.trim().is_empty(), "A deletion has no lines.")
        }
        Step::Update { moves_to, hunks, .. } => match line.strip_prefix("*** Move to:") {
            Some(target) => {
                (moves_to.replace(target.trim().to_owned()).is_none(), "Move a file once.")
            }
            None => (update(hunks, line), "Every line of a hunk starts with a space, - or +."),
        },
    };
    if taken { Ok(()) } else { Err(stray(line, remedy)) }
}

/// Empty lines between added ones are the file's own, with their + forgotten.
fn add(hunk: &mut Hunk, line: &str) -> bool {
    let taken = (without_cr(line).is_empty() || line.starts_with('+')) && hunk.take(line);
    if let Some((sign, _)) = hunk.lines.last_mut() {
        *sign = Sign::Add;
    }
    taken
}

fn update(hunks: &mut Vec<Hunk>, line: &str) -> bool {
    if hunks.is_empty() && without_cr(line).is_empty() {
        return true;
    }
    let is_header = line.starts_with("@@");
    // Several @@ lines in a row narrow down one place.
    if hunks.last().is_none_or(|hunk| is_header && !hunk.lines.is_empty()) {
        hunks.push(Hunk::default());
    }
    let Some(hunk) = hunks.last_mut() else { return false };
    match line.trim_end() {
        header if is_header => hunk.take_header(header),
        END_OF_FILE => hunk.is_at_end = true,
        _ => return hunk.take(line),
    }
    true
}
