//! A started agent keeps its identity and its state, and Courier ends only what is its own.

use serde_json::{Value, json};

use crate::support::{
    Sandbox, Staffed, assert_contains, eventually, is_running, kill, text, until,
};

fn binding(sandbox: &Sandbox, alias: &str) -> Value {
    let all = sandbox.json(&["sessions"])["bindings"].take();
    let found = all.as_array().unwrap().iter().find(|it| it["alias"] == alias).unwrap();
    json!([found["session_id"], found["revision"]])
}

#[test]
fn an_alias_follows_its_terminal_and_a_session_that_returns_takes_up_its_task() {
    let sandbox = Staffed::new();
    let first = text(&sandbox.start("w", &[])["session_id"]);
    let task = text(&sandbox.json(&["send", "w", "task", "--no-dispatch"])["id"]);
    let show = |session: &str, revision: u32| {
        sandbox.ok(&["type", "w", &format!("show={session}")]);
        until("the alias has moved", || binding(&sandbox, "w") == json!([session, revision]));
    };
    show(&first, 1);
    sandbox.await_state(&task, "delivered");

    sandbox.ok(&["bind", "reviewer", "--harness", "gemini", "--session", &first]);
    show("second", 2);
    assert_eq!(binding(&sandbox, "reviewer"), json!([first, 1]));
    assert_contains(&text(&sandbox.job(&task)["stalled"]), &["closed"]);
    assert_eq!(sandbox.json(&["agents"])[0]["session_id"], "second");
    show(&first, 3);
    sandbox.await_job(&task, "stalled", Value::Null);
}

