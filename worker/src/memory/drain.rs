//! Delivering without being asked, for seats in verified mode, on the dispatcher's schedule.

use std::collections::HashMap;
use std::sync::Arc;

use courier_core::config::{Config, back_off};
use courier_core::memory::{MemoryState, Mode, Owner, Seat};
use courier_core::{Result, locked};
use tokio::time::Instant;

use super::Outbox;
use super::delivery::deliver;
use crate::runtime::Worker;
use crate::runtime::changes::Topic;
use crate::runtime::schedule::{self, AFTER_MAILBOX_ERROR, Next, Steps};
use crate::runtime::tasks::supervise;

struct Drain<'a> {
    worker: &'a Worker,
    outbox: &'a Outbox,
    /// When each record that has failed is next tried.
    due: HashMap<i64, Instant>,
    /// After a failure a seat's other records wait too, so that an outage is not met with a flood.
    resting: HashMap<Owner, Instant>,
}

pub async fn drain(outbox: Arc<Outbox>) {
    let worker = &outbox.worker;
    let start = |_| {
        let drain = Drain { worker, outbox: &outbox, due: HashMap::new(), resting: HashMap::new() };
        schedule::run(worker, worker.changes.subscribe([Topic::Outbox]), drain)
    };
    supervise("the memory outbox", &worker.stopping, start).await;
}

impl Steps for Drain<'_> {
    async fn step(&mut self) -> Result<Next> {
        let now = Instant::now();
        self.due.retain(|_, at| *at > now);
        self.resting.retain(|_, at| *at > now);
        for (seat, config) in self.seats() {
            let waiting = self.worker.read(|view| view.undelivered(&seat.owner))?;
            if let Some(seq) = waiting.into_iter().find(|seq| !self.due.contains_key(seq)) {
                return self.attempt(&seat, seq, &config).await.map(|()| Next::Again);
            }
        }
        Ok(Next::Sleep(self.due.values().chain(self.resting.values()).copied().min()))
    }
}

impl Drain<'_> {
    /// The seats that are due a delivery, each with its config. They are made afresh for each
    /// attempt, so that an edit of the config or the token file counts at once.
    fn seats(&self) -> Vec<(Seat, Arc<Config>)> {
        let settings = &self.worker.settings;
        let mut seats = HashMap::new();
        for (owner, admitted) in locked(&self.outbox.seats).clone() {
            let config = settings.of_client(Some(&admitted.config)).unwrap_or_default();
            seats.extend(config.memory.renew(&admitted.seat).map(|seat| (owner, (seat, config))));
        }
        let config = settings.own().unwrap_or_default();
        if let Ok(Some(own)) = config.memory.seat() {
            seats.entry(own.owner.clone()).or_insert((own, config));
        }
        let is_due =
            |seat: &Seat| seat.mode == Mode::Verified && !self.resting.contains_key(&seat.owner);
        seats.into_values().filter(|(seat, _)| is_due(seat)).collect()
    }

    /// Unlike a wake, a record never runs out of attempts: the last pause repeats.
    async fn attempt(&mut self, seat: &Seat, seq: i64, config: &Config) -> Result<()> {
        let _delivering = self.outbox.delivering.lock().await;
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
