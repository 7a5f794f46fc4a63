//! `backup` and `prune`.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, text, until};

fn finished(sandbox: &Sandbox, send: &[&str]) -> String {
    let id = sandbox.ok(&[&["send", "eng"], send].concat());
    sandbox.ok(&["inbox", "--as", "eng"]);
    sandbox.ok(&["reply", &id, "done", "--as", "eng"]);
    id
}

fn ids(list: &Value) -> Vec<String> {
    list["items"].as_array().unwrap().iter().rev().map(|item| text(&item["id"])).collect()
}

#[test]
fn a_backup_under_traffic_has_all_that_was_accepted_before_it_and_works_as_a_mailbox() {
    let sandbox = Sandbox::joined();
    sandbox.write("diff.patch", "the patch");
    let id = sandbox.ok(&["send", "eng", "task", "--attach", "diff.patch"]);
    let is_done = AtomicBool::new(false);
    let accepted = std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..1_000)
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .for_each(|_| drop(sandbox.send("eng", "more")))
        });
        until("there is traffic", || sandbox.message_count() > 5);
        let accepted = ids(&sandbox.json(&["list", "--limit", "2000"]));
        let run = sandbox.run(&["backup", "copy"]);
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(run.code, Some(0), "{run:?}");
        accepted
    });
    assert_contains(&sandbox.refused(&["backup", "copy"]), &["exists"]);
    let restored = Sandbox::new();
    fs::create_dir_all(restored.db.parent().unwrap()).unwrap();
    fs::rename(sandbox.home.join("copy"), &restored.db).unwrap();
    fs::rename(sandbox.home.join("copy.files"), restored.db.with_extension("sqlite3.files"))
        .unwrap();
    drop(sandbox);
    assert!(ids(&restored.json(&["list", "--limit", "2000"])).starts_with(&accepted));
    let mail = restored.json(&["inbox", "--as", "eng"]);
    assert_eq!(restored.read(text(&mail[0]["attachments"][0]["path"])), "the patch");
    restored.ok(&["reply", &id, "done", "--as", "eng"]);
}

#[test]
fn a_backup_with_no_mailbox_or_no_folder_is_refused() {
    let sandbox = Sandbox::new();
    assert_contains(&sandbox.refused(&["backup", "copy"]), &["no mailbox"]);
    sandbox.ok(&["join", "eng"]);
    assert_contains(&sandbox.refused(&["backup", "nowhere/copy"]), &["cannot write"]);
}

#[test]
fn prune_removes_finished_mail_and_keeps_whatever_open_mail_needs() {
    let sandbox = Sandbox::new();
    ["eng", "boss"].iter().for_each(|name| drop(sandbox.ok(&["join", name])));
    ["old", "shared"].iter().for_each(|name| drop(sandbox.write(name, name)));
    let spent =
        finished(&sandbox, &["spent", "--attach", "old", "--attach", "shared", "--key", "spent"]);
    let (input, asked) = (finished(&sandbox, &["input"]), finished(&sandbox, &["asked"]));
    let unread = finished(&sandbox, &["unread", "--as", "boss"]);
    let reply = sandbox.ok(&["send", "--reply-to", &asked, "and also"]);
    let send = ["send", "eng", "open", "--after", &input, "--attach", "shared", "--key", "open"];
    let open = sandbox.ok(&send);
    let files = sandbox.status(&spent)["attachments"].take();

    assert_eq!(sandbox.json(&["prune"])["messages"], 0);
    assert_eq!(sandbox.json(&["prune", "--older-than", "0", "--dry-run"])["messages"], 1);
    assert_eq!(sandbox.message_count(), 6);
    assert_eq!(
        sandbox.json(&["prune", "--older-than", "0"]),
        json!({"messages": 1, "sessions": 0, "attachments": 1, "memories": 0})
    );

    assert_eq!(
        ids(&sandbox.json(&["list"])),
        [&input, &asked, &unread, &reply, &open].map(String::clone)
    );
    assert_eq!(sandbox.message_count(), 5);
    assert_eq!([0, 1].map(|index| fs::exists(text(&files[index]["path"])).unwrap()), [false, true]);
    assert_eq!(sandbox.json(&["inbox", "--as", "eng"])[1]["inputs"][0]["result"], "done");
    assert_eq!(sandbox.json(&["inbox", "--as", "boss"])[0]["body"], "done");
    assert_eq!(sandbox.ok(&send), open);
    assert!(!sandbox.ok(&["events", "--json"]).contains(&spent));
    assert_ne!(sandbox.ok(&["send", "eng", "anew", "--key", "spent"]), spent);
}

#[test]
fn prune_removes_only_closed_sessions_that_have_no_alias_and_no_mail() {
    let sandbox = Sandbox::new();
    let names = ["bound", "forgotten", "live", "owing"];
    names.iter().for_each(|name| sandbox.open_session("kimi", name));
    sandbox.send("owing", "task");
    names[1..].iter().for_each(|name| drop(sandbox.ok(&["unbind", name])));
    ["bound", "forgotten", "owing"]
        .iter()
        .for_each(|name| drop(sandbox.hook("kimi", name, "SessionEnd", json!({}))));
    assert_eq!(sandbox.json(&["prune", "--older-than", "0"])["sessions"], 1);
    let left = sandbox.ok(&["sessions"]);
    assert_eq!(names.map(|name| left.contains(name)), [true, false, true, true]);
}

#[test]
fn a_send_to_several_can_be_repeated_after_one_of_its_messages_was_pruned() {
    let sandbox = Sandbox::new();
    ["one", "two"].iter().for_each(|name| drop(sandbox.ok(&["join", name])));
    let send = ["send", "one,two", "task", "--key", "k"];
    let ids: Vec<_> = sandbox.ok(&send).lines().map(str::to_owned).collect();
    sandbox.ok(&["cancel", &ids[0]]);
    sandbox.ok(&["prune", "--older-than", "0"]);
    assert_eq!((sandbox.ok(&send), sandbox.message_count()), (ids[1].clone(), 1));
}

/// A prune that is cut short has removed messages, and not yet their keys.
#[test]
fn a_send_repeated_after_its_message_has_gone_is_refused() {
    let sandbox = Sandbox::joined();
    let send = ["send", "eng", "task", "--key", "k"];
    sandbox.ok(&send);
    sandbox.ok(&["worker", "--stop"]);
    rusqlite::Connection::open(&sandbox.db).unwrap().execute("DELETE FROM tasks", []).unwrap();
    assert_contains(&sandbox.refused(&send), &["no longer in the mailbox", "new key"]);
}
