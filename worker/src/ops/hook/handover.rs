//! Picks what a hook can pass on to its model. It runs on the writer's thread, so that choosing a
//! message and leasing it are one step.

use courier_core::mailbox::{Announce, Tx};
use courier_core::model::{Contract, Kind, Party};
use courier_core::protocol::{Handover, HookMail, HookReport, StaleWake, hook_entry};
use courier_core::wire::Message;
use courier_core::{MessageId, Result, briefing, limits, text};

use crate::runtime::presence::Presence;

/// More than enough to fill a hook, and few enough to read at every prompt.
const CANDIDATES: usize = limits::LIST_ITEMS + limits::MESSAGES_PER_FETCH;
/// What a hook's notices may take of its output.
const NOTICE_BYTES: usize = 4_000;

pub struct Picked {
    pub mail: HookMail,
    /// Whether a reminder is among it.
    pub reminds: bool,
}

pub fn pick(tx: &Tx, report: &HookReport, leased: &Presence<MessageId>) -> Result<Picked> {
    let mut picked = Picked { mail: HookMail::default(), reminds: false };
    if report.handover == Handover::Nothing && report.wake.is_none() {
        return Ok(picked);
    }
    let party = &Party::from(&report.session);
    let contract = tx.contract_of(party)?;
    let named = match report.wake.as_ref().map(|id| named_by_wake(tx, party, id, contract)) {
        Some(named) => named?.map_err(|stale| picked.mail.stale_wake = Some(stale)).ok().flatten(),
        None => None,
    };
    if report.handover != Handover::Nothing {
        offer(tx, report, (contract, named), leased, &mut picked)?;
    }
    if contract == Contract::Compact {
        picked.mail.briefing = Some(tx.brief(party, &picked.mail.messages)?);
        picked.mail.is_wake_spent =
            report.wake.is_some() && tx.count_to_fetch(party, contract)? == 0;
    }
    Ok(picked)
}

/// Advice takes the room that the mail has left. What does not fit waits for the next hook.
pub fn add_advice(tx: &Tx, party: &Party, mail: &mut HookMail) -> Result<()> {
    let contract = tx.contract_of(party)?;
    let sizes = mail.messages.iter().map(|message| size_in_hook(message, contract));
    let used: usize = sizes.chain(mail.notices.iter().map(String::len)).sum();
    mail.notices.extend(tx.take_advice(party, NOTICE_BYTES.saturating_sub(used))?);
    if contract == Contract::Compact && mail.briefing.is_none() {
        mail.briefing = Some(tx.brief(party, &[])?);
    }
    Ok(())
}

/// `named` is the message of the wake, which goes first.
fn offer(
    tx: &Tx,
    report: &HookReport,
    (contract, named): (Contract, Option<Message>),
    leased: &Presence<MessageId>,
    Picked { mail, reminds }: &mut Picked,
) -> Result<()> {
    let party = &Party::from(&report.session);
    let is_free = |message: &Message| !leased.contains(&message.id);
    let mut given = tx.notices_due_to_hook(party, CANDIDATES)?;
    given.retain(|notice| {
        is_free(notice) && (report.handover != Handover::PointerInTurn || notice.kind.is_urgent())
    });
    given.truncate(fitting(&given, contract, NOTICE_BYTES, |notice| notice.body.len()));
    *reminds = given.iter().any(|notice| notice.kind == Kind::Reminder);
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
        let count = fitting(&others, contract, room, |message| size_in_hook(message, contract));
        given.extend(others.drain(..count));
    }
    mail.offer = tx.offer(party, &mut given)?;
    mail.messages = given.split_off(mail.notices.len());
    mail.waiting = others.into_iter().map(Into::into).collect();
    Ok(())
}

/// "delivered" is longer than "queued", and a comma follows.
fn size_in_hook(message: &Message, contract: Contract) -> usize {
    match contract {
        Contract::Full => hook_entry(message).len() + 4,
        Contract::Compact => text::quoted_json(briefing::entry(message)).len() + 1,
    }
}

/// `Ok(None)` for a wake whose message was read meanwhile: there may be other mail all the same.
fn named_by_wake(
    tx: &Tx,
    party: &Party,
    id: &MessageId,
    contract: Contract,
) -> Result<Result<Option<Message>, StaleWake>> {
    let own = tx
        .find_status(id)?
        .map(|status| status.message)
        .filter(|message| message.recipient() == *party);
    Ok(match own {
        Some(_) if contract == Contract::Compact && tx.still_knows(party, id)? => Ok(None),
        Some(message) if message.state.is_open() || message.kind.is_notice() => {
            Ok(tx.open_message(party, id)?)
        }
        Some(message) => Err(StaleWake::Finished { message: message.id, state: message.state }),
        None => Err(StaleWake::NotForThisSession { message: id.clone() }),
    })
}

/// How many of the first messages fit whole.
fn fitting(
    messages: &[Message],
    contract: Contract,
    bytes: usize,
    size: impl Fn(&Message) -> usize,
) -> usize {
    let mut used = 0;
    let fits = |message: &&Message| {
        used += size(message);
        used <= bytes
    };
    messages.iter().take(limits::messages_per_fetch(contract)).take_while(fits).count()
}
