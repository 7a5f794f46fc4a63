//! Looking at a task's work, and giving the operator's verdict on it.

use std::process;

use courier_core::git::WorkDiff;
use courier_core::mailbox::View;
use courier_core::model::{ReviewVerdict, TaskRecord};
use courier_core::protocol::Request;
use courier_core::text::brief;
use courier_core::{MessageId, Result};

use crate::dialog::{Ask, Dialog, Guard};
use crate::intent::{Decision, Draft, Purpose};
use crate::prose::Prose;
use crate::theme;

/// A dialog lays all of its lines out for each frame.
const DIFF_LINES: usize = 2_000;

pub fn diff(view: &View, id: &MessageId) -> Result<Dialog> {
    let (task, diff) = WorkDiff::of(view, id)?;
    let patch = diff.read()?;
    let (text, mut prose) = (String::from_utf8_lossy(&patch), Prose::default());
    let what = if patch.is_empty() { "No change in the work" } else { "The work" };
    prose.say(format!("{what}, {}.", diff.origin()), theme::QUIET);
    text.lines().take(DIFF_LINES).for_each(|line| prose.diff_line(line));
    if text.lines().nth(DIFF_LINES).is_some() {
        prose.say(format!("`courier diff {}` prints the rest.", task.short()), theme::QUIET);
    }
    Ok(Dialog { title: format!("Diff of {}", task.short()), prose, ask: Ask::Nothing })
}

pub fn write_rejection(view: &View, review: MessageId) -> Result<Dialog> {
    let record = view.subject_of(&review)?;
    let title = format!("What must {} change?", record.task.target);
    Ok(Dialog {
        title,
        prose: facts(&record),
        ask: Ask::Write(Draft::new(Purpose::Rejection(review))),
    })
}

/// With a reason, it is a rejection.
pub fn confirm(view: &View, review: MessageId, reason: Option<String>) -> Result<Dialog> {
    let record = view.subject_of(&review)?;
    let terms =
        record.task.brief.gates.as_ref().map(|gates| gates.terms.clone()).unwrap_or_default();
    let effect = match (&reason, &terms.land) {
        (Some(_), _) if record.spent_rounds() + 1 >= terms.most_rounds() => {
            "This is its last round, so the task fails.".into()
        }
        (Some(_), _) => format!("The task goes back to {} with this reason.", record.task.target),
        (None, Some(branch)) => {
            format!("The work lands on {branch}, if it merges and has not changed.")
        }
        (None, None) => "The task is completed, if the work has not changed.".into(),
    };
    let mut prose = facts(&record);
    prose.field("Effect", effect, theme::PLAIN);
    reason.iter().for_each(|reason| prose.quote(reason));
    let (verdict, verb, done) = match reason {
        Some(_) => (ReviewVerdict::Reject, "Reject", "Rejected"),
        None => (ReviewVerdict::Accept, "Accept", "Accepted"),
    };
    let request =
        Request::Judge { alias: None, message: review, verdict, reason, pid: process::id() };
    let work = format!("the work of {}", record.task.target);
    Ok(Dialog::confirm(
        format!("{verb} {work}?"),
        prose,
        Guard::yes_or_no(),
        Decision::new(request, format!("{done} {work}")),
    ))
}

fn facts(record: &TaskRecord) -> Prose {
    let mut prose = Prose::default();
    prose.field("Task", brief(&record.task.brief.body, 44), theme::PLAIN);
    prose
}
