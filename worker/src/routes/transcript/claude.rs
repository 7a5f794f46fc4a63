//! Claude Code's transcript.

use courier_core::Timestamp;
use courier_core::model::{Failure, Turn};
use serde_json::Value;

use super::{Entry, Request, sum};

const INTERRUPTED: &str = "[Request interrupted by user";
/// The model of an answer that Claude Code has made up itself.
const NO_MODEL: &str = "<synthetic>";

pub(super) fn read(record: &Value, _: Timestamp) -> Entry {
    let message = &record["message"];
    let text = message["content"][0]["text"].as_str().unwrap_or_default();
    match record["type"].as_str() {
        Some("user") if text.starts_with(INTERRUPTED) => Entry::of_turn(Turn::Interrupted),
        Some("user") => Entry::of_turn(Turn::Going),
        Some("assistant") if record["isApiErrorMessage"] == true => {
            Entry::of_turn(Turn::Failed(failure(record)))
        }
        Some("assistant") if message["model"] != NO_MODEL => {
            let turn =
                if message["stop_reason"] == "end_turn" { Turn::Answered } else { Turn::Going };
            Entry { request: request(message), ..Entry::of_turn(turn) }
        }
        _ => Entry::default(),
    }
}

/// After a plan's limit, Claude Code goes on by itself at the reset.
fn failure(record: &Value) -> Failure {
    let failure = Failure::named(record["error"].as_str().unwrap_or("unknown"));
    match record["quotaLimits"]["resetsAt"].as_f64() {
        Some(reset) if failure.is_limit => failure.retried_by_host_at(Timestamp(reset)),
        _ => failure,
    }
}

fn request(message: &Value) -> Option<Request> {
    let usage = &message["usage"];
    let input =
        sum(usage, &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]);
    let tokens = [input, sum(usage, &["cache_read_input_tokens"]), sum(usage, &["output_tokens"])];
    Request::new(&message["id"], &message["model"], tokens)
}
