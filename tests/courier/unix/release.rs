//! The release archive, and an upgrade of the program under installed hooks.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, Running, Sandbox, assert_contains, text, until};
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
        assert_contains(
            &run(old_command("").args(["call", "bridge_list_sessions"])).stdout,
            &["peers"],
        );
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
fn install(sandbox: &Sandbox, program: &Path) -> String {
    run(sandbox.program(program).args(["install", "--harness", "claude", "--apply"]));
    let settings: Value = serde_json::from_str(&sandbox.read(".claude/settings.json")).unwrap();
    text(&settings["hooks"]["SessionStart"][0]["hooks"][0]["command"])
}

/// A new worker must start from the new file, so the old one is killed first.
fn assert_hook_works(sandbox: &Sandbox, line: &str) {
    sandbox.kill_worker();
    let payload = json!({"hook_event_name": "SessionStart", "session_id": "after-the-upgrade"});
    until("the hook has registered its session", || {
        let mut hook = Running::start(&mut system::shells(sandbox, line)[0]);
        hook.write(payload.to_string().as_bytes());
        assert_eq!(hook.finish().code, Some(0));
        sandbox.ok(&["sessions"]).contains("after-the")
    });
}

#[test]
fn hooks_work_after_the_file_is_replaced_under_a_running_worker() {
    let sandbox = Sandbox::new();
    let program = sandbox.copy_program("bin/courier");
    let hook = install(&sandbox, &program);
    run(sandbox.program(&program).args(["join", "eng"]));
    fs::rename(sandbox.copy_program("bin/new"), &program).unwrap();
    assert_hook_works(&sandbox, &hook);
    assert_eq!(install(&sandbox, &program), hook);
}

#[test]
fn hooks_work_after_a_package_manager_moves_its_link_and_removes_the_old_version() {
    let sandbox = Sandbox::new();
    let link = sandbox.home.join("courier");
    symlink(sandbox.copy_program("1.0/courier"), &link).unwrap();
    let hook = install(&sandbox, &link);
    run(sandbox.program(&link).args(["join", "eng"]));
    fs::remove_file(&link).unwrap();
    symlink(sandbox.copy_program("1.1/courier"), &link).unwrap();
    fs::remove_dir_all(sandbox.home.join("1.0")).unwrap();
    assert_hook_works(&sandbox, &hook);
}
