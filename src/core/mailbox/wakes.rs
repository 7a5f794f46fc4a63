//! The dispatcher's steps. Each acts on all of a session's unsent jobs, since one wake covers them.

use std::time::Duration;

use rusqlite::params;

use super::rows::{Json, session_key};
use super::{Tx, View};
use crate::model::{Actor, Delivery, EventKind, HoldReason, Release, Route, Standing};
use crate::wake::Wake;
use crate::{MessageId, Result, SessionKey, limits, text};

/// What the dispatcher has to do for one session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lane {
    /// The first in dispatch order.
    pub unsent: Option<Unsent>,
    /// Whether a submitted job is within its grace period.
    pub awaits_fetch: bool,
    /// If a wake is out that the session has not acted on yet: whether it had priority.
    pub cover_priority: Option<bool>,
    /// Whether the last attempt failed, and nothing has asked for an earlier one since.
    pub backing_off: bool,
    /// Whether a job is pending, rather than held until its cause passes.
    pub has_pending: bool,
    /// The reason that the session's automatic holds share.
    pub waiting_reason: Option<HoldReason>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unsent {
    pub priority: bool,
    pub allow_busy_navigation: bool,
    pub insisted: bool,
    /// All of it is notices that should wait for the turn's end, by which the session may have read them.
    pub only_news: bool,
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

struct First {
    seq: i64,
    priority: bool,
    allow_busy_navigation: bool,
    backing_off: bool,
    reason: Option<HoldReason>,
}

const OF_SESSION: &str =
    "jobs WHERE harness = ?1 AND session_id = ?2 AND standing = ?3 ORDER BY priority DESC, seq";

impl View<'_> {
    pub fn lane(&self, session: &SessionKey) -> Result<Lane> {
        let (pending, waiting) =
            (self.first(session, Standing::Pending)?, self.first(session, Standing::Waiting)?);
        let first = pending.iter().chain(&waiting).min_by_key(|job| (!job.priority, job.seq));
        let sql = "SELECT 1 FROM jobs WHERE harness = ? AND session_id = ? AND standing = 'pending' AND insisted LIMIT 1";
        let insisted = self.number(sql, params![session.harness, session.session_id])? == 1;
        let sql = "SELECT 1 FROM jobs WHERE harness = ? AND session_id = ? AND standing IN ('pending', 'waiting') AND priority = 0 AND seq > 0 LIMIT 1";
        let has_task = self.number(sql, params![session.harness, session.session_id])? == 1;
        let cover = "SELECT priority FROM jobs WHERE harness = ? AND session_id = ? AND standing = 'outstanding'
                     AND NOT passed_over ORDER BY priority DESC LIMIT 1";
        Ok(Lane {
            unsent: first.map(|job| Unsent {
                priority: job.priority,
                allow_busy_navigation: job.allow_busy_navigation,
                insisted,
                only_news: !job.priority && !has_task,
            }),
            awaits_fetch: self.first(session, Standing::Outstanding)?.is_some(),
            cover_priority: self.one(
                cover,
                params![session.harness, session.session_id],
                |row| row.get(0),
            )?,
            backing_off: pending.as_ref().is_some_and(|job| job.backing_off),
            has_pending: pending.is_some(),
            waiting_reason: waiting.and_then(|job| job.reason),
        })
    }

    fn first(&self, session: &SessionKey, standing: Standing) -> Result<Option<First>> {
        let sql = format!(
            "SELECT seq, priority, allow_busy_navigation, next_attempt_at IS NOT NULL, reason FROM {OF_SESSION} LIMIT 1"
        );
        self.one(&sql, params![session.harness, session.session_id, standing], |row| {
            let (seq, priority, allow_busy_navigation, backing_off, reason) = row.try_into()?;
            Ok(First { seq, priority, allow_busy_navigation, backing_off, reason })
        })
    }

    /// The sessions that the dispatcher has work for, in dispatch order.
    pub fn busy_lanes(&self) -> Result<Vec<SessionKey>> {
        let sql = "SELECT harness, session_id FROM jobs WHERE standing IN ('pending', 'waiting', 'outstanding')
                   GROUP BY harness, session_id ORDER BY max(priority) DESC, min(seq)";
        self.all(sql, [], session_key)
    }

    fn jobs_of(&self, session: &SessionKey, standings: &[Standing]) -> Result<Vec<i64>> {
        let sql = format!("SELECT NOT priority, seq FROM {OF_SESSION}");
        let mut jobs: Vec<(bool, i64)> = Vec::new();
        for standing in standings {
            jobs.extend(self.all(
                &sql,
                params![session.harness, session.session_id, standing],
                |row| <(bool, i64)>::try_from(row),
            )?);
        }
        jobs.sort_unstable();
        Ok(jobs.into_iter().map(|(_, seq)| seq).collect())
    }
}

