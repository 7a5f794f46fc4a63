//! The agents that the worker starts for `courier_spawn_agent`.

use serde_json::json;

use crate::support::{Mcp, Running, Staffed, assert_contains};

const SPAWN: &str = "courier_spawn_agent";

fn allow_spawn(team: &Staffed) {
    team.configure(&format!("[policy]\nallow_spawn = true\n{}", team.read("apps.toml")));
}

#[test]
fn an_agent_gets_none_of_the_workers_own_environment() {
    let script =
        format!("/usr/bin/env > \"$HOME/environment\"\n{}", include_str!("../../support/host.sh"));
    let team = Staffed::with("gemini", &script);
    allow_spawn(&team);
    let worker = Running::start(team.command(&["worker"]).env("SOME_API_KEY", "dummy"));
    worker.error_line();
    Mcp::codex(&team, "lead").call(SPAWN, json!({"harness": "gemini"}));
    let environment = team.read("environment");
    assert_contains(&environment, &["HOME=", "COURIER_KEEPER="]);
    assert!(!environment.contains("SOME_API_KEY"), "{environment}");
}

#[test]
fn a_refusal_is_the_launchers_own_and_not_a_commands_usage() {
    let team = Staffed::new();
    allow_spawn(&team);
    let refusal = Mcp::codex(&team, "lead").refused(SPAWN, json!({"harness": "zcode"}));
    assert_eq!(refusal, "zcode has no program that Courier can start.");
    assert_eq!(team.json(&["agents"]), json!([]));
}
