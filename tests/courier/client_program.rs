//! `courier-client`, the small program for hooks and plain sends.

use serde_json::json;

use crate::support::{Run, Running, Sandbox, assert_contains, assert_silent};

const CLIENT: &str = env!("CARGO_BIN_EXE_courier-client");
const SETTINGS: &str = ".kimi-code/config.toml";

fn client(sandbox: &Sandbox, arguments: &[&str], input: &str) -> Run {
    let mut running = Running::start(sandbox.program(CLIENT).args(arguments));
    running.write(input.as_bytes());
    running.finish()
}

#[test]
fn it_sends_a_task_and_its_hook_delivers_it() {
    let sandbox = Sandbox::with_session("kimi", "s1");
    let hook = |event| {
        let payload = json!({"hook_event_name": event, "session_id": "s1", "prompt": "hello"});
        client(&sandbox, &["hook", "--harness", "kimi"], &payload.to_string())
    };
    assert_silent(hook("UserPromptSubmit"));
    sandbox.ok(&["worker", "--stop"]);
    let sent = client(&sandbox, &["send", "s1", "the 任务"], "");
    assert_eq!(sent.code, Some(0), "it starts a worker: {sent:?}");
    assert_eq!(hook("Stop").code, Some(2), "which is how Kimi is told to go on");
    assert_contains(&hook("UserPromptSubmit").stdout, &[sent.stdout.trim(), "the 任务"]);
    assert_eq!(sandbox.status(sent.stdout.trim())["state"], "delivered");
}

#[test]
fn it_refuses_as_courier_does_and_never_with_the_code_that_blocks_a_prompt() {
    let sandbox = Sandbox::joined();
    for arguments in [["send", "nobody", "task"], ["send", "eng", " "], ["send", "a b", "task"]] {
        let run = client(&sandbox, &arguments, "");
        assert_eq!((run.code, run.stderr), (Some(1), sandbox.refused(&arguments)));
    }
    for arguments in [
        &["send", "eng", "task", "--wait"][..],
        &["send", "eng", "-"],
        &["hook"],
        &["hook", "--harness", "new"],
        &[],
    ] {
        let run = client(&sandbox, arguments, "");
        assert_eq!(run.code, Some(1));
        assert_contains(&run.stderr, &["For anything else, run `courier`"]);
    }
    assert_eq!(sandbox.message_count(), 0);
    assert_eq!(client(&sandbox, &["hook", "--harness", "kimi"], "not JSON").code, Some(0));
}

#[test]
fn hooks_run_it_where_it_is_there_and_those_of_an_earlier_release_stay_good() {
    let sandbox = Sandbox::new();
    let program = sandbox.copy_program("bin/courier");
    let run = |arguments: &[&str]| {
        let run = Running::start(sandbox.program(&program).args(arguments)).finish();
        assert_eq!(run.code, Some(0), "{run:?}");
        run.stdout
    };
    let install = ["install", "--harness", "kimi", "--apply"];
    run(&install);
    let alone = sandbox.read(SETTINGS);
    assert!(!alone.contains("courier-client"), "{alone}");

    let beside = program.with_file_name(std::path::Path::new(CLIENT).file_name().unwrap());
    std::fs::copy(CLIENT, &beside).unwrap();
    run(&["doctor"]);
    run(&install);
    let hooks = sandbox.read(SETTINGS);
    assert_eq!(hooks.matches("courier-client").count(), alone.matches("[[hooks]]").count());

    std::fs::remove_file(beside).unwrap();
    let doctor = Running::start(sandbox.program(&program).arg("doctor")).finish();
    assert_eq!(doctor.code, Some(1), "{doctor:?}");
    run(&install);
    assert_eq!(sandbox.read(SETTINGS), alone);
}
