//! Files of a running worker, supervisor or keeper are removed or replaced.

use std::fs;
use std::path::PathBuf;

use courier_core::MailboxPaths;
use courier_core::lock::Lock;
use serde_json::json;

use crate::support::{
    Mcp, Sandbox, Staffed, assert_contains, eventually, is_running, kill, text, until,
};

fn beside(sandbox: &Sandbox, suffix: &str) -> PathBuf {
    sandbox.db.with_extension(format!("sqlite3{suffix}"))
}

fn remove(sandbox: &Sandbox, suffixes: &[&str]) {
    suffixes.iter().for_each(|suffix| fs::remove_file(beside(sandbox, suffix)).unwrap());
}

fn remove_folder(sandbox: &Sandbox) {
    fs::remove_dir_all(sandbox.db.parent().unwrap()).unwrap();
}

fn holder(sandbox: &Sandbox, lock: Lock) -> Option<u64> {
    lock.holder(&MailboxPaths::new(&sandbox.db).unwrap()).map(u64::from)
}

/// Keeps a process from noticing anything until this is dropped.
struct Suspended(u64);

impl Suspended {
    fn new(pid: u64) -> Self {
        kill(pid, "STOP");
        Self(pid)
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        kill(self.0, "CONT");
    }
}

#[test]
fn a_worker_puts_back_its_lock_and_its_socket() {
    let sandbox = Sandbox::joined();
    let pid = sandbox.worker_pid();
    for suffixes in [&[".sock"][..], &[".lock"], &[".lock", ".sock"]] {
        for is_replaced in [false, true] {
            remove(&sandbox, suffixes);
            if is_replaced {
                // Through a rename, since the worker may have put its own back already.
                for suffix in suffixes {
                    fs::rename(sandbox.write("other", ""), beside(&sandbox, suffix)).unwrap();
                }
            }
            sandbox.send("eng", "task");
            until("it has its lock again", || holder(&sandbox, Lock::Worker) == pid);
            until("it answers", || sandbox.worker_pid() == pid);
        }
    }
    assert_eq!(sandbox.ok(&["events"]).matches("worker_started").count(), 1);
}

#[test]
fn no_second_worker_opens_files_that_the_first_still_has() {
    for lost in [&[".lock", ".sock"][..], &[".lock", ".sock", "-wal", "-shm"]] {
        let sandbox = Sandbox::joined();
        let id = sandbox.send("eng", "task");
        let first = Suspended::new(sandbox.worker_pid().unwrap());
        remove(&sandbox, lost);
        let second = sandbox.spawn(&["worker"]);
        assert_contains(&second.error_line(), &["already serves"]);
        drop(first);
        sandbox.send("eng", "another");
        assert_eq!(sandbox.status(&id)["body"], "task");
    }
}

#[test]
fn a_stop_finds_a_worker_without_its_lock_or_its_socket() {
    for lost in [&[".lock"][..], &[".sock"], &[".lock", ".sock"]] {
        let sandbox = Sandbox::joined();
        let pid = sandbox.worker_pid().unwrap();
        remove(&sandbox, lost);
        assert_eq!(sandbox.json(&["worker", "--stop"]), json!({"stopped": true, "pid": pid}));
        assert_contains(&sandbox.ok(&["events"]), &["worker_stopped"]);
        until("it has ended", || !is_running(pid));
    }
}

#[test]
fn a_worker_that_loses_its_folder_leaves_the_next_one_alone_and_its_relay_moves_over() {
    // The socket of a long path lies outside the folder.
    for folder in ["mail".to_owned(), "deep/".repeat(30)] {
        let mut sandbox = Sandbox::new();
        sandbox.db = sandbox.home.join(folder).join("box.sqlite3");
        sandbox.ok(&["join", "old"]);
        let mut host = Mcp::both(&sandbox, "codex");
        host.call("courier_list_sessions", json!({}));
        let old = sandbox.worker_pid().unwrap();
        let suspended = Suspended::new(old);
        remove_folder(&sandbox);
        let new = sandbox.spawn(&["worker"]);
        assert_contains(&new.error_line(), &["Ctrl+C"]);
        sandbox.ok(&["join", "new"]);
        drop(suspended);
        until("the old worker has left", || !is_running(old));

        assert_eq!(sandbox.worker_pid(), Some(new.child.id().into()));
        host.call("courier_send_message", json!({"alias": "new", "body": "task"}));
        assert_eq!(sandbox.message_count(), 1);
    }
}

