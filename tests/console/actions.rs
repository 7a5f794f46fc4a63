//! Guarded actions, from the key to the worker's record.

use serde_json::{Value, json};

use crate::support::{FakeKimi, Sandbox, Submit};
use crate::terminal::Terminal;

fn operator_events(sandbox: &Sandbox, kind: &str) -> Vec<Value> {
    let mut events: Vec<Value> = serde_json::from_value(sandbox.json(&["events"])).unwrap();
    events.retain(|event| event["kind"] == kind && event["actor"] == "shell/operator");
    events
}

/// Returns the message's id.
fn uncertain_wake(sandbox: &Sandbox, kimi: &FakeKimi) -> String {
    sandbox.open_session("kimi", "builder");
    kimi.state().submit = Submit::Garble;
    let id = sandbox.send("builder", "Build it.");
    sandbox.await_job(&id, "reason", "uncertain");
    kimi.state().submit = Submit::Run;
    id
}

/// `review` names `first` and has one open message; `second` is another session.
fn two_sessions() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "first"]);
    sandbox.ok(&["join", "second"]);
    sandbox.ok(&["bind", "review", "--harness", "shell", "--session", "first"]);
    let id = sandbox.send("review", "Review it.");
    sandbox.await_job(&id, "state", "held");
    (sandbox, id)
}

fn binding(sandbox: &Sandbox, alias: &str) -> (Value, Value) {
    let sessions = sandbox.json(&["sessions"]);
    let found =
        sessions["bindings"].as_array().unwrap().iter().find(|bound| bound["alias"] == alias);
    found.map(|bound| (bound["session_id"].clone(), bound["revision"].clone())).unwrap()
}

#[test]
fn an_uncertain_wake_is_retried_only_with_the_typed_word() {
    let sandbox = Sandbox::new();
    let kimi = FakeKimi::start(&sandbox);
    let id = uncertain_wake(&sandbox, &kimi);
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["1 needs you"]).press("2").shows(&["uncertain wake", "press r to retry"]);
    console.press("r").shows(&["woken twice", "Type retry to confirm"]);
    console.press("y\r\r?").shows(&["Help"]);
    assert_eq!((kimi.wakes().len(), operator_events(&sandbox, "wake_requested").len()), (1, 0));

    console.press("qrretry\r").shows(&["Nothing needs you", "Nothing is held"]);
    assert!(kimi.await_wakes(2)[1].1.contains(&id));
    let events = operator_events(&sandbox, "wake_requested");
    assert_eq!((events.len(), &events[0]["detail"]), (1, &json!("forced retry")));
}

#[test]
fn a_retry_is_refused_if_someone_else_retried_since_the_dialog_opened() {
    let sandbox = Sandbox::new();
    let kimi = FakeKimi::start(&sandbox);
    let id = uncertain_wake(&sandbox, &kimi);
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["1 needs you"]).press("r").shows(&["Type retry"]);
    sandbox.ok(&["retry", &id, "--force"]);
    sandbox.await_job(&id, "state", "submitted");
    console.press("retry\r").shows(&["Refused", "has changed since"]);
    assert_eq!(kimi.wakes().len(), 2);
}

#[test]
fn an_acknowledged_message_is_not_retried() {
    let (sandbox, id) = two_sessions();
    sandbox.ok(&["inbox", "--as", "first"]);
    sandbox.ok(&["ack", &id, "--as", "first"]);
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["Held"]).press("4r").shows(&["Retry refused", "acknowledged it"]);
}

#[test]
fn a_rebind_moves_the_alias_and_leaves_the_message() {
    let (sandbox, id) = two_sessions();
    let console = Terminal::open(&sandbox, &[]);
    console
        .shows(&["Agents"])
        .press("2")
        .shows(&["no listener"])
        .press("b")
        .shows(&["Move review to which session?"]);
    console.press("second\r").shows(&[
        "shell/first, revision 1",
        "shell/second, revision 2",
        "1 open message stays",
        "Review it.",
    ]);
    console.press("y").shows(&["binding changed", "1 needs you"]);
    assert_eq!(binding(&sandbox, "review"), (json!("second"), json!(2)));
    assert_eq!(sandbox.status(&id)["session_id"], "first");
    assert_eq!(operator_events(&sandbox, "bound").len(), 2);
}

#[test]
fn a_stale_rebind_is_refused() {
    let (sandbox, _) = two_sessions();
    sandbox.ok(&["join", "third"]);
    let console = Terminal::open(&sandbox, &[]);
    console
        .shows(&["Agents"])
        .press("2")
        .shows(&["no listener"])
        .press("bsecond\r")
        .shows(&["Rebind review?"]);
    sandbox.ok(&["bind", "review", "--harness", "shell", "--session", "third", "--replace"]);
    console.press("y").shows(&["Refused", "has changed"]);
    assert_eq!(binding(&sandbox, "review"), (json!("third"), json!(2)));
}

#[test]
fn an_unbound_session_gets_an_alias_even_with_the_worker_down() {
    let (sandbox, _) = two_sessions();
    sandbox.ok(&["unbind", "second"]);
    sandbox.ok(&["worker", "--stop"]);
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["worker down"]).press("Gbsecond\r");
    console.shows(&["Bind second?", "revision 2", "This starts the worker."]);
    console.press("y").shows(&["worker running", "second (rev 2)"]);
    assert_eq!(binding(&sandbox, "second"), (json!("second"), json!(2)));
}

#[test]
fn read_only_hides_every_action() {
    let (sandbox, _) = two_sessions();
    for args in [&["--read-only"][..], &["console", "--read-only"], &["--read-only", "console"]] {
        let console = Terminal::open(&sandbox, args);
        console
            .shows(&["[read-only]"])
            .press("2")
            .shows(&["no listener"])
            .press("ryb\r\r?")
            .shows(&["Help", "quit"]);
        let screen = console.output().parser.screen().contents();
        assert!(!screen.contains("retry") && !screen.contains("alias"), "{screen}");
    }
    assert!(operator_events(&sandbox, "wake_requested").is_empty());
    assert_eq!(sandbox.run(&["--read-only", "unbind", "review"]).code, Some(2));
}

#[test]
fn a_task_is_written_sent_and_cancelled_each_behind_its_question() {
    let (sandbox, first) = two_sessions();
    let console = Terminal::open(&sandbox, &[]);
    console
        .shows(&["Agents"])
        .press("2")
        .shows(&["no listener"])
        .press("n\x1b[200~two\rlines\x1b[201~\r")
        .shows(&["Send to review?"]);
    assert_eq!(sandbox.message_count(), 1);
    console.press("y").shows(&["Sent to review"]);
    assert_eq!(sandbox.json(&["list"])["items"][0]["body"], "two\nlines");
    console.press("c").shows(&["has not fetched it"]).press("y").shows(&["never saw it"]);
    assert_eq!(sandbox.status(&first)["state"], "cancelled");
}

#[test]
fn a_task_is_not_sent_to_an_alias_that_moved_while_it_was_written() {
    let (sandbox, _) = two_sessions();
    let console = Terminal::open(&sandbox, &[]);
    console
        .shows(&["Agents"])
        .press("2")
        .shows(&["no listener"])
        .press("ntask\r")
        .shows(&["Send to review?"]);
    sandbox.ok(&["bind", "review", "--harness", "shell", "--session", "second", "--replace"]);
    console.press("y").shows(&["Refused", "has moved"]);
    assert_eq!(sandbox.message_count(), 1);
}
