//! `courier_receive_messages`: whole messages within the host's limit, or one page of one that is larger.

use courier_core::mailbox::Tx;
use courier_core::model::Message;
use courier_core::wake::RECEIVE_TOOL;
use courier_core::{MessageId, Result, SessionKey, limits, text};
use serde_json::json;

use super::budget::Budget;
use super::tools::Answer;

pub fn fetch(
    tx: &Tx,
    session: &SessionKey,
    only: Option<&MessageId>,
    offset: usize,
    budget: Budget,
) -> Result<Answer> {
    let mut messages = match only {
        Some(id) => tx.open_message(session, id)?.into_iter().collect(),
        None => tx.open_mail(session, limits::MESSAGES_PER_FETCH)?,
    };
    messages
        .iter_mut()
        .filter(|message| !message.inputs.is_empty())
        .for_each(|message| fit_inputs(message, budget));
    let fitting =
        (1..=messages.len()).take_while(|&count| budget.holds(&messages[..count])).count();
    let (mut answer, given) = match messages.first_mut() {
        Some(first) if fitting == 0 || offset > 0 => (page(tx, session, first, offset, budget)?, 1),
        _ => {
            messages.truncate(fitting);
            let offer = tx.offer(session, &mut messages)?;
            (Answer { value: json!(messages), note: None, offer }, fitting)
        }
    };
    let left = tx.open_count(session)?.saturating_sub(given as u64);
    answer.note = (left > 0)
        .then(|| format!("{left} more open message(s) not shown. Finish or acknowledge these, then call {RECEIVE_TOOL} again."));
    Ok(answer)
}

/// The message counts as offered only with its last page, and only if no page was skipped.
fn page(
    tx: &Tx,
    session: &SessionKey,
    message: &mut Message,
    offset: usize,
    budget: Budget,
) -> Result<Answer> {
    let mut record = json!(message);
    let id = message.id.clone();
    let end = budget.page(&mut record, "body", offset, |next| {
        format!("Call {RECEIVE_TOOL} with message_id {id} and offset {next} for the rest.")
    });
    let total = message.body.chars().count();
    let mut offer = None;
    if tx.offer_page(&id, offset, end)? == total && end == total {
        offer = tx.offer(session, std::slice::from_mut(message))?;
        (record["state"], record["delivered_at"]) =
            (json!(message.state), json!(message.delivered_at));
    }
    Ok(Answer { value: json!([record]), note: None, offer })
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
