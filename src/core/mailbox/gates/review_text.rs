//! What a reviewer is given: the task, the report, the check's outcome and the diff, and none of the author's conversation.
//!
//! Courier's own facts come first and the others' words are quoted, so that a report cannot pose as a passed check.

use std::fs::File;
use std::io::Read;

use crate::mailbox::View;
use crate::model::{Party, Round, TaskRecord, Work};
use crate::text;

const REPORT_CHARS: usize = 4_000;
/// Many hosts ask before they read a file outside the project, so a diff of the usual size stands in the text.
const DIFF_BYTES: usize = 16_000;

pub fn compose(record: &TaskRecord, round: &Round, reviewer: &Party, view: &View) -> String {
    let (task, terms) = (&record.task, record.task.brief.gates.as_ref().map(|gates| &gates.terms));
    let place = round
        .folder
        .as_ref()
        .map(|folder| format!(" It is in {}; change nothing there.", folder.display()));
    let command = terms.and_then(|terms| terms.check.as_ref());
    let check = match command.zip(round.check.as_ref()) {
        Some((command, run)) => format!("The check `{command}` {}.", run.describe()),
        None => "No check was run.".into(),
    };
    let no_diff = match record.assignment.pin.party.machine() {
        Some(machine) => format!("It was done on the machine {machine}, so there is no diff."),
        None => "It is in no Git repository, so there is no diff.".into(),
    };
    let is_elsewhere = reviewer.is_remote();
    let mut parts = vec![
        format!(
            "Review the work of `{}` on {}, round {}. Accept it, or reject it and say what must change.{}",
            view.receivers_name(record).unwrap_or_else(|_| task.target.clone()),
            task.id,
            round.number,
            place.filter(|_| !is_elsewhere).unwrap_or_default()
        ),
        check,
        round.work.as_ref().map_or(no_diff, tests),
        format!("\nThe task:\n{}", quoted(&task.brief.body)),
        format!(
            "\nIts author's report:\n{}",
            quoted(&text::brief_chars(&round.claim.text, REPORT_CHARS))
        ),
    ];
    parts.extend(round.work.as_ref().map(|work| diff(work, view)));
    parts.join("\n")
}

fn tests(work: &Work) -> String {
    match work.changed_tests.as_slice() {
        [] => format!(
            "It changes {} file(s), and none that is named like a test.",
            work.changed_files
        ),
        tests => format!("It changes tests. See that none was weakened: {}.", text::listed(tests)),
    }
}

fn diff(work: &Work, view: &View) -> String {
    let mut start = Vec::new();
    let file = File::open(view.file_of(&work.diff));
    let is_read =
        file.and_then(|file| file.take(DIFF_BYTES as u64).read_to_end(&mut start)).is_ok();
    let heading = match work.diff.size {
        0 => "The diff is empty.".to_owned(),
        size if is_read && size <= DIFF_BYTES as u64 => "The diff:".to_owned(),
        size => {
            format!("The start of the diff. All {size} bytes are attached as {}:", work.diff.name)
        }
    };
    format!("\n{heading}\n{}", String::from_utf8_lossy(&start))
}

fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}
