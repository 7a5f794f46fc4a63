//! Turning rows into records.

use rusqlite::Row;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::View;
use crate::model::{Attachment, Job, JobState, Message, Standing, Status};
use crate::{Result, SessionKey};

/// A value kept as JSON text.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0)
            .map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?;
        text.to_sql(target)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// Reads a row's columns from left to right.
pub(super) struct Columns<'a> {
    row: &'a Row<'a>,
    index: usize,
}

impl<'a> Columns<'a> {
    pub fn of(row: &'a Row<'a>) -> Self {
        Self { row, index: 0 }
    }

    pub fn next<T: FromSql>(&mut self) -> rusqlite::Result<T> {
        self.index += 1;
        self.row.get(self.index - 1)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> rusqlite::Result<T> {
        self.next().map(|Json(value)| value)
    }
}

/// The session in a row's first two columns.
pub(super) fn session_key(row: &Row) -> rusqlite::Result<SessionKey> {
    Ok(SessionKey::new(row.get(0)?, row.get(1)?))
}

const STATUS_COLUMNS: &str = "
    m.id, m.alias, m.binding_revision, m.harness, m.session_id, m.sender_harness, m.sender_session_id, m.body,
    m.state, m.created_at, m.delivered_at, m.acknowledged_at, m.completed_at, m.result, m.result_kind, m.tag,
    m.sender_identity, m.receiver_identity, m.attachments, m.result_attachments,
    m.kind, m.about, m.about_state, m.reply_to, m.thread, m.hop, m.deadline, m.after, m.withheld, m.progress,
    m.progress_at, m.end_reason, m.late, m.superseded_by,
    j.state, j.priority, j.allow_busy_navigation, j.attempts, coalesce(j.next_attempt_at, j.updated_at),
    j.last_error, j.updated_at, j.delivery, j.route, j.reason, j.standing, j.stalled";

pub(super) const MESSAGES: &str = "messages m LEFT JOIN jobs j USING (seq)";

impl View<'_> {
    /// `source` follows FROM, and calls the message `m` and its job `j`.
    pub(super) fn statuses(
        &self,
        source: &str,
        params: impl rusqlite::Params,
    ) -> Result<Vec<Status>> {
        self.all(&format!("SELECT {STATUS_COLUMNS} FROM {source}"), params, |row| {
            let mut columns = Columns::of(row);
            let mut message = self.message(&mut columns)?;
            let job = columns
                .next::<Option<JobState>>()?
                .map(|state| job(state, &message, &mut columns))
                .transpose()?;
            message.dispatch_error = job.as_ref().and_then(|job| job.last_error.clone());
            Ok(Status::new(message, job))
        })
    }

    fn message(&self, columns: &mut Columns) -> rusqlite::Result<Message> {
        Ok(Message {
            id: columns.next()?,
            alias: columns.next()?,
            binding_revision: columns.next()?,
            harness: columns.next()?,
            session_id: columns.next()?,
            sender_harness: columns.next()?,
            sender_session_id: columns.next()?,
            body: columns.next()?,
            state: columns.next()?,
            created_at: columns.next()?,
            delivered_at: columns.next()?,
            acknowledged_at: columns.next()?,
            completed_at: columns.next()?,
            result: columns.next()?,
            result_kind: columns.next()?,
            dispatch_error: None,
            tag: columns.next()?,
            sender_identity: columns.next()?,
            receiver_identity: columns.next()?,
            attachments: self.located(columns.json()?),
            result_attachments: self.located(columns.json()?),
            kind: columns.next()?,
            about: columns.next()?,
            about_state: columns.next()?,
            reply_to: columns.next()?,
            thread: columns.next()?,
            hop: columns.next()?,
            deadline: columns.next()?,
            after: columns.json()?,
            withheld: columns.next()?,
            progress: columns.next()?,
            progress_at: columns.next()?,
            end_reason: columns.next()?,
            late: columns.next()?,
            superseded_by: columns.next()?,
            inputs: Vec::new(),
        })
    }

    /// Paths are stored relative to the attachments folder, so that a mailbox can be moved.
    fn located(&self, mut attachments: Vec<Attachment>) -> Vec<Attachment> {
        for attachment in &mut attachments {
            attachment.path = self.paths.attachments().join(&attachment.path);
        }
        attachments
    }
}

fn job(state: JobState, message: &Message, columns: &mut Columns) -> rusqlite::Result<Job> {
    let job = Job {
        state,
        priority: columns.next()?,
        allow_busy_navigation: columns.next()?,
        attempts: columns.next()?,
        next_attempt_at: columns.next()?,
        last_error: columns.next()?,
        updated_at: columns.next()?,
        last_delivery: columns.json()?,
        route: columns.next()?,
        reason: columns.next()?,
        unfetched: columns.next::<Option<Standing>>()? == Some(Standing::Unfetched),
        stalled: columns.next()?,
        receiver_state: message.state,
        receipt_confirmed: false,
        error_is_historical: false,
        next_action: String::new(),
        recovery: None,
        release: None,
    };
    Ok(job.explained())
}
