//! A request that is repeated after the files that it attached have been deleted.

use std::fs;

use serde_json::json;

use crate::support::{Sandbox, assert_contains};
use crate::workspace::chat;

#[test]
fn a_keyed_send_gives_its_first_id_and_other_content_is_still_refused() {
    let sandbox = Sandbox::joined();
    let gone = sandbox.write("gone", "one");
    sandbox.write("kept", "two");
    let send =
        |body, key, file| ["send", "eng", body, "--key", key, "--attach", file, "--attach", "kept"];
    let id = sandbox.ok(&send("task", "k", "gone"));
    fs::remove_file(gone).unwrap();
    assert_eq!(sandbox.ok(&send("task", "k", "gone")), id);

    assert_contains(&sandbox.refused(&send("another task", "k", "gone")), &["other content"]);
    assert_contains(&sandbox.refused(&send("task", "k", "never")), &["cannot attach"]);
    assert_contains(&sandbox.refused(&send("task", "new", "gone")), &["cannot attach"]);
    sandbox.write("kept", "changed");
    assert_contains(&sandbox.refused(&send("task", "k", "gone")), &["other content"]);
    assert_eq!(sandbox.message_count(), 1);
}

#[test]
fn a_result_is_taken_again() {
    let sandbox = Sandbox::joined();
    let id = sandbox.send("eng", "task");
    sandbox.ok(&["inbox", "--as", "eng"]);
    let gone = sandbox.write("gone", "one");
    let reply = |result| ["reply", &id, result, "--as", "eng", "--attach", "gone"];
    sandbox.ok(&reply("done"));
    fs::remove_file(gone).unwrap();
    sandbox.ok(&reply("done"));
    assert_contains(&sandbox.refused(&reply("other")), &["its result stands"]);
}

#[test]
fn a_chat_clients_keyed_send_gives_its_first_id() {
    let sandbox = Sandbox::joined();
    let gone = sandbox.write("project/gone", "one");
    let mut client = chat(&sandbox, "read-only");
    let send = |key| json!({"alias": "eng", "body": "task", "idempotency_key": key, "attachments": ["gone"]});
    let first = client.call("courier_send_message", send("k"));
    fs::remove_file(gone).unwrap();
    assert_eq!(client.call("courier_send_message", send("k"))["id"], first["id"]);
    let absent = client.refused("read_file", json!({"path": "gone"}));
    assert_eq!(client.refused("courier_send_message", send("new")), absent);
}
