use std::thread;
use std::time::Duration;

use super::Client;
use crate::Setup;
use crate::launch::Start;
use crate::protocol::Request;
use crate::workspace::WorkspaceStatus;

/// Follows a mailbox's changes. It starts no worker, and outlasts any.
pub struct Watcher {
    client: Client,
    seen: Option<u64>,
}

impl Watcher {
    const LOOK_FOR_WORKER: Duration = Duration::from_millis(500);

    pub fn new(setup: &Setup) -> Self {
        Self { client: Client::new(setup, Start::Never), seen: None }
    }

    /// Blocks until the mailbox may have changed. Returns whether a worker is running.
    pub fn next_change(&mut self) -> bool {
        let was_running = self.seen.is_some();
        // One attempt only: a new connection may be to a new worker, whose count has begun again.
        self.seen = self.client.attempt(&Request::Changes { seen: self.seen }, 1).ok();
        if self.seen.is_none() && !was_running {
            thread::sleep(Self::LOOK_FOR_WORKER);
        }
        self.seen.is_some()
    }

    /// Like [`Self::next_change`], for a watcher of the workspaces. `None` while no worker runs.
    pub fn next_workspaces(&mut self) -> Option<WorkspaceStatus> {
        let seen = self.seen;
        let status: Option<WorkspaceStatus> =
            self.client.attempt(&Request::Workspaces { seen }, 1).ok();
        self.seen = status.as_ref().map(|status| status.changes);
        if self.seen.is_none() && seen.is_none() {
            thread::sleep(Self::LOOK_FOR_WORKER);
        }
        status
    }
}
