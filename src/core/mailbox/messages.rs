//! Finding a message.

use super::View;
use super::rows::MESSAGES;
use crate::model::{Message, Status};
use crate::{Error, MessageId, Result};

impl View<'_> {
    pub fn find_status(&self, id: &MessageId) -> Result<Option<Status>> {
        Ok(self.statuses(&format!("{MESSAGES} WHERE m.id = ?"), [id])?.pop())
    }

    pub fn status(&self, id: &MessageId) -> Result<Status> {
        self.find_status(id)?.ok_or_else(|| unknown_message(id))
    }

    /// The one message whose id starts with `prefix`, which may leave out `msg_`.
    pub fn resolve_message(&self, prefix: &MessageId) -> Result<MessageId> {
        let digits = prefix.as_str().strip_prefix(MessageId::PREFIX).unwrap_or(prefix.as_str());
        let sql = "SELECT id FROM messages WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 2";
        let found: Vec<MessageId> =
            self.all(sql, [format!("{}{digits}", MessageId::PREFIX)], |row| row.get(0))?;
        match found.as_slice() {
            [] => Err(unknown_message(prefix)),
            [only] => Ok(only.clone()),
            [first, second, ..] => Err(Error::invalid(format!(
                "`{prefix}` starts both {first} and {second}. Give more of the id."
            ))),
        }
    }

    pub fn statuses_of(&self, ids: &[MessageId]) -> Result<Vec<Status>> {
        ids.iter().map(|id| self.status(id)).collect()
    }

    /// The messages of a thread, oldest first.
    pub fn thread(&self, first: &MessageId, limit: usize) -> Result<Vec<Status>> {
        self.statuses(
            &format!("{MESSAGES} WHERE m.thread = ? ORDER BY m.seq LIMIT ?"),
            rusqlite::params![first, limit],
        )
    }

    pub(super) fn message_at(&self, seq: i64) -> Result<Message> {
        let found = self.statuses(&format!("{MESSAGES} WHERE m.seq = ?"), [seq])?.pop();
        Ok(found.ok_or(rusqlite::Error::QueryReturnedNoRows)?.message)
    }

    pub(super) fn seq_of(&self, id: &MessageId) -> Result<i64> {
        self.one("SELECT seq FROM messages WHERE id = ?", [id], |row| row.get(0))?
            .ok_or_else(|| unknown_message(id))
    }
}

fn unknown_message(id: &MessageId) -> Error {
    Error::not_found(format!(
        "there is no message {id}. `courier list` (courier_list_messages) shows the ids."
    ))
}
