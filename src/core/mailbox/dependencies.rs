//! `after`: a task that waits until others have completed. Tasks that are to land also take turns with one
//! receiver, since the work of each would otherwise land with the other's.

use rusqlite::params;

use super::endings::Conclusion;
use super::rows::first;
use super::{Tx, View};
use crate::model::{
    Actor, Departure, Ending, HoldReason, Stage, StallCause, TaskRecord, TaskSeq, TaskState,
    WaitsFor,
};
use crate::wire::{Input, Message};
use crate::{MessageId, Result};

/// The open tasks that come after the task whose seq is given.
const FOLLOWERS: &str =
    "dependencies CROSS JOIN tasks ON seq = follower WHERE earlier = ? AND ending IS NULL";

/// The open tasks that are to land, of the party that is given.
const TO_LAND: &str =
    "assignments INDEXED BY assignments_live_by_party CROSS JOIN tasks ON seq = task
                       WHERE live AND party = ? AND gates ->> '$.terms.land' IS NOT NULL";

impl View<'_> {
    /// The open tasks that come after this message.
    pub fn followers_of(&self, id: &MessageId) -> Result<Vec<MessageId>> {
        self.all(&format!("SELECT id FROM {FOLLOWERS}"), [self.find_seq(id)?], first)
    }

    /// Gives a task the results that it waited for.
    pub(super) fn with_inputs(&self, mut message: Message) -> Result<Message> {
        for id in &message.after {
            let earlier = self.status(id)?.message;
            message.inputs.push(Input {
                id: earlier.id,
                result: earlier.result,
                attachments: earlier.result_attachments,
                truncated: false,
            });
        }
        Ok(message)
    }

    /// For a task that is to land: another such that its receiver has been given.
    fn landing_ahead_of(&self, record: &TaskRecord) -> Result<Option<MessageId>> {
        if !record.task.brief.is_to_land() || record.task.is_pooled {
            return Ok(None);
        }
        let sql = format!(
            "SELECT id FROM {TO_LAND} AND coalesce(waits_for, 'preparation') IN ('preparation', 'unprepared') AND seq <> ?"
        );
        self.one(&sql, params![record.assignment.pin.party, record.task.seq], first)
    }

    fn ending_of(&self, id: &MessageId) -> Result<Option<Ending>> {
        Ok(self.one("SELECT ending FROM tasks WHERE id = ?", [id], first)?.flatten())
    }
}

