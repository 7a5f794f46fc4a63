//! How a round opens, and each way in which it ends.

use rusqlite::params;

use super::gates_of;
use crate::git::ObjectId;
use crate::mailbox::endings::Conclusion;
use crate::mailbox::rows::Json;
use crate::mailbox::{Outcome, Tx};
use crate::model::{
    Actor, AtGate, Caller, Claim, Ending, EventKind, GateStep, NoticeKind, Party, Receipt,
    Reminder, Report, ResultKind, Round, RoundState, Stage, TaskRecord, Trouble, WakeOptions,
};
use crate::{Error, Result, text};

/// How often a check or a merge may begin again by itself before the operator is asked.
const MOST_REPEATS: u32 = 5;

impl Tx<'_> {
    /// Takes a report of success on an open task with gates. Until the gates begin, a later one takes its place.
    pub(in crate::mailbox) fn claim(
        &self,
        record: &mut TaskRecord,
        caller: &Caller,
        outcome: Outcome,
    ) -> Result<()> {
        let index = match record.open_round() {
            None => record.rounds.len(),
            Some(round) if round.step() == Some(&GateStep::Reported) => round.index,
            Some(_) => return Err(already_reported(record)),
        };
        let attachments = self.keep(outcome.attachments)?;
        let folder =
            self.session(&caller.party.key())?.map(|session| session.work_folder().to_owned());
        let round = Round {
            index,
            number: record.spent_rounds() + 1,
            claim: Claim {
                at: self.now,
                identity: caller.identity,
                attachments,
                text: outcome.text,
            },
            folder: folder.filter(|folder| folder.is_absolute()),
            work: None,
            leftovers: record.rounds.last().map(|last| last.leftovers.clone()).unwrap_or_default(),
            check: None,
            review: None,
            merged_check: None,
            state: RoundState::Open(AtGate { step: GateStep::Reported, repeats: 0, trouble: None }),
        };
        let detail = format!("round {} of {}", round.number, gates_of(record)?.terms.most_rounds());
        self.record(EventKind::Reported, Actor::Party(&caller.party), &record.delivery, &detail)?;
        self.run(
            "UPDATE assignments SET claimed_at = ? WHERE task = ? AND live",
            params![self.now, record.task.seq],
        )?;
        self.withdraw_notices(&record.task.id, &[NoticeKind::Stall, NoticeKind::Reminder])?;
        self.set_reminder(record.task.seq, Reminder::NotSent)?;
        self.settle(&mut record.delivery, Stage::AtGate)?;
        self.store_round(record, round)
    }

    pub(super) fn go_to(
        &self,
        record: &mut TaskRecord,
        mut round: Round,
        step: GateStep,
    ) -> Result<()> {
        if let RoundState::Open(at_gate) = &mut round.state {
            at_gate.step = step;
        }
        self.store_round(record, round)
    }

    /// Goes back to an earlier step, unless that has happened too often. `why` follows "because".
    pub(super) fn repeat(
        &self,
        record: &mut TaskRecord,
        mut round: Round,
        step: GateStep,
        why: &str,
    ) -> Result<()> {
        let repeats = round.at_gate().map_or(0, |at_gate| at_gate.repeats) + 1;
        round.state = RoundState::Open(AtGate { step, repeats, trouble: None });
        if repeats <= MOST_REPEATS {
            return self.store_round(record, round);
        }
        self.block(
            record,
            round,
            format!("its gates have begun {repeats} times, and not ended. The last time, {why}"),
        )
    }

    /// Leaves the round to the operator. That spends no round, and wakes nobody.
    pub(super) fn block(
        &self,
        record: &mut TaskRecord,
        mut round: Round,
        detail: String,
    ) -> Result<()> {
        self.record_gate(EventKind::GateBlocked, record, &detail)?;
        if let RoundState::Open(at_gate) = &mut round.state {
            at_gate.trouble = Some(Trouble { detail, since: self.now });
            at_gate.step = match &at_gate.step {
                GateStep::Checking => GateStep::Reported,
                GateStep::Merging => GateStep::ReadyToLand,
                other => other.clone(),
            };
        }
        self.store_round(record, round)
    }

    /// The operator has mended what blocked the gate, perhaps in the PATH.
    pub(in crate::mailbox) fn unblock(
        &self,
        record: &mut TaskRecord,
        search_path: Option<String>,
    ) -> Result<()> {
        let Some(mut round) = record.open_round().cloned() else { return Ok(()) };
        if let (Some(gates), Some(path)) = (&mut record.task.brief.gates, search_path) {
            self.remember_operators_path(&path)?;
            gates.search_path = Some(path);
            self.run(
                "UPDATE tasks SET gates = ? WHERE seq = ?",
                params![Json(gates), record.task.seq],
            )?;
        }
        if let RoundState::Open(at_gate) = &mut round.state {
            (at_gate.repeats, at_gate.trouble) = (0, None);
        }
        self.record(EventKind::GateRetried, Actor::Party(&Party::Operator), &record.delivery, "")?;
        self.store_round(record, round)
    }

    /// What the gates have said no longer holds. They begin again on the same report, and no round is spent.
    pub(super) fn void(&self, record: &mut TaskRecord, round: Round, reason: String) -> Result<()> {
        self.record_gate(EventKind::Voided, record, &reason)?;
        let next = Round {
            index: round.index + 1,
            work: None,
            check: None,
            review: None,
            merged_check: None,
            ..round.clone()
        };
        self.store_round(
            record,
            Round { state: RoundState::Voided { reason: reason.clone() }, ..round },
        )?;
        self.repeat(record, next, GateStep::Reported, &reason)
    }

    /// Every gate has passed, so the claim becomes the task's result.
    pub(super) fn pass(
        &self,
        record: &mut TaskRecord,
        round: Round,
        landed: Option<ObjectId>,
    ) -> Result<()> {
        let Claim { identity, attachments, text, .. } = round.claim.clone();
        self.store_round(record, Round { state: RoundState::Passed { landed }, ..round })?;
        self.insert_report(
            record,
            Report { kind: ResultKind::Completed, identity, late: false, attachments, text },
        )?;
        self.conclude(record, Conclusion::reported(Ending::Completed), Actor::Worker)
    }

    /// Sends the task back to its receiver or, in its last round, fails it. The first line of `reason` stands alone.
    pub(super) fn fail(&self, record: &mut TaskRecord, round: Round, reason: String) -> Result<()> {
        let (number, most) = (round.number, gates_of(record)?.terms.most_rounds());
        self.store_round(
            record,
            Round { state: RoundState::Failed { reason: reason.clone() }, ..round },
        )?;
        if number < most {
            self.record_gate(
                EventKind::SentBack,
                record,
                reason.lines().next().unwrap_or_default(),
            )?;
            return self.hand_back(record);
        }
        let why = format!(
            "its last round ({number} of {most}) failed: {}",
            text::brief_chars(&reason, 700)
        );
        self.conclude(record, Conclusion::because(Ending::Failed, why), Actor::Worker)
    }

    /// The task is delivered anew, so its receipts start again: its receiver does not have the reason yet.
    fn hand_back(&self, record: &mut TaskRecord) -> Result<()> {
        self.set_receipt(record, Receipt::Queued)?;
        let sql =
            "UPDATE assignments SET claimed_at = NULL, line_refused = 0 WHERE task = ? AND live";
        self.run(sql, [record.task.seq])?;
        let sql = "UPDATE deliveries SET offered_at = NULL, offered_chars = 0, hook_due = 1, may_be_lost = 0,
                       announced = NULL, passed_over = 0, is_bounded = 1 WHERE seq = ?";
        let delivery = &mut record.delivery;
        self.run(sql, [delivery.seq])?;
        (delivery.stage, delivery.offered_at, delivery.offered_chars) = (Stage::Due, None, 0);
        // Its member may have gone while it was at the gates.
        self.touch_pools();
        self.arm(delivery, WakeOptions::with_priority(false))?;
        self.depart(record)
    }

    /// The task is ending while it is at a gate, so its review is no longer needed.
    pub(in crate::mailbox) fn abandon_round(&self, record: &mut TaskRecord) -> Result<()> {
        let Some(round) = record.open_round().cloned() else { return Ok(()) };
        if round.is_moving_its_branch() {
            return Err(Error::refused(format!(
                "{} has passed its gates, and its branch is being moved at this moment. `courier wait` shows how that ends.",
                record.task.id
            )));
        }
        let review = round.review.clone();
        self.store_round(record, Round { state: RoundState::Abandoned, ..round })?;
        let why = format!("{} has ended without it", record.task.id);
        review.map_or(Ok(()), |review| self.call_off_review(&review.id, why))
    }
}

fn already_reported(record: &TaskRecord) -> Error {
    Error::refused(format!(
        "{} has your report, which is at its gates. End your turn and leave the files as they are: you are woken if it comes back.",
        record.task.id
    ))
}
