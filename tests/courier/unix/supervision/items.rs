//! The list of what needs a person, and the commands that take an item off it.

use serde_json::{Value, json};

use super::{Agent, IMPATIENT, await_items, await_notices, await_only_item, office, office_with};
use crate::support::{Staffed, assert_contains, kill, text, until};

#[test]
fn two_prompts_and_a_limit_are_three_items_and_each_sender_is_told_once() {
    let sandbox = office_with(IMPATIENT);
    let mut agents = ["ada", "bob", "cyd"].map(|name| Agent::open(&sandbox, "claude", name));
    let mut tasks = Vec::new();
    for (agent, event) in
        agents.iter_mut().zip(["PermissionRequest", "PermissionRequest", "StopFailure"])
    {
        tasks.push(agent.take_a_task());
        assert_eq!(agent.hook(event, json!({"error": "rate_limit"})), "");
    }
    let items = await_items(&sandbox, &["approval", "approval", "limited"]);
    assert!(items.iter().map(|item| &item["alias"]).eq(["ada", "bob", "cyd"]));
    let mut told: Vec<_> = await_notices(&sandbox, 3).into_iter().map(|(task, _)| task).collect();
    assert_contains(&sandbox.run(&["wait", &tasks[0], "--timeout=0.1"]).stderr, &["permission"]);

    // A second dialog in the same task is a new item, and no news to the sender.
    agents[0].hook("PostToolUse", json!({}));
    await_items(&sandbox, &["approval", "limited"]);
    agents[0].hook("PermissionRequest", json!({}));
    assert_ne!(
        await_items(&sandbox, &["approval", "approval", "limited"])[1]["id"],
        items[0]["id"]
    );
    told.sort();
    tasks.sort();
    assert_eq!(told, tasks);
}

#[test]
fn a_death_with_six_tasks_is_one_item_and_one_with_none_is_none() {
    let sandbox = office();
    let [mut ada, mut bob] = ["ada", "bob"].map(|name| Agent::open(&sandbox, "claude", name));
    let first = ada.take_a_task();
    (0..5).for_each(|_| drop(sandbox.send("ada", "more")));
    [&mut ada, &mut bob].into_iter().for_each(Agent::kill);
    bob.await_state("gone", "host_ended");
    let item = await_only_item(&sandbox, "gone");
    assert_eq!((&item["alias"], &item["message_id"]), (&json!("ada"), &json!(first)));
    assert_contains(&text(&item["detail"]), &["6 tasks are open"]);
    sandbox.ok(&["dismiss", &text(&item["id"])]);
    await_items(&sandbox, &[]);
    assert_eq!(sandbox.status(&first)["state"], "acknowledged");
    sandbox.send("ada", "a later task");
    assert_contains(&text(&await_only_item(&sandbox, "gone")["detail"]), &["7 tasks"]);
}

#[test]
fn a_hold_that_only_a_person_can_lift_becomes_an_item_when_it_lasts() {
    let sandbox = office_with(IMPATIENT);
    let mut ada = Agent::open(&sandbox, "gemini", "ada");
    let task = sandbox.ok(&["send", "ada", "the task", "--as", "lead"]);
    assert_contains(&text(&await_only_item(&sandbox, "held")["detail"]), &["at its next prompt"]);
    assert_contains(&await_notices(&sandbox, 1)[0].1, &[&task, "no_route"]);
    assert_contains(&ada.hook("BeforeAgent", json!({})), &["the task"]);
    await_items(&sandbox, &[]);
}

#[test]
fn a_sender_that_has_not_read_of_a_limit_is_told_of_the_next_and_of_a_death() {
    let sandbox = office_with(IMPATIENT);
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    ada.take_a_task();
    for event in ["StopFailure", "UserPromptSubmit", "StopFailure"] {
        ada.hook(event, json!({"error": "rate_limit"}));
    }
    assert_contains(&await_notices(&sandbox, 1)[0].1, &["usage limit"]);
    ada.hook("PostToolUseFailure", json!({"is_interrupt": true}));
    assert_contains(&await_notices(&sandbox, 1)[0].1, &["interrupted"]);
    ada.kill();
    assert_contains(&await_notices(&sandbox, 1)[0].1, &["has ended"]);
}

