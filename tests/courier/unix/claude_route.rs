//! Claude Code's route, against a fixture of its socket, its session record and its transcript.

use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

use super::supervision::now_in_a_transcript;
use crate::support::{DEADLINE, Mcp, Run, Running, Sandbox, assert_contains, text};

const SETTINGS: &str = ".claude/settings.json";
const PROJECT_SETTINGS: &str = "project/.claude/settings.json";

/// This process plays the host of the session `s1`.
struct Claude {
    sandbox: Sandbox,
    lines: Receiver<Value>,
}

impl Claude {
    fn start() -> Self {
        let (sandbox, (sender, lines)) = (Sandbox::new(), mpsc::channel());
        let listener = UnixListener::bind(sandbox.home.join("cc.sock")).unwrap();
        thread::spawn(move || {
            for line in
                listener.incoming().flat_map(|stream| BufReader::new(stream.unwrap()).lines())
            {
                let _ = sender.send(serde_json::from_str(&line.unwrap()).unwrap());
            }
        });
        let claude = Self { sandbox, lines };
        claude.sandbox.start_worker();
        claude.record(json!({"sessionId": "s1", "status": "idle"}));
        claude.hook("SessionStart", json!({}));
        claude.sandbox.ok(&["bind", "s1", "--harness", "claude", "--session", "s1"]);
        claude
    }

    fn hook(&self, event: &str, mut payload: Value) -> Run {
        let home = &self.sandbox.home;
        (payload["hook_event_name"], payload["session_id"]) = (json!(event), json!("s1"));
        payload["transcript_path"] = json!(home.join("transcript.jsonl"));
        let mut command = self.sandbox.command(&["hook", "--harness", "claude"]);
        command.env("CLAUDE_CODE_MESSAGING_SOCKET", home.join("cc.sock"));
        let mut hook = Running::start(command.env("CLAUDE_PROJECT_DIR", home.join("project")));
        hook.write(payload.to_string().as_bytes());
        hook.finish()
    }

    fn record(&self, record: Value) {
        self.replace(&format!(".claude/sessions/{}.json", std::process::id()), &record.to_string());
    }

    /// In one step, since the worker may be reading it.
    fn replace(&self, path: &str, content: &str) {
        let target = self.sandbox.home.join(path);
        let new = self.sandbox.write(target.with_extension("new"), content);
        std::fs::rename(new, target).unwrap();
    }

    fn end_transcript(&self, role: &str, text: &str, stop_reason: Option<&str>) {
        let message =
            json!({"role": role, "content": [{"text": text}], "stop_reason": stop_reason});
        let record = json!({"type": role, "message": message, "timestamp": now_in_a_transcript()});
        let records = [record, json!({"type": "last-prompt"})];
        self.replace("transcript.jsonl", &format!("{}\n{}\n", records[0], records[1]));
    }

    /// Sends a task, whose wake must be held with nothing written.
    #[track_caller]
    fn held(&self, reason: &str) -> (String, Value) {
        let id = self.sandbox.send("s1", "the task");
        let job = self.sandbox.await_job(&id, "reason", reason);
        assert!(self.lines.try_recv().is_err());
        (id, job)
    }

    #[track_caller]
    fn assert_woken(&self, id: &str) -> Value {
        assert_eq!(self.sandbox.await_job(id, "state", "submitted")["route"], "claude_socket");
        let line = self.lines.recv_timeout(DEADLINE).unwrap();
        assert_contains(&text(&line["message"]["content"]), &[&format!("[COURIER_WAKE:{id}:")]);
        assert!(self.lines.try_recv().is_err());
        line
    }
}

#[test]
fn a_wake_names_its_session_and_never_cancels_a_tool() {
    for (flags, priority) in [(&[][..], Value::Null), (&["--no-priority"], json!("later"))] {
        let claude = Claude::start();
        claude.record(json!({"sessionId": "s1", "status": "busy"}));
        let id = claude.sandbox.ok(&[&["send", "s1", "the task"], flags].concat());
        let line = claude.assert_woken(&id);
        assert_eq!((&line["session_id"], &line["priority"]), (&json!("s1"), &priority));
        assert!(!line.to_string().contains("the task"));
    }
}

#[test]
fn a_dialog_holds_the_wake_until_it_goes_with_no_hook() {
    let claude = Claude::start();
    claude
        .record(json!({"sessionId": "s1", "status": "waiting", "waitingFor": "permission prompt"}));
    let (id, _) = claude.held("dialog");
    claude.record(json!({"sessionId": "s1", "status": "idle"}));
    claude.assert_woken(&id);
}

#[test]
fn a_process_that_has_moved_to_another_conversation_is_not_written_to() {
    let claude = Claude::start();
    claude.record(json!({"sessionId": "s2", "status": "idle"}));
    claude.held("session_offline");
}

