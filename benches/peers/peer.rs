//! What is asked of both programs.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::report::timed;

pub const SESSION: &str = "11111111-1111-4111-8111-111111111111";

/// A fresh mailbox with a sender, a script `recv`, and a Claude Code session `hook`.
pub trait Peer: Sync {
    /// Checks the reply.
    fn send(&self, to: &str, body: &str) -> Duration;

    /// The PostToolUse hook, and what it printed.
    fn hook(&self) -> (Duration, String);

    /// Sends to the hook's session, and checks that the hook passes it on, once.
    fn prove_hook(&self);

    /// Waits for mail to `recv`, prints it, and exits.
    fn listener(&self) -> Command;

    /// Clears away what the listener printed, so that the next one waits.
    fn settle(&self, printed: &str);

    /// Counted in its database.
    fn stored(&self) -> u64;
}

/// 200 bytes, unlike any other.
pub fn body(number: usize) -> String {
    format!("{:x<200}", format!("task {number} "))
}

pub fn event(name: &str) -> Value {
    json!({
        "session_id": SESSION, "hook_event_name": name, "source": "startup",
        "tool_name": "Read", "tool_input": {"file_path": "a"}, "tool_response": {},
    })
}

/// From the start of the process to its exit, which must be a clean one. Also its output.
pub fn run(command: &mut Command, input: &str) -> (Duration, String) {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (took, output) = timed(|| {
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    });
    assert!(output.status.success(), "{command:?}: {output:?}");
    (took, String::from_utf8(output.stdout).unwrap())
}
