//! Gemini CLI's record of a chat. It does not say when a turn is over, unless that has failed.

use courier_core::Timestamp;
use courier_core::model::{Failure, Turn};
use serde_json::Value;

use super::{Entry, Request, sum};

const API_ERROR: &str = "[API Error";

pub(super) fn read(record: &Value, _: Timestamp) -> Entry {
    let tokens = &record["tokens"];
    match record["type"].as_str() {
        Some("user") => Entry::of_turn(Turn::Going),
        Some("error") if record["content"].to_string().contains(API_ERROR) => {
            Entry::of_turn(Turn::Failed(Failure::named("api_error")))
        }
        Some("gemini") if tokens.is_object() => {
            let counts = [
                sum(tokens, &["input", "tool"]),
                sum(tokens, &["cached"]),
                sum(tokens, &["output", "thoughts"]),
            ];
            Entry {
                request: Request::new(&record["id"], &record["model"], counts),
                ..Entry::of_turn(Turn::Going)
            }
        }
        _ => Entry::default(),
    }
}

/// The text of a record of the model's.
pub(super) fn said(record: &Value) -> Option<String> {
    record["content"].as_str().filter(|_| record["type"] == "gemini").map(str::to_owned)
}
