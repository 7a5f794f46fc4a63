//! `coder@build` wherever an alias works.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Mcp, assert_contains, text, until};
use crate::{await_field, next, offer_agent, pair, session, work};

crate::tests![
    a_task_and_its_result_travel_with_their_receipts_and_files,
    only_what_is_offered_can_be_sent_to,
    a_task_is_pinned_when_it_arrives_and_can_be_moved_there,
    a_thread_reaches_a_sender_that_is_not_offered_only_while_its_task_is_open,
    a_task_comes_after_others_on_either_machine,
    a_cancel_says_what_the_receiver_had_seen_and_a_late_result_is_kept,
    a_deadline_ends_the_task_on_both_machines,
    an_agents_state_and_its_stalls_reach_the_other_machine,
    no_session_of_this_machine_can_take_a_name_on_another,
];

fn content(file: &Value) -> Vec<u8> {
    fs::read(text(&file["path"])).unwrap()
}

fn a_task_and_its_result_travel_with_their_receipts_and_files() {
    let [build, laptop] = pair();
    let large: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(1_300_000).collect();
    laptop.write("large.bin", &large);
    laptop.write("empty", "");
    let files = ["--attach", "large.bin", "--attach", "empty", "--attach", "large.bin"];
    let id =
        laptop
            .ok(&[&["send", "coder@build", "Build \"it\"\n上传", "--as", "lead"][..], &files]
                .concat());
    assert_eq!(await_field(&laptop, &id, "/remote/arrived", true)["state"], "queued");

    let task = next(&build, "coder", "task");
    assert_eq!((&task["id"], &task["body"]), (&json!(id), &json!("Build \"it\"\n上传")));
    assert_eq!(
        (&task["sender_alias"], &task["sender_identity"]),
        (&json!("lead@laptop"), &json!("asserted"))
    );
    let received: Vec<_> = task["attachments"].as_array().unwrap().iter().map(content).collect();
    assert!(received == [large.clone(), Vec::new(), large]);
    laptop.await_state(&id, "delivered");
    build.ok(&["progress", &id, "linking", "--as", "coder"]);
    assert_eq!(await_field(&laptop, &id, "/progress", "linking")["state"], "acknowledged");

    build.write("build.log", "all green");
    build.ok(&["reply", &id, "built", "--attach", "build.log", "--as", "coder"]);
    let result = next(&laptop, "lead", "result");
    assert_eq!(
        (&result["body"], content(&result["attachments"][0])),
        (&json!("built"), b"all green".into())
    );
    assert_contains(&laptop.ok(&["wait", &id]), &["built"]);

    let note = laptop.ok(&["send", "coder@build", "fyi", "--note"]);
    assert_eq!(next(&build, "coder", "note")["sender_alias"], "operator@laptop");
    build.ok(&["ack", &note, "--as", "coder"]);
    laptop.await_state(&note, "completed");
    for machine in [&build, &laptop] {
        until("every letter has its receipt", || {
            machine.json(&["hub", "status"])["machines"]["items"][0]["unconfirmed"] == 0
        });
    }
}

fn only_what_is_offered_can_be_sent_to() {
    let [build, laptop] = pair();
    assert_contains(
        &build.refused(&["send", "lead@laptop", "hi"]),
        &["does not offer `lead`", "hub offer lead"],
    );
    assert_contains(&laptop.refused(&["send", "coder@nowhere", "hi"]), &["no machine `nowhere`"]);
    assert_contains(&build.refused(&["hub", "offer", "codr"]), &["Did you mean `coder`"]);
    assert_contains(&laptop.refused(&["hub", "offer", "coder@build"]), &["offers only its own"]);

    // The laptop has not heard of the withdrawal when it sends.
    let port = text(&build.json(&["hub", "status"])["addresses"][0]);
    crate::sleep(&laptop);
    build.ok(&["hub", "offer", "--withdraw", "coder"]);
    crate::sleep(&build);
    let id = laptop.send("coder@build", "too late");
    assert_contains(&build.ok(&["hub", "start"]), &[&port]);
    let failed = await_field(&laptop, &id, "/state", "failed");
    assert_contains(&text(&failed["end_reason"]), &["`coder` is not offered"]);
    assert_eq!(build.message_count(), 0);
    until("the offer has gone", || session(&laptop, "coder@build").is_none());
}

