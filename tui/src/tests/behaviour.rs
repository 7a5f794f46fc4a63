//! Moving through lists, and the guards.

use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, ResultKind, WakeOptions};
use courier_core::protocol::Request;
use courier_core::{Error, RequestKey};
use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::office::{self, Office};
use super::{Console, key};
use crate::pane::Pane;
use crate::update::{Effect, Event};

const UNCERTAIN: usize = 4;
const EXHAUSTED: usize = 6;
const IN_THE_BUSY_OFFICE: usize = 8;

fn retry(office: &Office, message: usize) {
    let options = WakeOptions::with_priority(true);
    let id = office.id(message).parse().unwrap();
    office.write(|tx| tx.retry(&RequestKey::generate(), &id, true, options, None).map(drop));
}

fn send_many(office: &Office, count: usize) {
    office.write(|tx| (0..count).try_for_each(|_| office.send(tx, "lead", "more").map(drop)));
}

#[test]
fn the_selection_follows_its_row_as_mail_arrives() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    let selected = console.press("4j").selected();
    send_many(&office, 30);
    assert_eq!(console.send(Event::MailboxChanged).selected(), selected);
    assert!(console.screen().contains("32 of 38"));
}

#[test]
fn the_selection_follows_a_job_to_another_part_of_the_queue() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    assert_eq!(console.press("3G").selected(), office.id(UNCERTAIN));
    retry(&office, UNCERTAIN);
    assert_eq!(console.send(Event::MailboxChanged).selected(), office.id(UNCERTAIN));
    assert!(console.screen().contains("1 of 5"));
}

#[test]
fn a_row_that_leaves_hands_the_selection_to_the_next() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    console.press("2");
    retry(&office, UNCERTAIN);
    assert_eq!(console.send(Event::MailboxChanged).selected(), office.id(EXHAUSTED));
}

#[test]
fn the_selection_follows_a_session_that_gets_an_alias() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    console.press("1G");
    office.write(|tx| office::bind(tx, "aaa", "spare"));
    assert_eq!(console.send(Event::MailboxChanged).selected(), "s-spare");
    assert!(console.screen().contains("5 of 8"), "first after those that need the person");
}

#[test]
fn the_bell_rings_once_for_each_change_that_brings_a_new_item() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    send_many(&office, 3);
    assert_eq!(console.send(Event::MailboxChanged).rings, 0);
    office.write(|tx| {
        let id = office.send(tx, "writer", "One more.")?;
        office::finish(tx, "writer", &id, Some((ResultKind::Failed, "No.")))
    });
    assert_eq!(console.send(Event::MailboxChanged).send(Event::MailboxChanged).rings, 1);
}

#[test]
fn marked_rows_are_acted_on_together_behind_the_strictest_guard() {
    let office = Office::busy();
    let decisions = |keys| Console::open(&office, 80, 60).press(keys).decisions.len();
    assert_eq!((decisions("  d\n"), decisions("  dy")), (0, 2));
    assert_eq!((decisions("  ry\n"), decisions("  rretry\n")), (0, 2));
    assert_eq!(decisions("  \x1bdy"), 1);
}

#[test]
fn priority_comes_first_in_the_queue() {
    let office = Office::busy();
    office.write(|tx| {
        ["later", "now"].iter().try_for_each(|body| office.send(tx, "lead", body).map(drop))
    });
    let mut console = Console::open(&office, 80, 24);
    assert_eq!(console.press("3j").selected(), office.id(IN_THE_BUSY_OFFICE + 1));
    assert_eq!(console.press("j").selected(), office.id(IN_THE_BUSY_OFFICE));
}

#[test]
fn a_long_list_is_loaded_a_page_at_a_time_from_either_end() {
    let office = Office::busy();
    send_many(&office, 2_500);
    let mut console = Console::open(&office, 80, 24);
    assert_eq!(console.press("4Gkkkkkkkkk").selected(), office.id(9));
    assert_eq!(console.app.list(Pane::Receipts).page.rows.len(), 7);
    assert!(console.screen().contains("2,499 of 2,508"));
    assert!(console.press("/more\n").screen().contains("1 of 1,000+"));
    assert_eq!(console.press("G\x1b").selected(), office.id(IN_THE_BUSY_OFFICE + 1_500));
}

#[test]
fn a_search_takes_wildcards_as_text() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    assert_eq!(console.press("4/100% \"chunk\n").selected(), office.id(2));
    assert!(console.screen().contains("1 of 1 "));
    assert!(console.press("2/%\n").app.selection().is_none());
}

