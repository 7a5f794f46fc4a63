//! Who a call comes from: Codex stamps each call, and Kimi's hook vouches for it.

use serde_json::{Value, json};

use crate::support::{Mcp, Run, Sandbox, assert_contains, text};

const RECEIVE: &str = "courier_receive_messages";

fn announce(sandbox: &Sandbox, session: &str, call_id: &str, tool: &str, arguments: &Value) -> Run {
    sandbox.hook("kimi", session, "PreToolUse", json!({"tool_name": format!("mcp__courier__{tool}"), "tool_input": arguments, "tool_call_id": call_id}))
}

fn two_kimis() -> (Sandbox, Mcp, String) {
    let sandbox = Sandbox::new();
    sandbox.open_session("kimi", "k1");
    sandbox.open_session("kimi", "k2");
    let (host, id) = (Mcp::both(&sandbox, "kimi"), sandbox.send("k1", "task"));
    (sandbox, host, id)
}

#[test]
fn a_codex_call_registers_and_verifies_its_thread_with_no_hook() {
    let sandbox = Sandbox::new();
    let mut host = Mcp::codex(&sandbox, "thread");
    assert_eq!(host.call("courier_bind_target", json!({"alias": "me"}))["session_id"], "thread");
    let sent = host.call(
        "courier_send_message",
        json!({"alias": "me", "body": "task", "sender_session_id": "any-label"}),
    );
    assert_eq!(
        (&sent["sender_session_id"], &sent["sender_identity"]),
        (&json!("thread"), &json!("verified"))
    );
    assert!(
        host.refused(RECEIVE, json!({"caller_session_id": "another"}))
            .starts_with("SESSION_MISMATCH")
    );
    let forged = json!({"alias": "me", "body": "task", "sender_session_id": "thread"});
    assert!(
        Mcp::codex(&sandbox, "another")
            .refused("courier_send_message", forged)
            .starts_with("SESSION_MISMATCH")
    );
}

#[test]
fn kimis_hook_vouches_for_the_call_that_follows_it() {
    let (sandbox, mut host, id) = two_kimis();
    announce(&sandbox, "k2", "1", RECEIVE, &json!({}));
    assert_eq!(host.call(RECEIVE, json!({})), json!([]));
    announce(&sandbox, "k1", "1", RECEIVE, &json!({}));
    assert_eq!(host.call(RECEIVE, json!({}))[0]["id"], id);
    assert_contains(&host.refused(RECEIVE, json!({})), &["caller_session_id", "required"]);
    announce(
        &sandbox,
        "k1",
        "2",
        "courier_return_result",
        &json!({"message_id": id, "body": "done"}),
    );
    assert_eq!(
        host.call("courier_return_result", json!({"body": "done", "message_id": id}))["receiver_identity"],
        "verified"
    );
}

#[test]
fn kimis_hook_blocks_a_call_that_names_another_session() {
    let (sandbox, _host, id) = two_kimis();
    let blocked = announce(&sandbox, "k2", "1", RECEIVE, &json!({"caller_session_id": "k1"}));
    assert_eq!(blocked.code, Some(2));
    assert!(blocked.stderr.starts_with("SESSION_MISMATCH"));
    assert_eq!(sandbox.status(&id)["state"], "queued");
}

#[test]
fn the_same_call_from_two_sessions_at_once_verifies_neither() {
    let (sandbox, mut host, id) = two_kimis();
    for session in ["k1", "k2"] {
        announce(&sandbox, session, "1", RECEIVE, &json!({}));
    }
    assert_contains(&host.refused(RECEIVE, json!({})), &["caller_session_id"]);
    assert_eq!(sandbox.status(&id)["state"], "queued");
}

#[test]
fn a_call_that_kimi_repeats_through_a_new_relay_is_stored_once() {
    let (sandbox, mut host, _) = two_kimis();
    let task = json!({"alias": "k2", "body": "again"});
    announce(&sandbox, "k1", "7", "courier_send_message", &task);
    let first = host.call("courier_send_message", task.clone());
    drop(host);
    let mut host = Mcp::both(&sandbox, "kimi");
    assert_eq!(host.call("courier_send_message", task.clone())["id"], first["id"]);
    // A model that means to send it twice goes through the hook twice, even if it reuses the call's id.
    announce(&sandbox, "k1", "7", "courier_send_message", &task);
    assert_ne!(host.call("courier_send_message", task)["id"], first["id"]);
}

#[test]
fn an_unvouched_receipt_is_asserted_or_else_refused_by_policy() {
    let (sandbox, mut host, id) = two_kimis();
    let (own, ack) =
        (json!({"caller_session_id": "k1"}), json!({"caller_session_id": "k1", "message_id": id}));
    sandbox.configure("[policy]\nrequire_verified_identity = true");
    assert_contains(&host.refused(RECEIVE, own.clone()), &["require_verified_identity"]);
    assert_contains(
        &host.refused("courier_send_message", json!({"alias": "k2", "body": "task"})),
        &["require_verified_identity"],
    );
    announce(&sandbox, "k1", "1", RECEIVE, &own);
    assert_eq!(text(&host.call(RECEIVE, own)[0]["id"]), id);
    sandbox.configure("");
    assert_eq!(host.call("courier_acknowledge_message", ack)["receiver_identity"], "asserted");
    assert!(
        host.refused(
            "courier_acknowledge_message",
            json!({"caller_session_id": "k2", "message_id": id})
        )
        .starts_with("SESSION_MISMATCH")
    );
}

#[test]
fn a_call_that_the_user_rejected_vouches_for_no_other() {
    let (sandbox, mut host, _) = two_kimis();
    announce(&sandbox, "k1", "1", RECEIVE, &json!({}));
    sandbox.hook("kimi", "k1", "PermissionResult", json!({"tool_name": format!("mcp__courier__{RECEIVE}"), "tool_call_id": "1", "decision": "rejected"}));
    assert_contains(&host.refused(RECEIVE, json!({})), &["caller_session_id"]);
}

#[test]
fn another_commands_config_file_does_not_lift_a_relays_policy() {
    let (sandbox, mut host, _) = two_kimis();
    sandbox.configure("[policy]\nrequire_verified_identity = true");
    host.tools();
    sandbox.write("lax.toml", "");
    sandbox.ok(&["join", "eng", "--apps", "lax.toml"]);
    assert_contains(
        &host.refused(RECEIVE, json!({"caller_session_id": "k1"})),
        &["require_verified_identity"],
    );
}