impl Tx<'_> {
    pub(super) fn depend(&self, follower: TaskSeq, after: &[MessageId]) -> Result<()> {
        for id in after {
            let sql = "INSERT OR IGNORE INTO dependencies VALUES (?, ?)";
            self.run(sql, params![self.seq_of(id)?, follower])?;
        }
        Ok(())
    }

    /// Lets the receiver have the task if all that it follows has completed. Otherwise it waits, or fails.
    pub(super) fn admit(&self, seq: TaskSeq) -> Result<()> {
        let mut record = self.task(seq)?;
        let mut open = Vec::new();
        for id in record.task.brief.after.clone() {
            match self.ending_of(&id)? {
                None => open.push(id.short().to_owned()),
                Some(Ending::Completed) => {}
                Some(ending) => {
                    return self.conclude(&mut record, never_started(&id, ending), Actor::Worker);
                }
            }
        }
        let detail = match (open.is_empty(), self.landing_ahead_of(&record)?) {
            (true, None) if self.is_paused(&record.task.brief)? => {
                return self.withhold(&mut record, WaitsFor::Pause, "its plan is paused");
            }
            (true, None) if record.is_unassigned() => return self.queue_for_member(&mut record),
            (true, None) => return self.release(record),
            (true, Some(ahead)) => format!("its receiver has {} to land first", ahead.short()),
            (false, _) => format!("it comes after {}", open.join(", ")),
        };
        self.withhold(&mut record, WaitsFor::Dependencies, &detail)
    }

    /// Keeps the task from its receiver, and holds its wake if it has one.
    pub(super) fn withhold(
        &self,
        record: &mut TaskRecord,
        cause: WaitsFor,
        detail: &str,
    ) -> Result<()> {
        self.set_waiting(record, Some(cause))?;
        match record.delivery.wake_standing() {
            Some(_) => self.hold(&mut record.delivery, cause.into(), detail),
            None => Ok(()),
        }
    }

    /// Moves on the tasks that follow one which has ended. Returns those that must fail, and why.
    pub(super) fn release_followers(
        &self,
        ended: &TaskRecord,
    ) -> Result<Vec<(TaskSeq, Conclusion)>> {
        let task = &ended.task;
        let followers: Vec<(TaskSeq, Option<WaitsFor>)> =
            self.all(&format!("SELECT seq, waits_for FROM {FOLLOWERS}"), [task.seq], |row| {
                row.try_into()
            })?;
        let mut doomed = Vec::new();
        for (seq, waits_for) in followers {
            match task.state.end().map(|end| end.ending) {
                Some(Ending::Completed) if waits_for == Some(WaitsFor::HopLimit) => {}
                Some(Ending::Completed) | None => self.admit(seq)?,
                Some(ending) => doomed.push((seq, never_started(&task.id, ending))),
            }
        }
        Ok(doomed)
    }

    /// If the task that has ended was to land, its receiver gets the oldest such that is ready.
    pub(super) fn pass_turn(&self, ended: &TaskRecord) -> Result<()> {
        let sql = format!(
            "SELECT seq FROM {TO_LAND} AND waits_for = 'dependencies' AND NOT EXISTS (
                 SELECT 1 FROM dependencies CROSS JOIN tasks t ON t.seq = earlier WHERE follower = task AND t.ending IS NOT 'completed')
             ORDER BY task LIMIT 1"
        );
        let next = (ended.task.brief.is_to_land() && !ended.is_unassigned())
            .then(|| self.one(&sql, [&ended.assignment.pin.party], first));
        next.transpose()?.flatten().map_or(Ok(()), |seq| self.admit(seq))
    }

    /// Makes the tasks that waited for `old` wait for `new`.
    pub(super) fn pass_followers(&self, old: &MessageId, new: &MessageId) -> Result<()> {
        let seqs = [self.seq_of(old)?, self.seq_of(new)?];
        let sql = "UPDATE tasks SET after = replace(after, ?, ?) WHERE seq IN (SELECT follower FROM dependencies WHERE earlier = ?)";
        self.run(sql, params![old, new, seqs[0]])?;
        self.run("UPDATE dependencies SET earlier = ?2 WHERE earlier = ?1", seqs).map(drop)
    }

    pub(super) fn release(&self, mut record: TaskRecord) -> Result<()> {
        self.set_waiting(&mut record, None)?;
        if record.assignment.pin.party.is_remote() {
            let has_left = record.departure.as_ref().is_some_and(Departure::is_under_way);
            return if has_left { Ok(()) } else { self.depart(&mut record) };
        }
        let delivery = &mut record.delivery;
        if let Some(reason) = delivery.hold_reason().filter(|reason| reason.defers()) {
            let is_follower = reason == HoldReason::Dependency;
            self.wake_again(
                delivery,
                if is_follower { "the tasks before it have completed" } else { "it is due" },
            )?;
        } else if delivery.wake_standing().is_none() && self.has_gone(&delivery.recipient)? {
            // It was to wait for the next turn, and no wake will find out that none is coming.
            self.stall(delivery, StallCause::SessionClosed)?;
        }
        Ok(())
    }

    fn set_waiting(&self, record: &mut TaskRecord, cause: Option<WaitsFor>) -> Result<()> {
        self.run("UPDATE tasks SET waits_for = ? WHERE seq = ?", params![cause, record.task.seq])?;
        record.task.state = cause.map_or(TaskState::Assigned, TaskState::Waiting);
        record.delivery.stage = if cause.is_some() { Stage::Withheld } else { Stage::Due };
        self.save(&record.delivery)
    }
}

fn never_started(earlier: &MessageId, ending: Ending) -> Conclusion {
    let reason = format!("it never started: it came after {earlier}, which ended as {ending}");
    Conclusion::because(Ending::Failed, reason)
}
