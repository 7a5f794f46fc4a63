//! Tasks that nobody is working on.

use serde_json::json;

use super::{Team, notice, notices};
use crate::support::{Mcp, assert_contains, text};

#[test]
fn a_receiver_that_stops_is_reminded_once_and_then_its_sender_is_told() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let id = lead.send("coder", "task");
    coder.take(&id);
    let reminder = coder.hook("Stop");
    assert_eq!(reminder.code, Some(2));
    assert_contains(&reminder.stderr, &[&id, "still open"]);
    lead.assert_woken(0);
    (0..3).for_each(|_| assert_eq!(coder.hook("Stop").code, Some(0)));
    lead.await_wake(1);
    assert_eq!(notices(&lead.fetch()), [notice("stall", &id)]);
    lead.assert_woken(1);
    assert_eq!(team.state(&id), "acknowledged");
    assert_eq!(team.sandbox.json(&["status"])["attention"]["items"][0]["id"], id);
    coder.finish(&id, "after all");
    assert_eq!(notices(&lead.fetch()), [notice("result", &id)]);
    team.sandbox.ok(&["status", "--check"]);
}

#[test]
fn the_sender_is_told_on_a_host_that_fires_no_second_stop() {
    let team = Team::new("[dispatch]\nstall_seconds = 0.2");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let id = lead.send("coder", "task");
    coder.take(&id);
    assert_eq!(coder.hook("Stop").code, Some(2));
    lead.await_wake(1);
    assert_eq!(notices(&lead.fetch()), [notice("stall", &id)]);
    assert_eq!(team.state(&id), "acknowledged");
}

#[test]
fn the_sender_is_told_when_its_receiver_quits() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let id = lead.send("coder", "task");
    coder.await_wake(1);
    coder.take(&id);
    coder.hook("SessionEnd");
    lead.await_wake(1);
    assert_contains(&text(&lead.fetch()[0]["body"]), &[&id, "session was closed"]);
    coder.assert_woken(1);
}

#[test]
fn open_tasks_are_restated_after_a_resume_and_after_a_compaction() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let id = lead.send("coder", "the long task");
    coder.take(&id);
    for event in ["SessionStart", "PostCompact"] {
        assert_eq!(coder.hook("UserPromptSubmit").stdout, "");
        coder.hook(event);
        assert_contains(&coder.hook("UserPromptSubmit").stdout, &[&id, "the long task"]);
    }
}

#[test]
fn a_cleared_conversation_passes_on_its_aliases_and_results_and_its_tasks_are_flagged() {
    let team = Team::new("");
    let ([mut coder], sandbox) = (team.agents(["coder"]), &team.sandbox);
    sandbox.open_session("claude", "old");
    let mut old = Mcp::both(sandbox, "claude");
    let arguments = json!({"alias": "coder", "body": "task", "caller_session_id": "old"});
    let awaited = text(&old.call("courier_send_message", arguments)["id"]);
    let owed = coder.send("old", "a task for the old one");
    old.call("courier_receive_messages", json!({"caller_session_id": "old"}));
    old.call(
        "courier_acknowledge_message",
        json!({"caller_session_id": "old", "message_id": owed}),
    );

    sandbox.hook("claude", "new", "SessionStart", json!({"source": "clear"}));

    let bindings = sandbox.json(&["sessions"])["bindings"].take();
    assert_eq!(json!([bindings[1]["session_id"], bindings[1]["revision"]]), json!(["new", 2]));
    assert_eq!(sandbox.status(&owed)["session_id"], "old");
    assert_contains(&text(&sandbox.job(&owed)["stalled"]), &["cleared"]);
    let prompt =
        || sandbox.hook("claude", "new", "UserPromptSubmit", json!({"prompt": "hi"})).stdout;
    assert_contains(&prompt(), &[&awaited, "The result will come here"]);
    coder.fetch();
    coder.finish(&awaited, "the answer");
    assert_contains(&prompt(), &["the answer"]);
}

