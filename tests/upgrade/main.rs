//! This program beside the released one. `tests/upgrade/run` builds that, and runs these.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;

use serde_json::{Value, json};

use support::{FakeKimi, Mcp, Running, Sandbox, assert_contains, is_running, text, until};

/// The released program, in a sandbox that this one shares.
struct Released<'a> {
    sandbox: &'a Sandbox,
    program: PathBuf,
}

impl<'a> Released<'a> {
    fn in_sandbox(sandbox: &'a Sandbox) -> Self {
        let program = std::env::var_os("COURIER_RELEASED_BIN").expect("run tests/upgrade/run");
        Self { sandbox, program: program.into() }
    }

    fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.sandbox.program(&self.program).args(args))
    }

    #[track_caller]
    fn ok(&self, args: &[&str]) -> String {
        let run = self.spawn(args).finish();
        assert_eq!(run.code, Some(0), "{args:?}: {run:?}");
        run.stdout.trim().to_owned()
    }

    fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    fn relay(&self, harness: &str) -> Mcp {
        Mcp::over(self.spawn(&["mcp", "--harness", harness, "--role", "both"]))
    }

    /// What a hook of the Kimi session `k1` tells its host.
    fn hook(&self, event: &str, mut payload: Value) -> String {
        payload["hook_event_name"] = json!(event);
        payload["session_id"] = json!("k1");
        let mut hook = self.spawn(&["hook", "--harness", "kimi"]);
        hook.write(payload.to_string().as_bytes());
        hook.finish().stdout
    }
}

#[test]
#[ignore = "needs the released program"]
fn a_released_worker_makes_way_and_its_mail_is_whole() {
    let sandbox = Sandbox::new();
    let released = Released::in_sandbox(&sandbox);
    released.ok(&["join", "eng"]);
    let done = released.ok(&["send", "eng", "finished task"]);
    released.ok(&["inbox", "--as", "eng"]);
    released.ok(&["reply", &done, "its result", "--as", "eng"]);
    sandbox.write("notes", "attached");
    let send = ["send", "eng", "open task", "--key", "k"];
    let open = released.ok(&send);
    let with_file = released.ok(&["send", "eng", "task with a file", "--attach", "notes"]);
    let old_worker = released.json(&["status"])["worker"]["pid"].as_u64().unwrap();

    assert_eq!(sandbox.ok(&send), open);
    assert_ne!(sandbox.worker_pid(), Some(old_worker), "the released worker still serves");
    until("the released worker has ended", || !is_running(old_worker));

    assert_eq!(sandbox.message_count(), 3);
    assert_eq!(sandbox.ok(&["wait", &done]), "its result");
    assert_eq!(
        sandbox.read(text(&sandbox.status(&with_file)["attachments"][0]["path"])),
        "attached"
    );
    assert_contains(&sandbox.ok(&["search", "finished"]), &["its result"]);
    assert_contains(&sandbox.ok(&["inbox", "--as", "eng"]), &["open task", "task with a file"]);
    sandbox.ok(&["reply", &open, "done", "--as", "eng"]);
}

#[test]
#[ignore = "needs the released program"]
fn released_relays_and_hooks_work_with_this_worker() {
    let sandbox = Sandbox::new();
    let released = Released::in_sandbox(&sandbox);
    let kimi = FakeKimi::start(&sandbox);
    released.ok(&["join", "eng"]);
    released.hook("SessionStart", json!({"cwd": sandbox.home}));
    released.ok(&["bind", "k1", "--harness", "kimi", "--session", "k1"]);
    let mut sender = released.relay("codex");
    sender.meta = json!({"threadId": "thread", "sessionId": "thread"});
    let mut receiver = released.relay("kimi");
    sender.call("courier_list_sessions", json!({}));
    receiver.call("courier_list_sessions", json!({}));

    // In the foreground, so that the worker is known to be this program.
    sandbox.ok(&["worker", "--stop"]);
    let worker = sandbox.spawn(&["worker"]);
    assert_contains(&worker.error_line(), &["Ctrl+C"]);

    let id = text(
        &sender.call("courier_send_message", json!({"alias": "k1", "body": "first task"}))["id"],
    );
    assert_contains(&kimi.await_wakes(1)[0].1, &[&id, "courier_receive_messages"]);
    let mail = receiver.call("courier_receive_messages", json!({"caller_session_id": "k1"}));
    assert_eq!(mail[0]["body"], "first task");
    sandbox.await_state(&id, "delivered");
    receiver
        .call("courier_acknowledge_message", json!({"caller_session_id": "k1", "message_id": id}));
    sandbox.await_state(&id, "acknowledged");
    let waiting =
        sender.begin_call("courier_wait_for_receipt", json!({"message_id": id, "timeout": 55}));
    let result = json!({"caller_session_id": "k1", "message_id": id, "body": "first result"});
    receiver.call("courier_return_result", result);
    assert_eq!(sender.value(waiting)["result"], "first result");

    let second = sandbox.send("k1", "second task");
    let told = released.hook("UserPromptSubmit", json!({"prompt": "hello"}));
    assert_contains(&told, &[&second, "second task"]);
    sandbox.await_state(&second, "delivered");

    sandbox.open_session("codex", "c1");
    sandbox.send("c1", "third task");
    let mut hook = released.spawn(&["hook", "--harness", "codex"]);
    hook.write(
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "c1"}).to_string().as_bytes(),
    );
    assert_contains(&hook.finish().stdout, &["courier_receive_messages"]);
    assert_eq!(sandbox.worker_pid(), Some(worker.child.id().into()));
}

#[test]
#[ignore = "needs the released program"]
fn uninstall_gives_back_a_file_that_the_released_program_installed_into() {
    let sandbox = Sandbox::new();
    let theirs = r#"{"hooks": {}, "permissions": {"allow": []}}"#;
    sandbox.write(".claude/settings.json", theirs);
    Released::in_sandbox(&sandbox).ok(&["install", "--allow-tools", "--apply"]);
    sandbox.ok(&["uninstall", "--apply"]);
    assert_eq!(sandbox.read(".claude/settings.json"), theirs);
    assert!(!sandbox.home.join(".claude.json").exists());
}
