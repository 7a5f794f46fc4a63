//! A hook's request: record what its session did, and pick the mail that it can pass on.

use std::sync::Arc;

use courier_core::mailbox::{Announce, Sighting, Tx};
use courier_core::model::{Endpoint, Message, Session, Signal};
use courier_core::protocol::{Handover, HookMail, HookReport, StaleWake, hook_entry};
use courier_core::{MessageId, Result, SessionKey, limits, platform};

use crate::presence::Present;
use crate::requests::Held;
use crate::worker::Worker;
use crate::{barrier, routes, sessions};

/// More than enough to fill a hook, and few enough to read at every prompt.
const CANDIDATES: usize = 5 * limits::MESSAGES_PER_FETCH;

/// Which process a hook event comes from.
enum Source {
    /// Taken to be the recorded one: tool hooks must stay cheap.
    Known,
    Host(Endpoint),
    /// One that holds a second copy of the session, and so says nothing of the one in use.
    OtherCopy,
}

pub async fn serve(
    worker: &Arc<Worker>,
    mut report: HookReport,
    held: &mut Held,
) -> Result<HookMail> {
    let known = worker.read(|view| view.session(&report.session))?;
    // Where hooks do not tell a subagent from its parent, the Stop may be the subagent's.
    if report.signal == Signal::Stopped && known.as_ref().is_some_and(|known| known.subagents > 0) {
        (report.signal, report.handover) = (Signal::Progressed, Handover::Nothing);
    }
    let recorded = known.as_ref().map(|known| known.endpoint.clone()).unwrap_or_default();
    let endpoint = match source(&report, known).await? {
        Source::Known => None,
        Source::Host(endpoint) => Some(endpoint),
        Source::OtherCopy => return Ok(HookMail::default()),
    };
    if barrier::stops_hook(&report, endpoint.as_ref().unwrap_or(&recorded)).await? {
        report.handover = Handover::Nothing;
    }
    let shared = worker.clone();
    let served = worker.note(move |tx| {
        let session = &report.session;
        tx.see_session(
            session,
            &Sighting { title: report.title.clone(), folder: report.folder.clone(), endpoint },
        )?;
        tx.note_signal(session, report.signal, &report.event)?;
        report.call.iter().try_for_each(|call| tx.note_call(session, call))?;
        pick_mail(&shared, tx, &report)
    });
    let (mail, leases) = served.await?;
    held.leases = leases;
    Ok(mail)
}

async fn source(report: &HookReport, known: Option<Session>) -> Result<Source> {
    let mode = report.origin.access.bypasses_prompts;
    let is_unchanged =
        |known: &Session| mode.is_none() || mode == known.endpoint.access.bypasses_prompts;
    if known.as_ref().is_some_and(is_unchanged)
        && !matches!(report.signal, Signal::Started | Signal::Prompted | Signal::Ended)
    {
        return Ok(Source::Known);
    }
    let endpoint = sessions::endpoint_of(&report.origin).await?;
    let elsewhere =
        known.filter(|known| endpoint.host.is_some() && known.endpoint.host != endpoint.host);
    Ok(match (report.signal, elsewhere) {
        (Signal::Started, Some(known)) if routes::outranks_a_later_copy(&known).await? => {
            Source::OtherCopy
        }
        (Signal::Ended, Some(known))
            if known.endpoint.host.as_ref().is_some_and(platform::is_running) =>
        {
            Source::OtherCopy
        }
        (Signal::Ended, _) => Source::Known,
        _ => Source::Host(endpoint),
    })
}

/// Runs on the writer's thread, so that choosing a message and leasing it are one step.
fn pick_mail(
    worker: &Worker,
    tx: &Tx,
    report: &HookReport,
) -> Result<(HookMail, Vec<Present<MessageId>>)> {
    let session = &report.session;
    let mut mail = HookMail::default();
    let named = report.wake.as_ref().map(|id| named_by_wake(tx, session, id)).transpose()?;
    let named = named.and_then(|named| named.map_err(|stale| mail.stale_wake = Some(stale)).ok());
    let due = || -> Result<Vec<Message>> {
        let others = tx
            .mail_due_to_hook(session, CANDIDATES)?
            .into_iter()
            .filter(|message| report.wake.as_ref() != Some(&message.id));
        Ok(named
            .clone()
            .into_iter()
            .chain(others)
            .filter(|message| !worker.leased.contains(&message.id))
            .collect())
    };
    match report.handover {
        Handover::Nothing => {}
        Handover::Pointer => mail.waiting = due()?.len() as u64,
        Handover::Bodies { bytes } => {
            mail.messages = due()?;
            let fitting = fitting(&mail.messages, bytes);
            mail.waiting = mail.messages.drain(fitting..).count() as u64;
            mail.offer = tx.offer(session, &mut mail.messages)?;
        }
        Handover::PointerInTurn => mail.waiting = tx.announce(session, Announce::PriorityOnce)?,
        Handover::PointerAtStop => mail.waiting = tx.announce(session, Announce::Any)?,
    }
    let leases = mail.messages.iter().map(|message| worker.leased.enter(&message.id)).collect();
    Ok((mail, leases))
}

fn named_by_wake(
    tx: &Tx,
    session: &SessionKey,
    id: &MessageId,
) -> Result<Result<Message, StaleWake>> {
    let own = tx
        .find_status(id)?
        .map(|status| status.message)
        .filter(|message| message.recipient() == *session);
    Ok(match own {
        Some(message) if message.state.is_open() => Ok(message),
        Some(message) => Err(StaleWake::Finished { message: message.id, state: message.state }),
        None => Err(StaleWake::NotForThisSession { message: id.clone() }),
    })
}

/// How many of the first messages fit whole.
fn fitting(messages: &[Message], bytes: usize) -> usize {
    let mut used = 0;
    let fits = |message: &&Message| {
        // "delivered" is longer than "queued", and a comma follows.
        used += hook_entry(message).len() + 4;
        used <= bytes
    };
    messages.iter().take(limits::MESSAGES_PER_FETCH).take_while(fits).count()
}
