//! The receiver's side of a message: delivered, acknowledged, under way, finished.

use rusqlite::params;

use super::rows::Json;
use super::{Staged, Tx};
use crate::model::{
    Actor, Attachment, Caller, EventKind, Kind, Message, MessageState, ResultKind, Route, Status,
};
use crate::protocol::Offer;
use crate::wake::RECEIVE_TOOL;
use crate::{Error, Harness, MessageId, RequestKey, Result, SessionKey, Timestamp, limits};

/// What a receiver returns.
#[derive(Debug)]
pub struct Outcome {
    pub kind: ResultKind,
    pub text: String,
    pub attachments: Vec<Staged>,
}

impl Outcome {
    fn is_stored_in(&self, message: &Message) -> bool {
        let stored = message
            .result_attachments
            .iter()
            .map(|Attachment { name, sha256, .. }| (name.as_str(), sha256.as_str()));
        message.result_kind == Some(self.kind)
            && message.result.as_ref() == Some(&self.text)
            && stored.eq(self.attachments.iter().map(Staged::identity))
    }
}

impl Tx<'_> {
    /// The client has flushed these messages. `route` is given when the fetch itself was the wake.
    pub fn confirm(&self, offer: &Offer, route: Option<Route>) -> Result<()> {
        for id in &offer.messages {
            let message = self.own_status(&offer.session, id)?.message;
            self.run("UPDATE messages SET hook_due = 0 WHERE id = ? AND hook_due", [id])?;
            if message.state.awaits_ack() {
                self.deliver(&message, offer.at, route)?;
            }
        }
        let sql = "UPDATE jobs SET passed_over = 1
                   WHERE harness = ? AND session_id = ? AND standing IN ('working', 'outstanding', 'unfetched') AND NOT passed_over";
        self.run(sql, params![offer.session.harness, offer.session.session_id]).map(drop)
    }

    /// A note asks for nothing more, so its ACK finishes it.
    pub fn acknowledge(&self, caller: &Caller, id: &MessageId) -> Result<Status> {
        self.accept(caller, id)?;
        let status = self.status(id)?;
        if status.message.kind != Kind::Note || !status.message.state.is_open() {
            return Ok(status);
        }
        self.conclude(id, MessageState::Completed, None, Actor::Session(&caller.session))?;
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
        self.once(key, "progress", || {
            if !self.acknowledge(caller, id)?.message.state.is_open() {
                return Ok(());
            }
            self.run(
                "UPDATE messages SET progress = ?, progress_at = ? WHERE id = ?",
                params![text, self.now, id],
            )?;
            self.unstall(self.seq_of(id)?)?;
            self.record_receipt(EventKind::Progress, &caller.session, id, text)
        })?;
        self.status(id)
    }

    /// A result that comes after a cancellation or the deadline is kept and marked late; the state stays.
    pub fn finish(&self, caller: &Caller, id: &MessageId, outcome: Outcome) -> Result<Status> {
        limits::check_result(&outcome.text)?;
        let message = match self.accept(caller, id)? {
            Some(unchanged) => unchanged,
            None => self.status(id)?.message,
        };
        let late = matches!(message.state, MessageState::Cancelled | MessageState::Expired)
            && message.result.is_none()
            && !message.kind.is_notice();
        if !message.state.is_open() && !late {
            return if outcome.is_stored_in(&message) {
                self.status(id)
            } else {
                Err(already_over(&message))
            };
        }
        if late {
            self.offered_at(&message)?;
        }
        // 'asserted' sorts before 'verified', so min() keeps the weaker.
        let sql =
            "UPDATE messages SET result_kind = ?2, result = ?3, result_attachments = ?4, late = ?5,
                       receiver_identity = min(coalesce(receiver_identity, ?6), ?6) WHERE id = ?1";
        let files = Json(self.keep(outcome.attachments)?);
        self.run(sql, params![id, outcome.kind, outcome.text, files, late, caller.identity])?;
        // A script's loop is deliberate: each task that it finishes ends a chain.
        if caller.session.harness == Harness::Shell {
            self.set_hop(&caller.session, 0)?;
        }
        let state = if outcome.kind == ResultKind::Failed {
            MessageState::Failed
        } else {
            MessageState::Completed
        };
        if late {
            self.note_late_result(caller, id)?
        } else {
            self.conclude(id, state, None, Actor::Session(&caller.session))?
        }
        self.status(id)
    }

    fn note_late_result(&self, caller: &Caller, id: &MessageId) -> Result<()> {
        self.record_receipt(EventKind::LateResult, &caller.session, id, caller.identity.as_str())?;
        self.withdraw(id, &[Kind::Cancellation])?;
        let task = self.status(id)?.message;
        // Whoever cancelled a task wants no more of it; whoever ran out of time may still use the result.
        if task.state == MessageState::Expired {
            self.withdraw(id, &[Kind::Result])?;
            self.tell_of_end(&task)?;
        }
        Ok(())
    }

    /// Records the ACK if it is due. If it is not, returns the message, which needs no second read.
    fn accept(&self, caller: &Caller, id: &MessageId) -> Result<Option<Message>> {
        self.expire()?;
        let message = self.own_status(&caller.session, id)?.message;
        if !message.state.awaits_ack() {
            return Ok(Some(message));
        }
        if message.state == MessageState::Queued {
            self.deliver(&message, self.offered_at(&message)?, None)?;
        }
        if !message.kind.is_notice() {
            let sql = "UPDATE messages SET state = 'acknowledged', acknowledged_at = ?, receiver_identity = ?, hook_due = 0 WHERE id = ?";
            self.run(sql, params![self.now, caller.identity, id])?;
            self.record_receipt(
                EventKind::Acknowledged,
                &caller.session,
                id,
                caller.identity.as_str(),
            )?;
            self.close_job(self.seq_of(id)?)?;
        }
        Ok(None)
    }

    /// A session can answer only what it was given in full.
    fn offered_at(&self, message: &Message) -> Result<Timestamp> {
        let id = &message.id;
        let offered_at = self
            .one("SELECT offered_at FROM messages WHERE id = ?", [id], |row| row.get(0))?
            .flatten();
        offered_at.or(message.delivered_at).ok_or_else(|| match message.state {
            MessageState::Queued => Error::refused(format!(
                "{id} has not been fetched in full. Fetch it first, with {RECEIVE_TOOL} or `courier inbox`."
            )),
            _ => already_over(message),
        })
    }

    fn deliver(&self, message: &Message, at: Timestamp, route: Option<Route>) -> Result<()> {
        let (id, recipient) = (&message.id, message.recipient());
        let seq = self.seq_of(id)?;
        self.touch(&recipient);
        // What the session sends next follows from this. A result takes it back to where it sent the task.
        if matches!(message.kind, Kind::Task | Kind::Note | Kind::Result) {
            self.set_hop(&recipient, message.hop)?;
        }
        if message.kind.is_notice() {
            return self.retire_notice(seq, MessageState::Completed);
        }
        self.run(
            "UPDATE messages SET state = 'delivered', delivered_at = coalesce(delivered_at, ?) WHERE id = ?",
            params![at, id],
        )?;
        if recipient.harness != Harness::Shell {
            self.set_timer();
        }
        if let Some(route) = route {
            self.credit_route(seq, route)?;
        }
        if message.state == MessageState::Queued {
            self.record_receipt(EventKind::Delivered, &recipient, id, "")?;
        }
        self.note_fetched(seq)
    }

    fn record_receipt(
        &self,
        kind: EventKind,
        session: &SessionKey,
        id: &MessageId,
        detail: &str,
    ) -> Result<()> {
        self.touch(session);
        self.record(kind, Actor::Session(session), &[self.seq_of(id)?], detail)
    }
}

fn already_over(message: &Message) -> Error {
    let (id, state) = (&message.id, message.state);
    Error::refused(match &message.end_reason {
        Some(why) => format!("{id} is already {state}: {why}. No result is needed."),
        None if message.kind != Kind::Task => format!(
            "{id} is a {} and takes no result. To answer it, send a message with `reply_to`.",
            message.kind
        ),
        None => format!(
            "{id} is already {state}, and its result stands. Send anything more as a new message."
        ),
    })
}
