//! Faults that users of other agent mailboxes have reported, each as a small case.

use serde_json::{Value, json};

use crate::dispatch::with_kimi;
use crate::support::{Mcp, Sandbox, assert_contains, text};

#[test]
fn a_mistyped_alias_gets_a_suggestion_and_stores_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "engineer"]);
    sandbox.ok(&["join", "reviewer"]);
    assert_contains(&sandbox.refused(&["send", "enginer", "task"]), &["Did you mean `engineer`?"]);
    let over_mcp = Mcp::both(&sandbox, "codex")
        .refused("courier_send_message", json!({"alias": "enginer", "body": "task"}));
    assert_contains(&over_mcp, &["Did you mean `engineer`?"]);
    assert_eq!(sandbox.message_count(), 0);
}

#[test]
fn a_receiver_that_dies_after_its_fetch_is_offered_the_message_until_it_acknowledges() {
    let (sandbox, _kimi) = with_kimi("");
    let id = sandbox.send("k1", "the whole body");
    let restart_and_prompt = || {
        sandbox.hook("kimi", "k1", "SessionStart", json!({"source": "resume"}));
        sandbox.hook("kimi", "k1", "UserPromptSubmit", json!({"prompt": "hello"})).stdout
    };
    for _ in 0..2 {
        let mail = Mcp::both(&sandbox, "kimi")
            .call("courier_receive_messages", json!({"caller_session_id": "k1"}));
        assert_eq!((&mail[0]["id"], &mail[0]["body"]), (&json!(id), &json!("the whole body")));
        assert_contains(&restart_and_prompt(), &[&id, "the whole body"]);
    }
    Mcp::both(&sandbox, "kimi")
        .call("courier_acknowledge_message", json!({"caller_session_id": "k1", "message_id": id}));
    // Once acknowledged, it is restated as work to resume.
    assert_contains(&restart_and_prompt(), &[r#""state":"acknowledged""#]);
}

#[test]
fn a_wake_that_starts_no_turn_is_flagged_and_blocks_no_newer_mail() {
    let (sandbox, kimi) = with_kimi("[dispatch]\ngrace_seconds = 0.2");
    let id = sandbox.send("k1", "task");
    assert_eq!(sandbox.await_job(&id, "unfetched", true)["state"], "submitted");
    assert_eq!(sandbox.status(&id)["state"], "queued");
    assert_eq!(sandbox.json(&["status"])["attention"]["items"][0]["id"], id);
    assert_eq!(sandbox.run(&["status", "--check"]).code, Some(1));
    assert_eq!(kimi.wakes().len(), 1);
    let newer = sandbox.send("k1", "another");
    assert_contains(&kimi.await_wakes(2)[1].1, &[&newer]);
}

#[test]
fn two_full_bodies_do_not_overflow_one_hook() {
    let (sandbox, _kimi) = with_kimi("");
    let ids = [sandbox.send("k1", &"a".repeat(6_000)), sandbox.send("k1", &"b".repeat(6_000))];
    let output = sandbox.hook("kimi", "k1", "UserPromptSubmit", json!({"prompt": "hello"})).stdout;
    assert!(output.len() < 9_000, "{} bytes", output.len());
    assert_contains(&output, &[&"a".repeat(6_000), "1 message(s)", "courier_receive_messages"]);
    assert_eq!(ids.map(|id| text(&sandbox.status(&id)["state"])), ["delivered", "queued"]);
}

/// The timers are shortened, so that the hook and the result both come after all of them have run out.
#[test]
fn a_slow_receiver_outlasts_every_timer_of_its_wake() {
    let (sandbox, kimi) = with_kimi("[dispatch]\ngrace_seconds = 0.05\nretry_seconds = [0.01]");
    let id = sandbox.send("k1", "task");
    sandbox.await_job(&id, "unfetched", true);
    assert_eq!(sandbox.run(&["wait", &id, "--timeout", "0.2"]).code, Some(3));
    sandbox.hook(
        "kimi",
        "k1",
        "UserPromptSubmit",
        json!({"prompt": [{"type": "text", "text": kimi.wakes()[0].1}]}),
    );
    assert_eq!(sandbox.run(&["wait", &id, "--timeout", "0.2"]).code, Some(3));
    Mcp::both(&sandbox, "kimi").call(
        "courier_return_result",
        json!({"caller_session_id": "k1", "message_id": id, "body": "late"}),
    );
    assert_eq!(sandbox.ok(&["wait", &id]), "late");
    sandbox.ok(&["status", "--check"]);
}

#[test]
fn a_send_that_is_repeated_with_its_key_makes_one_message() {
    let sandbox = Sandbox::joined();
    let senders: Vec<_> =
        (0..4).map(|_| sandbox.spawn(&["send", "eng", "task", "--key", "k"])).collect();
    let ids: Vec<_> =
        senders.into_iter().map(|sender| sender.finish().stdout.trim().to_owned()).collect();
    sandbox.kill_worker();
    let again = sandbox.ok(&["send", "eng", "task", "--key", "k"]);
    assert!(ids.iter().all(|id| again == *id), "{ids:?}");
    assert_contains(
        &sandbox.refused(&["send", "eng", "another task", "--key", "k"]),
        &["other content"],
    );
    assert_eq!(sandbox.message_count(), 1);
    // A key is its sender's own.
    let over_mcp = || {
        Mcp::codex(&sandbox, "thread").call(
            "courier_send_message",
            json!({"alias": "eng", "body": "task", "idempotency_key": "k"}),
        )["id"]
            .take()
    };
    assert_eq!((over_mcp(), sandbox.message_count()), (over_mcp(), 2));
}

#[test]
fn an_abandoned_wait_blocks_no_call_and_consumes_no_result() {
    let sandbox = Sandbox::joined();
    let mut host = Mcp::codex(&sandbox, "thread");
    let id =
        text(&host.call("courier_send_message", json!({"alias": "eng", "body": "task"}))["id"]);
    sandbox.ok(&["inbox", "--as", "eng"]);
    let abandoned =
        host.begin_call("courier_wait_for_receipt", json!({"message_id": id, "timeout": 55}));
    assert_eq!(
        host.call("courier_get_message_status", json!({"message_id": id}))["state"],
        "delivered"
    );
    assert!(!host.has_answered(abandoned));
    sandbox.ok(&["reply", &id, "done", "--as", "eng"]);
    for tool in ["courier_wait_for_receipt", "courier_get_message_status"] {
        assert_eq!(host.call(tool, json!({"message_id": id}))["result"], "done");
    }
}

#[test]
fn two_threads_and_a_subagent_in_one_daemon_are_three_identities() {
    let sandbox = Sandbox::joined();
    sandbox.open_session("codex", "one");
    sandbox.open_session("codex", "two");
    sandbox.send("one", "for the parent");
    let mut subagent = Mcp::both(&sandbox, "codex");
    subagent.meta = json!({"threadId": "child", "sessionId": "one"});
    assert_eq!(subagent.call("courier_receive_messages", json!({})), json!([]));
    assert_contains(
        &subagent.refused("courier_receive_messages", json!({"caller_session_id": "one"})),
        &["SESSION_MISMATCH"],
    );
    let hosts = [Mcp::codex(&sandbox, "one"), Mcp::codex(&sandbox, "two"), subagent];
    let senders = hosts.map(|mut host| text(&host.call("courier_send_message", json!({"alias": "eng", "body": "task"}))["sender_session_id"]));
    assert_eq!(senders, ["one", "two", "child"]);
    for event in ["UserPromptSubmit", "PostToolUse", "SubagentStop", "SessionEnd"] {
        assert_eq!(sandbox.hook("codex", "one", event, json!({"agent_id": "child"})).stdout, "");
    }
    let sessions = sandbox.json(&["sessions"]);
    let mut online: Vec<_> = sessions["peers"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|peer| peer["online"] == 1)
        .map(|peer| text(&peer["session_id"]))
        .collect();
    online.sort();
    assert_eq!(online, ["eng", "one", "two"]);
}

#[test]
fn the_users_codex_hooks_keep_the_positions_that_their_trust_depends_on() {
    let sandbox = Sandbox::new();
    let theirs = |name: &str| json!({"hooks": [{"type": "command", "command": name}]});
    let hooks = || serde_json::from_str::<Value>(&sandbox.read(".codex/hooks.json")).unwrap();
    sandbox.write(".codex/hooks.json", json!({"hooks": {"Stop": [theirs("earlier")]}}).to_string());
    sandbox.ok(&["install", "--apply"]);
    let mut installed = hooks();
    assert_eq!(installed["hooks"]["Stop"][0], theirs("earlier"));
    installed["hooks"]["Stop"].as_array_mut().unwrap().push(theirs("later"));
    sandbox.write(".codex/hooks.json", installed.to_string());
    sandbox.ok(&["uninstall", "--apply"]);
    assert_eq!(
        hooks(),
        json!({"hooks": {"Stop": [theirs("earlier"), {"hooks": []}, theirs("later")]}})
    );
}
