//! Hooks from a second process that holds the same session, or none of it.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{FakeKimi, Mcp, Running, Sandbox, assert_contains};

/// A copy of a shell, which Courier takes for a host by its name.
pub fn shell_named(sandbox: &Sandbox, name: &str) -> PathBuf {
    let program = sandbox.home.join(name);
    // Copied by another process: a file that this one had open for writing could be busy in a parallel test's child.
    assert!(Command::new("cp").arg("/bin/bash").arg(&program).status().unwrap().success());
    program
}

/// A copy of a shell, named `name`, that runs these hooks and then lives on as their host. It runs
/// each line that is written to it, with Courier as `$0`.
pub fn host(sandbox: &Sandbox, name: &str, harness: &str, payloads: &[Value]) -> Running {
    let program = shell_named(sandbox, name);
    sandbox.start_worker();
    let hooks: String = payloads
        .iter()
        .map(|payload| format!("echo '{payload}' | \"$0\" hook --harness {harness}; "))
        .collect();
    let host = Running::start(sandbox.program(&program).args([
        "-c",
        &format!("{hooks}echo ready; while read -r line; do eval \"$line\"; done"),
        env!("CARGO_BIN_EXE_courier"),
    ]));
    host.line();
    host
}

#[test]
fn a_server_that_loads_and_drops_a_terminals_session_does_not_get_it() {
    let sandbox = Sandbox::new();
    let kimi = FakeKimi::start(&sandbox);
    let _terminal = host(
        &sandbox,
        "kimi-code",
        "kimi",
        &[json!({"hook_event_name": "SessionStart", "session_id": "k1"})],
    );
    for event in ["SessionStart", "SessionEnd", "SessionStart"] {
        sandbox.hook("kimi", "k1", event, json!({}));
    }
    sandbox.ok(&["bind", "k1", "--harness", "kimi", "--session", "k1"]);
    sandbox.await_job(&sandbox.send("k1", "task"), "state", "held");
    assert_eq!(kimi.state().look_ups, 0);
}

#[test]
fn a_hook_vouches_only_for_calls_of_its_own_process() {
    let sandbox = Sandbox::new();
    let call = json!({"hook_event_name": "PreToolUse", "session_id": "k1", "tool_name": "mcp__courier__courier_receive_messages", "tool_call_id": "1"});
    let _terminal = host(&sandbox, "kimi-code", "kimi", &[call]);
    assert_contains(
        &Mcp::both(&sandbox, "kimi").refused("courier_receive_messages", json!({})),
        &["caller_session_id"],
    );
}

#[test]
fn a_receiver_that_is_killed_with_a_task_is_noticed_without_anyone_asking() {
    let sandbox = Sandbox::new();
    sandbox.configure("[dispatch]\nstall_seconds = 0.2");
    sandbox.ok(&["join", "lead"]);
    let receiver = host(
        &sandbox,
        "kimi-code",
        "kimi",
        &[json!({"hook_event_name": "SessionStart", "session_id": "k1"})],
    );
    sandbox.ok(&["bind", "k1", "--harness", "kimi", "--session", "k1"]);
    let id = sandbox.ok(&["send", "k1", "task", "--as", "lead"]);
    let mut relay = Mcp::both(&sandbox, "kimi");
    relay.call("courier_receive_messages", json!({"caller_session_id": "k1"}));
    sandbox.await_state(&id, "delivered");
    drop(receiver);
    assert_contains(&sandbox.ok(&["inbox", "--as", "lead", "--wait"]), &[&id, "host has ended"]);
}

#[test]
fn a_host_belongs_to_a_desktop_app_only_as_its_direct_child() {
    // This process starts the host, and so plays the app.
    let this = std::env::current_exe().unwrap();
    for (app, reason) in
        [(this.clone(), "app_unavailable"), (this.with_extension("other"), "no_route")]
    {
        let sandbox = Sandbox::new();
        let unused = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        sandbox.configure(&format!("[apps.zcode]\nexecutable = {app:?}\nport = {}", unused.port()));
        let start = json!({"hook_event_name": "SessionStart", "session_id": "z1"});
        let _host = host(&sandbox, "runtime", "zcode", &[start]);
        sandbox.ok(&["bind", "z1", "--harness", "zcode", "--session", "z1"]);
        sandbox.await_job(&sandbox.send("z1", "task"), "reason", reason);
    }
}
