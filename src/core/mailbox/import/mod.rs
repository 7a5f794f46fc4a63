//! Bringing harness-courier's records into the mailbox. A second import adds only what is new.

mod jobs;
mod source;

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

pub use source::{LegacyFiles, LegacySnapshot};

use super::Tx;
use super::rows::{Columns, session_key};
use crate::model::{Actor, EventKind, MessageState, ResultKind, Signal};
use crate::{Alias, Error, Harness, MessageId, Result, SessionId, SessionKey, Timestamp};

/// What one import added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Imported {
    pub sessions: u64,
    pub bindings: u64,
    pub messages: u64,
    /// Messages of an earlier import that have since moved on in the source.
    pub advanced: u64,
    pub jobs: u64,
    pub journals: u64,
    /// Aliases that name another session here, and were left that way.
    pub kept_aliases: Vec<Alias>,
}

impl Tx<'_> {
    pub fn import(&self, source: &LegacySnapshot) -> Result<Imported> {
        let mut imported = Imported::default();
        each_row(
            source,
            "peers",
            "SELECT harness, session_id, title, cwd, seen_at, online FROM peers",
            |row| self.import_session(row, &mut imported),
        )?;
        let activity = "SELECT harness, session_id, last_event, event_at, last_submit_at, last_progress_at, last_stop_at, revision FROM agent_activity";
        each_row(source, "agent_activity", activity, |row| self.import_activity(row))?;
        let bindings = "SELECT harness, session_id, alias, title, revision, bound_at FROM bindings";
        each_row(source, "bindings", bindings, |row| self.import_binding(row, &mut imported))?;
        let messages = "SELECT id, alias, binding_revision, harness, session_id, sender_harness, sender_session_id, body, state,
                            created_at, delivered_at, acknowledged_at, completed_at, result, result_kind
                        FROM messages ORDER BY created_at, id";
        each_row(source, "messages", messages, |row| {
            self.import_message(source, &Message::read(row)?, &mut imported)
        })?;
        Ok(imported)
    }

    fn import_session(&self, row: &Row, imported: &mut Imported) -> Result<()> {
        let (harness, id, title, cwd, seen_at, online): (
            Harness,
            SessionId,
            Option<String>,
            Option<String>,
            Timestamp,
            bool,
        ) = row.try_into()?;
        let sql = "INSERT OR IGNORE INTO sessions (harness, session_id, title, cwd, seen_at, online) VALUES (?, ?, ?, ?, ?, ?)";
        imported.sessions += self.run(
            sql,
            params![
                harness,
                id,
                title.unwrap_or_default(),
                cwd.unwrap_or_default(),
                seen_at,
                online
            ],
        )? as u64;
        self.give_name(&SessionKey::new(harness, id))
    }

    fn import_activity(&self, row: &Row) -> Result<()> {
        type Time = Option<Timestamp>;
        let (harness, id, event, at, submit, progress, stop, revision): (
            Harness,
            SessionId,
            String,
            Timestamp,
            Time,
            Time,
            Time,
            u64,
        ) = row.try_into()?;
        let signal = match event.as_str() {
            "SessionStart" => Signal::Started,
            "UserPromptSubmit" => Signal::Prompted,
            "PermissionRequest" => Signal::ApprovalRequested,
            "Stop" => Signal::Stopped,
            "SessionEnd" => Signal::Ended,
            _ => Signal::Progressed,
        };
        let sql = "UPDATE sessions SET last_event = ?, last_signal = ?, event_at = ?, last_submit_at = ?, last_progress_at = ?,
                       last_stop_at = ?, revision = ? WHERE harness = ? AND session_id = ? AND last_event IS NULL";
        self.run(sql, params![event, signal, at, submit, progress, stop, revision, harness, id])
            .map(drop)
    }

    fn import_binding(&self, row: &Row, imported: &mut Imported) -> Result<()> {
        let (session, alias): (_, Alias) = (session_key(row)?, row.get(2)?);
        let (title, revision, bound_at): (String, u32, Timestamp) =
            (row.get(3)?, row.get(4)?, row.get(5)?);
        let sql = "INSERT OR IGNORE INTO bindings VALUES (?, ?, ?, ?, ?, ?, 1)";
        if self.run(
            sql,
            params![alias, session.harness, session.session_id, title, revision, bound_at],
        )? > 0
        {
            imported.bindings += 1;
            let detail = format!("{session} at revision {revision}, from harness-courier");
            self.record_alias_event(
                EventKind::Bound,
                Actor::Session(&SessionKey::operator()),
                Some(&alias),
                &detail,
            )?;
        } else if self.find_binding(&alias)?.is_none_or(|ours| ours.session() != session) {
            imported.kept_aliases.push(alias);
        }
        Ok(())
    }

    fn import_message(
        &self,
        source: &LegacySnapshot,
        message: &Message,
        imported: &mut Imported,
    ) -> Result<()> {
        let Message { id, recipient, state, .. } = message;
        let known: Option<MessageState> =
            self.one("SELECT state FROM messages WHERE id = ?", [id], |row| row.get(0))?;
        if known.is_some_and(|known| !known.is_open() || known >= *state) {
            return Ok(());
        }
        self.store_imported(message)?;
        let (seq, operator) = (self.seq_of(id)?, SessionKey::operator());
        let detail = format!("{state} in harness-courier");
        self.record(EventKind::Imported, Actor::Session(&operator), &[seq], &detail)?;
        self.touch(recipient);
        if known.is_some() {
            imported.advanced += 1;
        } else {
            imported.messages += 1;
            self.import_job(source, seq, message, imported)?;
        }
        match state {
            MessageState::Queued => Ok(()),
            MessageState::Delivered => self.note_fetched(seq),
            // It was open here, so its sender and other tasks may be waiting for its end.
            MessageState::Completed | MessageState::Failed if known.is_some() => {
                self.conclude(id, *state, None, Actor::Session(&operator))?;
                let sql = "UPDATE messages SET completed_at = ? WHERE seq = ?";
                self.run(sql, params![message.finished_at(), seq]).map(drop)
            }
            _ => self.close_job(seq),
        }
    }

    fn store_imported(&self, message: &Message) -> Result<()> {
        let sql = "INSERT INTO messages (id, alias, binding_revision, harness, session_id, sender_harness, sender_session_id, body,
                       created_at, state, delivered_at, acknowledged_at, completed_at, result, result_kind, sender_identity, receiver_identity)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, 'asserted', ?16)
                   ON CONFLICT (id) DO UPDATE SET state = ?10, delivered_at = coalesce(delivered_at, ?11),
                       acknowledged_at = coalesce(acknowledged_at, ?12), completed_at = ?13, result = ?14, result_kind = ?15,
                       receiver_identity = ?16";
        let values = params![
            message.id,
            message.alias,
            message.revision,
            message.recipient.harness,
            message.recipient.session_id,
            message.sender.harness,
            message.sender.session_id,
            message.body,
            message.created_at,
            message.state,
            message.delivered_at,
            message.acknowledged_at,
            message.finished_at(),
            message.result,
            message.result_kind,
            (!message.state.awaits_ack()).then_some("asserted"),
        ];
        self.run(sql, values).map(drop)
    }
}

