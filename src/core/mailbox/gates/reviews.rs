//! A review is a task of its own, new in each round. Only a verdict ends it.

use super::{gates_of, review_text};
use crate::mailbox::addresses::Address;
use crate::mailbox::endings::Conclusion;
use crate::mailbox::{Outcome, Tx};
use crate::model::{
    Actor, Brief, Caller, Ending, EventKind, GateStep, Party, Pin, Review, ReviewVerdict, Round,
    TaskRecord, WakeOptions,
};
use crate::wire::Status;
use crate::{Alias, Error, MessageId, RequestKey, Result, limits};

impl Tx<'_> {
    pub(super) fn request_review(&self, record: &mut TaskRecord, round: Round) -> Result<()> {
        let gates = gates_of(record)?;
        let (Some(alias), Some(pinned)) = (gates.terms.review.clone(), &gates.reviewer) else {
            return Ok(());
        };
        if self.is_cut_off(pinned)? {
            return self.ask_operator(record, round);
        }
        // After a `/clear`, the reviewer goes on in its terminal as a new session.
        let heir = self.heir_of(pinned)?.filter(|heir| *heir != record.assignment.pin.party);
        let to = Address {
            alias,
            pin: Pin { party: heir.unwrap_or_else(|| pinned.clone()), revision: 0 },
        };
        self.ask_for_verdict(record, round, &to)
    }

    /// The review has its task's sender, who is thus asked its reviewer's questions and told if it stalls.
    fn ask_for_verdict(
        &self,
        record: &mut TaskRecord,
        mut round: Round,
        to: &Address,
    ) -> Result<()> {
        let diff = round.work.iter().map(|work| work.diff.clone());
        let files = diff
            .chain(round.claim.attachments.clone())
            .chain(record.task.brief.attachments.clone());
        let brief = Brief {
            reply_to: None,
            thread: None,
            deadline: None,
            after: Vec::new(),
            wants_ack: false,
            batch: None,
            gates: None,
            review_of: Some(record.task.id.clone()),
            attachments: files.collect(),
            body: review_text::compose(record, &round, &to.pin.party, self),
            ..record.task.brief.clone()
        };
        let wake = (Some(WakeOptions::with_priority(false)), u32::MAX);
        let id = self.store_task(MessageId::generate(), &brief, to, wake, Actor::Worker)?;
        self.record_gate(
            EventKind::ReviewAsked,
            record,
            &format!("of {}, as {}", to.alias, id.short()),
        )?;
        round.review = Some(Review { id, reviewer: to.alias.clone(), verdict: None, reason: None });
        self.go_to(record, round, GateStep::InReview)
    }

    /// `id` is the task's or its review's. The operator may also judge in another reviewer's place.
    /// `change` says how the work has changed since its review began, which voids the verdict.
    /// Returns the Status of the message that was named.
    pub fn give_verdict(
        &self,
        key: &RequestKey,
        caller: &Caller,
        id: &MessageId,
        (verdict, reason): (ReviewVerdict, Outcome),
        change: Option<String>,
    ) -> Result<Status> {
        limits::check_text(&reason.text, "reason", limits::RESULT_CHARS)?;
        self.once(key, "verdict", || {
            let mut record = self.subject_of(id)?;
            if record.task.brief.is_review_from_elsewhere() {
                return self.judge_arrival(&record, caller, (verdict, reason));
            }
            let (mut round, mut review) = open_review(&record, id)?;
            review.reason = Some(reason.text.clone());
            review.verdict = Some(verdict);
            review.reviewer = self.end_review(caller, &review, reason)?;
            let event = if verdict == ReviewVerdict::Accept {
                EventKind::Accepted
            } else {
                EventKind::Rejected
            };
            self.record(event, Actor::Party(&caller.party), &record.delivery, review.id.short())?;
            let objection = format!(
                "{} rejected it.\n{}",
                review.reviewer,
                review.reason.as_deref().unwrap_or_default()
            );
            round.review = Some(review);
            match (change, verdict) {
                (Some(change), _) => self.void(&mut record, round, change),
                (None, ReviewVerdict::Accept) => self.go_to(&mut record, round, GateStep::Accepted),
                (None, ReviewVerdict::Reject) => self.fail(&mut record, round, objection),
            }
        })?;
        self.status(id)
    }

    /// Returns what to call the party whose verdict it is.
    fn end_review(&self, caller: &Caller, review: &Review, reason: Outcome) -> Result<Alias> {
        let task = self.task(self.seq_of(&review.id)?)?;
        if caller.party == task.assignment.pin.party {
            let mail = self.own_mail(&caller.party, &review.id)?;
            return self.take_result(caller, mail, reason).map(|()| review.reviewer.clone());
        }
        if caller.party != Party::Operator {
            return Err(Error::session_mismatch(format!(
                "this review is for `{}`, not for {}. Only that reviewer or the operator can give its verdict.",
                review.reviewer, caller.party
            )));
        }
        self.call_off_review(&review.id, "the operator has given the verdict".into())?;
        self.name_of(&Party::Operator)
    }

    pub(super) fn call_off_review(&self, id: &MessageId, why: String) -> Result<()> {
        let Some(mut review) = self.find_task(id)?.filter(|review| review.task.state.is_open())
        else {
            return Ok(());
        };
        self.end_early(&mut review, Conclusion::because(Ending::Cancelled, why), Actor::Worker)
            .map(drop)
    }

    /// A review has been resent or cancelled. Its task goes on with the `successor`, or else with the operator as reviewer.
    pub(in crate::mailbox) fn replace_review(
        &self,
        old: &TaskRecord,
        successor: Option<(&MessageId, &Alias)>,
    ) -> Result<()> {
        let Some(reviewed) = &old.task.brief.review_of else { return Ok(()) };
        let mut record = self.task(self.seq_of(reviewed)?)?;
        let Ok((mut round, review)) = open_review(&record, &old.task.id) else { return Ok(()) };
        match successor {
            Some((id, alias)) => {
                round.review = Some(Review { id: id.clone(), reviewer: alias.clone(), ..review });
                self.store_round(&mut record, round)
            }
            None => self.ask_operator(&mut record, round),
        }
    }

    fn ask_operator(&self, record: &mut TaskRecord, round: Round) -> Result<()> {
        let pin = Pin { party: Party::Operator, revision: 0 };
        self.ask_for_verdict(record, round, &Address { alias: self.name_of(&pin.party)?, pin })
    }

    /// Refuses a task whose receiver would be the judge of its own work.
    pub(in crate::mailbox) fn check_reviewer(&self, brief: &Brief, to: &Address) -> Result<()> {
        let other = match (&brief.review_of, &brief.gates) {
            _ if brief.is_review_from_elsewhere() => None,
            (Some(reviewed), _) => Some(self.task(self.seq_of(reviewed)?)?.assignment.pin.party),
            (_, gates) => gates.as_ref().and_then(|gates| gates.reviewer.clone()),
        };
        if other.as_ref() == Some(&to.pin.party) && to.pin.party != Party::Nobody {
            return Err(Error::refused(format!(
                "`{}` would review its own work. Choose another session for one of the two, or `operator` as the reviewer.",
                to.alias
            )));
        }
        Ok(())
    }
}

/// The round that waits for a verdict, with its review. `named` is the task's id, or that review's.
fn open_review(record: &TaskRecord, named: &MessageId) -> Result<(Round, Review)> {
    let round = record.open_round().filter(|round| round.step() == Some(&GateStep::InReview));
    let open = round.and_then(|round| Some((round.clone(), round.review.clone()?)));
    let id = &record.task.id;
    match open {
        Some((round, review)) if named == id || *named == review.id => Ok((round, review)),
        Some((_, review)) => Err(Error::refused(format!(
            "{named} is over. The open review of {id} is {}.",
            review.id
        ))),
        None => {
            let now = record
                .stage()
                .map_or(record.state().to_string(), |stage| format!("at the stage `{stage}`"));
            Err(Error::refused(format!(
                "{id} awaits no verdict: it is {now}. Give a verdict only for a review."
            )))
        }
    }
}
