//! Storing what a sender sends: one task for each recipient, with an assignment that is pinned to it.

use std::collections::HashMap;

use rusqlite::params;

use super::addresses::Address;
use super::deliveries::Carrying;
use super::rows::Json;
use super::{Staged, Tx, View};
use crate::git::ObjectId;
use crate::model::{
    Actor, Brief, Caller, Contract, Delivery, EventKind, Gates, Mail, Party, Pin, StallCause,
    TaskKind, TaskRecord, TaskSeq, WaitsFor, WakeOptions,
};
use crate::wire::Status;
use crate::{Alias, Error, MessageId, RequestKey, Result, Tag, Timestamp, digest, limits};

#[derive(Debug)]
pub struct NewMessage {
    /// With none, it goes to the other party of `reply_to`.
    pub aliases: Vec<Alias>,
    pub reply_to: Option<MessageId>,
    pub kind: TaskKind,
    pub body: String,
    /// With any, each is added to the body to make one task.
    pub each: Vec<String>,
    pub wants_ack: bool,
    /// Whether the results of several tasks are to share one wake.
    pub is_batch: bool,
    pub sender: Caller,
    pub tag: Option<Tag>,
    pub attachments: Vec<Staged>,
    /// Seconds from now, or a Unix time.
    pub deadline: Option<f64>,
    pub after: Vec<MessageId>,
    /// `None` leaves the message for the session's next turn.
    pub wake: Option<WakeOptions>,
    pub max_hops: u32,
    pub expect_revision: Option<u32>,
    pub gates: Option<NewGates>,
}

/// The commit that each receiver's work will be counted from. It is found out before the transaction, which runs no program.
pub type Starts = HashMap<Party, Option<ObjectId>>;

/// Gates whose reviewer and start have yet to be settled.
#[derive(Debug)]
pub struct NewGates {
    pub gates: Gates,
    pub starts: Starts,
}

impl NewMessage {
    /// A task with no extras and no wake.
    pub fn task(alias: Alias, body: String, sender: Caller) -> Self {
        Self {
            aliases: vec![alias],
            reply_to: None,
            kind: TaskKind::Task,
            body,
            each: Vec::new(),
            wants_ack: false,
            is_batch: false,
            sender,
            tag: None,
            attachments: Vec::new(),
            deadline: None,
            after: Vec::new(),
            wake: None,
            max_hops: u32::MAX,
            expect_revision: None,
            gates: None,
        }
    }

    /// Stands for its content. Keys that earlier releases stored are compared with it, so it must not change.
    fn fingerprint(&self) -> String {
        let files: Vec<_> = self.attachments.iter().map(Staged::identity).collect();
        let mut content = serde_json::json!([
            self.aliases,
            self.reply_to,
            self.kind,
            self.body,
            self.tag,
            files,
            self.after
        ]);
        if let Some(parts) =
            content.as_array_mut().filter(|_| self.wants_ack || !self.each.is_empty())
        {
            parts.push(serde_json::json!([self.each, self.wants_ack]));
        }
        if let Some((parts, new)) = content.as_array_mut().zip(self.gates.as_ref()) {
            parts.push(serde_json::json!(new.gates.terms));
        }
        digest(content.to_string())
    }

    /// The body of each task that differs from the others.
    fn bodies(&self) -> Vec<String> {
        let joined = |own: &String| match self.body.as_str() {
            "" => own.clone(),
            shared => format!("{shared}\n\n{own}"),
        };
        match self.each.as_slice() {
            [] => vec![self.body.clone()],
            each => each.iter().map(joined).collect(),
        }
    }
}

impl View<'_> {
    /// Whom such a message would go to, each with the name that its sender knows.
    pub fn recipients(
        &self,
        aliases: &[Alias],
        reply_to: Option<&MessageId>,
        sender: &Party,
    ) -> Result<Vec<(Alias, Party)>> {
        let parent = reply_to.map(|id| self.task_behind(id)).transpose()?;
        let addresses = self.addresses(aliases, parent.as_ref(), sender)?;
        Ok(addresses.into_iter().map(|to| (to.alias, to.pin.party)).collect())
    }

    /// The task that an id stands for. That of a notice serves too: an agent that has read a result has both at hand.
    pub fn task_behind(&self, id: &MessageId) -> Result<TaskRecord> {
        match self.mail(id)? {
            Mail::Task(record) => Ok(*record),
            Mail::Notice(record) => self.task(self.seq_of(&record.notice.about)?),
        }
    }
}

