//! Codex's routes, against a fixture of its daemon and a shell that plays its program.

use std::fs;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tungstenite::Message;

use super::other_process::host;
use crate::support::{Sandbox, assert_contains};

/// Answers as the daemon does for a thread with this status, and records the calls that write.
fn daemon(sandbox: &Sandbox, status: Value, last_turn: &'static str) -> Arc<Mutex<Vec<Value>>> {
    let folder = sandbox.home.join(".codex/app-server-control");
    fs::create_dir_all(&folder).unwrap();
    let (listener, writes) = (
        UnixListener::bind(folder.join("app-server-control.sock")).unwrap(),
        Arc::<Mutex<Vec<Value>>>::default(),
    );
    let recorded = writes.clone();
    thread::spawn(move || {
        for mut socket in
            listener.incoming().filter_map(|stream| tungstenite::accept(stream.unwrap()).ok())
        {
            while let Ok(Message::Text(frame)) = socket.read() {
                let request: Value = serde_json::from_str(&frame).unwrap();
                let result = match request["method"].as_str() {
                    Some("initialize") => json!({}),
                    Some("thread/read") => json!({"thread": {"status": status}}),
                    Some("thread/turns/list") => json!({"data": [{"status": last_turn}]}),
                    _ => json!(recorded.lock().unwrap().push(request.clone())),
                };
                let approval =
                    json!({"id": request["id"], "method": "item/commandExecution/requestApproval"});
                for frame in [approval, json!({"id": request["id"], "result": result})] {
                    let _ = socket.send(Message::text(frame.to_string()));
                }
            }
        }
    });
    writes
}

#[test]
fn the_daemon_queues_a_wake_unless_priority_mail_can_join_a_turn() {
    for (status, flags, method) in [
        ("idle", &[][..], "thread/queue/add"),
        ("active", &["--no-priority"], "thread/queue/add"),
        ("active", &[], "turn/start"),
    ] {
        let sandbox = Sandbox::new();
        let writes = daemon(&sandbox, json!({"type": status}), "completed");
        sandbox.open_session("codex", "thread");
        let id = sandbox.ok(&[&["send", "thread", "task"], flags].concat());
        assert_eq!(sandbox.await_job(&id, "state", "submitted")["route"], "codex_daemon");
        let [write] = &writes.lock().unwrap()[..] else {
            panic!("one write, and no answer to an approval request")
        };
        assert_eq!(
            (&write["method"], &write["params"]["threadId"]),
            (&json!(method), &json!("thread"))
        );
    }
}

#[test]
fn a_paused_queue_or_an_unloaded_thread_is_held() {
    for (status, last_turn, reason) in
        [("idle", "interrupted", "interrupted"), ("notLoaded", "completed", "session_offline")]
    {
        let sandbox = Sandbox::new();
        let writes = daemon(&sandbox, json!({"type": status}), last_turn);
        sandbox.open_session("codex", "thread");
        sandbox.await_job(&sandbox.send("thread", "task"), "reason", reason);
        assert!(writes.lock().unwrap().is_empty());
    }
}

/// A copy of a shell named `codex` hosts the session. Run as `codex queue …`, it runs the script `queue`.
#[test]
fn without_a_daemon_the_hosts_own_program_queues_the_wake_until_the_host_ends() {
    let sandbox = Sandbox::new();
    sandbox.write("mail/queue", "echo \"$CODEX_HOME $*\" > \"$HOME/queued\"");
    let host = host(
        &sandbox,
        "codex",
        "codex",
        &[json!({"hook_event_name": "SessionStart", "session_id": "thread"})],
    );
    sandbox.ok(&["bind", "thread", "--harness", "codex", "--session", "thread"]);
    let id = sandbox.ok(&["send", "thread", "task", "--no-priority"]);
    assert_eq!(sandbox.await_job(&id, "state", "submitted")["route"], "codex_queue");
    assert_contains(
        &sandbox.read("queued"),
        &[".codex --thread=thread --message [COURIER_WAKE:", &id],
    );
    drop(host);
    sandbox.await_job(&sandbox.send("thread", "task"), "reason", "session_offline");
    assert_eq!(sandbox.json(&["sessions"])["peers"][0]["online"], 0);
}
