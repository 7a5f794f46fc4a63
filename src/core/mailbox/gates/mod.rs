//! The rules of gates. A report on a task with gates is a claim, and opens a round.
//!
//! The worker's `runs/` only gathers evidence and carries out stored steps. What follows from each
//! finding is decided here, in the transaction that stores it.

mod claims;
mod findings;
mod review_text;
mod reviews;

use rusqlite::params;

pub use findings::{Examined, GatePlace, NewCheckRun, NewWork, StepResult};

use super::rows::{Json, first};
use super::{Tx, View};
use crate::git::ObjectId;
use crate::model::{Actor, EventKind, Gates, Round, TaskRecord, TaskSeq, Terms};
use crate::{Error, MessageId, Result, limits, text};

impl View<'_> {
    /// The tasks whose gates the worker must move on, in the order of their reports.
    pub fn tasks_at_workers_gates(&self) -> Result<Vec<TaskSeq>> {
        self.all("SELECT task FROM rounds WHERE mover = 'worker' ORDER BY rowid", [], first)
    }

    /// `None` once it has been pruned.
    pub fn task_at(&self, seq: TaskSeq) -> Result<Option<TaskRecord>> {
        self.exists("SELECT 1 FROM tasks WHERE seq = ?", [seq])?.then(|| self.task(seq)).transpose()
    }

    /// The task that an id stands for: its own, or that of a review or a notice about it.
    pub fn subject_of(&self, id: &MessageId) -> Result<TaskRecord> {
        let record = self.task_behind(id)?;
        match &record.task.brief.review_of {
            Some(reviewed) => self.task(self.seq_of(reviewed)?),
            None => Ok(record),
        }
    }

    /// One of these commits that another task's gates have not passed, if that task has a check or a review that `terms` lack.
    pub fn unpassed_among(
        &self,
        commits: &[ObjectId],
        terms: &Terms,
    ) -> Result<Option<(MessageId, ObjectId)>> {
        let sql = "SELECT t.id, work_commit FROM json_each(?1) CROSS JOIN rounds ON work_commit = value CROSS JOIN tasks t ON t.seq = task
                   WHERE t.ending IS NOT 'completed' AND t.superseded_by IS NULL
                     AND (coalesce(gates ->> '$.terms.check', ?2) IS NOT ?2 OR (gates ->> '$.terms.review' IS NOT NULL AND ?3 IS NULL))";
        self.one(sql, params![Json(commits), terms.check, terms.review], |row| row.try_into())
    }

    pub fn operators_search_path(&self) -> Result<Option<String>> {
        self.one("SELECT search_path FROM operator_path", [], first)
    }

    pub(super) fn rounds_of(&self, task: TaskSeq) -> Result<Vec<Round>> {
        let sql = "SELECT round FROM rounds WHERE task = ? ORDER BY position";
        self.all(sql, [task], |row| row.get(0).map(|Json(round)| round))
    }
}

impl Tx<'_> {
    /// The checks that agents name get this PATH too.
    pub fn remember_operators_path(&self, search_path: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO operator_path VALUES (1, ?)", [search_path]).map(drop)
    }

    /// Stores a new round, or the latest one as it has become.
    fn store_round(&self, record: &mut TaskRecord, mut round: Round) -> Result<()> {
        let mover = match round.trouble() {
            Some(_) => Some("operator"),
            None => round.is_for_worker().then_some("worker"),
        };
        let files: Vec<_> = round.files_mut().map(|file| file.clone()).collect();
        let sql = "INSERT INTO rounds VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                   ON CONFLICT DO UPDATE SET mover = ?3, is_moving_its_branch = ?4, work_commit = ?5, files = ?6, round = ?7";
        let commit = round
            .work
            .as_ref()
            .filter(|work| work.commit != work.base)
            .and_then(|work| work.commit.as_ref());
        let is_moving = round.is_moving_its_branch();
        self.run(
            sql,
            params![
                record.task.seq,
                round.index,
                mover,
                is_moving,
                commit,
                Json(files),
                Json(&round)
            ],
        )?;
        record.rounds.truncate(round.index);
        record.rounds.push(round);
        self.touch(&record.assignment.pin.party);
        self.touch_gates();
        // A deadline waits while the branch is being moved.
        if record.task.brief.deadline.is_some() {
            self.set_timer();
        }
        Ok(())
    }

    fn record_gate(&self, kind: EventKind, record: &TaskRecord, detail: &str) -> Result<()> {
        self.record(kind, Actor::Worker, &record.delivery, text::cut(detail, limits::ERROR_CHARS))
    }
}

fn gates_of(record: &TaskRecord) -> Result<&Gates> {
    let id = &record.task.id;
    record
        .task
        .brief
        .gates
        .as_ref()
        .ok_or_else(|| Error::refused(format!("{id} has no gates. `courier send` takes them.")))
}
