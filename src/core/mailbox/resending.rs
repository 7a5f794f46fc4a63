//! Moving an open task to another session, as a new message that supersedes the old.

use super::Tx;
use super::rows::Json;
use super::sending::{Address, NewMessage, Shared};
use crate::model::{Actor, Caller, JobOptions, Kind, Message, MessageState, Status};
use crate::{Alias, Error, MessageId, RequestKey, Result, SessionKey};

impl Tx<'_> {
    /// Sends an open task anew, to the session that `alias` names now.
    pub fn resend(
        &self,
        key: &RequestKey,
        id: &MessageId,
        (alias, expect_revision): (Option<&Alias>, Option<u32>),
        wake: JobOptions,
        actor: &SessionKey,
    ) -> Result<Status> {
        let new = self.once(key, "resend", || {
            let Status { message: old, job, .. } = self.status(id)?;
            self.check_owner(&old, actor)?;
            if let Some(limit) = job
                .and_then(|job| job.reason)
                .filter(|reason| reason.is_a_limit() && *actor != SessionKey::operator())
            {
                return Err(Error::refused(format!("{id} is held at a limit. {}", limit.remedy())));
            }
            let address = self.address_of(alias.unwrap_or(&old.alias))?;
            check_resend(&old, &address)?;
            let message =
                NewMessage { wake: Some(wake), expect_revision, ..copy_of(&old, &address) };
            self.check_reachable(&message, &address)?;
            let new = self.insert(&message, &address, &self.shared_with(&old)?, actor)?;
            self.supersede(&old, &new, &address, actor)?;
            Ok(new)
        })?;
        self.status(&new)
    }

    fn shared_with(&self, old: &Message) -> Result<Shared> {
        let sql = "SELECT attachments FROM messages WHERE id = ?";
        let attachments = self.one(sql, [&old.id], |row| row.get(0).map(|Json(stored)| stored))?;
        Ok(Shared {
            attachments: attachments.unwrap_or_default(),
            deadline: old.deadline,
            thread: old.thread.clone(),
            hop: old.hop,
        })
    }

    fn supersede(
        &self,
        old: &Message,
        new: &MessageId,
        to: &Address,
        actor: &SessionKey,
    ) -> Result<()> {
        let id = &old.id;
        self.run("UPDATE messages SET superseded_by = ? WHERE id = ?", [new, id])?;
        self.pass_followers(id, new)?;
        let reason = format!("it was superseded by {new}");
        self.end_early(old, MessageState::Cancelled, &reason, Actor::Session(actor))?;
        if *actor != old.sender() {
            let text = format!("Your task {id} was moved to `{}`, and is now {new}.", to.alias);
            self.notify(&old.sender(), Kind::Recap, old, &text)?;
        }
        Ok(())
    }
}

fn copy_of(old: &Message, to: &Address) -> NewMessage {
    let sender = Caller { session: old.sender(), identity: old.sender_identity };
    NewMessage {
        reply_to: old.reply_to.clone(),
        kind: old.kind,
        tag: old.tag.clone(),
        after: old.after.clone(),
        ..NewMessage::task(to.alias.clone(), old.body.clone(), sender)
    }
}

fn check_resend(old: &Message, to: &Address) -> Result<()> {
    let id = &old.id;
    let refusal = match &old.superseded_by {
        Some(new) => format!("{id} was already superseded by {new}."),
        None if !old.can_be_withdrawn() => {
            format!("{id} is not an open task. Send a new message instead.")
        }
        None if to.session == old.recipient() => {
            format!(
                "`{}` names the session that already has {id}. Name another alias, or rebind this one first.",
                to.alias
            )
        }
        None => return Ok(()),
    };
    Err(Error::refused(refusal))
}