fn a_task_is_pinned_when_it_arrives_and_can_be_moved_there() {
    let [build, laptop] = pair();
    let id = laptop.send("coder@build", "first");
    await_field(&laptop, &id, "/remote/arrived", true);
    build.ok(&["join", "other"]);
    build.ok(&["bind", "coder", "--session", "other", "--replace"]);
    assert_eq!(build.json(&["inbox", "--as", "other"]), json!([]));
    let held = await_field(&laptop, &id, "/remote/held", "binding_changed");
    assert_contains(&text(&held["dispatch_queue"]["stalled"]), &["binding_changed"]);
    assert_contains(&laptop.refused(&["retry", &id]), &["its own machine"]);

    build.ok(&["resend", &id]);
    assert_ne!(work(&build, "other", "done by the other")["id"], id);
    assert_eq!(await_field(&laptop, &id, "/state", "completed")["result"], "done by the other");
}

fn a_thread_reaches_a_sender_that_is_not_offered_only_while_its_task_is_open() {
    let [build, laptop] = pair();
    let id = laptop.ok(&["send", "coder@build", "Stream it", "--as", "lead"]);
    next(&build, "coder", "task");
    let ask = |question: &str| build.ok(&["send", question, "--reply-to", &id, "--as", "coder"]);
    let question = ask("How large?");
    let asked = work(&laptop, "lead", "8 MiB");
    assert_eq!(
        (&asked["reply_to"], &asked["thread"], &asked["hop"]),
        (&json!(id), &json!(id), &json!(2))
    );
    assert_eq!(await_field(&build, &question, "/state", "completed")["result"], "8 MiB");

    laptop.ok(&["send", "And retry", "--note", "--reply-to", &id, "--as", "lead"]);
    assert_eq!(next(&build, "coder", "note")["thread"], id);

    laptop.ok(&["cancel", &id]);
    let refused = await_field(&build, &ask("Now run this"), "/state", "failed");
    assert_contains(&text(&refused["end_reason"]), &["only while a task between the two is open"]);
    assert_eq!(laptop.message_count(), 3);
}

fn a_task_comes_after_others_on_either_machine() {
    let [build, laptop] = pair();
    let first = laptop.send("lead", "design");
    let second = laptop.ok(&["send", "coder@build", "build", "--after", &first]);
    let third = laptop.ok(&["send", "lead", "ship", "--after", &second]);
    let doomed = laptop.send("coder@build", "fail");
    let never = laptop.ok(&["send", "coder@build", "never", "--after", &doomed]);
    next(&build, "coder", "task");
    build.ok(&["reply", &doomed, "cannot", "--failed", "--as", "coder"]);
    laptop.await_state(&never, "failed");
    assert_eq!(build.message_count(), 1);

    next(&laptop, "lead", "task");
    laptop.write("design.md", "# Design");
    laptop.ok(&["reply", &first, "see the file", "--attach", "design.md", "--as", "lead"]);
    await_field(&laptop, &second, "/remote/arrived", true);
    build.ok(&["prune", "--older-than", "0"]);
    let input = work(&build, "coder", "built")["inputs"][0].take();
    assert_eq!(
        (&input["result"], content(&input["attachments"][0])),
        (&json!("see the file"), b"# Design".into())
    );
    let last = next(&laptop, "lead", "task");
    assert_eq!((&last["id"], &last["inputs"][0]["result"]), (&json!(third), &json!("built")));
}

fn a_cancel_says_what_the_receiver_had_seen_and_a_late_result_is_kept() {
    let [build, laptop] = pair();
    // The reply waits only a moment for the other machine, and a repeat tells what has come of it.
    let cancel = |id: &str, outcome: &str| {
        until("it is confirmed", || laptop.json(&["cancel", id])["outcome"] == outcome)
    };
    let unseen = laptop.send("coder@build", "one");
    cancel(&unseen, "never_seen");
    assert_eq!(build.json(&["inbox", "--as", "coder"]), json!([]));

    let seen = laptop.send("coder@build", "two");
    next(&build, "coder", "task");
    cancel(&seen, "seen");
    assert_eq!(next(&build, "coder", "cancellation")["about"], seen);
    build.ok(&["reply", &seen, "done anyway", "--as", "coder"]);
    let late = await_field(&laptop, &seen, "/late", true);
    assert_eq!((&late["state"], &late["result"]), (&json!("cancelled"), &json!("done anyway")));

    let dropped = laptop.send("coder@build", "three");
    await_field(&laptop, &dropped, "/remote/arrived", true);
    build.ok(&["cancel", &dropped, "--reason", "not here"]);
    assert_contains(
        &text(&await_field(&laptop, &dropped, "/state", "failed")["end_reason"]),
        &["not here"],
    );
}

