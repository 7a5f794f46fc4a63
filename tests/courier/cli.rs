//! A script's whole round trip, and what the reading commands show of it.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, text, until};

fn finish(sandbox: &Sandbox, id: &str, more: &[&str]) {
    sandbox.ok(&["inbox", "--as", "eng"]);
    sandbox.ok(&[&["reply", id, "--as", "eng"], more].concat());
}

#[test]
fn a_task_goes_through_every_state_and_its_result_comes_back() {
    let sandbox = Sandbox::joined();
    let sender = sandbox.spawn(&["send", "eng", "  add 2 and 2 \n", "--wait"]);
    let mail = sandbox.json(&["inbox", "--as", "eng", "--wait"]);
    assert_eq!(mail[0]["body"], "  add 2 and 2 \n");
    let id = text(&mail[0]["id"]);
    assert_eq!(sandbox.status(&id)["delivered_at"], mail[0]["delivered_at"]);
    assert_eq!(sandbox.json(&["ack", &id[..12], "--as", "eng"])["waiting_for"], "agent result");
    sandbox.ok(&["reply", &id[4..12], "4", "--as", "eng"]);
    let sent = sender.finish();
    assert_eq!((sent.code, sent.stdout.as_str()), (Some(0), "4\n"));
    assert_contains(&sent.stderr, &[&id]);
    let events = sandbox.json(&["events"]);
    let steps: Vec<_> = events
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["message_id"] == id)
        .map(|event| text(&event["kind"]))
        .filter(|kind| !kind.starts_with("wake"))
        .collect();
    assert_eq!(steps, ["queued", "delivered", "acknowledged", "completed"]);
}

#[test]
fn a_waiting_inbox_is_the_route_of_a_script() {
    let sandbox = Sandbox::joined();
    let id = sandbox.send("eng", "task");
    assert_eq!(sandbox.await_job(&id, "reason", "no_listener")["release"], "automatic");
    sandbox.ok(&["inbox", "--as", "eng", "--wait"]);
    let job = sandbox.job(&id);
    assert_eq!((&job["state"], &job["route"]), (&json!("submitted"), &json!("shell_inbox")));
    sandbox.ok(&["ack", &id, "--as", "eng"]);
    assert_eq!(sandbox.run(&["inbox", "--as", "eng", "--wait", "--timeout", "0.1"]).code, Some(3));
}

#[test]
fn wait_has_an_exit_code_for_each_ending() {
    let sandbox = Sandbox::joined();
    let id = sandbox.send("eng", "task");
    sandbox.await_job(&id, "state", "held");
    let timed_out = sandbox.run(&["wait", &id, "--timeout", "0.1"]);
    assert_eq!((timed_out.code, timed_out.stdout.as_str()), (Some(3), ""));
    assert_contains(&timed_out.stderr, &["held", "inbox", "still queued"]);
    finish(&sandbox, &id, &["no disk", "--failed"]);
    let failed = sandbox.run(&["wait", &id, "--until", "acknowledged"]);
    assert_eq!((failed.code, failed.stdout.as_str()), (Some(1), "no disk\n"));
    assert_eq!(sandbox.run(&["status", "--check"]).code, Some(1));
    assert_eq!(sandbox.run(&["status", "--check", "--tag", "other"]).code, Some(0));
    assert_eq!(sandbox.run(&["wait"]).code, Some(2));
}

#[test]
fn a_receipt_needs_a_fetch_and_a_result_is_final() {
    let sandbox = Sandbox::joined();
    sandbox.ok(&["join", "other"]);
    let id = sandbox.send("eng", "task");
    assert_contains(&sandbox.refused(&["ack", &id, "--as", "eng"]), &["not been fetched"]);
    assert_contains(
        &sandbox.refused(&["reply", &id, "done", "--as", "eng"]),
        &["not been fetched"],
    );
    finish(&sandbox, &id, &["done"]);
    assert_contains(
        &sandbox.refused(&["reply", &id, "done", "--as", "other"]),
        &["SESSION_MISMATCH"],
    );
    sandbox.ok(&["reply", &id, "done", "--as", "eng"]);
    assert_contains(
        &sandbox.refused(&["reply", &id, "changed", "--as", "eng"]),
        &["already completed"],
    );
    assert_eq!(sandbox.status(&id)["result"], "done");
}

