//! The terminal route, against a script that plays tmux and a host on a real pseudo-terminal.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use serde_json::json;

use crate::support::{Sandbox, assert_contains, kill, text, until};

/// Its "socket" is a folder. After N writes the pane shows `screen.N`, with the pasted text for WAKE.
const TMUX: &str = r#"#!/bin/bash
cd "$3"
if [ "$4" = set-buffer ]; then
    printf '%s\n' "${8/$'\r'/Enter}" >> keys
    exit
fi
keys=()
while IFS= read -r key; do keys+=("$key"); done < keys
screen=$(< "screen.${#keys[@]}")
printf '300 24 0 %s title\n%s\n' "$(< tty)" "${screen/WAKE/${keys[0]}}"
"#;
const ON: &str = "[policy]\ntmux_wake = true";
const APPROVAL: &str = "▶ Approve Bash?\n▶ 1. Approve once\n↑/↓ select · ↵ confirm";

/// Both hosts can draw this frame.
fn composer(text: &str) -> String {
    let edge = "─".repeat(280);
    format!("╭{edge}╮\n│ > {text}\x1b[m\x1b[282G│\n╰{edge}╯\n footer")
}

fn busy() -> String {
    format!(" ⠧ Working…\n{}", composer(""))
}

struct Pane {
    sandbox: Sandbox,
    host: Box<dyn Child + Send + Sync>,
    _terminal: Box<dyn MasterPty + Send>,
}

impl Pane {
    /// A Kimi session `s1` that shows `screen`, and then takes a wake as it should.
    fn showing(screen: &str) -> Self {
        let pane = Self::open("kimi", &[("s1", "SessionStart")]);
        pane.show(0, screen);
        pane
    }

    /// The host is a copy of a shell, which runs these hooks and lives on. The first opens `s1`.
    fn open(harness: &str, hooks: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox::new();
        sandbox.configure(ON);
        sandbox.start_worker();
        sandbox.write("pane/keys", "");
        fs::set_permissions(sandbox.write("tmux", TMUX), PermissionsExt::from_mode(0o755)).unwrap();
        let terminal = native_pty_system().openpty(PtySize::default()).unwrap();
        let host = terminal.slave.spawn_command(host_command(&sandbox, harness, hooks)).unwrap();
        let pane = Self { sandbox, host, _terminal: terminal.master };
        until("the hooks have run", || pane.sandbox.home.join("pane/tty").exists());
        for (writes, screen) in [composer(""), composer("WAKE"), busy()].iter().enumerate() {
            pane.show(writes, screen);
        }
        pane
    }

    fn show(&self, after_writes: usize, screen: &str) {
        let new = self.sandbox.write("pane/new", screen);
        fs::rename(&new, new.with_file_name(format!("screen.{after_writes}"))).unwrap();
    }

    fn send(&self) -> String {
        self.sandbox.send("s1", "the task")
    }

    /// What was written to the pane, with `wake` for each wake.
    fn keys(&self) -> Vec<String> {
        let name =
            |key: &str| if key.starts_with("[COURIER_WAKE:") { "wake" } else { key }.to_owned();
        self.sandbox.read("pane/keys").lines().map(name).collect()
    }

    /// Returns the reason in words.
    #[track_caller]
    fn assert_untouched(&self, id: &str, reason: &str) -> String {
        let job = self.sandbox.await_job(id, "reason", reason);
        assert_eq!(self.keys(), [""; 0]);
        text(&job["last_error"])
    }

    #[track_caller]
    fn assert_woken(&self, id: &str) {
        assert_eq!(self.sandbox.await_job(id, "state", "submitted")["route"], "tmux");
        assert_eq!(self.keys(), ["wake", "Enter"]);
    }

    #[track_caller]
    fn assert_woken_once_free(&self, id: &str) {
        self.show(0, &composer(""));
        self.assert_woken(id);
    }
}

impl Drop for Pane {
    fn drop(&mut self) {
        let _ = self.host.kill();
        let _ = self.host.wait();
    }
}

fn host_command(sandbox: &Sandbox, harness: &str, hooks: &[(&str, &str)]) -> CommandBuilder {
    let program = sandbox.home.join("agent");
    // Copied by another process, so that no child of a parallel test holds it open for writing.
    assert!(Command::new("cp").arg("/bin/bash").arg(&program).status().unwrap().success());
    let hook = |(session, event): &(&str, &str)| {
        let transcript = sandbox.home.join(format!("{session}.jsonl"));
        let payload =
            json!({"hook_event_name": event, "session_id": session, "transcript_path": transcript});
        format!("echo '{payload}' | \"$0\" hook --harness {harness}; ")
    };
    let mut steps: Vec<_> = hooks.iter().map(hook).collect();
    steps.insert(1, format!("\"$0\" bind s1 --harness {harness} --session s1; "));
    let mut command = CommandBuilder::new(program);
    let script = steps.concat() + "/usr/bin/tty > tty; /bin/mv tty pane; read line";
    command.args(["-c", &script, env!("CARGO_BIN_EXE_courier")]);
    command.cwd(&sandbox.home);
    command.env_clear();
    sandbox.environment().into_iter().for_each(|(name, value)| command.env(name, value));
    command.env("TMUX", format!("{},1,0", sandbox.home.join("pane").display()));
    command.env("TMUX_PANE", "%0");
    command
}

