//! Spares a sender the notice of a result or a stall that it has seen in the task's status.

use std::time::Duration;

use courier_core::mailbox::{Tx, View};
use courier_core::model::Party;
use courier_core::protocol::Offer;
use courier_core::wire::Status;
use courier_core::{MessageId, Result, Timestamp};
use tokio::time::Instant;

use super::Call;

/// How long a reader's wake waits for the confirmation. A relay needs a few milliseconds for it.
const CONFIRMATION_PATIENCE: Duration = Duration::from_secs(5);

/// For a client that has printed the statuses already.
pub async fn mark_read(call: &Call, shown: Vec<Status>) -> Result<()> {
    let reader = call.actor()?;
    if call.worker().read(|view| notices_repeating(view, &reader, &shown))?.is_empty() {
        return Ok(());
    }
    let mark = move |tx: &Tx| {
        for status in &shown {
            if is_still_true(tx, status)? {
                tx.mark_read(&reader, &status.message.id)?;
            }
        }
        Ok(())
    };
    call.worker().write(mark).await
}

/// For a reply that has yet to reach its reader. The notices that say the same are offered with it,
/// so they stay unread until the client confirms, and a reply that is lost still ends in a wake.
pub fn offer_notices(call: &Call, reader: &Party, shown: &[Status]) -> Result<Option<Offer>> {
    let notices = call.worker().read(|view| notices_repeating(view, reader, shown))?;
    if notices.is_empty() {
        return Ok(None);
    }
    let offer = Offer { party: reader.clone(), messages: notices, at: Timestamp::now() };
    delay_wakes_until_confirmed(call, offer.clone());
    Ok(Some(offer))
}

/// Keeps the reader's lane from waking it for the very notices that are on their way to it.
fn delay_wakes_until_confirmed(call: &Call, offer: Offer) {
    let worker = call.worker().clone();
    let attendance = worker.attend(&offer.party);
    let deadline = Instant::now() + CONFIRMATION_PATIENCE;
    tokio::spawn(async move {
        let confirmed = || {
            let notices = worker.read(|view| view.statuses_of(&offer.messages))?;
            Ok(notices.iter().all(|notice| !notice.message.state.is_open()).then_some(()))
        };
        // However this ends, the lane may go on: at worst it sends a spare wake.
        let _ = worker.changes.wait_for([&offer.party], Some(deadline), confirmed).await;
        drop(attendance);
    });
}

/// The reader's unread notices that say no more than `shown` does.
fn notices_repeating(view: &View, reader: &Party, shown: &[Status]) -> Result<Vec<MessageId>> {
    let mut all = Vec::new();
    for status in shown {
        let notices = view.unread_news(reader, &status.message.id)?;
        if !notices.is_empty() && is_still_true(view, status)? {
            all.extend(notices);
        }
    }
    Ok(all)
}

/// If the task has ended, or got a late result, since it was shown, its notice is news after all.
fn is_still_true(view: &View, shown: &Status) -> Result<bool> {
    let now = view.find_status(&shown.message.id)?.map(|status| status.message);
    Ok(now.is_some_and(|now| now.state == shown.message.state && now.late == shown.message.late))
}