#[test]
fn a_removed_folder_stays_away_until_a_client_needs_it() {
    let sandbox = Sandbox::joined();
    let old = sandbox.worker_pid().unwrap();
    remove_folder(&sandbox);
    until("the worker has left", || !is_running(old));
    assert!(!sandbox.db.parent().unwrap().exists());
    sandbox.ok(&["join", "eng"]);
}

#[test]
fn a_worker_that_loses_its_log_saves_the_mail_and_is_replaced() {
    for lost in [&["-wal"][..], &["-shm"], &["-wal", "-shm"]] {
        let sandbox = Sandbox::joined();
        let id = sandbox.send("eng", "task");
        let old = sandbox.worker_pid().unwrap();
        remove(&sandbox, lost);
        until("the worker has left", || !is_running(old));
        eventually("another runs, with no client to start it", || sandbox.worker_pid());
        assert_eq!(sandbox.status(&id)["body"], "task");
    }
}

#[test]
fn a_database_that_is_moved_keeps_its_mail_and_one_put_in_its_place_is_served_unharmed() {
    let sandbox = Sandbox::joined();
    let earlier = sandbox.send("eng", "before the backup");
    sandbox.ok(&["backup", "copy"]);
    sandbox.send("eng", "after the backup");
    let old = sandbox.worker_pid().unwrap();
    fs::rename(&sandbox.db, sandbox.home.join("aside")).unwrap();
    fs::rename(sandbox.home.join("copy"), &sandbox.db).unwrap();
    until("the worker has left", || !is_running(old));

    sandbox.send("eng", "after the restore");
    assert_eq!(sandbox.message_count(), 2);
    assert_eq!(sandbox.status(&earlier)["body"], "before the backup");
    assert_contains(&sandbox.ok(&["list", "--db", "aside"]), &["after the backup"]);
}

#[test]
fn a_supervisor_puts_back_its_lock_and_outlasts_its_folder() {
    let sandbox = Sandbox::new();
    let launch = ["launch", "--app", "none", "--foreground"];
    let supervisor = sandbox.spawn(&launch);
    supervisor.line();
    let pid = Some(supervisor.child.id().into());
    remove(&sandbox, &[".supervisor"]);
    until("it has its lock again", || holder(&sandbox, Lock::Supervisor) == pid);
    assert_contains(&sandbox.refused(&launch), &["already runs"]);

    let old = holder(&sandbox, Lock::Worker);
    remove_folder(&sandbox);
    until("a new worker runs", || {
        holder(&sandbox, Lock::Worker).is_some_and(|new| Some(new) != old)
    });
    sandbox.ok(&["worker", "--stop"]);
    assert_eq!(supervisor.finish().code, Some(0));
}

#[test]
fn a_supervisor_whose_lock_another_has_taken_ends() {
    let sandbox = Sandbox::new();
    let launch = ["launch", "--app", "none", "--foreground"];
    let first = sandbox.spawn(&launch);
    first.line();
    let suspended = Suspended::new(first.child.id().into());
    remove(&sandbox, &[".supervisor"]);
    let second = sandbox.spawn(&launch);
    second.line();
    drop(suspended);
    assert_eq!(first.finish().code, Some(0));
    eventually("the second has a worker", || sandbox.worker_pid());
}

#[test]
fn a_keeper_puts_back_its_socket_its_lock_and_its_record() {
    let team = Staffed::new();
    let agent = team.start("ada", &[]);
    let file = |suffix| beside(&team, ".agents").join(format!("{}{suffix}", text(&agent["id"])));
    let is_reachable = || team.run(&["screen", "ada"]).code == Some(0);
    for suffix in [".sock", ".keeper", ".json"] {
        fs::remove_file(file(suffix)).unwrap();
        until("the file is back", || file(suffix).exists());
        until("the agent answers", is_reachable);
    }
    remove_folder(&team);
    until("the agent answers", is_reachable);
    team.ok(&["stop", "ada"]);
    assert!(!is_running(agent["process"]["pid"].as_u64().unwrap()));
}
