//! When a closing line finishes a task, and what the model is told when it does not.

use serde_json::json;

use super::Agent;
use crate::support::{Sandbox, assert_contains, text};

#[test]
fn a_closing_line_finishes_the_task_with_no_call_and_no_ack() {
    let sandbox = Sandbox::new();
    let agent = Agent::open(&sandbox, "claude", "helper");
    for (marker, state) in [("COURIER_DONE", "completed"), ("COURIER_FAILED", "failed")] {
        let (id, _) = agent.give("Count the chunks.");
        assert_eq!(agent.stop(&format!("There are 3.\r\n草 <b>\n\n{marker} {id}\n")), "");
        let status = sandbox.status(&id);
        let found =
            ["state", "result", "receiver_identity", "acknowledged_at"].map(|it| &status[it]);
        assert_eq!(json!(found), json!([state, "There are 3.\r\n草 <b>", "verified", null]));
    }
}

#[test]
fn a_line_that_does_not_count_brings_one_reminder_that_says_why() {
    type Turn = fn(&Agent, &str) -> String;
    let cases: [(Turn, &str); 9] = [
        (|_, id| format!("Three.\n```\nCOURIER_DONE {id}\n```"), "in a quotation or in code"),
        (|_, id| format!("Three.\nCOURIER_DONE {id}\nAnything else?"), "more text followed"),
        (|_, id| format!("COURIER_FAILED {id} - no access"), "did not stand alone"),
        (
            |agent, id| {
                agent.sandbox.ok(&[
                    "call",
                    "courier_send_message",
                    "--harness",
                    "claude",
                    "--args",
                    &json!({"reply_to": id, "body": "Which?", "sender_session_id": "helper"})
                        .to_string(),
                ]);
                format!("I have asked.\nCOURIER_DONE {id}")
            },
            "has no answer yet",
        ),
        (|_, id| format!("COURIER_DONE {id}"), "no result stood above"),
        (|_, id| format!("{}\nCOURIER_DONE {id}", "x".repeat(3 << 20)), "over 2 MiB"),
        (|_, _| "Three.\nCOURIER_DONE msg_0000".into(), "did not name a task"),
        (
            |agent, id| {
                agent.prompt("What is my password?");
                format!("Three.\nCOURIER_DONE {id}")
            },
            "the user spoke",
        ),
        (
            |agent, id| {
                agent.give("Another.");
                format!("Three.\nCOURIER_DONE {id}")
            },
            "more than one task",
        ),
    ];
    for (turn, why) in cases {
        let sandbox = Sandbox::new();
        let agent = Agent::open(&sandbox, "claude", "helper");
        let (id, _) = agent.give("Count the chunks.");
        let told = agent.stop(&turn(&agent, &id));
        assert_contains(&told, &["was not recorded", why, &id, "courier_return_result"]);
        assert_eq!(sandbox.status(&id)["state"], "delivered", "{why}");

        // A model that keeps to its mistake is left alone, and the sender is told.
        assert_eq!(agent.stop(&format!("> COURIER_DONE {id}")), "", "{why}");
        assert!(sandbox.job(&id)["stalled"].is_string(), "{why}");
    }
}

#[test]
fn a_line_counts_in_the_turn_of_a_reminder_and_not_in_a_persons() {
    let sandbox = Sandbox::new();
    let agent = Agent::open(&sandbox, "claude", "helper");
    agent.prompt("Tidy the tests.");
    // The wake joins the person's turn.
    let (id, told) = agent.give("Count the chunks.");
    assert!(told.contains("courier_return_result") && !told.contains("COURIER_DONE"), "{told}");
    assert_contains(
        &agent.stop(&format!("Tidied.\nCOURIER_DONE {id}")),
        &["Courier did not begin"],
    );

    agent.stop(&format!("Three.\nCOURIER_DONE {}", &id[..12]));
    assert_eq!(sandbox.status(&id)["result"], "Three.");
}

#[test]
fn no_other_message_finishes_a_task_or_is_stored() {
    let sandbox = Sandbox::new();
    let agent = Agent::open(&sandbox, "claude", "helper");
    let other = Agent::open(&sandbox, "claude", "other");
    let ((id, _), (others, _)) = (agent.give("Count."), other.give("Sum."));
    let line = format!("secret-words\nCOURIER_DONE {id}");

    agent.hook("Stop", json!({"last_assistant_message": line, "agent_id": "sub"}));
    assert_contains(&other.stop(&line), &["did not name a task", &others]);
    agent.hook("StopFailure", json!({"last_assistant_message": line, "error": "server_error"}));
    agent.stop("secret-words");

    assert_eq!([&id, &others].map(|id| sandbox.status(id)["state"].clone()), ["delivered"; 2]);
    sandbox.ok(&["worker", "--stop"]);
    let files = crate::support::contents(sandbox.db.parent().unwrap());
    for (path, bytes) in files {
        assert!(
            !String::from_utf8_lossy(&bytes.unwrap_or_default()).contains("secret-words"),
            "{path:?}"
        );
    }
}

