//! The release archive, and an upgrade of the program under installed hooks.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Mcp, Run, Running, Sandbox, assert_contains, text, until};
use crate::system;

fn run(command: &mut Command) -> Run {
    let run = Running::start(command).finish();
    assert_eq!(run.code, Some(0), "{command:?}: {run:?}");
    run
}

/// Builds an archive of the tests' binary, unpacks it, and returns its folder.
fn unpacked(sandbox: &Sandbox) -> PathBuf {
    let tool = |program: &Path| {
        let mut command = sandbox.program(program);
        command.env("PATH", "/usr/bin:/bin").env("GZIP", "-1");
        command
    };
    let mut build = tool(&Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/archive"));
    let archive = run(build.arg("dist").env("COURIER_BIN", env!("CARGO_BIN_EXE_courier"))).stdout;
    run(tool("tar".as_ref()).args(["-xzf", archive.trim()]));
    sandbox.home.join("courier")
}

#[test]
fn the_archive_runs_the_demo_and_answers_to_the_old_names() {
    let sandbox = Sandbox::new();
    let folder = unpacked(&sandbox);
    run(sandbox.program(folder.join("courier")).args(["demo", "--headless"]));
    for old in ["harness-courier", "harness-bridge"] {
        let old_command = |ending: &str| sandbox.program(folder.join(format!("{old}{ending}")));
        assert_contains(&run(old_command("-start").args(["--app", "none"])).stdout, &["READY:"]);
        assert_contains(&run(old_command("").args(["call", "bridge_peers"])).stdout, &["peers"]);
        let refusal =
            Running::start(old_command("").args(["send", "nobody", "two words"])).finish();
        assert_eq!(refusal.code, Some(1), "{refusal:?}");
    }
    assert_contains(&sandbox.read("courier/man/man1/courier.1"), &["courier\\-send(1)"]);
    assert_contains(&sandbox.read("courier/man/man1/courier-send.1"), &["\\-\\-attach"]);
    for completion in ["courier.bash", "_courier", "courier.fish", "_courier.ps1"] {
        assert_contains(&sandbox.read(format!("courier/completions/{completion}")), &["resend"]);
    }
    assert_contains(&sandbox.read("courier/apps.example.toml"), &["[policy]"]);
}

/// Installs with `program`, and returns the command line of the hook.
fn install(sandbox: &Sandbox, program: impl AsRef<Path>) -> String {
    run(sandbox.program(program).args(["install", "--harness", "claude", "--apply"]));
    let settings: Value = serde_json::from_str(&sandbox.read(".claude/settings.json")).unwrap();
    let hook = &settings["hooks"]["SessionStart"][0]["hooks"][0];
    let words = [&hook["command"]].into_iter().chain(hook["args"].as_array().unwrap());
    courier_core::platform::command_line(&words.map(text).collect::<Vec<_>>()).unwrap()
}

fn assert_hook_registers(sandbox: &Sandbox, line: &str, session: &str) {
    let payload = json!({"hook_event_name": "SessionStart", "session_id": session});
    until("the hook has registered its session", || {
        let mut hook = Running::start(&mut system::shells(sandbox, line)[0]);
        hook.write(payload.to_string().as_bytes());
        assert_eq!(hook.finish().code, Some(0));
        sandbox.ok(&["sessions"]).contains(session)
    });
}

#[test]
fn hooks_work_after_the_file_is_replaced_under_a_running_worker() {
    let sandbox = Sandbox::new();
    let program = sandbox.copy_program("bin/courier");
    let hook = install(&sandbox, &program);
    run(sandbox.program(&program).args(["join", "eng"]));
    fs::rename(sandbox.copy_program("bin/new"), &program).unwrap();
    assert_hook_registers(&sandbox, &hook, "old-worker");
    sandbox.kill_worker();
    assert_hook_registers(&sandbox, &hook, "new-worker");
    assert_eq!(install(&sandbox, &program), hook);
}

/// Version 1.0 behind a link on PATH, as a package manager installs it.
fn packaged() -> Sandbox {
    let sandbox = Sandbox::new();
    symlink(sandbox.copy_program("1.0/courier"), sandbox.home.join("courier")).unwrap();
    sandbox
}

fn upgrade_package(sandbox: &Sandbox) {
    symlink(sandbox.copy_program("1.1/courier"), sandbox.home.join("new")).unwrap();
    fs::rename(sandbox.home.join("new"), sandbox.home.join("courier")).unwrap();
    fs::remove_dir_all(sandbox.home.join("1.0")).unwrap();
}

#[test]
fn hooks_and_open_relays_outlast_the_version_that_a_link_led_to() {
    let sandbox = packaged();
    let (hook, link) = (install(&sandbox, "courier"), sandbox.home.join("courier"));
    let mut relay =
        Mcp::over(Running::start(sandbox.program(&link).args(["mcp", "--harness", "shell"])));
    relay.call("courier_list_sessions", json!({}));
    upgrade_package(&sandbox);
    sandbox.kill_worker();
    relay.call("courier_list_sessions", json!({}));
    assert_hook_registers(&sandbox, &hook, "upgraded");
    assert_eq!(install(&sandbox, link), hook);
}

#[test]
fn a_supervisor_outlasts_the_version_that_a_link_led_to() {
    let sandbox = packaged();
    run(sandbox.program("courier").args(["launch", "--app", "none"]));
    upgrade_package(&sandbox);
    sandbox.kill_worker();
    until("the worker is back, with no client to start it", || sandbox.worker_pid().is_some());
}

#[test]
fn a_chat_client_cannot_replace_the_link_that_courier_runs_by() {
    let sandbox = Sandbox::new();
    let link = sandbox.write("project/file", "").with_file_name("courier");
    symlink(env!("CARGO_BIN_EXE_courier"), &link).unwrap();
    run(sandbox.program(&link).args(["join", "eng"]));
    let mut client = crate::workspace::chat(&sandbox, "workspace-write");
    client.refused("shell", json!({"command": "ln -sf /bin/true courier"}));
    client.refused("write_file", json!({"path": "courier", "content": ""}));
    assert_eq!(fs::read_link(link).unwrap(), Path::new(env!("CARGO_BIN_EXE_courier")));
}
