//! The dispatcher's steps. Each acts on all of a party's unsent wakes, since one prompt covers them.

use std::time::Duration;

use rusqlite::params;

use super::rows::first;
use super::{Tx, View};
use crate::model::{
    Actor, Cure, Delivery, DeliverySeq, EventKind, Fetch, HoldReason, Party, Release, Route,
    StallCause, Standing, WakeOptions, WakeState,
};
use crate::wake::WakePrompt;
use crate::{MessageId, Result, Timestamp, limits, text};

/// How many of a recipient's own tasks a wake names as having news.
const NEWS_IN_A_WAKE: usize = 10;

/// What the dispatcher has to do for one party.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lane {
    /// The first in dispatch order.
    pub unsent: Option<Unsent>,
    /// Whether a submitted wake is within its grace period.
    pub awaits_fetch: bool,
    /// If a wake is out that the session has not acted on yet: whether it had priority.
    pub cover_priority: Option<bool>,
    /// Whether the last attempt failed, and nothing has asked for an earlier one since.
    pub backing_off: bool,
    /// Whether a wake is pending, rather than held until its cause passes.
    pub has_pending: bool,
    /// The reason that the party's automatic holds share.
    pub waiting_reason: Option<HoldReason>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unsent {
    pub priority: bool,
    pub allow_busy_navigation: bool,
    pub insisted: bool,
    /// All of it is notices that should wait for the turn's end, by which the session may have read them.
    pub only_news: bool,
    /// Some of it is a review or a rework, so the limit on wakes does not apply.
    pub is_bounded: bool,
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq)]
pub enum WakeOutcome {
    Submitted {
        priority_action: Option<&'static str>,
    },
    /// Provably nothing was written, and a later attempt may do better.
    Failed(String),
    /// Provably nothing was written, unless the reason is `Uncertain`.
    Held(HoldReason, String),
}

impl View<'_> {
    pub fn lane(&self, party: &Party) -> Result<Lane> {
        let pending = self.next_delivery(party, Standing::Pending)?;
        let waiting = self.next_delivery(party, Standing::Waiting)?;
        let next = pending.iter().chain(&waiting).min_by_key(|it| (it.wake_order(), it.seq));
        let options = next.and_then(|delivery| Some(delivery.wake.as_ref()?.options));
        let sql =
            "SELECT wake_order < 2 FROM deliveries WHERE recipient = ? AND standing = 'outstanding'
                   AND NOT passed_over ORDER BY wake_order LIMIT 1";
        let cover_priority = self.one(sql, [party], first)?;
        let sql = "SELECT 1 FROM deliveries WHERE recipient = ? AND standing = 'outstanding'";
        Ok(Lane {
            unsent: options.map(|options| self.unsent(party, options)).transpose()?,
            awaits_fetch: cover_priority.is_some() || self.exists(sql, [party])?,
            cover_priority,
            backing_off: pending.as_ref().is_some_and(is_backing_off),
            has_pending: pending.is_some(),
            waiting_reason: waiting.and_then(|delivery| delivery.hold_reason()),
        })
    }

    /// The parties that the dispatcher has work for, in dispatch order.
    pub fn busy_lanes(&self) -> Result<Vec<Party>> {
        let sql = "SELECT recipient FROM deliveries WHERE standing IN ('pending', 'waiting', 'outstanding')
                   GROUP BY recipient ORDER BY min(wake_order), min(seq)";
        self.all(sql, [], first)
    }

    /// The party's deliveries that have one of these standings, in dispatch order.
    pub(super) fn deliveries_to(
        &self,
        party: &Party,
        standings: &[Standing],
    ) -> Result<Vec<Delivery>> {
        let sql = "SELECT wake_order, seq FROM deliveries WHERE recipient = ? AND standing = ?";
        let mut found: Vec<(u8, DeliverySeq)> = Vec::new();
        for standing in standings {
            found.extend(
                self.all(sql, params![party, standing], |row| <(u8, DeliverySeq)>::try_from(row))?,
            );
        }
        found.sort_unstable();
        found.into_iter().map(|(_, seq)| self.delivery(seq)).collect()
    }

    fn next_delivery(&self, party: &Party, standing: Standing) -> Result<Option<Delivery>> {
        let sql = "SELECT seq FROM deliveries WHERE recipient = ? AND standing = ? ORDER BY wake_order, seq LIMIT 1";
        self.one(sql, params![party, standing], first)?.map(|seq| self.delivery(seq)).transpose()
    }

    fn unsent(&self, party: &Party, next: WakeOptions) -> Result<Unsent> {
        let is_insisted = "SELECT 1 FROM deliveries INDEXED BY deliveries_insisted
                           WHERE recipient = ? AND standing = 'pending' AND wake ->> 'insisted'";
        let has_plain_task = "SELECT 1 FROM deliveries WHERE recipient = ? AND standing IN ('pending', 'waiting') AND wake_order = 3";
        let is_bounded = "SELECT 1 FROM deliveries INDEXED BY deliveries_bounded
                          WHERE recipient = ? AND standing IN ('pending', 'waiting') AND is_bounded AND standing IS NOT NULL";
        Ok(Unsent {
            is_bounded: self.exists(is_bounded, [party])?,
            priority: next.priority,
            allow_busy_navigation: next.allow_busy_navigation,
            insisted: self.exists(is_insisted, [party])?,
            only_news: !next.priority && !self.exists(has_plain_task, [party])?,
        })
    }

    /// The party's own tasks whose result or stall the wake that is going out announces.
    fn news_in_wake(&self, party: &Party) -> Result<Vec<MessageId>> {
        let sql = "SELECT about FROM deliveries d CROSS JOIN notices n ON n.delivery = d.seq
                   WHERE recipient = ? AND standing = 'working' AND kind IN ('result', 'stall') LIMIT ?";
        self.all(sql, params![party, NEWS_IN_A_WAKE], first)
    }
}

