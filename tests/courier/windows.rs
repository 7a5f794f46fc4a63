//! What needs cmd.

use std::os::windows::process::CommandExt;
use std::process::Command;

use crate::support::{Running, Sandbox, assert_contains, eventually};

/// cmd, set to run `line` as Node's hosts do it.
pub fn shells(sandbox: &Sandbox, line: &str) -> Vec<Command> {
    let mut command = sandbox.program(std::env::var_os("ComSpec").unwrap());
    command.raw_arg(format!("/d /s /c \"{line}\""));
    vec![command]
}

#[test]
fn the_start_script_launches_the_program_beside_it() {
    let sandbox = Sandbox::new();
    let script = sandbox
        .write("张 三/start_background.cmd", include_bytes!("../../launcher/start_background.cmd"));
    std::fs::copy(env!("CARGO_BIN_EXE_courier"), script.with_file_name("courier.exe")).unwrap();
    let line = format!("\"{}\" --app none --autostart --delay 0", script.display());
    let run = Running::start(&mut shells(&sandbox, &line)[0]).finish();
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_contains(&sandbox.read("mail/startup.log"), &["READY:"]);
    eventually("the worker outlives the script", || sandbox.worker_pid());
}

#[test]
fn a_path_that_a_shell_would_expand_is_refused() {
    let sandbox = Sandbox::new();
    assert_contains(
        &sandbox.refused(&["install", "--harness", "codex", "--db", "100%\\box.sqlite3"]),
        &["would expand", "Nothing was changed"],
    );
}
