//! Each state, from the evidence that a host gives for it.

use courier_core::{Timestamp, fault};
use serde_json::json;

use super::{Agent, IMPATIENT, await_items, await_notices, await_only_item, office, office_with};
use crate::support::{Running, Sandbox, assert_contains, text, until};

const HOUR: f64 = 3_600.0;

/// Starts a worker whose clock is ahead by the seconds in the file `faults/clock`.
fn restart_worker_later(sandbox: &Sandbox, seconds: u32) -> Running {
    sandbox.ok(&["worker", "--stop"]);
    let clock = sandbox.write("faults/clock", seconds.to_string());
    let worker =
        Running::start(sandbox.command(&["worker"]).env(fault::VARIABLE, clock.parent().unwrap()));
    assert_contains(&worker.error_line(), &["Ctrl+C"]);
    worker
}

#[test]
fn a_state_lasts_and_every_reader_gives_the_same() {
    let sandbox = Sandbox::new();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    for (event, state, cause) in [
        ("PostToolUse", "working", "in_turn"),
        ("PermissionRequest", "blocked", "approval"),
        ("Stop", "idle", "at_rest"),
    ] {
        ada.hook(event, json!({}));
        let since = ada.await_state(state, cause)["since"].clone();
        let _worker = restart_worker_later(&sandbox, 600);
        let by_tool = sandbox.json(&["call", "courier_list_sessions"]);
        assert_eq!(by_tool["peers"][0]["agent_state"], state);
        assert_eq!(by_tool["peers"][0]["agent_state_detail"]["since"], since);
        assert_contains(&sandbox.ok(&["sessions"]), &[state]);
        sandbox.ok(&["worker", "--stop"]);
        sandbox.start_worker();
    }
}

#[test]
fn becoming_blocked_limited_or_gone_is_an_event_and_so_is_the_way_back() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    for event in [
        "UserPromptSubmit",
        "PermissionRequest",
        "PostToolUse",
        "StopFailure",
        "UserPromptSubmit",
        "Stop",
        "SessionEnd",
    ] {
        ada.hook(event, json!({"error": "rate_limit"}));
    }
    ada.await_state("gone", "closed");
    let events = sandbox.json(&["events"]);
    let changes = events.as_array().unwrap().iter().filter(|event| event["kind"] == "agent_state");
    let state = |detail: String| detail.split([' ', ':']).next().unwrap().to_owned();
    let states: Vec<_> = changes.map(|event| state(text(&event["detail"]))).collect();
    assert_eq!(states, ["blocked", "working", "limited", "working", "gone"]);
    await_items(&sandbox, &[]);
}

#[test]
fn codex_meets_its_limit_with_no_hook() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "codex", "ada");
    let task = ada.take_a_task();
    let reset = (Timestamp::now().0 + 2.0 * HOUR).floor();
    let limits = json!({"primary": {"used_percent": 100.0, "resets_at": reset}});
    let error = json!({"codex_error_info": "usage_limit_exceeded"});
    for payload in [
        json!({"type": "token_count", "rate_limits": limits}),
        json!({"type": "task_complete", "error": error}),
    ] {
        ada.add_to_transcript(json!({"type": "event_msg", "payload": payload}));
    }
    assert_eq!(ada.await_state("limited", "usage_limit")["resets_at"], reset);
    assert_eq!(await_only_item(&sandbox, "limited")["message_id"], task);
    assert_contains(&await_notices(&sandbox, 1)[0].1, &["usage limit"]);
}

