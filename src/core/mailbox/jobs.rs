//! One message's dispatch job, as senders, receivers and the operator change it.

use rusqlite::params;

use super::Tx;
use super::rows::Json;
use crate::model::{
    Actor, Binding, Delivery, EventKind, HoldReason, JobOptions, JobState, Message, Release,
    RetryVerdict, Route, Status,
};
use crate::{Error, MessageId, RequestKey, Result, SessionKey, limits, text};

impl Tx<'_> {
    /// A sender's request for a wake. It makes a missing job and re-arms one that provably wrote
    /// nothing; it never repeats a wake that may have gone out.
    pub fn dispatch(
        &self,
        key: &RequestKey,
        id: &MessageId,
        options: JobOptions,
        actor: &SessionKey,
    ) -> Result<Status> {
        self.once(key, "dispatch", || {
            self.adopt_earlier_wake(id, options)?;
            let status = self.status(id)?;
            let stopped = status
                .job
                .as_ref()
                .is_none_or(|job| matches!(job.state, JobState::Held | JobState::Exhausted));
            let at_limit =
                status.job.as_ref().and_then(|job| job.reason).is_some_and(HoldReason::is_a_limit);
            if stopped && !at_limit && RetryVerdict::of(&status) == RetryVerdict::Safe {
                let seq = self.rearm(&status.message, options, actor, "dispatch")?;
                self.hold_if_rebound(seq)?;
            }
            Ok(())
        })?;
        self.status(id)
    }

    /// The operator's request for a wake. `default` is for a message that never had a job.
    pub fn retry(
        &self,
        key: &RequestKey,
        id: &MessageId,
        force: bool,
        default: JobOptions,
    ) -> Result<Status> {
        self.once(key, "retry", || {
            self.adopt_earlier_wake(id, default)?;
            let status = self.status(id)?;
            match RetryVerdict::of(&status) {
                RetryVerdict::Refused(why) => {
                    return Err(Error::refused(format!("{id} cannot be retried: {why}.")));
                }
                RetryVerdict::NeedsForce(why) if !force => {
                    let remedy =
                        "Look at the session first; `courier retry --force` then wakes it.";
                    return Err(Error::refused(format!("{id} was not retried: {why}. {remedy}")));
                }
                _ => {}
            }
            let kept = status.job.map(|job| job.options());
            let detail = if force { "forced retry" } else { "retry" };
            let seq = self.rearm(
                &status.message,
                kept.unwrap_or(default),
                &SessionKey::operator(),
                detail,
            )?;
            if status.message.withheld {
                self.run("UPDATE messages SET hop = 1 WHERE seq = ?", [seq])?;
                self.admit(id)?;
            }
            if !force {
                self.hold_if_rebound(seq)?;
            }
            self.run("UPDATE jobs SET insisted = 1 WHERE seq = ? AND state = 'pending'", [seq])
                .map(drop)
        })?;
        self.status(id)
    }

    fn rearm(
        &self,
        message: &Message,
        options: JobOptions,
        actor: &SessionKey,
        detail: &str,
    ) -> Result<i64> {
        let (seq, recipient) = (self.seq_of(&message.id)?, message.recipient());
        self.arm(seq, &recipient, options)?;
        self.end_back_off(&recipient)?;
        self.record(EventKind::WakeRequested, Actor::Session(actor), &[seq], detail)?;
        Ok(seq)
    }

    /// Makes the job pending, as if new.
    pub(super) fn arm(&self, seq: i64, session: &SessionKey, options: JobOptions) -> Result<()> {
        let sql = "INSERT INTO jobs (seq, harness, session_id, state, priority, allow_busy_navigation, updated_at)
                   VALUES (?1, ?2, ?3, 'pending', ?4, ?5, ?6)
                   ON CONFLICT DO UPDATE SET state = 'pending', priority = ?4, allow_busy_navigation = ?5,
                       updated_at = ?6, insisted = 0, attempts = 0, reason = NULL, wake = NULL,
                       next_attempt_at = NULL, last_error = NULL, delivery = '{}'";
        self.run(
            sql,
            params![
                seq,
                session.harness,
                session.session_id,
                options.priority,
                options.allow_busy_navigation,
                self.now
            ],
        )?;
        self.owe_wake(session);
        self.unstall(seq)
    }

    pub(super) fn hold(&self, jobs: &[i64], reason: HoldReason, detail: &str) -> Result<()> {
        let detail = text::cut(detail, limits::ERROR_CHARS);
        let untouched = reason != HoldReason::Uncertain;
        let delivery = Json(Delivery::failed(reason.as_str(), detail, untouched));
        let sql = "UPDATE jobs SET state = 'held', reason = ?, automatic = ?, last_error = ?, delivery = ?,
                       updated_at = ?, next_attempt_at = NULL WHERE seq = ?";
        for seq in jobs {
            self.run(
                sql,
                params![
                    reason,
                    reason.release() == Release::Automatic,
                    detail,
                    delivery,
                    self.now,
                    seq
                ],
            )?;
        }
        self.record(EventKind::WakeHeld, Actor::Worker, jobs, &format!("{reason}: {detail}"))?;
        jobs.iter()
            .filter(|_| reason.stalls_task())
            .try_for_each(|&seq| self.stall(seq, &format!("its wake is held ({reason})")))
    }

    /// Called once `former` no longer holds.
    pub(super) fn hold_unsent_wakes_of(&self, former: &Binding) -> Result<()> {
        let session = former.session();
        self.touch(&session);
        let sql = "UPDATE jobs SET insisted = 0
                   WHERE harness = ? AND session_id = ? AND standing IN ('pending', 'waiting', 'working')
                     AND (SELECT alias FROM messages WHERE seq = jobs.seq) = ? RETURNING seq";
        let jobs =
            self.all(sql, params![session.harness, session.session_id, former.alias], |row| {
                row.get(0)
            })?;
        jobs.into_iter().try_for_each(|seq| self.hold_if_rebound(seq))
    }

    pub(super) fn hold_if_rebound(&self, seq: i64) -> Result<()> {
        let sql = "SELECT m.alias FROM jobs j JOIN messages m USING (seq) LEFT JOIN bindings b ON b.alias = m.alias
                   WHERE j.seq = ? AND j.standing IN ('pending', 'waiting') AND NOT j.insisted AND m.binding_revision > 0
                     AND (b.active IS NOT 1 OR (b.revision, b.harness, b.session_id) <> (m.binding_revision, m.harness, m.session_id))";
        let Some(alias) = self.one(sql, [seq], |row| row.get::<_, String>(0))? else {
            return Ok(());
        };
        self.hold(
            &[seq],
            HoldReason::BindingChanged,
            &format!("`{alias}` was rebound or unbound before the wake went out"),
        )
    }

    /// The session has the message, so a wake that has not gone out is no longer needed.
    pub(super) fn note_fetched(&self, seq: i64) -> Result<()> {
        // One read spares three updates: an ACK and a result nearly always find nothing left to do.
        if self.number(
            "SELECT standing IS NOT NULL OR wake IS NOT NULL FROM jobs WHERE seq = ?",
            [seq],
        )? == 0
        {
            return Ok(());
        }
        self.run("UPDATE jobs SET wake = NULL WHERE seq = ? AND wake IS NOT NULL", [seq])?;
        let sql = "UPDATE jobs SET state = 'cancelled', reason = NULL, next_attempt_at = NULL, updated_at = ?
                   WHERE seq = ? AND standing IN ('pending', 'waiting', 'deferred')";
        if self.run(sql, params![self.now, seq])? > 0 {
            self.record(EventKind::WakeCancelled, Actor::Worker, &[seq], "it is no longer needed")?;
        }
        self.unstall(seq)
    }

    pub(super) fn close_job(&self, seq: i64) -> Result<()> {
        self.note_fetched(seq)?;
        self.run("UPDATE jobs SET open = 0 WHERE seq = ? AND open", [seq]).map(drop)
    }

    /// Records a wake that needed no intent, since it cannot be repeated: the receiver was waiting.
    pub(super) fn credit_route(&self, seq: i64, route: Route) -> Result<()> {
        let sql = "UPDATE jobs SET state = 'submitted', route = ?, delivery = ?, attempts = attempts + 1, reason = NULL,
                       last_error = NULL, updated_at = ? WHERE seq = ? AND standing IN ('pending', 'waiting')";
        if self.run(sql, params![route, Json(Delivery::submitted(None)), self.now, seq])? > 0 {
            self.record(EventKind::WakeSubmitted, Actor::Worker, &[seq], route.as_str())?;
        }
        Ok(())
    }
}
