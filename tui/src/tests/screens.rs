//! A snapshot of every view and dialog.

use courier_core::Error;
use insta::assert_snapshot;

use super::{Console, Office};
use crate::Access;
use crate::update::Event;

/// Each with the keys that lead to it.
const SCREENS: &[(&str, &str)] = &[
    ("held", "1"),
    ("queues", "2"),
    ("receipts", "3"),
    ("sessions", "4"),
    ("reading_a_result", "3G\n"),
    ("reading_hostile_text", "3Gk\n"),
    ("searching", "3/翻译"),
    ("nothing_matches", "3ff/zebra\n"),
    ("help", "?"),
    ("retry", "jr"),
    ("retry_uncertain", "rret"),
    ("retry_unfetched", "jjr"),
    ("retry_under_a_draft", "Gr"),
    ("retry_acknowledged", "3Gkkr"),
    ("pick_a_session", "b"),
    ("rebind", "b\n"),
    ("pick_an_alias", "4Gbre"),
    ("bind", "4Gbhelper\n"),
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
        ("stalled_and_deferred", "1j"),
        ("thread_and_progress", "1\n"),
        ("writing_a_task", "4jnShip it"),
        ("send", "4jnShip it\n"),
        ("cancel", "1c"),
        ("resend", "1mtes\n"),
    ];
    for (name, keys) in screens {
        assert_snapshot!(name, Console::open(&office, 90, 30).press(keys).screen());
    }
}

#[test]
fn a_large_terminal_shows_every_pane() {
    assert_snapshot!(Console::open(&Office::busy(), 200, 60).press("3G").screen());
}

#[test]
fn an_empty_mailbox_with_no_worker() {
    let office = Office::empty();
    let mut console = Console::open(&office, 80, 24);
    assert_snapshot!(console.send(Event::WorkerAnswered(None)).press("4").screen());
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
    for (width, height) in [(1, 1), (43, 50), (44, 14), (127, 33), (128, 34), (300, 15)] {
        for (name, keys) in SCREENS {
            let screen = Console::open(&office, width, height).press(keys).screen();
            assert!(!screen.contains(['\x1b', '\x07', '\u{202e}']), "{name} at {width}x{height}");
        }
    }
}
