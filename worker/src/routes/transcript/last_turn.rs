//! The last message of a turn, on the hosts whose Stop hook is not shown it.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use courier_core::lock::open_unless_locked;
use courier_core::model::Session;
use courier_core::{MessageId, limits};
use serde_json::Value;

use super::{Format, TAIL_BYTES, gemini, qwen, time_of};

/// The start of a longer turn is not looked for, and its last message counts as unreadable.
const LONGEST_TURN_BYTES: u64 = 64 * 1024 * 1024;

const SILENT_PROMPT_BYTES: u64 = 8 * 1024 * 1024;

/// What one record says of its turn.
pub(super) enum Step {
    Began,
    /// A person has added a prompt to it.
    Steered,
    Said(String),
    Ended,
}

pub struct LastTurn {
    pub message: String,
    pub was_steered: bool,
}

/// A prompt for which Qwen Code has fired no hook.
pub enum SilentPrompt {
    Wake(MessageId),
    /// A person has added it to a running turn.
    Steer,
}

/// The latest such prompt since the last hook that began or ended a turn.
pub fn silent_prompt(session: &Session) -> Option<SilentPrompt> {
    let hook = session.last_hook.as_ref()?;
    let tail = tail_of(session.endpoint.access.transcript.as_ref()?, SILENT_PROMPT_BYTES)?;
    let is_new = |record: &Value| {
        time_of(record).is_none()
            || (time_of(record) > hook.last_submit_at && time_of(record) > hook.last_stop_at)
    };
    backwards(&tail).take_while(is_new).find_map(|record| qwen::silent_prompt(&record))
}

pub fn shows_last_turn(session: &Session) -> bool {
    let format = Format::of(session).filter(|format| format.step.is_some());
    format.and_then(|format| (format.locate)(session)).is_some_and(|file| file.is_file())
}

/// The turn that has ended since the session's last prompt or Stop. `None` until the host has written that.
pub fn last_turn(session: &Session) -> Option<LastTurn> {
    let format = Format::of(session)?;
    let (file, step) = ((format.locate)(session)?, format.step?);
    let hook = session.last_hook.as_ref()?;
    let is_new = |record: &Value| {
        time_of(record) > hook.last_submit_at && time_of(record) > hook.last_stop_at
    };
    let mut bytes = TAIL_BYTES;
    while bytes <= LONGEST_TURN_BYTES {
        let tail = tail_of(&file, bytes)?;
        let records = backwards(&tail);
        let mut steps = records.filter_map(|record| Some((step(&record)?, is_new(&record))));
        match steps.next() {
            Some((Step::Ended, true)) => {}
            _ => return None,
        }
        if let Some(turn) = read_back(steps.map(|(step, _)| step)) {
            return Some(turn);
        }
        bytes *= 4;
    }
    None
}

/// Gemini CLI shows its hook all that the model has said since the prompt, and only this tells which part is the last message.
pub fn last_message_of_gemini(session: &Session) -> Option<String> {
    let tail = tail_of(session.endpoint.access.transcript.as_ref()?, limits::REQUEST_BYTES as u64)?;
    backwards(&tail).find_map(|record| gemini::said(&record))
}

fn backwards(tail: &[u8]) -> impl Iterator<Item = Value> {
    tail.rsplit(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

/// `None` if the steps do not reach back to the turn's start.
fn read_back(backwards: impl Iterator<Item = Step>) -> Option<LastTurn> {
    let (mut message, mut was_steered) = (None, false);
    for step in backwards {
        match step {
            Step::Said(text) => message = message.or(Some(text)),
            Step::Steered => was_steered = true,
            Step::Began | Step::Ended => {
                return Some(LastTurn { message: message.unwrap_or_default(), was_steered });
            }
        }
    }
    None
}

fn tail_of(file: &Path, bytes: u64) -> Option<Vec<u8>> {
    let mut file = open_unless_locked(file).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(bytes))).ok()?;
    let mut tail = Vec::new();
    file.take(bytes).read_to_end(&mut tail).ok()?;
    Some(tail)
}
