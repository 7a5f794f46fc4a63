//! Picks what a hook can pass on to its model. It runs on the writer's thread, so that choosing a
//! message and leasing it are one step.

use courier_core::mailbox::{Announce, Tx};
use courier_core::model::Party;
use courier_core::protocol::{Handover, HookMail, HookReport, StaleWake, hook_entry};
use courier_core::wire::Message;
use courier_core::{MessageId, Result, limits};

use crate::runtime::presence::Presence;

/// More than enough to fill a hook, and few enough to read at every prompt.
const CANDIDATES: usize = 5 * limits::MESSAGES_PER_FETCH;
/// What a hook's notices may take of its output.
const NOTICE_BYTES: usize = 4_000;

pub fn pick(tx: &Tx, report: &HookReport, leased: &Presence<MessageId>) -> Result<HookMail> {
    let party = &Party::from(&report.session);
    let mut mail = HookMail::default();
    let named = report.wake.as_ref().map(|id| named_by_wake(tx, party, id)).transpose()?;
    let named =
        named.and_then(|named| named.map_err(|stale| mail.stale_wake = Some(stale)).ok()).flatten();
    if report.handover == Handover::Nothing {
        return Ok(mail);
    }
    let is_free = |message: &Message| !leased.contains(&message.id);
    let mut given = tx.notices_due_to_hook(party, CANDIDATES)?;
    given.retain(|notice| {
        is_free(notice) && (report.handover != Handover::PointerInTurn || notice.kind.is_urgent())
    });
    given.truncate(fitting(&given, NOTICE_BYTES, |notice| notice.body.len()));
    mail.notices = given.iter().map(|notice| notice.body.clone()).collect();
    let mut others = match report.handover {
        Handover::PointerInTurn => tx.announce(party, Announce::PriorityOnce, CANDIDATES)?,
        Handover::PointerAtStop => tx.announce(party, Announce::Any, CANDIDATES)?,
        _ => tx.mail_due_to_hook(party, CANDIDATES)?,
    };
    others.retain(|message| report.wake.as_ref() != Some(&message.id));
    others = named
        .into_iter()
        .chain(others)
        .filter(|message| message.kind.is_foreign() && is_free(message))
        .collect();
    if let Handover::Bodies { bytes } = report.handover {
        let room = bytes.saturating_sub(mail.notices.iter().map(String::len).sum());
        // "delivered" is longer than "queued", and a comma follows.
        given.extend(
            others.drain(..fitting(&others, room, |message| hook_entry(message).len() + 4)),
        );
    }
    mail.offer = tx.offer(party, &mut given)?;
    mail.messages = given.split_off(mail.notices.len());
    mail.waiting = others.into_iter().map(Into::into).collect();
    Ok(mail)
}

/// `Ok(None)` for a wake whose notice was read meanwhile: there may be other mail all the same.
fn named_by_wake(
    tx: &Tx,
    party: &Party,
    id: &MessageId,
) -> Result<Result<Option<Message>, StaleWake>> {
    let own = tx
        .find_status(id)?
        .map(|status| status.message)
        .filter(|message| message.recipient() == *party);
    Ok(match own {
        Some(message) if message.state.is_open() || message.kind.is_notice() => {
            Ok(tx.open_message(party, id)?)
        }
        Some(message) => Err(StaleWake::Finished { message: message.id, state: message.state }),
        None => Err(StaleWake::NotForThisSession { message: id.clone() }),
    })
}

/// How many of the first messages fit whole.
fn fitting(messages: &[Message], bytes: usize, size: impl Fn(&Message) -> usize) -> usize {
    let mut used = 0;
    let fits = |message: &&Message| {
        used += size(message);
        used <= bytes
    };
    messages.iter().take(limits::MESSAGES_PER_FETCH).take_while(fits).count()
}
