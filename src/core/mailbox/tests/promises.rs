//! What must hold after every step of a history. The numbers are those of the README's promises.

use rusqlite::params;

use super::history::{Who, World};
use super::model::{Letter, Model, Wake};
use crate::Result;
use crate::mailbox::rows::first;
use crate::mailbox::{Scope, Tx};
use crate::model::{
    Mail, MessageState, Notice, NoticeKind, NoticeRecord, Receipt, Reminder, Signal, StallCause,
    Standing, TaskRecord, TaskState, WakeState,
};

pub fn check_all(tx: &Tx, world: &World, model: &Model) -> Result<()> {
    assert_eq!(tx.number("SELECT count(*) FROM tasks", [])? as usize, model.letters.len());
    assert_eq!(world.ids.len(), model.letters.len());
    for (index, (id, letter)) in world.ids.iter().zip(&model.letters).enumerate() {
        let record = tx.find_task(id)?.expect("nothing accepted is lost");
        nothing_is_lost(tx, &record, letter)?;
        it_reaches_one_session(tx, &record, letter)?;
        receipts_are_true(&record, letter);
        wakes_agree(&record, letter);
        stalls_have_their_causes(&record, index, model);
        if record.task.state.is_open() {
            assert!(has_a_next_mover(tx, &record)?, "it stalls in silence: {record:#?}");
        }
    }
    for seq in tx.all("SELECT delivery FROM notices WHERE closed_at IS NULL", [], first)? {
        notice_is_still_true(tx, &tx.notice(seq)?)?;
    }
    standings_agree(tx)?;
    counts_agree(tx, model)
}

/// Promise 1: the task and its result are kept, and an agent that sent it is told of its end.
fn nothing_is_lost(tx: &Tx, record: &TaskRecord, letter: &Letter) -> Result<()> {
    assert_eq!(record.task.brief.body, "task");
    let report = record.assignment.report.as_ref();
    assert_eq!(report.map(|it| (it.kind, &*it.text)), letter.result.map(|kind| (kind, "result")));
    let sql = "SELECT count(*) FROM notices CROSS JOIN deliveries ON seq = delivery
               WHERE about = ? AND kind = 'result' AND recipient = ?";
    let told = tx.number(sql, params![record.task.id, letter.sender.party()])?;
    assert_eq!(told, if letter.sender == Who::Operator { 0 } else { letter.end_notices });
    Ok(())
}

/// Promise 2: it stays pinned to one party, with one live assignment at most, and nobody else can fetch it.
fn it_reaches_one_session(tx: &Tx, record: &TaskRecord, letter: &Letter) -> Result<()> {
    assert_eq!(record.assignment.pin.party, letter.receiver.party());
    let sql = "SELECT count(*) FROM assignments WHERE task = ? AND live";
    assert_eq!(tx.number(sql, [record.task.seq])?, u64::from(letter.state.is_open()));
    let sql = "SELECT recipient FROM deliveries WHERE task = ? AND fetch_order IS NOT NULL";
    let fetchers: Vec<crate::model::Party> = tx.all(sql, [record.task.seq], first)?;
    let is_fetchable = letter.state.is_open() && !letter.is_waiting;
    assert_eq!(fetchers, Vec::from_iter(is_fetchable.then(|| letter.receiver.party())));
    assert!(tx.open_message(&letter.receiver.other().party(), &record.task.id).is_err());
    Ok(())
}

/// Promise 3: only the receiver's own flush, ACK or result moves a receipt. No wake does.
fn receipts_are_true(record: &TaskRecord, letter: &Letter) {
    let receipt = record.assignment.receipt;
    let found =
        (record.state(), receipt.delivered_at().is_some(), receipt.acknowledged_at().is_some());
    assert_eq!(found, (letter.state, letter.was_delivered, letter.was_acknowledged), "{letter:?}");
}

fn wakes_agree(record: &TaskRecord, letter: &Letter) {
    let fetched = record.delivery.wake.as_ref().is_some_and(|wake| wake.was_fetched());
    let found = match record.delivery.wake_state() {
        None | Some(WakeState::NotNeeded) => Wake::Unneeded,
        Some(WakeState::Pending { .. }) => Wake::Pending,
        Some(WakeState::Sending { .. }) => Wake::Sending { fetched },
        Some(WakeState::Submitted { .. }) => Wake::Submitted { fetched },
        Some(WakeState::Held { reason }) => Wake::Held(reason),
        Some(WakeState::Exhausted) => Wake::Exhausted,
    };
    assert_eq!(found, letter.wake, "{letter:?}");
}

/// Each cause lasts until its own cure, whatever other causes come and go.
fn stalls_have_their_causes(record: &TaskRecord, index: usize, model: &Model) {
    let (stalls, letter) = (&record.assignment.stalls, &model.letters[index]);
    let is_asked_about = letter.state.is_open()
        && model.letters.iter().any(|other| other.about == Some(index) && other.state.is_open());
    assert_eq!(stalls.contains(&StallCause::Question), is_asked_about, "{record:#?}");
    assert!(!letter.is_orphaned || stalls.contains(&StallCause::SessionClosed), "{record:#?}");
    assert!(letter.state.is_open() || stalls.is_empty(), "{record:#?}");
}

