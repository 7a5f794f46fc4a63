//! Answering a host's permission dialog from outside.

use serde_json::{Value, json};

use super::{Agent, await_items, await_only_item, items, office};
use crate::support::{FakeKimi, Sandbox, assert_contains, eventually, text};

/// The id of the item, once it says that this is asked for.
fn await_request(sandbox: &Sandbox, command: &str) -> String {
    let asks = |item: &Value| item["asks"].as_str().is_some_and(|asks| asks.contains(command));
    text(&eventually("the request", || items(sandbox).into_iter().find(asks))["id"])
}

fn ask_by_hook(agent: &mut Agent, command: &str) -> String {
    let input = json!({"command": command, "dangerouslyDisableSandbox": true});
    agent.begin_hook(
        "--approvals",
        "PermissionRequest",
        json!({"tool_name": "Bash", "tool_input": input}),
    );
    await_request(agent.sandbox, command)
}

/// The host can run other hooks meanwhile. This one prints to the file `decision`.
fn ask_in_the_background(agent: &mut Agent, mut payload: Value) -> String {
    (payload["hook_event_name"], payload["session_id"]) =
        (json!("PermissionRequest"), json!(agent.name));
    (payload["cwd"], payload["tool_name"]) = (json!("/"), json!("Bash"));
    payload["tool_input"] = json!({"command": "make"});
    let hook =
        format!("echo '{payload}' | \"$0\" hook --harness claude --approvals > decision &\n");
    agent.host.write(hook.as_bytes());
    await_request(agent.sandbox, "make")
}

fn decision(agent: &Agent) -> Value {
    serde_json::from_str::<Value>(&agent.outcome()).unwrap()["hookSpecificOutput"]["decision"]
        .take()
}

#[test]
fn claudes_dialog_is_shown_whole_and_answered_once() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    let first = ask_by_hook(&mut ada, "rm -r build");
    assert_contains(
        &sandbox.ok(&["approve", &first]),
        &["rm -r build", "dangerouslyDisableSandbox"],
    );
    assert_eq!(decision(&ada), json!({"behavior": "allow"}));
    ada.await_state("working", "in_turn");

    let second = ask_by_hook(&mut ada, "rm -r source");
    assert_contains(&sandbox.refused(&["approve", &first]), &["no longer"]);
    sandbox.ok(&["approve", &second, "--deny"]);
    assert_eq!(decision(&ada)["behavior"], "deny");
}

#[test]
fn the_hook_leaves_with_no_decision_when_the_user_answers_first() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    let item = ask_in_the_background(&mut ada, json!({}));
    ada.hook("PostToolUse", json!({}));
    ada.begin("wait");
    assert_eq!((ada.outcome(), sandbox.read("decision")), (String::new(), String::new()));
    sandbox.refused(&["approve", &item]);
}

#[test]
fn a_dialog_outlasts_the_worker() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    let item = ask_by_hook(&mut ada, "make");
    sandbox.kill_worker();
    sandbox.start_worker();
    assert_eq!(await_request(&sandbox, "make"), item);
    sandbox.ok(&["approve", &item]);
    assert_eq!(decision(&ada)["behavior"], "allow");
}

#[test]
fn an_agent_cannot_approve() {
    let sandbox = office();
    let [mut ada, mut bob] = ["ada", "bob"].map(|name| Agent::open(&sandbox, "claude", name));
    let item = ask_by_hook(&mut ada, "make");
    bob.begin(&format!("\"$0\" approve {item}"));
    assert_contains(&bob.outcome(), &["is for the person"]);
    assert_eq!(await_only_item(&sandbox, "approval")["id"], item);
    sandbox.ok(&["approve", &item, "--deny"]);
}

#[test]
fn a_dialog_that_takes_no_answer_from_outside_says_where_to_go() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    ada.hook("PermissionRequest", json!({"tool_name": "Bash", "tool_input": {}}));
    let item = await_only_item(&sandbox, "approval");
    assert_contains(
        &sandbox.refused(&["approve", &text(&item["id"])]),
        &["Answer in the claude session in"],
    );
}

fn ask_on_server(kimi: &FakeKimi, id: &str, command: &str) {
    let request =
        json!({"approval_id": id, "tool_name": "Bash", "tool_input_display": {"command": command}});
    kimi.state().approvals = vec![request];
    kimi.set_session("ada", json!({"main_turn_active": true, "pending_interaction": "approval"}));
}

#[test]
fn a_dialog_that_has_changed_since_it_was_shown_is_not_granted() {
    let sandbox = office();
    let (mut ada, kimi) = Agent::on_kimi_server(&sandbox, "ada");
    ada.hook("UserPromptSubmit", json!({}));
    ask_on_server(&kimi, "a1", "ls");
    let shown = await_request(&sandbox, "ls");
    ask_on_server(&kimi, "a2", "rm -r source");
    assert_contains(&sandbox.refused(&["approve", &shown]), &["has changed"]);
    assert_eq!(kimi.state().decisions, []);

    sandbox.ok(&["approve", &await_request(&sandbox, "rm -r source")]);
    assert_eq!(kimi.state().decisions, [("a2".into(), "approved".into())]);
    kimi.set_session("ada", json!({"main_turn_active": true}));
    await_items(&sandbox, &[]);
}

#[test]
fn a_dialog_that_has_changed_while_no_worker_ran_is_not_granted() {
    let sandbox = office();
    let (mut ada, kimi) = Agent::on_kimi_server(&sandbox, "ada");
    ada.hook("UserPromptSubmit", json!({}));
    ask_on_server(&kimi, "a1", "ls");
    let shown = await_request(&sandbox, "ls");
    sandbox.ok(&["worker", "--stop"]);
    ask_on_server(&kimi, "a2", "rm -r source");
    sandbox.refused(&["approve", &shown]);
    assert_ne!(await_request(&sandbox, "rm -r source"), shown);
    assert_eq!(kimi.state().decisions, []);
}

#[test]
fn a_subagents_dialog_stays_answerable_while_another_tool_finishes() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    let record =
        json!({"sessionId": "ada", "status": "waiting", "waitingFor": "permission prompt"});
    let item = ask_in_the_background(&mut ada, json!({"agent_id": "helper"}));
    sandbox.write(format!(".claude/sessions/{}.json", ada.host.child.id()), record.to_string());
    ada.hook("PostToolUse", json!({}));
    sandbox.ok(&["approve", &item]);
    ada.begin("wait");
    ada.outcome();
    assert_contains(&sandbox.read("decision"), &["allow"]);
}
