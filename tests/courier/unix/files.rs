use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, eventually, text};

#[test]
fn everything_beside_the_mailbox_is_private() {
    let sandbox = Sandbox::joined();
    sandbox.write("file", "x");
    let copy =
        text(&sandbox.json(&["send", "eng", "task", "--attach", "file"])["attachments"][0]["path"]);
    let folder = sandbox.db.parent().unwrap();
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().path())
        .chain([folder.to_owned(), copy.into()])
    {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_long_or_linked_path_finds_the_same_worker() {
    let mut sandbox = Sandbox::new();
    sandbox.db = sandbox.home.join("deep/".repeat(60)).join("box.sqlite3");
    symlink(&sandbox.db, sandbox.home.join("link")).unwrap();
    sandbox.ok(&["join", "eng", "--db", "link"]);
    assert!(sandbox.worker_pid().is_some());
    assert_eq!(
        sandbox.json(&["status", "--db", "link"])["worker"]["pid"].as_u64(),
        sandbox.worker_pid()
    );
}

#[test]
fn install_writes_through_a_link_and_keeps_the_mode() {
    let sandbox = Sandbox::new();
    let target = sandbox.write("dotfiles/codex.toml", "model = 'x'\n");
    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.home.join(".codex")).unwrap();
    symlink(&target, sandbox.home.join(".codex/config.toml")).unwrap();
    sandbox.ok(&["install", "--apply"]);
    assert!(sandbox.read(&target).contains("mcp_servers.courier"));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn an_installed_hook_runs_in_a_shell_from_an_awkward_path() {
    let mut sandbox = Sandbox::new();
    sandbox.db = sandbox.home.join("张 三's $HOME `x`/box.sqlite3");
    sandbox.start_worker();
    sandbox.ok(&["install", "--harness", "codex", "--apply"]);
    let hooks: Value = serde_json::from_str(&sandbox.read(".codex/hooks.json")).unwrap();
    let mut hook = Running::start(
        sandbox
            .program("/bin/sh")
            .env_remove("COURIER_DB")
            .args(["-c", &text(&hooks["hooks"]["SessionStart"][0]["hooks"][0]["command"])]),
    );
    hook.write(
        json!({"hook_event_name": "SessionStart", "session_id": "thread"}).to_string().as_bytes(),
    );
    hook.finish();
    assert_eq!(sandbox.json(&["sessions"])["peers"][0]["session_id"], "thread");
}

#[test]
fn a_worker_whose_mailbox_is_removed_accepts_nothing_more() {
    // On a slow machine the worker may miss its files and leave before the send reaches it.
    let sandbox = eventually("a send reaches the worker that has lost its mailbox", || {
        let sandbox = Sandbox::joined();
        for suffix in ["sqlite3", "sqlite3-wal", "sqlite3-shm"] {
            fs::remove_file(sandbox.db.with_extension(suffix)).unwrap();
        }
        sandbox.refused(&["send", "eng", "task"]).contains("moved or removed").then_some(sandbox)
    });
    sandbox.ok(&["join", "eng"]);
    assert_eq!(sandbox.status(&sandbox.send("eng", "task"))["state"], "queued");
}
