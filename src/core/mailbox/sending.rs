//! Storing what a sender sends: one message for each recipient, each pinned to its session.

use rusqlite::params;

use super::rows::Json;
use super::{Staged, Tx};
use crate::model::{
    Actor, Attachment, Caller, EventKind, HoldReason, Job, JobOptions, Kind, Message, Status,
};
use crate::{
    Alias, Error, MessageId, RequestKey, Result, SessionKey, Tag, Timestamp, digest, limits,
};

/// No deadline is thirty years ahead, and none is before 2001.
const EARLIEST_UNIX_TIME: f64 = 1e9;

#[derive(Debug)]
pub struct NewMessage {
    /// With none, it goes to the other party of `reply_to`.
    pub aliases: Vec<Alias>,
    pub reply_to: Option<MessageId>,
    pub kind: Kind,
    pub body: String,
    pub sender: Caller,
    pub tag: Option<Tag>,
    pub attachments: Vec<Staged>,
    /// Seconds from now, or a Unix time.
    pub deadline: Option<f64>,
    pub after: Vec<MessageId>,
    /// `None` leaves the message for the session's next turn.
    pub wake: Option<JobOptions>,
    pub max_hops: u32,
    pub expect_revision: Option<u32>,
}

impl NewMessage {
    /// A task with no extras and no wake.
    pub fn task(alias: Alias, body: String, sender: Caller) -> Self {
        let (attachments, after) = (Vec::new(), Vec::new());
        Self {
            aliases: vec![alias],
            reply_to: None,
            kind: Kind::Task,
            body,
            sender,
            tag: None,
            attachments,
            deadline: None,
            after,
            wake: None,
            max_hops: u32::MAX,
            expect_revision: None,
        }
    }

    fn fingerprint(&self) -> String {
        let files: Vec<_> = self.attachments.iter().map(Staged::identity).collect();
        digest(
            serde_json::json!([
                self.aliases,
                self.reply_to,
                self.kind,
                self.body,
                self.tag,
                files,
                self.after
            ])
            .to_string(),
        )
    }
}

pub(super) struct Address {
    pub alias: Alias,
    /// 0 for a reply, which no binding governs.
    pub revision: u32,
    pub session: SessionKey,
}

/// What the messages of one send have in common, once it has been checked.
pub(super) struct Shared {
    pub attachments: Vec<Attachment>,
    pub deadline: Option<Timestamp>,
    pub thread: Option<MessageId>,
    pub hop: u32,
}

