use std::io::{self, IsTerminal};
use std::process::ExitCode;

use courier_core::git::WorkDiff;
use courier_core::{MessageId, Result};
use serde_json::json;

use super::{Context, output};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a task or of its review, or a unique start of it
    id: MessageId,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (task, diff) =
            context.read(|view| WorkDiff::of(view, &view.resolve_message(&self.id)?))?;
        let patch = diff.read()?;
        let text = String::from_utf8_lossy(&patch);
        if context.json {
            return context
                .show(&json!({"id": task, "round": diff.round(), "diff": text}), String::new);
        }
        let what = if patch.is_empty() { "No change in the work" } else { "The work" };
        output::note(&format!("{what} on {}, {}.", task.short(), diff.origin()));
        // A pipe gets the patch exactly, for `git apply`; a terminal must not obey it.
        match patch.as_slice() {
            [] => {}
            _ if io::stdout().is_terminal() => output::print(&output::shown(&text))?,
            bytes => output::print_bytes(&[bytes])?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
