//! An agent fetches its mail: whole messages within its host's limit, or one page of a larger one.

use courier_core::mailbox::Tx;
use courier_core::model::Party;
use courier_core::protocol::Offer;
use courier_core::wake::RECEIVE_TOOL;
use courier_core::wire::Message;
use courier_core::{Error, MessageId, Result, limits, text};
use serde::Serialize;
use serde_json::{Value, json};

use super::Call;
use super::budget::Budget;

pub struct Fetched {
    pub mail: Portion,
    /// For the client to confirm once it has flushed the mail.
    pub offer: Option<Offer>,
    /// How many open messages were left out.
    pub left: u64,
}

/// Either way, its JSON is a list of messages.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Portion {
    Whole(Vec<Message>),
    /// One message with a part of its body, and with `body_page` to say which.
    Page([Value; 1]),
}

/// With `only`, just that message, from character `offset` of its body on.
pub async fn fetch(call: &Call, only: Option<MessageId>, offset: usize) -> Result<Fetched> {
    if offset > 0 && only.is_none() {
        return Err(Error::invalid("the argument `message_id` is required with `offset`."));
    }
    let party = call.receiver()?.party;
    let only = only.map(|id| call.received_id(id)).transpose()?;
    let budget = Budget::of(party.key().harness);
    call.worker()
        .write_unsynced(move |tx| offer_mail(tx, &party, only.as_ref(), offset, budget))
        .await
}

fn offer_mail(
    tx: &Tx,
    party: &Party,
    only: Option<&MessageId>,
    offset: usize,
    budget: Budget,
) -> Result<Fetched> {
    let mut messages = match only {
        Some(id) => tx.open_message(party, id)?.into_iter().collect(),
        None => tx.open_mail(party, limits::MESSAGES_PER_FETCH)?,
    };
    messages
        .iter_mut()
        .filter(|message| !message.inputs.is_empty())
        .for_each(|message| fit_inputs(message, budget));
    let fitting =
        (1..=messages.len()).take_while(|&count| budget.holds(&messages[..count])).count();
    let open = tx.open_count(party)?;
    if let Some(first) = messages.first_mut().filter(|_| fitting == 0 || offset > 0) {
        let (page, offer) = offer_page(tx, party, first, offset, budget)?;
        return Ok(Fetched { mail: Portion::Page([page]), offer, left: open.saturating_sub(1) });
    }
    messages.truncate(fitting);
    let offer = tx.offer(party, &mut messages)?;
    Ok(Fetched { mail: Portion::Whole(messages), offer, left: open.saturating_sub(fitting as u64) })
}

/// The message counts as offered only with its last page, and only if no page was skipped.
fn offer_page(
    tx: &Tx,
    party: &Party,
    message: &mut Message,
    offset: usize,
    budget: Budget,
) -> Result<(Value, Option<Offer>)> {
    let mut record = json!(message);
    let id = message.id.clone();
    let end = budget.page(&mut record, "body", offset, |next| {
        format!("Call {RECEIVE_TOOL} with message_id {id} and offset {next} for the rest.")
    });
    let total = message.body.chars().count();
    let mut offer = None;
    if tx.offer_page(&id, offset, end)? == total && end == total {
        offer = tx.offer(party, std::slice::from_mut(message))?;
        record["state"] = json!(message.state);
        record["delivered_at"] = json!(message.delivered_at);
    }
    Ok((record, offer))
}

/// Shortens the results that a task comes with, until it fits or they are gone.
fn fit_inputs(message: &mut Message, budget: Budget) {
    let mut most = limits::RESULT_CHARS;
    while most > 0 && !budget.holds(&[&message]) {
        most /= 2;
        for input in &mut message.inputs {
            if let Some(result) =
                input.result.as_mut().filter(|result| result.chars().nth(most).is_some())
            {
                *result = text::cut(result, most).to_owned();
                input.truncated = true;
            }
        }
    }
}
