//! A script fetches its mail, and may first wait for some.

use courier_core::Result;
use courier_core::mailbox::View;
use courier_core::protocol::Inbox;
use courier_core::{SessionKey, limits};

use super::wait::deadline_in;
use super::{Call, Reserved};

/// All of the caller's open mail.
pub async fn inbox(call: &Call) -> Result<Inbox> {
    offer_mail(call, call.receiver()?.session, Which::Open).await
}

/// Waits for mail that lacks its ACK, and returns only that. It is empty only if time ran out.
pub async fn wait_for_mail(
    call: &Call,
    seconds: Option<f64>,
    reserved: &mut Reserved,
) -> Result<Inbox> {
    let worker = call.worker();
    let session = call.receiver()?.session;
    let deadline = deadline_in(seconds);
    reserved.attendance = Some(worker.attend(&session));
    let look = || Ok(worker.read(|view| has_unacknowledged(view, &session))?.then_some(()));
    while worker.changes.wait_for(std::slice::from_ref(&session), deadline, look).await?.is_some() {
        // What was seen may be cancelled or expire before it is offered. The wait then goes on.
        let inbox = offer_mail(call, session.clone(), Which::Unacknowledged).await?;
        if !inbox.messages.is_empty() {
            return Ok(inbox);
        }
    }
    Ok(Inbox::default())
}

#[derive(PartialEq)]
enum Which {
    Open,
    Unacknowledged,
}

/// Acknowledged mail is listed last, so the first message tells.
fn has_unacknowledged(view: &View, session: &SessionKey) -> Result<bool> {
    Ok(view.open_mail(session, 1)?.iter().any(|first| first.state.awaits_ack()))
}

async fn offer_mail(call: &Call, session: SessionKey, which: Which) -> Result<Inbox> {
    call.worker()
        .write_unsynced(move |tx| {
            let mut messages = tx.open_mail(&session, limits::MESSAGES_PER_FETCH)?;
            messages.retain(|message| which == Which::Open || message.state.awaits_ack());
            let offer = tx.offer(&session, &mut messages)?;
            Ok(Inbox { left: tx.open_count(&session)? - messages.len() as u64, messages, offer })
        })
        .await
}
