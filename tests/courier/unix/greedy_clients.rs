//! A client that is slow, or that floods, starves no other.

use std::io::{self, BufRead, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox, text, until};

fn envelope(request: Value) -> String {
    format!("{}\n", json!({"version": [0, 0, 0, 0], "key": "k", "request": request}))
}

/// Writes the text again and again until the other end closes.
fn flood(mut sink: impl Write + Send + 'static, text: String) {
    let writes = Arc::<AtomicUsize>::default();
    let count = writes.clone();
    thread::spawn(move || {
        while sink.write_all(text.as_bytes()).is_ok() {
            count.fetch_add(1, Ordering::Relaxed);
        }
    });
    until("the flood has begun", || writes.load(Ordering::Relaxed) > 10);
}

fn discard(mut source: impl io::Read + Send + 'static) {
    thread::spawn(move || io::copy(&mut source, &mut io::sink()));
}

/// By a command, a hook and a relay, with the same worker throughout.
fn assert_a_round_trip(sandbox: &Sandbox) {
    let pid = sandbox.worker_pid();
    let id = sandbox.send("bo", "task");
    until("a hook is served", || {
        sandbox
            .hook("codex", "bo", "UserPromptSubmit", json!({"prompt": "hi"}))
            .stdout
            .contains(&id)
    });
    let mut bo = Mcp::codex(sandbox, "bo");
    assert_eq!(text(&bo.call("courier_receive_messages", json!({}))[0]["id"]), id);
    bo.call("courier_return_result", json!({"message_id": id, "body": "done"}));
    assert_eq!(sandbox.ok(&["wait", &id]), "done");
    assert_eq!(sandbox.worker_pid(), pid);
}

#[test]
fn clients_that_stall_starve_no_other() {
    let sandbox = Sandbox::with_session("codex", "bo");
    let _silent: Vec<_> = (0..100).map(|_| sandbox.connect()).collect();
    let mut half_written = sandbox.connect();
    half_written.write_all(br#"{"version":"#).unwrap();
    // This one never reads, so the worker's replies fill its socket.
    flood(sandbox.connect(), envelope(json!({"op": "ping"})));
    assert_a_round_trip(&sandbox);
}

#[test]
fn clients_that_flood_the_socket_starve_no_other() {
    let sandbox = Sandbox::with_session("codex", "bo");
    let commit = envelope(json!({"op": "join", "alias": "flood", "cwd": ""}));
    let endless_line = "x".repeat(1 << 16);
    for text in [envelope(json!({"op": "ping"})), commit, "\n".repeat(100), endless_line] {
        let socket = sandbox.connect();
        discard(socket.try_clone().unwrap());
        flood(socket, text);
    }
    assert_a_round_trip(&sandbox);
}

#[test]
fn a_host_that_floods_its_relay_starves_no_other() {
    let sandbox = Sandbox::with_session("codex", "bo");
    let call =
        json!({"id": 1, "method": "tools/call", "params": {"name": "courier_list_sessions"}});
    let mut command = sandbox.command(&["mcp", "--harness", "shell"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut relays = [command.spawn().unwrap(), command.spawn().unwrap()];
    // The other's answers go unread.
    discard(relays[0].stdout.take().unwrap());
    relays.iter_mut().for_each(|relay| flood(relay.stdin.take().unwrap(), format!("{call}\n")));
    assert_a_round_trip(&sandbox);
    for mut relay in relays {
        relay.kill().unwrap();
        relay.wait().unwrap();
    }
}

#[test]
fn a_host_that_is_slow_to_read_gets_every_answer() {
    const CALLS: usize = 100;
    /// Longer than rmcp waits for a write as its service ends.
    const ASLEEP: Duration = Duration::from_secs(7);
    let sandbox = Sandbox::joined();
    let mut relay = sandbox.command(&["mcp", "--harness", "shell"]);
    let mut relay = relay.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    for id in 0..CALLS {
        let call = json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"});
        writeln!(relay.stdin.as_ref().unwrap(), "{call}").unwrap();
    }
    thread::sleep(ASLEEP);
    let output = io::BufReader::new(relay.stdout.take().unwrap());
    let reader = thread::spawn(|| {
        output
            .lines()
            .take(CALLS)
            .filter(|line| line.as_ref().unwrap().contains("courier_send_message"))
            .count()
    });
    until("all calls are answered", || reader.is_finished());
    assert_eq!(reader.join().unwrap(), CALLS);
    drop(relay.stdin.take());
    relay.wait().unwrap();
}
