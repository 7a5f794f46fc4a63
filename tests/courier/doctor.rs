use serde_json::{Value, json};

use crate::dispatch::with_kimi;
use crate::support::{Run, Sandbox, assert_contains, text};

/// The names of the checks that failed.
fn failures(run: &Run) -> Vec<String> {
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let failed: Vec<_> = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["status"] == "fail")
        .map(|check| text(&check["name"]))
        .collect();
    assert_eq!(run.code, Some(i32::from(!failed.is_empty())));
    failed
}

#[test]
fn it_names_each_broken_part_of_the_set_up() {
    let sandbox = Sandbox::new();
    let check = || failures(&sandbox.run(&["doctor", "--json"]));
    sandbox.ok(&["install", "--harness", "kimi", "--role", "receiver", "--apply"]);
    assert_eq!(check(), [""; 0]);
    sandbox.ok(&["install", "--harness", "codex", "--apply"]);
    sandbox.write(".kimi-code/mcp.json", "{}");
    sandbox.configure("nonsense");
    assert_eq!(check(), ["config", "codex hook trust", "kimi registration"]);
}

#[test]
fn it_suggests_reinstalling_a_server_that_is_not_compact() {
    for (harness, file) in
        [("claude", ".claude.json"), ("opencode", ".config/opencode/opencode.json")]
    {
        let sandbox = Sandbox::new();
        let install = || sandbox.ok(&["install", "--harness", harness, "--apply"]);
        let registration = || {
            let report = sandbox.json(&["doctor"]);
            let mut checks = report["checks"].as_array().unwrap().iter();
            checks.find(|check| check["name"] == format!("{harness} registration")).unwrap().clone()
        };
        install();
        let mut settings: Value = serde_json::from_str(&sandbox.read(file)).unwrap();
        let (servers, words) =
            if harness == "claude" { ("mcpServers", "args") } else { ("mcp", "command") };
        let server = &mut settings[servers]["courier"];
        server["timeout"] = json!(90_000);
        let words = server[words].as_array_mut().unwrap();
        words.truncate(words.iter().position(|word| word == "--compact").unwrap());
        sandbox.write(file, settings.to_string());
        assert_contains(
            &registration().to_string(),
            &["warn", "without --compact", "courier install"],
        );

        install();
        assert_eq!(registration()["status"], "ok");
    }
}

#[test]
fn it_warns_of_each_host_that_only_typing_wakes() {
    for harness in ["gemini", "copilot"] {
        let sandbox = Sandbox::new();
        sandbox.ok(&["install", "--harness", harness, "--apply"]);
        let wakes = || {
            let report = sandbox.json(&["doctor"]);
            let mut checks = report["checks"].as_array().unwrap().iter();
            checks.find(|check| check["name"] == format!("{harness} wakes")).unwrap().clone()
        };
        assert_contains(&wakes().to_string(), &["warn", &format!("courier run {harness}")]);
        sandbox.configure("[policy]\ntmux_wake = true");
        assert_eq!(wakes()["status"], "ok");
    }
}

#[test]
fn a_round_trip_passes_when_the_session_answers() {
    let sandbox = Sandbox::joined();
    let doctor = sandbox.spawn(&["doctor", "eng"]);
    let task = sandbox.json(&["inbox", "--as", "eng", "--wait"])[0].take();
    sandbox.ok(&[
        "reply",
        &text(&task["id"]),
        text(&task["body"]).rsplit(' ').next().unwrap(),
        "--as",
        "eng",
    ]);
    let run = doctor.finish();
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_contains(&run.stdout, &["ok    wake", "shell_inbox", "ok    result"]);
}

#[test]
fn a_round_trip_names_the_step_that_broke() {
    let (sandbox, kimi) = with_kimi("[dispatch]\ngrace_seconds = 0.1");
    let check = |alias| failures(&sandbox.run(&["doctor", alias, "--json"]));
    assert_eq!(check("nobody"), ["send"]);
    assert_eq!(check("k1"), ["fetch"]);
    kimi.set_session("k1", json!({"archived": true}));
    assert_eq!(check("k1"), ["wake"]);
}
