//! What a task at a gate must wait for: room among the checks, and its turn on a branch. Both go in order of arrival.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use courier_core::git::Branch;
use courier_core::{Project, locked};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

type BranchQueues = HashMap<(String, Branch), Arc<Mutex<()>>>;

#[derive(Default)]
pub struct Turns {
    running_checks: watch::Sender<usize>,
    check_queue: Mutex<()>,
    branches: std::sync::Mutex<BranchQueues>,
}

/// Room for one check, until it is dropped.
pub struct Room<'a>(&'a watch::Sender<usize>);

impl Turns {
    /// `at_once` is an argument, since the config file may change it at any time.
    pub async fn room_for_check(&self, at_once: NonZeroUsize) -> Room<'_> {
        let _first_in_line = self.check_queue.lock().await;
        // The sender is a field, so this cannot fail.
        let _ = self.running_checks.subscribe().wait_for(|running| *running < at_once.get()).await;
        self.running_checks.send_modify(|running| *running += 1);
        Room(&self.running_checks)
    }

    pub async fn turn_on(&self, project: &Project, branch: &Branch) -> OwnedMutexGuard<()> {
        let queue = {
            let mut branches = locked(&self.branches);
            branches.retain(|_, queue| Arc::strong_count(queue) > 1);
            branches.entry((project.as_str().to_owned(), branch.clone())).or_default().clone()
        };
        queue.lock_owned().await
    }
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|running| *running -= 1);
    }
}