impl Tx<'_> {
    /// Stores a task for each recipient, or none at all.
    pub fn send(&self, key: &RequestKey, message: NewMessage) -> Result<Vec<Status>> {
        message.bodies().iter().try_for_each(|body| limits::check_body(body))?;
        let ids: Vec<MessageId> =
            self.once(key, &message.fingerprint(), || self.send_new(message))?;
        // Of a send to several, those that finished may have been pruned since.
        let kept = ids.iter().filter_map(|id| self.find_status(id).transpose());
        Some(kept.collect::<Result<Vec<_>>>()?).filter(|kept| !kept.is_empty()).ok_or_else(|| {
            Error::not_found(
                "this was sent before, and is no longer in the mailbox. To send it again, use a new key.",
            )
        })
    }

    fn send_new(&self, mut message: NewMessage) -> Result<Vec<MessageId>> {
        let parent = message.reply_to.as_ref().map(|id| self.task_behind(id)).transpose()?;
        let addresses = self.addresses(&message.aliases, parent.as_ref(), &message.sender.party)?;
        for address in &addresses {
            self.check_reachable(address, message.expect_revision, message.wake)?;
            self.check_for_pool(
                address,
                message.kind,
                message.gates.as_ref().map(|new| &new.gates),
            )?;
        }
        let (waking, bodies) = ((message.wake, message.max_hops), message.bodies());
        let ids: Vec<_> =
            (0..count_tasks(&addresses, &message.each)?).map(|_| MessageId::generate()).collect();
        let starts =
            message.gates.as_mut().map(|new| std::mem::take(&mut new.starts)).unwrap_or_default();
        let batch = ids.first().filter(|_| message.is_batch && ids.len() > 1).cloned();
        let mut brief = Brief { batch, ..self.brief_of(message, parent.as_ref())? };
        if let Some(parent) = parent {
            self.open_thread(parent.task.seq)?;
            if brief.sender.party == Party::Operator {
                self.close_question(&parent)?;
            }
        }
        let tasks = ids.into_iter().zip(addresses.iter().cycle()).zip(bodies.iter().cycle());
        let store = |((id, to), body): (_, &String)| {
            brief.body.clone_from(body);
            set_start(&mut brief, &starts, to)?;
            self.store_task(id, &brief, to, waking, Actor::Party(&brief.sender.party))
        };
        tasks.map(store).collect()
    }

    /// The task has a reply, and so begins a thread unless it is in one.
    pub(super) fn open_thread(&self, task: TaskSeq) -> Result<()> {
        self.run("UPDATE tasks SET thread = id WHERE seq = ? AND thread IS NULL", [task]).map(drop)
    }

    /// Checks what the sender asked for, resolves it, and puts its attachments in place.
    fn brief_of(&self, message: NewMessage, parent: Option<&TaskRecord>) -> Result<Brief> {
        let parent = parent.map(|parent| &parent.task);
        let after = message.after.iter().map(|id| Ok(self.task_behind(id)?.task.id));
        let earlier_hops = parent.map_or(0, |parent| parent.brief.hop);
        Ok(Brief {
            kind: message.kind,
            tag: message.tag.or_else(|| parent?.brief.tag.clone()),
            reply_to: parent.map(|parent| parent.id.clone()),
            thread: parent.map(|parent| parent.brief.thread.as_ref().unwrap_or(&parent.id).clone()),
            after: after.collect::<Result<_>>()?,
            hop: self.hop_of(&message.sender.party)?.max(earlier_hops).saturating_add(1),
            deadline: message.deadline.map(|given| self.now.deadline(given)).transpose()?,
            wants_ack: message.wants_ack,
            batch: None,
            gates: message.gates.map(|new| self.pin_reviewer(new.gates)).transpose()?,
            review_of: None,
            step: None,
            attachments: self.keep(message.attachments)?,
            sender: message.sender,
            body: message.body,
        })
    }

    fn pin_reviewer(&self, gates: Gates) -> Result<Gates> {
        let address =
            gates.terms.review.as_ref().map(|alias| self.address_of(alias)).transpose()?;
        Ok(Gates { reviewer: address.map(|address| address.pin.party), ..gates })
    }

    /// Stores one task with its assignment and delivery. It waits if it is past `max_hops`, comes after others or is for a pool.
    pub(super) fn store_task(
        &self,
        id: MessageId,
        brief: &Brief,
        to: &Address,
        (wake, max_hops): (Option<WakeOptions>, u32),
        actor: Actor,
    ) -> Result<MessageId> {
        self.check_reviewer(brief, to)?;
        check_crossing(brief, to)?;
        if self.is_cut_off(&to.pin.party)? {
            return Err(Error::refused(format!(
                "`{}` is on a machine that is no longer in this one's hub. Choose another receiver.",
                to.alias
            )));
        }
        let is_past_limit = brief.hop > max_hops;
        // The operator sees a task at the limit by its held wake, so it gets one even if none was asked for.
        let wake = wake.or(is_past_limit.then_some(WakeOptions::with_priority(false)));
        let (seq, delivery) = self.insert_task(id, brief, to, wake, self.now)?;
        let detail = format!("for {}", to.pin.party);
        self.record(EventKind::Queued, actor, &delivery, &detail)?;
        self.depend(seq, &brief.after)?;
        if brief.deadline.is_some() {
            self.set_timer();
        }
        self.flag_question_for_operator(brief, to)?;
        if is_past_limit {
            let cause = format!(
                "it is hop {} of a chain of agents' messages, past [policy] max_hops; they may be talking in circles",
                brief.hop
            );
            self.withhold(&mut self.task(seq)?, WaitsFor::HopLimit, &cause)?;
        } else if !brief.after.is_empty()
            || brief.is_to_land()
            || brief.step.is_some()
            || to.pin.party == Party::Nobody
        {
            self.admit(seq)?;
        } else if to.pin.party.is_remote() {
            self.depart(&mut self.task(seq)?)?;
        }
        Ok(delivery.message)
    }

    pub(super) fn insert_task(
        &self,
        id: MessageId,
        brief: &Brief,
        to: &Address,
        wake: Option<WakeOptions>,
        created_at: Timestamp,
    ) -> Result<(TaskSeq, Delivery)> {
        let sql = "INSERT INTO tasks (id, target, created_at, kind, sender, sender_identity, tag, reply_to, thread, hop,
                       deadline, after, wants_ack, batch, gates, review_of, step, is_pooled, attachments, body)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            id,
            to.alias,
            created_at,
            brief.kind,
            brief.sender.party,
            brief.sender.identity,
            brief.tag,
            brief.reply_to,
            brief.thread,
            brief.hop,
            brief.deadline,
            Json(&brief.after),
            brief.wants_ack,
            brief.batch,
            brief.gates.as_ref().map(Json),
            brief.review_of,
            brief.step,
            to.pin.party == Party::Nobody,
            Json(&brief.attachments),
            brief.body
        ];
        let seq = TaskSeq(self.insert(sql, values)?);
        let carrying = Carrying {
            message: id,
            alias: to.alias.clone(),
            kind: brief.kind.into(),
            task: Some(seq),
        };
        let delivery = self.add_delivery(carrying, &to.pin.party, wake)?;
        self.insert_assignment(&delivery, 1, brief, &to.pin)?;
        Ok((seq, delivery))
    }

    pub(super) fn insert_assignment(
        &self,
        delivery: &Delivery,
        number: u32,
        brief: &Brief,
        pin: &Pin,
    ) -> Result<()> {
        // Rounds bound these wakes, but nothing here bounds what another machine calls a review.
        if (brief.review_of.is_some() || brief.step.is_some()) && !brief.sender.party.is_remote() {
            self.run("UPDATE deliveries SET is_bounded = 1 WHERE seq = ?", [delivery.seq])?;
        }
        let sql = "INSERT INTO assignments (task, number, party, revision, delivery, ack_asked) VALUES (?, ?, ?, ?, ?, ?)";
        let ack_asked = self.asks_ack(brief, &pin.party)?;
        self.run(
            sql,
            params![delivery.task, number, pin.party, pin.revision, delivery.seq, ack_asked],
        )
        .map(drop)
    }

    /// While nobody has the task, it is not known that none will be asked for.
    pub(super) fn asks_ack(&self, brief: &Brief, party: &Party) -> Result<bool> {
        Ok(brief.wants_ack || self.contract_of(party)? == Contract::Full)
    }

    /// A question stalls the task that it is about. Whoever typed that task may be in `courier wait`,
    /// which shows only that task's obstacles.
    fn flag_question_for_operator(&self, brief: &Brief, to: &Address) -> Result<()> {
        let is_question = brief.kind == TaskKind::Task && to.pin.party == Party::Operator;
        let Some(subject) = brief.reply_to.as_ref().filter(|_| is_question) else { return Ok(()) };
        let Some(mut subject) = self.find_task(subject)? else { return Ok(()) };
        self.stall(&mut subject.delivery, StallCause::Question)
    }
}

