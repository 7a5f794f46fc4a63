//! Notices that nobody will read.

use courier_core::fault;
use serde_json::Value;

use super::{Agent, Team};
use crate::support::{Running, assert_contains, eventually, text, until};

const DAY: u32 = 86_400;

fn held(team: &Team) -> Vec<Value> {
    team.sandbox.json(&["status"])["held"]["items"].as_array().unwrap().clone()
}

/// `lead` quits before its result comes. Returns the task, and the notice once it is held.
fn strand_a_result(team: &Team, lead: &mut Agent, coder: &mut Agent) -> (String, String) {
    let task = lead.send("coder", "task");
    coder.take(&task);
    lead.hook("SessionEnd");
    coder.finish(&task, "the result");
    (task, eventually("the notice is held", || held(team).first().map(|it| text(&it["id"]))))
}

#[test]
fn cancel_clears_a_held_notice_by_its_own_id_or_its_tasks_and_the_result_stays() {
    for names_the_task in [false, true] {
        let team = Team::new("");
        let [mut lead, mut coder] = team.agents(["lead", "coder"]);
        let (task, notice) = strand_a_result(&team, &mut lead, &mut coder);
        let refusal = coder.refused("cancel_message", serde_json::json!({"message_id": notice}));
        assert_contains(&refusal, &["only its recipient or the operator"]);
        if names_the_task {
            assert_contains(&team.sandbox.run(&["cancel", &task]).stdout, &["notice", "cleared"]);
        } else {
            team.sandbox.ok(&["cancel", &notice]);
        }
        assert_eq!(held(&team), Vec::<Value>::new());
        assert_eq!(team.sandbox.ok(&["wait", &task]), "the result");
    }
}

#[test]
fn a_cancel_that_comes_just_after_the_result_does_not_take_it_from_a_live_sender() {
    let team = Team::new("");
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    let task = lead.send("coder", "task");
    coder.take(&task);
    coder.finish(&task, "the result");
    assert_eq!(team.sandbox.run(&["cancel", &task]).code, Some(1));
    assert_eq!(lead.fetch()[0]["body"], "the result");
}

#[test]
fn a_session_that_has_gone_is_owed_no_word_to_stop() {
    let team = Team::new("");
    let [mut coder, _spare] = team.agents(["coder", "spare"]);
    let tasks = ["first", "second", "third"].map(|body| team.sandbox.send("coder", body));
    tasks.iter().for_each(|task| coder.take(task));
    team.sandbox.ok(&["cancel", &tasks[0]]);
    coder.hook("SessionEnd");
    assert_contains(&team.sandbox.ok(&["cancel", &tasks[1]]), &["That session has gone"]);
    team.sandbox.ok(&["resend", &tasks[2], "--to", "spare"]);
    team.settle();
    assert_eq!(held(&team), Vec::<Value>::new());
    coder.hook("SessionStart");
    assert_eq!(coder.fetch(), Vec::<Value>::new());
}

#[test]
fn an_agents_notice_expires_after_a_week_and_a_scripts_does_not() {
    let team = Team::new("");
    let sandbox = &team.sandbox;
    let [mut lead, mut coder] = team.agents(["lead", "coder"]);
    sandbox.ok(&["join", "script"]);
    let scripts_task = sandbox.ok(&["send", "coder", "task", "--as", "script"]);
    coder.take(&scripts_task);
    coder.finish(&scripts_task, "for the script");
    let (task, notice) = strand_a_result(&team, &mut lead, &mut coder);
    sandbox.ok(&["worker", "--stop"]);

    let clock = sandbox.write("faults/clock", (6 * DAY).to_string());
    let worker =
        Running::start(sandbox.command(&["worker"]).env(fault::VARIABLE, clock.parent().unwrap()));
    assert_contains(&worker.error_line(), &["Ctrl+C"]);
    // A deadline has the worker look at the time, which it otherwise does once an hour. It has
    // finished one look when it has made the next.
    let look_after = |seconds: u32| {
        sandbox.write(&clock, seconds.to_string());
        for _ in 0..2 {
            let id = sandbox.ok(&["send", "coder", "task", "--deadline", "1", "--no-dispatch"]);
            until("the deadline has passed", || team.state(&id) == "expired");
        }
    };
    look_after(8 * DAY);
    assert_eq!(team.state(&notice), "queued", "a jump of the clock alone drops nothing");
    look_after(8 * DAY + 2 * 3_600);
    assert_eq!(team.state(&notice), "expired");
    assert_eq!(held(&team), Vec::<Value>::new());
    assert_eq!(sandbox.ok(&["wait", &task]), "the result");
    assert_eq!(sandbox.json(&["inbox", "--as", "script"])[0]["body"], "for the script");
}
