//! Cancelling, deadlines, dependencies and resending.

use serde_json::json;

use super::{Team, notice, notices};
use crate::support::{Mcp, Sandbox, assert_contains, text};

#[test]
fn a_cancelled_task_is_never_offered_and_the_answer_says_how_far_it_had_got() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let (seen, done) = (lead.send("coder", "migrate"), lead.send("coder", "lint"));
    coder.fetch();
    coder.finish(&done, "clean");
    let (unseen, later) = (lead.send("coder", "deploy"), lead.send("coder", "later"));
    assert_contains(
        &coder.refused("cancel_message", json!({"message_id": seen})),
        &["Only its sender"],
    );
    let outcomes = [&unseen, &seen, &done].map(|id| lead.call("cancel_message", json!({"message_id": id, "reason": "plans changed"}))["outcome"].take());
    assert_eq!(outcomes, ["never_seen", "seen", "already_finished"]);
    assert_eq!(
        [&unseen, &seen, &done].map(|id| team.state(id)),
        ["cancelled", "cancelled", "completed"]
    );
    let mail = coder.fetch();
    assert_eq!(notices(&mail[..1]), [notice("cancellation", &seen)]);
    assert!(!text(&mail[0]["body"]).contains("plans changed"), "a hook would say it as its own");
    assert_contains(&text(&team.sandbox.status(&seen)["end_reason"]), &["plans changed"]);
    assert_eq!((mail.len(), &mail[1]["id"]), (2, &json!(later)));
    assert_contains(
        &coder.refused("return_result", json!({"message_id": unseen, "body": "guess"})),
        &["already cancelled"],
    );
    assert_eq!(notices(&lead.fetch()), [notice("result", &done)]);
}

#[test]
fn the_operators_cancel_tells_the_sender_and_ends_a_wait() {
    let team = Team::new("");
    let [mut lead, _coder] = team.agents(["lead", "coder"]);
    let id = lead.send("coder", "task");
    let waiting = team.sandbox.spawn(&["wait", &id]);
    assert_contains(&team.sandbox.ok(&["cancel", &id]), &["never saw it"]);
    assert_eq!(waiting.finish().code, Some(1));
    lead.await_wake(1);
    assert_eq!(lead.fetch()[0]["about_state"], "cancelled");
}

#[test]
fn a_deadline_expires_a_task_and_a_late_result_is_kept() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let id = lead.send_with(json!({"alias": "coder", "body": "task", "deadline": 4}));
    coder.take(&id);
    team.sandbox.await_state(&id, "expired");
    lead.await_wake(1);
    assert_eq!(lead.fetch()[0]["about_state"], "expired");
    assert_contains(&text(&coder.finish(&id, "at last")["note"]), &["marked late"]);
    let status = team.sandbox.status(&id);
    assert_eq!(
        json!([status["state"], status["late"], status["result"]]),
        json!(["expired", true, "at last"])
    );
    assert_eq!(lead.fetch()[0]["body"], "at last");
    assert_contains(
        &team.sandbox.refused(&["send", "coder", "task", "--deadline", "1000000001"]),
        &["already passed"],
    );
}

#[test]
fn a_deadline_that_passes_while_no_worker_runs_still_counts() {
    let team = Team::new("");
    team.sandbox.ok(&["join", "script"]);
    let id = team.sandbox.ok(&["send", "script", "task", "--deadline", "1"]);
    team.sandbox.kill_worker();
    let run = team.sandbox.run(&["wait", &id]);
    assert_eq!(run.code, Some(1));
    assert_contains(&run.stderr, &["expired"]);
}

#[test]
fn a_task_waits_for_those_before_it_and_gets_their_results() {
    let team = Team::new("");
    let [mut lead, mut coder, mut tester] = team.agents(["lead", "coder", "tester"]);
    let earlier = [lead.send("coder", "one"), lead.send("coder", "two")];
    let id = lead.send_with(json!({"alias": "tester", "body": "test both", "after": earlier}));
    coder.fetch();
    coder.finish(&earlier[0], "first");
    assert_eq!(team.sandbox.job(&id)["reason"], "dependency");
    assert!(tester.fetch().is_empty() && tester.hook("UserPromptSubmit").stdout.is_empty());
    assert_contains(&team.sandbox.refused(&["retry", &id, "--force"]), &["tasks before it"]);
    tester.assert_woken(0);
    coder.finish(&earlier[1], "second");
    tester.await_wake(1);
    let inputs = tester.fetch()[0]["inputs"].take();
    assert_eq!([&inputs[0]["result"], &inputs[1]["result"]], ["first", "second"]);
}

