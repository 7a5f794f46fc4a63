//! The worker's life, as its clients see it.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Mcp, Sandbox, assert_contains, text};

#[test]
fn many_clients_at_once_start_one_worker() {
    let sandbox = Sandbox::new();
    let clients: Vec<_> =
        (0..8).map(|number| sandbox.spawn(&["join", &format!("a{number}")])).collect();
    clients
        .into_iter()
        .map(|client| client.finish())
        .for_each(|run| assert_eq!(run.code, Some(0), "{run:?}"));
    assert_eq!(sandbox.ok(&["events"]).matches("worker_started").count(), 1);
    assert_contains(
        &sandbox.refused(&["worker"]),
        &[&format!("pid {}", sandbox.worker_pid().unwrap()), "--stop"],
    );
}

#[test]
fn after_a_stop_only_a_typed_command_starts_a_worker() {
    let sandbox = Sandbox::new();
    let worker = sandbox.spawn(&["worker"]);
    worker.error_line();
    sandbox.ok(&["worker", "--stop"]);
    assert_eq!(worker.finish().code, Some(0));
    assert_eq!(sandbox.hook("kimi", "k1", "SessionStart", json!({})).code, Some(0));
    let mut host = Mcp::both(&sandbox, "codex");
    assert_eq!(host.request("initialize", json!({}))["result"]["serverInfo"]["name"], "courier");
    assert!(!host.tools().is_empty());
    assert_contains(&host.refused("courier_list_sessions", json!({})), &["worker --stop"]);
    assert_eq!(sandbox.worker_pid(), None);
    sandbox.ok(&["join", "eng"]);
    assert_eq!(host.call("courier_list_sessions", json!({}))["bindings"][0]["alias"], "eng");
}

#[test]
fn waits_outlive_a_killed_worker() {
    let sandbox = Sandbox::joined();
    let id = sandbox.send("eng", "task");
    let script = sandbox.spawn(&["wait", &id]);
    assert_contains(&script.error_line(), &["held"]);
    sandbox.ok(&["inbox", "--as", "eng"]);
    let mut host = Mcp::both(&sandbox, "codex");
    let waiting =
        host.begin_call("courier_wait_for_receipt", json!({"message_id": id, "timeout": 55}));
    host.call("courier_list_sessions", json!({}));
    sandbox.kill_worker();
    sandbox.ok(&["reply", &id, "done", "--as", "eng"]);
    assert_eq!(host.value(waiting)["result"], "done");
    assert_eq!(script.finish().stdout, "done\n");
}

#[test]
fn sends_in_flight_at_a_kill_are_each_stored_once() {
    let sandbox = Sandbox::joined();
    let mut host = Mcp::both(&sandbox, "codex");
    let mut ids = BTreeSet::new();
    for _ in 0..3 {
        let pid = sandbox.worker_pid().unwrap();
        let calls: Vec<_> = (0..40)
            .map(|_| {
                host.begin_call("courier_send_message", json!({"alias": "eng", "body": "task"}))
            })
            .collect();
        crate::support::kill(pid, "KILL");
        ids.extend(calls.into_iter().map(|call| text(&host.value(call)["id"])));
        sandbox.start_worker();
    }
    assert_eq!((ids.len(), sandbox.message_count()), (120, 120));
}

#[test]
fn the_worker_follows_the_config_file_that_its_clients_name() {
    let sandbox = Sandbox::new();
    sandbox.configure("[policy]\nforce_priority = true");
    sandbox.ok(&["join", "eng", "--apps", "another.toml"]);
    assert_eq!(
        sandbox.json(&["send", "eng", "task", "--no-priority"])["dispatch_queue"]["priority"],
        1
    );
}

#[test]
fn a_full_log_is_rotated() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.db.with_extension("sqlite3.log"), "old\n".repeat(1 << 20));
    sandbox.start_worker();
    assert!(sandbox.log().contains("worker started") && !sandbox.log().contains("old"));
    assert!(sandbox.db.with_extension("sqlite3.log.1").exists());
}

#[test]
fn a_mailbox_locked_from_outside_refuses_a_send_and_then_recovers() {
    let sandbox = Sandbox::joined();
    let outsider = rusqlite::Connection::open(&sandbox.db).unwrap();
    outsider.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_contains(&sandbox.refused(&["send", "eng", "task"]), &["locked", "nothing was stored"]);
    drop(outsider);
    sandbox.send("eng", "task");
    assert_eq!(sandbox.message_count(), 1);
}
