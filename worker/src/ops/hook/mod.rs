//! A hook's request: record what its session did, and pick the mail that it can pass on.

mod handover;
mod source;
mod terminal;
mod turn;

use courier_core::hosts::Habit;
use courier_core::mailbox::{Durability, Sighting, Tx};
use courier_core::model::{Contract, Endpoint, Party, Remark, Session, Signal, StateCause};
use courier_core::protocol::{Handover, HookMail, HookReport};
use courier_core::{Result, SessionKey, limits};

use self::handover::Picked;
use self::source::Source;
use self::turn::TurnNews;
use super::{Call, Reserved, send};
use crate::memory;
use crate::routes::{approval, barrier};
use crate::runtime::Worker;

pub async fn report(
    call: &Call,
    mut report: HookReport,
    reserved: &mut Reserved,
) -> Result<HookMail> {
    let worker = call.worker();
    let party = Party::from(&report.session);
    report.edited = edits_to_record(call, report.edited);
    let (known, has_mail) = worker.read(|view| {
        report.takes_advice = report.takes_advice
            && (view.has_advice(&party)? || view.would_clash(&party, &report.edited)?);
        Ok((view.session(&report.session)?, view.has_open_mail(&party)?))
    })?;
    let has_mail = has_mail || report.cleared;
    // Where hooks do not tell a subagent from its parent, the Stop may be the subagent's.
    if report.signal == Signal::Stopped && known.as_ref().is_some_and(|known| known.subagents > 0) {
        report.signal = Signal::Progressed;
        report.handover = Handover::Nothing;
    }
    if report.handover == Handover::PointerAtStop
        && (known.as_ref().is_some_and(was_continued)
            || (has_mail && prefers_a_wake(worker, &party).await?))
    {
        report.handover = Handover::Nothing;
    }
    let at_dialog = known.as_ref().filter(|known| known.state.cause == StateCause::Approval);
    if let (Signal::Progressed, Some(known)) = (report.signal, at_dialog)
        && approval::is_held_open(worker, known).await
    {
        report.remark = Some(Remark::DialogStays);
    }
    let was_in_turn =
        known.as_ref().is_some_and(|known| known.last_signal() == Some(Signal::Progressed));
    let recorded = known.as_ref().map(|known| known.endpoint.clone()).unwrap_or_default();
    let endpoint = match source::find(call, &report, known.as_ref(), has_mail).await? {
        Source::Known => None,
        Source::Host(endpoint) => Some(*endpoint),
        Source::OtherCopy => return Ok(HookMail::default()),
    };
    // With nothing to say, the host's settings need not be read.
    let is_barred = (has_mail || report.takes_advice)
        && barrier::stops_hook(&report, endpoint.as_ref().unwrap_or(&recorded)).await?;
    report.takes_advice &= !is_barred;
    if !has_mail || is_barred {
        report.handover = Handover::Nothing;
    }
    let outbox = &call.services.outbox;
    if let Some(memory) = &report.memory {
        outbox.admit(&memory.seat, call.config_file());
    }
    let recalled = memory::follow_hook(outbox, &mut report).await;
    if let (Handover::Bodies { bytes }, Some(recalled)) = (&mut report.handover, &recalled) {
        *bytes = bytes.saturating_sub(recalled.len());
    }
    // The commonest hook by far only moves a time stamp, and need not wait for even that.
    if was_in_turn
        && report.signal == Signal::Progressed
        && report.handover == Handover::Nothing
        && !report.takes_advice
        && report.call.is_none()
        && report.remark.is_none()
        && endpoint.is_none()
    {
        worker.writer.commit_later(move |tx| record(tx, &report, None, false));
        return Ok(HookMail::default());
    }
    // Boxed, so that the commonest hook does not carry its state.
    let mut turn = Box::pin(TurnNews::gather(call, &mut report, known.as_ref())).await?;
    let agent =
        terminal::started_agent(worker, &report, endpoint.as_ref().unwrap_or(&recorded)).await?;
    let has_returned =
        report.signal == Signal::Prompted && known.is_some_and(|known| !known.online);
    let durability = durability(&report, has_mail || turn.has_closing_line());
    let shared = worker.clone();
    let served = worker.writer.commit(durability, move |tx| {
        turn.record(tx, &report)?;
        record(tx, &report, endpoint, has_returned)?;
        terminal::follow(tx, &report, agent.as_deref())?;
        hand_over(&shared, tx, &report, &turn)
    });
    let (mut mail, kept) = served.await?;
    mail.notices.extend(recalled);
    *reserved = kept;
    Ok(mail)
}

