//! What a session can fetch, and what has been offered to it. An offer is not delivery.

use rusqlite::params;

use super::{Tx, View};
use crate::model::{Actor, EventKind, JobOptions, Message, MessageState, Status};
use crate::protocol::Offer;
use crate::{Error, MessageId, Result, SessionKey};

/// The index must be named, or SQLite may walk the session's finished mail too.
const OPEN_MAIL: &str =
    "messages m INDEXED BY messages_open_by_session LEFT JOIN jobs j USING (seq)
    WHERE m.harness = ?1 AND m.session_id = ?2 AND m.completed_at IS NULL AND NOT m.withheld";
/// A hook must not go around a hold that was put on the wake on purpose.
const MAY_PASS: &str = "coalesce(reason NOT IN ('blocked', 'hop_limit', 'wake_limit'), 1)";
const MOST_COUNTED: usize = 1_000;

/// Which mail that no wake has announced a hook should point to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Announce {
    /// At a Stop. Each message only once, so that no host's Stop hook can loop.
    Any,
    /// Each message only once, since this runs after every tool call.
    PriorityOnce,
}

impl View<'_> {
    /// Notices first, then the oldest, and acknowledged ones last.
    pub fn open_mail(&self, session: &SessionKey, limit: usize) -> Result<Vec<Message>> {
        self.mail(session, "", limit)
    }

    /// One message of the session's, unless it is finished or withheld.
    pub fn open_message(&self, session: &SessionKey, id: &MessageId) -> Result<Option<Message>> {
        let message = Some(self.own_status(session, id)?.message)
            .filter(|message| message.state.is_open() && !message.withheld);
        message.map(|message| self.with_inputs(message)).transpose()
    }

    /// What no hook or fetch has passed on since the session last started or was compacted.
    pub fn mail_due_to_hook(&self, session: &SessionKey, limit: usize) -> Result<Vec<Message>> {
        self.mail(session, &format!("AND m.hook_due AND {MAY_PASS}"), limit)
    }

    /// The notices among that mail whose words are Courier's own.
    pub fn notices_due_to_hook(&self, session: &SessionKey, limit: usize) -> Result<Vec<Message>> {
        self.mail(
            session,
            &format!("AND (m.state = 'acknowledged') = 0 AND m.seq < 0 AND m.kind <> 'result' AND {MAY_PASS}"),
            limit,
        )
    }

    pub fn has_open_mail(&self, session: &SessionKey) -> Result<bool> {
        Ok(self.number(
            &format!("SELECT 1 FROM {OPEN_MAIL} LIMIT 1"),
            params![session.harness, session.session_id],
        )? == 1)
    }

    /// It stops counting at a thousand.
    pub fn open_count(&self, session: &SessionKey) -> Result<u64> {
        self.number(
            &format!("SELECT count(*) FROM (SELECT 1 FROM {OPEN_MAIL} LIMIT {MOST_COUNTED})"),
            params![session.harness, session.session_id],
        )
    }

    /// The latest task or note that the session could fetch, and has not been given yet.
    pub fn newest_unfetched(&self, session: &SessionKey) -> Result<Option<MessageId>> {
        let sql = format!(
            "SELECT m.id FROM {OPEN_MAIL} AND (m.state = 'acknowledged') = 0 AND m.seq > 0 AND m.state = 'queued'
             ORDER BY m.seq DESC LIMIT 1"
        );
        self.one(&sql, params![session.harness, session.session_id], |row| row.get(0))
    }

    /// A message of this session's. Another's and an unknown one get the same refusal.
    pub fn own_status(&self, session: &SessionKey, id: &MessageId) -> Result<Status> {
        self.find_status(id)?.filter(|status| status.message.recipient() == *session).ok_or_else(
            || {
                Error::session_mismatch(format!(
                    "{session} has no message {id}. Fetch this session's mail, and use the ids in it."
                ))
            },
        )
    }

    fn mail(&self, session: &SessionKey, condition: &str, limit: usize) -> Result<Vec<Message>> {
        let source =
            format!("{OPEN_MAIL} {condition} ORDER BY m.state = 'acknowledged', m.seq LIMIT ?3");
        let found = self.statuses(&source, params![session.harness, session.session_id, limit])?;
        found.into_iter().map(|status| self.with_inputs(status.message)).collect()
    }
}

