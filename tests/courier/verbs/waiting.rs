use std::fs;

use serde_json::{Value, json};

use super::{about, send};
use crate::support::{Mcp, Running, Sandbox, assert_contains, until};

const WAIT: &str = "courier_wait_for_receipt";

fn finish(sandbox: &Sandbox, id: &str, result: &str) {
    sandbox.ok(&["inbox", "--as", "eng"]);
    sandbox.ok(&["reply", id, result, "--as", "eng"]);
}

/// `lead` sends a task, whose receiver asks a question. Returns the task's id.
fn task_with_question(sandbox: &Sandbox, lead: &mut Mcp) -> String {
    let id = send(lead, "eng");
    sandbox.ok(&["inbox", "--as", "eng"]);
    sandbox.ok(&["send", "--reply-to", &id, "which branch?", "--as", "eng"]);
    id
}

fn reason_of_short_wait(lead: &mut Mcp, id: &str) -> Value {
    lead.call(WAIT, json!({"message_id": id, "timeout": 0.2}))["wait_reason"].take()
}

#[test]
fn a_question_that_came_before_the_wait_ends_it_until_it_is_fetched() {
    let sandbox = Sandbox::joined();
    let mut lead = Mcp::codex(&sandbox, "lead");
    let id = task_with_question(&sandbox, &mut lead);
    assert_eq!(reason_of_short_wait(&mut lead, &id), "mail_waiting");
    assert_eq!(lead.call(WAIT, json!({"message_ids": [id]}))["wait_reason"], "mail_waiting");
    lead.call("courier_receive_messages", json!({}));
    assert_eq!(reason_of_short_wait(&mut lead, &id), "timeout");
}

#[test]
fn a_note_that_is_left_unfetched_ends_only_one_wait() {
    let sandbox = Sandbox::joined();
    let mut lead = Mcp::codex(&sandbox, "lead");
    let id = send(&mut lead, "eng");
    sandbox.ok(&["send", "--reply-to", &id, "--note", "starting", "--as", "eng"]);
    assert_eq!(reason_of_short_wait(&mut lead, &id), "mail_waiting");
    assert_eq!(reason_of_short_wait(&mut lead, &id), "timeout");
}

#[test]
fn a_controller_which_cannot_fetch_is_told_of_its_mail_once() {
    let sandbox = Sandbox::joined();
    let mut lead = Mcp::start(&sandbox, &["--harness", "codex", "--role", "controller"]);
    lead.meta = json!({"threadId": "lead"});
    let id = task_with_question(&sandbox, &mut lead);
    assert_eq!(reason_of_short_wait(&mut lead, &id), "mail_waiting");
    assert_eq!(reason_of_short_wait(&mut lead, &id), "timeout");
}

#[test]
fn a_prune_between_two_results_spares_what_a_command_waits_for() {
    let sandbox = Sandbox::joined();
    let [first, second, unwanted] = ["one", "two", "three"].map(|body| sandbox.send("eng", body));
    let waiting = sandbox.spawn(&["wait", &first, &second]);
    // It reports that nobody listens, and so has begun to wait.
    waiting.error_line();
    finish(&sandbox, &first, "first result");
    finish(&sandbox, &unwanted, "third result");
    assert_eq!(sandbox.json(&["prune", "--older-than", "0"])["messages"], 1);
    finish(&sandbox, &second, "second result");
    let run = waiting.finish();
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_contains(&run.stdout, &["first result", "second result"]);
    until("both can be pruned", || {
        sandbox.ok(&["prune", "--older-than", "0"]);
        sandbox.message_count() == 0
    });
}

#[test]
fn a_prune_between_two_results_spares_what_a_tool_waits_for() {
    let sandbox = Sandbox::joined();
    let [first, second] = ["one", "two"].map(|body| sandbox.send("eng", body));
    let mut client = Mcp::both(&sandbox, "shell");
    let wait = client.begin_call(WAIT, json!({"message_ids": [first, second], "timeout": 55}));
    // Calls begin in the order they came.
    client.call("courier_list_messages", json!({}));
    finish(&sandbox, &first, "first result");
    sandbox.ok(&["prune", "--older-than", "0"]);
    finish(&sandbox, &second, "second result");
    assert_contains(&client.value(wait).to_string(), &["first result", "second result"]);
}

#[test]
fn a_result_whose_reply_never_reached_the_host_stays_unread() {
    for tool in [WAIT, "courier_get_message_status"] {
        let sandbox = Sandbox::joined();
        let mut lead = Mcp::codex(&sandbox, "lead");
        let [lost, read] = [(); 2].map(|()| send(&mut lead, "eng"));
        finish(&sandbox, &lost, "done");
        finish(&sandbox, &read, "done");

        let trigger = sandbox.write("faults/call_answered", "");
        let mut command = sandbox.command(&["mcp", "--harness", "codex"]);
        let mut doomed =
            Mcp::over(Running::start(command.env("COURIER_FAULTS", trigger.parent().unwrap())));
        doomed.meta = lead.meta.clone();
        doomed.begin_call(tool, about(&lost));
        assert_eq!(doomed.relay.finish().stdout, "");
        assert!(!fs::exists(trigger).unwrap());

        lead.call(tool, about(&read));
        let mail = lead.call("courier_receive_messages", json!({}));
        let unread: Vec<_> =
            mail.as_array().unwrap().iter().map(|notice| &notice["about"]).collect();
        assert_eq!(unread, [&json!(lost)], "{tool}");
    }
}
