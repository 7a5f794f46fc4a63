//! A script fetches its mail, and may first wait for some.

use courier_core::Result;
use courier_core::limits;
use courier_core::mailbox::View;
use courier_core::model::Party;
use courier_core::protocol::Inbox;

use super::wait::deadline_in;
use super::{Call, Reserved};

/// All of the caller's open mail.
pub async fn inbox(call: &Call) -> Result<Inbox> {
    offer_mail(call, call.receiver()?.party, Which::Open).await
}

/// Waits for mail that lacks its ACK, and returns only that. It is empty only if time ran out.
pub async fn wait_for_mail(
    call: &Call,
    seconds: Option<f64>,
    reserved: &mut Reserved,
) -> Result<Inbox> {
    let worker = call.worker();
    let party = call.receiver()?.party;
    let deadline = deadline_in(seconds);
    reserved.attendance = Some(worker.attend(&party));
    let look = || Ok(worker.read(|view| has_unacknowledged(view, &party))?.then_some(()));
    while worker.changes.wait_for([&party], deadline, look).await?.is_some() {
        // What was seen may be cancelled or expire before it is offered. The wait then goes on.
        let inbox = offer_mail(call, party.clone(), Which::Unacknowledged).await?;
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
fn has_unacknowledged(view: &View, party: &Party) -> Result<bool> {
    Ok(view.open_mail(party, 1)?.iter().any(|first| first.is_on_its_way()))
}

async fn offer_mail(call: &Call, party: Party, which: Which) -> Result<Inbox> {
    call.worker()
        .write_unsynced(move |tx| {
            let mut messages = tx.open_mail(&party, limits::MESSAGES_PER_FETCH)?;
            messages.retain(|message| which == Which::Open || message.is_on_its_way());
            let offer = tx.offer(&party, &mut messages)?;
            Ok(Inbox { left: tx.open_count(&party)? - messages.len() as u64, messages, offer })
        })
        .await
}
