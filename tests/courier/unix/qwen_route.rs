//! Qwen Code's route, against a fixture of its socket.

use std::io::Read;
use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use crate::support::{Run, Running, Sandbox, assert_contains, assert_silent, contents, text};

const TOKEN: &str = "c0ffee-token";

/// This process plays the host of the session `s1`.
fn start() -> (Sandbox, UnixListener) {
    let sandbox = Sandbox::new();
    let listener = UnixListener::bind(sandbox.home.join("qwen.sock")).unwrap();
    sandbox.start_worker();
    hook(&sandbox, "SessionStart");
    hook(&sandbox, "Stop");
    sandbox.ok(&["bind", "s1", "--harness", "qwen", "--session", "s1"]);
    (sandbox, listener)
}

fn start_child(sandbox: &Sandbox, verb: &str) -> Running {
    let mut command = sandbox.command(&[verb, "--harness", "qwen"]);
    command.env("QWEN_CODE_MESSAGING_SOCKET", sandbox.home.join("qwen.sock"));
    Running::start(command.env("QWEN_CODE_MESSAGING_TOKEN", TOKEN))
}

fn hook(sandbox: &Sandbox, event: &str) -> Run {
    let payload = json!({"hook_event_name": event, "session_id": "s1", "prompt": "hello", "cwd": sandbox.home.join("project")});
    let mut hook = start_child(sandbox, "hook");
    hook.write(payload.to_string().as_bytes());
    hook.finish()
}

#[test]
fn a_wake_follows_the_token_which_is_never_stored() {
    let (sandbox, listener) = start();
    let _server = start_child(&sandbox, "mcp");
    sandbox.kill_worker();
    let id = sandbox.send("s1", "the task");
    assert_eq!(sandbox.await_job(&id, "state", "submitted")["route"], "qwen_socket");
    let mut heard = String::new();
    listener.accept().unwrap().0.read_to_string(&mut heard).unwrap();
    let lines: Vec<Value> = heard.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&lines[0]["token"], &lines[1]["toSessionId"]), (&json!(TOKEN), &json!("s1")));
    assert_contains(&text(&lines[1]["message"]["content"]), &[&format!("[COURIER_WAKE:{id}:")]);
    let files = contents(sandbox.db.parent().unwrap()).into_values().flatten();
    let stored: String = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    assert!(stored.contains("the task") && !stored.contains(TOKEN));
}

#[test]
fn the_users_controls_stop_wakes_and_hooks_and_a_project_cannot_lift_them() {
    let (user, project) = (".qwen/settings.json", "project/.qwen/settings.json");
    let inbound =
        |value| format!("{{ // mine\n\"agents\": {{\"crossSessionInbound\": \"{value}\"}}}}");
    for (of_user, of_project, named) in [
        (inbound("refuse"), inbound("accept"), "refuse"),
        (inbound("accept"), inbound("hold"), "hold"),
        (
            r#"{"agents": {"crossSessionMessaging": false}}"#.into(),
            String::new(),
            "crossSessionMessaging",
        ),
        (r#"{"agents": {"crossSessionInbound": "#.into(), String::new(), "cannot be read"),
    ] {
        let (sandbox, _listener) = start();
        sandbox.write(user, of_user);
        sandbox.write(project, of_project);
        let id = sandbox.send("s1", "the task");
        assert_contains(&sandbox.await_job(&id, "reason", "host_setting").to_string(), &[named]);
        assert_silent(hook(&sandbox, "UserPromptSubmit"));
    }
}
