//! A compact sender: batches, resting and waiting.

use serde_json::{Value, json};

use super::{Agent, with_kimi};
use crate::support::{Mcp, Sandbox, assert_contains, eventually, text};

fn ids(sent: &Value) -> Vec<String> {
    sent["ids"].as_array().unwrap().iter().map(text).collect()
}

fn finish(sandbox: &Sandbox, id: &str, result: &str, flags: &[&str]) {
    sandbox.ok(&["inbox", "--as", "script"]);
    sandbox.ok(&[&["reply", id, result, "--as", "script"], flags].concat());
}

fn settle(sandbox: &Sandbox) {
    eventually("the queue is empty", || {
        (sandbox.json(&["status"])["queue"]["total"] == 0).then_some(())
    });
}

#[test]
fn a_lead_is_woken_once_with_all_the_results_of_a_batch() {
    let (sandbox, kimi) = with_kimi();
    sandbox.ok(&["join", "script"]);
    let mut lead = Agent::open(&sandbox, "kimi", "lead");
    let each: Vec<_> = (0..20).map(|number| format!("file {number}")).collect();
    let sent =
        lead.call("send_message", json!({"alias": "script", "body": "Review:", "each": each}));
    assert_contains(&text(&sent["next_step"]), &["End your turn"]);
    let ids = ids(&sent);
    assert_eq!(sandbox.status(&ids[19])["body"], "Review:\n\nfile 19");

    for (number, id) in ids.iter().enumerate() {
        settle(&sandbox);
        assert_eq!(kimi.wakes(), []);
        finish(&sandbox, id, &format!("verdict {number}."), &[]);
    }
    let (_, wake) = eventually("the wake", || kimi.wakes().pop());
    let told = lead.prompt(&wake);
    for (number, id) in ids.iter().enumerate() {
        assert_contains(&told, &[&format!(r#"{{"id":"{id}","result":"verdict {number}."}}"#)]);
    }
    settle(&sandbox);
    assert_eq!(kimi.wakes().len(), 1);
}

#[test]
fn a_batch_wakes_its_lead_at_a_failure_and_when_its_last_task_is_cancelled() {
    let (sandbox, kimi) = with_kimi();
    sandbox.ok(&["join", "script"]);
    let mut lead = Agent::open(&sandbox, "kimi", "lead");
    let ids =
        ids(&lead
            .call("send_message", json!({"alias": "script", "body": "", "each": ["a", "b", "c"]})));
    let read_wake = |lead: &Agent, number: usize| {
        let (_, wake) = eventually("a wake", || kimi.wakes().into_iter().nth(number));
        let told = lead.prompt(&wake);
        lead.hook("Stop", json!({}));
        told
    };
    finish(&sandbox, &ids[0], "It broke.", &["--failed"]);
    assert_contains(&read_wake(&lead, 0), &[r#""state":"failed","result":"It broke.""#]);

    finish(&sandbox, &ids[1], "Fine.", &[]);
    lead.call("cancel_message", json!({"message_id": ids[2]}));
    assert_contains(&read_wake(&lead, 1), &["Fine."]);
}

#[test]
fn each_goes_to_one_alias_or_to_its_own_and_a_bad_batch_stores_nothing() {
    let sandbox = Sandbox::new();
    for alias in ["a", "b"] {
        sandbox.ok(&["join", alias]);
    }
    let mut lead = Agent::open(&sandbox, "codex", "lead");
    for (arguments, complaint) in [
        (
            json!({"aliases": ["a", "b"], "body": "x", "each": ["1", "2", "3"]}),
            "3 items for 2 aliases",
        ),
        (
            json!({"alias": "a", "body": "x".repeat(5_990), "each": ["1", "y".repeat(20)]}),
            "over the limit",
        ),
        (json!({"alias": "a", "body": "x", "each": ["1", " "]}), "empty"),
        (json!({"alias": "a", "body": "x", "each": vec!["1"; 51]}), "at most 50"),
    ] {
        assert_contains(&lead.mcp.refused("courier_send_message", arguments), &[complaint]);
    }
    assert_eq!(sandbox.message_count(), 0);

    let send = json!({"aliases": ["a", "b", "a"], "body": "", "each": ["1", "2", "3"], "idempotency_key": "k"});
    let sent = ids(&lead.call("send_message", send.clone()));
    let stored: Vec<_> = sent
        .iter()
        .map(|id| sandbox.status(id))
        .map(|it| json!([it["alias"], it["body"]]))
        .collect();
    assert_eq!(json!(stored), json!([["a", "1"], ["b", "2"], ["a", "3"]]));
    assert_eq!(ids(&lead.call("send_message", send)), sent);
}

#[test]
fn a_wait_lasts_as_long_as_its_host_allows() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "script"]);
    let id = sandbox.send("script", "Count.");
    let wait = json!({"message_id": id, "timeout": 3_600});
    let refusal = Mcp::both(&sandbox, "kimi").refused("courier_wait_for_receipt", wait.clone());
    assert_contains(&refusal, &["from 0 to 55"]);

    let start =
        |limit| Mcp::start(&sandbox, &["--harness", "kimi", "--compact", "--tool-timeout", limit]);
    let (mut hasty, mut patient) = (start("10"), start("3600"));
    let long = patient.begin_call("courier_wait_for_receipt", json!({"message_id": id}));
    assert_eq!(hasty.call("courier_wait_for_receipt", wait)["wait_reason"], "timeout");
    sandbox.kill_worker();
    finish(&sandbox, &id, "Three.", &[]);
    assert_eq!(
        patient.value(long),
        json!({"state": "completed", "result": "Three.", "wait_reason": "receipt"})
    );
}

#[test]
fn a_long_wait_ends_once_for_a_stall_and_for_the_cancellation_of_the_waiters_own_task() {
    let sandbox = Sandbox::new();
    let helper = Agent::open(&sandbox, "claude", "helper");
    let mut lead = Agent::open(&sandbox, "codex", "lead");
    let (own, _) = lead.give("Have it counted.");
    lead.call("receive_messages", json!({}));
    let id = text(&lead.call("send_message", json!({"alias": "helper", "body": "Count."}))["id"]);
    helper.wake(&id);
    helper.hook("SessionEnd", json!({}));

    let stalled = lead.call("wait_for_receipt", json!({"message_id": id}));
    assert_eq!(stalled["wait_reason"], "attention_required");
    assert_contains(&text(&stalled["obstacle"]), &["session was closed"]);
    let again = lead.mcp.begin_call("courier_wait_for_receipt", json!({"message_id": id}));
    sandbox.ok(&["cancel", &own]);
    assert_eq!(lead.mcp.value(again)["wait_reason"], "mail_waiting");
    assert_contains(&lead.reply("receive_messages", json!({})), &["Stop working on", &own]);
}

#[test]
fn a_second_wait_leaves_out_the_results_that_the_first_has_shown() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "script"]);
    let mut lead = Agent::open(&sandbox, "codex", "lead");
    let ids =
        ids(&lead.call("send_message", json!({"alias": "script", "body": "", "each": ["a", "b"]})));
    let mut results = |any: bool| {
        let waited = lead.call("wait_for_receipt", json!({"message_ids": ids, "any": any}));
        json!([waited["messages"][0]["result"], waited["messages"][1]["result"]])
    };
    finish(&sandbox, &ids[0], "First.", &[]);
    assert_eq!(results(true), json!(["First.", null]));
    finish(&sandbox, &ids[1], "Second.", &[]);
    assert_eq!(results(false), json!([null, "Second."]));
    assert_eq!(results(false), json!(["First.", "Second."]));
}
