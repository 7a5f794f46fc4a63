//! The MCP contract that programs written for harness-courier rely on, and what Courier adds to it.

use serde_json::{Value, json};

use crate::dispatch::with_kimi;
use crate::support::{Mcp, Sandbox, assert_contains, text};

fn names(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    Mcp::start(sandbox, args).tools().iter().map(|tool| text(&tool["name"])).collect()
}

#[track_caller]
fn assert_has(value: &Value, fields: &str) {
    fields
        .split_whitespace()
        .for_each(|field| assert!(value.get(field).is_some(), "{field} is not in {value}"));
}

#[test]
fn each_role_lists_its_tools_under_both_names() {
    let sandbox = Sandbox::new();
    let legacy = |harness| {
        names(&sandbox, &["--harness", harness])
            .into_iter()
            .filter(|name| name.starts_with("bridge_"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        legacy("codex"),
        "bridge_peers bridge_status bridge_wait bridge_agent_status bridge_bind bridge_send bridge_dispatch"
    );
    assert_eq!(
        legacy("kimi"),
        "bridge_peers bridge_status bridge_wait bridge_inbox bridge_ack bridge_reply"
    );
    let all = names(&sandbox, &["--harness", "kimi", "--role", "both", "--no-legacy-names"])
        .join(" ")
        .replace("courier_", "");
    let ten = "list_sessions get_message_status wait_for_receipt get_agent_status bind_target send_message dispatch_message receive_messages acknowledge_message return_result";
    assert!(all.starts_with(&format!("{ten} list_messages")) && !all.contains("bridge_"), "{all}");
    assert_contains(
        &Mcp::start(&sandbox, &["--harness", "kimi"]).refused("bridge_send", json!({})),
        &["receiver role"],
    );
}

#[test]
fn schemas_are_flat_and_hints_are_true() {
    let sandbox = Sandbox::new();
    let mut hints = Vec::new();
    for tool in Mcp::start(&sandbox, &["--harness", "shell", "--no-legacy-names"]).tools() {
        assert_eq!(tool["inputSchema"]["additionalProperties"], false);
        assert!(
            tool["inputSchema"]["properties"]
                .as_object()
                .unwrap()
                .values()
                .all(|property| property["type"].is_string())
        );
        assert!(
            ["$ref", "anyOf", "\"format\""].iter().all(|word| !tool.to_string().contains(word))
        );
        let set = [
            ("readOnlyHint", 'R'),
            ("destructiveHint", 'D'),
            ("idempotentHint", 'I'),
            ("openWorldHint", 'O'),
        ];
        hints.push(
            set.into_iter()
                .filter(|(hint, _)| tool["annotations"][hint].as_bool().unwrap())
                .map(|(_, letter)| letter)
                .collect::<String>(),
        );
    }
    assert_eq!(hints[..11], ["RI", "RI", "RI", "RI", "D", "O", "O", "", "I", "I", "RI"]);
}

#[test]
fn a_round_trip_under_the_legacy_names_has_the_legacy_fields() {
    let (sandbox, _kimi) = with_kimi("");
    let (mut controller, mut receiver) = (
        Mcp::start(&sandbox, &["--harness", "codex"]),
        Mcp::start(&sandbox, &["--harness", "kimi"]),
    );
    assert_has(
        &controller.call("bridge_peers", json!({}))["peers"][0],
        "harness session_id title cwd seen_at guard_ready online",
    );
    assert_has(
        &controller
            .call("bridge_bind", json!({"alias": "a", "harness": "kimi", "session_id": "k1"})),
        "alias harness session_id title revision bound_at",
    );
    let sent = controller.call("bridge_send", json!({"alias": "a", "body": "task"}));
    assert_has(
        &sent,
        "id alias binding_revision harness session_id sender_harness body state created_at delivered_at acknowledged_at completed_at result result_kind dispatch_error",
    );
    assert_has(
        &sent["dispatch_queue"],
        "state priority allow_busy_navigation attempts next_attempt_at last_error updated_at receiver_state last_delivery receipt_confirmed error_is_historical next_action worker_start_requested worker_pid",
    );
    assert_eq!(
        (&sent["sender_session_id"], &sent["desktop_delivery"]["transport"]),
        (&json!("controller"), &json!("persistent_outbox"))
    );
    let (id, own) = (&sent["id"], json!({"caller_session_id": "k1", "message_id": sent["id"]}));
    assert_eq!(
        controller.call("bridge_wait", json!({"message_id": id, "timeout": 0}))["wait_reason"],
        "timeout"
    );
    assert_eq!(receiver.call("bridge_inbox", own.clone())[0]["state"], "delivered");
    assert!(receiver.call("bridge_ack", own.clone()).get("agent").is_none());
    assert_eq!(
        controller.call("bridge_wait", json!({"message_id": id, "until": "acknowledged"}))["wait_reason"],
        "receipt"
    );
    receiver.call(
        "bridge_reply",
        json!({"caller_session_id": "k1", "message_id": id, "body": "no", "result_kind": "failed"}),
    );
    assert_eq!(receiver.call("bridge_inbox", own), json!([]));
    let status =
        controller.result("bridge_status", json!({"message_id": id}))["structuredContent"].take();
    assert_eq!(
        (&status["state"], &status["waiting_for"], &status["agent"]["message_counts"]),
        (&json!("failed"), &json!(null), &json!({"failed": 1}))
    );
    assert_has(
        &status["agent"],
        "alias harness session_id binding_revision observed_at turn_state turn_evidence runtime_availability binding_peer_state native last_hook last_event_age_seconds last_progress_age_seconds latest_message unfinished_messages blocked_dispatches submitted_unreceived_count submitted_unreceived_messages attention next_action limits background_jobs",
    );
    assert_eq!(
        controller.call("courier_list_messages", json!({"to": "a"}))["items"][0]["body_preview"],
        "task"
    );
}

#[test]
fn activity_comes_with_its_evidence_and_never_wakes() {
    let (sandbox, kimi) = with_kimi("");
    let mut controller = Mcp::both(&sandbox, "codex");
    let mut activity = |native| {
        let agent = controller
            .call("courier_get_agent_status", json!({"alias": "k1", "observe_native": native}));
        format!("{} {}", text(&agent["turn_state"]), text(&agent["turn_evidence"]))
    };
    sandbox.hook("kimi", "k1", "UserPromptSubmit", json!({"prompt": "hello"}));
    assert_eq!(activity(false), "unknown insufficient_evidence");
    sandbox.hook("kimi", "k1", "Stop", json!({}));
    assert_eq!(activity(false), "stop_observed receiver_hook");
    assert_eq!(activity(true), "idle native_exact_session_api");
    kimi.set_session("k1", json!({"main_turn_active": true}));
    assert_eq!(activity(true), "running native_exact_session_api");
    kimi.set_session("k1", json!({"code": 40401}));
    assert_eq!(activity(true), "unknown native_target_missing");
    assert_eq!(kimi.wakes(), []);
}

#[test]
fn a_wait_ends_early_when_a_person_is_needed() {
    let (sandbox, kimi) = with_kimi("");
    kimi.set_session("k1", json!({"main_turn_active": true, "pending_interaction": "approval"}));
    let waited = Mcp::both(&sandbox, "codex").call(
        "courier_wait_for_receipt",
        json!({"message_id": sandbox.send("k1", "task"), "timeout": 55}),
    );
    assert_eq!(
        (&waited["wait_reason"], &waited["agent"]["attention"]),
        (&json!("attention_required"), &json!(["approval_requested"]))
    );
}

#[test]
fn arguments_are_checked_before_any_write() {
    let sandbox = Sandbox::joined();
    let mut host = Mcp::both(&sandbox, "codex");
    let cases = [
        (json!({"dispatch": "false"}), "`dispatch` must be a boolean"),
        (json!({"priority": 1}), "`priority` must be a boolean"),
        (json!({"tag": 7}), "`tag` must be a string"),
        (json!({"attachments": [1]}), "array of strings"),
        (json!({"priorty": true}), "Did you mean `priority`?"),
        (json!({"dispatch": false, "priority": true}), "dispatch: false"),
        (json!({"sender_session_id": "a b"}), "malformed"),
        (json!({"body": "x".repeat(6_001)}), "attachment"),
    ];
    for (mut arguments, cause) in cases {
        arguments.as_object_mut().unwrap().entry("body").or_insert(json!("task"));
        arguments["alias"] = json!("eng");
        assert_contains(&host.refused("courier_send_message", arguments), &[cause]);
    }
    assert_contains(
        &host.refused("courier_send_message", json!({"alias": "eng"})),
        &["`body` is required"],
    );
    assert_contains(&host.refused("courier_send_message", json!([])), &["object"]);
    assert_contains(
        &host.refused("courier_wait_for_receipt", json!({"message_id": "x", "timeout": 56})),
        &["0 to 55"],
    );
    assert_contains(&host.refused("courier_send_mesage", json!({})), &["courier_send_message"]);
    assert_eq!(sandbox.message_count(), 0);
}

#[test]
fn a_bad_frame_gets_an_error_and_the_stream_goes_on() {
    let sandbox = Sandbox::new();
    let mut host = Mcp::both(&sandbox, "codex");
    for (frame, code) in [
        (&b"{nope\n"[..], -32700),
        (b"\n", -32700),
        (b"\"\xff\"\n", -32700),
        (b"[]\n", -32600),
        (format!("\"{}\"\n", "a".repeat(5 << 20)).as_bytes(), -32600),
    ] {
        host.relay.write(frame);
        let answer = host.next_frame();
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&json!(null), &json!(code)));
    }
    host.write(json!({"method": "notifications/cancelled", "params": {"requestId": 99}}));
    assert_eq!(host.request("server/discover", json!({}))["error"]["code"], -32601);
    assert_eq!(host.request("ping", json!({}))["result"], json!({}));
    for version in ["2024-11-05", "2025-06-18", "2025-11-25"] {
        assert_eq!(
            host.request("initialize", json!({"protocolVersion": version}))["result"]["protocolVersion"],
            version
        );
    }
}

