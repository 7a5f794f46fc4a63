//! Machines that sleep, a hub that forgets, and a mailbox that is replaced.

use std::fs;

use courier_core::MailboxPaths;
use courier_core::hub::HubFolder;
use serde_json::json;

use crate::support::{Sandbox, assert_contains, hub_with, kill, text, until};
use crate::{await_field, next, offer, server_pid, session, sleep, wake, work};

crate::tests![
    a_machine_out_of_reach_is_unknown_and_so_is_a_cancel,
    the_two_ends_need_never_be_awake_together,
    a_task_stalls_if_a_machine_in_reach_cannot_store_it,
    mail_outlasts_a_wiped_store_and_the_server_is_started_again,
    a_task_fails_if_its_receivers_mailbox_has_been_replaced,
    a_task_whose_attachment_was_removed_fails_and_holds_up_no_other,
];

/// A hub of its own, so that both ends can sleep.
fn trio() -> [Sandbox; 3] {
    let [hub, build, laptop] = hub_with(["hub", "build", "laptop"]);
    build.ok(&["join", "coder"]);
    offer(&build, "coder@build", &laptop);
    [hub, build, laptop]
}

fn await_posted(hub: &Sandbox, to: &str, words: &str) {
    until("the hub has stored it", || is_stored(hub, to, words));
}

fn is_stored(hub: &Sandbox, to: &str, words: &str) -> bool {
    let folder = HubFolder::of(&MailboxPaths::new(&hub.db).unwrap());
    let account =
        folder.register().unwrap().unwrap().members.remove(&to.parse().unwrap()).unwrap().account;
    let store = folder.path().join(format!("data/jetstream/{account}/streams/MAIL/msgs"));
    let holds = |file: fs::DirEntry| {
        String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default()).contains(words)
    };
    store.read_dir().into_iter().flatten().flatten().any(holds)
}

fn a_machine_out_of_reach_is_unknown_and_so_is_a_cancel() {
    let [_hub, build, laptop] = trio();
    laptop.configure("[dispatch]\nstall_seconds = 1");
    laptop.ok(&["join", "lead"]);
    laptop.ok(&["pool", "add", "crew", "coder@build"]);
    let [kept, cancelled] =
        ["crew", "coder@build"].map(|to| laptop.ok(&["send", to, "work", "--as", "lead"]));
    await_field(&laptop, &kept, "/remote/arrived", true);
    await_field(&laptop, &cancelled, "/remote/arrived", true);
    sleep(&build);
    assert_eq!(laptop.json(&["cancel", &cancelled])["outcome"], "unknown");

    assert_contains(&text(&next(&laptop, "lead", "stall")["body"]), &["out of reach"]);
    let shown = session(&laptop, "coder@build").unwrap();
    assert_eq!(
        (&shown["agent_state"], &shown["agent_state_detail"]["cause"]),
        (&json!("unknown"), &json!("out_of_reach"))
    );
    let items = laptop.json(&["attention"]);
    assert_eq!((&items["total"], &items["items"][0]["kind"]), (&json!(1), &json!("stalled")));
    assert_contains(&text(&items["items"][0]["detail"]), &["unknown (out of reach), heard"]);
    assert_contains(&laptop.run(&["doctor"]).stdout, &["machine build", "out of reach"]);
    assert_contains(
        &laptop.run(&["send", "coder@build", "later", "--note"]).stderr,
        &["out of reach"],
    );
    assert_eq!(laptop.status(&kept)["session_id"], "coder@build", "silence makes no second writer");
    assert_eq!(laptop.status(&cancelled)["remote"]["withdrawal"], "unknown");

    wake(&build);
    await_field(&laptop, &cancelled, "/remote/withdrawal", "never_seen");
    until("nothing needs the person", || laptop.json(&["attention"])["total"] == 0);
    work(&build, "coder", "done");
    laptop.await_state(&kept, "completed");
    sleep(&laptop);
    assert_eq!(
        session(&laptop, "coder@build").unwrap()["agent_state"],
        "unknown",
        "with no worker, no news is fresh"
    );
}

fn the_two_ends_need_never_be_awake_together() {
    let [hub, build, laptop] = trio();
    sleep(&build);
    let id = laptop.send("coder@build", "overnight");
    await_posted(&hub, "build", "overnight");
    sleep(&laptop);
    wake(&build);
    work(&build, "coder", "by morning");
    await_posted(&hub, "laptop", "by morning");
    sleep(&build);
    wake(&laptop);
    assert_eq!(await_field(&laptop, &id, "/state", "completed")["result"], "by morning");
    until("the hub has dropped what was taken", || !is_stored(&hub, "laptop", "by morning"));
}

fn mail_outlasts_a_wiped_store_and_the_server_is_started_again() {
    let [hub, build, laptop] = trio();
    sleep(&build);
    let id = laptop.send("coder@build", "only once");
    await_posted(&hub, "build", "only once");
    let server = server_pid(&hub).unwrap();
    fs::remove_dir_all(hub.db.with_extension("sqlite3.hub").join("data")).unwrap();
    kill(server, "KILL");
    until("the supervisor has started another", || {
        server_pid(&hub).is_some_and(|pid| pid != server)
    });
    wake(&build);
    work(&build, "coder", "done");
    laptop.await_state(&id, "completed");
    assert_eq!(build.message_count(), 1);
    sleep(&hub);
    assert_eq!(server_pid(&hub), None);
}

fn a_task_fails_if_its_receivers_mailbox_has_been_replaced() {
    let [_hub, build, laptop] = trio();
    let id = laptop.send("coder@build", "begun");
    next(&build, "coder", "task");
    laptop.await_state(&id, "delivered");
    sleep(&build);
    for ending in ["sqlite3", "sqlite3-wal", "sqlite3-shm"] {
        let _ = fs::remove_file(build.db.with_extension(ending));
    }
    wake(&build);
    assert_contains(
        &text(&await_field(&laptop, &id, "/state", "failed")["end_reason"]),
        &["no record of the task"],
    );
    assert_eq!(build.message_count(), 0);
}

fn a_task_whose_attachment_was_removed_fails_and_holds_up_no_other() {
    let [hub, build, laptop] = trio();
    sleep(&hub);
    laptop.write("file", "content");
    let id = laptop.ok(&["send", "coder@build", "with a file", "--attach", "file"]);
    laptop.send("coder@build", "behind it");
    fs::remove_dir_all(laptop.db.with_extension("sqlite3.files")).unwrap();
    wake(&hub);
    assert_eq!(next(&build, "coder", "task")["body"], "behind it");
    assert_contains(
        &text(&await_field(&laptop, &id, "/state", "failed")["end_reason"]),
        &["attachment was removed"],
    );
}

fn a_task_stalls_if_a_machine_in_reach_cannot_store_it() {
    let [build, laptop] = crate::pair();
    laptop.configure("[dispatch]\nstall_seconds = 1");
    let obstacle = build.write(build.db.with_extension("sqlite3.incoming"), "");
    laptop.write("file", "content");
    let id = laptop.ok(&["send", "coder@build", "with a file", "--attach", "file", "--as", "lead"]);
    assert_contains(&text(&next(&laptop, "lead", "stall")["body"]), &["has not confirmed it"]);
    fs::remove_file(obstacle).unwrap();
    await_field(&laptop, &id, "/remote/arrived", true);
    assert_eq!(laptop.json(&["attention"])["total"], 0);
}