fn is_backing_off(delivery: &Delivery) -> bool {
    matches!(delivery.wake_state(), Some(WakeState::Pending { retry_at: Some(_) }))
}

impl Tx<'_> {
    /// Stores the intent to wake. `None` if the mail was fetched or its alias rebound meanwhile.
    pub fn begin_wake(
        &self,
        party: &Party,
        route: Route,
        force_priority: bool,
    ) -> Result<Option<WakePrompt>> {
        let mut deliveries = self.deliveries_to(party, Standing::UNSENT)?;
        for delivery in &mut deliveries {
            self.change_wake(delivery, |wake| {
                wake.options.priority |= force_priority;
                wake.begin(route, self.now);
            })?;
            let sql = "UPDATE deliveries SET passed_over = 0 WHERE seq = ? AND passed_over";
            self.run(sql, [delivery.seq])?;
            self.record(EventKind::WakeStarted, Actor::Worker, delivery, route.as_str())?;
        }
        let Some(named) = deliveries.into_iter().next() else { return Ok(None) };
        Ok(Some(WakePrompt {
            recipient: party.key(),
            contract: self.contract_of(party)?,
            number: named.wake.as_ref().map_or(0, |wake| wake.number),
            priority: named.has_priority(),
            message: named.message,
            news: self.news_in_wake(party)?,
        }))
    }

    /// Stores how the begun wake ended. Returns the pause before the next attempt, if one is due.
    pub fn end_wake(
        &self,
        party: &Party,
        outcome: &WakeOutcome,
        pauses: &[Duration],
    ) -> Result<Option<Duration>> {
        self.touch(party);
        let mut unsent = Vec::new();
        for mut delivery in self.deliveries_to(party, &[Standing::Working])? {
            match outcome {
                WakeOutcome::Submitted { priority_action } => {
                    self.submit(&mut delivery, *priority_action)?
                }
                // Our hook may have passed the mail on for a prompt that another hook then blocked.
                WakeOutcome::Held(HoldReason::Blocked, detail) => {
                    self.offer_again(&mut delivery)?;
                    self.hold(&mut delivery, HoldReason::Blocked, detail)?;
                }
                // Whatever became of this attempt, no other is needed.
                _ if delivery.wake.as_ref().is_some_and(|wake| wake.was_fetched()) => {
                    self.change_wake(&mut delivery, |it| it.enter(WakeState::NotNeeded, self.now))?;
                    let why = "the session has its mail";
                    self.record(EventKind::WakeCancelled, Actor::Worker, &delivery, why)?;
                }
                _ => unsent.push(delivery.seq),
            }
        }
        self.set_back(party, &unsent, outcome, pauses)
    }

    /// Stores that no wake could begin. Returns the pause before the next attempt, if one is due.
    pub fn skip_wake(
        &self,
        party: &Party,
        outcome: &WakeOutcome,
        pauses: &[Duration],
    ) -> Result<Option<Duration>> {
        self.touch(party);
        let reason = match outcome {
            WakeOutcome::Held(reason, _) => Some(*reason),
            _ => None,
        };
        // Those that are already held for this reason stay as they are, however many they may be.
        let waiting = self.next_delivery(party, Standing::Waiting)?;
        let is_same_hold = reason.is_some() && waiting.and_then(|it| it.hold_reason()) == reason;
        let standings = if is_same_hold { &[Standing::Pending] } else { Standing::UNSENT };
        let mut skipped = Vec::new();
        for mut delivery in self.deliveries_to(party, standings)? {
            // A hold that passes by itself uses up no attempt.
            if reason.map(HoldReason::release) != Some(Release::Automatic) {
                self.change_wake(&mut delivery, |wake| wake.attempts += 1)?;
            }
            skipped.push(delivery.seq);
        }
        self.set_back(party, &skipped, outcome, pauses)
    }

    /// The grace period has passed with no fetch.
    pub fn flag_unfetched(&self, party: &Party) -> Result<()> {
        self.touch(party);
        for mut delivery in self.deliveries_to(party, &[Standing::Outstanding])? {
            let overdue = WakeState::Submitted { fetch: Fetch::Overdue };
            self.change_wake(&mut delivery, |wake| wake.state = overdue)?;
            let why = "no fetch within the grace period";
            self.record(EventKind::WakeUnfetched, Actor::Worker, &delivery, why)?;
            self.stall(&mut delivery, StallCause::WakeUnfetched)?;
        }
        Ok(())
    }

    /// Deals with what the last worker left. Each wake that it began and did not end is held.
    pub fn recover(&self) -> Result<()> {
        self.lose_sight_of_all()?;
        self.renew_dialogs()?;
        let cause = "Worker interrupted while it sent the wake, which may or may not have reached the session";
        let outcome = WakeOutcome::Held(HoldReason::Uncertain, cause.into());
        let sql = "SELECT DISTINCT recipient FROM deliveries WHERE standing = 'working'";
        for party in self.all(sql, [], first)? {
            self.end_wake(&party, &outcome, &[])?;
        }
        self.drop_lapsed_notices()?;
        self.stall_stranded_tasks()
    }

    pub(super) fn end_back_off(&self, party: &Party) -> Result<()> {
        self.set_next_attempt(party, None)
    }

    fn submit(&self, delivery: &mut Delivery, priority_action: Option<&str>) -> Result<()> {
        self.change_wake(delivery, |wake| wake.submit(priority_action, self.now))?;
        // A wake for mail that the session already has brings nothing, so a stall since then stands.
        if delivery.wake_standing().is_some() {
            self.cure(delivery, Cure::Moved)?;
        }
        let detail = priority_action.unwrap_or_default();
        self.record(EventKind::WakeSubmitted, Actor::Worker, delivery, detail)
    }

    /// Stores an outcome that leaves these wakes unsent. Returns the shortest of their pauses.
    fn set_back(
        &self,
        party: &Party,
        unsent: &[DeliverySeq],
        outcome: &WakeOutcome,
        pauses: &[Duration],
    ) -> Result<Option<Duration>> {
        let mut shortest = None;
        for &seq in unsent {
            let mut delivery = self.delivery(seq)?;
            match outcome {
                WakeOutcome::Submitted { .. } => {}
                WakeOutcome::Held(reason, detail) => self.hold(&mut delivery, *reason, detail)?,
                WakeOutcome::Failed(detail) => {
                    let pause = self.back_off(&mut delivery, detail, pauses)?;
                    shortest = shortest.into_iter().chain(pause).min();
                }
            }
            self.hold_if_rebound(&mut delivery)?;
        }
        if let Some(pause) = shortest {
            self.set_next_attempt(party, Some(self.now.after(pause)))?;
        }
        Ok(shortest)
    }

    fn back_off(
        &self,
        delivery: &mut Delivery,
        detail: &str,
        pauses: &[Duration],
    ) -> Result<Option<Duration>> {
        let attempts = delivery.wake.as_ref().map_or(0, |wake| wake.attempts);
        let pause = crate::config::back_off(pauses, attempts as usize);
        self.change_wake(delivery, |wake| wake.fail(detail, pause.is_some(), self.now))?;
        let kind = if pause.is_some() { EventKind::WakeFailed } else { EventKind::WakeExhausted };
        self.record(kind, Actor::Worker, delivery, text::cut(detail, limits::ERROR_CHARS))?;
        if pause.is_none() {
            self.stall(delivery, StallCause::WakeExhausted)?;
        }
        Ok(pause)
    }

    /// A party's pending wakes go out together, and so share one time for the next attempt.
    fn set_next_attempt(&self, party: &Party, retry_at: Option<Timestamp>) -> Result<()> {
        let sql = "SELECT seq FROM deliveries WHERE recipient = ? AND standing = 'pending'
                   AND wake ->> '$.state.pending.retry_at' IS NOT ?";
        for seq in self.all(sql, params![party, retry_at], first)? {
            let pending = WakeState::Pending { retry_at };
            self.change_wake(&mut self.delivery(seq)?, |wake| wake.state = pending)?;
        }
        Ok(())
    }
}
