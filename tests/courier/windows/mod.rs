//! What needs cmd or a named pipe.

mod processes;
mod wakes;

use std::os::windows::process::CommandExt;
use std::process::Command;

use courier_core::{MailboxPaths, platform};
use interprocess::os::windows::local_socket::ListenerOptionsExt;
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use widestring::u16cstr;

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
    let script = sandbox.write(
        "张 三/start_background.cmd",
        include_bytes!("../../../launcher/start_background.cmd"),
    );
    sandbox.copy_program(script.with_file_name("courier"));
    let line = format!("\"{}\" --app none --autostart --delay 0", script.display());
    let run = Running::start(&mut shells(&sandbox, &line)[0]).finish();
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_contains(&sandbox.read("mail/startup.log"), &["READY:"]);
    eventually("the worker outlives the script", || sandbox.worker_pid());
}

#[test]
fn the_shims_pass_arguments_and_the_exit_code_on() {
    let sandbox = Sandbox::new();
    sandbox.copy_program("张 三/courier");
    let run = |script: &[u8], arguments: &str| {
        let line = format!("\"{}\" {arguments}", sandbox.write("张 三/old.cmd", script).display());
        Running::start(&mut shells(&sandbox, &line)[0]).finish()
    };
    let start =
        run(include_bytes!("../../../packaging/shims/harness-courier-start.cmd"), "--app none");
    assert_contains(&start.stdout, &["READY:"]);
    let shim = include_bytes!("../../../packaging/shims/harness-courier.cmd");
    assert_eq!(run(shim, "join eng").code, Some(0));
    assert_eq!(run(shim, "send eng \"two words\" --wait --timeout 0.1").code, Some(3));
    assert_eq!(sandbox.json(&["list"])["items"][0]["body"], "two words");
}

#[test]
fn a_path_that_a_shell_would_expand_is_refused() {
    let sandbox = Sandbox::new();
    assert_contains(
        &sandbox.refused(&["install", "--harness", "codex", "--db", "100%\\box.sqlite3"]),
        &["would expand", "Nothing was changed"],
    );
}

/// npm installs an agent as a `.cmd` file, which runs it under cmd.
#[test]
fn an_agent_that_is_only_a_cmd_shim_is_found() {
    let sandbox = Sandbox::new();
    sandbox.write("codex.cmd", "@echo off\r\n");
    let mut install = sandbox.command(&["install", "--diff"]);
    let run = Running::start(install.env("PATHEXT", ".COM;.EXE;.BAT;.CMD")).finish();
    assert_contains(&run.stdout, &["Would write", "hooks.json"]);
}

#[test]
#[ignore = "only an administrator can give a pipe to another owner; .ci/other-systems runs it"]
fn a_pipe_of_another_owner_is_sent_nothing() {
    let sandbox = Sandbox::new();
    let administrators = SecurityDescriptor::deserialize(u16cstr!("O:BAD:P(A;;GA;;;WD)")).unwrap();
    let options = platform::listener_options(&MailboxPaths::new(&sandbox.db).unwrap()).unwrap();
    let _pipe = options.security_descriptor(administrators).create_sync().unwrap();
    assert_contains(&sandbox.refused(&["join", "eng"]), &["belongs to another user"]);
}
