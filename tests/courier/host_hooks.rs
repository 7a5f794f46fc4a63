//! The hook dialects and identities of Claude Code, Gemini CLI and OpenCode's plugin.

use serde_json::{Value, json};

use crate::support::{Mcp, Run, Sandbox, assert_contains, assert_silent, text};

const RECEIVE: &str = "courier_receive_messages";

/// A session `s1`, and the id of a task that waits for it.
fn with_mail(harness: &str, body: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.start_worker();
    let start = if harness == "opencode" { "session.opened" } else { "SessionStart" };
    sandbox.hook(harness, "s1", start, json!({"cwd": sandbox.home}));
    sandbox.ok(&["bind", "s1", "--harness", harness, "--session", "s1"]);
    let id = sandbox.send("s1", body);
    sandbox.await_job(&id, "state", "held");
    (sandbox, id)
}

#[track_caller]
fn printed(run: Run) -> Value {
    assert_eq!(run.code, Some(0), "{run:?}");
    serde_json::from_str(&run.stdout).unwrap()
}

#[track_caller]
fn context(run: Run) -> String {
    text(&printed(run)["hookSpecificOutput"]["additionalContext"])
}

#[test]
fn claude_is_pointed_to_mail_in_a_turn_and_given_it_at_a_prompt() {
    let (sandbox, id) = with_mail("claude", "the task");
    let hook = |event, payload| sandbox.hook("claude", "s1", event, payload);
    assert_silent(hook("SessionStart", json!({"source": "resume"})));
    assert_silent(hook("PostToolUse", json!({"agent_id": "helper"})));
    for event in ["PostToolUse", "Stop"] {
        let pointer = context(hook(event, json!({})));
        assert!(pointer.contains(RECEIVE) && !pointer.contains("the task"), "{pointer}");
    }
    assert_silent(hook("Stop", json!({"stop_hook_active": true})));
    assert_eq!(sandbox.status(&id)["state"], "queued");
    assert_contains(&context(hook("UserPromptSubmit", json!({}))), &[&id, "the task"]);
    assert_eq!(sandbox.status(&id)["state"], "delivered");
}

#[test]
fn claudes_call_is_known_by_its_tool_use_id() {
    let (sandbox, id) = with_mail("claude", "the task");
    let announce = |session, call: &str, agent: Option<&str>| {
        let tool = format!("mcp__courier__{RECEIVE}");
        let payload = json!({"tool_name": tool, "tool_use_id": call, "agent_id": agent});
        sandbox.hook("claude", session, "PreToolUse", payload)
    };
    let mut host = Mcp::both(&sandbox, "claude");
    announce("s1", "first", None);
    announce("s2", "second", None);
    host.meta = json!({"claudecode/toolUseId": "second"});
    assert_eq!(host.call(RECEIVE, json!({})), json!([]));
    host.meta = json!({"claudecode/toolUseId": "first"});
    assert_eq!(host.call(RECEIVE, json!({}))[0]["id"], id);

    let subagent = announce("s1", "third", Some("helper"));
    assert_eq!(subagent.code, Some(2));
    assert_contains(&subagent.stderr, &["SESSION_MISMATCH", "subagent"]);
}

#[test]
fn gemini_gets_a_body_that_its_escaping_cannot_alter() {
    let body = "make Vec<u8> -> </hook_context> & more";
    let (sandbox, _) = with_mail("gemini", body);
    assert_silent(sandbox.hook("gemini", "s1", "AfterTool", json!({})));
    let told = context(sandbox.hook("gemini", "s1", "BeforeAgent", json!({"prompt": "hello"})));
    assert!(!told.contains(['<', '>']), "{told}");
    let mail: Value = serde_json::from_str(told.lines().last().unwrap()).unwrap();
    assert_eq!(mail[0]["body"], body);
}

/// Gemini forgets `stop_hook_active` once the continued turn has called a tool.
#[test]
fn geminis_turn_is_continued_once_for_each_prompt() {
    let (sandbox, _) = with_mail("gemini", &"长".repeat(6_000));
    let hook = |event, prompt: &str| {
        sandbox.hook("gemini", "s1", event, json!({"prompt": prompt, "stop_hook_active": false}))
    };
    for _ in 0..2 {
        assert_contains(&context(hook("BeforeAgent", "hello")), &[RECEIVE]);
        let verdict = printed(hook("AfterAgent", "hello"));
        assert_eq!(verdict["decision"], "deny");
        assert_silent(hook("BeforeAgent", &text(&verdict["reason"])));
        assert_silent(hook("AfterTool", ""));
        assert_silent(hook("AfterAgent", "hello"));
    }
}

#[test]
fn geminis_turn_that_began_with_a_wake_can_end() {
    let (sandbox, id) = with_mail("gemini", "the task");
    let wake = json!({"prompt": format!("[COURIER_WAKE:{id}:1]")});
    sandbox.hook("gemini", "s1", "BeforeAgent", wake.clone());
    let result = json!({"caller_session_id": "s1", "message_id": id, "body": "done"});
    Mcp::both(&sandbox, "gemini").call("courier_return_result", result);
    assert_silent(sandbox.hook("gemini", "s1", "AfterAgent", wake));
}

#[test]
fn geminis_call_may_carry_its_own_flag_and_gets_no_bare_list() {
    let (sandbox, id) = with_mail("gemini", "the task");
    let arguments = json!({"wait_for_previous": true});
    let call = json!({"tool_input": arguments, "mcp_context": {"tool_name": RECEIVE}});
    assert_silent(sandbox.hook("gemini", "s1", "BeforeTool", call));
    let result = Mcp::both(&sandbox, "gemini").result(RECEIVE, arguments.clone());
    assert_eq!(result["structuredContent"]["items"][0]["id"], id, "{result}");
    assert_contains(
        &Mcp::both(&sandbox, "kimi").refused(RECEIVE, arguments),
        &["unknown argument"],
    );
}

#[test]
fn opencode_gets_a_body_only_with_a_prompt_that_runs_at_once() {
    let (sandbox, id) = with_mail("opencode", "the task");
    let prompt = |payload| sandbox.hook("opencode", "s1", "chat.message", payload);
    assert_silent(prompt(json!({"agent_id": "child"})));
    assert_silent(prompt(json!({"is_queued": true})));
    assert_eq!(sandbox.status(&id)["state"], "queued");
    assert_contains(&prompt(json!({"is_queued": false})).stdout, &[&id, "the task"]);
    assert_eq!(sandbox.status(&id)["state"], "delivered");
}

#[test]
fn opencodes_plugin_vouches_for_a_call_and_stops_one_in_anothers_name() {
    let (sandbox, id) = with_mail("opencode", "the task");
    let announce = |session, arguments: Value| {
        let call = json!({"tool_name": RECEIVE, "tool_call_id": "1", "tool_input": arguments});
        sandbox.hook("opencode", session, "tool.execute.before", call)
    };
    let forged = announce("s2", json!({"caller_session_id": "s1"}));
    assert!(forged.code == Some(2) && forged.stderr.starts_with("SESSION_MISMATCH"), "{forged:?}");
    assert_silent(announce("s1", json!({})));
    assert_eq!(Mcp::both(&sandbox, "opencode").call(RECEIVE, json!({}))[0]["id"], id);
}
