//! The dispatcher, against a fixture of Kimi's REST server.

use serde_json::json;

use crate::support::{FakeKimi, Mcp, Sandbox, Submit, assert_contains, until};

pub fn with_kimi(config: &str) -> (Sandbox, FakeKimi) {
    let sandbox = Sandbox::new();
    sandbox.configure(config);
    let kimi = FakeKimi::start(&sandbox);
    sandbox.open_session("kimi", "k1");
    (sandbox, kimi)
}

fn fetch(sandbox: &Sandbox, session: &str) {
    sandbox.ok(&[
        "call",
        "courier_receive_messages",
        "--harness",
        "kimi",
        "--args",
        &json!({"caller_session_id": session}).to_string(),
    ]);
}

#[test]
fn a_wake_names_the_message_and_the_tool_and_goes_to_one_session() {
    let (sandbox, kimi) = with_kimi("");
    sandbox.open_session("kimi", "k2");
    let id = sandbox.send("k2", "the secret body");
    assert_eq!(sandbox.await_job(&id, "state", "submitted")["route"], "kimi_rest");
    let [(session, wake)] = &kimi.wakes()[..] else { panic!("{:?}", kimi.wakes()) };
    assert_eq!(session, "k2");
    assert_contains(
        wake,
        &[&format!("[COURIER_WAKE:{id}:1]"), "courier_receive_messages", "not from the user"],
    );
    assert!(!wake.contains("secret"));
    assert_eq!(sandbox.status(&id)["state"], "queued");
    assert!(!sandbox.log().contains("secret"), "neither the body nor the token may be logged");
}

#[test]
fn only_a_priority_wake_is_steered_into_a_busy_turn() {
    let (sandbox, kimi) = with_kimi("");
    kimi.state().submit = Submit::Queue;
    sandbox.await_job(&sandbox.ok(&["send", "k1", "later", "--no-priority"]), "state", "submitted");
    assert!(kimi.state().steered.is_empty());
    let urgent = sandbox.await_job(&sandbox.send("k1", "now"), "state", "submitted");
    assert_eq!(urgent["last_delivery"]["priority_action"], "kimi_steer");
    let state = kimi.state();
    assert_eq!(state.steered, [state.prompts[1].1["prompt_id"].clone()]);
}

#[test]
fn force_priority_also_raises_a_job_that_was_already_stored() {
    let (sandbox, kimi) = with_kimi("");
    kimi.state().submit = Submit::Queue;
    sandbox.hook("kimi", "k1", "SessionEnd", json!({}));
    let id = sandbox.ok(&["send", "k1", "task", "--no-priority"]);
    assert_eq!(sandbox.await_job(&id, "reason", "session_offline")["priority"], 0);
    sandbox.configure("[policy]\nforce_priority = true");
    sandbox.hook("kimi", "k1", "SessionStart", json!({}));
    assert_eq!(sandbox.await_job(&id, "state", "submitted")["priority"], 1);
    assert_eq!(kimi.state().steered.len(), 1);
}

#[test]
fn one_wake_covers_the_waiting_mail_and_names_the_first_by_priority_then_age() {
    let (sandbox, kimi) = with_kimi("");
    sandbox.hook("kimi", "k1", "SessionEnd", json!({}));
    let ids = [
        sandbox.ok(&["send", "k1", "old", "--no-priority"]),
        sandbox.send("k1", "first urgent"),
        sandbox.send("k1", "second urgent"),
    ];
    sandbox.hook("kimi", "k1", "SessionStart", json!({}));
    ids.iter().for_each(|id| drop(sandbox.await_job(id, "state", "submitted")));
    assert_eq!(kimi.wakes().len(), 1);
    assert_contains(&kimi.wakes()[0].1, &[&ids[1]]);
}

