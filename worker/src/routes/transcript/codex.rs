//! Codex's rollout. No hook tells of a failed turn, so only this does.

use courier_core::Timestamp;
use courier_core::model::{Failure, Turn};
use serde_json::Value;

use super::{Entry, Request, failure_name, sum};

pub(super) fn read(record: &Value, _: Timestamp) -> Entry {
    let payload = &record["payload"];
    match (record["type"].as_str(), payload["type"].as_str()) {
        (Some("token_usage_record"), _) => Entry { request: request(payload), ..Entry::default() },
        (Some("event_msg"), Some("task_started")) => Entry::of_turn(Turn::Going),
        (Some("event_msg"), Some("turn_aborted")) => Entry::of_turn(Turn::Interrupted),
        (Some("event_msg"), Some("task_complete")) => Entry::of_turn(match &payload["error"] {
            Value::Null => Turn::Answered,
            error => Turn::Failed(failure(&error["codex_error_info"])),
        }),
        (Some("event_msg"), Some("token_count")) if payload["rate_limits"].is_object() => {
            Entry { limits: Some(reset(&payload["rate_limits"])), ..Entry::default() }
        }
        _ => Entry::default(),
    }
}

/// Codex gives a word, or an object whose one key is the word.
fn failure(info: &Value) -> Failure {
    Failure::named(&match info.as_object().and_then(|info| info.iter().next()) {
        Some((name, more)) => failure_name(&name.as_str().into(), &more["http_status_code"]),
        None => failure_name(info, &Value::Null),
    })
}

/// A plan has a short window and a long one, and both may be used up.
fn reset(limits: &Value) -> Option<Timestamp> {
    let windows = [&limits["primary"], &limits["secondary"]].into_iter();
    let used_up =
        windows.filter(|window| window["used_percent"].as_f64().is_some_and(|used| used >= 100.0));
    used_up.filter_map(|window| window["resets_at"].as_f64()).reduce(f64::max).map(Timestamp)
}

fn request(payload: &Value) -> Option<Request> {
    let tokens = ["input_tokens", "cached_input_tokens", "output_tokens"]
        .map(|field| sum(&payload["usage"], &[field]));
    Request::new(&payload["response_id"], &payload["model"], tokens)
}
