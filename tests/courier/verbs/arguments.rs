use serde_json::json;

use crate::support::{Mcp, Sandbox, assert_contains};

const SEND: &str = "courier_send_message";
const WAIT: &str = "courier_wait_for_receipt";
const LIST: &str = "courier_list_messages";

#[test]
fn a_bad_argument_is_named_and_its_value_is_not_repeated() {
    let sandbox = Sandbox::joined();
    let mut client = Mcp::both(&sandbox, "shell");
    let many = vec!["eng"; 51];
    for (tool, arguments, refusal) in [
        (SEND, json!({"alias": "eng"}), "the argument `body` is required."),
        (SEND, json!({"bodyy": "secret"}), "unknown argument \"bodyy\". Did you mean"),
        (SEND, json!({"body": ["secret"]}), "the argument `body` must be a string."),
        (SEND, json!({"body": "x", "tag": 7}), "the argument `tag` must be a string."),
        (SEND, json!({"body": "x", "kind": "secret"}), "`kind` must be one of: task, note."),
        (SEND, json!({"body": "x", "priority": "secret"}), "must be a boolean: true or false."),
        (SEND, json!({"body": "x", "deadline": 0}), "must be a number of seconds, above 0."),
        (SEND, json!({"body": "x", "after": [1]}), "`after` must be an array of strings."),
        (SEND, json!({"body": "x", "alias": "a secret"}), "`alias` is malformed: an alias must"),
        (SEND, json!({"body": "x", "aliases": ["a secret"]}), "`aliases` is malformed: an alias"),
        (SEND, json!({"body": "x", "aliases": many}), "at most 50 items of `aliases`"),
        (SEND, json!({"body": "x", "alias": "a", "aliases": ["b"]}), "`aliases`, not both."),
        (WAIT, json!({"timeout": 56}), "the argument `timeout` must be a number from 0 to 55."),
        (LIST, json!({"limit": 1.5}), "the argument `limit` must be a whole number, 0 or more."),
    ] {
        let said = client.refused(tool, arguments);
        assert_contains(&said, &[refusal]);
        assert!(!said.contains("secret"), "{said}");
    }
    assert_eq!(sandbox.message_count(), 0);
}

#[test]
fn a_count_may_be_written_with_a_fraction_of_zero() {
    let sandbox = Sandbox::joined();
    sandbox.send("eng", "one");
    sandbox.send("eng", "two");
    let page = Mcp::both(&sandbox, "shell").call(LIST, json!({"limit": 1.0}));
    assert_eq!(page["items"].as_array().unwrap().len(), 1);
}