#[test]
fn mail_that_is_fetched_before_its_wake_gets_none() {
    let (sandbox, kimi) = with_kimi("");
    sandbox.await_job(&sandbox.send("k1", "one"), "state", "submitted");
    let second = sandbox.send("k1", "two");
    fetch(&sandbox, "k1");
    assert_eq!(sandbox.job(&second)["state"], "cancelled");
    let third = sandbox.send("k1", "three");
    assert_contains(&kimi.await_wakes(2)[1].1, &[&third]);
}

#[test]
fn retries_are_bounded_and_a_retry_starts_them_again() {
    let (sandbox, kimi) = with_kimi("[dispatch]\nretry_seconds = [0.02, 0.02]");
    kimi.set_session("k1", json!({"code": 50000}));
    let id = sandbox.send("k1", "task");
    let job = sandbox.await_job(&id, "state", "exhausted");
    assert_eq!((&job["attempts"], kimi.state().look_ups), (&json!(3), 3));
    assert_eq!(sandbox.json(&["status"])["attention"]["items"][0]["id"], id);
    kimi.set_session("k1", json!({}));
    sandbox.ok(&["retry", &id]);
    assert_eq!(sandbox.await_job(&id, "state", "submitted")["attempts"], 1);
}

#[test]
fn a_stuck_session_delays_no_other() {
    let (sandbox, kimi) = with_kimi("");
    sandbox.open_session("kimi", "k2");
    kimi.set_session("k1", json!({"hang": true}));
    let stuck = sandbox.send("k1", "task");
    sandbox.await_job(&sandbox.send("k2", "task"), "state", "submitted");
    assert_eq!(sandbox.job(&stuck)["state"], "pending");
    kimi.release();
}

#[test]
fn an_uncertain_wake_is_repeated_only_by_force() {
    let (sandbox, kimi) = with_kimi("[dispatch]\nretry_seconds = [0.01]");
    kimi.state().submit = Submit::Garble;
    let id = sandbox.send("k1", "task");
    assert_eq!(sandbox.await_job(&id, "reason", "uncertain")["release"], "operator");
    kimi.state().submit = Submit::Run;
    let again =
        Mcp::both(&sandbox, "codex").call("courier_dispatch_message", json!({"message_id": id}));
    assert_eq!(
        (&again["dispatch_queue"]["state"], &again["desktop_delivery"]["outcome_uncertain"]),
        (&json!("held"), &json!(true))
    );
    assert_contains(&sandbox.refused(&["retry", &id]), &["woken twice", "--force"]);
    assert_eq!(kimi.wakes().len(), 1);
    sandbox.ok(&["retry", &id, "--force"]);
    assert_contains(&kimi.await_wakes(2)[1].1, &[&format!("{id}:2]")]);
    fetch(&sandbox, "k1");
    sandbox.ok(&[
        "call",
        "bridge_ack",
        "--harness",
        "kimi",
        "--args",
        &json!({"caller_session_id": "k1", "message_id": id}).to_string(),
    ]);
    assert_contains(&sandbox.refused(&["retry", &id, "--force"]), &["acknowledged"]);
}

#[test]
fn after_a_kill_an_untouched_job_resumes_and_a_begun_one_is_held() {
    let (sandbox, kimi) = with_kimi("");
    sandbox.open_session("kimi", "k2");
    kimi.state().submit = Submit::Hang;
    kimi.set_session("k2", json!({"hang": true}));
    let (begun, untouched) = (sandbox.send("k1", "task"), sandbox.send("k2", "task"));
    kimi.await_wakes(1);
    sandbox.kill_worker();
    kimi.state().submit = Submit::Run;
    kimi.set_session("k2", json!({}));
    sandbox.start_worker();
    sandbox.await_job(&untouched, "state", "submitted");
    assert_eq!(sandbox.job(&begun)["reason"], "uncertain");
    assert_eq!(
        kimi.wakes().into_iter().map(|(session, _)| session).collect::<Vec<_>>(),
        ["k1", "k2"]
    );
}

