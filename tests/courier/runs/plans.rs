use serde_json::json;

use super::{await_holder, await_plan, crew, next_task, plan_text, start, step, work};
use crate::support::{Mcp, Sandbox, assert_contains, text};

#[test]
fn a_plan_runs_in_order_hands_on_results_and_its_wait_ends_with_it() {
    let sandbox = crew(&["ada", "bob"]);
    sandbox.write("plan.toml", plan_text("", "a>crew b>crew<a c>crew<a d>ada<b,c"));
    let waiter = sandbox.spawn(&["plan", "start", "plan.toml", "--wait"]);
    assert_eq!(next_task(&sandbox, "ada")["tag"], "job");
    let tagged = sandbox.spawn(&["wait", "--tag", "job"]);
    await_plan(&sandbox, "running", "a:running b:waiting c:waiting d:waiting");
    assert_eq!(step(&sandbox, "d")["detail"], "after b, c");
    work(&sandbox, "ada", &[]);
    await_plan(&sandbox, "running", "a:done b:running c:running d:waiting");
    sandbox.kill_worker();
    ["ada", "bob"].iter().for_each(|member| drop(work(&sandbox, member, &[])));
    let inputs = next_task(&sandbox, "ada")["inputs"].take();
    assert_eq!(json!([inputs[0]["result"], inputs[1]["result"]]), json!(["did b", "did c"]));
    work(&sandbox, "ada", &[]);
    let (ended, all) = (waiter.finish(), tagged.finish());
    assert_eq!((ended.code, all.code), (Some(0), Some(0)), "{ended:?} {all:?}");
    assert_contains(&ended.stdout, &["job is completed: 4 done."]);
    assert_contains(&all.stdout, &["did a", "did d"]);
}

#[test]
fn a_failure_blocks_only_what_comes_after_it_until_it_is_retried() {
    let sandbox = crew(&["ada"]);
    start(&sandbox, "", "a>crew b>crew c>crew<a d>crew<c e>crew<b");
    work(&sandbox, "ada", &["--failed"]);
    assert_contains(
        &sandbox.refused(&["plan", "retry", "job", "b"]),
        &["only a task that has failed"],
    );
    assert_eq!([work(&sandbox, "ada", &[]), work(&sandbox, "ada", &[])], ["b", "e"]);
    await_plan(&sandbox, "failed", "a:failed b:done c:blocked e:done d:blocked");
    assert_eq!(sandbox.run(&["plan", "status", "job", "--wait"]).code, Some(1));
    assert_eq!(sandbox.json(&["attention"])["items"][0]["command"], "courier plan retry job a");
    assert_eq!(sandbox.json(&["plan", "start", "plan.toml"])["state"], "failed");

    sandbox.ok(&["prune", "--older-than", "0"]);
    sandbox.ok(&["plan", "retry", "job", "a"]);
    assert_eq!([(); 3].map(|()| work(&sandbox, "ada", &[])), ["a", "c", "d"]);
    await_plan(&sandbox, "completed", "a:done b:done c:done e:done d:done");
    assert_eq!(sandbox.json(&["attention"])["total"], 0);
    assert_eq!(sandbox.run(&["wait", "--tag", "job"]).code, Some(0));
}

#[test]
fn starting_again_redoes_nothing_even_after_a_prune() {
    let sandbox = crew(&["ada"]);
    start(&sandbox, "", "a>crew b>crew<a");
    work(&sandbox, "ada", &[]);
    let second = next_task(&sandbox, "ada");
    sandbox.ok(&["prune", "--older-than", "0"]);
    sandbox.ok(&["plan", "start", "plan.toml"]);
    assert_eq!((sandbox.message_count(), &step(&sandbox, "b")["message_id"]), (2, &second["id"]));
    work(&sandbox, "ada", &[]);
    sandbox.ok(&["prune", "--older-than", "0"]);
    assert_eq!(sandbox.run(&["plan", "start", "plan.toml", "--wait"]).code, Some(0));
    assert_eq!(sandbox.message_count(), 0);
    start(&sandbox, "", "a>crew b>crew<a c>crew<b");
    assert_eq!(work(&sandbox, "ada", &[]), "c");
}