#[test]
fn an_interrupt_shows_in_the_transcript_or_as_a_turn_with_no_end() {
    let marked = Claude::start();
    marked.end_transcript("user", "[Request interrupted by user for tool use]", None);
    marked.held("interrupted");

    let unmarked = Claude::start();
    unmarked.hook("UserPromptSubmit", json!({}));
    unmarked.end_transcript("assistant", "", Some("tool_use"));
    let (id, _) = unmarked.held("interrupted");
    unmarked.sandbox.ok(&["retry", &id]);
    unmarked.assert_woken(&id);
}

#[test]
fn a_turn_that_was_answered_needs_no_stop_hook() {
    let claude = Claude::start();
    claude.hook("UserPromptSubmit", json!({}));
    claude.end_transcript("assistant", "Done.", Some("end_turn"));
    claude.assert_woken(&claude.sandbox.send("s1", "the task"));
}

#[test]
fn a_setting_against_outside_messages_stops_wakes_and_hooks_and_is_named() {
    for (path, content) in [
        (SETTINGS, r#"{"crossSessionInbound": "hold"}"#),
        (SETTINGS, "\u{feff}{\r\n\"crossSessionInbound\": \"refuse\"\r\n}"),
        (SETTINGS, r#"{"crossSessionInbound": "hold",}"#),
        (PROJECT_SETTINGS, r#"{"crossSessionInbound": "refuse"}"#),
    ] {
        let claude = Claude::start();
        claude.replace(path, content);
        let (id, job) = claude.held("host_setting");
        assert_contains(&text(&job["last_error"]), &["`crossSessionInbound`", path]);
        for event in ["UserPromptSubmit", "PostToolUse", "Stop"] {
            assert_eq!(claude.hook(event, json!({})).stdout, "");
        }
        claude.replace(path, "{}");
        claude.assert_woken(&id);
    }
}

#[test]
fn in_bypass_mode_only_the_users_own_accept_lets_mail_in() {
    let claude = Claude::start();
    let accept = r#"{"crossSessionInbound": "accept"}"#;
    claude.replace(PROJECT_SETTINGS, accept);
    claude.hook("Stop", json!({"permission_mode": "bypassPermissions"}));
    let (id, job) = claude.held("host_setting");
    assert_contains(&text(&job["last_error"]), &["bypassPermissions"]);
    claude.replace(SETTINGS, accept);
    claude.assert_woken(&id);
}

#[test]
fn plan_mode_holds_mail_in_a_session_that_could_switch_to_bypass() {
    let sandbox = Sandbox::new();
    let hook = r#"echo '{"hook_event_name": "SessionStart", "session_id": "s1", "permission_mode": "plan"}' |
        CLAUDE_CODE_MESSAGING_SOCKET=$HOME/cc.sock "$0" hook --harness claude; echo ready; read line"#;
    let _socket = UnixListener::bind(sandbox.home.join("cc.sock")).unwrap();
    let program = super::other_process::shell_named(&sandbox, "claude");
    sandbox.start_worker();
    let arguments =
        ["-c", hook, env!("CARGO_BIN_EXE_courier"), "--allow-dangerously-skip-permissions"];
    let host = Running::start(sandbox.program(program).args(arguments));
    host.line();
    sandbox.ok(&["bind", "s1", "--harness", "claude", "--session", "s1"]);
    let job = sandbox.await_job(&sandbox.send("s1", "the task"), "reason", "host_setting");
    assert_contains(&text(&job["last_error"]), &["plan mode"]);
}

#[test]
fn esc_during_an_acknowledged_task_is_flagged_and_a_retry_wakes_the_session() {
    let claude = Claude::start();
    let sandbox = &claude.sandbox;
    sandbox.configure("[dispatch]\nstall_seconds = 0.2");
    let id = sandbox.send("s1", "the task");
    claude.assert_woken(&id);
    claude.record(json!({"sessionId": "s1", "status": "busy"}));
    claude.hook("UserPromptSubmit", json!({}));
    let mut relay = Mcp::both(sandbox, "claude");
    relay.call("courier_receive_messages", json!({"caller_session_id": "s1"}));
    relay.call("courier_acknowledge_message", json!({"caller_session_id": "s1", "message_id": id}));

    claude.end_transcript("user", "[Request interrupted by user]", None);
    claude.record(json!({"sessionId": "s1", "status": "idle"}));
    let item = super::supervision::await_only_item(sandbox, "stalled");
    assert_contains(&text(&item["detail"]), &["interrupted"]);
    assert!(claude.lines.try_recv().is_err());
    sandbox.ok(&["retry", &id]);
    claude.lines.recv_timeout(DEADLINE).unwrap();
    let mail = relay.call("courier_receive_messages", json!({"caller_session_id": "s1"}));
    assert_contains(&mail.to_string(), &["reminder", &id]);
}