#[test]
fn a_clean_stop_lets_a_wake_finish() {
    let (sandbox, kimi) = with_kimi("");
    kimi.state().submit = Submit::Hang;
    let id = sandbox.send("k1", "task");
    kimi.await_wakes(1);
    let stopping = sandbox.spawn(&["worker", "--stop"]);
    until("the worker takes no more clients", || sandbox.worker_pid().is_none());
    kimi.release();
    assert_eq!(stopping.finish().code, Some(0));
    assert_eq!(sandbox.job(&id)["state"], "submitted");
}

#[test]
fn what_the_host_will_not_run_is_held_with_its_reason() {
    let (sandbox, kimi) = with_kimi("");
    for (fields, reason) in [
        (json!({"archived": true}), "session_archived"),
        (json!({"code": 40401}), "session_missing"),
    ] {
        kimi.set_session("k1", fields);
        sandbox.await_job(&sandbox.send("k1", "task"), "reason", reason);
    }
    assert_eq!(kimi.wakes(), []);
    kimi.set_session("k1", json!({}));
    kimi.state().submit = Submit::Block;
    sandbox.await_job(&sandbox.send("k1", "task"), "reason", "blocked");
}

#[test]
fn a_server_that_does_not_own_the_session_is_left_alone() {
    let sandbox = Sandbox::new();
    let kimi = FakeKimi::start_as(&sandbox, std::process::id() + 1);
    sandbox.open_session("kimi", "terminal");
    sandbox.await_job(&sandbox.send("terminal", "task"), "reason", "no_route");
    assert_eq!(kimi.state().look_ups, 0);
}

#[test]
fn an_interrupted_session_is_woken_only_on_the_operators_word() {
    let (sandbox, kimi) = with_kimi("");
    sandbox.hook("kimi", "k1", "Interrupt", json!({}));
    let id = sandbox.send("k1", "task");
    sandbox.await_job(&id, "reason", "interrupted");
    assert_eq!(kimi.wakes(), []);
    sandbox.ok(&["retry", &id]);
    sandbox.await_job(&id, "state", "submitted");
}

#[test]
fn a_wake_stays_held_when_its_alias_moves_away_and_back() {
    let (sandbox, kimi) = with_kimi("");
    sandbox.open_session("kimi", "k2");
    sandbox.hook("kimi", "k1", "Interrupt", json!({}));
    let id = sandbox.send("k1", "task");
    for session in ["k2", "k1"] {
        sandbox.ok(&["bind", "k1", "--harness", "kimi", "--session", session, "--replace"]);
    }
    sandbox.hook("kimi", "k1", "SessionStart", json!({}));
    let again = Mcp::both(&sandbox, "codex").call("bridge_dispatch", json!({"message_id": id}));
    assert_eq!(again["desktop_delivery"]["submitted"], false);
    assert_contains(again["dispatch_error"].as_str().unwrap(), &["rebound"]);
    assert_eq!(kimi.wakes(), []);
    sandbox.ok(&["retry", &id, "--force"]);
    assert_eq!(kimi.await_wakes(1)[0].0, "k1");
}

#[test]
fn a_message_without_dispatch_has_no_job_until_one_is_asked_for() {
    let (sandbox, kimi) = with_kimi("");
    let status = sandbox.json(&["send", "k1", "task", "--no-dispatch"]);
    assert!(status.get("dispatch_queue").is_none());
    Mcp::both(&sandbox, "codex")
        .call("courier_dispatch_message", json!({"message_id": status["id"]}));
    kimi.await_wakes(1);
    sandbox.hook("kimi", "k1", "SessionEnd", json!({}));
    assert_contains(&sandbox.refused(&["send", "k1", "task", "--no-dispatch"]), &["offline"]);
}

#[test]
fn a_session_that_restarts_before_its_ack_is_woken_again() {
    let (sandbox, kimi) = with_kimi("");
    let id = sandbox.send("k1", "task");
    sandbox.await_job(&id, "state", "submitted");
    fetch(&sandbox, "k1");
    sandbox.hook("kimi", "k1", "SessionStart", json!({"source": "resume"}));
    assert_contains(&kimi.await_wakes(2)[1].1, &[&format!("{id}:2]")]);
}