/// Promise 8: the dispatcher, an earlier task, the operator, a working session or a timer will move it.
fn has_a_next_mover(tx: &Tx, record: &TaskRecord) -> Result<bool> {
    let (party, task) = (&record.assignment.pin.party, &record.task);
    if let TaskState::Waiting(_) = task.state {
        let earlier = tx.statuses_of(&task.brief.after)?;
        return Ok(earlier.iter().any(|status| status.message.state.is_open()));
    }
    match record.delivery.wake_standing() {
        Some(Standing::Working) => return Ok(true),
        Some(Standing::Pending | Standing::Waiting | Standing::Outstanding) => {
            return Ok(tx.busy_lanes()?.contains(party));
        }
        _ => {}
    }
    let listed = tx.deliveries(Standing::ATTENTION, Scope::All, usize::MAX >> 1)?.items;
    if listed.iter().any(|status| status.message.id == task.id) {
        return Ok(true);
    }
    // The operator has fetched a question, and is its mover.
    let Some(session) = party.session() else { return Ok(true) };
    let Some(session) = tx.session(session)?.filter(|it| it.online) else { return Ok(false) };
    let is_left_for_its_next_turn = record.assignment.receipt == Receipt::Queued;
    let is_woken_by_a_notice = tx.unread_notices_to(party)?.iter().any(|unread| {
        matches!(unread.notice.kind, NoticeKind::Result | NoticeKind::Reminder)
            && unread.delivery.wake_standing().is_some()
    });
    Ok(is_left_for_its_next_turn
        || session.last_signal() == Some(Signal::Progressed)
        || (record.assignment.reminder == Reminder::Sent && tx.reminded_parties()?.contains(party))
        || tx.awaited_by(party)?.iter().any(|awaited| *awaited > task.seq)
        || is_woken_by_a_notice)
}

fn notice_is_still_true(tx: &Tx, NoticeRecord { notice, delivery }: &NoticeRecord) -> Result<()> {
    let about = tx.find_task(&notice.about)?.expect("an unread notice keeps its task");
    let is_true = match notice.kind {
        NoticeKind::Stall => about
            .assignment
            .stalls
            .first()
            .is_some_and(|cause| notice.body.contains(&cause.to_string())),
        NoticeKind::Reminder => about.task.state.is_open(),
        NoticeKind::Result | NoticeKind::Cancellation | NoticeKind::Recap | NoticeKind::Plan => {
            !about.task.state.is_open()
        }
    };
    assert!(is_true, "{notice:#?} of {about:#?}");
    assert!(!(notice.kind.is_for_receiver() && tx.has_gone(&delivery.recipient)?), "{notice:#?}");
    let has_expired = tx.now >= notice.created_at.after(Notice::LIFE);
    assert!(!(has_expired && delivery.recipient.is_agent()), "{notice:#?}");
    Ok(())
}

/// The stored standing follows from the model, and a Status tells the same story as the lists.
fn standings_agree(tx: &Tx) -> Result<()> {
    for row in tx.all("SELECT seq, standing FROM deliveries", [], |row| row.try_into())? {
        let (seq, stored): (_, Option<Standing>) = row;
        let mail = tx.mail_in(seq)?;
        let has_stalled = matches!(&mail, Mail::Task(it) if !it.assignment.stalls.is_empty());
        let derived = mail.delivery().wake_standing().or(has_stalled.then_some(Standing::Stalled));
        assert_eq!(stored, derived, "{mail:#?}");
        let status = tx.status(&mail.delivery().message)?;
        let is_listed = stored.is_some_and(|standing| Standing::ATTENTION.contains(&standing));
        assert_eq!(status.needs_attention(), is_listed, "{status:#?}");
    }
    Ok(())
}

fn counts_agree(tx: &Tx, model: &Model) -> Result<()> {
    for who in [None, Some(Who::Operator), Some(Who::Agent(0)), Some(Who::Agent(1))] {
        let party = who.map(Who::party);
        let counts = tx.message_counts(party.as_ref().map_or(Scope::All, Scope::To))?;
        for &state in MessageState::ALL {
            let is_counted =
                |it: &&Letter| it.state == state && who.is_none_or(|who| who == it.receiver);
            assert_eq!(counts.of(&[state]), model.letters.iter().filter(is_counted).count() as u64);
        }
    }
    let counts = tx.standing_counts()?;
    for &standing in Standing::ALL {
        let sql = "SELECT count(*) FROM deliveries WHERE standing = ?";
        assert_eq!(counts.of(&[standing]), tx.number(sql, [standing])?);
    }
    Ok(())
}