/// Refuses what cannot go to another machine.
fn check_crossing(brief: &Brief, to: &Address) -> Result<()> {
    if to.pin.party.is_remote() && brief.sender.party.is_remote() {
        return Err(Error::refused(format!(
            "`{}` is on another machine, and a machine passes on no mail between two others. Choose one of its own sessions.",
            to.alias
        )));
    }
    brief.gates.as_ref().map_or(Ok(()), |gates| gates.terms.check_for(&to.alias, &to.pin.party))
}

pub(super) fn set_start(brief: &mut Brief, starts: &Starts, to: &Address) -> Result<()> {
    let moved = || {
        Error::refused(format!(
            "`{}` has just moved to {}, and nothing was sent. Try again.",
            to.alias, to.pin.party
        ))
    };
    // A pool's task gets its start when a member gets the task.
    if let Some(gates) = brief.gates.as_mut().filter(|_| to.pin.party != Party::Nobody) {
        gates.start = starts.get(&to.pin.party).ok_or_else(moved)?.clone();
    }
    Ok(())
}

/// One for each recipient or, if there are such, for each of the texts in `each`.
fn count_tasks(addresses: &[Address], each: &[String]) -> Result<usize> {
    match (addresses.len(), each.len()) {
        (recipients, 0) => Ok(recipients),
        (recipients, texts) if recipients == 1 || recipients == texts => Ok(texts),
        (recipients, texts) => Err(Error::invalid(format!(
            "`each` has {texts} items for {recipients} aliases. Name one alias for all, or one for each item."
        ))),
    }
}
