//! Replies and notes.

use serde_json::json;

use super::{Team, notice, notices};
use crate::support::{assert_contains, text, until};

#[test]
fn a_question_reaches_a_sender_that_has_no_alias_and_makes_a_thread() {
    let team = Team::new("");
    let [mut lead, mut coder, mut stranger] = team.agents(["lead", "coder", "stranger"]);
    team.sandbox.ok(&["unbind", "lead"]);
    let task = lead.send("coder", "task");
    coder.take(&task);
    let question = coder.send_with(json!({"reply_to": task, "body": "Which branch?"}));
    lead.await_wake(1);
    let asked = &lead.fetch()[0];
    assert_eq!(
        [&asked["id"], &asked["reply_to"], &asked["thread"]],
        [&question, &task, &task].map(String::as_str)
    );
    assert_eq!(coder.hook("Stop").code, Some(0), "it may rest until it has the answer");
    lead.finish(&question, "main");
    assert_eq!(notices(&coder.fetch()[..1]), [notice("result", &question)]);
    assert_eq!(team.sandbox.json(&["list", "--thread", &question])["total"], 2);
    assert_contains(&team.sandbox.ok(&["status", &task]), &["Thread", "Which branch?"]);
    assert_contains(
        &stranger.refused("send_message", json!({"reply_to": task, "body": "me too"})),
        &["neither party"],
    );
}

#[test]
fn a_question_ends_the_senders_wait() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let task = lead.send("coder", "task");
    coder.take(&task);
    team.settle();
    let look_ups = team.kimi.state().look_ups;
    let wait = lead.mcp.begin_call("courier_wait_for_receipt", json!({"message_id": task}));
    until("the wait has asked the host", || team.kimi.state().look_ups > look_ups);
    coder.send_with(json!({"reply_to": task, "body": "Which branch?"}));
    assert_eq!(lead.mcp.value(wait)["wait_reason"], "mail_waiting");
}

#[test]
fn a_note_ends_with_its_ack_and_tells_its_sender_nothing() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let note = lead.send_with(json!({"alias": "coder", "kind": "note", "body": "main is green"}));
    coder.fetch();
    assert_eq!(coder.hook("Stop").code, Some(0));
    coder.call("acknowledge_message", json!({"message_id": note}));
    assert_eq!(team.state(&note), "completed");
    assert!(lead.fetch().is_empty());
    lead.assert_woken(0);
}

#[test]
fn scripts_reply_report_and_fan_out_from_the_command_line() {
    let team = Team::new("");
    let sandbox = &team.sandbox;
    ["boss", "one", "two"].iter().for_each(|name| drop(sandbox.ok(&["join", name])));
    let ids = sandbox.send("one,two", "task");
    assert_eq!(ids.lines().count(), 2);
    let task = sandbox.ok(&["send", "one", "another", "--as", "boss"]);
    sandbox.ok(&["inbox", "--as", "one"]);
    sandbox.ok(&["progress", &task, "half way", "--as", "one"]);
    assert_contains(&sandbox.ok(&["status", &task]), &["acknowledged", "half way"]);
    let note = sandbox.ok(&["send", "--reply-to", &task, "nearly there", "--note", "--as", "one"]);
    sandbox.ok(&["reply", &task, "done", "--as", "one"]);
    let mail = sandbox.json(&["inbox", "--as", "boss"]);
    assert_eq!([text(&mail[0]["body"]), text(&mail[1]["id"])], ["done", &note]);
}

#[test]
fn a_question_to_the_operator_shows_in_its_wait_and_needs_attention_until_answered() {
    let team = Team::new("");
    let ([mut coder], sandbox) = (team.agents(["coder"]), &team.sandbox);
    let task = sandbox.send("coder", "task");
    coder.take(&task);
    let waiting = sandbox.spawn(&["wait", &task]);
    let question = coder.send_with(json!({"reply_to": task, "body": "Which branch?"}));
    assert_contains(&waiting.error_line(), &["courier answer"]);
    assert_eq!(sandbox.await_job(&question, "reason", "for_operator")["release"], "operator");
    assert_contains(&sandbox.ok(&["inbox", "--as", "operator"]), &["Which branch?"]);
    sandbox.ok(&["reply", &question, "main", "--as", "operator"]);
    sandbox.ok(&["status", "--check"]);
    assert_eq!(coder.fetch()[0]["body"], "main");
}
