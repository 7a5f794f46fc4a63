//! Moves an open task to another session, as a new message that supersedes the old.

use courier_core::mailbox::Tx;
use courier_core::model::WakeOptions;
use courier_core::wire::Status;
use courier_core::{Alias, MessageId, Result};

use super::Call;

pub struct Resend {
    pub message: MessageId,
    /// The task's own alias if absent.
    pub to: Option<Alias>,
    /// Refuse unless the alias is at this revision.
    pub expect_revision: Option<u32>,
}

pub struct Resent {
    pub new: Status,
    pub superseded: MessageId,
}

pub async fn resend(call: &Call, request: Resend) -> Result<Resent> {
    let actor = call.sender()?.party;
    let superseded = call.whole_id(request.message)?;
    let wake = WakeOptions::with_priority(call.config()?.policy.priority(None));
    let key = call.key.clone();
    let id = superseded.clone();
    let resend = move |tx: &Tx| {
        tx.resend(&key, &id, (request.to.as_ref(), request.expect_revision), wake, &actor)
    };
    Ok(Resent { new: call.worker().write(resend).await?, superseded })
}
