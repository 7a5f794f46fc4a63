//! Clients of one mailbox that name different config files.

use serde_json::json;

use crate::support::{FakeKimi, Mcp, Sandbox};
use crate::workspace::tool_names;

const LAX: &str = "[policy]\nallow_spawn = true";

/// The relay of a host that was set up with no `--apps`.
fn relay_naming_no_config(sandbox: &Sandbox) -> Mcp {
    let mut command = sandbox.command(&["mcp", "--harness", "claude"]);
    Mcp::over(crate::support::Running::start(command.env_remove("HARNESS_COURIER_APPS")))
}

fn may_spawn(client: &mut Mcp) -> bool {
    tool_names(client).iter().any(|name| name == "courier_spawn_agent")
}

#[test]
fn one_clients_config_loosens_no_others_policy_even_if_it_started_the_worker() {
    let sandbox = Sandbox::new();
    sandbox.write("lax.toml", LAX);
    sandbox.ok(&["join", "eng", "--apps", "lax.toml"]);
    assert!(may_spawn(&mut Mcp::start(&sandbox, &["--harness", "claude", "--apps", "lax.toml"])));
    assert!(!may_spawn(&mut Mcp::both(&sandbox, "claude")));
    assert!(!may_spawn(&mut relay_naming_no_config(&sandbox)));
}

#[test]
fn the_config_of_a_worker_that_a_person_started_serves_clients_with_none() {
    let sandbox = Sandbox::new();
    sandbox.write("chosen.toml", LAX);
    sandbox.write("strict.toml", "");
    let worker = sandbox.spawn(&["worker", "--apps", "chosen.toml"]);
    worker.error_line();
    assert!(!may_spawn(&mut Mcp::start(
        &sandbox,
        &["--harness", "claude", "--apps", "strict.toml"]
    )));
    assert!(may_spawn(&mut relay_naming_no_config(&sandbox)));
    assert!(may_spawn(&mut Mcp::start(
        &sandbox,
        &["--harness", "claude", "--apps", "mistyped.toml"]
    )));
}

#[test]
fn a_wake_is_judged_by_the_config_of_the_session_that_it_wakes() {
    let sandbox = Sandbox::new();
    sandbox.configure("[policy]\nmax_wakes_per_hour = 1");
    sandbox.write("lax.toml", "");
    let kimi = FakeKimi::start(&sandbox);
    sandbox.open_session("kimi", "k1");
    // The next worker is started with the other file, and has had no word from the session.
    sandbox.ok(&["worker", "--stop"]);
    let send = || sandbox.ok(&["send", "k1", "task", "--apps", "lax.toml"]);
    let first = send();
    sandbox.await_job(&first, "state", "submitted");
    let fetch = json!({"caller_session_id": "k1"}).to_string();
    sandbox.ok(&["call", "courier_receive_messages", "--harness", "kimi", "--args", &fetch]);
    sandbox.await_job(&send(), "reason", "wake_limit");
    assert_eq!(kimi.wakes().len(), 1);
}
