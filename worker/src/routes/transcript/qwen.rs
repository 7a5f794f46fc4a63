//! Qwen Code's record of a chat.

use courier_core::model::{Failure, Turn};
use courier_core::{Timestamp, wake};
use serde_json::Value;

use super::last_turn::SilentPrompt;
use super::{Entry, Request, sum};

pub(super) fn read(record: &Value, _: Timestamp) -> Entry {
    let usage = &record["usageMetadata"];
    match record["type"].as_str() {
        Some("user" | "tool_result") => Entry::of_turn(Turn::Going),
        Some("assistant") if usage.is_object() => {
            let counts = [
                sum(usage, &["promptTokenCount"]),
                sum(usage, &["cachedContentTokenCount"]),
                sum(usage, &["candidatesTokenCount"]),
            ];
            Entry {
                request: Request::new(&record["uuid"], &record["model"], counts),
                ..Entry::of_turn(Turn::Going)
            }
        }
        // It waits for as long as the service asks, and tells neither a hook nor its screen.
        Some("system") if record["systemPayload"]["uiEvent"]["status_code"] == 429 => {
            Entry::of_turn(Turn::Failed(Failure {
                host_goes_on: true,
                ..Failure::named("rate_limit")
            }))
        }
        _ => Entry::default(),
    }
}

/// What a record of a prompt is, if no hook has told of it. A wake comes in an envelope, whose first line is a tag.
pub(super) fn silent_prompt(record: &Value) -> Option<SilentPrompt> {
    let text = record["message"]["parts"][0]["text"].as_str().unwrap_or_default();
    match record["subtype"].as_str().filter(|_| record["type"] == "user")? {
        "notification" => wake::named_by(text.split_once('\n')?.1).map(SilentPrompt::Wake),
        "mid_turn_user_message" => Some(SilentPrompt::Steer),
        _ => None,
    }
}
