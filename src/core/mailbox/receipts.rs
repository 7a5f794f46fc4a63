//! The receiver's side of a message: delivered, acknowledged, under way, finished.

use rusqlite::params;

use super::endings::Conclusion;
use super::rows::Json;
use super::{Staged, Tx};
use crate::model::{
    Actor, Attachment, Caller, Cure, Ending, EventKind, Kind, Mail, MessageState, NoticeKind,
    NoticeOutcome, Party, Receipt, Report, ResultKind, Round, Route, Stage, TaskKind, TaskRecord,
    TaskSeq, TaskStage,
};
use crate::protocol::Offer;
use crate::wake::RECEIVE_TOOL;
use crate::wire::Status;
use crate::{Error, MessageId, RequestKey, Result, Timestamp, briefing, limits};

/// What a receiver returns.
#[derive(Debug)]
pub struct Outcome {
    pub kind: ResultKind,
    pub text: String,
    pub attachments: Vec<Staged>,
}

impl Outcome {
    fn repeats(&self, kind: ResultKind, text: &str, attachments: &[Attachment]) -> bool {
        let stored = attachments.iter().map(|file| (&*file.name, &*file.sha256));
        kind == self.kind
            && text == self.text
            && stored.eq(self.attachments.iter().map(Staged::identity))
    }

    /// Whether it is the last round's claim again, with no new delivery of the task between them.
    fn repeats_claim(&self, record: &TaskRecord) -> bool {
        let is_same = |Round { claim, .. }: &Round| {
            self.repeats(ResultKind::Completed, &claim.text, &claim.attachments)
        };
        let has_it_again = record.stage() == Some(TaskStage::Rework) && record.was_given();
        !has_it_again && record.may_be_known() && record.rounds.last().is_some_and(is_same)
    }
}