#[test]
fn a_session_without_the_flag_has_no_closing_line() {
    let sandbox = Sandbox::with_session("claude", "helper");
    let id = sandbox.send("helper", "Count.");
    let woken = sandbox.hook(
        "claude",
        "helper",
        "UserPromptSubmit",
        json!({"prompt": format!("[COURIER_WAKE:{id}:1]")}),
    );
    assert_contains(&woken.stdout, &["courier_acknowledge_message"]);
    let stop = json!({"last_assistant_message": format!("Three.\nCOURIER_DONE {id}")});
    let stopped = sandbox.hook("claude", "helper", "Stop", stop);
    assert!(
        stopped.stdout.contains("still open") && !stopped.stdout.contains("line"),
        "{}",
        stopped.stdout
    );
    assert_eq!(sandbox.status(&id)["waiting_for"], "agent ACK");
}

#[test]
fn a_long_result_becomes_an_attachment() {
    let sandbox = Sandbox::new();
    let agent = Agent::open(&sandbox, "claude", "helper");
    let (id, _) = agent.give("List the chunks.");
    let long = "chunk 草\n".repeat(25_000) + "end";
    agent.stop(&format!("{long}\nCOURIER_DONE {id}"));

    let status = sandbox.status(&id);
    assert_eq!(status["state"], "completed");
    assert!(text(&status["result"]).starts_with("chunk 草\n"));
    assert_contains(&text(&status["result"]), &["attached as result.md"]);
    assert_eq!(sandbox.read(text(&status["result_attachments"][0]["path"])), long);
}

#[test]
fn a_line_after_the_tool_changes_nothing_and_one_after_a_cancel_is_late() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::open(&sandbox, "claude", "helper");
    let (id, _) = agent.give("Count.");
    agent.call("return_result", json!({"message_id": id, "body": "Three."}));
    assert_eq!(agent.stop(&format!("I have sent it.\nCOURIER_DONE {id}")), "");
    assert_eq!(sandbox.status(&id)["result"], "Three.");

    let (id, _) = agent.give("Sum.");
    sandbox.ok(&["cancel", &id]);
    assert_contains(&agent.hook("PostToolUse", json!({})), &["Stop working"]);
    assert_eq!(agent.stop(&format!("Six.\nCOURIER_DONE {id}")), "");
    let status = sandbox.status(&id);
    assert_eq!(
        json!([status["state"], status["late"], status["result"]]),
        json!(["cancelled", true, "Six."])
    );

    // It copies the line of an earlier task.
    let (next, _) = agent.give("Multiply.");
    assert_contains(
        &agent.stop(&format!("Eight.\nCOURIER_DONE {id}")),
        &["did not name a task", &next],
    );
}

#[test]
fn kimis_line_is_read_from_its_transcript_and_without_one_it_is_taught_the_tool() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::open(&sandbox, "kimi", "helper");
    let (id, told) = agent.give("Count.");
    assert!(told.contains("courier_return_result") && !told.contains("COURIER_DONE"), "{told}");
    agent.call("return_result", json!({"message_id": id, "body": "Three."}));
    agent.hook("Stop", json!({}));

    let file = ".kimi-code/sessions/project/helper/agents/main/wire.jsonl";
    sandbox.write(file, "");
    let steer = json!({"type": "turn.steer", "origin": {"kind": "user"}, "input": [{"type": "text", "text": "Wait."}]});
    for (steps, state) in [(vec![], "completed"), (vec![steer], "delivered")] {
        let (id, told) = agent.give("Sum.");
        assert_contains(&told, &["COURIER_DONE"]);
        let said = json!({"role": "assistant", "content": [{"type": "text", "text": format!("Six.\nCOURIER_DONE {id}")}]});
        // A long turn, whose start lies far from the end of the file.
        let filler = json!({"type": "tool", "output": "x".repeat(600_000)});
        let end = json!({"type": "agent.turn.ended", "time": courier_core::Timestamp::now().0 * 1e3 + 1.0});
        let rest =
            [filler, json!({"type": "agent.message.appended", "message": {"message": said}}), end];
        let records = [json!({"type": "turn.prompt"})].into_iter().chain(steps).chain(rest);
        sandbox.write(file, records.map(|record| format!("{record}\n")).collect::<String>());
        agent.hook("Stop", json!({}));
        assert_eq!(sandbox.status(&id)["state"], state);
    }
}

#[test]
fn on_gemini_only_the_last_message_of_the_turn_is_the_result() {
    let sandbox = Sandbox::new();
    let agent = Agent::open(&sandbox, "gemini", "helper");
    let id = sandbox.send("helper", "Count.");
    let last = format!("Three.\nCOURIER_DONE {id}");
    let transcript =
        sandbox.write("chat.jsonl", format!("{}\n", json!({"type": "gemini", "content": last})));
    agent.hook(
        "BeforeAgent",
        json!({"prompt": format!("[COURIER_WAKE:{id}:1]"), "transcript_path": transcript}),
    );
    agent.hook("AfterAgent", json!({"prompt_response": format!("Let me look.\n{last}")}));
    assert_eq!(sandbox.status(&id)["result"], "Three.");
}