/// Two of its tables are made on first use, and may be missing.
fn each_row(
    source: &LegacySnapshot,
    table: &str,
    sql: &str,
    mut import: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    if !source.has_table(table)? {
        return Ok(());
    }
    let mut statement = source.connection.prepare(sql)?;
    let (mut rows, mut number) = (statement.query([])?, 0);
    while let Some(row) = rows.next()? {
        number += 1;
        import(row).map_err(|cause| {
            Error::new(
                cause.code,
                format!("nothing was imported: at row {number} of `{table}`, {cause}"),
            )
        })?;
    }
    Ok(())
}

struct Message {
    id: MessageId,
    alias: Alias,
    revision: u32,
    recipient: SessionKey,
    sender: SessionKey,
    body: String,
    state: MessageState,
    created_at: Timestamp,
    delivered_at: Option<Timestamp>,
    acknowledged_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
    result: Option<String>,
    result_kind: Option<ResultKind>,
}

impl Message {
    /// The mailbox takes a message with no such time for an open one.
    fn finished_at(&self) -> Option<Timestamp> {
        (!self.state.is_open()).then(|| self.completed_at.unwrap_or(self.created_at))
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let mut columns = Columns::of(row);
        Ok(Self {
            id: columns.next()?,
            alias: columns.next()?,
            revision: columns.next()?,
            recipient: SessionKey::new(columns.next()?, columns.next()?),
            sender: SessionKey::new(columns.next()?, columns.next()?),
            body: columns.next()?,
            state: columns.next()?,
            created_at: columns.next()?,
            delivered_at: columns.next()?,
            acknowledged_at: columns.next()?,
            completed_at: columns.next()?,
            result: columns.next()?,
            result_kind: columns.next()?,
        })
    }
}
