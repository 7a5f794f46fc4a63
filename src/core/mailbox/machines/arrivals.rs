//! The receiver's side of a trip. An order becomes a task like any other, pinned as it arrives, and each change of
//! that task that its sender would see becomes a report in the same transaction.

use std::collections::BTreeSet;
use std::time::Duration;

use rusqlite::params;

use super::trips::Trip;
use crate::link::{Content, End, File, Head, Order, Report};
use crate::mailbox::addresses::Address;
use crate::mailbox::endings::Conclusion;
use crate::mailbox::rows::{Json, first};
use crate::mailbox::{Outcome, Staged, Tx, View};
use crate::model::{
    Actor, Arrival, Attachment, Brief, Caller, Ending, Milestone, Party, Pin, Receipt,
    ReviewVerdict, StallCause, TaskKind, TaskRecord, TaskSeq, WakeOptions,
};
use crate::wire::{Input, Message};
use crate::{Alias, Error, MachineName, MessageId, Result, Timestamp, digest, limits};

/// A reply that was written just before a result may arrive just after it.
const REPLY_GRACE: Duration = Duration::from_secs(60);
/// Rework goes to the session that did the work, offered or not, so it has a bound: more than any task's rounds and losses.
const MOST_TRIPS: u32 = 2 * limits::ROUNDS;
const UNKNOWN_TRIP: &str =
    "its mailbox has no record of the task, and may have been restored or replaced";

/// This machine's policy, which decides for mail from others as it does for its own.
#[derive(Clone, Copy)]
pub struct Admission {
    pub max_hops: u32,
    pub force_priority: bool,
}

impl View<'_> {
    /// Gives a task from another machine what was sent along with it.
    pub(in crate::mailbox) fn with_arrival(&self, mut message: Message) -> Result<Message> {
        let task = self.find_seq(&message.id)?;
        if let Some(Trip { state, .. }) =
            task.map(|it| self.trip_of::<Arrival>(it)).transpose()?.flatten()
        {
            (message.inputs, message.gating.rework, message.pooling.preface) =
                (state.inputs, state.rework, state.preface);
        }
        for file in message.inputs.iter_mut().flat_map(|input| &mut input.attachments) {
            file.path = self.file_of(file);
        }
        Ok(message)
    }

    fn report_on(&self, trip: &Trip<Arrival>) -> Result<(Report, Vec<Attachment>)> {
        let Some(record) = trip.task.map(|task| self.task(task)).transpose()? else {
            let refusal = trip.state.refusal.as_deref();
            return Ok((
                Report::dropped(refusal.unwrap_or(UNKNOWN_TRIP), refusal.is_none()),
                Vec::new(),
            ));
        };
        let (assignment, was_seen) = (&record.assignment, record.may_be_known());
        let files =
            assignment.report.iter().flat_map(|it| it.attachments.clone()).collect::<Vec<_>>();
        let end = match (&assignment.report, record.task.state.end()) {
            (Some(report), _) => Some(End::Result {
                kind: report.kind,
                text: report.text.clone(),
                files: files.iter().map(File::of).collect::<Result<_>>()?,
                verdict: trip.state.verdict,
            }),
            (None, Some(end)) if end.ending == Ending::Completed => Some(End::Noted),
            (None, Some(end)) => {
                Report::dropped(end.reason.as_deref().unwrap_or_default(), was_seen).end
            }
            (None, None) => None,
        };
        let report = Report {
            reached: match assignment.receipt {
                Receipt::Queued => None,
                Receipt::Delivered { .. } => Some(Milestone::Delivered),
                Receipt::Acknowledged { .. } => Some(Milestone::Acknowledged),
            },
            ack_asked: assignment.ack_asked,
            progress: assignment.progress.as_ref().map(|progress| progress.text.clone()),
            hold: record.delivery.hold_reason().filter(|_| record.delivery.is_on_its_way()),
            // This machine's operator has that question, and its pool gets over a loss by itself.
            stall: assignment.stalls.iter().copied().find(|cause| {
                *cause != StallCause::Question && !(record.task.is_pooled && cause.is_loss())
            }),
            end,
        };
        Ok((report, files))
    }
}

