//! Fuzzes what a hook, a relay, the socket and the config file take in. `COURIER_FUZZ=N` runs N times the cases.

mod damage;

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};

use courier_core::config::Config;
use courier_core::protocol::{SendRequest, Version};
use courier_core::{MailboxPaths, RequestKey, platform, text};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{self, TestRunner};
use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox};

#[track_caller]
fn fuzz<S: Strategy>(cases: u32, inputs: S, check: impl FnMut(S::Value)) {
    let factor = std::env::var("COURIER_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    let config = test_runner::Config {
        cases: cases * factor,
        max_shrink_iters: 200,
        failure_persistence: None,
        ..Default::default()
    };
    let check = RefCell::new(check);
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        check.borrow_mut()(input);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

fn one_line(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.retain(|&byte| byte != b'\n');
    [bytes, b"\n".into()].concat()
}

/// A mailbox with one task, and its worker.
struct Target {
    sandbox: Sandbox,
    task: String,
    pid: Option<u64>,
}

impl Target {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.ok(&["join", "eng"]);
        Self { task: sandbox.send("eng", "task"), pid: sandbox.worker_pid(), sandbox }
    }

    fn assert_unharmed(&self) {
        assert_eq!(self.sandbox.worker_pid(), self.pid);
        assert_eq!(self.sandbox.status(&self.task)["body"], "task");
        self.sandbox.ok(&["list"]);
        self.sandbox.ok(&["sessions"]);
        assert!(!self.sandbox.log().contains("hit a bug"));
    }
}

fn hook_payloads(task: &str) -> Vec<Value> {
    #[rustfmt::skip]
    let events = [
        "SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PermissionRequest", "PermissionResult",
        "SubagentStop", "Stop", "SessionEnd", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "Notification",
    ];
    let payload = |event| {
        json!({
            "hook_event_name": event, "session_id": "s", "session_title": "title", "cwd": "project", "source": "clear",
            "prompt": [{"text": format!("[COURIER_WAKE:{task}:1]")}], "permission_mode": "default", "decision": "approved",
            "tool_name": "mcp__courier__courier_receive_messages", "tool_call_id": "1", "tool_use_id": "1",
            "tool_input": {"offset": 1}, "mcp_context": {"tool_name": "courier_receive_messages"}, "timestamp": "1",
            "stop_hook_active": false,
        })
    };
    events.map(payload).into()
}

#[test]
fn a_hook_fails_open_on_any_input() {
    let target = Target::new();
    let payloads =
        damage::json(hook_payloads(&target.task)).prop_map(|payload| payload.to_string());
    let harnesses =
        select(&["codex", "kimi", "zcode", "claude", "gemini", "opencode", "copilot"][..]);
    fuzz(100, (harnesses, damage::bytes(payloads)), |(harness, payload)| {
        let run = target.sandbox.run_with(&["hook", "--harness", harness], payload);
        assert_eq!((run.code, run.stderr.as_str()), (Some(0), ""));
    });
    assert!(target.sandbox.json(&["sessions"])["peers"].as_array().unwrap().len() > 1);
    target.assert_unharmed();
}

/// All but those that may rightly never be answered, end the worker, or read a file.
fn requests(task: &str) -> Vec<Value> {
    let mut send = json!(SendRequest::new(vec!["eng".parse().unwrap()], "more".into()));
    (send["op"], send["deadline"], send["tag"]) = (json!("send"), json!(3_600), json!("tag"));
    let session = json!({"harness": "kimi", "session_id": "s"});
    let hook = json!({
        "op": "hook", "session": session, "signal": "prompted", "event": "e", "title": "t", "folder": {"project": "p"},
        "origin": {"pid": std::process::id(), "home": null}, "call": {"begins": {"call_id": "1", "digest": "d"}},
        "wake": task, "handover": {"bodies": {"bytes": 7_000}}, "cleared": true,
    });
    vec![
        send,
        hook,
        json!({"op": "bind", "alias": "a", "session": session, "title": "t", "replace": true, "expect_revision": null}),
        json!({"op": "join", "alias": "b", "cwd": "p"}),
        json!({"op": "unbind", "alias": "a"}),
        json!({"op": "inbox", "alias": "eng", "wait": false, "seconds": 0}),
        json!({"op": "confirm", "session": {"harness": "shell", "session_id": "eng"}, "messages": [task], "at": 1}),
        json!({"op": "progress", "alias": "eng", "message": task, "text": "t"}),
        json!({"op": "retry", "message": task, "force": true}),
        json!({"op": "resend", "message": task, "to": "a"}),
        json!({"op": "cancel", "message": task, "reason": "r"}),
        json!({"op": "finish", "alias": "eng", "message": task, "result": "r", "kind": "failed", "attachments": []}),
    ]
}

