//! What a pool does when its members work, stop, meet a limit or die.

use courier_core::Timestamp;
use serde_json::{Value, json};

use crate::runs::{await_holder, await_plan, crew, next_task, start, work};
use crate::support::{Mcp, Sandbox, assert_contains, eventually, kill, text, until};
use crate::unix::supervision::{Agent, await_only_item, items};

/// Claude Code sessions in the pool `crew`, and the script `lead`.
fn pool_of<'a, const N: usize>(sandbox: &'a Sandbox, names: [&'static str; N]) -> [Agent<'a>; N] {
    sandbox.ok(&["join", "lead"]);
    let agents = names.map(|name| Agent::open_in(sandbox, "claude", name, ""));
    sandbox.ok(&[&["pool", "add", "crew"], &names[..]].concat());
    agents
}

fn send(sandbox: &Sandbox) -> String {
    sandbox.ok(&["send", "crew", "the task", "--as", "lead"])
}

fn take(agent: &mut Agent, id: &str) {
    assert_contains(&agent.hook("UserPromptSubmit", json!({})), &[id]);
    agent.call("courier_report_progress", json!({"message_id": id, "body": "half of it"}));
}

#[test]
fn a_member_that_works_is_blocked_or_is_limited_gets_nothing_new() {
    let sandbox = Sandbox::new();
    let [mut working, mut blocked, mut limited] =
        pool_of(&sandbox, ["working", "blocked", "limited"]);
    working.hook("UserPromptSubmit", json!({}));
    blocked.hook("PermissionRequest", json!({"tool_name": "Bash"}));
    limited.hook("StopFailure", json!({"error": "rate_limit"}));
    let id = send(&sandbox);
    // A script that joins now is the first that is free.
    sandbox.ok(&["pool", "add", "crew", "lead"]);
    await_holder(&sandbox, &id, "lead");
    let second = send(&sandbox);
    working.hook("Stop", json!({}));
    await_holder(&sandbox, &second, "working");
}

#[test]
fn a_dead_members_task_moves_with_no_word_to_its_sender_and_the_session_hears_of_it_first() {
    let sandbox = Sandbox::new();
    let [mut ada, mut bob] = pool_of(&sandbox, ["ada", "bob"]);
    let id = send(&sandbox);
    await_holder(&sandbox, &id, "ada");
    take(&mut ada, &id);
    ada.kill();
    eventually("the task has moved", || {
        assert_eq!(items(&sandbox), [] as [Value; 0]);
        (sandbox.status(&id)["session_id"] == "bob").then_some(())
    });
    assert_contains(&bob.hook("UserPromptSubmit", json!({})), &[&id, "begun before", "half of it"]);
    assert_eq!(sandbox.json(&["inbox", "--as", "lead"]), json!([]));

    let second = send(&sandbox);
    let ada = Agent::open_in(&sandbox, "claude", "ada", "");
    await_holder(&sandbox, &second, "ada");
    let events = sandbox.ok(&["events"]);
    let told = events.find("cancellation notice for claude/ada").unwrap();
    assert!(told < events.rfind("to ada").unwrap(), "{events}");
    let late = ada.call("courier_return_result", json!({"message_id": id, "body": "mine"}));
    assert_contains(&late.to_string(), &["no longer yours"]);
    assert_eq!(sandbox.status(&id)["state"], "delivered");
}

#[test]
fn silence_and_a_usage_limit_never_make_a_second_writer() {
    let sandbox = Sandbox::new();
    sandbox.configure("[dispatch]\nstall_seconds = 0.1");
    let [mut silent, mut limited] = pool_of(&sandbox, ["silent", "limited"]);
    let ids = [send(&sandbox), send(&sandbox)];
    await_holder(&sandbox, &ids[1], "limited");
    take(&mut silent, &ids[0]);
    take(&mut limited, &ids[1]);
    limited.hook("StopFailure", json!({"error": "rate_limit"}));
    sandbox.ok(&["pool", "add", "crew", "lead"]);
    until("both need the operator", || items(&sandbox).len() == 2);
    // A third member dies after that, and its task is moved. By then the others' would have been too.
    let mut third = Agent::open_in(&sandbox, "claude", "third", "");
    sandbox.ok(&["pool", "add", "other", "third"]);
    let moved = sandbox.send("other", "x");
    await_holder(&sandbox, &moved, "third");
    third.kill();
    await_holder(&sandbox, &moved, "");
    assert_eq!(ids.map(|id| text(&sandbox.status(&id)["session_id"])), ["silent", "limited"]);
}

#[test]
fn a_task_that_outlives_three_members_goes_to_the_operator() {
    let sandbox = Sandbox::new();
    let names = ["one", "two", "three", "four"];
    let mut agents = pool_of(&sandbox, names);
    let id = send(&sandbox);
    for (agent, name) in agents.iter_mut().zip(names).take(3) {
        await_holder(&sandbox, &id, name);
        take(agent, &id);
        agent.hook("SessionEnd", json!({}));
    }
    let item = await_only_item(&sandbox, "held");
    assert_contains(&text(&item["detail"]), &["3 members have gone"]);
    assert_eq!(sandbox.status(&id)["stage"], "unassigned");
    assert_eq!(sandbox.json(&["inbox", "--as", "lead"])[0]["kind"], "stall");
    sandbox.ok(&["retry", &id]);
    assert_eq!(await_holder(&sandbox, &id, "four")["lost_by"].as_array().unwrap().len(), 3);
    assert_eq!(items(&sandbox), [] as [Value; 0]);
}