impl Tx<'_> {
    pub(super) fn take_order(
        &self,
        (machine, head): (&MachineName, &Head),
        order: Order,
        files: Vec<Staged>,
        admission: Admission,
    ) -> Result<()> {
        if let Some(trip) = self.trip::<Arrival>(machine, head)? {
            return self.repeat_report(trip);
        }
        let parent = order.reply_to.as_ref().map(|id| self.task_shared_with(machine, id));
        let parent = parent.transpose()?.flatten().map(|seq| self.task(seq)).transpose()?;
        let (to, offer) = self.address_in((machine, head), &order, parent.as_ref())?;
        let wake = order.wake.map(|wake| WakeOptions {
            priority: wake.priority || admission.force_priority,
            ..wake
        });
        self.check_reachable(&to, None, wake)?;
        self.check_for_pool(&to, order.kind, None)?;
        // It keeps its id, so that people on both machines can speak of it.
        let is_usable = head.task.is_generated() && self.find_mail(&head.task)?.is_none();
        let id = if is_usable { head.task.clone() } else { MessageId::generate() };
        let mut files = self.keep(files)?;
        let input_files = files.split_off(order.files.len().min(files.len()));
        let brief = brief_in(&order, (machine, &id), parent.as_ref(), files)?;
        parent.map_or(Ok(()), |parent| self.open_thread(parent.task.seq))?;
        self.store_task(
            id.clone(),
            &brief,
            &to,
            (wake, admission.max_hops),
            Actor::Party(&brief.sender.party),
        )?;
        let arrival = Arrival { offer, ..arrival_in(order, &input_files) };
        let trip =
            self.begin_trip(machine, (&head.task, head.trip), Some(self.seq_of(&id)?), arrival)?;
        if !input_files.is_empty() {
            self.run(
                "UPDATE trips SET files = ? WHERE seq = ?",
                params![Json(input_files), trip.seq],
            )?;
        }
        Ok(())
    }

    /// Whom the order is for, if that machine may write to them, and the offer that allows it.
    fn address_in(
        &self,
        (machine, head): (&MachineName, &Head),
        order: &Order,
        parent: Option<&TaskRecord>,
    ) -> Result<(Address, Option<Alias>)> {
        let Some(parent) = parent.filter(|_| order.is_for_other_party) else {
            return self.by_offer(&order.to).map(|to| (to, Some(order.to.clone())));
        };
        let asker = &parent.task.brief.sender.party;
        let party = if asker.is_remote() { &parent.assignment.pin.party } else { asker };
        let party = self.heir_of(party)?.unwrap_or_else(|| party.clone());
        if party == Party::Nobody {
            return self.by_offer(&order.to).map(|to| (to, None));
        }
        let offer = self.trip_of::<Arrival>(parent.task.seq)?.and_then(|trip| trip.state.offer);
        let is_rework = order.reply_to.as_ref() == Some(&head.task) && head.trip <= MOST_TRIPS;
        let is_allowed = match &offer {
            Some(_) if parent.task.state.is_open() => true,
            Some(offer) if is_rework => self.is_offered(offer)?,
            _ => false,
        };
        if !is_allowed && !self.offers_party(&party)? && !self.has_asked(machine, &party, parent)? {
            return Err(Error::refused(format!(
                "the session behind `{}` is not offered, and a reply reaches it only while a task between the two is open",
                order.to
            )));
        }
        let to = Address { alias: self.name_of(&party)?, pin: Pin { party, revision: 0 } };
        Ok((to, offer.filter(|_| is_rework)))
    }

    fn by_offer(&self, alias: &Alias) -> Result<Address> {
        if !self.is_offered(alias)? {
            return Err(Error::refused(format!("`{alias}` is not offered to other machines")));
        }
        self.address_of(alias)
    }

    /// Whether the party has sent the machine a task in this thread that is open, or has only just ended.
    fn has_asked(&self, machine: &MachineName, party: &Party, parent: &TaskRecord) -> Result<bool> {
        let sql = "SELECT sender, min(changed_at, coalesce(ended_at, changed_at)), is_open FROM tasks t CROSS JOIN trips INDEXED BY trips_by_task ON task = t.seq
                   WHERE (t.seq = ?1 OR thread = ?2) AND kind = 'task' AND side = 'sender' AND machine = ?3 AND NOT state ->> 'is_withdrawn'";
        let sent: Vec<(Party, Timestamp, bool)> =
            self.all(sql, params![parent.task.seq, parent.task.brief.thread, machine], |row| {
                row.try_into()
            })?;
        for (sender, ended_at, is_open) in sent {
            let is_its = sender == *party || self.heir_of(&sender)?.as_ref() == Some(party);
            if is_its && (is_open || ended_at.after(REPLY_GRACE) > self.now) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The refusal is stored, so that the same order cannot be taken later, when its sender has given up.
    pub(super) fn refuse_order(&self, machine: &MachineName, head: &Head, why: &str) -> Result<()> {
        let trip = match self.trip::<Arrival>(machine, head)? {
            Some(known) => known,
            None => {
                let refused = Arrival { refusal: Some(why.to_owned()), ..Arrival::default() };
                self.begin_trip(machine, (&head.task, head.trip), None, refused)?
            }
        };
        self.repeat_report(trip)
    }

    pub(super) fn take_withdrawal(&self, machine: &MachineName, head: &Head) -> Result<()> {
        let task = self.trip::<Arrival>(machine, head)?.and_then(|trip| trip.task);
        if task.map_or(Ok(false), |task| {
            self.call_off(task, &format!("it was withdrawn on {machine}"))
        })? {
            return Ok(());
        }
        self.refuse_order(machine, head, "it was withdrawn before it arrived")
    }

    /// Reports again, under a version that the sender has not heard.
    pub(super) fn answer_query(
        &self,
        machine: &MachineName,
        head: &Head,
        heard: u32,
    ) -> Result<()> {
        let mut trip = match self.trip::<Arrival>(machine, head)? {
            Some(known) => known,
            None => self.begin_trip(machine, (&head.task, head.trip), None, Arrival::default())?,
        };
        trip.version = trip.version.max(heard);
        self.repeat_report(trip)
    }

    pub(super) fn abandon_arrivals(&self, machine: &MachineName, why: &str) -> Result<()> {
        for trip in self.open_trips::<Arrival>(machine)? {
            self.store_trip(&trip, false)?;
            trip.task.map_or(Ok(false), |task| self.call_off(task, why))?;
        }
        Ok(())
    }

    /// Ends a review that has come from another machine. What follows from the verdict is decided there.
    pub(in crate::mailbox) fn judge_arrival(
        &self,
        review: &TaskRecord,
        caller: &Caller,
        (verdict, reason): (ReviewVerdict, Outcome),
    ) -> Result<()> {
        if let Some(mut trip) =
            self.trip_of::<Arrival>(review.task.seq)?.filter(|_| review.task.state.is_open())
        {
            trip.state.verdict = Some(verdict);
            self.store_trip(&trip, true)?;
        }
        self.take_result(caller, self.own_mail(&caller.party, &review.task.id)?, reason)
    }

    /// A resend has put a new task in the place of one that may have come from another machine.
    pub(in crate::mailbox) fn pass_arrival(&self, old: TaskSeq, new: &MessageId) -> Result<()> {
        let sql = "UPDATE trips SET task = ? WHERE task = ? AND side = 'receiver'";
        self.run(sql, params![self.seq_of(new)?, old]).map(drop)
    }

    /// Ends each change: writes a report on each of the tasks that it has touched, if that has come from elsewhere.
    pub(in crate::mailbox) fn report_on_arrivals(&self, changed: BTreeSet<TaskSeq>) -> Result<()> {
        for task in changed {
            let Some(trip) = self.trip_of::<Arrival>(task)? else { continue };
            let (report, files) = self.report_on(&trip)?;
            if digest(serde_json::to_vec(&report)?) != trip.state.reported {
                self.post_report(trip, report, &files)?;
            }
        }
        Ok(())
    }

    /// A letter that is waiting stays as it is: it may hold a result whose task has been pruned.
    fn repeat_report(&self, mut trip: Trip<Arrival>) -> Result<()> {
        if self.post_again(&mut trip)? {
            let sql = "UPDATE trips SET version = ? WHERE seq = ?";
            return self.run(sql, params![trip.version, trip.seq]).map(drop);
        }
        let (report, files) = self.report_on(&trip)?;
        self.post_report(trip, report, &files)
    }

    fn post_report(
        &self,
        mut trip: Trip<Arrival>,
        report: Report,
        files: &[Attachment],
    ) -> Result<()> {
        let sql = "SELECT state <> 'revoked' FROM machines WHERE name = ?";
        if self.one(sql, [&trip.machine], first)? != Some(true) {
            return Ok(());
        }
        let is_open = report.end.is_none();
        trip.state.reported = digest(serde_json::to_vec(&report)?);
        self.post(&mut trip, &Content::Report(report), files)?;
        self.store_trip(&trip, is_open)
    }

    /// Returns whether the task was still open.
    fn call_off(&self, task: TaskSeq, why: &str) -> Result<bool> {
        let mut record = self.task(task)?;
        let is_open = record.task.state.is_open();
        if is_open {
            self.end_early(
                &mut record,
                Conclusion::because(Ending::Cancelled, why),
                Actor::Worker,
            )?;
        }
        Ok(is_open)
    }
}

/// Whatever the other machine says of its sender's identity, it is only asserted here.
fn brief_in(
    order: &Order,
    (machine, id): (&MachineName, &MessageId),
    parent: Option<&TaskRecord>,
    attachments: Vec<Attachment>,
) -> Result<Brief> {
    let parent = parent.map(|parent| &parent.task);
    Ok(Brief {
        kind: order.kind,
        sender: Caller::asserted(Party::script(&order.from.on(machine)?)),
        tag: parent.and_then(|parent| parent.brief.tag.clone()),
        reply_to: parent.map(|parent| parent.id.clone()),
        thread: parent.map(|parent| parent.brief.thread.as_ref().unwrap_or(&parent.id).clone()),
        // Rework is no step further from a person's word. Any reply is, whatever its sender claims.
        hop: order
            .hop
            .max(parent.map_or(1, |it| it.brief.hop.saturating_add(order.rework.is_none().into()))),
        deadline: None,
        after: Vec::new(),
        wants_ack: order.wants_ack,
        batch: None,
        gates: None,
        review_of: (order.is_review && order.kind == TaskKind::Task).then(|| id.clone()),
        step: None,
        attachments,
        body: order.body.clone(),
    })
}

fn arrival_in(order: Order, files: &[Attachment]) -> Arrival {
    let mut files = files.iter().cloned();
    let inputs = order.inputs.into_iter().map(|input| Input {
        id: input.id,
        result: input.result,
        attachments: files.by_ref().take(input.files.len()).collect(),
        truncated: input.truncated,
    });
    Arrival {
        inputs: inputs.collect(),
        rework: order.rework,
        preface: order.preface,
        ..Arrival::default()
    }
}
