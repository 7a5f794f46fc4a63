//! The worker on a real person's machine: low limits, a suspended process, files that others touch.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox, assert_contains, eventually, is_running, kill, text, until};

#[test]
fn a_low_limit_on_open_files_is_raised() {
    let sandbox = Sandbox::new();
    let mut start = sandbox.program("/bin/sh");
    start.args(["-c", r#"ulimit -Sn 64 && exec "$0" join eng"#, env!("CARGO_BIN_EXE_courier")]);
    assert!(start.output().unwrap().status.success());
    let _idle: Vec<_> = (0..200).map(|_| sandbox.connect()).collect();
    sandbox.send("eng", "task");
}

#[test]
fn the_mailboxs_own_files_are_refused_under_any_name() {
    let sandbox = Sandbox::joined();
    let worker = sandbox.worker_pid();
    let locks = || {
        let all = fs::read_to_string("/proc/locks").unwrap_or_default();
        all.lines()
            .filter(|line| {
                line.contains("POSIX") && line.contains(&format!(" {} ", worker.unwrap()))
            })
            .count()
    };
    let before = locks();
    for (suffix, name) in [("", "a"), ("-wal", "b"), ("-shm", "c")] {
        fs::hard_link(format!("{}{suffix}", sandbox.db.display()), sandbox.home.join(name))
            .unwrap();
        for command in [&["send", "eng", "task", "--attach", name][..], &["import", name]] {
            assert_contains(&sandbox.refused(command), &["a file of the mailbox itself"]);
        }
        sandbox.run(&["inbox", "--as", "eng", "--apps", name]);
        Mcp::start(&sandbox, &["--harness", "claude", "--apps", name]).tools();
    }
    assert_eq!((sandbox.worker_pid(), locks(), sandbox.message_count()), (worker, before, 0));
}

#[test]
fn a_suspended_worker_is_named_and_outlasts_no_command() {
    let sandbox = Sandbox::joined();
    let mut relay = Mcp::both(&sandbox, "shell");
    relay.tools();
    let pid = sandbox.worker_pid().unwrap();
    kill(pid, "STOP");

    let call = relay.begin_call("courier_list_sessions", json!({}));
    let waiting = sandbox.spawn(&["send", "eng", "one", "--wait", "--timeout", "1"]);
    let sending = sandbox.spawn(&["send", "eng", "two"]);
    let status = sandbox.run(&["status", "--check"]);
    let (waited, sent, called) = (waiting.finish(), sending.finish(), relay.response(call));
    kill(pid, "CONT");

    assert_eq!([status.code, waited.code, sent.code], [Some(1), Some(3), Some(1)]);
    assert_contains(&status.stdout, &[&format!("not answering (pid {pid})")]);
    assert_contains(&waited.stderr, &["not answering"]);
    assert_contains(&sent.stderr, &["outcome unknown", &format!("(pid {pid}) is not answering")]);
    assert_contains(&called.to_string(), &["is not answering"]);
    relay.call("courier_list_sessions", json!({}));
}

fn files_under(folder: &Path) -> usize {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.map(|path| 1 + if path.is_dir() { files_under(&path) } else { 0 }).sum()
}

#[test]
fn an_attachment_is_read_only_and_prune_outlasts_what_is_unpacked_beside_it() {
    let sandbox = Sandbox::joined();
    sandbox.write("logs.tar", "archive");
    let send = || sandbox.json(&["send", "eng", "task", "--attach", "logs.tar"]);
    let (first, second) = (send(), send());
    let copy = std::path::PathBuf::from(text(&first["attachments"][0]["path"]));
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o400);
    assert_eq!(sandbox.json(&["backup", "copy.sqlite3"])["attachments"], 1);
    let unpacked = sandbox.write(copy.with_file_name("logs/today/a.log"), "line");
    fs::set_permissions(unpacked.parent().unwrap(), fs::Permissions::from_mode(0o500)).unwrap();
    let beside = sandbox.write(copy.with_file_name("notes.txt"), "the receiver's");

    let end_and_prune = |message: &Value| {
        sandbox.ok(&["cancel", &text(&message["id"])]);
        sandbox.ok(&["prune", "--older-than", "0"]);
    };
    end_and_prune(&first);
    assert!(copy.exists() && unpacked.exists() && beside.exists());
    end_and_prune(&second);
    let store = copy.parent().unwrap().parent().unwrap();
    assert_eq!(files_under(store), 0);

    sandbox.kill_worker();
    sandbox.write(store.join(".tmpAb12Cd"), "half a copy");
    sandbox.write(store.join(".tmpEf34Gh/bridge.sqlite3"), "half an import");
    sandbox.start_worker();
    assert_eq!(files_under(store), 0);
}

#[test]
fn a_typo_in_the_config_stops_only_sends_and_wakes() {
    let sandbox = Sandbox::with_session("kimi", "k");
    sandbox.ok(&["join", "eng"]);
    let (id, other) = (sandbox.send("eng", "task"), sandbox.send("k", "task"));
    sandbox.configure("[polcy]");
    for restart in [false, true] {
        if restart {
            sandbox.kill_worker();
        }
        assert_contains(&sandbox.refused(&["send", "eng", "more"]), &["invalid config file"]);
        sandbox.ok(&["inbox", "--as", "eng"]);
        sandbox.ok(&["reply", &id, "done", "--as", "eng"]);
        assert_eq!(sandbox.ok(&["wait", &id]).trim(), "done");
        let status = sandbox.run(&["status"]);
        assert!(
            status.code == Some(0) && status.stderr.contains("invalid config file"),
            "{}",
            status.stderr
        );
        let mail = Mcp::both(&sandbox, "kimi")
            .call("courier_receive_messages", json!({"caller_session_id": "k"}));
        assert_eq!(mail[0]["id"], other);
    }
}

#[test]
fn a_named_config_file_that_is_not_there_refuses_sends_and_is_logged() {
    let sandbox = Sandbox::joined();
    fs::remove_file(&sandbox.apps).unwrap();
    for command in [&["send", "eng", "task"][..], &["launch", "--check"]] {
        let run = sandbox.run(command);
        assert_eq!(run.code, Some(1));
        assert_contains(&(run.stderr + &run.stdout), &["apps.toml is not there"]);
    }
    sandbox.open_session("kimi", "k");
    Mcp::both(&sandbox, "kimi").call("courier_list_sessions", json!({}));
    assert_eq!(sandbox.log().matches("which is not there").count(), 1);

    let mut by_default = sandbox.command(&["send", "eng", "task"]);
    assert!(by_default.env_remove("HARNESS_COURIER_APPS").output().unwrap().status.success());
}

#[test]
fn a_follower_goes_on_in_the_mailbox_that_is_restored() {
    let sandbox = Sandbox::joined();
    sandbox.ok(&["backup", "copy"]);
    // The new mailbox's events will have lower numbers than these.
    (0..10).for_each(|_| drop(sandbox.send("eng", "before")));
    let follower = sandbox.spawn(&["events", "--follow", "--json"]);
    let shows = |id: &str| while !follower.line().contains(id) {};
    shows(&sandbox.send("eng", "last"));

    sandbox.ok(&["worker", "--stop"]);
    for suffix in ["", "-wal", "-shm"] {
        fs::rename(
            format!("{}{suffix}", sandbox.db.display()),
            sandbox.home.join(format!("old{suffix}")),
        )
        .unwrap();
    }
    fs::rename(sandbox.home.join("copy"), &sandbox.db).unwrap();
    shows(&sandbox.send("eng", "after"));
}

#[test]
fn the_log_of_writes_shrinks_once_an_outside_reader_lets_go() {
    const MIB: u64 = 1 << 20;
    let sandbox = Sandbox::joined();
    let outsider = rusqlite::Connection::open(&sandbox.db).unwrap();
    outsider.execute_batch("BEGIN; SELECT count(*) FROM tasks").unwrap();
    let size = || fs::metadata(format!("{}-wal", sandbox.db.display())).unwrap().len();
    let mut sender = Mcp::both(&sandbox, "shell");
    while size() < 20 * MIB {
        sender.call(
            "courier_send_message",
            json!({"alias": "eng", "body": "草".repeat(5_900), "each": vec!["x"; 50]}),
        );
    }
    outsider.execute_batch("COMMIT").unwrap();
    until("the log has shrunk", || size() < 16 * MIB);
}

#[test]
fn a_reader_that_comes_after_the_shm_has_gone_does_not_keep_the_next_worker_out() {
    let sandbox = Sandbox::joined();
    let first = sandbox.send("eng", "first");
    let pid = sandbox.worker_pid().unwrap();
    kill(pid, "STOP");
    fs::remove_file(format!("{}-shm", sandbox.db.display())).unwrap();
    let outsider = rusqlite::Connection::open(&sandbox.db).unwrap();
    outsider.execute_batch("SELECT count(*) FROM tasks").unwrap();
    kill(pid, "CONT");
    until("that worker has gone", || !is_running(pid));
    sandbox.send("eng", "second");
    assert_eq!(sandbox.json(&["status", &first])["body"], "first");
}

#[test]
fn a_log_that_was_removed_is_made_again() {
    let sandbox = Sandbox::with_session("kimi", "k");
    let log = format!("{}.log", sandbox.db.display());
    fs::remove_file(&log).unwrap();
    sandbox.send("k", "task");
    eventually("a new line", || {
        fs::read_to_string(&log).ok().filter(|lines| lines.contains("no wake"))
    });
}

#[test]
fn neither_a_usage_error_nor_json_steers_the_terminal() {
    let sandbox = Sandbox::joined();
    let steering = "\u{1b}]0;title\u{7}\u{9b}2J\u{202e}";
    let flag = format!("--x{steering}");
    for command in
        [&[steering][..], &["list", &flag], &["list", "--limit", steering], &["hook", &flag]]
    {
        let run = sandbox.command(command).env("CLICOLOR_FORCE", "1").output().unwrap();
        let said = String::from_utf8(run.stderr).unwrap();
        assert!(
            said.contains("error") && !said.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']),
            "{said:?}"
        );
    }
    let printed = sandbox.ok(&["send", "eng", steering, "--json"]);
    assert!(!printed.contains(['\u{9b}', '\u{202e}']), "{printed:?}");
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["body"], steering);
}

