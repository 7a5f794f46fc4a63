//! Counts each session's wakes of the last hour. It starts again with the worker.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use courier_core::locked;
use courier_core::model::Party;

const WINDOW: Duration = Duration::from_secs(3_600);

#[derive(Default)]
pub struct RecentWakes(Mutex<HashMap<Party, VecDeque<Instant>>>);

impl RecentWakes {
    pub fn count(&self, party: &Party) -> usize {
        let mut parties = locked(&self.0);
        parties.retain(|_, wakes| wakes.back().is_some_and(|last| last.elapsed() < WINDOW));
        parties.get_mut(party).map_or(0, |wakes| {
            wakes.retain(|wake| wake.elapsed() < WINDOW);
            wakes.len()
        })
    }

    pub fn add(&self, party: &Party) {
        locked(&self.0).entry(party.clone()).or_default().push_back(Instant::now());
    }

    pub fn forget(&self, party: &Party) {
        locked(&self.0).remove(party);
    }
}