impl Tx<'_> {
    /// Notes that these whole messages are being handed over, and makes them read as they will
    /// once that is confirmed: whoever can read them has been delivered them.
    pub fn offer(&self, session: &SessionKey, messages: &mut [Message]) -> Result<Option<Offer>> {
        let mut offered = Vec::new();
        for message in messages {
            if message.state == MessageState::Queued {
                self.run(
                    "UPDATE messages SET offered_at = ? WHERE id = ?",
                    params![self.now, message.id],
                )?;
                (message.state, message.delivered_at) = (MessageState::Delivered, Some(self.now));
            }
            offered.push(message.id.clone());
        }
        Ok((!offered.is_empty()).then(|| Offer {
            session: session.clone(),
            messages: offered,
            at: self.now,
        }))
    }

    /// Notes that characters `start..end` of a body are being handed over. Returns how many have
    /// been, counting from the first and with no gap.
    pub fn offer_page(&self, id: &MessageId, start: usize, end: usize) -> Result<usize> {
        let sql = "UPDATE messages SET offered_chars = iif(?2 <= offered_chars, max(offered_chars, ?3), offered_chars)
                   WHERE id = ?1 RETURNING offered_chars";
        Ok(self.number(sql, params![id, start, end])? as usize)
    }

    /// The mail for a hook to point to in mid-turn or at a Stop: what no wake has announced, and
    /// the tasks to restate.
    pub fn announce(
        &self,
        session: &SessionKey,
        which: Announce,
        limit: usize,
    ) -> Result<Vec<Message>> {
        let sql = format!(
            "UPDATE jobs SET announced = 1 + ?3 WHERE seq IN (
                 SELECT seq FROM jobs INDEXED BY jobs_by_session CROSS JOIN messages m USING (seq)
                 WHERE jobs.harness = ?1 AND jobs.session_id = ?2 AND standing IS NOT NULL AND {MAY_PASS}
                   AND (standing IN ('pending', 'waiting', 'blocked', 'exhausted') OR (?3 AND passed_over))
                   AND announced <= ?3 AND (?3 OR priority) AND m.state = 'queued' AND m.kind IN ('task', 'note', 'result')
                 LIMIT ?4) RETURNING seq"
        );
        let mut seqs: Vec<i64> = self.all(
            &sql,
            params![session.harness, session.session_id, which == Announce::Any, limit],
            |row| row.get(0),
        )?;
        let sql = "UPDATE messages INDEXED BY messages_open_by_session SET hook_due = 0 WHERE harness = ? AND session_id = ?
                   AND completed_at IS NULL AND NOT withheld AND (state = 'acknowledged') = 1 AND hook_due RETURNING seq";
        seqs.extend(
            self.all(sql, params![session.harness, session.session_id], |row| {
                row.get::<_, i64>(0)
            })?,
        );
        seqs.sort_unstable();
        seqs.into_iter().map(|seq| self.message_at(seq)).collect()
    }

    /// A new turn's Stop may point to the mail again.
    pub(super) fn announce_anew(&self, session: &SessionKey) -> Result<()> {
        let sql = "UPDATE jobs SET announced = 1 WHERE harness = ? AND session_id = ? AND standing IS NOT NULL AND announced = 2";
        self.run(sql, params![session.harness, session.session_id]).map(drop)
    }

    /// What a hook flushed never reached the model. A notice was finished by that flush.
    pub(super) fn offer_again(&self, seq: i64) -> Result<()> {
        let sql = "UPDATE messages SET state = 'queued', delivered_at = NULL, completed_at = NULL WHERE seq = ? AND seq < 0 AND state = 'completed'";
        if self.run(sql, [seq])? > 0 {
            self.run("UPDATE jobs SET open = 1 WHERE seq = ?", [seq])?;
        }
        self.run("UPDATE messages SET hook_due = 1 WHERE seq = ?", [seq]).map(drop)
    }

    /// A session that restarts, or whose context is compacted, may have lost the mail that it has.
    pub(super) fn restate(&self, session: &SessionKey) -> Result<()> {
        let sql = "UPDATE messages INDEXED BY messages_open_by_session SET hook_due = 1
                   WHERE harness = ? AND session_id = ? AND completed_at IS NULL AND NOT withheld AND NOT hook_due";
        self.run(sql, params![session.harness, session.session_id]).map(drop)
    }

    /// Mail that a wake brought, and that was never acknowledged, gets another when the session restarts.
    pub(super) fn wake_again(&self, session: &SessionKey) -> Result<()> {
        let sql = format!(
            "SELECT seq, j.priority, j.allow_busy_navigation FROM {OPEN_MAIL} AND m.state = 'delivered'
             AND j.state IN ('submitted', 'cancelled') AND j.wake IS NULL AND j.wakes > 0"
        );
        for (seq, priority, allow_busy_navigation) in
            self.all(&sql, params![session.harness, session.session_id], |row| row.try_into())?
        {
            self.arm(seq, session, JobOptions { priority, allow_busy_navigation })?;
            self.record(
                EventKind::WakeRequested,
                Actor::Worker,
                &[seq],
                "the session restarted before its ACK",
            )?;
            self.hold_if_rebound(seq)?;
        }
        Ok(())
    }
}
