//! Counts each session's wakes of the last hour. It starts again with the worker.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use courier_core::{SessionKey, locked};

const WINDOW: Duration = Duration::from_secs(3_600);

#[derive(Default)]
pub struct RecentWakes(Mutex<HashMap<SessionKey, VecDeque<Instant>>>);

impl RecentWakes {
    pub fn count(&self, session: &SessionKey) -> usize {
        let mut sessions = locked(&self.0);
        sessions.retain(|_, wakes| wakes.back().is_some_and(|last| last.elapsed() < WINDOW));
        sessions.get_mut(session).map_or(0, |wakes| {
            wakes.retain(|wake| wake.elapsed() < WINDOW);
            wakes.len()
        })
    }

    pub fn add(&self, session: &SessionKey) {
        locked(&self.0).entry(session.clone()).or_default().push_back(Instant::now());
    }

    pub fn forget(&self, session: &SessionKey) {
        locked(&self.0).remove(session);
    }
}
