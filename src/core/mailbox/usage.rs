//! The tokens that each session and each task has used, and how far each transcript has been read.

use rusqlite::params;

use super::rows::{Json, first};
use super::{Tx, View};
use crate::model::{Bookmark, ModelRequest, Party, TaskSeq, Usage};
use crate::{Result, SessionKey, Timestamp, limits, text};

/// How many of a party's latest tasks are searched for the one that a request served.
const RECENT_TASKS: usize = 50;

/// When a task was in its receiver's hands.
struct Span {
    task: TaskSeq,
    assignment: u32,
    delivered_at: Timestamp,
    ended_at: Option<Timestamp>,
}

impl View<'_> {
    pub fn bookmark(&self, key: &SessionKey) -> Result<Bookmark> {
        let sql = "SELECT bookmark FROM transcripts WHERE harness = ? AND session_id = ?";
        let stored = self.one(sql, params![key.harness, key.session_id], first)?;
        Ok(stored.map(|Json(bookmark)| bookmark).unwrap_or_default())
    }

    /// The oldest first.
    fn recent_spans(&self, party: &Party) -> Result<Vec<Span>> {
        const SPAN: &str = "task, number, coalesce(began_at, delivered_at) AS began, coalesce(lost_at, claimed_at) AS left_at";
        let sql = format!(
            "SELECT task, number, began, coalesce(left_at, ended_at) FROM (
                 SELECT * FROM (SELECT {SPAN} FROM assignments INDEXED BY assignments_by_party WHERE party = ?1 ORDER BY task DESC LIMIT ?2)
                 UNION SELECT {SPAN} FROM assignments INDEXED BY assignments_in_hand WHERE party = ?1 AND live AND receipt <> 'queued')
             CROSS JOIN tasks ON seq = task WHERE began IS NOT NULL AND kind = 'task' ORDER BY task"
        );
        self.all(&sql, params![party, RECENT_TASKS], |row| {
            let (task, assignment, delivered_at, ended_at) = row.try_into()?;
            Ok(Span { task, assignment, delivered_at, ended_at })
        })
    }
}

impl Tx<'_> {
    /// Counts the requests that lie between two bookmarks. If another reading came first, it does nothing.
    pub fn record_reading(
        &self,
        key: &SessionKey,
        [from, to]: [&Bookmark; 2],
        requests: &[ModelRequest],
    ) -> Result<()> {
        if self.bookmark(key)? != *from || self.session(key)?.is_none() {
            return Ok(());
        }
        let sql = "INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?)";
        self.run(sql, params![key.harness, key.session_id, Json(to)])?;
        self.record_requests(key, requests)
    }

    /// Adds each request to its session's usage, and to that of the oldest task that was in hand at its time.
    pub fn record_requests(&self, key: &SessionKey, requests: &[ModelRequest]) -> Result<()> {
        let Some(session) = self.session(key)?.filter(|_| !requests.is_empty()) else {
            return Ok(());
        };
        let model = requests.iter().rev().find_map(|request| request.model.as_deref());
        let sql = "UPDATE sessions SET usage = ?, model = coalesce(?, model) WHERE harness = ? AND session_id = ?";
        let values = params![
            sum(session.usage, requests).map(Json),
            model.map(|model| text::cut(model, limits::NAME_CHARS)),
            key.harness,
            key.session_id
        ];
        self.run(sql, values)?;
        let mut left: Vec<_> = requests.iter().collect();
        for span in self.recent_spans(&session.party())? {
            let served = left.extract_if(.., |request| {
                span.delivered_at <= request.at && span.ended_at.is_none_or(|end| request.at <= end)
            });
            self.charge(&span, &served.collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn charge(&self, span: &Span, requests: &[&ModelRequest]) -> Result<()> {
        if requests.is_empty() {
            return Ok(());
        }
        let sql =
            "SELECT usage FROM assignments WHERE task = ? AND number = ? AND usage IS NOT NULL";
        let so_far =
            self.one(sql, params![span.task, span.assignment], first)?.map(|Json(usage)| usage);
        let sql = "UPDATE assignments SET usage = ? WHERE task = ? AND number = ?";
        self.run(
            sql,
            params![sum(so_far, requests.iter().copied()).map(Json), span.task, span.assignment],
        )?;
        let added = sum(None, requests.iter().copied());
        added.map_or(Ok(()), |usage| self.charge_plan(&self.task(span.task)?, usage.tokens()))
    }
}

/// A service that reports no tokens shows as zeros, and that usage is unknown.
fn sum<'a>(
    so_far: Option<Usage>,
    more: impl IntoIterator<Item = &'a ModelRequest>,
) -> Option<Usage> {
    let mut total = so_far.unwrap_or_default();
    more.into_iter().for_each(|request| total += request.usage);
    (total.tokens() > 0).then_some(total)
}
