//! What wakes a sender, and what does not.

use serde_json::json;

use super::{Team, notice, notices};
use crate::support::{Mcp, assert_contains, text, until};

#[test]
fn a_result_wakes_its_sender_once_and_an_ack_or_progress_wakes_nobody() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let sent = lead.call("send_message", json!({"alias": "coder", "body": "task"}));
    assert_eq!(sent["sender_can_be_woken"], true);
    let id = text(&sent["id"]);
    coder.take(&id);
    coder.call("report_progress", json!({"message_id": id, "body": "half way"}));
    assert_eq!(team.sandbox.status(&id)["progress"], "half way");
    lead.assert_woken(0);
    coder.finish(&id, "secret result");
    let wake = lead.await_wake(1);
    assert!(wake.contains(&id) && !wake.contains("secret result"), "{wake}");
    let mail = lead.fetch();
    assert_eq!(notices(&mail), [notice("result", &id)]);
    assert_eq!(mail[0]["body"], "secret result");
    assert!(lead.fetch().is_empty());
    lead.assert_woken(1);
    assert_eq!(team.sandbox.message_count(), 1);
}

#[test]
fn a_sender_with_no_route_is_told_to_wait() {
    let team = Team::new("");
    team.agents(["coder"]);
    let sent = Mcp::both(&team.sandbox, "gemini")
        .call("courier_send_message", json!({"alias": "coder", "body": "task"}));
    assert_eq!(sent["sender_can_be_woken"], false);
    assert_contains(&text(&sent["next_step"]), &["courier_wait_for_receipt"]);
}

#[test]
fn five_results_in_three_waves_all_reach_an_idle_sender() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let ids: Vec<_> = (0..5).map(|number| lead.send("coder", &format!("task {number}"))).collect();
    coder.fetch();
    for (wave, number) in [&ids[..2], &ids[2..3], &ids[3..]].into_iter().zip(1..) {
        wave.iter().for_each(|id| drop(coder.finish(id, "done")));
        lead.await_wake(number);
        assert_eq!(
            notices(&lead.fetch()),
            wave.iter().map(|id| notice("result", id)).collect::<Vec<_>>()
        );
        lead.assert_woken(number);
    }
}

#[test]
fn a_sender_that_waits_or_has_read_the_result_is_not_woken() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let (awaited, read) = (lead.send("coder", "one"), lead.send("coder", "two"));
    coder.fetch();
    // A wait ends early once an idle receiver has had its task for a few seconds.
    team.kimi.set_session("coder", json!({"main_turn_active": true}));
    let look_ups = team.kimi.state().look_ups;
    let wait = lead.mcp.begin_call("courier_wait_for_receipt", json!({"message_id": awaited}));
    until("the wait has asked the host", || team.kimi.state().look_ups > look_ups);
    coder.finish(&awaited, "first");
    assert_eq!(lead.mcp.value(wait)["result"], "first");
    team.kimi.set_session("lead", json!({"main_turn_active": true}));
    coder.finish(&read, "second");
    until("its wake waits for the turn's end", || {
        team.sandbox.json(&["status"])["held"]["total"] == 1
    });
    assert_eq!(
        lead.mcp.call("courier_get_message_status", json!({"message_id": read}))["result"],
        "second"
    );
    assert_eq!(team.sandbox.json(&["status"])["held"]["total"], 0);
    assert!(lead.fetch().is_empty());
    lead.assert_woken(0);
}

#[test]
fn a_busy_sender_that_goes_idle_with_no_event_is_woken_once() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let id = lead.send("coder", "task");
    team.kimi.set_session("lead", json!({"main_turn_active": true}));
    coder.fetch();
    coder.call(
        "return_result",
        json!({"message_id": id, "body": "no luck", "result_kind": "failed"}),
    );
    until("the wake is held", || team.sandbox.json(&["status"])["held"]["total"] == 1);
    lead.assert_woken(0);
    team.kimi.set_session("lead", json!({}));
    lead.await_wake(1);
    assert_eq!(lead.fetch()[0]["about_state"], "failed");
    lead.assert_woken(1);
}

