//! What the verbs check, whichever door a request comes through.

mod arguments;
mod authority;
mod configs;
mod id_starts;
mod repeats;
mod waiting;

use serde_json::{Value, json};

use crate::support::{Mcp, text};

/// Returns the task's id.
#[track_caller]
fn send(client: &mut Mcp, alias: &str) -> String {
    text(&client.call("courier_send_message", json!({"alias": alias, "body": "task"}))["id"])
}

fn about(id: &str) -> Value {
    json!({"message_id": id})
}
