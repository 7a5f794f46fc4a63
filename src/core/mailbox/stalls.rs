//! Tasks that nobody is working on. The receiver is reminded once, and then the sender is told.
//! Nothing is ever completed on a receiver's behalf.

use rusqlite::params;

use super::rows::{Json, first};
use super::{Tx, View};
use crate::model::{
    Actor, Cure, Delivery, EventKind, HoldReason, Kind, MessageState, NoticeKind, Party, Receipt,
    Reminder, Signal, Stage, StallCause, StateCause, TaskSeq, Wake, WakeOptions, WakeState,
};
use crate::{MessageId, Result, Timestamp};

/// The tasks for the party ?1 whose wake waits for its hold to pass, and that have no stall.
const HELD_AND_NOT_STALLED: &str = "deliveries INDEXED BY deliveries_by_recipient
    WHERE recipient = ?1 AND standing = 'waiting' AND kind = 'task'
      AND NOT EXISTS (SELECT 1 FROM stalls WHERE task = deliveries.task)";

impl View<'_> {
    /// The parties that were reminded of a task whose sender has not been told since.
    pub fn reminded_parties(&self) -> Result<Vec<Party>> {
        let sql = "SELECT DISTINCT party FROM assignments INDEXED BY assignments_reminded WHERE live AND reminder = 'sent'";
        self.all(sql, [], first)
    }

    /// Why, and since when, the wake is held of the party's oldest task that has not stalled for it.
    pub fn unreported_hold(&self, party: &Party) -> Result<Option<(HoldReason, Timestamp)>> {
        let sql = format!("SELECT seq FROM {HELD_AND_NOT_STALLED} LIMIT 1");
        let Some(seq) = self.one(&sql, [party], first)? else { return Ok(None) };
        let delivery = self.delivery(seq)?;
        Ok(delivery.hold_reason().zip(delivery.wake.map(|wake| wake.updated_at)))
    }

    /// The open tasks whose results the party will be given, oldest first.
    pub(super) fn awaited_by(&self, party: &Party) -> Result<Vec<TaskSeq>> {
        let sql = "SELECT seq FROM tasks INDEXED BY tasks_open_by_sender WHERE sender = ? AND ending IS NULL AND kind = 'task'
                   AND review_of IS NULL AND step IS NULL";
        self.all(sql, [party], first)
    }

    /// The tasks that the party has been given and has not finished, oldest first.
    pub(super) fn tasks_in_hand(&self, party: &Party) -> Result<Vec<TaskSeq>> {
        let sql = "SELECT task FROM assignments INDEXED BY assignments_in_hand CROSS JOIN tasks ON seq = task
                   WHERE party = ? AND live AND receipt <> 'queued' AND claimed_at IS NULL AND kind = 'task' ORDER BY task";
        self.all(sql, [party], first)
    }

    /// A party may rest from a task while it waits for something that it has sent since, or is to be
    /// woken for a result. What it sent before is no excuse: two agents would then wait for each other.
    fn has_reason_to_rest(&self, party: &Party, task: TaskSeq) -> Result<bool> {
        let awaits_a_task = "SELECT 1 FROM tasks INDEXED BY tasks_open_by_sender
                             WHERE sender = ? AND ending IS NULL AND kind = 'task' AND seq > ? AND review_of IS NULL";
        let has_unread_result = "SELECT 1 FROM deliveries WHERE recipient = ? AND fetch_order = 0 AND kind IN ('result', 'plan') AND wake IS NOT NULL";
        Ok(self.exists(awaits_a_task, params![party, task])?
            || self.exists(has_unread_result, [party])?)
    }
}

