//! The hosts' own records of a conversation, which tell how its turns ended and what they used.
//!
//! Each is a file with a JSON record to a line. None is a promised interface, so a record that is
//! not understood is passed over. Only numbers, the names of failures and a closing line's result
//! are kept. All of this blocks.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod kimi;
mod last_turn;
mod qwen;

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use courier_core::lock::open_unless_locked;
use courier_core::model::{Bookmark, Counted, ModelRequest, Session, Turn, Usage};
use courier_core::{Harness, Timestamp};
use serde_json::Value;

use self::last_turn::Step;
pub use self::last_turn::{
    SilentPrompt, last_message_of_gemini, last_turn, shows_last_turn, silent_prompt,
};

/// One reading stops after this much, and the next goes on from there.
const BYTES_PER_READING: u64 = 8 * 1024 * 1024;
/// A longer line is passed over in parts, none of which is JSON.
const LINE_BYTES: u64 = 16 * 1024 * 1024;
const TAIL_BYTES: u64 = 256 * 1024;

/// What one record says.
#[derive(Default)]
struct Entry {
    turn: Option<Turn>,
    request: Option<Request>,
    /// The state of the service's limits: when the one that is used up resets, if one is.
    limits: Option<Option<Timestamp>>,
}

struct Request {
    id: Option<String>,
    model: Option<String>,
    usage: Usage,
}

/// Where a host keeps its transcript, and how to read a record of it.
struct Format {
    locate: fn(&Session) -> Option<PathBuf>,
    read: fn(&Value, Timestamp) -> Entry,
    /// Only for a host whose hooks are not shown a turn's last message.
    step: Option<fn(&Value) -> Option<Step>>,
}

pub struct Reading {
    pub bookmark: Bookmark,
    pub requests: Vec<ModelRequest>,
    /// Whether it stopped before the end of the file.
    pub is_behind: bool,
}

/// Reads what the session's transcript has gained since the bookmark.
pub fn read_on(session: &Session, bookmark: Bookmark) -> Reading {
    let mut reading = Reading { bookmark, requests: Vec::new(), is_behind: false };
    let Some(format) = Format::of(session) else { return reading };
    if let Some(file) = (format.locate)(session).filter(|file| *file != reading.bookmark.file) {
        (reading.bookmark.file, reading.bookmark.offset) = (file, 0);
    }
    // A file that is not there yet, or no longer, has nothing to tell.
    let _ = reading.advance(&format);
    reading
}

/// How the latest turn stands, by the end of the transcript alone.
pub fn latest_turn(session: &Session) -> Option<Turn> {
    let file = (Format::of(session)?.locate)(session)?;
    let offset = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
    let tail = Bookmark { file, offset, ..Bookmark::default() };
    read_on(session, tail).bookmark.turn.map(|(turn, _)| turn)
}

impl Format {
    /// The ACP driver tells of its session itself, and a transcript would count each request again.
    fn of(session: &Session) -> Option<Self> {
        if session.endpoint.access.is_driven {
            return None;
        }
        let named_by_hooks = |session: &Session| session.endpoint.access.transcript.clone();
        Some(match session.harness {
            Harness::Claude => Self { locate: named_by_hooks, read: claude::read, step: None },
            Harness::Codex => Self { locate: named_by_hooks, read: codex::read, step: None },
            Harness::Gemini => Self { locate: named_by_hooks, read: gemini::read, step: None },
            Harness::Copilot => {
                Self { locate: copilot::locate, read: copilot::read, step: Some(copilot::step) }
            }
            Harness::Kimi => {
                Self { locate: kimi::locate, read: kimi::read, step: Some(kimi::step) }
            }
            Harness::Qwen => Self { locate: named_by_hooks, read: qwen::read, step: None },
            _ => return None,
        })
    }
}

impl Reading {
    fn advance(&mut self, format: &Format) -> io::Result<()> {
        let size =
            Some(self.bookmark.file.metadata()?).filter(|it| it.is_file()).map_or(0, |it| it.len());
        if size < self.bookmark.offset {
            self.bookmark.offset = 0;
        }
        if size == self.bookmark.offset {
            return Ok(());
        }
        let mut file = BufReader::new(open_unless_locked(&self.bookmark.file)?);
        let start = file.seek(SeekFrom::Start(self.bookmark.offset))?;
        let mut line = Vec::new();
        while !self.is_behind {
            line.clear();
            let length = file.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)? as u64;
            // The host may be in the middle of writing the last line.
            if !line.ends_with(b"\n") && length < LINE_BYTES {
                break;
            }
            self.bookmark.offset += length;
            self.is_behind = self.bookmark.offset - start >= BYTES_PER_READING;
            let record: Value = serde_json::from_slice(&line).unwrap_or_default();
            if let Some(at) = time_of(&record) {
                self.take((format.read)(&record, at), at);
            }
        }
        Ok(())
    }

    fn take(&mut self, Entry { turn, request, limits }: Entry, at: Timestamp) {
        self.bookmark.resets_at = limits.unwrap_or(self.bookmark.resets_at);
        if let Some(mut turn) = turn {
            if let Turn::Failed(failure) = &mut turn
                && failure.is_limit
            {
                let reset = self.bookmark.resets_at.filter(|reset| *reset > at);
                failure.retry_at = failure.retry_at.or(reset);
            }
            self.bookmark.turn = Some((turn, at));
        }
        if let Some(Request { id, model, usage }) = request {
            let id = id.unwrap_or_else(|| at.0.to_string());
            let counted = self.bookmark.count(Counted { id, at, usage });
            self.requests.extend(counted.map(|usage| ModelRequest { at, model, usage }));
        }
    }
}

/// Kimi counts milliseconds, and the others write a date.
fn time_of(record: &Value) -> Option<Timestamp> {
    let from_milliseconds = || Some(Timestamp(record["time"].as_f64()? / 1e3));
    record["timestamp"].as_str().and_then(Timestamp::parse).or_else(from_milliseconds)
}

impl Entry {
    fn of_turn(turn: Turn) -> Self {
        Self { turn: Some(turn), ..Self::default() }
    }
}

impl Request {
    /// The tokens are all input, the cached part of it, and the output.
    fn new(
        id: &Value,
        model: &Value,
        [input_tokens, cached_tokens, output_tokens]: [u64; 3],
    ) -> Option<Self> {
        let usage = Usage { input_tokens, cached_tokens, output_tokens, cost_usd: None };
        Some(Self {
            id: id.as_str().map(str::to_owned),
            model: model.as_str().map(str::to_owned),
            usage,
        })
    }
}

/// The sum of these fields. One that is absent counts as nothing.
fn sum(numbers: &Value, fields: &[&str]) -> u64 {
    fields.iter().filter_map(|field| numbers[field].as_u64()).fold(0, u64::saturating_add)
}

/// A failure's name, with its HTTP status if it has one.
fn failure_name(name: &Value, status: &Value) -> String {
    let name = name.as_str().unwrap_or("unknown");
    status.as_u64().map_or(name.to_owned(), |status| format!("{name} {status}"))
}