#[test]
fn piped_requests_take_effect_in_order_and_are_all_answered() {
    let sandbox = Sandbox::joined();
    let id = sandbox.send("eng", "task");
    let call = |tool| json!({"id": tool, "method": "tools/call", "params": {"name": tool, "arguments": {"caller_session_id": "eng", "message_id": id}}});
    let run = sandbox.run_with(
        &["mcp", "--harness", "shell"],
        format!("{}\n{}", call("bridge_inbox"), call("bridge_ack")),
    );
    assert_eq!(
        (run.code, run.stdout.matches("\"isError\":false").count()),
        (Some(0), 2),
        "{run:?}"
    );
    assert_eq!(sandbox.status(&id)["state"], "acknowledged");
}

#[test]
fn a_fetch_keeps_to_the_hosts_limit_and_says_what_is_left() {
    let sandbox = Sandbox::with_session("codex", "thread");
    let ids =
        [sandbox.send("thread", &"a".repeat(6_000)), sandbox.send("thread", &"b".repeat(6_000))];
    let mut host = Mcp::codex(&sandbox, "thread");
    let result = host.result("courier_receive_messages", json!({}));
    assert!(text(&result["content"][0]["text"]).len() < 9_000);
    assert_contains(&text(&result["content"][1]["text"]), &["1 more"]);
    host.call("courier_acknowledge_message", json!({"message_id": ids[0]}));
    assert_eq!(sandbox.status(&ids[1])["state"], "queued");
    assert_eq!(host.call("courier_receive_messages", json!({}))[0]["id"], ids[1]);
}

