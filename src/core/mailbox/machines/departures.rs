//! The sender's side of a trip. The task stays here, with its deadline, followers and gates, and the other machine's
//! reports are applied to it as if its receiver had made them here.

use rusqlite::params;

use super::trips::Trip;
use crate::link::{self, Content, End, File, Head, Order, Report};
use crate::mailbox::endings::Conclusion;
use crate::mailbox::rows::{Json, first};
use crate::mailbox::{Outcome, Staged, Tx, View};
use crate::model::{
    Actor, Attachment, Caller, Cure, Departure, Ending, HoldReason, Milestone, Release, Stage,
    StallCause, TaskRecord, TaskSeq, TripEnd, WakeOptions,
};
use crate::protocol::Offer;
use crate::wire::{Gating, Pooling, Reach};
use crate::{Alias, Error, MachineName, MessageId, RequestKey, Result, limits, text};

/// The tasks that are under way to the machine ?1, and lack the stall ?2. One that has arrived cannot be unconfirmed.
const UNSTALLED: &str = "SELECT task FROM trips INDEXED BY trips_open CROSS JOIN tasks t ON t.seq = task
    WHERE machine = ?1 AND side = 'sender' AND is_open AND NOT state ->> 'is_withdrawn' AND kind = 'task'
      AND (?2 <> '\"unconfirmed\"' OR state ->> 'heard' = 0)
      AND NOT EXISTS (SELECT 1 FROM stalls WHERE stalls.task = trips.task AND cause = ?2)";

impl View<'_> {
    /// The trip of the task's present assignment.
    pub(in crate::mailbox) fn departure_of(
        &self,
        record: &TaskRecord,
    ) -> Result<Option<Departure>> {
        let departure = self.trip_of::<Departure>(record.task.seq)?.map(|trip| trip.state);
        Ok(departure.filter(|it| it.party == record.assignment.pin.party))
    }

    /// Whether [`Tx::stall_departures`] would change anything.
    pub fn has_departures_to_stall(
        &self,
        machine: &MachineName,
        cause: StallCause,
    ) -> Result<bool> {
        self.exists(UNSTALLED, params![machine, Json(cause)])
    }

    /// The letter, and the files that go with it.
    fn order_for(
        &self,
        record: &TaskRecord,
        machine: &MachineName,
        wake: Option<WakeOptions>,
    ) -> Result<(Order, Vec<Attachment>)> {
        let (task, pin) = (&record.task, &record.assignment.pin);
        let remark =
            |text: Option<String>| text.map(|it| text::cut(&it, link::REMARK_CHARS).into());
        let rework = remark(Gating::of(record).rework);
        // Work that has come back goes to the session that did it.
        let is_back =
            rework.is_some() && record.departure.as_ref().is_some_and(|it| !it.is_withdrawn);
        let parent =
            task.brief.reply_to.as_ref().map(|id| self.find_seq(id)).transpose()?.flatten();
        let parent = if is_back { Some(task.seq) } else { parent };
        let mut files = Vec::new();
        let order = Order {
            from: self.label_of(&task.brief.sender.party)?.unwrap_or_else(|| task.target.clone()),
            to: pin.party.key().session_id.as_str().parse::<Alias>()?.without_machine(),
            reply_to: parent.map(|it| self.id_shared_with(machine, it)).transpose()?.flatten(),
            is_for_other_party: is_back || (pin.revision == 0 && !task.is_pooled),
            kind: task.brief.kind,
            is_review: task.brief.review_of.is_some(),
            hop: task.brief.hop,
            wants_ack: task.brief.wants_ack,
            wake,
            body: text::cut(&task.brief.body, link::REVIEW_CHARS).to_owned(),
            files: pack(&task.brief.attachments, &mut files)?,
            inputs: self.inputs_for(&task.brief.after, &mut files)?,
            rework,
            preface: remark(Pooling::of(record).preface),
        };
        Ok((order, files))
    }

    fn inputs_for(
        &self,
        after: &[MessageId],
        files: &mut Vec<Attachment>,
    ) -> Result<Vec<link::Input>> {
        // A plan's task can come after more tasks than a send can name.
        let after = &after[..after.len().min(limits::LIST_ITEMS)];
        let share = link::INPUT_CHARS / after.len().max(1);
        let input = |id: &MessageId| {
            let report = self.find_task(id)?.and_then(|earlier| earlier.assignment.report);
            let (whole, attached) = report.map(|it| (it.text, it.attachments)).unzip();
            let (attached, result) =
                (attached.unwrap_or_default(), whole.as_deref().map(|it| text::cut(it, share)));
            let packed = pack(&attached, files)?;
            Ok(link::Input {
                id: id.clone(),
                truncated: result != whole.as_deref() || packed.len() < attached.len(),
                result: result.map(str::to_owned),
                files: packed,
            })
        };
        after.iter().map(input).collect()
    }
}

