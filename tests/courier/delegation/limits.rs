//! Agents that talk in circles.

use serde_json::json;

use super::Team;
use crate::support::assert_contains;

#[test]
fn a_ring_of_three_is_held_at_the_hop_limit_until_the_operator_lets_it_through() {
    let team = Team::new("[policy]\nmax_hops = 4");
    let mut ring = team.agents(["a", "b", "c"]);
    let mut pass_on = |hop: usize| {
        ring[hop % 3].fetch();
        ring[hop % 3].send_with(
            json!({"alias": (["b", "c", "a"][hop % 3]), "kind": "note", "body": "thanks"}),
        )
    };
    let ids: Vec<_> = (0..5).map(&mut pass_on).collect();
    let held = &ids[4];
    assert_eq!(team.sandbox.job(held)["reason"], "hop_limit");
    assert_contains(&team.sandbox.ok(&["status"]), &["Needs you", "max_hops"]);
    let is_offered =
        |ring: &mut [super::Agent; 3]| ring[2].fetch().iter().any(|mail| mail["id"] == *held);
    ring[1].mcp.call("courier_dispatch_message", json!({"message_id": held}));
    assert_contains(
        &ring[1].refused("resend_message", json!({"message_id": held, "alias": "a"})),
        &["held at a limit"],
    );
    assert!(!is_offered(&mut ring), "an agent lifted the limit");
    team.sandbox.ok(&["retry", held]);
    assert!(is_offered(&mut ring));
}

#[test]
fn delegating_many_tasks_in_a_row_is_no_circle() {
    let team = Team::new("[policy]\nmax_hops = 2");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    for _ in 0..4 {
        let id = lead.send("coder", "task");
        coder.fetch();
        coder.finish(&id, "done");
        lead.fetch();
        assert_eq!(team.sandbox.status(&id)["hop"], 1);
    }
}

#[test]
fn a_session_is_not_woken_past_its_hourly_limit() {
    let team = Team::new("[policy]\nmax_wakes_per_hour = 2");
    let [mut coder] = team.agents(["coder"]);
    for number in 1..=2 {
        let id = team.sandbox.send("coder", "task");
        coder.await_wake(number);
        coder.take(&id);
    }
    let held = team.sandbox.send("coder", "one too many");
    assert_eq!(team.sandbox.await_job(&held, "reason", "wake_limit")["release"], "operator");
    assert!(!coder.hook("UserPromptSubmit").stdout.contains("one too many"));
    coder.assert_woken(2);
    team.sandbox.ok(&["retry", &held]);
    coder.await_wake(3);
}