#[test]
fn an_edit_may_change_only_what_has_not_begun() {
    let sandbox = crew(&["ada"]);
    let tasks = "a>crew b>crew c>crew d>crew e>crew<d";
    start(&sandbox, "", tasks);
    work(&sandbox, "ada", &[]);
    next_task(&sandbox, "ada");
    sandbox.write("plan.toml", plan_text("", "b>ada c>crew"));
    assert_contains(
        &sandbox.refused(&["plan", "start", "plan.toml"]),
        &[
            "line 1: the task `a` has completed, and is missing",
            "line 5: `b` has begun, so its `to`",
        ],
    );
    await_plan(&sandbox, "running", "a:done b:running c:queued d:queued e:waiting");

    sandbox.write(
        "plan.toml",
        plan_text("", "a>crew b>crew c>crew<f f>crew").replace("body = 'c'", "body = 'new c'"),
    );
    assert_contains(
        &sandbox.run(&["plan", "start", "plan.toml"]).stderr,
        &["Added: f.", "Changed: c.", "Removed: d, e."],
    );
    assert_eq!([(); 3].map(|()| work(&sandbox, "ada", &[])), ["b", "f", "new c"]);
    await_plan(&sandbox, "completed", "a:done b:done f:done c:done");
}

#[test]
fn a_pause_lets_what_has_begun_end_and_gives_out_nothing() {
    let sandbox = crew(&["ada"]);
    start(&sandbox, "review = 'operator'", "a>crew b>crew c>crew<a");
    next_task(&sandbox, "ada");
    sandbox.ok(&["plan", "pause", "job"]);
    work(&sandbox, "ada", &[]);
    await_plan(&sandbox, "paused", "a:stuck b:queued c:waiting");
    sandbox.ok(&["accept", &text(&step(&sandbox, "a")["message_id"])]);
    await_plan(&sandbox, "paused", "a:done b:queued c:queued");
    let other = sandbox.send("crew", "not the plan's");
    await_holder(&sandbox, &other, "ada");
    work(&sandbox, "ada", &[]);
    assert_eq!(sandbox.run(&["plan", "status", "job", "--wait", "--timeout", "0.2"]).code, Some(3));
    sandbox.ok(&["plan", "resume", "job"]);
    assert_eq!(next_task(&sandbox, "ada")["body"], "b");
}

#[test]
fn a_cancelled_plan_tells_its_members_and_can_be_started_again() {
    for cancel in [["plan", "cancel", "job"], ["cancel", "--tag", "job"]] {
        let sandbox = crew(&["ada"]);
        start(&sandbox, "", "a>crew b>crew c>crew<b");
        work(&sandbox, "ada", &[]);
        next_task(&sandbox, "ada");
        sandbox.ok(&cancel);
        await_plan(&sandbox, "cancelled", "a:done b:cancelled c:cancelled");
        assert_eq!(sandbox.json(&["inbox", "--as", "ada"])[0]["kind"], "cancellation");
        assert_contains(&sandbox.refused(&["plan", "resume", "job"]), &["plan start"]);
        sandbox.ok(&["plan", "start", "plan.toml"]);
        assert_eq!([(); 2].map(|()| work(&sandbox, "ada", &[])), ["b", "c"]);
        await_plan(&sandbox, "completed", "a:done b:done c:done");
    }
}

#[test]
fn a_resent_task_stays_its_step_and_one_for_the_operator_is_answered() {
    let sandbox = crew(&["ada"]);
    sandbox.ok(&["join", "bob"]);
    start(&sandbox, "", "a>crew b>operator<a");
    let old = text(&next_task(&sandbox, "ada")["id"]);
    let new = sandbox.json(&["resend", &old, "--to", "bob"])["id"].take();
    assert_eq!(step(&sandbox, "a")["message_id"], new);
    work(&sandbox, "bob", &[]);
    await_plan(&sandbox, "running", "a:done b:stuck");
    sandbox.ok(&["answer", &text(&step(&sandbox, "b")["message_id"]), "Yes."]);
    await_plan(&sandbox, "completed", "a:done b:done");
}