/// A subagent's edits count as its session's. Nothing waits for them to be stored.
pub fn edited(call: &Call, session: SessionKey, paths: Vec<String>) {
    let paths = edits_to_record(call, paths);
    call.worker().writer.commit_later(move |tx| tx.record_edits(&session.into(), &paths));
}

fn edits_to_record(call: &Call, mut paths: Vec<String>) -> Vec<String> {
    let is_wanted =
        || call.worker().settings.last_valid(call.named_config.as_deref()).policy.collision_notices;
    paths.truncate(if paths.is_empty() || is_wanted() { limits::EDITED_FILES } else { 0 });
    paths
}

/// Whether this turn has already been continued at a Stop. Gemini CLI forgets that after a tool call.
fn was_continued(session: &Session) -> bool {
    session.facts().has(Habit::ForgetsContinuation)
        && session.last_hook.as_ref().is_some_and(|hook| hook.last_stop_at > hook.last_submit_at)
}

/// Kimi fires no Stop at the end of a turn that a Stop has continued, so a closing line would be lost there.
async fn prefers_a_wake(worker: &Worker, party: &Party) -> Result<bool> {
    Ok(party.key().harness.facts().has(Habit::EndsContinuedTurnSilently)
        && worker.read(|view| view.contract_of(party))? == Contract::Compact
        && Box::pin(send::can_be_woken(worker, party)).await?)
}

/// Nearly every hook records only activity, and must not wait for the disk.
fn durability(report: &HookReport, has_mail: bool) -> Durability {
    let may_follow_up = matches!(report.signal, Signal::Started | Signal::Stopped | Signal::Ended);
    if may_follow_up && has_mail { Durability::Synced } else { Durability::Unsynced }
}

/// `has_returned` is for a prompt in a session that was closed, whose host has opened it again with no hook.
fn record(
    tx: &Tx,
    report: &HookReport,
    endpoint: Option<Endpoint>,
    has_returned: bool,
) -> Result<()> {
    let session = &report.session;
    tx.see_session(
        session,
        &Sighting { title: report.title.clone(), folder: report.folder.clone(), endpoint },
    )?;
    if has_returned {
        tx.record_signal(session, Signal::Started, &report.event, None)?;
    }
    tx.record_signal(session, report.signal, &report.event, report.remark.clone())?;
    tx.record_requests(session, &report.requests)?;
    tx.record_edits(&session.into(), &report.edited)?;
    tx.set_worktree(session, report.worktree.as_deref())?;
    if report.signal == Signal::Prompted && report.wake.is_none() {
        tx.set_hop(&session.into(), 0)?;
    }
    report.call.iter().try_for_each(|call| tx.record_call(session, call))
}

fn hand_over(
    worker: &Worker,
    tx: &Tx,
    report: &HookReport,
    turn: &TurnNews,
) -> Result<(HookMail, Reserved)> {
    let Picked { mut mail, reminds } = handover::pick(tx, report, &worker.leased)?;
    if report.takes_advice {
        handover::add_advice(tx, &Party::from(&report.session), &mut mail)?;
    }
    if report.signal == Signal::ApprovalRequested {
        let state = tx.session(&report.session)?.map(|session| session.state);
        mail.dialog_opened =
            state.filter(|state| state.cause == StateCause::Approval).map(|state| state.since);
    }
    if report.signal == Signal::Stopped {
        let goes_on = mail.offer.is_some() || !mail.waiting.is_empty();
        turn.record_stop(tx, report, goes_on, reminds)?;
    }
    let reserved = Reserved {
        awaited: Vec::new(),
        _leased: mail
            .offer
            .iter()
            .flat_map(|offer| &offer.messages)
            .map(|id| worker.leased.enter(id))
            .collect(),
        attendance: mail.offer.is_some().then(|| worker.attend(&Party::from(&report.session))),
    };
    Ok((mail, reserved))
}