/// Reads `field` page by page, and checks that each answer fits Codex's limit.
fn read_pages(host: &mut Mcp, tool: &str, id: &str, field: &str, argument: &str) -> String {
    let (mut whole, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let answer = host.call(tool, json!({"message_id": id, argument: offset}));
        assert!(answer.to_string().len() < 9_000);
        let record = answer.get(0).unwrap_or(&answer);
        whole += &text(&record[field]);
        offset = record[format!("{field}_page")]["next_offset"].clone();
    }
    whole
}

#[test]
fn an_oversized_body_or_result_is_paged_and_delivered_only_when_whole() {
    let sandbox = Sandbox::with_session("codex", "thread");
    let numbered = |count| ('一'..).take(count).collect::<String>();
    let id = sandbox.send("thread", &numbered(6_000));
    let mut host = Mcp::codex(&sandbox, "thread");
    for offset in [0, 5_900] {
        assert_eq!(
            host.call("courier_receive_messages", json!({"message_id": id, "offset": offset}))[0]["state"],
            "queued"
        );
    }
    assert_contains(
        &host.refused("courier_acknowledge_message", json!({"message_id": id})),
        &["in full"],
    );
    assert_eq!(
        read_pages(&mut host, "courier_receive_messages", &id, "body", "offset"),
        numbered(6_000)
    );
    sandbox.await_state(&id, "delivered");
    host.call("courier_return_result", json!({"message_id": id, "body": numbered(20_000)}));
    assert_eq!(
        read_pages(&mut host, "courier_get_message_status", &id, "result", "result_offset"),
        numbered(20_000)
    );
    assert_eq!(
        sandbox.json(&["call", "bridge_status", "--args", &json!({"message_id": id}).to_string()])
            ["result"],
        numbered(20_000)
    );
}

#[test]
fn call_reports_a_failure_on_stdout_as_harness_courier_did() {
    let run =
        Sandbox::new().run(&["call", "bridge_status", "--args", r#"{"message_id": "msg_0"}"#]);
    assert_eq!(run.code, Some(1));
    assert_contains(
        &text(&serde_json::from_str::<Value>(&run.stdout).unwrap()["error"]),
        &["no message msg_0"],
    );
}

#[test]
fn the_list_of_sessions_keeps_to_the_hosts_limit() {
    let sandbox = Sandbox::new();
    sandbox.start_worker();
    for number in 0..20 {
        sandbox.hook(
            "kimi",
            &format!("k{number}"),
            "SessionStart",
            json!({"session_title": "t".repeat(500)}),
        );
    }
    let listed = Mcp::codex(&sandbox, "thread").call("courier_list_sessions", json!({}));
    assert!(listed.to_string().len() < 9_000 && listed["truncated"] == true);
    assert_eq!(listed["peers"][1]["session_id"], "k19");
}