#[test]
fn a_question_that_is_answered_in_the_chat_does_not_leave_both_agents_waiting() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let task = lead.send("coder", "task");
    coder.take(&task);
    let question = coder.send_with(json!({"reply_to": task, "body": "Which branch?"}));
    lead.take(&question);
    assert_contains(&lead.hook("Stop").stderr, &[&question, "still open"]);
}

#[test]
fn the_sender_is_told_of_an_interrupted_receiver_that_is_left_alone() {
    let team = Team::new("[dispatch]\nstall_seconds = 0.2");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let id = lead.send("coder", "task");
    coder.await_wake(1);
    coder.take(&id);
    coder.hook("Interrupt");
    lead.await_wake(1);
    assert_contains(&text(&lead.fetch()[0]["body"]), &[&id, "interrupted"]);
    coder.assert_woken(1);
}

#[test]
fn the_sender_is_told_when_a_task_with_no_wake_has_no_next_turn() {
    let team = Team::new("");
    let [mut lead, coder] = team.agents(["lead", "coder"]);
    let id = lead.send_with(json!({"alias": "coder", "body": "task", "dispatch": false}));
    coder.hook("SessionEnd");
    assert_eq!(notices(&lead.fetch()), [notice("stall", &id)]);
}

#[test]
fn a_stop_hook_points_to_a_message_once() {
    let team = Team::new("");
    team.sandbox.open_session("zcode", "z");
    let id = team.sandbox.send("z", "task");
    let stop = || team.sandbox.hook("zcode", "z", "Stop", json!({})).stdout;
    assert_contains(&stop(), &[&id]);
    assert!(!stop().contains(&id));
}

#[test]
fn an_answer_does_not_hide_that_the_receiver_has_gone() {
    let team = Team::new("");
    let [mut coder] = team.agents(["coder"]);
    let task = team.sandbox.send("coder", "task");
    coder.take(&task);
    let question = coder.send_with(json!({"reply_to": task, "body": "Which branch?"}));
    coder.hook("SessionEnd");
    team.sandbox.ok(&["inbox", "--as", "operator"]);
    team.sandbox.ok(&["reply", &question, "main", "--as", "operator"]);
    assert_eq!(team.sandbox.job(&task)["stalled"], "its receiver's session was closed");
    assert_eq!(team.sandbox.run(&["status", "--check"]).code, Some(1));
}

#[test]
fn a_task_stays_stalled_until_its_last_question_is_answered_whatever_else_happens() {
    let team = Team::new("");
    let [mut coder] = team.agents(["coder"]);
    let task = team.sandbox.send("coder", "task");
    coder.take(&task);
    let questions = ["Which branch?", "Which file?"]
        .map(|body| coder.send_with(json!({"reply_to": task, "body": body})));
    let note = coder.send_with(json!({"reply_to": task, "body": "Still here.", "kind": "note"}));
    coder.call("report_progress", json!({"message_id": task, "body": "reading"}));
    team.sandbox.ok(&["inbox", "--as", "operator"]);
    team.sandbox.ok(&["ack", &note, "--as", "operator"]);
    for question in &questions {
        assert_eq!(team.sandbox.job(&task)["stalled"], "its receiver has a question for you");
        team.sandbox.ok(&["reply", question, "that one", "--as", "operator"]);
    }
    assert_eq!(team.sandbox.job(&task)["stalled"], json!(null));
}

#[test]
fn the_operator_may_answer_a_question_with_a_message_in_its_thread() {
    let team = Team::new("");
    let [mut coder] = team.agents(["coder"]);
    let task = team.sandbox.send("coder", "task");
    coder.take(&task);
    let question = coder.send_with(json!({"reply_to": task, "body": "Which branch?"}));
    assert_eq!(team.sandbox.job(&task)["stalled"], "its receiver has a question for you");
    team.sandbox.ok(&["send", "--reply-to", &question, "--note", "main"]);
    assert_eq!(team.sandbox.job(&task)["stalled"], json!(null));
}
