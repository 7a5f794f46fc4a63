//! When a [closing line](crate::closing_line) counts, and what its receiver is told when it does not.
//!
//! A model that answers a person may write anything, so the line counts only in a woken turn: one
//! that a wake or a reminder began, and in which no person has spoken since.

use rusqlite::params;

use super::rows::first;
use super::{Outcome, Tx, View};
use crate::closing_line::LineFault;
use crate::model::{Caller, Contract, Identity, Party, TaskKind, TaskRecord};
use crate::wire::Status;
use crate::{MessageId, Result, SessionKey};

/// A closing line whose result is ready to be stored.
#[derive(Debug)]
pub struct Closing {
    /// An id, or a unique start of one.
    pub task: MessageId,
    pub outcome: Result<Outcome, LineFault>,
}

impl View<'_> {
    /// Whether a closing line of the session's could finish anything, or need a reminder.
    pub fn heeds_closing_line(&self, party: &Party) -> Result<bool> {
        Ok(self.contract_of(party)? == Contract::Compact
            && (self.has_open_mail(party)? || self.is_in_woken_turn(party)?))
    }

    pub fn is_in_woken_turn(&self, party: &Party) -> Result<bool> {
        let key = party.key();
        let sql = "SELECT 1 FROM sessions WHERE harness = ? AND session_id = ? AND in_woken_turn";
        self.exists(sql, params![key.harness, key.session_id])
    }

    /// Why a well-written line for this task would not count, if the party's turn ended now.
    pub(super) fn line_fault(&self, party: &Party, task: &MessageId) -> Result<Option<LineFault>> {
        if self.exists("SELECT 1 FROM tasks WHERE id = ? AND review_of IS NOT NULL", [task])? {
            return Ok(Some(LineFault::NeedsVerdict));
        }
        if !self.is_in_woken_turn(party)? {
            return Ok(Some(LineFault::PersonsTurn));
        }
        let sql = "SELECT id FROM assignments INDEXED BY assignments_in_hand CROSS JOIN tasks ON seq = task
                   WHERE party = ? AND live AND receipt <> 'queued' AND claimed_at IS NULL AND kind = 'task' AND id <> ? LIMIT 1";
        let other: Option<MessageId> = self.one(sql, params![party, task], first)?;
        let has_asked = "SELECT 1 FROM tasks INDEXED BY tasks_open_by_sender
                         WHERE sender = ? AND ending IS NULL AND kind = 'task' AND reply_to = ?";
        Ok(match other {
            Some(_) => Some(LineFault::SeveralTasks),
            None => {
                self.exists(has_asked, params![party, task])?.then_some(LineFault::QuestionOpen)
            }
        })
    }

    /// The task, if it has been given to the party.
    fn given_task(&self, party: &Party, id: &MessageId) -> Result<Option<TaskRecord>> {
        Ok(self.find_task(id)?.filter(|record| {
            record.assignment.pin.party == *party
                && record.task.brief.kind == TaskKind::Task
                && record.was_given()
        }))
    }
}

impl Tx<'_> {
    pub fn set_woken_turn(&self, key: &SessionKey, is_woken: bool) -> Result<()> {
        let sql = "UPDATE sessions SET in_woken_turn = ?1 WHERE harness = ?2 AND session_id = ?3 AND in_woken_turn <> ?1";
        self.run(sql, params![is_woken, key.harness, key.session_id]).map(drop)
    }

    /// Stores the result of a line that counts, and returns its task. Otherwise the session is reminded.
    pub fn close_by_line(&self, party: &Party, closing: Closing) -> Result<Option<Status>> {
        // The host's own hook has said whose turn this was.
        let receiver = Caller { party: party.clone(), identity: Identity::Verified };
        let id = self.resolve_message(&closing.task).unwrap_or_else(|_| closing.task.clone());
        if self.lost_by(party, &id)?.is_some() {
            let late = closing.outcome.ok().filter(|_| self.is_in_woken_turn(party) == Ok(true));
            return late
                .map(|outcome| self.finish(&receiver, &id, outcome))
                .transpose()
                .map(|_| None);
        }
        // For a task that has its result, the model has used the tool as well, or copied an earlier line.
        let Some(record) = self.given_task(party, &id)?.filter(TaskRecord::takes_a_report) else {
            return self.refuse_line(party, LineFault::UnknownTask).map(|()| None);
        };
        // Its report is at the gates, so the model has used the tool as well.
        if record.open_round().is_some() {
            return Ok(None);
        }
        match self.line_fault(party, &record.task.id)?.map_or(closing.outcome, Err) {
            Ok(outcome) => self.finish(&receiver, &id, outcome).map(Some),
            Err(fault) => self.refuse_line(party, fault).map(|()| None),
        }
    }

    /// Each task in hand is reminded of this way once, so that a model which keeps to its mistake is not woken for ever.
    fn refuse_line(&self, party: &Party, fault: LineFault) -> Result<()> {
        let sql =
            "UPDATE assignments SET line_refused = 1 WHERE task = ? AND live AND NOT line_refused";
        for task in self.tasks_in_hand(party)? {
            if self.run(sql, [task])? > 0 {
                self.remind(&self.task(task)?, Some(fault))?;
            }
        }
        Ok(())
    }
}
