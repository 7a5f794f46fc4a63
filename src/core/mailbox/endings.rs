//! How a task ends, with or without its receiver, and what follows from that.

use rusqlite::params;

use super::rows::first;
use super::{Tx, View};
use crate::model::{
    Actor, Cure, End, Ending, NoticeKind, Party, Round, Stage, Task, TaskKind, TaskRecord, TaskSeq,
    TaskState,
};
use crate::{MessageId, Result, Timestamp};

/// How a task is about to end.
#[derive(Clone, Debug)]
pub(super) struct Conclusion {
    pub ending: Ending,
    pub reason: Option<String>,
    pub superseded_by: Option<MessageId>,
}

impl Conclusion {
    /// By its receiver's own report, which needs no reason.
    pub fn reported(ending: Ending) -> Self {
        Self { ending, reason: None, superseded_by: None }
    }

    pub fn because(ending: Ending, reason: impl Into<String>) -> Self {
        Self { ending, reason: Some(reason.into()), superseded_by: None }
    }
}

impl View<'_> {
    /// When the next task passes its deadline.
    pub fn next_deadline(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT deadline FROM tasks WHERE deadline IS NOT NULL AND ending IS NULL
                   AND seq NOT IN (SELECT task FROM rounds WHERE is_moving_its_branch) ORDER BY deadline LIMIT 1";
        self.one(sql, [], first)
    }

    /// When the next unread notice expires.
    pub fn next_notice_expiry(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT min(expires_at) FROM notices WHERE expires_at IS NOT NULL AND closed_at IS NULL";
        Ok(self.one(sql, [], first)?.flatten())
    }
}

impl Tx<'_> {
    /// Expires every task whose deadline has passed.
    pub fn expire_tasks(&self) -> Result<()> {
        let sql = "SELECT seq FROM tasks WHERE deadline <= ? AND ending IS NULL";
        self.all(sql, [self.now], first)?.into_iter().try_for_each(|seq| self.expire_task(seq))
    }

    pub(super) fn expire_task(&self, seq: TaskSeq) -> Result<()> {
        let mut record = self.task(seq)?;
        // An earlier one's expiry may have failed it already.
        if record.task.state.is_open()
            && !record.open_round().is_some_and(Round::is_moving_its_branch)
        {
            let expiry = Conclusion::because(Ending::Expired, "its deadline passed");
            self.end_early(&mut record, expiry, Actor::Worker)?;
        }
        Ok(())
    }

    /// Ends an open task that has no report. Returns whether its receiver may have seen it.
    /// That receiver is told to stop, unless it has done its part and the task is at a gate.
    pub(super) fn end_early(
        &self,
        record: &mut TaskRecord,
        conclusion: Conclusion,
        actor: Actor,
    ) -> Result<bool> {
        let seen = record.may_be_known();
        let has_reported = record.open_round().is_some();
        self.conclude(record, conclusion, actor)?;
        if seen && !has_reported {
            self.tell_to_stop(record)?;
        }
        Ok(seen || record.losses.iter().any(|loss| loss.folder.is_some()))
    }

    /// Ends a task, and then each task that can no longer follow it.
    pub(super) fn conclude(
        &self,
        record: &mut TaskRecord,
        conclusion: Conclusion,
        actor: Actor,
    ) -> Result<()> {
        self.conclude_one(record, conclusion, actor)?;
        // A list, not recursion: a chain of tasks can be as long as its sender likes.
        let mut doomed = self.release_followers(record)?;
        while let Some((seq, failure)) = doomed.pop() {
            let mut follower = self.task(seq)?;
            if follower.task.state.is_open() {
                self.conclude_one(&mut follower, failure, Actor::Worker)?;
                doomed.extend(self.release_followers(&follower)?);
            }
        }
        self.pass_turn(record)?;
        self.free_member(record)?;
        self.end_step(record)
    }

    fn conclude_one(
        &self,
        record: &mut TaskRecord,
        conclusion: Conclusion,
        actor: Actor,
    ) -> Result<()> {
        self.abandon_round(record)?;
        self.store_end(record, &conclusion, self.now)?;
        let Conclusion { ending, reason, superseded_by } = conclusion;
        let Task { id, brief, .. } = &record.task;
        self.withdraw_notices(id, &[NoticeKind::Stall, NoticeKind::Reminder, NoticeKind::Recap])?;
        let identity = record.assignment.identity().map(|identity| identity.as_str());
        let detail = reason.as_deref().or(identity).unwrap_or_default();
        self.record(ending.event(), actor, &record.delivery, detail)?;
        self.close_question(record)?;
        // A sender needs no word of its own cancel, and a resend tells of itself.
        let is_own_cancel =
            ending == Ending::Cancelled && actor == Actor::Party(&brief.sender.party);
        let is_asked_for =
            brief.kind == TaskKind::Task && brief.review_of.is_none() && brief.step.is_none();
        let is_news = is_asked_for && !is_own_cancel && superseded_by.is_none();
        self.release_batch(record)?;
        if is_news { self.tell_of_end(record) } else { Ok(()) }
    }

    /// Ends the task, its assignment and its delivery, and tells nobody.
    pub(super) fn store_end(
        &self,
        record: &mut TaskRecord,
        conclusion: &Conclusion,
        at: Timestamp,
    ) -> Result<()> {
        let Conclusion { ending, reason, superseded_by } = conclusion.clone();
        let task = &mut record.task;
        let sql = "UPDATE tasks SET ending = ?, ended_at = ?, end_reason = ?, superseded_by = ? WHERE seq = ?";
        self.run(sql, params![ending, at, reason, superseded_by, task.seq])?;
        self.run("UPDATE assignments SET live = 0 WHERE task = ? AND live", [task.seq])?;
        if matches!(ending, Ending::Failed | Ending::Expired) {
            self.run("INSERT INTO failures VALUES (?)", [task.seq])?;
        }
        let waited_for = task.state.withheld_for();
        task.state = TaskState::Ended(End { ending, at, reason, superseded_by, waited_for });
        record.assignment.stalls.clear();
        self.settle(&mut record.delivery, Stage::Closed)
    }

    /// The task has ended or been replied to. If it was the last open question to the operator about
    /// another task, that one no longer stalls on it.
    pub(super) fn close_question(&self, question: &TaskRecord) -> Result<()> {
        let brief = &question.task.brief;
        let is_for_operator = question.assignment.pin.party == Party::Operator;
        let Some(subject) = brief.reply_to.as_ref().filter(|_| is_for_operator) else {
            return Ok(());
        };
        self.touch(&brief.sender.party);
        let has_another = "SELECT 1 FROM tasks INDEXED BY tasks_open_by_thread CROSS JOIN assignments ON task = seq
                           WHERE thread = ? AND ending IS NULL AND reply_to = ? AND kind = 'task' AND live AND party = ? AND seq <> ?";
        if self.exists(
            has_another,
            params![brief.thread, subject, Party::Operator, question.task.seq],
        )? {
            return Ok(());
        }
        self.find_task(subject)?.map_or(Ok(()), |it| self.cure(&it.delivery, Cure::Answered))
    }
}