#[test]
fn nothing_is_typed_unless_the_user_has_opted_in() {
    let pane = Pane::showing(&composer(""));
    pane.sandbox.configure("");
    assert_contains(&pane.assert_untouched(&pane.send(), "no_route"), &["tmux_wake"]);
}

#[test]
fn a_draft_gets_not_one_byte_until_it_clears() {
    let pane = Pane::showing(&composer("fix the 登录 bu"));
    let id = pane.send();
    assert!(!pane.assert_untouched(&id, "draft").contains("登录"));
    pane.assert_woken_once_free(&id);
}

#[test]
fn an_approval_before_the_wake_gets_no_key() {
    let pane = Pane::showing(APPROVAL);
    pane.assert_untouched(&pane.send(), "dialog");
}

#[test]
fn an_approval_or_the_users_typing_after_the_text_gets_no_enter() {
    for screen in [APPROVAL.to_owned(), composer("WAKE and my")] {
        let pane = Pane::showing(&composer(""));
        pane.show(1, &screen);
        let job = pane.sandbox.await_job(&pane.send(), "reason", "uncertain");
        assert_eq!(job["release"], "operator");
        assert_eq!(pane.keys(), ["wake"]);
    }
}

#[test]
fn a_swallowed_enter_is_repeated_and_the_text_is_not() {
    let pane = Pane::showing(&composer(""));
    pane.show(2, &composer("WAKE"));
    pane.show(3, &busy());
    pane.sandbox.await_job(&pane.send(), "state", "submitted");
    assert_eq!(pane.keys(), ["wake", "Enter", "Enter"]);
}

#[test]
fn a_swallowed_enter_is_not_repeated_once_the_user_has_added_to_the_text() {
    let pane = Pane::showing(&composer(""));
    pane.show(2, &composer("WAKE and my"));
    pane.sandbox.await_job(&pane.send(), "reason", "uncertain");
    assert_eq!(pane.keys(), ["wake", "Enter"]);
}

#[test]
fn an_unknown_screen_after_enter_is_not_taken_for_a_sent_wake() {
    let pane = Pane::showing(&composer(""));
    pane.show(2, "half drawn");
    pane.sandbox.await_job(&pane.send(), "reason", "uncertain");
    assert_eq!(pane.keys(), ["wake", "Enter"]);
}

#[test]
fn a_busy_session_that_goes_idle_with_no_event_is_woken_once() {
    let pane = Pane::showing(&busy());
    let id = pane.send();
    pane.assert_untouched(&id, "busy");
    pane.assert_woken_once_free(&id);
}

#[test]
fn an_unknown_screen_holds_with_its_reason_and_a_dim_hint_does_not() {
    let pane = Pane::showing(&format!("{}\nVersion 9 is out!\nRestart now?", composer("")));
    let id = pane.send();
    assert_contains(&pane.assert_untouched(&id, "unknown_screen"), &["composer"]);
    pane.show(0, &format!("Version 9 is out!\n{}", composer("\x1b[2mTry \"fix the tests\"")));
    pane.assert_woken(&id);
}

#[test]
fn a_host_that_starts_slowly_and_asks_for_trust_is_woken_only_once_ready() {
    let pane = Pane::showing("");
    let id = pane.send();
    pane.assert_untouched(&id, "unknown_screen");
    pane.show(0, "Trust this folder?\n↑↓ navigate · Enter select\n❯ Trust");
    pane.assert_untouched(&id, "dialog");
    pane.assert_woken_once_free(&id);
}

#[test]
fn a_host_that_has_ended_or_is_suspended_leaves_its_screen_but_gets_no_key() {
    let mut ended = Pane::showing(&composer(""));
    ended.host.kill().unwrap();
    ended.host.wait().unwrap();
    ended.assert_untouched(&ended.send(), "session_offline");
    assert_eq!(ended.sandbox.json(&["sessions"])["peers"][0]["online"], 0);

    let suspended = Pane::showing(&composer(""));
    let pid = suspended.host.process_id().unwrap().into();
    kill(pid, "STOP");
    let id = suspended.send();
    assert_contains(&suspended.assert_untouched(&id, "unknown_screen"), &["foreground"]);
    kill(pid, "CONT");
    suspended.assert_woken(&id);
}

#[test]
fn a_pane_that_the_host_only_inherited_gets_no_key() {
    let pane = Pane::showing(&composer(""));
    pane.sandbox.write("pane/tty", "/dev/another");
    assert_contains(&pane.assert_untouched(&pane.send(), "unknown_screen"), &["foreground"]);
}

#[test]
fn a_gemini_turn_that_ended_with_no_hook_was_interrupted() {
    let pane = Pane::open("gemini", &[("s1", "BeforeAgent")]);
    let id = pane.send();
    pane.assert_untouched(&id, "interrupted");
    pane.sandbox.ok(&["retry", &id]);
    pane.assert_woken(&id);
}

#[test]
fn a_gemini_session_is_offline_once_another_is_prompted_in_its_terminal() {
    let pane = Pane::open("gemini", &[("s1", "SessionStart"), ("s2", "BeforeAgent")]);
    pane.assert_untouched(&pane.send(), "session_offline");
}