#[test]
fn the_worker_answers_any_line() {
    let target = Target::new();
    let stream = platform::connect(&MailboxPaths::new(&target.sandbox.db).unwrap()).unwrap();
    let (mut stream, mut served) = (BufReader::new(stream), 0);
    let envelopes = damage::json(requests(&target.task)).prop_map(|request| {
        json!({"key": RequestKey::generate(), "spent": 0.5, "request": request}).to_string()
    });
    fuzz(500, damage::bytes(envelopes), |line| {
        // The version is spared, since a later one rightly ends the worker.
        let version = format!(r#"{{"version":{},"#, json!(Version::current()));
        let line = [version.as_bytes(), line.get(1..).unwrap_or_default()].concat();
        stream.get_mut().write_all(&one_line(line)).unwrap();
        let reply = (&mut stream).lines().next().expect("the worker hung up").unwrap();
        assert!(!reply.contains("hit a bug"), "{reply}");
        served += usize::from(serde_json::from_str::<Value>(&reply).unwrap().get("ok").is_some());
    });
    assert!(served > 20, "the samples are out of date");
    target.assert_unharmed();
}

fn tool_calls(task: &str) -> Vec<Value> {
    let calls = [
        (
            "send_message",
            json!({"aliases": ["eng"], "body": "b", "deadline": 3_600, "after": [task], "idempotency_key": "k"}),
        ),
        (
            "send_message",
            json!({"alias": "eng", "body": "b", "deadline": 3_600, "reply_to": task, "kind": "note"}),
        ),
        ("get_message_status", json!({"message_id": task, "result_offset": 1})),
        ("get_agent_status", json!({"alias": "eng", "stale_after_seconds": 60})),
        ("list_messages", json!({"open": true, "to": "eng", "limit": 5, "offset": 1})),
        (
            "bind_target",
            json!({"alias": "a", "harness": "shell", "session_id": "eng", "title": "t"}),
        ),
        ("receive_messages", json!({"caller_session_id": "eng", "message_id": task, "offset": 1})),
        ("report_progress", json!({"caller_session_id": "eng", "message_id": task, "body": "b"})),
    ];
    let call = |(tool, arguments)| json!({"name": format!("courier_{tool}"), "arguments": arguments, "_meta": {"progressToken": 1}});
    calls.map(call).into()
}

#[test]
fn a_relay_answers_any_call() {
    let target = Target::new();
    let (mut host, mut served) = (Mcp::both(&target.sandbox, "shell"), 0);
    let calls = damage::json(tool_calls(&target.task)).prop_map(|params| params.to_string());
    fuzz(300, damage::bytes(calls), |params| {
        let line = [br#"{"id":1,"method":"tools/call","params":"#, &*params, b"}"].concat();
        host.relay.write(&one_line(line));
        let response = host.next_frame();
        assert!(!response.to_string().contains("hit a bug"), "{response}");
        served += usize::from(response["result"]["isError"] == false);
    });
    assert!(served > 10, "the samples are out of date");
    target.assert_unharmed();
}

#[test]
fn any_config_is_read_or_refused_with_its_line() {
    let example = include_str!("../../../apps.example.toml").lines();
    let lines =
        example.map(|line| line.trim_start_matches('#')).filter(|line| !line.starts_with(' '));
    let sample = lines.collect::<Vec<_>>().join("\n");
    Config::parse(&sample).unwrap();
    fuzz(2_000, damage::bytes(Just(sample)), |bytes| {
        let Ok((source, _)) = text::decode(&bytes) else { return };
        let Err(error) = Config::parse(&source) else { return };
        let line: usize =
            error.strip_prefix("line ").unwrap().split(':').next().unwrap().parse().unwrap();
        assert!((1..=source.split('\n').count()).contains(&line), "{error}");
    });
}