fn a_deadline_ends_the_task_on_both_machines() {
    let [build, laptop] = pair();
    let id = laptop.ok(&["send", "coder@build", "soon", "--deadline", "5"]);
    assert_eq!(await_field(&build, &id, "/id", id.as_str())["deadline"], Value::Null);
    laptop.await_state(&id, "expired");
    build.await_state(&id, "cancelled");
}

fn an_agents_state_and_its_stalls_reach_the_other_machine() {
    let [build, laptop] = pair();
    offer_agent(&build, "ada@build", &laptop);
    let await_state = |state: &str| {
        until(state, || session(&laptop, "ada@build").unwrap()["agent_state"] == state)
    };
    let shown = session(&laptop, "ada@build").unwrap();
    assert_eq!(
        (&shown["machine"], &shown["remote_harness"], &shown["cwd"]),
        (&json!("build"), &json!("codex"), &json!(""))
    );
    assert_contains(&laptop.ok(&["sessions"]), &["codex", "ada@build", "idle", "heard"]);

    let id = laptop.ok(&["send", "ada@build", "Mend it", "--as", "lead", "--no-dispatch"]);
    await_field(&laptop, &id, "/remote/arrived", true);
    build.hook("codex", "ada", "UserPromptSubmit", json!({"prompt": "go on"}));
    await_state("working");
    build.hook(
        "codex",
        "ada",
        "PermissionRequest",
        json!({"tool_name": "Bash", "tool_input": {"command": "rm secret"}}),
    );
    await_state("blocked");
    let item = laptop.json(&["attention"])["items"][0].take();
    assert_eq!(
        (&item["kind"], &item["alias"], &item["command"]),
        (&json!("approval"), &json!("ada@build"), &Value::Null)
    );
    assert_contains(&text(&item["detail"]), &["heard", "on build"]);
    assert!(!item.to_string().contains("secret"));
    assert_contains(
        &laptop.refused(&["approve", &text(&item["id"])]),
        &["cannot be approved from here"],
    );

    build.hook("codex", "ada", "SessionEnd", json!({}));
    await_state("gone");
    assert_contains(&text(&next(&laptop, "lead", "stall")["body"]), &["session was closed"]);
    assert_eq!(laptop.json(&["attention"])["items"][0]["kind"], "gone");
}

fn no_session_of_this_machine_can_take_a_name_on_another() {
    let [build, laptop] = pair();
    let id = laptop.send("coder@build", "yours");
    for command in [
        &["join", "coder@build"][..],
        &["bind", "x@build", "--session", "lead"],
        &["unbind", "coder@build"],
        &["pool", "add", "crew@build", "lead"],
        &["inbox", "--as", "coder@build"],
        &["reply", &id, "forged", "--as", "coder@build"],
    ] {
        assert_contains(&laptop.refused(command), &["Leave out the @"]);
    }
    let mut tools = Mcp::both(&laptop, "shell");
    let refusal =
        tools.refused("courier_receive_messages", json!({"caller_session_id": "coder@build"}));
    assert_contains(&refusal, &["Leave out the @"]);
    laptop.hook("codex", "x@build", "SessionStart", json!({}));
    assert_eq!(session(&laptop, "x@build"), None);

    laptop.ok(&["bind", "short", "--session", "coder@build"]);
    assert_contains(&laptop.refused(&["inbox", "--as", "short"]), &["speaks only for"]);
    work(&build, "coder", "mine");
    let second = laptop.send("short", "by a local alias");
    assert_eq!(next(&build, "coder", "task")["id"], second);
}
