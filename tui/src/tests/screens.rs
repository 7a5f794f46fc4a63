//! A snapshot of every view and dialog.

use courier_core::Error;
use insta::assert_snapshot;

use super::{Console, Office};
use crate::Access;
use crate::update::Event;

/// Each with the keys that lead to it.
const SCREENS: &[(&str, &str)] = &[
    ("agents", ""),
    ("held", "2"),
    ("queues", "3"),
    ("receipts", "4"),
    ("reading_a_result", "4G\n"),
    ("reading_hostile_text", "4Gk\n"),
    ("searching", "4/翻译"),
    ("nothing_matches", "4ff/zebra\n"),
    ("help", "?"),
    ("retry", "2jr"),
    ("retry_uncertain", "2rret"),
    ("retry_unfetched", "2jjr"),
    ("retry_under_a_draft", "2Gr"),
    ("retry_acknowledged", "4Gkkr"),
    ("pick_a_session", "2b"),
    ("rebind", "2b\n"),
    ("pick_an_alias", "Gbre"),
    ("bind", "Gbhelper\n"),
];

#[test]
fn every_view_and_dialog_at_both_small_sizes() {
    let office = Office::busy();
    for (name, keys) in SCREENS {
        let at = |width, height| Console::open(&office, width, height).press(keys).screen();
        assert_snapshot!(*name, format!("{}\n\n{}", at(80, 24), at(60, 18)));
    }
}

#[test]
fn threads_progress_and_dependencies() {
    let office = Office::delegating();
    let screens = [
        ("stalled_and_deferred", "2j"),
        ("thread_and_progress", "2\n"),
        ("writing_a_task", "jnShip it"),
        ("send", "jnShip it\n"),
        ("cancel", "2c"),
        ("resend", "2mtes\n"),
    ];
    for (name, keys) in screens {
        assert_snapshot!(name, Console::open(&office, 90, 30).press(keys).screen());
    }
}

#[test]
fn a_large_terminal_shows_every_pane() {
    assert_snapshot!(Console::open(&Office::busy(), 200, 60).press("4G").screen());
}

#[test]
fn an_empty_mailbox_with_no_worker() {
    let office = Office::empty();
    let mut console = Console::open(&office, 80, 24);
    assert_snapshot!(console.send(Event::WorkerAnswered(None)).screen());
}

#[test]
fn read_only_offers_no_action() {
    let office = Office::busy();
    let mut console = Console::open(&office, 80, 24);
    console.app.options.access = Access::ReadOnly;
    assert_snapshot!(console.press("rb").screen());
}

#[test]
fn the_workers_refusal() {
    let office = Office::busy();
    let refusal = Error::refused("`deploy` has changed. Look again before you rebind it.");
    assert_snapshot!(Console::open(&office, 80, 24).send(Event::Performed(Err(refusal))).screen());
}

#[test]
fn no_size_breaks_a_screen_or_lets_a_control_character_through() {
    let office = Office::busy();
    for (width, height) in [(1, 1), (43, 50), (44, 14), (127, 37), (128, 38), (300, 15)] {
        for (name, keys) in SCREENS {
            let screen = Console::open(&office, width, height).press(keys).screen();
            assert!(!screen.contains(['\x1b', '\x07', '\u{202e}']), "{name} at {width}x{height}");
        }
    }
}