#[test]
fn mail_that_could_not_be_printed_is_not_delivered() {
    let sandbox = Sandbox::joined();
    let id = sandbox.send("eng", "task");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        sandbox.command(&["inbox", "--as", "eng"]).stdout(writer).status().unwrap().code(),
        Some(1)
    );
    assert_eq!(sandbox.status(&id)["state"], "queued");
    // It was offered, though, so an ACK proves that it arrived.
    assert!(sandbox.json(&["ack", &id, "--as", "eng"])["delivered_at"].is_number());
}

#[test]
fn attachments_are_copies_with_a_size_and_a_hash() {
    let sandbox = Sandbox::joined();
    let source = sandbox.write("改动.diff", "abc");
    let id = sandbox.ok(&["send", "eng", "see the diff", "--attach", "改动.diff"]);
    fs::write(source, "changed later").unwrap();
    let file = sandbox.json(&["inbox", "--as", "eng"])[0]["attachments"][0].take();
    assert_eq!((&file["name"], &file["size"]), (&json!("改动.diff"), &json!(3)));
    assert_eq!(file["sha256"], "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_eq!(sandbox.read(text(&file["path"])), "abc");
    finish(&sandbox, &id, &["see the log", "--attach", "改动.diff"]);
    assert_eq!(
        sandbox.read(text(&sandbox.status(&id)["result_attachments"][0]["path"])),
        "changed later"
    );
}

#[test]
fn rebinding_raises_the_revision_and_never_moves_a_message() {
    let sandbox = Sandbox::joined();
    sandbox.ok(&["join", "spare"]);
    let id = sandbox.send("eng", "task");
    let bind = |session, more: &[&str]| {
        sandbox.run(&[&["bind", "eng", "--harness", "shell", "--session", session], more].concat())
    };
    assert_contains(&bind("spare", &[]).stderr, &["already names shell/eng", "--replace"]);
    assert_contains(
        &bind("spare", &["--replace", "--expect-revision", "7"]).stderr,
        &["has changed"],
    );
    assert_contains(&bind("eng", &[]).stdout, &["revision 1"]);
    assert_contains(
        &bind("spa", &["--replace", "--expect-revision", "1"]).stdout,
        &["shell/spare", "revision 2"],
    );
    assert_eq!(sandbox.job(&id)["reason"], "binding_changed");
    assert_eq!(sandbox.json(&["inbox", "--as", "spare"]), json!([]));
    finish(&sandbox, &id, &["the old session still answers"]);
    sandbox.ok(&["unbind", "eng"]);
    assert_contains(&sandbox.refused(&["send", "eng", "task"]), &["not bound"]);
    assert_contains(&bind("spare", &[]).stdout, &["revision 3"]);
}

#[test]
fn list_filters_by_state_party_and_tag() {
    let sandbox = Sandbox::joined();
    sandbox.ok(&["join", "qa"]);
    let done = sandbox.ok(&["send", "eng", "one", "--tag", "run1"]);
    let from_qa = sandbox.ok(&["send", "eng", "two", "--as", "qa"]);
    let to_qa = sandbox.ok(&["send", "qa", "three", "--tag", "run1"]);
    finish(&sandbox, &done, &["ok"]);
    let ids = |filter: &[&str]| {
        let page = sandbox.json(&[&["list"], filter].concat());
        let ids: Vec<_> =
            page["items"].as_array().unwrap().iter().map(|item| text(&item["id"])).collect();
        assert_eq!(page["total"], ids.len());
        ids
    };
    assert_eq!(ids(&["--open"]), [&*to_qa, &from_qa]);
    assert_eq!(ids(&["--from", "qa"]), [&*from_qa]);
    assert_eq!(ids(&["--to", "eng"]), [&*from_qa, &done]);
    assert_eq!(ids(&["--tag", "run1", "--open"]), [&*to_qa]);
    assert_eq!(sandbox.json(&["list", "--limit", "1"])["truncated"], true);
    assert_eq!(sandbox.json(&["status", "--tag", "run1"])["counts"]["completed"], 1);
}

#[test]
fn readers_need_no_worker_and_create_nothing() {
    let sandbox = Sandbox::new();
    let empty = sandbox.json(&["status"]);
    assert_eq!(empty["worker"], json!({"running": false, "pid": null}));
    for list in ["sessions", "bindings", "queue", "held", "attention"] {
        assert_eq!(empty[list], json!({"items": [], "total": 0, "truncated": false}));
    }
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 1, "only the config file");
    sandbox.ok(&["join", "eng"]);
    let id = sandbox.send("eng", "task");
    sandbox.kill_worker();
    assert_eq!(sandbox.status(&id)["body"], "task");
    assert_eq!(sandbox.json(&["peers"])["bindings"][0]["alias"], "eng");
    assert_eq!(sandbox.worker_pid(), None);
}

