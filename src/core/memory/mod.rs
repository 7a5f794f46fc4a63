//! The verified memory outbox: what may be stored for Musubi, by whom, and in which bytes.

mod envelope;
mod evidence;
mod record;
mod request;
mod seat;
mod secrets;

pub use envelope::{Source, TEXT_BYTES, Turn};
pub use evidence::{Evidence, Observation};
pub use record::{
    Enqueued, EventId, Failure, Memory, MemoryRequest, MemoryState, Progress, VerifiedBy,
};
pub use request::{CONTENT_TYPE, Frozen, Intent, OPERATION};
pub use seat::{MemoryConfig, Mode, Owner, Seat, Service, Zone};

use crate::{Error, Result};

/// `first`, then at most `most` characters in all of `rest`.
fn is_name(text: &str, most: usize, first: fn(&u8) -> bool, rest: fn(&u8) -> bool) -> bool {
    text.len() <= most
        && text
            .as_bytes()
            .split_first()
            .is_some_and(|(head, tail)| first(head) && tail.iter().all(rest))
}

fn check_text(text: &str, name: &str, most_bytes: usize) -> Result<()> {
    // Python, in which the contract was first written, counts the four separators as space.
    if text
        .chars()
        .all(|character| character.is_whitespace() || ('\x1c'..='\x1f').contains(&character))
    {
        return Err(Error::invalid(format!("`{name}` is blank. Give it some text.")));
    }
    if text.len() > most_bytes {
        return Err(Error::invalid(format!(
            "`{name}` has {} bytes, over the limit of {most_bytes}. Shorten it.",
            text.len()
        )));
    }
    Ok(())
}

fn check_time(text: &str, name: &str) -> Result<()> {
    const FORMS: [&str; 3] =
        ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z", "%Y%m%dT%H%M%S%.f%#z"];
    if FORMS
        .iter()
        .any(|form| chrono::DateTime::parse_from_str(&text.replacen(' ', "T", 1), form).is_ok())
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{name}` must be an ISO 8601 time with its zone, as in 2026-01-31T09:30:00Z."
    )))
}

/// Names the field at fault. It never repeats a value, which could be a secret.
fn parse<T: serde::de::DeserializeOwned>(value: &serde_json::Value, what: &str) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let cause = error.inner().to_string();
        let expected = cause
            .rsplit_once(", expected ")
            .map(|(_, expected)| format!("`{}` is not allowed; expected {expected}", error.path()));
        Error::invalid(format!(
            "the {what} is invalid: {}. docs/memory.md gives its form.",
            expected.unwrap_or(cause)
        ))
    })
}
