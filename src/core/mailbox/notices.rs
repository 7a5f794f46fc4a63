//! Writing and closing notices. They travel in deliveries as tasks do, and so share their wakes and holds.

use rusqlite::params;

use super::deliveries::Carrying;
use super::rows::{Json, first};
use super::{Tx, View};
use crate::closing_line::LineFault;
use crate::model::{
    Actor, Contract, Delivery, EventKind, Identity, Kind, Notice, NoticeKind, NoticeOutcome,
    NoticeRecord, Party, Reminder, Stage, StallCause, TaskRecord, WakeOptions,
};
use crate::wake::{RECEIVE_TOOL, RESULT_TOOL};
use crate::{MessageId, Result, Timestamp, briefing};

impl View<'_> {
    /// The ids of the reader's unread result and stall notices about the task.
    pub fn unread_news(&self, reader: &Party, task: &MessageId) -> Result<Vec<MessageId>> {
        let sql = "SELECT id FROM notices CROSS JOIN deliveries ON seq = delivery
                   WHERE about = ? AND closed_at IS NULL AND recipient = ? AND kind IN ('result', 'stall')";
        self.all(sql, params![task, reader], first)
    }

    pub(super) fn unread_notices_about(&self, task: &MessageId) -> Result<Vec<NoticeRecord>> {
        let sql = "SELECT delivery FROM notices WHERE about = ? AND closed_at IS NULL";
        self.all(sql, [task], first)?.into_iter().map(|seq| self.notice(seq)).collect()
    }

    pub(super) fn unread_notices_to(&self, party: &Party) -> Result<Vec<NoticeRecord>> {
        let sql = "SELECT seq FROM deliveries WHERE recipient = ? AND fetch_order = 0 ORDER BY seq";
        self.all(sql, [party], first)?.into_iter().map(|seq| self.notice(seq)).collect()
    }

    /// Whether the party is a session that has closed, or whose host has ended.
    pub(super) fn has_gone(&self, party: &Party) -> Result<bool> {
        let Some(session) = party.session() else { return Ok(false) };
        let sql = "SELECT 1 FROM sessions WHERE harness = ? AND session_id = ? AND NOT online";
        self.exists(sql, params![session.harness, session.session_id])
    }
}

