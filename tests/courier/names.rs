//! Sessions' two-word names.

use serde_json::json;

use crate::support::{Sandbox, assert_contains, text};

fn name_of(sandbox: &Sandbox, session: &str) -> String {
    let sessions = sandbox.json(&["sessions"]);
    let found = sessions["peers"].as_array().unwrap().iter().find(|it| it["session_id"] == session);
    text(&found.unwrap()["name"])
}

#[test]
fn a_name_serves_as_an_alias_and_never_moves() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "first"]);
    sandbox.ok(&["join", "second"]);
    let name = name_of(&sandbox, "first");
    let id = sandbox.send(&name, "task");
    assert_eq!(sandbox.json(&["inbox", "--as", &name])[0]["id"], id);
    assert_eq!(sandbox.json(&["list", "--to", &name])["total"], 1);
    let bind = ["bind", &name, "--harness", "shell", "--session", "second", "--replace"];
    for command in [&bind[..], &["unbind", &name], &["join", &name]] {
        assert_contains(&sandbox.refused(command), &["never moves"]);
    }
    sandbox.ok(&["join", "first"]);
    assert_eq!(name_of(&sandbox, "first"), name);
}

#[test]
fn a_name_comes_from_the_id_unless_it_is_taken() {
    let names = [0, 1].map(|_| {
        let sandbox = Sandbox::new();
        sandbox.ok(&["join", "first"]);
        name_of(&sandbox, "first")
    });
    assert_eq!(names[0], names[1]);

    let sandbox = Sandbox::new();
    sandbox.ok(&["join", &names[0]]);
    sandbox.ok(&["join", "first"]);
    let other = name_of(&sandbox, "first");
    assert!(other != names[0] && other.split('-').count() == 2, "{other}");
    assert_eq!(sandbox.status(&sandbox.send(&names[0], "task"))["session_id"], names[0]);
}

#[test]
fn bind_takes_a_name_and_needs_a_harness_only_for_an_id_that_two_have() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "first"]);
    for (alias, given) in [("by-name", name_of(&sandbox, "first").as_str()), ("by-start", "fir")] {
        assert_eq!(sandbox.json(&["bind", alias, "--session", given])["session_id"], "first");
    }
    sandbox.hook("kimi", "first", "SessionStart", serde_json::json!({}));
    assert_contains(&sandbox.refused(&["bind", "x", "--session", "first"]), &["--harness"]);
    assert_eq!(
        sandbox.json(&["bind", "x", "--harness", "kimi", "--session", "first"])["harness"],
        "kimi"
    );
    assert_contains(
        &sandbox.refused(&["bind", "y", "--session", "nobody"]),
        &["no session nobody"],
    );
}

#[test]
fn a_whole_name_wins_over_an_id_that_only_starts_with_it() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "first"]);
    let name = name_of(&sandbox, "first");
    for longer in ["2", "3"] {
        sandbox.ok(&["join", &format!("{name}-{longer}")]);
        assert_eq!(sandbox.json(&["bind", "x", "--session", &name])["session_id"], "first");
    }
}

#[test]
fn nothing_is_sent_or_moved_to_the_name_of_a_pruned_session_until_it_returns() {
    let sandbox = Sandbox::joined();
    sandbox.hook("kimi", "k1", "SessionStart", json!({}));
    let name = name_of(&sandbox, "k1");
    sandbox.hook("kimi", "k1", "SessionEnd", json!({}));
    assert_eq!(sandbox.json(&["prune", "--older-than", "0"])["sessions"], 1);
    let task = sandbox.send("eng", "task");
    for command in [&["send", &name, "task"][..], &["resend", &task, "--to", &name]] {
        assert_contains(&sandbox.refused(command), &[&name, "pruned"]);
    }
    assert_eq!(sandbox.message_count(), 1);
    sandbox.hook("kimi", "k1", "SessionStart", json!({}));
    sandbox.send(&name, "task");
}