#[test]
fn with_nothing_to_select_the_latest_events_show() {
    let office = Office::busy();
    let screen = Console::open(&office, 80, 24).press("/zebra\n").screen();
    assert!(screen.contains("Latest events") && screen.contains("wake failed"), "{screen}");
}

#[test]
fn the_default_answer_is_no() {
    let office = Office::busy();
    for keys in ["jr\n", "jrn", "jr\x1b", "r\n", "ry\n", "ryes\n\n", "b\n\n", "1Gbnew\n\n", "4Gry"]
    {
        assert!(
            Console::open(&office, 80, 24).press("2").press(keys).decisions.is_empty(),
            "{keys:?}"
        );
    }
}

#[test]
fn only_the_typed_word_forces_a_retry() {
    let office = Office::busy();
    for (keys, is_forced) in
        [("jry", false), ("jr\t\n", false), ("rretry\n", true), ("jjrretry\n", true)]
    {
        let mut console = Console::open(&office, 80, 24);
        let request = console.press("2").press(keys).decisions[0].request();
        assert!(matches!(request, Request::Retry { force, .. } if *force == is_forced), "{keys:?}");
    }
}

#[test]
fn a_forced_retry_lapses_if_another_wake_has_gone_out_since() {
    let office = Office::busy();
    let decision = Console::open(&office, 80, 24).press("2rretry\n").decisions.remove(0);
    assert!(office.read(|view| Ok(decision.check_premise(view))).is_ok());
    retry(&office, UNCERTAIN);
    let unsure = WakeOutcome::Held(HoldReason::Uncertain, "again".into());
    office.write(|tx| office::wake(tx, "deploy", &unsure, &[]));
    assert!(office.read(|view| Ok(decision.check_premise(view))).is_err());
}

#[test]
fn a_retry_says_so_if_the_alias_has_moved() {
    let office = Office::busy();
    office.write(|tx| {
        ["deploy", "flaky"].iter().try_for_each(|alias| office::bind(tx, alias, "spare"))
    });
    assert!(Console::open(&office, 80, 24).press("2r").screen().contains("though the alias"));
    assert!(Console::open(&office, 80, 24).press("2jr").screen().contains("The alias has moved"));
}

#[test]
fn a_rebind_expects_the_revision_seen_when_the_picker_opened() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    console.press("2b");
    office.write(|tx| office::bind(tx, "deploy", "lead"));
    let request = console.send(Event::MailboxChanged).press("\ny").decisions[0].request();
    assert!(matches!(request, Request::Bind(bind) if bind.expect_revision == Some(1)));
}

#[test]
fn keys_typed_during_a_load_act_on_the_row_they_lead_to() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    let effects =
        "2jry".chars().flat_map(|letter| console.app.update(key(letter), office.now())).collect();
    let request = console.carry_out(effects).decisions[0].request();
    assert!(
        matches!(request, Request::Retry { message, .. } if message.as_str() == office.id(EXHAUSTED))
    );
}

#[test]
fn changes_during_a_load_cost_one_more_load() {
    let office = Office::busy();
    let mut app = Console::open(&office, 80, 24).app;
    let effects: Vec<_> =
        (0..50).flat_map(|_| app.update(Event::MailboxChanged, office.now())).collect();
    let [Effect::Load(query)] = effects.as_slice() else { panic!("{effects:?}") };
    let answer = Event::Loaded(query.generation, Ok(Box::default()));
    assert!(matches!(app.update(answer, office.now()).as_slice(), [Effect::Load(_)]));
}

#[test]
fn key_releases_and_pastes_are_not_commands() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    let before = console.screen();
    let release = KeyEvent::new_with_kind(KeyCode::Down, KeyModifiers::NONE, KeyEventKind::Release);
    console.send(Event::Input(Input::Key(release))).send(Event::Input(Input::Paste("jry".into())));
    assert_eq!(console.screen(), before);
}

#[test]
fn a_silent_worker_and_a_failed_read_are_reported() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    console.app.update(Event::AskingWorker, office.worker().started_at);
    let failure = Event::Loaded(console.app.loading.wanted, Err(Error::other("disk I/O error")));
    let screen = console.send(failure).screen();
    assert!(
        screen.contains("worker not answering") && screen.contains("Out of date: disk I/O error")
    );
    assert!(!console.send(Event::Tick).screen().contains("Out of date"));
}
