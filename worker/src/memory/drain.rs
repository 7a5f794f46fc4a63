//! Delivering without being asked, for seats in verified mode, on the dispatcher's schedule.

use std::collections::HashMap;
use std::sync::Arc;

use courier_core::config::{Config, back_off};
use courier_core::mailbox::OUTBOX;
use courier_core::memory::{MemoryState, Mode, Owner, Seat};
use courier_core::{Result, locked};
use tokio::time::Instant;

use super::delivery::deliver;
use crate::runtime::Worker;
use crate::runtime::schedule::{self, AFTER_MAILBOX_ERROR, Next, Steps};

struct Drain<'a> {
    worker: &'a Worker,
    /// When each record that has failed is next tried.
    due: HashMap<i64, Instant>,
    /// After a failure a seat's other records wait too, so that an outage is not met with a flood.
    resting: HashMap<Owner, Instant>,
}

pub async fn drain(worker: Arc<Worker>) {
    let drain = Drain { worker: &worker, due: HashMap::new(), resting: HashMap::new() };
    schedule::run(&worker, worker.changes.subscribe(&OUTBOX), drain).await;
}

impl Steps for Drain<'_> {
    async fn step(&mut self) -> Result<Next> {
        let (config, now) = (self.worker.settings.current().unwrap_or_default(), Instant::now());
        self.due.retain(|_, at| *at > now);
        self.resting.retain(|_, at| *at > now);
        for seat in self.seats(&config) {
            let waiting = self.worker.read(|view| view.undelivered(&seat.owner))?;
            if let Some(seq) = waiting.into_iter().find(|seq| !self.due.contains_key(seq)) {
                return self.attempt(&seat, seq, &config).await.map(|()| Next::Again);
            }
        }
        Ok(Next::Sleep(self.due.values().chain(self.resting.values()).copied().min()))
    }
}

impl Drain<'_> {
    /// Made afresh for each attempt, so that an edit of the config or the token file counts at once.
    fn seats(&self, config: &Config) -> Vec<Seat> {
        let known = locked(&self.worker.memory.seats).clone();
        let mut seats: HashMap<_, _> = known
            .into_iter()
            .filter_map(|(owner, seat)| Some((owner, config.memory.renew(&seat)?)))
            .collect();
        if let Ok(Some(own)) = config.memory.seat() {
            seats.entry(own.owner.clone()).or_insert(own);
        }
        seats
            .into_values()
            .filter(|seat| seat.mode == Mode::Verified && !self.resting.contains_key(&seat.owner))
            .collect()
    }

    /// Unlike a wake, a record never runs out of attempts: the last pause repeats.
    async fn attempt(&mut self, seat: &Seat, seq: i64, config: &Config) -> Result<()> {
        let _turn = self.worker.memory.turn.lock().await;
        let tried = deliver(self.worker, &seat.service, seq).await?;
        if let Some(record) = tried
            .filter(|record| matches!(record.state, MemoryState::Pending | MemoryState::Accepted))
        {
            let pauses = config.dispatch.pauses();
            let after = |attempts: usize| {
                Instant::now()
                    + back_off(&pauses, attempts.min(pauses.len())).unwrap_or(AFTER_MAILBOX_ERROR)
            };
            self.due.insert(seq, after(record.attempts as usize));
            self.resting.insert(seat.owner.clone(), after(1));
        }
        Ok(())
    }
}
