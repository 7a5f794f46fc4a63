//! The dispatcher. Each session that is owed a wake has a lane of its own, so a stuck one delays no other.

mod lane;
mod wake_limit;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use courier_core::locked;
use courier_core::model::Party;
use tracing::error;

use self::wake_limit::RecentWakes;
use crate::runtime::Worker;
use crate::runtime::tasks::supervise;

pub struct Dispatcher {
    worker: Arc<Worker>,
    recent_wakes: RecentWakes,
    open_lanes: Mutex<HashMap<Party, SinceOpening>>,
}

/// Whether more work has come since a lane opened. It may have decided to end just before that.
#[derive(PartialEq)]
enum SinceOpening {
    NothingNew,
    MoreWork,
}

impl Dispatcher {
    pub fn new(worker: Arc<Worker>) -> Arc<Self> {
        Arc::new(Self {
            worker,
            recent_wakes: RecentWakes::default(),
            open_lanes: Mutex::default(),
        })
    }

    /// Opens a lane for the wakes that the mailbox holds, and then for each that a commit adds.
    pub async fn run(self: &Arc<Self>) {
        match self.worker.read(|view| view.busy_lanes()) {
            Ok(left_over) => left_over.into_iter().for_each(|party| self.open_lane(party)),
            Err(cause) => error!("{cause}"),
        }
        while let Some(party) = self.worker.changes.next_owed_a_wake().await {
            self.open_lane(party);
        }
    }

    fn open_lane(self: &Arc<Self>, party: Party) {
        let mut lanes = locked(&self.open_lanes);
        if let Some(since) = lanes.get_mut(&party) {
            *since = SinceOpening::MoreWork;
            return;
        }
        lanes.insert(party.clone(), SinceOpening::NothingNew);
        self.worker.busy.spawn(self.clone().drive_lane(party));
    }

    async fn drive_lane(self: Arc<Self>, party: Party) {
        let lane = |start| lane::run(&self.worker, &self.recent_wakes, &party, start);
        supervise(&format!("the lane of {party}"), &self.worker.stopping, lane).await;
        let since = locked(&self.open_lanes).remove(&party);
        if since == Some(SinceOpening::MoreWork) {
            self.open_lane(party);
        }
    }
}
