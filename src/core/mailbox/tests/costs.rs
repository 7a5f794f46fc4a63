//! What a query or a change costs as the mailbox grows. The cost is SQLite's own count of the
//! instructions that it ran, so the tests see a bad query plan and do not depend on the machine's speed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Office;
use crate::mailbox::{
    Announce, Correspondent, Direction, Durability, ListOrder, Listing, MessageFilter, NewMessage,
    Outcome, Reader, Scope, Sighting, Sort, Source, Tx, WakeOutcome, Window,
};
use crate::model::{
    Caller, Endpoint, MessageState, Party, ResultKind, Route, Signal, Standing, WakeOptions,
};
use crate::protocol::BindRequest;
use crate::{Alias, Error, Harness, MessageId, RequestKey, Result, SessionKey};

type Job<'a> = &'a dyn Fn(&Tx) -> Result<()>;

fn session(name: &str) -> SessionKey {
    SessionKey::new(Harness::Kimi, name.parse().unwrap())
}

fn party(name: &str) -> Party {
    session(name).into()
}

fn alias(name: &str) -> Alias {
    name.parse().unwrap()
}

/// `lead` has sent `coder` so many tasks that are finished, their results read, and after them three that are open.
fn office_with(finished: usize) -> Office {
    let mut office = Office::new();
    let fill = |tx: &Tx| {
        for name in ["lead", "coder"] {
            let sighting = Sighting { endpoint: Some(Endpoint::default()), ..Sighting::default() };
            tx.see_session(&session(name), &sighting)?;
            let (alias, session) = (alias(name), session(name));
            let request =
                BindRequest { alias, session, title: None, replace: false, expect_revision: None };
            tx.bind(&RequestKey::generate(), &request, &Party::Operator)?;
        }
        (0..finished).try_for_each(|_| round_trip(tx))?;
        (0..3).try_for_each(|_| send(tx, None).map(drop))
    };
    office.write(fill).unwrap();
    office
}

fn send(tx: &Tx, after: Option<MessageId>) -> Result<MessageId> {
    let message = NewMessage {
        wake: Some(WakeOptions::with_priority(true)),
        tag: Some("run".parse()?),
        after: after.into_iter().collect(),
        ..NewMessage::task(alias("coder"), "task".into(), Caller::asserted(party("lead")))
    };
    Ok(tx.send(&RequestKey::generate(), message)?.remove(0).message.id)
}

fn round_trip(tx: &Tx) -> Result<()> {
    let (id, coder) = (send(tx, None)?, party("coder"));
    tx.begin_wake(&coder, Route::KimiRest, false)?;
    tx.end_wake(&coder, &WakeOutcome::Submitted { priority_action: None }, &[])?;
    let mut fetched: Vec<_> = tx.open_message(&coder, &id)?.into_iter().collect();
    tx.offer(&coder, &mut fetched)?.map_or(Ok(()), |offer| tx.confirm(&offer, None))?;
    let outcome = Outcome { kind: ResultKind::Completed, text: "done".into(), attachments: vec![] };
    tx.finish(&Caller::asserted(coder), &id, outcome)?;
    tx.mark_read(&party("lead"), &id)
}

fn instructions<T>(office: &mut Office, job: impl FnOnce(&Tx) -> Result<T>) -> u64 {
    let count = Arc::new(AtomicU64::new(0));
    let counted = count.clone();
    let count_and_go_on = move || {
        counted.fetch_add(1, Ordering::Relaxed);
        false
    };
    office.mailbox.connection.progress_handler(1, Some(count_and_go_on)).unwrap();
    office.write(job).unwrap();
    count.load(Ordering::Relaxed)
}

fn list(tx: &Tx, filter: MessageFilter) -> Result<()> {
    for order in [ListOrder::NewestFirst, ListOrder::OldestFirst] {
        tx.messages(&MessageFilter { order, ..filter.clone() }, Window::first(10))?;
    }
    Ok(())
}

fn open() -> MessageFilter {
    MessageFilter { open: true, ..MessageFilter::default() }
}

fn hooks(tx: &Tx) -> Result<()> {
    for name in ["lead", "coder"] {
        for &signal in Signal::ALL {
            tx.record_signal(&session(name), signal, "event", None)?;
        }
        tx.has_open_mail(&party(name))?;
        tx.newest_unfetched(&party(name))?;
        tx.mail_due_to_hook(&party(name), 50)?;
        tx.notices_due_to_hook(&party(name), 50)?;
        tx.announce(&party(name), Announce::Any, 50)?;
    }
    Ok(())
}

fn timers(tx: &Tx) -> Result<()> {
    tx.next_deadline()?;
    tx.next_notice_expiry()?;
    tx.reminded_parties()?;
    for session in tx.agents_present_since(tx.now)? {
        tx.is_watched(&session)?;
    }
    tx.lane(&party("coder"))?;
    tx.busy_lanes()?;
    tx.recover()?;
    tx.expire_tasks()?;
    tx.expire_notices(tx.now)
}

fn console(tx: &Tx) -> Result<()> {
    for source in [Source::Messages(MessageState::ALL), Source::Deliveries(Standing::ALL)] {
        for sort in [Sort::Newest, Sort::Oldest, Sort::ByState] {
            tx.walk(&Listing { source, sort, search: "" }, None, Direction::Down, 10)?;
        }
    }
    tx.open_through(&tx.binding(&alias("coder"))?, 10).map(drop)
}

