//! `courier demo`: what it offers, and that it leaves nothing behind.

use std::fs;
use std::path::PathBuf;

use courier_core::platform;

use crate::support::{Sandbox, assert_contains, is_running, kill, until};
use crate::terminal::Terminal;

fn folders(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = fs::read_dir(&sandbox.home).unwrap().map(|entry| entry.unwrap());
    let demos =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("courier-demo-"));
    demos.map(|entry| platform::canonical(&entry.path())).collect()
}

fn worker_of_the_demo(sandbox: &Sandbox) -> u64 {
    let mailbox = folders(sandbox)[0].join("mailbox.sqlite3");
    let status = sandbox.json(&["status", "--db", mailbox.to_str().unwrap()]);
    status["worker"]["pid"].as_u64().unwrap()
}

fn assert_nothing_is_left(sandbox: &Sandbox, worker: u64) {
    until("the demo's worker has ended", || !is_running(worker));
    assert_eq!(folders(sandbox), Vec::<PathBuf>::new());
}

#[test]
fn the_demo_has_a_dialog_a_limit_a_question_and_a_stuck_wake_and_each_yields_to_its_key() {
    let sandbox = Sandbox::new();
    let mut demo = Terminal::open(&sandbox, &["demo"]);
    demo.shows(&["[demo]", "5 need you", "blocked", "limited", "! question", "psql staging"]);
    let worker = worker_of_the_demo(&sandbox);
    demo.press("a").shows(&["psql staging", "once"]).press("y").shows(&["4 need you"]);
    demo.press("gaOnly from the same client.\r").shows(&["Only from the same client."]);
    demo.press("y").shows(&["3 need you"]);
    demo.press("2").shows(&["~ draft hold", "! uncertain wake"]);
    demo.press("rretry\r").shows(&["2 need you"]);
    demo.press("4/staging\r").shows(&["✓ completed, sent"]).press("q");
    demo.ends_restored();
    assert_nothing_is_left(&sandbox, worker);
    assert!(!sandbox.db.exists());
}

#[test]
#[cfg_attr(windows, ignore = "Windows cannot send a signal that can be caught")]
fn a_signal_ends_the_demo_cleanly() {
    let sandbox = Sandbox::new();
    let mut demo = Terminal::open(&sandbox, &["demo"]);
    demo.shows(&["[demo]"]);
    let worker = worker_of_the_demo(&sandbox);
    kill(demo.pid().into(), "TERM");
    demo.ends_restored();
    assert_nothing_is_left(&sandbox, worker);
}

#[test]
fn without_a_terminal_the_demo_prints_its_run() {
    let sandbox = Sandbox::new();
    assert_contains(&sandbox.ok(&["demo"]), &["stand-ins", "wake_held", "to tester: failed"]);
    assert_eq!(folders(&sandbox), Vec::<PathBuf>::new());
}