#[test]
fn a_limited_session_gets_no_wake_until_its_pause_ends_and_then_one() {
    let sandbox = office();
    let (mut ada, kimi) = Agent::on_kimi_server(&sandbox, "ada");
    let task = ada.take_a_task();
    ada.hook("StopFailure", json!({"error_type": "APIProviderRateLimitError"}));
    assert!(ada.await_state("limited", "usage_limit")["resets_at"].is_null());
    sandbox.await_job(&sandbox.send("ada", "another task"), "reason", "limited");
    await_only_item(&sandbox, "limited");
    assert_eq!(kimi.wakes(), []);

    let _worker = restart_worker_later(&sandbox, 70);
    kimi.await_wakes(1);
    until("the wake is recorded", || sandbox.job(&task)["state"] != "dispatching");
    assert_eq!(kimi.wakes().len(), 1);
}

#[test]
fn another_failure_is_named_and_brings_no_reminder() {
    let sandbox = office();
    let (mut ada, kimi) = Agent::on_kimi_server(&sandbox, "ada");
    let task = ada.take_a_task();
    ada.hook("StopFailure", json!({"error_type": "APIStatusError"}));
    ada.await_state("idle", "api_error");
    assert_contains(&text(&await_only_item(&sandbox, "failed")["detail"]), &["APIStatusError"]);
    await_notices(&sandbox, 1);
    assert_eq!(kimi.wakes(), []);
    sandbox.ok(&["retry", &task]);
    kimi.await_wakes(1);
    assert_contains(
        &ada.call("courier_receive_messages", json!({})).to_string(),
        &["reminder", &task],
    );
}

#[test]
fn a_turn_that_leaves_a_job_in_the_background_is_still_work() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    let task = ada.take_a_task();
    assert_eq!(ada.hook("Stop", json!({"background_tasks": [{"id": "b1"}]})), "");
    ada.await_state("working", "background_job");
    await_items(&sandbox, &[]);
    assert_contains(&ada.hook("Stop", json!({"background_tasks": []})), &[&task]);
}

#[test]
fn work_of_which_nothing_more_is_heard_ends_in_an_item() {
    let sandbox = office_with(IMPATIENT);
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    let task = ada.take_a_task();
    ada.await_state("unknown", "silent");
    assert_eq!(await_only_item(&sandbox, "stalled")["message_id"], task);
    ada.hook("PostToolUse", json!({}));
    await_items(&sandbox, &[]);
}

#[test]
fn a_turn_that_only_the_host_vouches_for_stays_work_and_ends_in_an_item() {
    let sandbox = office_with(IMPATIENT);
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    let record = json!({"sessionId": "ada", "status": "busy"});
    sandbox.write(format!(".claude/sessions/{}.json", ada.host.child.id()), record.to_string());
    let task = ada.take_a_task();
    ada.await_state("working", "quiet_turn");
    assert_eq!(await_only_item(&sandbox, "stalled")["message_id"], task);
    ada.hook("PostToolUse", json!({}));
    await_items(&sandbox, &[]);
}

#[test]
fn readers_tell_that_a_host_has_gone_with_no_worker() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    ada.take_a_task();
    sandbox.kill_worker();
    ada.kill();
    assert_eq!(ada.session()["agent_state"], "gone");
    let item = await_only_item(&sandbox, "gone");
    assert_eq!(sandbox.worker_pid(), None);
    sandbox.ok(&["dismiss", &text(&item["id"])]);
    await_items(&sandbox, &[]);
}

#[test]
fn a_session_that_is_opened_again_after_a_failure_is_woken_for_its_task() {
    let sandbox = office();
    let (mut ada, kimi) = Agent::on_kimi_server(&sandbox, "ada");
    ada.take_a_task();
    ada.hook("StopFailure", json!({"error_type": "APIStatusError"}));
    await_only_item(&sandbox, "failed");
    ada.hook("SessionStart", json!({"source": "resume"}));
    kimi.await_wakes(1);
}

#[test]
fn a_background_job_that_never_ends_stays_work_and_its_task_stalls() {
    let sandbox = office_with(IMPATIENT);
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    ada.take_a_task();
    ada.hook("Stop", json!({"background_tasks": [{"id": "b1"}]}));
    await_only_item(&sandbox, "stalled");
    ada.await_state("working", "background_job");
}
