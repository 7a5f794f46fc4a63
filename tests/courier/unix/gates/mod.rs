//! Checks, reviews, landings and collisions, with the real git. Scripts and fixtures play the agents.

mod authority;
mod checks;
mod collisions;
mod landings;
mod reviews;

use serde_json::Value;

use crate::support::text;

/// A check that says in HOME that it has begun, and goes on once the file `go` is there.
const SLOW: &str = "echo $$ >> ~/begun; until test -e ~/go; do sleep 0.02; done";

/// Each round's number and outcome, as in "1 failed".
fn rounds(status: &Value) -> Vec<String> {
    let all = status["rounds"].as_array().unwrap().iter();
    all.map(|round| format!("{} {}", round["number"], text(&round["outcome"]))).collect()
}