impl Tx<'_> {
    /// Stores every message with its job and its event, or none of them.
    pub fn send(&self, key: &RequestKey, message: NewMessage) -> Result<Vec<Status>> {
        limits::check_body(&message.body)?;
        let ids: Vec<MessageId> =
            self.once(key, &message.fingerprint(), || self.insert_all(message))?;
        // Of a send to several, those that finished may have been pruned since.
        let kept = ids.iter().filter_map(|id| self.find_status(id).transpose());
        Some(kept.collect::<Result<Vec<_>>>()?).filter(|kept| !kept.is_empty()).ok_or_else(|| {
            Error::not_found(
                "this was sent before, and is no longer in the mailbox. To send it again, use a new key.",
            )
        })
    }

    fn insert_all(&self, mut message: NewMessage) -> Result<Vec<MessageId>> {
        let sender = &message.sender.session;
        let parent = message.reply_to.as_ref().map(|id| self.parent(id)).transpose()?;
        let addresses = match (&parent, message.aliases.as_slice()) {
            (Some(parent), []) => vec![self.other_party(parent, sender)?],
            (None, []) => return Err(Error::invalid("name an `alias`, or a message to reply to.")),
            (_, aliases) => {
                aliases.iter().map(|alias| self.address_of(alias)).collect::<Result<_>>()?
            }
        };
        addresses.iter().try_for_each(|address| self.check_reachable(&message, address))?;
        message.after =
            message.after.iter().map(|id| Ok(self.parent(id)?.id)).collect::<Result<_>>()?;
        let sql = "SELECT hop FROM sessions WHERE harness = ? AND session_id = ?";
        let inherited = self.number(sql, params![sender.harness, sender.session_id])? as u32;
        let shared = Shared {
            hop: inherited.max(parent.as_ref().map_or(0, |parent| parent.hop)).saturating_add(1),
            deadline: message.deadline.map(|deadline| self.deadline(deadline)).transpose()?,
            thread: parent
                .as_ref()
                .map(|parent| parent.thread.clone().unwrap_or_else(|| parent.id.clone())),
            attachments: self.keep(std::mem::take(&mut message.attachments))?,
        };
        if let Some(parent) = parent {
            self.run(
                "UPDATE messages SET thread = id WHERE id = ? AND thread IS NULL",
                [&parent.id],
            )?;
            message.reply_to = Some(parent.id);
        }
        addresses
            .iter()
            .map(|address| self.insert(&message, address, &shared, &message.sender.session))
            .collect()
    }

    pub(super) fn insert(
        &self,
        message: &NewMessage,
        to: &Address,
        shared: &Shared,
        actor: &SessionKey,
    ) -> Result<MessageId> {
        let id = MessageId::generate();
        let seq = self.insert_row(&id, message, to, shared)?;
        self.record(
            EventKind::Queued,
            Actor::Session(actor),
            &[seq],
            &format!("for {}", to.session),
        )?;
        self.touch(&to.session);
        self.depend(seq, &message.after)?;
        if shared.deadline.is_some() {
            self.set_timer();
        }
        self.flag_question_for_operator(message, to)?;
        self.schedule((seq, &id), message, to, shared.hop)?;
        Ok(id)
    }

    fn insert_row(
        &self,
        id: &MessageId,
        message: &NewMessage,
        to: &Address,
        shared: &Shared,
    ) -> Result<i64> {
        let from = &message.sender;
        let sql = "INSERT INTO messages (id, alias, binding_revision, harness, session_id, sender_harness, sender_session_id,
                       sender_identity, state, kind, tag, reply_to, thread, hop, deadline, after, created_at, attachments, body)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(
            sql,
            params![
                id,
                to.alias,
                to.revision,
                to.session.harness,
                to.session.session_id,
                from.session.harness,
                from.session.session_id,
                from.identity,
                message.kind,
                message.tag,
                message.reply_to,
                shared.thread,
                shared.hop,
                shared.deadline,
                Json(&message.after),
                self.now,
                Json(&shared.attachments),
                message.body
            ],
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    /// Whoever typed the task may be in `courier wait`, which shows only that task's obstacles.
    fn flag_question_for_operator(&self, message: &NewMessage, to: &Address) -> Result<()> {
        if let Some(task) = message
            .reply_to
            .as_ref()
            .filter(|_| message.kind == Kind::Task && to.session == SessionKey::operator())
        {
            self.stall(self.seq_of(task)?, Job::AWAITS_OPERATOR)?;
        }
        Ok(())
    }

    /// Gives the message its wake, and holds it at the hop limit or for the tasks before it.
    fn schedule(
        &self,
        (seq, id): (i64, &MessageId),
        message: &NewMessage,
        to: &Address,
        hop: u32,
    ) -> Result<()> {
        let at_limit = hop > message.max_hops;
        if let Some(options) = message.wake.or(at_limit.then_some(JobOptions::with_priority(false)))
        {
            self.arm(seq, &to.session, options)?;
        }
        if at_limit {
            self.run("UPDATE messages SET withheld = 1 WHERE seq = ?", [seq])?;
            let cause = format!(
                "it is hop {hop} of a chain of agents' messages, past [policy] max_hops; they may be talking in circles"
            );
            self.hold(&[seq], HoldReason::HopLimit, &cause)?;
        } else if !message.after.is_empty() {
            self.admit(id)?;
        }
        Ok(())
    }

    pub(super) fn address_of(&self, alias: &Alias) -> Result<Address> {
        self.binding(alias).map(|binding| Address {
            session: binding.session(),
            revision: binding.revision,
            alias: binding.alias,
        })
    }

    /// A notice's id stands for its task: an agent that has read a result has both at hand.
    fn parent(&self, id: &MessageId) -> Result<Message> {
        let message = self.status(id)?.message;
        match &message.about {
            Some(task) => Ok(self.status(task)?.message),
            None => Ok(message),
        }
    }

    fn other_party(&self, parent: &Message, sender: &SessionKey) -> Result<Address> {
        let session = if *sender == parent.recipient() {
            self.heir_of(&parent.sender())?.unwrap_or_else(|| parent.sender())
        } else {
            let stranger = |_| {
                Error::session_mismatch(format!(
                    "{sender} is neither party of {}. Name an alias to send to.",
                    parent.id
                ))
            };
            self.check_owner(parent, sender).map(|()| parent.recipient()).map_err(stranger)?
        };
        Ok(Address { alias: self.name_of(&session)?, revision: 0, session })
    }

    pub(super) fn check_reachable(&self, message: &NewMessage, to: &Address) -> Result<()> {
        if message.expect_revision.is_some_and(|expected| expected != to.revision) {
            let Address { alias, session, .. } = to;
            return Err(Error::refused(format!(
                "`{alias}` has moved to {session}, and nothing was sent. Look again."
            )));
        }
        if message.wake.is_some() || self.session(&to.session)?.is_none_or(|session| session.online)
        {
            return Ok(());
        }
        let session = &to.session;
        Err(Error::refused(format!(
            "{session} is offline and has no next turn. Send with dispatch, so that it is woken when it returns."
        )))
    }

    fn deadline(&self, given: f64) -> Result<Timestamp> {
        let deadline =
            Timestamp(if given < EARLIEST_UNIX_TIME { self.now.0 + given } else { given });
        if deadline > self.now {
            return Ok(deadline);
        }
        Err(Error::invalid(
            "the deadline has already passed. Give seconds from now, or a later Unix time.",
        ))
    }
}
