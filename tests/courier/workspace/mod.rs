//! The workspace of a chat-only client. What needs a Unix shell or links is in `unix/`.

mod context;
mod files;
pub mod http;
mod patches;
mod proxy;
mod proxy_over_http;
mod setting_up;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox, text};

/// A client whose workspace is the sandbox's `project`.
pub fn chat(sandbox: &Sandbox, mode: &str) -> Mcp {
    fs::create_dir_all(sandbox.home.join("project")).unwrap();
    Mcp::start(sandbox, &["--harness", "shell", "--workspace", "project", "--mode", mode])
}

/// The first text block of a call that must succeed.
#[track_caller]
pub fn said(client: &mut Mcp, tool: &str, arguments: Value) -> String {
    let result = client.result(tool, arguments);
    assert_eq!(result["isError"], false, "{result}");
    text(&result["content"][0]["text"])
}

pub fn tool_names(client: &mut Mcp) -> Vec<String> {
    client.tools().iter().map(|tool| text(&tool["name"])).collect()
}

#[test]
fn all_of_it_is_off_until_it_is_asked_for() {
    let sandbox = Sandbox::new();
    let mut plain = Mcp::start(&sandbox, &["--harness", "shell", "--no-legacy-names"]);
    assert!(tool_names(&mut plain).iter().all(|name| name.starts_with("courier_")));
    assert!(plain.refused("read_file", json!({"path": "apps.toml"})).contains("no tool"));
    let status = sandbox.json(&["workspace"]);
    assert_eq!((&status["url"], &status["calls"]), (&Value::Null, &json!([])));
    assert!(!sandbox.home.join("AGENTS.md").exists());
    assert!(
        sandbox
            .refused(&["mcp", "--harness", "shell", "--workspace", "absent"])
            .contains("not a folder")
    );
}

#[test]
fn a_command_runs_in_the_project_and_is_logged_without_its_text() {
    let sandbox = Sandbox::new();
    let mut client = chat(&sandbox, "full");
    let ran =
        client.call("shell", json!({"command": "echo secret> made.txt && echo said && exit 3"}));
    assert_eq!((&ran["exit_code"], text(&ran["stdout"]).trim()), (&json!(3), "said"));
    assert_eq!(sandbox.read("project/made.txt").trim(), "secret");
    client.refused("read_file", json!({"path": "../apps.toml"}));
    let status = sandbox.json(&["workspace"]);
    let logged =
        |index: usize| [&status["calls"][index]["tool"], &status["calls"][index]["outcome"]];
    assert_eq!([logged(0), logged(1)], [["read_file", "refused"], ["shell", "ok"]]);
    assert!(!format!("{status}{}", sandbox.log()).contains("secret"));
}

#[cfg(not(target_os = "linux"))]
#[test]
fn a_command_that_cannot_be_confined_is_refused() {
    let sandbox = Sandbox::new();
    let refusal =
        chat(&sandbox, "workspace-write").refused("shell", json!({"command": "echo x> x"}));
    assert!(refusal.contains("Linux only") && !sandbox.home.join("project/x").exists());
}
