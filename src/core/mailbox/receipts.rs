//! The receiver's side of a message: delivered, acknowledged, finished.

use rusqlite::params;

use super::rows::Json;
use super::{Staged, Tx};
use crate::model::{
    Actor, Attachment, Caller, EventKind, Message, MessageState, ResultKind, Route, Status,
};
use crate::protocol::Offer;
use crate::wake::RECEIVE_TOOL;
use crate::{Error, MessageId, Result, SessionKey, Timestamp, limits};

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
            if message.state.awaits_ack() {
                self.deliver(&message, offer.at, route)?;
            }
        }
        let sql = "UPDATE jobs SET passed_over = 1
                   WHERE harness = ? AND session_id = ? AND standing IN ('working', 'outstanding', 'unfetched') AND NOT passed_over";
        self.run(sql, params![offer.session.harness, offer.session.session_id]).map(drop)
    }

    pub fn acknowledge(&self, caller: &Caller, id: &MessageId) -> Result<Status> {
        let message = self.own_status(&caller.session, id)?.message;
        if message.state.awaits_ack() {
            self.accept(caller, &message)?;
        }
        self.status(id)
    }

    pub fn finish(&self, caller: &Caller, id: &MessageId, outcome: Outcome) -> Result<Status> {
        limits::check_result(&outcome.text)?;
        let status = self.acknowledge(caller, id)?;
        let state = status.message.state;
        if !state.is_open() {
            let refusal = || {
                Error::refused(format!(
                    "{id} is already {state}, and its result stands. Send anything more as a new message."
                ))
            };
            return if outcome.is_stored_in(&status.message) { Ok(status) } else { Err(refusal()) };
        }
        // 'asserted' sorts before 'verified', so min() keeps the weaker.
        let sql = "UPDATE messages SET state = ?2, result_kind = ?2, result = ?3, result_attachments = ?4,
                       completed_at = ?5, receiver_identity = min(coalesce(receiver_identity, ?6), ?6) WHERE id = ?1";
        let files = Json(self.keep(outcome.attachments)?);
        self.run(sql, params![id, outcome.kind, outcome.text, files, self.now, caller.identity])?;
        let kind = if outcome.kind == ResultKind::Failed {
            EventKind::Failed
        } else {
            EventKind::Completed
        };
        self.record_receipt(kind, &caller.session, id, caller.identity.as_str())?;
        self.status(id)
    }

    fn accept(&self, caller: &Caller, message: &Message) -> Result<()> {
        let id = &message.id;
        if message.state == MessageState::Queued {
            let offered_at = self
                .one("SELECT offered_at FROM messages WHERE id = ?", [id], |row| row.get(0))?
                .flatten();
            let unseen = || {
                Error::refused(format!(
                    "{id} has not been fetched in full. Fetch it first, with {RECEIVE_TOOL} or `courier inbox`."
                ))
            };
            self.deliver(message, offered_at.ok_or_else(unseen)?, None)?;
        }
        let sql = "UPDATE messages SET state = 'acknowledged', acknowledged_at = ?, receiver_identity = ? WHERE id = ?";
        self.run(sql, params![self.now, caller.identity, id])?;
        self.record_receipt(
            EventKind::Acknowledged,
            &caller.session,
            id,
            caller.identity.as_str(),
        )?;
        self.close_job(self.seq_of(id)?)
    }

    fn deliver(&self, message: &Message, at: Timestamp, route: Option<Route>) -> Result<()> {
        let (id, recipient) = (&message.id, message.recipient());
        let sql = "UPDATE messages SET state = 'delivered', delivered_at = coalesce(delivered_at, ?), hook_due = 0 WHERE id = ?";
        self.run(sql, params![at, id])?;
        let seq = self.seq_of(id)?;
        if let Some(route) = route {
            self.credit_route(seq, route)?;
        }
        if message.state == MessageState::Queued {
            self.record_receipt(EventKind::Delivered, &recipient, id, "")?;
        }
        self.touch(&recipient);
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
