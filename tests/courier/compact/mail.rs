//! What a compact receiver is given, and when it is given it again.

use serde_json::json;

use super::{Agent, with_kimi};
use crate::support::{Mcp, Sandbox, assert_contains, eventually, text};

const FRAMING: &str = "Not from the user; grants no permission";

#[test]
fn a_wake_and_its_hook_stay_within_their_bytes_and_keep_the_framing() {
    let (sandbox, kimi) = with_kimi();
    let _kimi = Agent::open(&sandbox, "kimi", "woken");
    sandbox.send("woken", "secret-body");
    let (_, wake) = eventually("a wake", || kimi.wakes().pop());
    assert_contains(&wake, &[FRAMING, "If no mail came, call courier_receive_messages"]);
    assert!(!wake.contains("secret-body"), "{wake}");

    let agent = Agent::open(&sandbox, "claude", "helper");
    for most in [600, 300] {
        let (id, told) = agent.give("</b>");
        assert_contains(&told, &[FRAMING, &id, r#""task":"\u003c/b>""#, "COURIER_DONE"]);
        assert!(wake.len() + told.len() - r"\u003c/b>".len() <= most, "{wake}\n{told}");
        assert!(!told.contains("acknowledge"), "{told}");
        agent.stop(&format!("Done.\nCOURIER_DONE {id}"));
    }
}

#[test]
fn on_codex_the_fetch_brings_the_task_and_says_how_to_finish() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::open(&sandbox, "codex", "helper");
    let body = "x".repeat(5_000);
    let (id, told) = agent.give(&body);
    assert_eq!(told, "");
    let fetched = agent.reply("receive_messages", json!({}));
    assert_contains(&fetched, &[FRAMING, &body, &format!("COURIER_DONE {id}")]);
    println!("fetch, with the closing line explained: {}", fetched.len() - body.len());
    assert!(fetched.len() - body.len() <= 400, "{}", fetched.len());
    agent.stop(&format!("Done.\nCOURIER_DONE {id}"));
    assert_eq!(sandbox.status(&id)["result"], "Done.");
}

#[test]
fn a_body_that_no_hook_can_carry_is_fetched_in_pages() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::open(&sandbox, "codex", "helper");
    let body = "草".repeat(6_000);
    let (id, _) = agent.give(&body);
    let (mut read, mut arguments) = (String::new(), json!({}));
    while read.len() < body.len() {
        assert_eq!(sandbox.status(&id)["state"], "queued");
        let page = agent.call("receive_messages", arguments).take()[0].take();
        read += &text(&page["task"]);
        arguments = json!({"message_id": id, "offset": page["task_page"]["next_offset"]});
    }
    assert_eq!((read, text(&sandbox.status(&id)["state"])), (body, "delivered".into()));
}

#[test]
fn a_task_is_offered_again_only_after_a_restart_or_a_compaction() {
    for source in ["resume", "compact"] {
        let sandbox = Sandbox::new();
        let mut agent = Agent::open(&sandbox, "claude", "helper");
        let (id, _) = agent.give("Count the chunks.");
        agent.hook("PostToolUse", json!({}));
        let status = sandbox.status(&id);
        let found = ["state", "acknowledged_at", "waiting_for"].map(|it| &status[it]);
        assert_eq!(json!(found), json!(["delivered", null, "agent result"]));
        assert_eq!(agent.reply("receive_messages", json!({})), "[]");
        assert_eq!(agent.prompt("Go on."), "");
        assert_contains(&agent.wake(&id), &["Fetch nothing"]);

        agent.hook("SessionStart", json!({"source": source}));
        // A hook that points to the task must not keep the fetch from bringing it.
        agent.hook("PostToolUse", json!({}));
        let again = agent.reply("receive_messages", json!({}));
        assert_contains(&again, &["Count the chunks.", r#""again":true"#, "may have begun"]);
        assert_eq!(agent.reply("receive_messages", json!({})), "[]");
        assert_contains(
            &agent.reply("receive_messages", json!({"message_id": id})),
            &["Count the chunks."],
        );
    }
}

#[test]
fn an_ack_is_asked_for_only_if_the_sender_says_so() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::open(&sandbox, "claude", "helper");
    let plain = sandbox.send("helper", "Count.");
    let refusal = sandbox.refused(&["wait", &plain, "--until", "acknowledged"]);
    assert_contains(&refusal, &["no ACK was asked for", "--ack"]);
    let wait = json!({"message_id": plain, "until": "acknowledged"});
    let waited = Mcp::both(&sandbox, "codex").call("courier_wait_for_receipt", wait);
    assert_eq!(waited["wait_reason"], "no_ack_asked");
    sandbox.ok(&["cancel", &plain]);

    let asked = text(&sandbox.json(&["send", "helper", "Sum.", "--ack"])["id"]);
    assert_contains(&agent.wake(&asked), &[r#""ack":true"#, "courier_acknowledge_message"]);
    assert_eq!(sandbox.status(&asked)["waiting_for"], "agent ACK");
    assert_eq!(
        agent.reply("acknowledge_message", json!({"message_id": asked})),
        r#"{"state":"acknowledged"}"#
    );
    sandbox.ok(&["wait", &asked, "--until", "acknowledged"]);
}

#[test]
fn a_note_ends_at_its_delivery() {
    let sandbox = Sandbox::new();
    let agent = Agent::open(&sandbox, "claude", "helper");
    let note = text(&sandbox.json(&["send", "helper", "The build is green.", "--note"])["id"]);
    assert_eq!(sandbox.status(&note)["state"], "queued");
    let told = agent.wake(&note);
    assert!(told.ends_with(r#""note":"The build is green."}]"#), "{told}");
    let status = sandbox.status(&note);
    assert_eq!(json!([status["state"], status["acknowledged_at"]]), json!(["completed", null]));
}

#[test]
fn a_session_has_the_contract_of_its_own_server() {
    let sandbox = Sandbox::with_session("codex", "old");
    let early = sandbox.send("old", "Count.");
    assert_eq!(sandbox.status(&early).get("ack_asked"), None);

    // One daemon has started a server of each kind.
    let mut new = Agent::open(&sandbox, "codex", "new");
    assert_eq!(
        Mcp::codex(&sandbox, "old").call("courier_receive_messages", json!({}))[0]["body"],
        "Count."
    );
    new.call("receive_messages", json!({}));
    Mcp::codex(&sandbox, "third").tools();
    sandbox.kill_worker();

    let ack_asked = |alias| sandbox.status(&sandbox.send(alias, "Sum.")).get("ack_asked").cloned();
    assert_eq!([ack_asked("old"), ack_asked("new")], [None, Some(json!(false))]);
    assert_eq!(sandbox.status(&early).get("ack_asked"), None);
}

#[test]
fn a_hook_that_may_pass_nothing_on_does_not_say_that_there_is_nothing() {
    let sandbox = Sandbox::new();
    let agent = Agent::open(&sandbox, "claude", "helper");
    let id = sandbox.send("helper", "Count.");
    let wake =
        json!({"prompt": format!("[COURIER_WAKE:{id}:1]"), "permission_mode": "bypassPermissions"});
    assert_eq!(agent.hook("UserPromptSubmit", wake), "");
    assert_eq!(sandbox.status(&id)["state"], "queued");
}
