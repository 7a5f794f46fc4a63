//! Upgrading a mailbox of an older format.
//!
//! tests/stored/format-2-busy was written by version 0.1.0 in a random history of 330 steps, so that
//! it has wakes, stalls and notices in most states. Beside it is each Status as that version gave it.

use std::fs;
use std::path::{Path, PathBuf};

use courier_core::mailbox::{FORMAT_VERSION, Mailbox, Reader};
use courier_core::{MailboxPaths, fault};
use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::{Value, json};

use crate::support::{Running, Sandbox, assert_contains, text};

const STEPS: u32 = 13;

fn stored(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-2-busy").join(file)
}

fn with_old_mailbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(&sandbox.db, fs::read(stored("box.sqlite3")).unwrap());
    sandbox
}

fn statuses() -> Vec<Value> {
    let lines = fs::read_to_string(stored("statuses.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn rows(database: &Path, table: &str) -> Vec<Vec<Cell>> {
    let connection = Connection::open(database).unwrap();
    let mut query = connection.prepare(&format!("SELECT * FROM {table}")).unwrap();
    let width = query.column_count();
    let rows = query.query_map([], |row| (0..width).map(|column| row.get(column)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

fn format_of(database: &Path) -> Cell {
    rows(database, "pragma_user_version").remove(0).remove(0)
}

/// The advice names the commands of the release that gives it.
fn without_advice(mut status: Value) -> Value {
    status.pointer_mut("/dispatch_queue/next_action").map(Value::take);
    status
}

/// Upgrades it with no worker, which would move the wakes on at once.
#[track_caller]
fn assert_upgrades_whole(sandbox: &Sandbox) {
    let paths = MailboxPaths::new(&sandbox.db).unwrap();
    Mailbox::open(&paths).unwrap().close().unwrap();
    let mut reader = Reader::open(&paths).unwrap();
    for before in statuses() {
        let id = text(&before["id"]).parse().unwrap();
        let after = json!(reader.read(|view| view.status(&id)).unwrap());
        assert_eq!(without_advice(after), without_advice(before));
    }
    reader.check_integrity().unwrap();
    assert_eq!(rows(&sandbox.db, "pragma_foreign_key_check"), Vec::<Vec<_>>::new());
}

#[test]
fn every_task_notice_wake_event_and_key_is_as_it_was_and_a_copy_is_kept() {
    let sandbox = with_old_mailbox();
    let original = sandbox.write("original", fs::read(&sandbox.db).unwrap());
    assert_upgrades_whole(&sandbox);
    for table in ["events", "requests", "bindings", "sessions", "search_data"] {
        let (before, mut after) = (rows(&original, table), rows(&sandbox.db, table));
        // A later format may add columns.
        after.iter_mut().for_each(|row| row.truncate(before[0].len()));
        assert_eq!(after, before, "{table}");
    }
    let copy = sandbox.db.with_extension("sqlite3.format-2");
    assert_eq!(format_of(&copy), Cell::Integer(2));
    for table in ["messages", "jobs", "events"] {
        assert_eq!(rows(&copy, table), rows(&original, table), "{table}");
    }
    let tasks = statuses().into_iter().filter(|status| status["about"].is_null());
    let open = tasks.filter(|status| status["completed_at"].is_null()).count();
    assert_eq!(sandbox.json(&["list", "--open"])["total"], open);
}

#[test]
fn a_worker_that_is_killed_at_any_step_leaves_a_whole_mailbox() {
    for step in 1..=STEPS {
        let sandbox = with_old_mailbox();
        let armed = sandbox.write(format!("faults/upgrade_step_{step}"), "");
        let mut worker = sandbox.command(&["worker"]);
        let run = Running::start(worker.env(fault::VARIABLE, armed.parent().unwrap())).finish();
        assert!(!armed.exists() && run.code != Some(0), "step {step}: {run:?}");
        // Only the last step comes after the commit.
        let format = if step == STEPS { FORMAT_VERSION } else { 2 };
        assert_eq!(format_of(&sandbox.db), Cell::Integer(format.into()), "step {step}");
        assert_upgrades_whole(&sandbox);
    }
}

#[test]
fn a_copy_that_a_kill_left_half_written_is_made_again() {
    let sandbox = with_old_mailbox();
    let whole = fs::read(&sandbox.db).unwrap();
    let draft = sandbox.write("mail/box.sqlite3.format-draft", &whole[..whole.len() / 2]);
    assert_upgrades_whole(&sandbox);
    assert!(!draft.exists());
    assert_eq!(
        rows(&sandbox.db.with_extension("sqlite3.format-2"), "messages").len(),
        statuses().len()
    );
}

#[test]
fn an_upgrade_that_fails_halfway_gives_back_the_room_that_it_took() {
    let sandbox = with_old_mailbox();
    // A late step makes a table of this name.
    let outsider = Connection::open(&sandbox.db).unwrap();
    outsider.execute_batch("CREATE TABLE notices (obstacle)").unwrap();
    assert_contains(&sandbox.refused(&["list"]), &["upgrade from format 2 failed"]);
    assert!(!sandbox.db.with_extension("sqlite3.format-2").exists());
    let log = sandbox.db.with_extension("sqlite3-wal");
    assert_eq!(log.metadata().map_or(0, |log| log.len()), 0);
    outsider.execute_batch("DROP TABLE notices").unwrap();
    assert_upgrades_whole(&sandbox);
}

#[test]
fn a_task_whose_receiver_had_gone_unflagged_is_stalled_after_the_upgrade() {
    const ACKNOWLEDGED: &str = "msg_590b8f17220946bdb73c241fa30bdf56";
    let sandbox = with_old_mailbox();
    let gone = "UPDATE sessions SET online = 0 WHERE harness = 'claude'";
    Connection::open(&sandbox.db).unwrap().execute_batch(gone).unwrap();
    assert_eq!(sandbox.job(ACKNOWLEDGED)["stalled"], "its receiver's session was closed");
}

#[test]
fn the_command_that_meets_an_old_mailbox_shows_the_upgrade_and_then_does_its_job() {
    let sandbox = with_old_mailbox();
    // Another writer keeps the upgrade at its first change, for long enough to be seen there.
    let outsider = Connection::open(&sandbox.db).unwrap();
    outsider.execute_batch("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE").unwrap();
    let listing = sandbox.spawn(&["list", "--json"]);
    assert_contains(
        &listing.error_line(),
        &["Upgrading the mailbox from format 2 to", &format!(" of {STEPS}: ")],
    );
    drop(outsider);
    let run = listing.finish();
    assert_eq!(run.code, Some(0), "{run:?}");
    let listed: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(listed["total"], statuses().iter().filter(|it| it["about"].is_null()).count());
}

#[test]
fn an_upgrade_that_cannot_keep_its_copy_says_so_and_changes_nothing() {
    let sandbox = with_old_mailbox();
    let obstacle = sandbox.write("mail/box.sqlite3.format-2/file", "");
    assert_contains(&sandbox.refused(&["list"]), &["upgrade from format 2 failed", "format-2"]);
    assert_eq!(format_of(&sandbox.db), Cell::Integer(2));
    fs::remove_dir_all(obstacle.parent().unwrap()).unwrap();
    assert_upgrades_whole(&sandbox);
}

#[test]
fn a_task_that_is_indexed_again_stays_in_its_project_although_its_sessions_have_moved() {
    let sandbox = Sandbox::new();
    sandbox.write(&sandbox.db, fs::read(stored("../format-7/box.sqlite3")).unwrap());
    let indexed_elsewhere =
        "INSERT INTO search (rowid, projects) SELECT seq, 'elsewhere' FROM tasks;
        UPDATE search_progress SET event = (SELECT max(seq) FROM events)";
    Connection::open(&sandbox.db).unwrap().execute_batch(indexed_elsewhere).unwrap();
    sandbox.ok(&["search", "parser", "--all"]);
    sandbox.ok(&["worker", "--stop"]);
    let indexed_again = "(SELECT DISTINCT projects FROM meanings WHERE entry > 0 AND revision > 0)";
    assert_eq!(rows(&sandbox.db, indexed_again), [[Cell::Text("elsewhere".into())]]);
}
