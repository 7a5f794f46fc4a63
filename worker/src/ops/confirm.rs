//! A client says that it has flushed the mail that it was offered. Only that delivers it.

use courier_core::Result;
use courier_core::model::Route;
use courier_core::protocol::Offer;

use crate::runtime::Worker;

pub async fn confirm(worker: &Worker, offer: Offer) -> Result<()> {
    // A script that was waiting for its mail needed no other wake.
    let was_waiting = !offer.party.is_agent() && worker.attending.contains(&offer.party);
    let route = was_waiting.then_some(Route::ShellInbox);
    worker.write(move |tx| tx.confirm(&offer, route)).await
}
