//! Notices: Courier's own mail about a task. They travel as messages, so that they share the
//! outbox, the holds and the batching of wakes, and they are finished once they have been delivered.

use rusqlite::params;

use super::{Tx, View};
use crate::model::{Actor, EventKind, JobOptions, Kind, Message, MessageState};
use crate::wake::RESULT_TOOL;
use crate::{Harness, MessageId, Result, SessionKey};

/// Below every task's `seq`: notices are fetched first, and lists leave them out by a range.
const FIRST_NOTICE: i64 = -(1 << 52);
const MOST_SUCCESSIONS: usize = 100;

impl View<'_> {
    /// The ids of the reader's unread result and stall notices about the task.
    pub fn unread_notices(&self, reader: &SessionKey, task: &MessageId) -> Result<Vec<MessageId>> {
        let sql = "SELECT id FROM messages INDEXED BY notices_open WHERE about = ? AND completed_at IS NULL
                   AND kind IN ('result', 'stall') AND harness = ? AND session_id = ?";
        self.all(sql, params![task, reader.harness, reader.session_id], |row| row.get(0))
    }

    /// The session that has taken this one's place in its host, or else itself. `None` if it is not registered.
    pub fn heir_of(&self, session: &SessionKey) -> Result<Option<SessionKey>> {
        let mut heir = session.clone();
        for _ in 0..MOST_SUCCESSIONS {
            let sql = "SELECT successor FROM sessions WHERE harness = ? AND session_id = ?";
            match self.one(sql, params![heir.harness, heir.session_id], |row| row.get(0))? {
                None => return Ok(None),
                Some(None) => break,
                Some(Some(successor)) => heir.session_id = successor,
            }
        }
        Ok(Some(heir))
    }
}

impl Tx<'_> {
    /// The reader has seen the message's Status, so it needs no notice of it.
    pub fn mark_read(&self, reader: &SessionKey, id: &MessageId) -> Result<()> {
        let sql = "SELECT seq FROM messages WHERE about = ? AND completed_at IS NULL AND kind IN ('result', 'stall')
                   AND harness = ? AND session_id = ?";
        self.touch(reader);
        self.all(sql, params![id, reader.harness, reader.session_id], |row| row.get(0))?
            .into_iter()
            .try_for_each(|seq| self.retire_notice(seq, MessageState::Cancelled))
    }

    /// Takes back the notices of these kinds that events have outdated.
    pub(super) fn withdraw(&self, id: &MessageId, kinds: &[Kind]) -> Result<()> {
        let sql = "SELECT harness, session_id, seq, kind FROM messages WHERE about = ? AND completed_at IS NULL";
        let open = self
            .all(sql, [id], |row| Ok((super::rows::session_key(row)?, row.get(2)?, row.get(3)?)))?;
        for (session, seq, _) in open.into_iter().filter(|(.., kind)| kinds.contains(kind)) {
            self.touch(&session);
            self.retire_notice(seq, MessageState::Cancelled)?;
        }
        Ok(())
    }

    pub(super) fn retire_notice(&self, seq: i64, state: MessageState) -> Result<()> {
        let sql = "UPDATE messages SET state = ?1, completed_at = ?2, delivered_at = iif(?1 = 'completed', ?2, NULL) WHERE seq = ?3";
        self.run(sql, params![state, self.now, seq])?;
        self.close_job(seq)
    }

    /// Gives the sender the result, or the reason that there is none.
    pub(super) fn tell_of_end(&self, task: &Message) -> Result<()> {
        let text = task.result.as_deref().or(task.end_reason.as_deref()).unwrap_or_default();
        self.notify(&task.sender(), Kind::Result, task, text)
    }

    pub(super) fn tell_of_stall(&self, task: &Message, cause: &str) -> Result<()> {
        let (id, alias, cause) = (&task.id, &task.alias, cause.trim_end_matches('.'));
        let text = format!(
            "Your task {id} to `{alias}` has stalled: {cause}. It stays open. Wait, cancel it, resend it to another session, or tell the user."
        );
        self.notify(&task.sender(), Kind::Stall, task, &text)
    }

    /// Hooks pass this on with their own authority, so it holds none of the sender's words.
    pub(super) fn tell_to_stop(&self, task: &Message) -> Result<()> {
        let (id, why) = (
            &task.id,
            match &task.superseded_by {
                Some(new) => format!("it was superseded by {new}"),
                None => format!("it is {}, and courier_get_message_status says why", task.state),
            },
        );
        self.notify(
            &task.recipient(),
            Kind::Cancellation,
            task,
            &format!("Stop working on {id}: {why}. No result is needed."),
        )
    }

    pub(super) fn remind(&self, task: &Message) -> Result<()> {
        let text = format!(
            "Task {} is still open, and its sender cannot see this chat. Finish it with {RESULT_TOOL}, as `failed` if you cannot do it.",
            task.id
        );
        self.notify(&task.recipient(), Kind::Reminder, task, &text)
    }

    pub(super) fn notify(
        &self,
        to: &SessionKey,
        kind: Kind,
        task: &Message,
        body: &str,
    ) -> Result<()> {
        // What is said to a task's receiver concerns that very conversation.
        let is_for_receiver = matches!(kind, Kind::Reminder | Kind::Cancellation);
        let Some(to) = (if is_for_receiver { Some(to.clone()) } else { self.heir_of(to)? }) else {
            return Ok(());
        };
        let from = if is_for_receiver { task.sender() } else { task.recipient() };
        let seq = self
            .one("SELECT max(seq) + 1 FROM messages WHERE seq < 0", [], |row| row.get(0))?
            .flatten()
            .unwrap_or(FIRST_NOTICE);
        let sql = "INSERT INTO messages (seq, id, alias, binding_revision, harness, session_id, sender_harness, sender_session_id,
                       sender_identity, state, kind, about, about_state, tag, hop, created_at, attachments, body)
                   SELECT ?1, ?2, ?3, 0, ?4, ?5, ?6, ?7, iif(?8 = 'result', coalesce(receiver_identity, 'asserted'), 'asserted'),
                       'queued', ?8, id, state, tag, hop - 1, ?9, iif(?8 = 'result', result_attachments, '[]'), ?10
                   FROM messages WHERE id = ?11";
        let (id, alias) = (MessageId::generate(), self.name_of(&to)?);
        self.run(
            sql,
            params![
                seq,
                id,
                alias,
                to.harness,
                to.session_id,
                from.harness,
                from.session_id,
                kind,
                self.now,
                body,
                task.id
            ],
        )?;
        self.record(
            EventKind::Notified,
            Actor::Worker,
            &[self.seq_of(&task.id)?],
            &format!("{kind} notice for {to}"),
        )?;
        self.touch(&to);
        // A script has no wake but its own inbox, and a recap can wait for the next prompt.
        if to.harness == Harness::Shell || kind == Kind::Recap {
            return Ok(());
        }
        self.arm(seq, &to, JobOptions::with_priority(kind.is_urgent()))
    }
}