#[test]
fn a_failure_fails_the_whole_chain_after_it_visibly() {
    let team = Team::new("");
    let [mut lead, mut coder, mut tester] = team.agents(["lead", "coder", "tester"]);
    let build = lead.send("coder", "build");
    let test = lead.send_with(json!({"alias": "tester", "body": "test", "after": [build]}));
    let ship = lead.send_with(json!({"alias": "tester", "body": "ship", "after": [test]}));
    coder.fetch();
    coder.call(
        "return_result",
        json!({"message_id": build, "body": "broken", "result_kind": "failed"}),
    );
    for (id, cause) in [(&test, &build), (&ship, &test)] {
        assert_eq!(team.state(id), "failed");
        assert_contains(&team.sandbox.ok(&["status", id]), &["never started", cause]);
    }
    assert_eq!(lead.fetch().len(), 3);
    assert!(tester.fetch().is_empty());
    tester.assert_woken(0);
}

#[test]
fn a_resent_task_supersedes_the_old_and_the_first_receiver_cannot_undo_its_result() {
    let team = Team::new("");
    let [mut lead, mut first, mut second] = team.agents(["lead", "first", "second"]);
    let old = lead.send("first", "task");
    let follower = lead.send_with(json!({"alias": "second", "body": "then this", "after": [old]}));
    first.take(&old);
    assert_contains(&team.sandbox.refused(&["resend", &old]), &["already has"]);
    let new =
        text(&lead.call("resend_message", json!({"message_id": old, "alias": "second"}))["id"]);
    assert_contains(
        &team.sandbox.refused(&["resend", &old, "--to", "second"]),
        &["already superseded"],
    );
    assert_eq!(second.fetch()[0]["body"], "task");
    second.finish(&new, "by the second");
    assert_contains(&text(&first.finish(&old, "by the first")["note"]), &["superseded", &new]);
    assert_eq!([team.state(&old), team.state(&new)], ["cancelled", "completed"]);
    assert_eq!(notices(&lead.fetch()), [notice("result", &new)]);
    let next = second.fetch().remove(0);
    assert_eq!([&next["id"], &next["inputs"][0]["result"]], [&follower, "by the second"]);
}

#[test]
fn a_sender_hears_of_the_operators_resend_and_a_notices_id_stands_for_its_task() {
    let team = Team::new("");
    let [mut lead, _first, mut second] = team.agents(["lead", "first", "second"]);
    let old = lead.send("first", "task");
    let new = text(&team.sandbox.json(&["resend", &old, "--to", "second"])["id"]);
    second.fetch();
    second.finish(&new, "done");
    let mail = lead.fetch();
    assert_eq!(notices(&mail), [notice("recap", &old), notice("result", &new)]);
    assert_contains(&text(&mail[0]["body"]), &[&new]);
    assert_contains(
        &team.sandbox.refused(&["cancel", &text(&mail[1]["id"])]),
        &["is a notice", &new],
    );
    lead.send_with(json!({"alias": "second", "body": "next", "after": [mail[1]["id"]]}));
    assert_eq!(second.fetch()[0]["inputs"][0]["result"], "done");
}

#[test]
fn cancelling_a_long_chain_fails_all_of_it_and_the_worker_goes_on() {
    const LENGTH: u64 = 1_000;
    let sandbox = Sandbox::joined();
    let mut mcp = Mcp::both(&sandbox, "shell");
    let head = sandbox.send("eng", "first");
    (1..LENGTH).fold(head.clone(), |last, _| {
        let task = json!({"alias": "eng", "body": "next", "after": [last]});
        text(&mcp.call("courier_send_message", task)["id"])
    });
    sandbox.ok(&["cancel", &head]);
    assert_eq!(sandbox.json(&["status"])["counts"]["failed"], LENGTH - 1);
    assert_eq!(sandbox.json(&["list", "--open"])["total"], 0);
    sandbox.send("eng", "after all that");
}
