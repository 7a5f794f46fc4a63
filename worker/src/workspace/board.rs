//! What watchers see of the workspaces: the latest calls, and a signal at each change. It lives in
//! memory only.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use courier_core::workspace::{CallOutcome, LoggedCall};
use courier_core::{Timestamp, locked, text};
use tokio::sync::watch;

const CALLS_KEPT: usize = 200;
const TOOL_NAME_CHARS: usize = 80;

#[derive(Default)]
pub struct Board {
    changes: watch::Sender<u64>,
    /// Signals that the proxied tools are no longer those that were listed.
    pub tool_changes: watch::Sender<()>,
    calls: Mutex<VecDeque<LoggedCall>>,
}

/// A call in progress. One that is dropped with no outcome was cancelled.
pub struct Logging<'a> {
    pub outcome: CallOutcome,
    board: &'a Board,
    number: u64,
    began: Instant,
}

impl Board {
    pub fn touch(&self) {
        self.changes.send_modify(|count| *count += 1);
    }

    pub async fn changes_other_than(&self, seen: Option<u64>) -> u64 {
        let mut changes = self.changes.subscribe();
        changes.wait_for(|count| Some(*count) != seen).await.map_or(0, |count| *count)
    }

    pub fn calls(&self) -> Vec<LoggedCall> {
        locked(&self.calls).iter().cloned().collect()
    }

    pub fn log(&self, tool: &str, project: Option<&Path>) -> Logging<'_> {
        let mut calls = locked(&self.calls);
        let number = calls.front().map_or(1, |latest| latest.number + 1);
        calls.truncate(CALLS_KEPT - 1);
        calls.push_front(LoggedCall {
            number,
            tool: text::cut(tool, TOOL_NAME_CHARS).to_owned(),
            project: project.map(Path::to_owned),
            began_at: Timestamp::now(),
            seconds: None,
            outcome: CallOutcome::Running,
        });
        self.touch();
        Logging { outcome: CallOutcome::Cancelled, board: self, number, began: Instant::now() }
    }
}

impl Drop for Logging<'_> {
    fn drop(&mut self) {
        let mut calls = locked(&self.board.calls);
        if let Some(call) = calls.iter_mut().find(|call| call.number == self.number) {
            (call.outcome, call.seconds) = (self.outcome, Some(self.began.elapsed().as_secs_f64()));
        }
        self.board.touch();
    }
}