#[test]
fn mail_that_was_read_needs_no_wake_and_ten_more_share_one() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    team.kimi.set_session("coder", json!({"pending_interaction": "approval"}));
    coder.hook("Interrupt");
    let first = lead.send("coder", "first");
    team.sandbox.await_job(&first, "state", "held");
    coder.take(&first);
    assert_eq!(team.sandbox.job(&first)["state"], "cancelled");
    team.kimi.set_session("coder", json!({}));
    coder.hook("UserPromptSubmit");
    coder.assert_woken(0);
    (0..10).for_each(|number| drop(lead.send("coder", &format!("task {number}"))));
    coder.await_wake(1);
    assert_eq!(coder.fetch().len(), 10);
    coder.assert_woken(1);
}

#[test]
fn one_send_to_several_aliases_makes_a_message_each_and_a_wait_takes_any_or_all() {
    let team = Team::new("");
    let [mut lead, mut one, mut two] = team.agents(["lead", "one", "two"]);
    assert_contains(
        &lead.refused("send_message", json!({"aliases": ["one", "tow"], "body": "task"})),
        &["`tow` is not bound"],
    );
    assert_eq!(team.sandbox.message_count(), 0);
    let sent = lead.call("send_message", json!({"aliases": ["one", "two"], "body": "task"}));
    let ids = [0, 1].map(|index| text(&sent["messages"][index]["id"]));
    let mut wait = |any: bool| {
        lead.mcp
            .call("courier_wait_for_receipt", json!({"message_ids": ids, "any": any, "timeout": 0}))
    };
    two.fetch();
    two.finish(&ids[1], "second");
    assert_eq!(
        [wait(true)["wait_reason"].take(), wait(false)["wait_reason"].take()],
        ["receipt", "timeout"]
    );
    assert_contains(&team.sandbox.ok(&["wait", &ids[0], &ids[1], "--any"]), &["two", "second"]);
    assert_eq!(team.sandbox.run(&["wait", &ids[0], &ids[1], "--timeout", "0"]).code, Some(3));
    one.fetch();
    one.finish(&ids[0], "first");
    let all = wait(false);
    assert_eq!([&all["messages"][0]["result"], &all["messages"][1]["result"]], ["first", "second"]);
}

#[test]
fn the_full_tool_list_stays_under_eleven_kilobytes() {
    let team = Team::new("");
    let tools =
        Mcp::start(&team.sandbox, &["--harness", "claude", "--role", "both", "--no-legacy-names"])
            .tools();
    let bytes = json!({"tools": tools}).to_string().len();
    assert!(bytes < 11_000, "{bytes} bytes");
}

#[test]
fn another_readers_look_does_not_take_the_result_from_its_sender() {
    let team = Team::new("");
    let ([mut lead, mut coder], sandbox) = (team.agents(["lead", "coder"]), &team.sandbox);
    sandbox.ok(&["join", "script"]);
    let ids = [lead.send("coder", "one"), sandbox.ok(&["send", "coder", "two", "--as", "script"])];
    coder.fetch();
    for id in &ids {
        coder.finish(id, "done");
        coder.mcp.call("courier_get_message_status", json!({"message_id": id}));
        sandbox.ok(&["wait", id]);
    }
    assert_eq!(notices(&lead.fetch()), [notice("result", &ids[0])]);
    assert_eq!(sandbox.json(&["inbox", "--as", "script"])[0]["about"], ids[1]);
    let read = sandbox.ok(&["send", "coder", "three", "--as", "script"]);
    coder.fetch();
    coder.finish(&read, "done");
    sandbox.ok(&["wait", &read, "--as", "script"]);
    assert_eq!(sandbox.json(&["inbox", "--as", "script"]), json!([]));
}
