//! The morning after: the report, and the filters of `list`, `wait` and `cancel`.

use serde_json::json;

use super::{crew, next_task, start, work};
use crate::support::{Sandbox, assert_contains, text};

/// One task each is done, failed, cancelled and lost and then open; one question is open.
fn after_a_night() -> Sandbox {
    let sandbox = crew(&["ada"]);
    start(&sandbox, "", "a>crew b>crew c>crew<b");
    work(&sandbox, "ada", &[]);
    let failing = text(&next_task(&sandbox, "ada")["id"]);
    sandbox.ok(&["reply", &failing, "no | <b>[disk](x)\n\u{1b}[2J", "--failed", "--as", "ada"]);
    sandbox.ok(&["cancel", &sandbox.send("ada", "unwanted")]);
    let open = sandbox.send("crew", "A long job\nwith a second line");
    next_task(&sandbox, "ada");
    sandbox.ok(&["pool", "release", &open]);
    sandbox.ok(&["send", "operator", "Which disk?", "--as", "ada"]);
    sandbox
}

#[test]
fn the_report_says_what_was_done_has_failed_and_is_stuck_by_agent_and_by_plan() {
    let sandbox = after_a_night();
    let report = sandbox.json(&["report"]);
    let counts = |totals: &serde_json::Value| {
        json!(["done", "failed", "cancelled", "open", "lost", "tokens"].map(|name| &totals[name]))
    };
    assert_eq!(counts(&report["totals"]), json!([1, 1, 1, 2, 1, null]));
    assert_eq!(counts(&report["plans"]["items"][0]), json!([1, 1, 0, 0, 0, null]));
    assert_eq!(report["plans"]["items"][0]["steps"], json!({"done": 1, "failed": 1, "blocked": 1}));
    let ada = &report["agents"]["items"][0];
    assert_eq!(
        json!([ada["agent"], ada["done"], ada["failed"], ada["lost"]]),
        json!(["ada", 1, 1, 1])
    );
    assert!(ada["seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(
        (&report["stuck"]["total"], &report["stuck"]["items"][0]["detail"]),
        (&json!(1), &json!("Which disk?"))
    );
    assert_eq!(report["open"]["items"][0]["title"], "A long job");

    assert_eq!(
        counts(&sandbox.json(&["report", "--tag", "job"])["totals"]),
        json!([1, 1, 0, 0, 0, null])
    );
    let lately = sandbox.json(&["report", "--since", "0s"]);
    assert_eq!(
        json!([lately["done"]["total"], lately["open"]["total"], lately["plans"]["total"]]),
        json!([0, 2, 0])
    );
    let cut = sandbox.json(&["report", "--limit", "1"]);
    assert_eq!((&cut["open"]["truncated"], &cut["totals"]["open"]), (&json!(true), &json!(2)));
}

#[test]
fn an_agents_words_stay_text_in_the_report() {
    let sandbox = after_a_night();
    let (plain, markdown) = (sandbox.ok(&["report"]), sandbox.ok(&["report", "--markdown"]));
    assert_contains(
        &plain,
        &[
            "1 done, 1 failed, 1 cancelled, 2 open",
            "Failed (1)",
            "job/b",
            "no | <b>[disk](x)",
            "courier answer",
        ],
    );
    assert_contains(
        &markdown,
        &[
            "# Report at",
            "## Failed (1)\n\n| Id | Task | Who | Why |\n|---|---|---|---|",
            r"no \| \<b\>\[disk\](x)",
        ],
    );
    assert!(!plain.contains('\u{1b}') && !markdown.contains('\u{1b}'));
    assert_contains(&Sandbox::new().ok(&["report"]), &["0 done"]);
}

#[test]
fn list_takes_a_time_and_states() {
    let sandbox = after_a_night();
    let total = |flags: &str| {
        sandbox.json(&format!("list {flags}").split(' ').collect::<Vec<_>>())["total"].take()
    };
    assert_eq!(["--since 1h", "--since 0", "--since 2001-01-01T00:00:00Z"].map(total), [5, 0, 5]);
    assert_eq!(
        [
            "--state failed",
            "--state completed,cancelled",
            "--state queued --to operator",
            "--state failed --open"
        ]
        .map(total),
        [1, 2, 1, 0]
    );
    assert_contains(&sandbox.run(&["list", "--since", "yesterday"]).stderr, &["such as 90m"]);
}

#[test]
fn wait_and_cancel_take_a_tag() {
    let sandbox = crew(&["ada"]);
    let first = sandbox.ok(&["send", "crew", "one", "--tag", "night"]);
    let second = sandbox.ok(&["send", "crew", "two", "--tag", "night", "--after", &first]);
    let other = sandbox.send("ada", "untagged");
    assert_eq!(sandbox.run(&["wait", "--tag", "night", "--timeout", "0.2"]).code, Some(3));
    assert_contains(&sandbox.refused(&["wait", "--tag", "day"]), &["no task has the tag"]);
    let waiter = sandbox.spawn(&["wait", "--tag", "night"]);
    assert_eq!(sandbox.json(&["cancel", "--tag", "night", "--reason", "enough"])["total"], 2);
    assert_eq!(waiter.finish().code, Some(1));
    assert_eq!(
        [&first, &second, &other].map(|id| text(&sandbox.status(id)["state"])),
        ["cancelled", "cancelled", "queued"]
    );
}
