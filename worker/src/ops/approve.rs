//! The operator sees what a host's permission dialog asks for, and answers it. No tool leads here.

use std::collections::HashMap;

use courier_core::model::{DialogNews, Item, ItemKind, Party, Session, Subject, Verdict};
use courier_core::protocol::OpenDialog;
use courier_core::{Error, ErrorCode, Result, SessionKey, Timestamp};
use futures_util::future::join_all;

use super::Call;
use crate::routes::approval;
use crate::runtime::Worker;

/// More than the agents of one machine.
const MOST_LISTED: usize = 200;

/// What each approval that can be answered from outside asks for, by its item's id.
pub async fn answerable(worker: &Worker) -> Result<HashMap<String, String>> {
    let items = worker.read(|view| view.attention(None, MOST_LISTED))?.items;
    let asked = items.iter().map(async |item| Some((item.id(), asks_of(worker, item).await?)));
    Ok(join_all(asked).await.into_iter().flatten().collect())
}

/// The host is asked once for each dialog, however often the list is drawn.
async fn asks_of(worker: &Worker, item: &Item) -> Option<String> {
    let session = session_at(worker, item).ok()??;
    let key = session.key();
    if worker.dialogs.shown(&key, item.since).is_none() {
        worker.dialogs.show(
            &key,
            item.since,
            &approval::open_dialog(worker, &session).await?.asked,
        );
    }
    worker.dialogs.shown(&key, item.since).map(|asked| asked.text)
}

/// Returns what was asked for.
pub async fn approve(call: &Call, start: &str, verdict: Verdict, pid: u32) -> Result<String> {
    call.refuse_to_agents("approve", pid).await?;
    let worker = call.worker();
    let item = worker.read(|view| view.item(start))?;
    let not_from_here = || {
        Error::refused(format!("{} cannot be approved from here. {}", item.short_id(), item.detail))
    };
    let session = session_at(worker, &item)?.ok_or_else(not_from_here)?;
    let key = session.key();
    let shown = worker.dialogs.shown(&key, item.since);
    let dialog = match approval::open_dialog(worker, &session).await {
        Some(dialog) => dialog,
        None if shown.is_some() => return Err(has_closed()),
        None => return Err(not_from_here()),
    };
    let Some(shown) = shown else {
        return Err(Error::refused(
            "nothing was granted, since the request has not been shown yet. Try again.",
        ));
    };
    if shown != dialog.asked {
        record(worker, key, Some(item.since), DialogNews::Opened).await?;
        return Err(Error::refused(
            "the dialog has changed, and nothing was granted. `courier attention` shows what it asks now.",
        ));
    }
    let asked = dialog.asked.text.clone();
    match dialog.answer(verdict).await {
        Some(true) => record(worker, key, Some(item.since), DialogNews::Answered(verdict))
            .await
            .map(|_| asked),
        Some(false) => Err(has_closed()),
        None => Err(Error::new(
            ErrorCode::OutcomeUnknown,
            "the host did not say whether it has taken the answer. Look at its terminal.",
        )),
    }
}

/// For a client that can answer a dialog: the operator's verdict, or `None` once the dialog has closed.
pub async fn await_verdict(worker: &Worker, dialog: OpenDialog) -> Result<Option<Verdict>> {
    let OpenDialog { session, opened, asks } = dialog;
    let opened = match opened {
        Some(opened) => opened,
        None => record(worker, session.clone(), None, DialogNews::Opened).await?,
    };
    let mut verdicts = worker.dialogs.hold(&session, opened, asks);
    let party = Party::from(&session);
    let closing = worker.changes.wait_for([&party], None, || {
        let state = worker.read(|view| view.session(&session))?.map(|session| session.state);
        Ok(state.is_none_or(|state| !state.is_at_approval(opened)).then_some(()))
    });
    tokio::select! {
        // A verdict also closes the dialog.
        biased;
        verdict = verdicts.recv() => Ok(verdict),
        closed = closing => closed.map(|_| None),
    }
}

pub async fn close_dialog(worker: &Worker, session: SessionKey) -> Result<()> {
    record(worker, session, None, DialogNews::Closed).await.map(drop)
}

/// The session, if the item is an approval and its dialog is still open.
fn session_at(worker: &Worker, item: &Item) -> Result<Option<Session>> {
    let (ItemKind::Approval, Subject::Session(key)) = (item.kind, &item.subject) else {
        return Ok(None);
    };
    Ok(worker
        .read(|view| view.session(key))?
        .filter(|session| session.state.is_at_approval(item.since) && !session.party().is_remote()))
}

async fn record(
    worker: &Worker,
    key: SessionKey,
    about: Option<Timestamp>,
    news: DialogNews,
) -> Result<Timestamp> {
    worker.write(move |tx| tx.record_dialog(&key, about, news)).await
}

fn has_closed() -> Error {
    Error::refused(
        "the dialog has closed, or no longer takes an answer from outside. Nothing was granted.",
    )
}
