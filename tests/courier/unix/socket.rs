use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::{Value, json};

use crate::support::{DEADLINE, Sandbox, assert_contains, kill, text, until};

fn connect(sandbox: &Sandbox) -> BufReader<UnixStream> {
    let stream = sandbox.connect();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    BufReader::new(stream)
}

fn ask(stream: &mut BufReader<UnixStream>, line: impl std::fmt::Display) -> Value {
    stream.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
    serde_json::from_str(&stream.lines().next().unwrap().unwrap()).unwrap()
}

#[test]
fn a_malformed_frame_is_refused_and_an_older_client_is_served() {
    let sandbox = Sandbox::new();
    sandbox.start_worker();
    let mut stream = connect(&sandbox);
    let older = |request| json!({"version": [0, 0, 1, 1], "key": "k", "request": request});
    for (line, cause) in [
        ("{nope".into(), "malformed"),
        (older(json!({"op": "send"})).to_string(), "malformed"),
        ("a".repeat(9 << 20), "4 MiB"),
    ] {
        assert_contains(&text(&ask(&mut stream, line)["error"]["message"]), &[cause]);
    }
    assert_eq!(
        ask(&mut stream, older(json!({"op": "ping"})))["ok"]["pid"].as_u64(),
        sandbox.worker_pid()
    );
}

#[test]
fn a_worker_makes_way_for_a_newer_client() {
    let sandbox = Sandbox::new();
    sandbox.start_worker();
    let reply = ask(
        &mut connect(&sandbox),
        json!({"version": [999, 0, 0, 1], "request": {"op": "from_the_future"}}),
    );
    assert_eq!(reply["error"]["code"], "worker_outdated");
    until("the worker has stopped cleanly", || sandbox.ok(&["events"]).contains("worker_stopped"));
}

#[test]
fn a_client_replaces_an_older_worker_and_repeats_its_request() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.db.parent().unwrap()).unwrap();
    let older_worker = UnixListener::bind(sandbox.db.with_extension("sqlite3.sock")).unwrap();
    let client = sandbox.spawn(&["join", "eng"]);
    let mut stream = BufReader::new(older_worker.accept().unwrap().0);
    drop(older_worker);
    stream.read_line(&mut String::new()).unwrap();
    writeln!(stream.get_mut(), "{}", json!({"error": {"code": "worker_outdated", "message": ""}}))
        .unwrap();
    assert_contains(&client.finish().stdout, &["eng -> shell/eng"]);
}

#[test]
fn a_signal_stops_the_worker_cleanly() {
    for signal in ["TERM", "INT", "HUP"] {
        let sandbox = Sandbox::new();
        let worker = sandbox.spawn(&["worker"]);
        worker.error_line();
        kill(worker.child.id().into(), signal);
        assert_eq!(worker.finish().code, Some(0));
        assert_contains(&sandbox.ok(&["events"]), &["worker_stopped"]);
    }
}

#[test]
fn a_hook_and_a_timed_wait_give_up_on_a_frozen_worker() {
    let sandbox = Sandbox::with_session("kimi", "k1");
    let id = sandbox.send("k1", "task");
    let pid = sandbox.worker_pid().unwrap();
    kill(pid, "STOP");
    let hook = sandbox.hook("kimi", "k1", "UserPromptSubmit", json!({"prompt": "hello"}));
    let waited = sandbox.run(&["wait", &id, "--timeout", "0"]);
    kill(pid, "CONT");
    assert_eq!(waited.code, Some(3));
    assert_eq!((hook.code, hook.stdout.as_str()), (Some(0), ""));
    assert_eq!(sandbox.status(&id)["state"], "queued");
    until("a later hook gets the mail", || {
        sandbox
            .hook("kimi", "k1", "UserPromptSubmit", json!({"prompt": "hello"}))
            .stdout
            .contains(&id)
    });
}
