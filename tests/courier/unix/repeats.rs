//! A request whose worker died may have been stored, whatever goes wrong when it is repeated.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::support::{Mcp, Sandbox, assert_contains, text};

fn listen_as_worker(sandbox: &Sandbox) -> UnixListener {
    std::fs::create_dir(sandbox.db.parent().unwrap()).unwrap();
    UnixListener::bind(sandbox.db.with_extension("sqlite3.sock")).unwrap()
}

#[test]
fn a_command_does_not_take_a_failed_repeat_for_a_refusal() {
    let sandbox = Sandbox::new();
    let worker = listen_as_worker(&sandbox);
    let client = sandbox.spawn(&["send", "eng", "task"]);
    let take_request = || {
        let mut stream = BufReader::new(worker.accept().unwrap().0);
        stream.read_line(&mut String::new()).unwrap();
        stream.into_inner()
    };
    drop(take_request());
    let refusal = json!({"error": {"code": "mailbox", "message": "the disk is full"}});
    writeln!(take_request(), "{refusal}").unwrap();
    assert_contains(&client.finish().stderr, &["outcome unknown", "the disk is full"]);
}

#[test]
fn a_tool_does_not_take_a_failed_repeat_for_a_refusal() {
    let sandbox = Sandbox::new();
    let worker = listen_as_worker(&sandbox);
    let mut host = Mcp::both(&sandbox, "shell");
    let task = json!({"alias": "eng", "body": "task"});
    let call = host.begin_call("courier_send_message", task.clone());
    let mut stream = BufReader::new(worker.accept().unwrap().0);
    stream.read_line(&mut String::new()).unwrap();
    writeln!(stream.get_mut(), "{}", json!({"ok": null})).unwrap();
    stream.read_line(&mut String::new()).unwrap();
    sandbox.configure("broken");
    drop((worker, stream));
    let repeated = text(&host.response(call)["result"]["content"][0]["text"]);
    assert_contains(&repeated, &["outcome unknown", "invalid config"]);
    assert!(host.refused("courier_send_message", task).starts_with("invalid config"));
}
