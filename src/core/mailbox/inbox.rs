//! What a session can fetch, and what has been offered to it. An offer is not delivery.

use rusqlite::params;

use super::{Scope, Tx, View};
use crate::model::{Actor, EventKind, JobOptions, Message, MessageState, Status};
use crate::protocol::Offer;
use crate::{Error, MessageId, Result, SessionKey};

/// The index must be named, or SQLite may walk the session's finished mail too.
const OPEN_MAIL: &str =
    "messages m INDEXED BY messages_open_by_session LEFT JOIN jobs j USING (seq)
    WHERE m.harness = ?1 AND m.session_id = ?2 AND m.completed_at IS NULL";
const UNACKNOWLEDGED: &str = "(m.state = 'acknowledged') = 0";

/// Which mail that no wake has announced a hook should point to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Announce {
    Any,
    /// Each message only once, since this runs after every tool call.
    PriorityOnce,
}

impl View<'_> {
    /// The oldest first, and acknowledged ones last.
    pub fn open_mail(&self, session: &SessionKey, limit: usize) -> Result<Vec<Message>> {
        self.mail(session, "ORDER BY m.state = 'acknowledged', m.seq", limit)
    }

    /// What a hook has not yet passed on since the session last started.
    pub fn mail_due_to_hook(&self, session: &SessionKey, limit: usize) -> Result<Vec<Message>> {
        self.mail(
            session,
            &format!(
                "AND {UNACKNOWLEDGED} AND m.hook_due AND j.reason IS NOT 'blocked' ORDER BY m.seq"
            ),
            limit,
        )
    }

    pub fn open_count(&self, session: &SessionKey) -> Result<u64> {
        Ok(self.message_counts(Scope::To(session))?.of(&MessageState::OPEN))
    }

    /// A message of this session's. Another's and an unknown one get the same refusal.
    pub fn own_status(&self, session: &SessionKey, id: &MessageId) -> Result<Status> {
        self.find_status(id)?.filter(|status| status.message.recipient() == *session).ok_or_else(|| {
            Error::session_mismatch(format!("{session} has no message {id}. Fetch this session's mail, and use the ids in it."))
        })
    }

    fn mail(&self, session: &SessionKey, rest: &str, limit: usize) -> Result<Vec<Message>> {
        let found = self.statuses(
            &format!("{OPEN_MAIL} {rest} LIMIT ?3"),
            params![session.harness, session.session_id, limit],
        )?;
        Ok(found.into_iter().map(|status| status.message).collect())
    }
}

impl Tx<'_> {
    /// Notes that these whole messages are being handed over, and makes them read as they will
    /// once that is confirmed: whoever can read them has been delivered them.
    pub fn offer(&self, session: &SessionKey, messages: &mut [Message]) -> Result<Option<Offer>> {
        let mut offered = Vec::new();
        for message in messages.iter_mut().filter(|message| message.state.awaits_ack()) {
            self.run(
                "UPDATE messages SET offered_at = ? WHERE id = ? AND state = 'queued'",
                params![self.now, message.id],
            )?;
            message.state = MessageState::Delivered;
            message.delivered_at.get_or_insert(self.now);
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

    /// Counts the messages to point to.
    pub fn announce(&self, session: &SessionKey, which: Announce) -> Result<u64> {
        let sql = "UPDATE jobs SET announced = 1
                   WHERE harness = ?1 AND session_id = ?2 AND standing IS NOT NULL AND reason IS NOT 'blocked'
                     AND (standing IN ('pending', 'waiting', 'blocked', 'exhausted') OR (?3 AND passed_over))
                     AND (?3 OR (priority AND NOT announced))
                     AND (SELECT state FROM messages WHERE seq = jobs.seq) = 'queued'";
        Ok(self.run(sql, params![session.harness, session.session_id, which == Announce::Any])?
            as u64)
    }

    /// A session that restarts may have lost what it was given and never acknowledged. That mail is
    /// due to its hooks again, and if it came with a wake, it gets another.
    pub(super) fn offer_again(&self, session: &SessionKey) -> Result<()> {
        let sql = "UPDATE messages INDEXED BY messages_open_by_session SET hook_due = 1
                   WHERE harness = ? AND session_id = ? AND completed_at IS NULL AND state = 'delivered' RETURNING seq";
        for seq in self.all(sql, params![session.harness, session.session_id], |row| row.get(0))? {
            let sql = "SELECT priority, allow_busy_navigation FROM jobs WHERE seq = ? AND state IN ('submitted', 'cancelled') AND standing IS NULL";
            let options = self.one(sql, [seq], |row| {
                Ok(JobOptions { priority: row.get(0)?, allow_busy_navigation: row.get(1)? })
            })?;
            if let Some(options) = options {
                self.arm(seq, session, options)?;
                self.record(
                    EventKind::WakeRequested,
                    Actor::Worker,
                    &[seq],
                    "the session restarted before its ACK",
                )?;
                self.hold_if_rebound(seq)?;
            }
        }
        Ok(())
    }
}