fn lead_of(sandbox: &Sandbox) -> Mcp {
    sandbox.open_session("codex", "lead");
    Mcp::codex(sandbox, "lead")
}

#[test]
fn an_agent_that_starts_a_plan_is_told_once_at_its_end() {
    let sandbox = crew(&["ada"]);
    let mut lead = lead_of(&sandbox);
    let file = sandbox.write("plan.toml", plan_text("", "a>crew b>crew c>crew<a"));
    assert_eq!(lead.call("courier_start_plan", json!({"path": file}))["state"], "running");
    work(&sandbox, "ada", &["--failed"]);
    next_task(&sandbox, "ada");
    assert_eq!(lead.call("courier_receive_messages", json!({})), json!([]));
    work(&sandbox, "ada", &[]);
    let mail = lead.call("courier_receive_messages", json!({}));
    assert_eq!((mail.as_array().unwrap().len(), &mail[0]["kind"]), (1, &json!("plan")));
    assert_contains(&text(&mail[0]["body"]), &["`job` is failed: 1 of 3", "a (msg_"]);
}

#[test]
fn an_agents_plan_stays_within_its_authority() {
    let sandbox = crew(&["ada"]);
    start(&sandbox, "", "a>crew");
    let mut lead = lead_of(&sandbox);
    let file = sandbox.home.join("plan.toml");
    assert_contains(
        &lead.refused("courier_start_plan", json!({"path": file})),
        &["Give yours another name"],
    );
    let top = "check = 'rm -r .'\nland = 'main'\n[pools.own]\nharness = 'claude'\nargs = ['--x']";
    sandbox.write("plan.toml", plan_text(top, "a>own").replace("job", "mine"));
    let refusal = lead.refused("courier_start_plan", json!({"path": file}));
    assert_contains(
        &refusal,
        &[
            "line 2: an agent may name only the checks",
            "line 3: an agent may name only the branches",
            "allow_spawn",
        ],
    );
    sandbox.configure("[policy]\nallow_spawn = true");
    assert_contains(
        &lead.refused("courier_start_plan", json!({"path": file})),
        &["no host's `args`"],
    );
    assert_eq!(sandbox.json(&["plan", "status"])["total"], 1);
}

#[test]
fn a_retried_task_counts_once_and_keeps_its_inputs_through_a_prune() {
    let sandbox = crew(&["ada"]);
    start(&sandbox, "", "a>crew b>crew<a c>crew<b");
    work(&sandbox, "ada", &[]);
    assert_contains(
        &sandbox.refused(&["pool", "remove", "crew"]),
        &["the plan `job` still has work"],
    );
    work(&sandbox, "ada", &["--failed"]);
    sandbox.ok(&["prune", "--older-than", "0"]);
    sandbox.ok(&["plan", "retry", "job", "b"]);
    assert_eq!(next_task(&sandbox, "ada")["inputs"][0]["result"], "did a");
    work(&sandbox, "ada", &["--failed"]);
    sandbox.ok(&["plan", "retry", "job", "b"]);
    work(&sandbox, "ada", &[]);
    let totals = sandbox.json(&["report"])["totals"].take();
    assert_eq!(json!([totals["done"], totals["failed"], totals["open"]]), json!([2, 0, 1]));
}

#[test]
fn an_agent_is_told_when_the_operators_edit_ends_its_plan() {
    let sandbox = crew(&["ada"]);
    let lead = |arguments| Mcp::both(&sandbox, "shell").call("courier_start_plan", arguments);
    sandbox.ok(&["join", "lead"]);
    sandbox.ok(&["join", "busy"]);
    sandbox.ok(&["send", "busy", "x", "--review", "operator"]);
    let file = sandbox.write("plan.toml", plan_text("", "a>crew b>busy"));
    lead(json!({"path": file, "caller_session_id": "lead"}));
    work(&sandbox, "ada", &[]);
    start(&sandbox, "", "a>crew");
    assert_contains(&sandbox.ok(&["inbox", "--as", "lead"]), &["`job` is completed"]);
}
