//! Tasks that nobody is working on. The receiver is reminded once, and then the sender is told.
//! Nothing is ever completed on a receiver's behalf.

use rusqlite::params;

use super::rows::session_key;
use super::{Tx, View};
use crate::model::{Actor, EventKind, Kind, MessageState};
use crate::{MessageId, Result, SessionKey, Timestamp};

impl View<'_> {
    /// The sessions that were reminded of a task whose sender has not been told since.
    pub fn reminded_sessions(&self) -> Result<Vec<SessionKey>> {
        self.all("SELECT DISTINCT harness, session_id FROM messages WHERE reminded = 1 AND completed_at IS NULL", [], session_key)
    }

    /// The tasks that the session has been given and has not finished, each with whether it was reminded of it.
    pub fn tasks_in_hand(&self, session: &SessionKey) -> Result<Vec<(MessageId, bool)>> {
        let sql = "SELECT id, reminded > 0 FROM messages INDEXED BY messages_in_hand
                   WHERE harness = ? AND session_id = ? AND state IN ('delivered', 'acknowledged') AND kind = 'task' ORDER BY seq";
        self.all(sql, params![session.harness, session.session_id], |row| row.try_into())
    }

    pub(super) fn awaited_by(&self, session: &SessionKey) -> Result<Vec<MessageId>> {
        let sql = "SELECT id FROM messages INDEXED BY messages_awaited
                   WHERE sender_session_id = ? AND sender_harness = ? AND completed_at IS NULL AND kind = 'task'";
        self.all(sql, params![session.session_id, session.harness], |row| row.get(0))
    }

    /// Whether any agent holds a task, and so could die or be interrupted with it.
    pub fn has_tasks_in_hand(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM sessions s CROSS JOIN messages m INDEXED BY messages_in_hand USING (harness, session_id)
                   WHERE s.online AND s.harness <> 'shell' AND m.state IN ('delivered', 'acknowledged') AND m.kind = 'task' LIMIT 1";
        Ok(self.number(sql, [])? == 1)
    }

    /// The sessions that their user interrupted before `since` and has left alone, with a task that is not flagged yet.
    pub fn left_interrupted(&self, since: Timestamp) -> Result<Vec<SessionKey>> {
        let sql = "SELECT DISTINCT s.harness, s.session_id
                   FROM sessions s CROSS JOIN messages m INDEXED BY messages_in_hand USING (harness, session_id) LEFT JOIN jobs j USING (seq)
                   WHERE s.online AND s.last_signal = 'interrupted' AND s.event_at <= ?
                     AND m.state IN ('delivered', 'acknowledged') AND m.kind = 'task' AND j.stalled IS NULL";
        self.all(sql, [since], session_key)
    }

    /// A session may rest from a task while it waits for something that it has sent since, or has yet
    /// to read an answer. What it sent before is no excuse: two agents would then wait for each other.
    fn has_reason_to_rest(&self, session: &SessionKey, task: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM messages INDEXED BY messages_awaited
                   WHERE sender_session_id = ? AND sender_harness = ? AND completed_at IS NULL AND kind = 'task' AND seq > ? LIMIT 1";
        let awaits = self.number(sql, params![session.session_id, session.harness, task])? == 1;
        let unread_answer = self
            .open_mail(session, crate::limits::MESSAGES_PER_FETCH)?
            .iter()
            .any(|mail| mail.kind == Kind::Result);
        Ok(awaits || unread_answer)
    }
}

impl Tx<'_> {
    /// The session's turn has ended.
    pub(super) fn follow_up_on_stop(&self, session: &SessionKey) -> Result<()> {
        for (id, was_reminded) in self.tasks_in_hand(session)? {
            if self.has_reason_to_rest(session, self.seq_of(&id)?)? {
                continue;
            }
            let is_unread = "SELECT 1 FROM messages WHERE about = ? AND completed_at IS NULL AND kind = 'reminder'";
            if !was_reminded {
                self.run("UPDATE messages SET reminded = 1 WHERE id = ?", [&id])?;
                self.remind(&self.status(&id)?.message)?;
                self.set_timer();
            } else if self.number(is_unread, [&id])? == 0 {
                self.stall(
                    self.seq_of(&id)?,
                    "its receiver was reminded, and stopped again without a result",
                )?;
            }
        }
        Ok(())
    }

    /// The session was reminded some time ago and is not working. Kimi fires no second Stop to say so.
    pub fn give_up_on(&self, session: &SessionKey) -> Result<()> {
        let sql = "UPDATE messages SET reminded = 2 WHERE harness = ? AND session_id = ? AND reminded = 1 AND completed_at IS NULL RETURNING seq";
        for seq in self.all(sql, params![session.harness, session.session_id], |row| row.get(0))? {
            if !self.has_reason_to_rest(session, seq)? {
                self.stall(
                    seq,
                    "its receiver has stopped without a result, and a reminder brought none",
                )?;
            }
        }
        Ok(())
    }

    /// Also those that wait for its next turn. One that is owed a wake is flagged when that is held.
    pub fn stall_tasks_in_hand(&self, session: &SessionKey, cause: &str) -> Result<()> {
        let sql = "SELECT seq FROM messages m INDEXED BY messages_open_by_session LEFT JOIN jobs j USING (seq)
                   WHERE m.harness = ? AND m.session_id = ? AND m.completed_at IS NULL AND NOT m.withheld AND j.state IS NULL";
        let unwoken =
            self.all(sql, params![session.harness, session.session_id], |row| row.get(0))?;
        unwoken.into_iter().try_for_each(|seq| self.stall(seq, cause))?;
        self.tasks_in_hand(session)?
            .iter()
            .try_for_each(|(id, _)| self.stall(self.seq_of(id)?, cause))
    }

    /// Flags an open task and tells its sender, unless it is flagged already.
    pub(super) fn stall(&self, seq: i64, cause: &str) -> Result<()> {
        // The flag lives on the job, so a task that was sent with no wake gets one that is not needed.
        let sql = "INSERT INTO jobs (seq, harness, session_id, state, open, priority, allow_busy_navigation, updated_at, stalled)
                   SELECT seq, harness, session_id, 'cancelled', state <> 'acknowledged', 0, 1, ?3, ?2 FROM messages
                   WHERE seq = ?1 AND kind = 'task' AND completed_at IS NULL
                   ON CONFLICT DO UPDATE SET stalled = ?2, updated_at = iif(standing IS NULL, ?3, updated_at) WHERE stalled IS NULL";
        if self.run(sql, params![seq, cause, self.now])? == 0 {
            return Ok(());
        }
        let task = self.message_at(seq)?;
        if task.state != MessageState::Queued {
            self.run("UPDATE messages SET reminded = 2 WHERE seq = ? AND reminded = 1", [seq])?;
            self.record(EventKind::Stalled, Actor::Worker, &[seq], cause)?;
        }
        self.touch(&task.recipient());
        self.tell_of_stall(&task, cause)
    }

    /// The task has moved again.
    pub(super) fn unstall(&self, seq: i64) -> Result<()> {
        if self
            .run("UPDATE jobs SET stalled = NULL WHERE seq = ? AND stalled IS NOT NULL", [seq])?
            == 0
        {
            return Ok(());
        }
        self.withdraw(&self.message_at(seq)?.id, &[Kind::Stall])
    }
}
