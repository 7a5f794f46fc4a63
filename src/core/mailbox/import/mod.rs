//! Bringing harness-courier's records into the mailbox. A second import adds only what is new.

mod source;
mod tasks;
mod wakes;

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

pub use source::{LegacyFiles, LegacySnapshot};

use self::tasks::LegacyTask;
use super::Tx;
use super::rows::session_key;
use crate::model::{Actor, EventKind, Party, Signal};
use crate::{Alias, Error, Harness, Result, SessionId, SessionKey, Timestamp};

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
            self.import_task(source, &LegacyTask::read(row)?, &mut imported)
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
                Actor::Party(&Party::Operator),
                Some(&alias),
                &detail,
            )?;
        } else if self.find_binding(&alias)?.is_none_or(|ours| ours.session() != session) {
            imported.kept_aliases.push(alias);
        }
        Ok(())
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