#[test]
fn a_restart_drops_the_first_starts_arguments_and_keeps_the_hosts_state() {
    let sandbox = Staffed::new();
    let arguments = [
        "--yolo",
        "review this",
        "--session-id",
        "U",
        "--approval-mode",
        "plan",
        "-i",
        "hello",
        "--policy=p",
    ];
    let mut spawn = sandbox.command(
        &[&["spawn", "gemini", "--headless", "--name", "w", "--"], &arguments[..]].concat(),
    );
    assert!(
        spawn
            .env("GEMINI_CLI_HOME", "/state/work")
            .env("CLAUDE_CODE_CHILD_SESSION", "1")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(!sandbox.read("environment").contains("CHILD_SESSION"));
    let session = text(&binding(&sandbox, "w")[0]);
    let assert_restarted = || {
        assert_eq!(
            sandbox.read("arguments"),
            format!("--yolo\n--approval-mode\nplan\n--policy=p\n--resume={session}\n")
        );
        assert_contains(&sandbox.read("environment"), &["GEMINI_CLI_HOME=/state/work\n"]);
    };

    sandbox.ok(&["layout", "save"]);
    sandbox.ok(&["type", "w", "crash"]);
    until("it has failed", || sandbox.json(&["agents"])[0]["state"] == "failed");
    sandbox.ok(&["resume", "w"]);
    assert_restarted();
    sandbox.ok(&["stop", "w"]);
    assert!(
        sandbox
            .command(&["layout", "restore"])
            .env("GEMINI_CLI_HOME", "/other")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_restarted();
    sandbox.ok(&["stop", "w"]);
    sandbox.start("w", &["--resume", &session]);
    assert_contains(&sandbox.read("environment"), &["GEMINI_CLI_HOME=/state/work\n"]);
}

#[test]
fn resume_takes_the_name_that_courier_gave() {
    let sandbox = Staffed::new();
    let record = sandbox.json(&["spawn", "gemini", "--headless"]);
    let name = text(&record["alias"]);
    sandbox.ok(&["stop", &name]);
    assert_contains(
        &sandbox.refused(&["spawn", "claude", "--headless", "--resume", &name]),
        &["no session of claude"],
    );
    assert_eq!(sandbox.start("w", &["--resume", &name])["session_id"], record["session_id"]);
}

#[test]
fn an_interrupted_spawn_leaves_nothing() {
    for signal in ["TERM", "HUP"] {
        let sandbox = Staffed::new();
        let mut spawn = sandbox.command(&["spawn", "gemini", "--headless", "--", "--silent"]);
        let child = spawn.stderr(std::process::Stdio::piped()).spawn().unwrap();
        let host =
            eventually("its host runs", || sandbox.json(&["agents"])[0]["process"]["pid"].as_u64());
        kill(child.id().into(), signal);
        let ended = child.wait_with_output().unwrap();
        assert_eq!(ended.status.code(), Some(130));
        assert_contains(&String::from_utf8_lossy(&ended.stderr), &["interrupted"]);
        assert!(!is_running(host));
        assert_eq!(sandbox.json(&["agents"]), json!([]));
    }
}

#[test]
fn a_spawn_under_nohup_outlasts_a_hang_up() {
    let sandbox = Staffed::new();
    let mut spawn = sandbox.program("/bin/sh");
    let script = r#"trap "" HUP && exec "$0" spawn gemini --headless --timeout 3 -- --silent"#;
    spawn.args(["-c", script, env!("CARGO_BIN_EXE_courier")]);
    let child = spawn.stderr(std::process::Stdio::piped()).spawn().unwrap();
    eventually("its host runs", || sandbox.json(&["agents"])[0]["process"]["pid"].as_u64());
    kill(child.id().into(), "HUP");
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("within 3s") && !said.contains("interrupted"), "{said}");
}

#[test]
fn a_host_with_no_mcp_server_is_said_to_have_none() {
    let sandbox = Staffed::new();
    let spawned =
        sandbox.run(&["spawn", "gemini", "--headless", "--name", "w", "--", "--no-server"]);
    assert_contains(&spawned.stderr, &["has not started Courier's MCP server"]);
    assert_contains(&sandbox.ok(&["agents"]), &["no tools"]);
}

#[test]
#[cfg(target_os = "linux")]
fn stop_spares_a_tmux_server_that_the_agent_has_started() {
    let sandbox = Staffed::new();
    sandbox.start("w", &["--", "--tmux", "--orphan"]);
    let pids = |file: &str| -> Vec<u64> {
        let line = eventually("the pids", || {
            std::fs::read_to_string(sandbox.home.join(file)).ok().filter(|it| it.ends_with('\n'))
        });
        line.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    };
    let (shared, orphan) = (pids("shared"), pids("orphan"));
    sandbox.ok(&["stop", "w"]);
    let running: Vec<_> = shared.iter().chain(&orphan).map(|pid| is_running(*pid)).collect();
    shared.iter().filter(|pid| is_running(**pid)).for_each(|pid| kill(*pid, "KILL"));
    assert_eq!(running, [true, true, false]);
}

#[test]
fn a_run_of_one_prompt_takes_neither_the_open_session_nor_its_mail() {
    let sandbox = Sandbox::with_session("claude", "open");
    let id = sandbox.send("open", "secret-task");
    let (host, script) = (
        sandbox.home.join("host"),
        r#"for event in SessionStart UserPromptSubmit PostToolUse Stop SessionEnd; do
        "$COURIER" hook --harness claude <<< "{\"hook_event_name\": \"$event\", \"session_id\": \"open\"}"; done; true"#,
    );
    std::os::unix::fs::symlink("/bin/bash", &host).unwrap();
    let mut copy = sandbox.program(&host);
    let output = copy
        .args(["-c", script, "claude", "-p"])
        .env("COURIER", env!("CARGO_BIN_EXE_courier"))
        .output()
        .unwrap();

    assert_eq!((output.stdout, output.stderr), (vec![], vec![]));
    assert_eq!(sandbox.json(&["sessions"])["peers"][0]["online"], 1);
    assert_eq!(sandbox.status(&id)["state"], "queued");
    assert_contains(
        &sandbox.hook("claude", "open", "UserPromptSubmit", json!({"prompt": "Go."})).stdout,
        &["secret-task"],
    );
}