impl Tx<'_> {
    /// The client has flushed these messages. `route` is given when the fetch itself was the wake.
    pub fn confirm(&self, offer: &Offer, route: Option<Route>) -> Result<()> {
        let mut has_fetched = false;
        for id in &offer.messages {
            // Its task has gone back to the pool since the offer.
            if self.lost_by(&offer.party, id)?.is_some() {
                continue;
            }
            match self.own_mail(&offer.party, id)? {
                // The notice itself was never handed over: it stands for a Status that says the same.
                Mail::Notice(mut record) if !record.delivery.was_offered() => {
                    if record.delivery.stage == Stage::Due {
                        self.close_notice(&mut record.delivery, NoticeOutcome::Withdrawn)?;
                    }
                }
                // The offer was made in an earlier round.
                Mail::Task(record) if !record.rounds.is_empty() && !record.was_given() => {}
                mut mail => {
                    has_fetched = true;
                    self.clear_hook_due(mail.delivery())?;
                    if mail.delivery().stage == Stage::Due {
                        self.deliver(&mut mail, offer.at, route)?;
                    }
                }
            }
        }
        if has_fetched { self.pass_over_the_rest(&offer.party) } else { Ok(()) }
    }

    pub fn acknowledge(&self, caller: &Caller, id: &MessageId) -> Result<Status> {
        self.take(caller, id)?;
        self.status(id)
    }

    /// It implies the ACK, and wakes nobody.
    pub fn report_progress(
        &self,
        key: &RequestKey,
        caller: &Caller,
        id: &MessageId,
        text: &str,
    ) -> Result<Status> {
        limits::check_progress(text)?;
        self.once(key, "progress", || self.store_progress(caller, id, text))?;
        self.status(id)
    }

    pub(super) fn store_progress(&self, caller: &Caller, id: &MessageId, text: &str) -> Result<()> {
        match self.take(caller, id)? {
            Mail::Task(record) if record.task.state.is_open() => {
                let sql =
                    "UPDATE assignments SET progress = ?, progress_at = ? WHERE task = ? AND live";
                self.run(sql, params![text, self.now, record.task.seq])?;
                self.cure(&record.delivery, Cure::Moved)?;
                self.record_receipt(EventKind::Progress, &record, text)
            }
            _ => Ok(()),
        }
    }

    /// It implies the ACK, if one was asked for. A result that comes after a cancellation or the deadline is kept and marked late.
    pub fn finish(&self, caller: &Caller, id: &MessageId, outcome: Outcome) -> Result<Status> {
        limits::check_result(&outcome.text)?;
        if let Some((record, loss)) = self.lost_by(&caller.party, id)? {
            return self.keep_late_report(&record, &loss, caller, outcome);
        }
        match self.own_mail(&caller.party, id)? {
            Mail::Task(record)
                if record.task.brief.review_of.is_some() && record.task.state.is_open() =>
            {
                return Err(needs_verdict(id, &caller.party));
            }
            Mail::Task(record) if outcome.repeats_claim(&record) => {}
            mail => self.take_result(caller, mail, outcome)?,
        }
        self.status(id)
    }

    /// `mail` is the caller's own.
    pub(super) fn take_result(&self, caller: &Caller, mail: Mail, outcome: Outcome) -> Result<()> {
        let mut record = match self.accept(caller, mail)? {
            Mail::Task(record) => *record,
            notice => return Err(already_over(&notice)),
        };
        let is_claim = record.stage().is_some() && outcome.kind == ResultKind::Completed;
        // A task at a gate shows as acknowledged, which its report has proved.
        if record.assignment.ack_asked || is_claim {
            self.record_ack(&mut record, caller)?;
        }
        match &record.assignment.report {
            _ if is_claim => self.claim(&mut record, caller, outcome)?,
            _ if record.task.state.is_open() => {
                let ending = outcome.kind.into();
                self.store_report(&mut record, caller, outcome)?;
                let actor = Actor::Party(&caller.party);
                self.conclude(&mut record, Conclusion::reported(ending), actor)?;
            }
            Some(report) if outcome.repeats(report.kind, &report.text, &report.attachments) => {
                return Ok(());
            }
            _ if record.takes_a_report() => {
                self.store_report(&mut record, caller, outcome)?;
                self.tell_of_late_result(&record, caller)?;
            }
            _ => return Err(already_over(&Mail::Task(record.into()))),
        }
        // A script's loop is deliberate: each task that it finishes ends a chain of hops.
        if caller.party.is_agent() { Ok(()) } else { self.set_hop(&caller.party, 0) }
    }

    fn store_report(
        &self,
        record: &mut TaskRecord,
        caller: &Caller,
        outcome: Outcome,
    ) -> Result<()> {
        let report = Report {
            kind: outcome.kind,
            identity: caller.identity,
            late: !record.task.state.is_open(),
            attachments: self.keep(outcome.attachments)?,
            text: outcome.text,
        };
        self.insert_report(record, report)
    }

    pub(super) fn insert_report(&self, record: &mut TaskRecord, report: Report) -> Result<()> {
        self.insert_report_of(record.task.seq, record.assignment.number, &report)?;
        record.assignment.report = Some(report);
        Ok(())
    }

    pub(super) fn insert_report_of(
        &self,
        task: TaskSeq,
        assignment: u32,
        report: &Report,
    ) -> Result<()> {
        let Report { kind, identity, late, attachments, text } = report;
        let values = params![task, assignment, kind, identity, late, Json(attachments), text];
        self.run("INSERT INTO reports VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    fn tell_of_late_result(&self, record: &TaskRecord, caller: &Caller) -> Result<()> {
        self.record_receipt(EventKind::LateResult, record, caller.identity.as_str())?;
        self.withdraw_notices(&record.task.id, &[NoticeKind::Cancellation])?;
        // Whoever cancelled a task wants no more of it; whoever ran out of time may still use the result.
        if record.state() == MessageState::Expired {
            self.withdraw_notices(&record.task.id, &[NoticeKind::Result])?;
            self.tell_of_end(record)?;
        }
        Ok(())
    }

    /// Records the ACK. A note asks for nothing more, so that completes it.
    pub(super) fn take(&self, caller: &Caller, id: &MessageId) -> Result<Mail> {
        let mut mail = self.accept(caller, self.own_mail(&caller.party, id)?)?;
        if let Mail::Task(record) = &mut mail {
            self.record_ack(record, caller)?;
            self.complete_if_note(record)?;
        }
        Ok(mail)
    }

    fn complete_if_note(&self, record: &mut TaskRecord) -> Result<()> {
        if record.task.brief.kind != TaskKind::Note || !record.task.state.is_open() {
            return Ok(());
        }
        let receiver = record.assignment.pin.party.clone();
        self.conclude(record, Conclusion::reported(Ending::Completed), Actor::Party(&receiver))
    }

    /// Records the delivery that a receiver's word implies, if it is still due.
    fn accept(&self, caller: &Caller, mut mail: Mail) -> Result<Mail> {
        // A result must not beat a deadline only because the timer is late.
        if let Mail::Task(record) = &mail
            && record.task.state.is_open()
            && record.task.brief.deadline.is_some_and(|deadline| deadline <= self.now)
        {
            self.expire_task(record.task.seq)?;
            mail = self.own_mail(&caller.party, &record.task.id)?;
        }
        if mail.state() == MessageState::Queued {
            // A person reads a question in the list of what needs them, which is no fetch.
            let is_shown = caller.party == Party::Operator && mail.delivery().stage == Stage::Due;
            let offered_at = mail.delivery().offered_at.or(is_shown.then_some(self.now));
            let offered_at = offered_at.ok_or_else(|| not_fetched(&mail.delivery().message))?;
            self.deliver(&mut mail, offered_at, None)?;
        }
        Ok(mail)
    }

    fn record_ack(&self, record: &mut TaskRecord, caller: &Caller) -> Result<()> {
        if record.state() != MessageState::Delivered {
            return Ok(());
        }
        let receipt = Receipt::Acknowledged {
            delivered_at: record.assignment.receipt.delivered_at(),
            at: Some(self.now),
            identity: caller.identity,
        };
        self.set_receipt(record, receipt)?;
        self.clear_hook_due(&record.delivery)?;
        self.record_receipt(EventKind::Acknowledged, record, caller.identity.as_str())?;
        self.settle(&mut record.delivery, Stage::InHand)
    }

    /// The recipient's next message follows from this one, and so takes its hop. A result takes a
    /// sender back to the hop at which it sent the task.
    fn deliver(&self, mail: &mut Mail, at: Timestamp, route: Option<Route>) -> Result<()> {
        match mail {
            Mail::Task(record) => {
                self.set_hop(&record.delivery.recipient, record.task.brief.hop)?;
                self.deliver_task(record, at, route)
            }
            Mail::Notice(record) => {
                if record.notice.kind == NoticeKind::Result {
                    self.set_hop(&record.delivery.recipient, record.notice.hop)?;
                }
                self.close_notice(&mut record.delivery, NoticeOutcome::Delivered)?;
                *mail = self.mail_in(record.delivery.seq)?;
                Ok(())
            }
        }
    }

    fn deliver_task(
        &self,
        record: &mut TaskRecord,
        at: Timestamp,
        route: Option<Route>,
    ) -> Result<()> {
        // The receiver was waiting for its mail, so this wake needed no stored intent: it cannot be repeated.
        if let Some(route) = route.filter(|_| record.delivery.is_unsent()) {
            self.change_wake(&mut record.delivery, |wake| wake.credit(route, self.now))?;
            self.record(EventKind::WakeSubmitted, Actor::Worker, &record.delivery, route.as_str())?;
        }
        if record.assignment.receipt == Receipt::Queued {
            self.set_receipt(record, Receipt::Delivered { at: Some(at) })?;
            self.record_receipt(EventKind::Delivered, record, "")?;
        }
        if record.assignment.ack_asked {
            return self.settle(&mut record.delivery, Stage::Due);
        }
        self.clear_hook_due(&record.delivery)?;
        self.settle(&mut record.delivery, Stage::InHand)?;
        self.complete_if_note(record)
    }

    pub(super) fn set_receipt(&self, record: &mut TaskRecord, receipt: Receipt) -> Result<()> {
        let sql = "UPDATE assignments SET receipt = ?1, delivered_at = ?2, acknowledged_at = ?3, identity = ?4, began_at = coalesce(began_at, ?2)
                   WHERE task = ? AND number = ?";
        let values = params![
            MessageState::from(receipt),
            receipt.delivered_at(),
            receipt.acknowledged_at(),
            receipt.identity(),
            record.task.seq,
            record.assignment.number
        ];
        record.assignment.receipt = receipt;
        self.run(sql, values).map(drop)
    }

    fn record_receipt(&self, kind: EventKind, record: &TaskRecord, detail: &str) -> Result<()> {
        let receiver = &record.assignment.pin.party;
        self.touch(receiver);
        self.record(kind, Actor::Party(receiver), &record.delivery, detail)
    }
}