impl Tx<'_> {
    /// Stores the intent to wake. `None` if the mail was fetched or its alias rebound meanwhile.
    pub fn begin_wake(
        &self,
        session: &SessionKey,
        route: Route,
        force_priority: bool,
    ) -> Result<Option<Wake>> {
        let jobs = self.jobs_of(session, &[Standing::Pending, Standing::Waiting])?;
        let Some(first) = jobs.first() else { return Ok(None) };
        let sql = "UPDATE jobs SET state = 'working', route = ?, priority = priority OR ?, attempts = attempts + 1,
                       wakes = wakes + 1, wake = 'outstanding', passed_over = 0, reason = NULL, next_attempt_at = NULL,
                       updated_at = ?
                   WHERE seq = ?";
        for seq in &jobs {
            self.run(sql, params![route, force_priority, self.now, seq])?;
        }
        self.record(EventKind::WakeStarted, Actor::Worker, &jobs, route.as_str())?;
        self.touch(session);
        let sql = "SELECT m.id, j.wakes, j.priority FROM jobs j JOIN messages m USING (seq) WHERE seq = ?";
        let named: Option<(MessageId, u32, bool)> = self.one(sql, [first], |row| row.try_into())?;
        let sql = "SELECT m.about FROM jobs j CROSS JOIN messages m USING (seq) WHERE j.harness = ? AND j.session_id = ?
                   AND j.standing = 'working' AND m.kind IN ('result', 'stall') LIMIT 10";
        let news = self.all(sql, params![session.harness, session.session_id], |row| row.get(0))?;
        Ok(named.map(|(message, number, priority)| Wake {
            recipient: session.clone(),
            message,
            number,
            priority,
            news,
        }))
    }

    /// Stores how the begun wake ended. Returns the pause before the next attempt, if one is due.
    pub fn end_wake(
        &self,
        session: &SessionKey,
        outcome: &WakeOutcome,
        pauses: &[Duration],
    ) -> Result<Option<Duration>> {
        let jobs = self.jobs_of(session, &[Standing::Working])?;
        self.touch(session);
        if let WakeOutcome::Submitted { priority_action } = outcome {
            return self.submit(&jobs, *priority_action).map(|()| None);
        }
        // Our hook may have passed the mail on for a prompt that another hook then blocked.
        if let WakeOutcome::Held(HoldReason::Blocked, detail) = outcome {
            jobs.iter().try_for_each(|&seq| self.offer_again(seq))?;
            return self.hold(&jobs, HoldReason::Blocked, detail).map(|()| None);
        }
        let mut unsent = Vec::new();
        for seq in jobs {
            // A fetch clears `wake`. Whatever became of this attempt, no other is needed then.
            let sql =
                "UPDATE jobs SET state = iif(wake IS NULL, 'cancelled', 'pending'), updated_at = ?
                       WHERE seq = ? RETURNING wake IS NULL";
            if self.number(sql, params![self.now, seq])? == 1 {
                self.record(
                    EventKind::WakeCancelled,
                    Actor::Worker,
                    &[seq],
                    "the session has its mail",
                )?;
            } else {
                unsent.push(seq);
            }
        }
        self.set_back(session, &unsent, outcome, pauses)
    }

    /// Stores that no wake could begin. Returns the pause before the next attempt, if one is due.
    pub fn skip_wake(
        &self,
        session: &SessionKey,
        outcome: &WakeOutcome,
        pauses: &[Duration],
    ) -> Result<Option<Duration>> {
        self.touch(session);
        let same_hold = matches!(outcome, WakeOutcome::Held(reason, _) if self.lane(session)?.waiting_reason == Some(*reason));
        let standings: &[Standing] =
            if same_hold { &[Standing::Pending] } else { &[Standing::Pending, Standing::Waiting] };
        let jobs = self.jobs_of(session, standings)?;
        if !matches!(outcome, WakeOutcome::Held(reason, _) if reason.release() == Release::Automatic)
        {
            jobs.iter().try_for_each(|seq| {
                self.run("UPDATE jobs SET attempts = attempts + 1 WHERE seq = ?", [seq]).map(drop)
            })?;
        }
        self.set_back(session, &jobs, outcome, pauses)
    }

    /// The grace period has passed with no fetch.
    pub fn flag_unfetched(&self, session: &SessionKey) -> Result<()> {
        let jobs = self.jobs_of(session, &[Standing::Outstanding])?;
        jobs.iter().try_for_each(|seq| {
            self.run("UPDATE jobs SET wake = 'unfetched' WHERE seq = ?", [seq]).map(drop)
        })?;
        self.touch(session);
        self.record(
            EventKind::WakeUnfetched,
            Actor::Worker,
            &jobs,
            "no fetch within the grace period",
        )?;
        jobs.iter()
            .try_for_each(|&seq| self.stall(seq, "its session was woken, and has not fetched it"))
    }

    /// Holds every wake that the last worker began and did not end.
    pub fn recover(&self) -> Result<()> {
        let cause = "Worker interrupted while it sent the wake, which may or may not have reached the session";
        let outcome = WakeOutcome::Held(HoldReason::Uncertain, cause.into());
        let sessions = self.all(
            "SELECT DISTINCT harness, session_id FROM jobs WHERE standing = 'working'",
            [],
            session_key,
        )?;
        sessions.iter().try_for_each(|session| self.end_wake(session, &outcome, &[]).map(drop))
    }

    pub(super) fn end_back_off(&self, session: &SessionKey) -> Result<()> {
        let sql = "UPDATE jobs SET next_attempt_at = NULL WHERE harness = ? AND session_id = ? AND standing = 'pending'";
        self.run(sql, params![session.harness, session.session_id]).map(drop)
    }

    fn submit(&self, jobs: &[i64], priority_action: Option<&str>) -> Result<()> {
        let sql = "UPDATE jobs SET state = 'submitted', last_error = NULL, delivery = ?, updated_at = ? WHERE seq = ?";
        let delivery = Json(Delivery::submitted(priority_action));
        jobs.iter()
            .try_for_each(|seq| self.run(sql, params![delivery, self.now, seq]).map(drop))?;
        jobs.iter().try_for_each(|&seq| self.unstall(seq))?;
        self.record(
            EventKind::WakeSubmitted,
            Actor::Worker,
            jobs,
            priority_action.unwrap_or_default(),
        )
    }

    fn set_back(
        &self,
        session: &SessionKey,
        jobs: &[i64],
        outcome: &WakeOutcome,
        pauses: &[Duration],
    ) -> Result<Option<Duration>> {
        let mut shortest = None;
        match outcome {
            WakeOutcome::Submitted { .. } => {}
            WakeOutcome::Held(reason, detail) => self.hold(jobs, *reason, detail)?,
            WakeOutcome::Failed(detail) => {
                for &seq in jobs {
                    let pause =
                        self.back_off(seq, text::cut(detail, limits::ERROR_CHARS), pauses)?;
                    shortest = shortest.into_iter().chain(pause).min();
                }
            }
        }
        jobs.iter().try_for_each(|&seq| self.hold_if_rebound(seq))?;
        if let Some(pause) = shortest {
            let sql = "UPDATE jobs SET next_attempt_at = ? WHERE harness = ? AND session_id = ? AND standing = 'pending'";
            self.run(sql, params![self.now.after(pause), session.harness, session.session_id])?;
        }
        Ok(shortest)
    }

    fn back_off(&self, seq: i64, detail: &str, pauses: &[Duration]) -> Result<Option<Duration>> {
        let attempts = self.number("SELECT attempts FROM jobs WHERE seq = ?", [seq])? as usize;
        let pause = crate::config::back_off(pauses, attempts);
        let sql = "UPDATE jobs SET state = iif(?, 'pending', 'exhausted'), reason = NULL, next_attempt_at = NULL,
                       last_error = ?, delivery = ?, updated_at = ? WHERE seq = ?";
        let delivery = Json(Delivery::failed("host_unreachable", detail, true));
        self.run(sql, params![pause.is_some(), detail, delivery, self.now, seq])?;
        let kind = if pause.is_some() { EventKind::WakeFailed } else { EventKind::WakeExhausted };
        self.record(kind, Actor::Worker, &[seq], detail)?;
        if pause.is_none() {
            self.stall(seq, "its session could not be reached")?;
        }
        Ok(pause)
    }
}
