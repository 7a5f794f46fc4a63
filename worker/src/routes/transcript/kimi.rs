//! Kimi Code's record of its main agent. No hook tells that it waits out a limit, so only this does.

use std::path::PathBuf;

use courier_core::Timestamp;
use courier_core::model::{Failure, Session, Turn};
use serde_json::Value;

use super::{Entry, Request, failure_name, sum};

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

fn retry(record: &Value, at: Timestamp) -> Turn {
    let seconds = record["delayMs"].as_f64().unwrap_or_default() / 1e3;
    if seconds < Failure::SHORTEST_WAIT_SECONDS {
        return Turn::Going;
    }
    let failure = Failure::named(&failure_name(&record["errorName"], &record["statusCode"]));
    Turn::Failed(failure.retried_by_host_at(Timestamp(at.0 + seconds)))
}