#[test]
fn a_question_to_the_operator_is_one_item_and_one_command_answers_it() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    ada.take_a_task();
    let asked =
        ada.call("courier_send_message", json!({"alias": "operator", "body": "Which port?"}));
    let item = await_only_item(&sandbox, "question");
    assert_eq!((&item["alias"], &item["detail"]), (&json!("ada"), &json!("Which port?")));
    let id = text(&item["id"]);
    assert_contains(&sandbox.refused(&["dismiss", &id]), &["would wait for ever"]);

    ada.begin(&format!("\"$0\" answer {id} 80"));
    assert_contains(&ada.outcome(), &["is for the person"]);
    sandbox.ok(&["answer", &id, "8080"]);
    assert_eq!(sandbox.ok(&["wait", &text(&asked["id"])]), "8080");
    assert_contains(&ada.call("courier_receive_messages", json!({})).to_string(), &["8080"]);
    assert_contains(&sandbox.refused(&["answer", &id, "again"]), &["no longer"]);
}

#[test]
fn a_failed_task_needs_the_person_until_it_is_dismissed() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    let mut following = sandbox.spawn(&["attention", "--follow", "--json"]);
    let task = ada.take_a_task();
    ada.call(
        "courier_return_result",
        json!({"message_id": task, "body": "No disk.", "result_kind": "failed"}),
    );
    ada.hook("Stop", json!({}));
    assert_contains(&text(&await_only_item(&sandbox, "failed")["detail"]), &["No disk."]);
    assert_eq!(serde_json::from_str::<Value>(&following.line()).unwrap()["message_id"], task);
    following.child.kill().unwrap();

    assert_contains(&sandbox.refused(&["dismiss", &task, "att_00000000"]), &["att_00000000"]);
    await_only_item(&sandbox, "failed");
    sandbox.ok(&["dismiss", &task]);
    await_items(&sandbox, &[]);
    assert_eq!(sandbox.status(&task)["state"], "failed");
}

#[test]
fn a_wait_follows_a_resend_when_told_to() {
    let sandbox = office();
    let [mut ada, bob] = ["ada", "bob"].map(|name| Agent::open(&sandbox, "claude", name));
    let task = ada.take_a_task();
    let waiting = sandbox.spawn(&["wait", &task, "--follow"]);
    let copy = sandbox.ok(&["resend", &task, "--to", "bob"]);
    bob.call("courier_receive_messages", json!({}));
    bob.call("courier_acknowledge_message", json!({"message_id": copy}));
    bob.call("courier_return_result", json!({"message_id": copy, "body": "From Bob."}));
    let followed = waiting.finish();
    assert_eq!((followed.code, followed.stdout.trim()), (Some(0), "From Bob."));
    assert_ne!(sandbox.run(&["wait", &task]).code, Some(0));
}

#[test]
fn a_resumed_agent_has_its_session_and_its_arguments_and_is_woken_for_its_task() {
    let team = Staffed::new();
    let agent = team.start("ada", &["--model", "m1"]);
    let task = team.send("ada", "the task");
    team.await_job(&task, "state", "submitted");
    let session = team.status(&task)["session_id"].clone();
    let mut relay = crate::support::Mcp::both(&team, "gemini");
    relay.call("courier_receive_messages", json!({"caller_session_id": session}));
    relay.call(
        "courier_acknowledge_message",
        json!({"caller_session_id": session, "message_id": task}),
    );
    assert_contains(&team.refused(&["resume", "ada"]), &["ada"]);

    kill(agent["process"]["pid"].as_u64().unwrap(), "KILL");
    until("it has failed", || team.json(&["agents"])[0]["state"] == "failed");
    assert_eq!(await_only_item(&team, "gone")["command"], "courier resume ada");
    assert_eq!(team.ok(&["resume", "--all"]), "ada");
    assert_contains(
        &team.read("arguments"),
        &["--model=m1", &format!("--resume={}", text(&session))],
    );
    until("it is woken", || team.prompts().len() == 2);
    let mail = relay.call("courier_receive_messages", json!({"caller_session_id": session}));
    assert_contains(&mail.to_string(), &["reminder", &task]);
    await_items(&team, &[]);
}
