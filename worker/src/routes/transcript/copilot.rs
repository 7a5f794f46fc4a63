//! Copilot CLI's events. A failed turn fires no Stop, so only these tell of it.

use std::path::PathBuf;

use courier_core::Timestamp;
use courier_core::model::{Failure, Session, Turn};
use serde_json::Value;

use super::{Entry, Request, Step, failure_name, sum};

pub(super) fn locate(session: &Session) -> Option<PathBuf> {
    let sessions = session.endpoint.home.as_ref()?.join("session-state");
    Some(sessions.join(session.session_id.as_str()).join("events.jsonl"))
}

pub(super) fn read(record: &Value, _: Timestamp) -> Entry {
    let data = &record["data"];
    match record["type"].as_str() {
        Some("user.message") => Entry::of_turn(Turn::Going),
        Some("abort") => Entry::of_turn(Turn::Interrupted),
        Some("session.error") => Entry::of_turn(Turn::Failed(Failure::named(&failure_name(
            &data["errorType"],
            &data["statusCode"],
        )))),
        // Its `cost` counts premium requests, and is no sum of money.
        Some("session.usage_record") => {
            let usage = &data["usage"];
            let tokens = ["inputTokens", "cacheReadTokens", "outputTokens"]
                .map(|field| sum(usage, &[field]));
            Entry {
                request: Request::new(&record["id"], &usage["model"], tokens),
                ..Entry::default()
            }
        }
        _ => Entry::default(),
    }
}

/// Each prompt fires a hook, so none counts as steering. A subagent's records name the call that started it.
pub(super) fn step(record: &Value) -> Option<Step> {
    let data = &record["data"];
    if !(record["agentId"].is_null() && data["parentToolCallId"].is_null()) {
        return None;
    }
    match record["type"].as_str()? {
        "user.message" => Some(Step::Began),
        "assistant.message" => Some(Step::Said(data["content"].as_str()?.to_owned())),
        "hook.start" if data["hookType"] == "agentStop" => Some(Step::Ended),
        _ => None,
    }
}