#[test]
fn a_report_is_not_lost_with_its_member_and_only_its_rework_moves() {
    let sandbox = Sandbox::new();
    let [mut ada, mut bob] = pool_of(&sandbox, ["ada", "bob"]);
    let id = sandbox.ok(&["send", "crew", "the task", "--review", "lead"]);
    eventually("ada may fetch it", || (sandbox.status(&id)["withheld"] == false).then_some(()));
    take(&mut ada, &id);
    ada.call("courier_return_result", json!({"message_id": id, "body": "Done."}));
    ada.hook("SessionEnd", json!({}));
    let review = text(&next_task(&sandbox, "lead")["id"]);
    assert_contains(&sandbox.refused(&["pool", "release", &id]), &["at a gate"]);
    sandbox.ok(&["reject", &review, "Not yet.", "--as", "lead"]);
    eventually("bob may fetch it", || {
        (await_holder(&sandbox, &id, "bob")["withheld"] == false).then_some(())
    });
    assert_contains(&bob.hook("UserPromptSubmit", json!({})), &["round 1 of 3", "Not yet."]);
    bob.call("courier_return_result", json!({"message_id": id, "body": "Done."}));
    assert_eq!(sandbox.status(&id)["rounds"][1]["number"], 2);
}

#[test]
fn max_tokens_pauses_a_plan_until_it_is_raised_and_names_what_it_cannot_count() {
    let sandbox = Sandbox::new();
    let [mut ada] = pool_of(&sandbox, ["ada"]);
    let tasks = "a>lead b>crew<a c>lead<b";
    start(&sandbox, "max_tokens = 100", tasks);
    work(&sandbox, "lead", &[]);
    let id = text(
        &await_plan(&sandbox, "running", "a:done b:running c:waiting")["tasks"]["items"][1]["message_id"],
    );
    take(&mut ada, &id);
    // A transcript's time has whole seconds here, and must not lie before the delivery.
    let delivered = sandbox.status(&id)["delivered_at"].as_f64().unwrap();
    until("the next second", || Timestamp::now().0 > delivered.ceil());
    ada.add_to_transcript(json!({"type": "assistant", "message": {"id": "m", "usage": {"input_tokens": 140, "output_tokens": 10}}}));
    assert_eq!(sandbox.run(&["plan", "status", "job", "--wait"]).code, Some(3));
    ada.call("courier_return_result", json!({"message_id": id, "body": "Done."}));
    let plan = await_plan(&sandbox, "paused", "a:done b:done c:queued");
    assert_eq!((&plan["tokens"], &plan["uncounted"]), (&json!(150), &json!(["shell"])));
    assert_contains(&text(&await_only_item(&sandbox, "limited")["detail"]), &["150 tokens"]);
    assert_contains(&sandbox.refused(&["plan", "resume", "job"]), &["Raise that"]);
    assert_eq!(sandbox.json(&["report"])["plans"]["items"][0]["tokens"], 150);
    start(&sandbox, "max_tokens = 1_000", tasks);
    assert_eq!(work(&sandbox, "lead", &[]), "c");
}

#[test]
fn an_idle_agents_relay_brings_back_a_killed_worker_for_a_pools_sake() {
    let sandbox = crew(&["ada"]);
    sandbox.send("crew", "one");
    let mut relay = Mcp::both(&sandbox, "claude");
    relay.tools();
    for _ in 0..2 {
        let killed = sandbox.worker_pid().unwrap();
        kill(killed, "KILL");
        until("another worker runs", || sandbox.worker_pid().is_some_and(|pid| pid != killed));
    }
}

#[test]
fn members_that_all_wait_for_their_own_pool_need_the_operator() {
    let sandbox = Sandbox::new();
    let [mut ada] = pool_of(&sandbox, ["ada"]);
    let id = send(&sandbox);
    await_holder(&sandbox, &id, "ada");
    take(&mut ada, &id);
    ada.call("courier_send_message", json!({"alias": "crew", "body": "a part of it"}));
    ada.hook("Stop", json!({}));
    assert_contains(
        &text(&await_only_item(&sandbox, "gone")["detail"]),
        &["itself waits for a pool"],
    );
}

#[test]
fn from_its_shell_an_agent_steers_only_its_own_plan_and_lifts_no_pause() {
    let sandbox = crew(&["bob"]);
    let mut agent = Agent::open_in(&sandbox, "claude", "ada", "");
    let mut typed = |words: &str| {
        agent.begin(&format!("\"$0\" {words}"));
        agent.outcome()
    };
    start(&sandbox, "", "a>crew");
    let id = text(&next_task(&sandbox, "bob")["id"]);
    sandbox.ok(&["plan", "pause", "job"]);
    for words in ["plan resume job", "plan cancel job", &format!("pool release {id}")] {
        assert_contains(&typed(words), &["is for the person"]);
    }
    sandbox.write("own.toml", sandbox.read("plan.toml").replace("job", "own"));
    assert_contains(&typed("plan start own.toml"), &["own is running"]);
    assert_contains(&typed("plan cancel own"), &["own is cancelled"]);
}