impl Tx<'_> {
    /// The party's turn has ended: it is reminded of each task in hand, or the task stalls if it was reminded before.
    pub(super) fn follow_up_on_stop(&self, party: &Party) -> Result<()> {
        for seq in self.tasks_in_hand(party)? {
            if self.has_reason_to_rest(party, seq)? {
                continue;
            }
            let mut record = self.task(seq)?;
            if record.assignment.reminder == Reminder::NotSent {
                self.remind(&record, None)?;
            } else if !self.has_unread_reminder(&record.task.id)? {
                self.stall(&mut record.delivery, StallCause::StoppedAfterReminder)?;
            }
        }
        Ok(())
    }

    /// For a party whose excuse to rest has been taken away unread. No hook will come to prompt a follow-up.
    pub(super) fn follow_up_if_at_rest(&self, party: &Party) -> Result<()> {
        let session = self.session(&party.key())?.filter(|session| session.online);
        match session.map(|session| (session.last_signal(), session.state.cause)) {
            Some((Some(Signal::Started), _)) => Ok(()),
            Some((_, StateCause::AtRest)) => self.follow_up_on_stop(party),
            _ => Ok(()),
        }
    }

    /// Has the receiver go on with a task that it has in hand. Its reminder brings a wake, and if
    /// that brings no result either, the task stalls again.
    pub(super) fn take_up(&self, task: TaskSeq) -> Result<()> {
        let record = self.task(task)?;
        self.cure(&record.delivery, Cure::Moved)?;
        self.remind(&record, None)
    }

    pub(super) fn take_up_all(&self, party: &Party) -> Result<()> {
        self.tasks_in_hand(party)?.into_iter().try_for_each(|task| self.take_up(task))
    }

    /// For a session that has been opened again: it takes up the tasks that it had left. With no ACK,
    /// nothing shows that it ever began one, so that is taken up even if it has not stalled.
    pub(super) fn take_up_after_return(&self, party: &Party) -> Result<()> {
        for task in self.tasks_in_hand(party)? {
            let record = self.task(task)?;
            let was_left = record.assignment.stalls.iter().any(|cause| cause.ends_at_a_return());
            let lacks_ack = record.state() == MessageState::Delivered;
            if record.delivery.stage == Stage::InHand && (was_left || lacks_ack) {
                self.take_up(task)?;
            }
        }
        Ok(())
    }

    /// A session whose model cannot answer must not be woken to be reminded.
    pub(super) fn withdraw_reminders(&self, party: &Party) -> Result<()> {
        for task in self.tasks_in_hand(party)? {
            self.withdraw_notices(&self.task(task)?.task.id, &[NoticeKind::Reminder])?;
            self.set_reminder(task, Reminder::NotSent)?;
        }
        Ok(())
    }

    /// The party was reminded some time ago and is not working. Kimi fires no second Stop to say so.
    pub fn give_up_on(&self, party: &Party) -> Result<()> {
        let sql = "SELECT task FROM assignments INDEXED BY assignments_reminded WHERE party = ? AND live AND reminder = 'sent'";
        for seq in self.all(sql, [party], first)? {
            self.set_reminder(seq, Reminder::FollowedUp)?;
            if !self.has_reason_to_rest(party, seq)? {
                self.stall(&mut self.task(seq)?.delivery, StallCause::QuietAfterReminder)?;
            }
        }
        Ok(())
    }

    /// Stalls the tasks that the party has in hand, and those that were to wait for its next turn.
    /// A task that still awaits its wake is skipped: holding that wake will stall it.
    pub fn stall_tasks_of(&self, party: &Party, cause: StallCause) -> Result<()> {
        let sql = "SELECT task FROM deliveries WHERE recipient = ? AND fetch_order = 1
                     AND coalesce(wake ->> 'state' = 'not_needed', 1)";
        let unwoken: Vec<TaskSeq> = self.all(sql, [party], first)?;
        for seq in unwoken.into_iter().chain(self.tasks_in_hand(party)?) {
            self.stall(&mut self.task(seq)?.delivery, cause)?;
        }
        Ok(())
    }

    /// Stalls the party's tasks whose wake is held for this reason, which has lasted too long.
    pub fn stall_held_tasks(&self, party: &Party, reason: HoldReason) -> Result<()> {
        for seq in self.all(&format!("SELECT seq FROM {HELD_AND_NOT_STALLED}"), [party], first)? {
            let mut delivery = self.delivery(seq)?;
            if delivery.hold_reason() == Some(reason) {
                self.stall(&mut delivery, StallCause::WakeHeld(reason))?;
            }
        }
        Ok(())
    }

    /// Stalls each task whose receiver has gone, and that says nothing of it. An older release lost
    /// that stall when a question about the task was answered.
    pub(super) fn stall_stranded_tasks(&self) -> Result<()> {
        let sql = "SELECT a.task FROM assignments a INDEXED BY assignments_in_hand WHERE a.live AND a.receipt <> 'queued'
                   AND a.party IN (SELECT harness || '/' || session_id FROM sessions WHERE NOT online)
                   AND NOT EXISTS (SELECT 1 FROM stalls WHERE task = a.task)";
        for seq in self.all(sql, [], first)? {
            self.stall(&mut self.task(seq)?.delivery, StallCause::SessionClosed)?;
        }
        Ok(())
    }

    /// Adds a cause to the stall of the delivery's task. Only the first cause is told to its sender.
    /// A note, a notice, a task at a gate or an ended task cannot stall.
    pub(super) fn stall(&self, delivery: &mut Delivery, cause: StallCause) -> Result<()> {
        let can_stall =
            delivery.kind == Kind::Task && !matches!(delivery.stage, Stage::Closed | Stage::AtGate);
        let Some(task) = delivery.task.filter(|_| can_stall) else { return Ok(()) };
        let was_moving = self.stalls_of(task)?.is_empty();
        let sql = "INSERT OR IGNORE INTO stalls VALUES (?, ?, ?)";
        self.run(sql, params![task, Json(cause), self.now])?;
        if !was_moving {
            return Ok(());
        }
        // A Status shows a stall, and how long it has lasted, as a part of the wake.
        if delivery.wake_standing().is_none() {
            let unneeded = || Wake {
                state: WakeState::NotNeeded,
                ..Wake::requested(None, WakeOptions::with_priority(false), self.now)
            };
            delivery.wake.get_or_insert_with(unneeded).updated_at = self.now;
        }
        self.save(delivery)?;
        self.undo_dismissal_of(&delivery.recipient, task)?;
        self.report_stall(task, cause)
    }

    /// Removes the causes that `cure` ends. If it ends only the one that the sender was told of, the sender is told of the next.
    pub(super) fn cure(&self, delivery: &Delivery, cure: Cure) -> Result<()> {
        let Some(task) = delivery.task else { return Ok(()) };
        let causes = self.stalls_of(task)?;
        let (cured, left): (Vec<_>, Vec<StallCause>) =
            causes.iter().partition(|cause| cause.is_cured_by(cure));
        if cured.is_empty() {
            return Ok(());
        }
        for cause in cured {
            self.run(
                "DELETE FROM stalls WHERE task = ? AND cause = ?",
                params![task, Json(cause)],
            )?;
        }
        self.save(delivery)?;
        if left.first() == causes.first() {
            return Ok(());
        }
        self.withdraw_notices(&delivery.message, &[NoticeKind::Stall])?;
        left.first().map_or(Ok(()), |&cause| self.report_stall(task, cause))
    }

    fn report_stall(&self, task: TaskSeq, cause: StallCause) -> Result<()> {
        let record = self.task(task)?;
        // Before its delivery, the event of the wake that failed says it all.
        if record.assignment.receipt != Receipt::Queued {
            self.record(EventKind::Stalled, Actor::Worker, &record.delivery, &cause.to_string())?;
        }
        // A question may be answered, after which the reminder's timer must still be running.
        let awaits_answer = cause == StallCause::Question || cause.is_dialog();
        if record.assignment.reminder == Reminder::Sent && !awaits_answer {
            self.set_reminder(task, Reminder::FollowedUp)?;
        }
        self.tell_of_stall(&record, cause)
    }

    pub(super) fn set_reminder(&self, task: TaskSeq, reminder: Reminder) -> Result<()> {
        let sql = "UPDATE assignments SET reminder = ? WHERE task = ? AND live";
        self.run(sql, params![reminder, task]).map(drop)
    }

    fn has_unread_reminder(&self, task: &MessageId) -> Result<bool> {
        let unread = self.unread_notices_about(task)?;
        Ok(unread.iter().any(|record| record.notice.kind == NoticeKind::Reminder))
    }
}
