//! A kill cannot show that a commit is on the disk. The order of the worker's system calls can.

use std::collections::HashSet;

use serde_json::json;

use crate::support::{Mcp, Running, Sandbox, text};

#[derive(Clone, Debug, PartialEq)]
enum Call {
    /// Has begun.
    WriteLog,
    /// Has succeeded.
    SyncLog,
    SyncOther,
    /// Has begun, with these bytes as strace shows them.
    Reply(String),
}

/// The calls that a worker makes while `work` runs, and before and after it.
fn trace(sandbox: &Sandbox, work: impl FnOnce()) -> Vec<Call> {
    let calls = "trace=fsync,fdatasync,sync,syncfs,sync_file_range,msync,pwrite64,write,writev,sendto,sendmsg";
    let mut strace = sandbox.program("strace");
    strace.env("PATH", std::env::var_os("PATH").unwrap());
    strace.args(["--follow-forks", "-y", "-s", "2000", "-e", calls, "-o", "trace"]);
    let worker = Running::start(strace.args([env!("CARGO_BIN_EXE_courier"), "worker"]));
    worker.error_line();
    work();
    sandbox.ok(&["worker", "--stop"]);
    assert_eq!(worker.finish().code, Some(0));
    parse(&sandbox.read("trace"))
}

/// strace splits a call in two lines when another thread's comes between its start and its end.
fn parse(trace: &str) -> Vec<Call> {
    let mut syncing_log = HashSet::new();
    let mut call = |line: &str| {
        let (thread, call) = line.split_once(' ')?;
        let name = call.trim_start().trim_start_matches("<... ").split(['(', ' ']).next()?;
        let is_on = |file| call.split([',', ')']).next().is_some_and(|first| first.contains(file));
        if !name.contains("sync") {
            let reply = is_on("<socket:").then(|| Call::Reply(call.to_owned()));
            return if is_on("-wal>") { Some(Call::WriteLog) } else { reply };
        }
        if is_on("-wal>") {
            syncing_log.insert(thread.to_owned());
        }
        let is_log = !call.ends_with("<unfinished ...>") && syncing_log.remove(thread);
        Some(if is_log && call.ends_with("= 0") { Call::SyncLog } else { Call::SyncOther })
    };
    trace.lines().filter_map(&mut call).collect()
}

/// The first reply that has all of these words.
#[track_caller]
fn reply_with(calls: &[Call], words: &[&str]) -> usize {
    let has_words = |call: &Call| matches!(call, Call::Reply(bytes) if words.iter().all(|word| bytes.contains(word)));
    calls.iter().position(has_words).unwrap_or_else(|| panic!("no reply has {words:?}"))
}

/// Since the reply before it, the log was written and then synced. The indexer may have written to it again.
fn is_synced(calls: &[Call], reply: usize) -> bool {
    let since = calls[..reply].iter().rev().take_while(|call| !matches!(call, Call::Reply(_)));
    let on_log = since.filter(|call| **call != Call::SyncOther);
    let on_log: Vec<_> = on_log.skip_while(|call| **call == Call::WriteLog).take(2).collect();
    on_log == [&Call::SyncLog, &Call::WriteLog]
}

pub fn precede_replies() {
    let (sandbox, mut ids) = (Sandbox::new(), Vec::new());
    // Nothing here is owed a wake, so the worker writes only for the request in hand.
    let calls = trace(&sandbox, || {
        sandbox.open_session("codex", "bo");
        let (mut sender, mut bo) = (Mcp::both(&sandbox, "shell"), Mcp::codex(&sandbox, "bo"));
        ids.push(sandbox.ok(&["send", "bo", "by command", "--no-dispatch"]));
        let task = json!({"alias": "bo", "body": "by tool", "dispatch": false});
        ids.push(text(&sender.call("courier_send_message", task)["id"]));
        bo.call("courier_receive_messages", json!({}));
        for id in &ids {
            bo.call("courier_acknowledge_message", json!({"message_id": id}));
            bo.call("courier_return_result", json!({"message_id": id, "body": "the answer"}));
        }
    });
    for id in &ids {
        for word in ["agent result", "the answer", "queued"] {
            assert!(is_synced(&calls, reply_with(&calls, &[id, word])), "{id}, {word}: {calls:#?}");
        }
    }
    // An offer is written and not synced, which shows that the check can tell.
    assert!(!is_synced(&calls, reply_with(&calls, &["courier/offer"])));
}

pub fn spare_an_empty_hook() {
    let sandbox = Sandbox::new();
    let events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];
    let calls = trace(&sandbox, || {
        sandbox.ok(&["join", "before"]);
        for (harness, event) in
            ["codex", "kimi"].into_iter().flat_map(|name| events.map(|event| (name, event)))
        {
            assert_eq!(sandbox.hook(harness, "idle", event, json!({"prompt": "hello"})).stdout, "");
        }
        sandbox.ok(&["join", "after"]);
    });
    let (before, after) = (reply_with(&calls, &["before"]), reply_with(&calls, &["after"]));
    let is_reply = |call: &Call| matches!(call, Call::Reply(bytes) if bytes.contains("notices"));
    let hooks = &calls[before..=calls.iter().rposition(is_reply).unwrap()];
    assert_eq!(hooks.iter().filter(|call| is_reply(call)).count(), 2 * events.len());
    assert!(
        !hooks.iter().any(|call| matches!(call, Call::SyncLog | Call::SyncOther)),
        "{hooks:#?}"
    );
    assert!(is_synced(&calls, after));
}
