//! Tokens, from the hosts' transcripts.

use serde_json::{Value, json};

use super::{Agent, office};
use crate::support::{contents, until};

const WORDS: &str = "words-of-the-conversation";

fn answer(agent: &Agent, id: &str, output_tokens: u64) {
    let usage =
        json!({"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": output_tokens});
    let message = json!({"id": id, "model": "m1", "usage": usage, "content": [{"text": WORDS}]});
    agent.add_to_transcript(json!({"type": "assistant", "message": message}));
}

fn tokens(usage: &Value) -> [Option<u64>; 3] {
    ["input_tokens", "cached_tokens", "output_tokens"].map(|field| usage[field].as_u64())
}

#[test]
fn each_request_counts_once_for_its_session_and_its_task_and_only_numbers_are_kept() {
    let sandbox = office();
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    assert!(ada.session()["usage"].is_null());
    answer(&ada, "before the task", 1);
    ada.hook("Stop", json!({}));
    until("the first count", || ada.session()["usage"]["output_tokens"] == 1);

    let task = ada.take_a_task();
    // A transcript's times are compared with the task's, and this one has whole seconds.
    let acknowledged = super::now_in_a_transcript();
    until("the next second", || super::now_in_a_transcript() != acknowledged);
    // Claude Code writes a record for each block of an answer.
    (0..2).for_each(|_| answer(&ada, "first", 20));
    until("the second count", || ada.session()["usage"]["output_tokens"] == 21);
    sandbox.kill_worker();
    answer(&ada, "second", 300);
    sandbox.start_worker();
    until("the third count", || ada.session()["usage"]["output_tokens"] != 21);

    let session = ada.session();
    assert_eq!(tokens(&session["usage"]), [300, 270, 321].map(Some));
    assert_eq!(tokens(&sandbox.status(&task)["usage"]), [200, 180, 320].map(Some));
    assert_eq!((&session["model"], &session["usage"]["cost_usd"]), (&json!("m1"), &Value::Null));
    for (file, bytes) in contents(sandbox.db.parent().unwrap()) {
        assert!(!String::from_utf8_lossy(&bytes.unwrap_or_default()).contains(WORDS), "{file:?}");
    }
}