/// Adds as many of the attachments to a letter's `files` as its limits allow, and describes those.
fn pack(attachments: &[Attachment], files: &mut Vec<Attachment>) -> Result<Vec<File>> {
    let mut packed = Vec::new();
    for attachment in attachments {
        let bytes = files.iter().chain([attachment]).map(|file| file.size).sum::<u64>();
        if files.len() < link::FILES && bytes <= link::FILES_BYTES {
            files.push(attachment.clone());
            packed.push(File::of(attachment)?);
        }
    }
    Ok(packed)
}

impl Tx<'_> {
    /// Sends a task that is due to its receiver's machine. Its wake is that machine's business from now on.
    pub(in crate::mailbox) fn depart(&self, record: &mut TaskRecord) -> Result<()> {
        let party = &record.assignment.pin.party;
        let Some(machine) = party.machine() else { return Ok(()) };
        if self.is_cut_off(party)? {
            return self
                .give_up(record.clone(), format!("{machine} is no machine of this hub any more"));
        }
        let wake = record.delivery.wake.take().map(|wake| wake.options);
        self.cure(&record.delivery, Cure::Moved)?;
        self.save(&record.delivery)?;
        let (order, files) = self.order_for(record, &machine, wake)?;
        let number = self.trip_of::<Departure>(record.task.seq)?.map_or(1, |last| last.number + 1);
        let id = (&record.task.id, number);
        let mut trip =
            self.begin_trip(&machine, id, Some(record.task.seq), Departure::to(party))?;
        self.post(&mut trip, &Content::Order(order.into()), &files)?;
        self.store_trip(&trip, true)
    }

    /// The task has ended here, or has gone back to its pool.
    pub(in crate::mailbox) fn withdraw(&self, task: TaskSeq) -> Result<()> {
        let trip = self.trip_of::<Departure>(task)?.filter(|trip| trip.state.is_under_way());
        let Some(mut trip) = trip else { return Ok(()) };
        trip.state.is_withdrawn = true;
        self.post(&mut trip, &Content::Withdrawal, &[])?;
        self.store_trip(&trip, true)
    }

    /// For a machine that has long been out of reach, or has long confirmed nothing.
    pub fn stall_departures(&self, machine: &MachineName, cause: StallCause) -> Result<()> {
        if cause == StallCause::OutOfReach && self.reach_of(machine)? == Some(Reach::InReach) {
            return Ok(());
        }
        for task in self.all(UNSTALLED, params![machine, Json(cause)], first)? {
            self.stall(&mut self.task(task)?.delivery, cause)?;
        }
        Ok(())
    }

    /// The machine is back, perhaps with a mailbox that has been restored or made anew. So it is asked about each open task.
    pub(super) fn follow_up_on_departures(&self, machine: &MachineName) -> Result<()> {
        for mut trip in self.open_trips::<Departure>(machine)? {
            if !self.has_letter(trip.seq)? {
                let query = Content::Query { heard: trip.state.heard };
                let content = if trip.state.is_withdrawn { Content::Withdrawal } else { query };
                self.post(&mut trip, &content, &[])?;
                self.store_trip(&trip, true)?;
            }
            if let Some(task) = trip.task.filter(|_| trip.state.is_under_way()) {
                self.cure(&self.task(task)?.delivery, Cure::Passed(StallCause::OutOfReach))?;
            }
        }
        Ok(())
    }

    pub(super) fn abandon_departures(&self, machine: &MachineName, why: &str) -> Result<()> {
        for trip in self.open_trips::<Departure>(machine)? {
            let record = trip.task.map(|task| self.task(task)).transpose()?;
            if let Some(record) =
                record.filter(|it| it.task.state.is_open() && trip.state.is_under_way())
            {
                self.give_up(
                    record,
                    format!("{why}, and what became of the task on {machine} is not known"),
                )?;
            }
        }
        self.run(
            "UPDATE trips SET is_open = 0 WHERE machine = ? AND side = 'sender' AND is_open",
            [machine],
        )
        .map(drop)
    }

    pub(super) fn take_report(
        &self,
        machine: &MachineName,
        head: &Head,
        report: Report,
        files: Vec<Staged>,
    ) -> Result<()> {
        let Some(mut trip) = self.trip::<Departure>(machine, head)? else { return Ok(()) };
        let (before, end) = (trip.state.clone(), report.end.as_ref().map(trip_end));
        // An end goes by what it says, since a mailbox that was restored may have used its version before.
        let is_news = if end.is_some() {
            end > before.end
        } else {
            before.end.is_none() && head.version > before.heard
        };
        if !is_news {
            return Ok(());
        }
        let (hold, stall) = (report.hold, stall_in(&report));
        trip.state =
            Departure { heard: before.heard.max(head.version), hold, stall, end, ..before.clone() };
        self.store_trip(&trip, end.is_none())?;
        if !before.is_withdrawn || end.is_some() {
            self.run("DELETE FROM letters WHERE trip = ?", [trip.seq])?;
        }
        self.touch(&before.party);
        let Some(record) = trip.task.map(|task| self.task(task)).transpose()? else {
            return Ok(());
        };
        if before.is_under_way() {
            self.apply_report(record, &before, report, files)
        } else {
            self.keep_late_result(&record, &trip, report.end, files)
        }
    }

    fn apply_report(
        &self,
        record: TaskRecord,
        before: &Departure,
        report: Report,
        files: Vec<Staged>,
    ) -> Result<()> {
        let (seq, stall) = (record.task.seq, stall_in(&report));
        let receiver = Caller::asserted(before.party.clone());
        self.cure(&record.delivery, Cure::Passed(StallCause::Unconfirmed))?;
        self.apply_receipts(&record, &receiver, &report)?;
        let mut record = self.task(seq)?;
        let id = record.task.id.clone();
        match report.end {
            Some(End::Result { kind, text, verdict, .. }) => {
                let outcome = Outcome { kind, text, attachments: files };
                match verdict.filter(|_| record.task.brief.review_of.is_some()) {
                    Some(verdict) => self.give_verdict(
                        &RequestKey::generate(),
                        &receiver,
                        &id,
                        (verdict, outcome),
                        None,
                    ),
                    None => self.finish(&receiver, &id, outcome),
                }
                .map(drop)
            }
            _ if !record.task.state.is_open() => Ok(()),
            Some(End::Noted) => Err(Error::invalid("it says that a task was only a note")),
            Some(End::Dropped { reason, .. }) => {
                let reason = text::quoted_json(text::cut(&reason, limits::ERROR_CHARS));
                self.give_up(
                    record,
                    format!("{} has dropped it, saying {reason}", receiver.party.key().session_id),
                )
            }
            None if record.task.is_pooled && stall.is_some_and(StallCause::is_loss) => {
                self.take_back(record, "it has gone")
            }
            None => {
                stall.map_or(Ok(()), |cause| self.stall(&mut record.delivery, cause))?;
                let passed = before.stall.filter(|cause| Some(*cause) != stall);
                passed.map_or(Ok(()), |cause| self.cure(&record.delivery, Cure::Passed(cause)))
            }
        }
    }

    /// Records the delivery, the ACK and the progress that are news.
    fn apply_receipts(
        &self,
        record: &TaskRecord,
        receiver: &Caller,
        report: &Report,
    ) -> Result<()> {
        let id = &record.task.id;
        if report.ack_asked != record.assignment.ack_asked {
            let sql = "UPDATE assignments SET ack_asked = ? WHERE task = ? AND live";
            self.run(sql, params![report.ack_asked, record.task.seq])?;
        }
        if report.reached.is_some() && !record.was_given() {
            self.mark_given(record)?;
            self.confirm(
                &Offer { party: receiver.party.clone(), messages: vec![id.clone()], at: self.now },
                None,
            )?;
        }
        let known = record.assignment.progress.as_ref().map(|progress| &progress.text);
        match report.progress.as_ref().filter(|text| Some(*text) != known) {
            Some(text) => self.store_progress(receiver, id, text),
            None if report.reached > Some(Milestone::Delivered) => {
                self.take(receiver, id).map(drop)
            }
            None => Ok(()),
        }
    }

    fn mark_given(&self, record: &TaskRecord) -> Result<()> {
        let sql = "UPDATE deliveries SET offered_at = coalesce(offered_at, ?) WHERE seq = ?";
        self.run(sql, params![self.now, record.delivery.seq]).map(drop)
    }

    /// For a trip that was withdrawn. If its party has the task again by now, only the new trip's result counts.
    fn keep_late_result(
        &self,
        record: &TaskRecord,
        trip: &Trip<Departure>,
        end: Option<End>,
        attachments: Vec<Staged>,
    ) -> Result<()> {
        let Some(End::Result { kind, text, .. }) = end else { return Ok(()) };
        let (receiver, id) = (Caller::asserted(trip.state.party.clone()), &record.task.id);
        if self.lost_by(&receiver.party, id)?.is_none() {
            let is_latest =
                self.trip_of::<Departure>(record.task.seq)?.is_some_and(|it| it.seq == trip.seq);
            if !is_latest || record.delivery.stage != Stage::Closed {
                return Ok(());
            }
            self.mark_given(record)?;
            if !self.task(record.task.seq)?.takes_a_report() {
                return Ok(());
            }
        }
        self.finish(&receiver, id, Outcome { kind, text, attachments }).map(drop)
    }

    /// No result will come from that machine. A pool tries another member, a review goes to the operator, and any other task fails.
    fn give_up(&self, mut record: TaskRecord, why: String) -> Result<()> {
        if record.task.is_pooled {
            return self.take_back(record, &why);
        }
        let is_review = record.task.brief.review_of.is_some();
        let ending = if is_review { Ending::Cancelled } else { Ending::Failed };
        self.conclude(&mut record, Conclusion::because(ending, why), Actor::Worker)?;
        self.replace_review(&record, None)
    }
}

fn trip_end(end: &End) -> TripEnd {
    match end {
        End::Dropped { was_seen: false, .. } => TripEnd::DroppedUnseen,
        End::Dropped { .. } => TripEnd::DroppedSeen,
        End::Result { .. } | End::Noted => TripEnd::Finished,
    }
}

/// A hold that waits for that machine's operator counts too, since a container or a build box may have none.
fn stall_in(report: &Report) -> Option<StallCause> {
    let needs_operator =
        |hold: &HoldReason| hold.release() == Release::Operator && *hold != HoldReason::ForOperator;
    report.stall.or(report.hold.filter(needs_operator).map(StallCause::WakeHeld))
}