impl Tx<'_> {
    /// The reader has seen the task's Status, so it needs no notice that says the same.
    pub fn mark_read(&self, reader: &Party, task: &MessageId) -> Result<()> {
        for NoticeRecord { notice, mut delivery } in self.unread_notices_about(task)? {
            if notice.kind.is_news() && delivery.recipient == *reader {
                self.close_notice(&mut delivery, NoticeOutcome::Withdrawn)?;
            }
        }
        Ok(())
    }

    /// Takes back the task's unread notices of these kinds, which events have outdated.
    pub(super) fn withdraw_notices(&self, task: &MessageId, kinds: &[NoticeKind]) -> Result<()> {
        for NoticeRecord { notice, mut delivery } in self.unread_notices_about(task)? {
            if kinds.contains(&notice.kind) {
                self.close_notice(&mut delivery, NoticeOutcome::Withdrawn)?;
            }
        }
        Ok(())
    }

    pub(super) fn close_notice(
        &self,
        delivery: &mut Delivery,
        outcome: NoticeOutcome,
    ) -> Result<()> {
        let sql = "UPDATE notices SET state = ?, closed_at = ? WHERE delivery = ?";
        self.run(sql, params![outcome, self.now, delivery.seq])?;
        self.settle(delivery, Stage::Closed)
    }

    /// Closes a notice that its recipient was owed and now will not get.
    pub(super) fn drop_unread(
        &self,
        delivery: &mut Delivery,
        outcome: NoticeOutcome,
        actor: Actor,
    ) -> Result<()> {
        self.close_notice(delivery, outcome)?;
        let event = if outcome == NoticeOutcome::Expired {
            EventKind::Expired
        } else {
            EventKind::Cancelled
        };
        let detail =
            format!("the {} notice for {} was not read", delivery.kind, delivery.recipient);
        self.record(event, actor, delivery, &detail)?;
        self.follow_up_if_at_rest(&delivery.recipient)
    }

    /// Drops the agents' unread notices whose [`Notice::LIFE`] was over by that time.
    pub fn expire_notices(&self, due_by: Timestamp) -> Result<()> {
        let sql = "SELECT delivery FROM notices WHERE expires_at <= ? AND closed_at IS NULL";
        for seq in self.all(sql, [due_by], first)? {
            let mut delivery = self.delivery(seq)?;
            // Following up on an earlier one may have withdrawn it.
            if delivery.stage != Stage::Closed {
                self.drop_unread(&mut delivery, NoticeOutcome::Expired, Actor::Worker)?;
            }
        }
        Ok(())
    }

    /// Withdraws the reminders and the notices to stop of a session that has gone.
    pub(super) fn drop_receivers_notices(&self, party: &Party) -> Result<()> {
        for NoticeRecord { notice, mut delivery } in self.unread_notices_to(party)? {
            if notice.kind.is_for_receiver() {
                self.close_notice(&mut delivery, NoticeOutcome::Withdrawn)?;
            }
        }
        Ok(())
    }

    /// The same for every session that has gone, since an older release left such notices open.
    pub(super) fn drop_lapsed_notices(&self) -> Result<()> {
        let sql = "SELECT DISTINCT recipient FROM notices CROSS JOIN deliveries ON seq = delivery
                   WHERE expires_at IS NOT NULL AND closed_at IS NULL AND kind IN ('reminder', 'cancellation')";
        for party in self.all(sql, [], first)? {
            if self.has_gone(&party)? {
                self.drop_receivers_notices(&party)?;
            }
        }
        Ok(())
    }

    /// Gives the sender the result, or the reason that there is none.
    pub(super) fn tell_of_end(&self, record: &TaskRecord) -> Result<()> {
        let result = record.assignment.report.as_ref().map(|report| report.text.as_str());
        let reason = record.task.state.end().and_then(|end| end.reason.as_deref());
        self.notify(NoticeKind::Result, record, result.or(reason).unwrap_or_default())
    }

    pub(super) fn tell_of_stall(&self, record: &TaskRecord, cause: StallCause) -> Result<()> {
        // A plan's starter is woken only at its end, and a pool gets over the loss of a member by itself.
        if record.task.brief.step.is_some() || (record.task.is_pooled && cause.is_loss()) {
            return Ok(());
        }
        // This is another machine's hold, and a wake would carry on the circle that it has stopped.
        if matches!(cause, StallCause::WakeHeld(hold) if hold.is_a_limit()) {
            return Ok(());
        }
        let text = format!(
            "Your task {} to `{}` has stalled: {cause}. It stays open. Wait, cancel it, resend it to another session, or tell the user.",
            record.task.id, record.task.target
        );
        let has_read_it = "SELECT 1 FROM notices INDEXED BY notices_of_open_tasks WHERE about = ?
            AND about_state IN ('queued', 'delivered', 'acknowledged') AND state = 'delivered' AND body = ?";
        if cause.recurs() && self.exists(has_read_it, params![record.task.id, text])? {
            return Ok(());
        }
        self.notify(NoticeKind::Stall, record, &text)
    }

    /// Hooks pass this on with their own authority, so it holds none of the sender's words.
    pub(super) fn tell_to_stop(&self, record: &TaskRecord) -> Result<()> {
        let why = match record.task.state.end().and_then(|end| end.superseded_by.as_ref()) {
            Some(new) => format!("it was superseded by {new}"),
            None => format!("it is {}, and courier_get_message_status says why", record.state()),
        };
        let text = format!("Stop working on {}: {why}. No result is needed.", record.task.id);
        self.notify(NoticeKind::Cancellation, record, &text)
    }

    /// It takes the place of an unread one, and starts the timer after which the task stalls.
    pub(super) fn remind(
        &self,
        record: &TaskRecord,
        refused_line: Option<LineFault>,
    ) -> Result<()> {
        let id = &record.task.id;
        let why = refused_line
            .map(|fault| format!("Your closing line was not recorded, because {fault}. "));
        let how = match record.task.brief.review_of {
            Some(_) => briefing::how_to_review(),
            None => format!("Finish it with {RESULT_TOOL}, as `failed` if you cannot do it."),
        };
        let mut text = format!(
            "{}Task {id} is still open, and its sender cannot see this chat. {how}",
            why.unwrap_or_default()
        );
        // A host may drop a turn that has failed, and a plain fetch does not bring this task again.
        if self.contract_of(&record.assignment.pin.party)? == Contract::Compact {
            text += &format!(" If you no longer see it, call {RECEIVE_TOOL} with its message_id.");
        }
        self.withdraw_notices(id, &[NoticeKind::Reminder])?;
        self.set_reminder(record.task.seq, Reminder::Sent)?;
        self.set_timer();
        self.notify(NoticeKind::Reminder, record, &text)
    }

    /// Writes a notice about the task to its receiver or its sender, as the kind demands.
    pub(super) fn notify(&self, kind: NoticeKind, about: &TaskRecord, body: &str) -> Result<()> {
        let (sender, receiver) = (&about.task.brief.sender.party, &about.assignment.pin.party);
        let (recipient, author) = match kind.is_for_receiver() {
            true if self.has_gone(receiver)? => (None, sender),
            true => (Some(receiver.clone()), sender),
            false => (self.heir_of(sender)?, receiver),
        };
        recipient
            .map_or(Ok(()), |recipient| self.write_notice(kind, about, (&recipient, author), body))
    }

    pub(super) fn write_notice(
        &self,
        kind: NoticeKind,
        about: &TaskRecord,
        (recipient, author): (&Party, &Party),
        body: &str,
    ) -> Result<()> {
        // That machine writes its own, from the trip's letters.
        if recipient.is_remote() {
            return Ok(());
        }
        // A script has no wake but its own inbox, and what can wait comes with the next prompt or wake.
        let can_wait = kind == NoticeKind::Recap
            || (kind == NoticeKind::Result && self.waits_for_batch(about)?);
        let wake = (recipient.is_agent() && !can_wait)
            .then(|| WakeOptions::with_priority(Kind::from(kind).is_urgent()));
        let carrying = Carrying {
            message: MessageId::generate(),
            alias: self.name_of(recipient)?,
            kind: kind.into(),
            task: None,
        };
        let delivery = self.add_delivery(carrying, recipient, wake)?;
        self.insert_notice(&delivery, about, author, body)?;
        let detail = format!("{kind} notice for {recipient}");
        self.record(EventKind::Notified, Actor::Worker, &about.delivery, &detail)
    }

    fn insert_notice(
        &self,
        delivery: &Delivery,
        about: &TaskRecord,
        author: &Party,
        body: &str,
    ) -> Result<()> {
        // Only a result is the receiver's own word, with its identity and its files.
        let assignment = Some(&about.assignment).filter(|_| delivery.kind == Kind::Result);
        let identity = assignment.and_then(|it| it.identity()).unwrap_or(Identity::Asserted);
        let files = assignment.and_then(|it| it.report.as_ref()).map(|it| &it.attachments[..]);
        let sql = "INSERT INTO notices (delivery, id, about, about_state, target, author, author_identity, tag, hop,
                       created_at, expires_at, attachments, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            delivery.seq,
            delivery.message,
            about.task.id,
            about.state(),
            delivery.alias,
            author,
            identity,
            about.task.brief.tag,
            about.task.brief.hop.saturating_sub(1),
            self.now,
            delivery.recipient.is_agent().then(|| self.now.after(Notice::LIFE)),
            Json(files.unwrap_or_default()),
            body
        ];
        self.run(sql, values).map(drop)
    }
}
