//! Kimi Code's record of its main agent. No hook tells that it waits out a limit, so only this does.

use std::path::PathBuf;

use courier_core::model::{Failure, Session, Turn};
use courier_core::{Timestamp, wake};
use serde_json::Value;

use super::{Entry, Request, Step, failure_name, sum};

/// Its hooks name no file. Sessions lie in a folder for each project.
pub(super) fn locate(session: &Session) -> Option<PathBuf> {
    let projects = session.endpoint.home.as_ref()?.join("sessions").read_dir().ok()?.flatten();
    let within = PathBuf::from_iter([session.session_id.as_str(), "agents", "main", "wire.jsonl"]);
    projects.map(|project| project.path().join(&within)).find(|file| file.exists())
}

pub(super) fn read(record: &Value, at: Timestamp) -> Entry {
    match (record["type"].as_str(), record["reason"].as_str()) {
        (Some("turn.prompt"), _) => Entry::of_turn(Turn::Going),
        (Some("turn.step.retrying"), _) => Entry::of_turn(retry(record, at)),
        (Some("turn.ended"), Some("completed")) => Entry::of_turn(Turn::Answered),
        (Some("turn.ended"), Some("cancelled")) => Entry::of_turn(Turn::Interrupted),
        (Some("turn.ended"), Some("failed")) => Entry::of_turn(Turn::Failed(Failure::named(
            &failure_name(&record["error"]["name"], &Value::Null),
        ))),
        (Some("usage.record"), _) => {
            let usage = &record["usage"];
            let input = sum(usage, &["inputOther", "inputCacheRead", "inputCacheCreation"]);
            let tokens = [input, sum(usage, &["inputCacheRead"]), sum(usage, &["output"])];
            Entry {
                request: Request::new(&Value::Null, &record["model"], tokens),
                ..Entry::default()
            }
        }
        _ => Entry::default(),
    }
}

/// A prompt that is steered into a turn fires no hook.
pub(super) fn step(record: &Value) -> Option<Step> {
    let text_of = |parts: &Value| -> String {
        let parts = parts.as_array().into_iter().flatten();
        parts
            .filter(|part| part["type"] == "text")
            .filter_map(|part| part["text"].as_str())
            .collect()
    };
    let message = &record["message"]["message"];
    match record["type"].as_str()? {
        "turn.prompt" => Some(Step::Began),
        "turn.steer" if record["origin"]["kind"] == "user" => {
            wake::named_by(&text_of(&record["input"])).is_none().then_some(Step::Steered)
        }
        "agent.message.appended" if message["role"] == "assistant" => {
            Some(Step::Said(text_of(&message["content"])))
        }
        "agent.turn.ended" => Some(Step::Ended),
        _ => None,
    }
}

fn retry(record: &Value, at: Timestamp) -> Turn {
    let seconds = record["delayMs"].as_f64().unwrap_or_default() / 1e3;
    if seconds < Failure::SHORTEST_WAIT_SECONDS {
        return Turn::Going;
    }
    let failure = Failure::named(&failure_name(&record["errorName"], &record["statusCode"]));
    Turn::Failed(failure.retried_by_host_at(Timestamp(at.0 + seconds)))
}