#[test]
fn finished_tasks_add_nothing_to_the_cost_of_hooks_waits_lists_and_timers() {
    let coder = || Some(Correspondent::Party(party("coder")));
    let jobs: [(&str, Job); 12] = [
        ("all", &|tx| list(tx, MessageFilter::default())),
        ("all to a session", &|tx| list(tx, MessageFilter { to: coder(), ..Default::default() })),
        ("open", &|tx| list(tx, open())),
        ("open to a session", &|tx| list(tx, MessageFilter { to: coder(), ..open() })),
        ("open to an alias", &|tx| {
            list(tx, MessageFilter { to: Some(Correspondent::Alias(alias("coder"))), ..open() })
        }),
        ("open from an alias", &|tx| {
            list(tx, MessageFilter { from: Some(Correspondent::Alias(alias("lead"))), ..open() })
        }),
        ("open with a tag", &|tx| list(tx, MessageFilter { tag: "run".parse().ok(), ..open() })),
        ("by standing", &|tx| {
            tx.deliveries(Standing::ALL, Scope::To(&party("coder")), 10).map(drop)
        }),
        ("the console", &console),
        ("a round trip", &round_trip),
        ("timers", &timers),
        ("hooks", &hooks),
    ];
    let (mut small, mut large) = (office_with(30), office_with(300));
    for (name, job) in jobs {
        let [small, large] = [&mut small, &mut large].map(|office| instructions(office, job));
        assert!(small > 0 && large < small + small / 10, "{name}: {small}, then {large}");
    }
}

fn chain(tx: &Tx, length: usize) -> Result<MessageId> {
    let head = send(tx, None)?;
    (1..length).try_fold(head.clone(), |last, _| send(tx, Some(last))).map(|_| head)
}

#[test]
fn cancelling_a_chain_costs_the_same_for_each_task() {
    let [short, long] = [50, 500].map(|length| {
        let mut office = office_with(0);
        let head = office.write(|tx| chain(tx, length)).unwrap();
        let cancel = |tx: &Tx| tx.cancel(&RequestKey::generate(), &head, None, &Party::Operator);
        instructions(&mut office, cancel)
    });
    assert!(long < 11 * short, "{short}, then {long}");
}

/// The savepoint is what made a large change quadratic, and no count of instructions shows that.
#[test]
fn only_a_small_change_that_follows_another_keeps_a_savepoint() {
    let mut office = office_with(0);
    for (earlier, length, has_savepoint) in [(0, 2, false), (1, 2, true), (1, 200, false)] {
        let probe = |tx: &Tx| {
            chain(tx, length)?;
            Ok(tx.connection.execute_batch("ROLLBACK TO change").is_ok())
        };
        let commit = office.mailbox.commit(Durability::Unsynced, |batch| {
            (0..earlier).for_each(|_| drop(batch.apply(|tx| send(tx, None)).unwrap()));
            assert_eq!(batch.apply(probe), Ok(has_savepoint));
        });
        commit.unwrap();
    }
}

#[test]
fn changes_that_fail_before_any_has_succeeded_take_none_along() {
    let mut office = office_with(0);
    let commit = office.mailbox.commit(Durability::Unsynced, |batch| {
        for length in [2, 200] {
            let refused = |tx: &Tx| chain(tx, length).and(Err::<(), _>(Error::refused("no")));
            batch.apply(refused).unwrap_err();
        }
        batch.apply(|tx| send(tx, None)).unwrap();
    });
    commit.unwrap();
    let counts = Reader::open(&office.paths).unwrap().read(|view| view.message_counts(Scope::All));
    assert_eq!(counts.unwrap().of(MessageState::ALL), 3 + 1);
}

#[test]
fn no_later_change_runs_once_sqlite_has_ended_the_transaction() {
    let mut office = office_with(0);
    let commit = office.mailbox.commit(Durability::Unsynced, |batch| {
        // As on a full disk, in a change that overlooks the error.
        let _ = batch.apply(|tx| Ok(tx.connection.execute_batch("ROLLBACK")?));
        batch.apply(|tx| send(tx, None)).unwrap_err();
    });
    commit.unwrap_err();
    let counts = Reader::open(&office.paths).unwrap().read(|view| view.message_counts(Scope::All));
    assert_eq!(counts.unwrap().of(MessageState::ALL), 3);
}

#[test]
fn a_change_that_fails_stores_nothing_and_says_so_to_all_that_it_takes_along() {
    for (length, neighbour_is_stored) in [(2, true), (200, false)] {
        let mut office = office_with(0);
        let commit = office.mailbox.commit(Durability::Unsynced, |batch| {
            batch.apply(|tx| send(tx, None)).unwrap();
            let refused = |tx: &Tx| chain(tx, length).and(Err::<(), _>(Error::refused("no")));
            batch.apply(refused).unwrap_err();
        });
        assert_eq!(commit.is_ok(), neighbour_is_stored);
        let counts =
            Reader::open(&office.paths).unwrap().read(|view| view.message_counts(Scope::All));
        assert_eq!(counts.unwrap().of(MessageState::ALL), 3 + u64::from(neighbour_is_stored));
    }
}

#[test]
fn the_sqlite_that_is_linked_has_couriers_options() {
    let has = |option: &str| {
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        connection
            .query_row("SELECT sqlite_compileoption_used(?)", [option], |row| row.get::<_, bool>(0))
            .unwrap()
    };
    assert!(has("DEFAULT_MEMSTATUS=0") && has("ENABLE_FTS5") && !has("ENABLE_STAT4"));
}