fn needs_verdict(id: &MessageId, reviewer: &Party) -> Error {
    let remedy = match reviewer {
        Party::Operator => {
            format!("Run `courier accept {0}` or `courier reject {0} REASON`.", id.short())
        }
        _ if reviewer.is_agent() => briefing::how_to_review(),
        _ => format!(
            "Run `courier accept {0}` or `courier reject {0} REASON`, with the same --as.",
            id.short()
        ),
    };
    Error::refused(format!("{id} is a review, and only a verdict ends it. {remedy}"))
}

fn not_fetched(id: &MessageId) -> Error {
    Error::refused(format!(
        "{id} has not been fetched in full. Fetch it first, with {RECEIVE_TOOL} or `courier inbox`."
    ))
}

fn already_over(mail: &Mail) -> Error {
    let (id, kind, state) = (&mail.delivery().message, mail.delivery().kind, mail.state());
    let reason = match mail {
        Mail::Task(record) => record.task.state.end().and_then(|end| end.reason.as_ref()),
        Mail::Notice(_) => None,
    };
    Error::refused(match reason {
        Some(why) => format!("{id} is already {state}: {why}. No result is needed."),
        None if kind != Kind::Task => format!(
            "{id} is a {kind} and takes no result. To answer it, send a message with `reply_to`."
        ),
        None => format!(
            "{id} is already {state}, and its result stands. Send anything more as a new message."
        ),
    })
}
