use serde_json::json;

use super::{about, send};
use crate::support::{Mcp, Sandbox, assert_contains};

/// As `courier list` prints it.
fn start_of(id: &str) -> &str {
    &id[..12]
}

#[test]
fn a_senders_tools_take_the_start_of_an_id() {
    let sandbox = Sandbox::joined();
    sandbox.ok(&["join", "other"]);
    let mut lead = Mcp::codex(&sandbox, "lead");
    let id = send(&mut lead, "eng");
    let start = start_of(&id);
    assert_eq!(lead.call("courier_get_message_status", about(start))["id"], id);
    assert_eq!(lead.call("courier_dispatch_message", about(start))["id"], id);
    let wait = "courier_wait_for_receipt";
    assert_eq!(lead.call(wait, json!({"message_id": start, "timeout": 0}))["id"], id);
    assert_eq!(
        lead.call(wait, json!({"message_ids": [start], "timeout": 0}))["messages"][0]["id"],
        id
    );

    let reply = lead
        .call("courier_send_message", json!({"reply_to": start, "after": [start], "body": "more"}));
    assert_eq!((&reply["reply_to"], &reply["after"]), (&json!(id), &json!([id])));
    assert_eq!(lead.call("courier_list_messages", json!({"thread": start}))["total"], 2);

    let moved = lead.call("courier_resend_message", json!({"message_id": start, "alias": "other"}));
    assert_eq!(moved["supersedes"], id);
    let new = moved["id"].as_str().unwrap();
    assert_eq!(lead.call("courier_cancel_message", about(start_of(new)))["state"], "cancelled");
    assert_contains(
        &lead.refused("courier_get_message_status", about("msg_")),
        &["Give more of the id"],
    );
}

#[test]
fn a_receivers_tools_take_the_start_of_an_id_of_its_own() {
    let sandbox = Sandbox::joined();
    let mut receiver = Mcp::codex(&sandbox, "t1");
    receiver.call("courier_bind_target", json!({"alias": "coder"}));
    let id = sandbox.send("coder", "task");
    let start = start_of(&id);
    assert_eq!(receiver.call("courier_receive_messages", about(start))[0]["id"], id);
    assert_eq!(receiver.call("courier_acknowledge_message", about(start))["state"], "acknowledged");
    let said = json!({"message_id": start, "body": "said"});
    assert_eq!(receiver.call("courier_report_progress", said.clone())["progress"], "said");
    assert_eq!(receiver.call("courier_return_result", said)["state"], "completed");

    let anothers = sandbox.send("eng", "task");
    for foreign in [start_of(&anothers), "msg_none"] {
        let refusal = receiver.refused("courier_acknowledge_message", about(foreign));
        assert!(refusal.starts_with("SESSION_MISMATCH"), "{refusal}");
    }
}
