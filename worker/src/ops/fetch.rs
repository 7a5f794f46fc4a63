//! An agent fetches its mail: whole messages within its host's limit, or one page of a larger one.

use courier_core::mailbox::Tx;
use courier_core::model::{Contract, Party};
use courier_core::protocol::Offer;
use courier_core::wake::RECEIVE_TOOL;
use courier_core::wire::Message;
use courier_core::{Error, MessageId, Result, briefing, limits, text};
use serde_json::{Value, json};

use super::Call;
use super::budget::Budget;

pub struct Fetched {
    /// Whole messages, or one with a part of its body and a field to say which.
    pub mail: Vec<Value>,
    /// What to do with them. Under the full contract, only what gates and reviews ask for.
    pub instructions: Vec<String>,
    /// For the client to confirm once it has flushed the mail.
    pub offer: Option<Offer>,
    /// How many open messages were left out.
    pub left: u64,
}

/// A fetch as the writer's thread sees it.
struct Fetch {
    party: Party,
    contract: Contract,
    budget: Budget,
    only: Option<MessageId>,
    offset: usize,
}

/// With `only`, just that message, from character `offset` of its body on.
pub async fn fetch(call: &Call, only: Option<MessageId>, offset: usize) -> Result<Fetched> {
    if offset > 0 && only.is_none() {
        return Err(Error::invalid("the argument `message_id` is required with `offset`."));
    }
    let party = call.receiver()?.party;
    let only = only.map(|id| call.received_id(id)).transpose()?;
    let budget = Budget::of(party.key().harness);
    let fetch = Fetch { party, contract: call.contract(), budget, only, offset };
    call.worker().write_unsynced(move |tx| fetch.offer_mail(tx)).await
}

impl Fetch {
    fn offer_mail(&self, tx: &Tx) -> Result<Fetched> {
        let Self { party, contract, .. } = self;
        let mut open = tx.count_to_fetch(party, *contract)?;
        let mut messages: Vec<_> = match &self.only {
            Some(id) => {
                // A task in hand is not among those counted for a compact session.
                open += u64::from(*contract == Contract::Compact && tx.still_knows(party, id)?);
                tx.open_message(party, id)?.into_iter().collect()
            }
            None => tx.mail_to_fetch(party, *contract)?,
        };
        messages.iter_mut().filter(|it| !it.inputs.is_empty()).for_each(|it| self.fit_inputs(it));
        let shown: Vec<_> = messages.iter().map(|message| self.show(message)).collect();
        let fitting = self.budget.count_fitting(&shown);
        let is_paged = fitting == 0 || self.offset > 0;
        messages.truncate(if is_paged { 1 } else { fitting });
        let left = open.saturating_sub(messages.len() as u64);
        let (mut mail, offer) = match messages.as_mut_slice() {
            [first] if is_paged => self.offer_page(tx, first)?,
            whole => {
                let offer = tx.offer(party, whole)?;
                (whole.iter().map(|message| self.show(message)).collect(), offer)
            }
        };
        let mut instructions =
            if offer.is_some() { briefing::gate_instructions(&messages) } else { Vec::new() };
        if *contract == Contract::Compact && offer.is_some() {
            let briefing = tx.brief(party, &messages)?;
            instructions = briefing.instructions(&messages);
            if !is_paged {
                mail = briefing.entries(&messages);
            }
        }
        Ok(Fetched { mail, instructions, offer, left })
    }

    fn show(&self, message: &Message) -> Value {
        match self.contract {
            Contract::Full => json!(message),
            Contract::Compact => briefing::entry(message),
        }
    }

    /// The message counts as offered only with its last page, and only if no page was skipped.
    fn offer_page(&self, tx: &Tx, message: &mut Message) -> Result<(Vec<Value>, Option<Offer>)> {
        let mut record = self.show(message);
        let id = message.id.clone();
        let is_full = self.contract == Contract::Full;
        let field = if is_full { "body" } else { briefing::body_field(message.kind) };
        let end = self.budget.page(&mut record, field, self.offset, |next| {
            format!("Call {RECEIVE_TOOL} with message_id {id} and offset {next} for the rest.")
        });
        let total = message.body.chars().count();
        let mut offer = None;
        if tx.offer_page(&id, self.offset, end)? == total && end == total {
            offer = tx.offer(&self.party, std::slice::from_mut(message))?;
        }
        if is_full {
            record["state"] = json!(message.state);
            record["delivered_at"] = json!(message.delivered_at);
        }
        Ok((vec![record], offer))
    }

    /// Shortens the results that a task comes with, until it fits or they are gone.
    fn fit_inputs(&self, message: &mut Message) {
        let mut most = limits::RESULT_CHARS;
        while most > 0 && !self.budget.holds(&[self.show(message)]) {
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
}
