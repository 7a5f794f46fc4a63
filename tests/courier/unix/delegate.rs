//! The `codex` tool, against a script that plays Codex's app-server. tests/hosts/ has the real one.

use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox, Staffed, assert_contains, eventually, text, until};
use crate::workspace::chat;

const CODEX: &str = r#"
printf '%s\n' "$@" > "$HOME/arguments"
hook() { "$COURIER" hook --harness codex <<< "{\"hook_event_name\": \"$1\", \"session_id\": \"t$$\"}" > /dev/null; }
"$COURIER" mcp --harness codex > /dev/null < <(echo '{"id": 1, "method": "tools/list"}'; exec /bin/sleep 600) &
while read -r line; do
    echo "$line" >> "$HOME/requests"
    [[ $line =~ ^\{\"id\":([0-9]+),\"method\":\"([a-z/]+) ]] || continue
    echo "{\"id\": ${BASH_REMATCH[1]}, \"result\": {\"thread\": {\"id\": \"t$$\"}}}"
    [ "${BASH_REMATCH[2]}" != turn/start ] || { hook SessionStart; hook Stop; }
done
"#;

fn open_task(sandbox: &Sandbox) -> Value {
    eventually("the task is stored", || sandbox.json(&["list", "--open"])["items"].get(0).cloned())
}

fn answer(sandbox: &Sandbox, task: &Value) {
    let mut codex = Mcp::codex(sandbox, &text(&task["session_id"]));
    codex.call("courier_receive_messages", json!({}));
    codex.call("courier_return_result", json!({"message_id": task["id"], "body": "done"}));
}

fn await_no_delegate(sandbox: &Sandbox) {
    until("the delegate and its alias are gone", || {
        sandbox.json(&["agents"]) == json!([])
            && sandbox.json(&["sessions"])["bindings"] == json!([])
    });
}

#[test]
fn a_task_gets_a_codex_of_its_own_within_the_mode_which_ends_with_it() {
    let sandbox = Staffed::with("codex", CODEX);
    let mut reader = chat(&sandbox, "read-only");
    let call = reader.begin_call("codex", json!({"prompt": "Review it.", "model": "m1"}));
    let task = open_task(&sandbox);
    assert_contains(
        &sandbox.read("arguments"),
        &[
            "sandbox_mode=\"read-only\"",
            "approval_policy=\"never\"",
            "disabled_tools=[\"courier_memory_remember\"",
        ],
    );
    assert_contains(&sandbox.read("requests"), &["\"model\":\"m1\""]);
    answer(&sandbox, &task);
    let report = reader.value(call);
    assert_eq!([&report["result"], &report["message_id"]], [&json!("done"), &task["id"]]);
    await_no_delegate(&sandbox);

    let late = chat(&sandbox, "full").refused("codex", json!({"prompt": "Fix it.", "timeout": 1}));
    assert_contains(&late, &["timed out", "expired"]);
    assert_contains(&sandbox.read("arguments"), &["sandbox_mode=\"workspace-write\""]);
    await_no_delegate(&sandbox);
    assert_contains(
        &reader.refused("codex", json!({"prompt": "x", "model": "--yolo"})),
        &["model's name"],
    );
}

#[test]
fn the_next_worker_takes_over_a_delegate_and_starts_no_second() {
    let sandbox = Staffed::with("codex", CODEX);
    let mut client = chat(&sandbox, "read-only");
    let call = client.begin_call("codex", json!({"prompt": "Review it."}));
    let task = open_task(&sandbox);
    sandbox.kill_worker();
    assert_contains(&client.response(call).to_string(), &["outcome unknown"]);
    answer(&sandbox, &task);
    await_no_delegate(&sandbox);
    assert_eq!(sandbox.message_count(), 1);
}

#[test]
fn a_chat_client_cannot_start_an_agent_that_its_mode_does_not_bound() {
    let sandbox = Sandbox::new();
    sandbox.configure("[policy]\nallow_spawn = true");
    let refusal =
        chat(&sandbox, "full").refused("courier_spawn_agent", json!({"harness": "claude"}));
    assert_contains(&refusal, &["no tool"]);
}

#[test]
fn a_codex_that_would_run_none_of_couriers_hooks_is_refused_before_any_turn() {
    let untrusted = json!({"command": "courier hook --harness codex", "enabled": true, "trustStatus": "untrusted"});
    for (hooks, remedy) in [(json!([]), "courier setup"), (json!([untrusted]), "accept them")] {
        let listed = json!([{"hooks": hooks}]).to_string().replace('"', "\\\"");
        let script =
            CODEX.replace(r#"{\"thread\""#, &format!(r#"{{\"data\": {listed}, \"thread\""#));
        let sandbox = Staffed::with("codex", &script);
        let refusal = chat(&sandbox, "read-only").refused("codex", json!({"prompt": "x"}));
        assert!(refusal.contains(remedy) && !refusal.contains("--timeout"), "{refusal}");
        assert!(!sandbox.read("requests").contains("turn/start"));
    }
}
