//! Moves an open task to another session, as a new message that supersedes the old.

use courier_core::git::Checkout;
use courier_core::mailbox::{Starts, Tx};
use courier_core::model::{Party, WakeOptions};
use courier_core::wire::Status;
use courier_core::{Alias, MessageId, Result};

use super::{Call, gates};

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
    let starts = starts_for(call, &superseded, request.to.as_ref(), &actor).await?;
    let key = call.key.clone();
    let id = superseded.clone();
    let resend = move |tx: &Tx| {
        tx.resend(
            &key,
            &id,
            (request.to.as_ref(), request.expect_revision),
            (wake, &starts),
            &actor,
        )
    };
    Ok(Resent { new: call.worker().write(resend).await?, superseded })
}

/// A task keeps its gates, so its new receiver's folder must suit them. For any other, the resend itself says what is wrong.
async fn starts_for(
    call: &Call,
    id: &MessageId,
    to: Option<&Alias>,
    actor: &Party,
) -> Result<Starts> {
    let record = call
        .worker()
        .read(|view| view.task_behind(id))
        .ok()
        .filter(|record| record.task.state.is_open());
    let Some((record, gates)) =
        record.as_ref().and_then(|it| Some((it, it.task.brief.gates.as_ref()?)))
    else {
        return Ok(Starts::new());
    };
    let alias = to.unwrap_or(&record.task.target).clone();
    let mut starts = gates::starts(
        call,
        gates,
        call.worker().read(|view| view.recipients(&[alias], None, actor))?,
    )
    .await?;
    let checkout_of = |party: &Party| {
        let session = call.worker().read(|view| view.session(&party.key()));
        session.map(|session| Checkout::root_of(session?.work_folder()))
    };
    // In the same checkout, what the first receiver has done is a part of the work.
    for (party, start) in &mut starts {
        if checkout_of(party)? == checkout_of(&record.assignment.pin.party)? {
            start.clone_from(&gates.start);
        }
    }
    Ok(starts)
}
