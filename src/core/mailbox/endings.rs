//! How a message ends, with or without its receiver, and what follows from that.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Tx, View};
use crate::model::{Actor, CancelOutcome, EventKind, Kind, Message, MessageState, Status};
use crate::{Error, MessageId, RequestKey, Result, SessionKey, Timestamp, limits, text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cancelled {
    #[serde(flatten)]
    pub status: Status,
    pub outcome: CancelOutcome,
}

impl View<'_> {
    pub fn next_deadline(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT min(deadline) FROM messages WHERE deadline IS NOT NULL AND completed_at IS NULL";
        Ok(self.one(sql, [], |row| row.get(0))?.flatten())
    }

    /// Only a message's sender, or the operator, may withdraw it.
    pub(super) fn check_owner(&self, message: &Message, actor: &SessionKey) -> Result<()> {
        let sender = message.sender();
        if *actor == sender
            || *actor == SessionKey::operator()
            || self.heir_of(&sender)?.as_ref() == Some(actor)
        {
            return Ok(());
        }
        Err(Error::session_mismatch(format!(
            "{} was sent by {sender}, not by {actor}. Only its sender or the operator can withdraw it.",
            message.id
        )))
    }
}

impl Tx<'_> {
    pub fn cancel(
        &self,
        key: &RequestKey,
        id: &MessageId,
        reason: Option<&str>,
        actor: &SessionKey,
    ) -> Result<Cancelled> {
        let outcome = self.once(key, "cancel", || {
            let message = self.status(id)?.message;
            if let Some(task) = &message.about {
                return Err(Error::refused(format!(
                    "{id} is a notice, which cannot be cancelled. Its task is {task}."
                )));
            }
            self.check_owner(&message, actor)?;
            if !message.state.is_open() {
                return Ok(CancelOutcome::AlreadyFinished);
            }
            // Quoted, since they stand among Courier's own words.
            let why = reason
                .map(|reason| {
                    format!(
                        ", saying {}",
                        text::quoted_json(text::cut(reason, limits::ERROR_CHARS))
                    )
                })
                .unwrap_or_default();
            self.end_early(
                &message,
                MessageState::Cancelled,
                &format!("{actor} cancelled it{why}"),
                Actor::Session(actor),
            )
        })?;
        Ok(Cancelled { status: self.status(id)?, outcome })
    }

    /// Expires every task whose deadline has passed.
    pub fn expire(&self) -> Result<()> {
        let sql = "SELECT id FROM messages WHERE deadline <= ? AND completed_at IS NULL";
        for id in self.all(sql, [self.now], |row| row.get(0))? {
            // An earlier one's expiry may have failed it already.
            let task = self.status(&id)?.message;
            if task.state.is_open() {
                self.end_early(&task, MessageState::Expired, "its deadline passed", Actor::Worker)?;
            }
        }
        Ok(())
    }

    /// Ends an open message that has no result, and tells its receiver if that may have seen it.
    pub(super) fn end_early(
        &self,
        message: &Message,
        state: MessageState,
        why: &str,
        actor: Actor,
    ) -> Result<CancelOutcome> {
        let sql = "SELECT state <> 'queued' OR offered_at IS NOT NULL OR offered_chars > 0 FROM messages WHERE id = ?";
        let seen = self.number(sql, [&message.id])? == 1;
        self.conclude(&message.id, state, Some(why), actor)?;
        if seen && !message.kind.is_notice() {
            self.tell_to_stop(&self.status(&message.id)?.message)?;
        }
        Ok(if seen { CancelOutcome::Seen } else { CancelOutcome::NeverSeen })
    }

    /// Finishes a message, and then each task that can no longer follow it.
    pub(super) fn conclude(
        &self,
        id: &MessageId,
        state: MessageState,
        why: Option<&str>,
        actor: Actor,
    ) -> Result<()> {
        // A list, not recursion: a chain of tasks can be as long as its sender likes.
        let mut doomed = self.conclude_one(id, state, why, actor)?;
        while let Some((id, why)) = doomed.pop() {
            if self.status(&id)?.message.state.is_open() {
                doomed.extend(self.conclude_one(
                    &id,
                    MessageState::Failed,
                    Some(&why),
                    Actor::Worker,
                )?);
            }
        }
        Ok(())
    }

    /// Returns the tasks that must now fail, each with the reason.
    fn conclude_one(
        &self,
        id: &MessageId,
        state: MessageState,
        why: Option<&str>,
        actor: Actor,
    ) -> Result<Vec<(MessageId, String)>> {
        let seq = self.seq_of(id)?;
        self.run(
            "UPDATE messages SET state = ?, end_reason = ?, completed_at = ? WHERE seq = ?",
            params![state, why, self.now, seq],
        )?;
        self.close_job(seq)?;
        self.withdraw(id, &[Kind::Stall, Kind::Reminder, Kind::Recap])?;
        let message = self.status(id)?.message;
        let detail =
            why.or(message.receiver_identity.map(|identity| identity.as_str())).unwrap_or_default();
        self.record(event_of(state), actor, &[seq], detail)?;
        self.touch(&message.recipient());
        if let Some(task) =
            message.reply_to.as_ref().filter(|_| message.recipient() == SessionKey::operator())
        {
            self.touch(&message.sender());
            self.unstall(self.seq_of(task)?)?;
        }
        let is_news = state != MessageState::Cancelled
            || !matches!(actor, Actor::Session(session) if *session == message.sender());
        if message.kind == Kind::Task && is_news && message.superseded_by.is_none() {
            self.tell_of_end(&message)?;
        }
        self.release_followers(seq, &message)
    }
}

fn event_of(state: MessageState) -> EventKind {
    match state {
        MessageState::Failed => EventKind::Failed,
        MessageState::Cancelled => EventKind::Cancelled,
        MessageState::Expired => EventKind::Expired,
        _ => EventKind::Completed,
    }
}