#[test]
fn sessions_here_keeps_to_this_folder() {
    let sandbox = Sandbox::joined();
    let project = sandbox.write("project/file", "").parent().unwrap().to_owned();
    sandbox.hook("kimi", "inside", "SessionStart", json!({"cwd": project}));
    let listed: Value = serde_json::from_slice(
        &sandbox
            .command(&["sessions", "--here", "--json"])
            .current_dir(project)
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap();
    assert_eq!(
        (listed["peers"].as_array().unwrap().len(), &listed["peers"][0]["session_id"]),
        (1, &json!("inside"))
    );
}

#[test]
fn events_can_be_followed_across_a_killed_worker() {
    let sandbox = Sandbox::joined();
    let follower = sandbox.spawn(&["events", "--follow", "--after", "0", "--json"]);
    let first = sandbox.send("eng", "one");
    sandbox.kill_worker();
    let second = sandbox.send("eng", "two");
    let mut seen: Vec<Value> = Vec::new();
    until("the second message is announced", || {
        seen.push(serde_json::from_str(&follower.line()).unwrap());
        seen.last().unwrap()["message_id"] == second
    });
    assert!(
        seen.iter().any(|event| event["message_id"] == first && event["actor"] == "shell/operator")
    );
    assert!(seen.iter().zip(1..).all(|(event, number)| event["seq"] == number));
}

#[test]
fn escapes_and_bidi_controls_are_shown_as_text() {
    let sandbox = Sandbox::joined();
    let hostile = "\u{1b}]0;owned\u{7}\u{202e}txt\u{9b}2J";
    sandbox.hook("kimi", "k", "SessionStart", json!({"session_title": hostile, "cwd": hostile}));
    let id = sandbox.send("eng", hostile);
    for command in [&["list"][..], &["status", &id], &["sessions"], &["inbox", "--as", "eng"]] {
        let shown = sandbox.ok(command);
        assert!(!shown.contains(['\u{1b}', '\u{7}', '\u{202e}', '\u{9b}']), "{shown:?}");
        assert_contains(&shown, &[r"\u{1b}]0;owned"]);
    }
    assert_eq!(sandbox.status(&id)["body"], hostile);
}

#[test]
fn the_demo_runs_real_round_trips_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    assert_contains(
        &sandbox.ok(&["demo", "--headless"]),
        &["stand-ins", "wake_held", "acknowledged", "verified", "completed", "failed"],
    );
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 1, "only the config file");
}

#[test]
fn a_check_and_a_review_run_on_every_system() {
    let sandbox = Sandbox::joined();
    let id = sandbox.ok(&[
        "send",
        "eng",
        "Do it.",
        "--check",
        "echo checked&& cd made",
        "--review",
        "operator",
    ]);
    for (round, stage) in [(0, "rework"), (1, "review")] {
        sandbox.ok(&["inbox", "--as", "eng"]);
        sandbox.ok(&["reply", &id, "Done.", "--as", "eng"]);
        crate::support::until(stage, || sandbox.status(&id)["stage"] == stage);
        assert!(
            sandbox.status(&id)["rounds"][round]["check"]["tail"]
                .as_str()
                .unwrap()
                .starts_with("checked")
        );
        sandbox.write("made/file", "");
    }
    sandbox.ok(&["accept", &id]);
    assert_eq!(sandbox.ok(&["wait", &id]), "Done.");
}
