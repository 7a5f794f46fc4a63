//! Storing a message, and finding it again.

use rusqlite::params;

use super::rows::{Json, MESSAGES};
use super::{Staged, Tx, View};
use crate::model::{Actor, Caller, EventKind, JobOptions, Status};
use crate::{Alias, Error, MessageId, RequestKey, Result, Tag, digest, limits};

#[derive(Debug)]
pub struct NewMessage {
    pub alias: Alias,
    pub body: String,
    pub sender: Caller,
    pub tag: Option<Tag>,
    pub attachments: Vec<Staged>,
    /// `None` leaves the message for the session's next turn.
    pub wake: Option<JobOptions>,
}

impl NewMessage {
    fn fingerprint(&self) -> String {
        let files: Vec<_> = self.attachments.iter().map(Staged::identity).collect();
        digest(serde_json::json!([self.alias, self.body, self.tag, files]).to_string())
    }
}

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

impl Tx<'_> {
    /// Stores the message, pinned to the alias's present session, with its job and its event.
    pub fn send(&self, key: &RequestKey, message: NewMessage) -> Result<Status> {
        limits::check_body(&message.body)?;
        let id = self.once(key, &message.fingerprint(), || self.insert(message))?;
        self.status(&id)
    }

    fn insert(&self, message: NewMessage) -> Result<MessageId> {
        let NewMessage { alias, body, sender, tag, attachments, wake } = message;
        let binding = self.binding(&alias)?;
        let recipient = binding.session();
        if wake.is_none() && !self.session(&recipient)?.is_some_and(|session| session.online) {
            return Err(Error::refused(format!(
                "{recipient} is offline and has no next turn. Send with dispatch, so that it is woken when it returns."
            )));
        }
        let id = MessageId::generate();
        let sql = "INSERT INTO messages (id, alias, binding_revision, harness, session_id, sender_harness,
                       sender_session_id, sender_identity, state, tag, created_at, attachments, body)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'queued', ?, ?, ?, ?)";
        let (from, files) = (&sender.session, Json(self.keep(attachments)?));
        let (harness, session_id) = (recipient.harness, &recipient.session_id);
        self.run(
            sql,
            params![
                id,
                alias,
                binding.revision,
                harness,
                session_id,
                from.harness,
                from.session_id,
                sender.identity,
                tag,
                self.now,
                files,
                body
            ],
        )?;
        let seq = self.connection.last_insert_rowid();
        self.record(EventKind::Queued, Actor::Session(from), &[seq], &format!("for {recipient}"))?;
        self.touch(&recipient);
        if let Some(options) = wake {
            self.arm(seq, &recipient, options)?;
        }
        Ok(id)
    }
}
