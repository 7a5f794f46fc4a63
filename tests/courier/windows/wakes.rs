//! The wakes that go by a named pipe, against fixtures. This process plays the host of the session `s1`.

use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use interprocess::local_socket::{GenericFilePath, ListenerOptions, prelude::*};
use serde_json::{Value, json};

use crate::support::{DEADLINE, Mcp, Running, Sandbox, assert_contains, text};

const OPEN: &str = "[policy]\nwindows_pipe_wake = true\n";

/// Returns the pipe's address, and the lines that it is sent. It answers a plugin's requests.
fn listen(sandbox: &Sandbox) -> (String, Receiver<Value>) {
    let address = format!(
        r"\\.\pipe\host-{}",
        courier_core::digest(sandbox.home.to_string_lossy().as_bytes())
    );
    let name = address.as_str().to_fs_name::<GenericFilePath>().unwrap();
    let (listener, (sender, lines)) =
        (ListenerOptions::new().name(name).create_sync().unwrap(), mpsc::channel());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                let line: Value = serde_json::from_str(&line).unwrap();
                if line["op"].is_string() {
                    let _ = (&stream).write_all(b"{\"state\": \"idle\", \"accepted\": true}\n");
                }
                if line["op"] != "state" {
                    let _ = sender.send(line);
                }
            }
        }
    });
    (address, lines)
}

/// The last is Courier's MCP server in it.
fn open_claude(config: &str, mode: &str) -> (Sandbox, Receiver<Value>, Running) {
    let sandbox = Sandbox::new();
    sandbox.configure(config);
    sandbox.start_worker();
    let (address, lines) = listen(&sandbox);
    let variables = [
        ("CLAUDE_CODE_MESSAGING_SOCKET", address.as_str()),
        ("CLAUDE_CODE_MESSAGING_TOKEN", "the-token"),
    ];
    let [server, mut hook] = ["mcp", "hook"].map(|verb| {
        Running::start(sandbox.command(&[verb, "--harness", "claude"]).envs(variables))
    });
    hook.write(
        json!({"hook_event_name": "SessionStart", "session_id": "s1", "permission_mode": mode})
            .to_string()
            .as_bytes(),
    );
    hook.finish();
    sandbox.ok(&["bind", "s1", "--harness", "claude", "--session", "s1"]);
    (sandbox, lines, server)
}

fn open_opencode(sandbox: &Sandbox, socket: &str) {
    sandbox.start_worker();
    sandbox.hook("opencode", "s1", "session.opened", json!({"socket": socket}));
    sandbox.ok(&["bind", "s1", "--harness", "opencode", "--session", "s1"]);
}

fn is_told_that_it_can_be_woken(sandbox: &Sandbox, harness: &str) -> bool {
    sandbox.ok(&["join", "script"]);
    let task = json!({"alias": "script", "body": "task", "caller_session_id": "s1"});
    Mcp::both(sandbox, harness).call("courier_send_message", task)["sender_can_be_woken"] == true
}

#[test]
fn claudes_pipe_hears_its_token_and_then_the_wake() {
    let (sandbox, lines, _server) = open_claude(OPEN, "default");
    let id = sandbox.send("s1", "the task");
    assert_eq!(sandbox.await_job(&id, "state", "submitted")["route"], "claude_socket");
    assert_eq!(
        lines.recv_timeout(DEADLINE).unwrap(),
        json!({"type": "auth", "token": "the-token"})
    );
    assert_contains(&text(&lines.recv_timeout(DEADLINE).unwrap()["message"]["content"]), &[&id]);
    assert!(is_told_that_it_can_be_woken(&sandbox, "claude"));
}

#[test]
fn claudes_pipe_is_left_alone_until_the_user_opens_the_route() {
    let (sandbox, lines, _server) = open_claude("", "default");
    let id = sandbox.send("s1", "the task");
    assert_contains(
        &sandbox.await_job(&id, "reason", "no_route").to_string(),
        &["windows_pipe_wake"],
    );
    assert!(!is_told_that_it_can_be_woken(&sandbox, "claude"));
    sandbox.ok(&["install", "--harness", "claude", "--apply"]);
    assert_contains(&sandbox.run(&["doctor"]).stdout, &["Set `windows_pipe_wake = true`"]);
    assert!(lines.try_recv().is_err());
}

#[test]
fn the_token_is_not_used_to_get_past_claudes_own_hold() {
    let (sandbox, lines, _server) = open_claude(OPEN, "bypassPermissions");
    sandbox.await_job(&sandbox.send("s1", "the task"), "reason", "host_setting");
    assert!(!is_told_that_it_can_be_woken(&sandbox, "claude"));
    assert!(lines.try_recv().is_err());
}

#[test]
fn a_plugin_is_woken_by_its_pipe() {
    let sandbox = Sandbox::new();
    let (address, lines) = listen(&sandbox);
    open_opencode(&sandbox, &address);
    let id = sandbox.send("s1", "the task");
    assert_eq!(sandbox.await_job(&id, "state", "submitted")["route"], "opencode_plugin");
    assert_contains(&text(&lines.recv_timeout(DEADLINE).unwrap()["text"]), &[&id]);
    assert!(is_told_that_it_can_be_woken(&sandbox, "opencode"));
}

/// The plugin of an earlier release names a Unix socket.
#[test]
fn a_plugin_with_no_pipe_is_not_said_to_be_wakeable() {
    let sandbox = Sandbox::new();
    open_opencode(&sandbox, r"C:\Temp\opencode.sock");
    assert!(!is_told_that_it_can_be_woken(&sandbox, "opencode"));
}