#[test]
fn a_reply_keeps_its_tag_and_lists_name_sessions_by_alias() {
    let sandbox = Sandbox::new();
    sandbox.hook("codex", "0199-thread", "SessionStart", json!({}));
    sandbox.ok(&["bind", "coder", "--harness", "codex", "--session", "0199-thread"]);
    let id = text(&sandbox.json(&["send", "coder", "task", "--tag", "upload"])["id"]);
    let reply = Mcp::codex(&sandbox, "0199-thread")
        .call("courier_send_message", json!({"reply_to": id, "body": "Which?"}));
    assert_eq!(reply["tag"], "upload");
    let listed = sandbox.ok(&["list"]);
    assert!(listed.contains("coder ") && !listed.contains("0199"), "{listed}");
    assert_contains(&sandbox.ok(&["events"]), &["by coder"]);
    assert_contains(&sandbox.ok(&["events", "--json"]), &["codex/0199-thread"]);
}

#[test]
fn copilot_is_given_its_open_task_again_after_a_compaction() {
    let sandbox = Sandbox::with_session("copilot", "c");
    sandbox.send("c", "Count the chunks.");
    let prompt =
        || sandbox.hook("copilot", "c", "UserPromptSubmit", json!({"prompt": "Go on."})).stdout;
    assert_eq!([prompt(), prompt()].map(|told| told.contains("Count the chunks.")), [true, false]);
    sandbox.hook("copilot", "c", "PreCompact", json!({}));
    assert_contains(&prompt(), &["Count the chunks."]);
}
