//! What a started program inherits, and another program's console.

use std::fs::OpenOptions;
use std::io::{BufRead, BufReader, Write};
use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};

use serde_json::json;

use super::shells;
use crate::support::{Running, Sandbox, assert_contains, until};

const CREATE_NO_WINDOW: u32 = 0x0800_0000;
const PLAYS_HOST: &str = "COURIER_TEST_PLAYS_HOST";
const COURIER: &str = env!("CARGO_BIN_EXE_courier");

/// cmd's own pipes reach Courier as handles that are none of its three streams. `finish` waits for them to close.
#[test]
fn a_worker_holds_no_pipe_of_whoever_started_it() {
    let sandbox = Sandbox::new();
    let line = format!("\"{COURIER}\" join eng <NUL >NUL 2>NUL");
    assert_eq!(Running::start(&mut shells(&sandbox, &line)[0]).finish().code, Some(0));
    assert!(sandbox.worker_pid().is_some());
}

/// The host is this very test, run again with a console of its own.
#[test]
fn a_session_that_was_opened_by_hand_is_read_and_typed_into() {
    if std::env::var_os(PLAYS_HOST).is_some() {
        return play_host();
    }
    let sandbox = Sandbox::new();
    sandbox.start_worker();
    let mut host = sandbox.program(std::env::current_exe().unwrap());
    host.arg("a_session_that_was_opened_by_hand")
        .env(PLAYS_HOST, "1")
        .creation_flags(CREATE_NO_WINDOW);
    let _host = Running::start(&mut host);
    until("it has a session", || {
        sandbox.run(&["bind", "s1", "--harness", "gemini", "--session", "s1"]).code == Some(0)
    });
    assert_contains(&sandbox.ok(&["screen", "s1"]), &["Your prompt:"]);
    sandbox.ok(&["type", "s1", "héllo there"]);
    until("it has heard", || sandbox.ok(&["screen", "s1"]).contains("Heard 11 characters"));
    assert_contains(&sandbox.refused(&["type", "s1", "two\nlines"]), &["Type one line"]);
}

fn play_host() {
    let open = |name| OpenOptions::new().read(true).write(true).open(name).unwrap();
    let mut screen = open("CONOUT$");
    screen.write_all(b"Your prompt: ").unwrap();
    let mut hook = Command::new(COURIER)
        .args(["hook", "--harness", "gemini"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    write!(
        hook.stdin.take().unwrap(),
        "{}",
        json!({"hook_event_name": "SessionStart", "session_id": "s1"})
    )
    .unwrap();
    hook.wait().unwrap();
    // The console's code page has one byte for each of these letters.
    for line in BufReader::new(open("CONIN$")).split(b'\n') {
        write!(screen, "Heard {} characters\r\n", line.unwrap().trim_ascii_end().len()).unwrap();
    }
}
