//! Stores a task or a note for each recipient, with the wake that it is owed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use courier_core::git::Checkout;
use courier_core::mailbox::{NewMessage, View};
use courier_core::model::{Attachment, Contract, Party, WakeOptions};
use courier_core::protocol::{SendRequest, Sent};
use courier_core::wire::{Reach, Status};
use courier_core::{MessageId, Project, RequestKey, Result, limits};
use serde::de::IgnoredAny;

use super::{Call, gates};
use crate::routes;
use crate::runtime::{Worker, blocking};

/// The sender is the caller. A door that is given the request's `from` makes that the caller.
pub async fn send(call: &Call, mut request: SendRequest) -> Result<Sent> {
    let worker = call.worker();
    let sender = call.sender()?;
    check(&mut request)?;
    let config = call.config()?;
    let chosen_key = request.idempotency_key.as_deref();
    let chosen_key = chosen_key.map(|key| RequestKey::chosen(&sender.party, key)).transpose()?;
    let sender_can_be_woken = can_be_woken(worker, &sender.party).await?;
    // A repeat of this very request must succeed even if the files have changed or gone since.
    if !request.attachments.is_empty()
        && let Some(messages) = already_sent(worker, &call.key)?
    {
        return Ok(Sent { messages, sender_can_be_woken, warning: None });
    }
    let (origin, key) = (
        (sender.party.clone(), request.folder.take()),
        chosen_key.unwrap_or_else(|| call.key.clone()),
    );
    let is_repeat = !request.gates.is_empty()
        && worker.read(|view| view.outcome_of::<IgnoredAny>(&key))?.is_some();
    let message = NewMessage {
        // Boxed, so that a send with no gates does not carry its state.
        gates: Box::pin(gates::settle(call, &request, is_repeat)).await?,
        aliases: request.aliases,
        reply_to: request.reply_to.map(|id| call.whole_id(id)).transpose()?,
        kind: request.kind,
        body: request.body,
        each: request.each,
        wants_ack: request.ack,
        is_batch: sender_can_be_woken && call.contract() == Contract::Compact,
        sender,
        tag: request.tag,
        attachments: call.stage(request.attachments, |view| attached_under(view, &key)).await?,
        deadline: request.deadline,
        after: call.whole_ids(request.after)?,
        wake: request.dispatch.then_some(WakeOptions {
            priority: config.policy.priority(request.priority),
            allow_busy_navigation: request.allow_busy_navigation,
        }),
        max_hops: config.policy.max_hops,
        expect_revision: request.expect_revision,
    };
    let messages = worker.write(move |tx| tx.send(&key, message)).await?;
    // The mail is stored, so a failure to look must not fail the send.
    let doubt = |view: &View| {
        out_of_reach(view, &messages)?
            .map_or_else(|| crossing(view, origin, &messages), |it| Ok(Some(it)))
    };
    let warning = worker.read(doubt).unwrap_or_default();
    Ok(Sent { messages, sender_can_be_woken, warning })
}

fn out_of_reach(view: &View, sent: &[Status]) -> Result<Option<String>> {
    for machine in sent.iter().filter_map(|status| status.message.recipient().machine()) {
        if view.reach_of(&machine)? != Some(Reach::InReach) {
            return Ok(Some(format!(
                "the machine `{machine}` is out of reach. Its mail is stored, and goes on when it is back."
            )));
        }
    }
    Ok(None)
}

/// Says so if a receiver works in another repository than the sender. A typed command gives its own folder.
fn crossing(
    view: &View,
    (sender, typed_in): (Party, Option<PathBuf>),
    sent: &[Status],
) -> Result<Option<String>> {
    let folder_of = |party: &Party| {
        view.session(&party.key()).map(|session| session.map(|it| PathBuf::from(it.cwd)))
    };
    let Some(own) = typed_in.map_or_else(|| folder_of(&sender), |folder| Ok(Some(folder)))? else {
        return Ok(None);
    };
    let repository = |folder: &Path| Checkout::root_of(folder).map(Project::of);
    let Some(home) = repository(&own) else { return Ok(None) };
    for Status { message, .. } in sent.iter().filter(|status| status.message.reply_to.is_none()) {
        let folders = match message.recipient() {
            Party::Nobody => view
                .pool(&message.alias)?
                .members
                .into_iter()
                .filter_map(|it| it.folder.map(PathBuf::from))
                .collect(),
            receiver => Vec::from_iter(folder_of(&receiver)?),
        };
        let mut elsewhere =
            folders.iter().filter(|folder| **folder != own).filter_map(|folder| repository(folder));
        if let Some(other) = elsewhere.find(|project| *project != home) {
            return Ok(Some(format!(
                "`{}` works in another project: {}, and not {}.",
                message.alias,
                other.as_str(),
                home.as_str()
            )));
        }
    }
    Ok(None)
}

/// Also drops an alias that is named twice for the same text.
fn check(request: &mut SendRequest) -> Result<()> {
    let longest_list = request.aliases.len().max(request.after.len());
    limits::check_list(longest_list, "aliases, or tasks to come after,")?;
    limits::check_list(request.each.len(), "tasks")?;
    if request.each.is_empty() {
        limits::check_body(&request.body)?;
        let mut seen = HashSet::new();
        request.aliases.retain(|alias| seen.insert(alias.clone()));
    }
    request.each.iter().try_for_each(|text| limits::check_body(text))
}

pub(super) async fn can_be_woken(worker: &Worker, party: &Party) -> Result<bool> {
    let Some(key) = party.session() else { return Ok(false) };
    match worker.read(|view| view.session(key))? {
        // A script that has only joined has nothing that a route could lead to.
        Some(session) if session.endpoint != Default::default() => {
            let config = worker.settings.of_session(&session).unwrap_or_default();
            blocking(move || routes::can_wake(&session, &config)).await
        }
        _ => Ok(false),
    }
}

fn already_sent(worker: &Worker, key: &RequestKey) -> Result<Option<Vec<Status>>> {
    worker.read(|view| {
        view.outcome_of::<Vec<MessageId>>(key)?.map(|ids| view.statuses_of(&ids)).transpose()
    })
}

/// What an earlier send with this key attached. All of its messages have the same.
fn attached_under(view: &View, key: &RequestKey) -> Result<Vec<Attachment>> {
    let ids: Vec<MessageId> = view.outcome_of(key)?.unwrap_or_default();
    let kept = ids.iter().find_map(|id| view.find_status(id).transpose()).transpose()?;
    Ok(kept.map(|status| status.message.attachments).unwrap_or_default())
}
