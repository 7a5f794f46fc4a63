use serde_json::{Value, json};

use super::about;
use crate::support::{Mcp, Sandbox, assert_contains, text};
use crate::workspace::chat;
use crate::workspace::http::Http;

/// Each way to pose as the operator, who has sent the task `id`.
fn as_operator(id: &str) -> Vec<(&'static str, Value)> {
    let claimed = [
        ("courier_send_message", json!({"alias": "eng", "body": "task"})),
        ("courier_cancel_message", about(id)),
        ("courier_resend_message", json!({"message_id": id, "alias": "other"})),
        ("courier_receive_messages", json!({})),
        ("courier_acknowledge_message", about(id)),
        ("courier_report_progress", json!({"message_id": id, "body": "half"})),
        ("courier_return_result", json!({"message_id": id, "body": "done"})),
        ("courier_bind_target", json!({"alias": "boss"})),
        ("courier_bind_target", json!({"alias": "boss", "harness": "shell", "session_id": "eng"})),
    ];
    let claimed = claimed.map(|(tool, mut arguments)| {
        arguments["caller_session_id"] = json!("operator");
        (tool, arguments)
    });
    let others = [
        (
            "courier_send_message",
            json!({"alias": "eng", "body": "task", "sender_session_id": "operator"}),
        ),
        (
            "courier_bind_target",
            json!({"alias": "boss", "harness": "shell", "session_id": "operator"}),
        ),
        (
            "courier_bind_target",
            json!({"alias": "operator", "harness": "shell", "session_id": "eng"}),
        ),
    ];
    claimed.into_iter().chain(others).collect()
}

#[test]
fn a_chat_client_cannot_act_as_the_operator() {
    let sandbox = Sandbox::new();
    let http = Http::serve(&sandbox, "");
    sandbox.ok(&["join", "eng"]);
    sandbox.ok(&["join", "other"]);
    let id = sandbox.send("eng", "task");
    let mut client = chat(&sandbox, "full");
    for (tool, arguments) in as_operator(&id) {
        let refusal = ["a chat client cannot act as the user"];
        assert_contains(&client.refused(tool, arguments.clone()), &refusal);
        assert_contains(&http.call(tool, arguments), &refusal);
    }
    assert_eq!(sandbox.status(&id)["state"], "queued");
    assert_eq!(sandbox.message_count(), 1);
}

#[test]
fn a_local_call_can_act_as_the_operator() {
    let sandbox = Sandbox::joined();
    let id = sandbox.send("eng", "task");
    let arguments = json!({"message_id": id, "caller_session_id": "operator"}).to_string();
    sandbox.ok(&["call", "courier_cancel_message", "--harness", "shell", "--args", &arguments]);
    assert_eq!(sandbox.status(&id)["state"], "cancelled");
}

#[test]
fn a_wake_is_dispatched_only_for_a_caller_that_the_policy_admits() {
    let sandbox = Sandbox::joined();
    sandbox.configure("[policy]\nrequire_verified_identity = true");
    let id = text(&sandbox.json(&["send", "eng", "task", "--no-dispatch"])["id"]);
    let refusal = Mcp::both(&sandbox, "kimi").refused("courier_dispatch_message", about(&id));
    assert_contains(&refusal, &["require_verified_identity"]);
    assert!(sandbox.job(&id).is_null());
    Mcp::codex(&sandbox, "lead").call("courier_dispatch_message", about(&id));
    assert!(sandbox.job(&id).is_object());
}
