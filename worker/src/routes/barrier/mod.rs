//! The user's own controls on messages from outside a session, which Claude Code and Qwen Code have.
//!
//! Their sockets do not say what became of a message, and their hooks ignore these controls, so Courier
//! reads them itself. While one is in force, neither a wake nor a hook passes anything on.

mod claude;
mod qwen;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use courier_core::hosts::WayIn;
use courier_core::model::{Endpoint, Session};
use courier_core::protocol::{Folder, Handover, HookReport};
use courier_core::text::{self, ReadError};
use courier_core::{Result, limits};
use serde_json::Value;

use crate::runtime::blocking;

const INBOUND: &str = "crossSessionInbound";

/// Names the setting that holds or refuses outside messages to a session in this project, if one does.
type Judge = fn(&Endpoint, &Path, Carrier) -> Option<String>;

#[derive(Clone, Copy, PartialEq)]
enum Carrier {
    Wake,
    Hook,
}

fn judge_of(way_in: WayIn) -> Option<Judge> {
    match way_in {
        WayIn::ClaudeSocket => Some(claude::find),
        WayIn::QwenSocket => Some(qwen::find),
        _ => None,
    }
}

/// Names the setting that holds or refuses the session's mail, if one does. It blocks.
pub fn of(session: &Session) -> Option<String> {
    judge_of(session.facts().way_in)?(&session.endpoint, Path::new(&session.cwd), Carrier::Wake)
}

pub async fn stops_hook(report: &HookReport, endpoint: &Endpoint) -> Result<bool> {
    let Some(judge) =
        judge_of(report.facts().way_in).filter(|_| report.handover != Handover::Nothing)
    else {
        return Ok(false);
    };
    let project = match &report.folder {
        Some(Folder::Project(folder) | Folder::Guess(folder)) => PathBuf::from(folder),
        None => PathBuf::new(),
    };
    let endpoint = endpoint.clone();
    blocking(move || judge(&endpoint, &project, Carrier::Hook).is_some()).await
}

/// A file of the host's settings, which is null if it is absent. One that may hold a control and cannot be
/// understood is not taken for consent.
fn read_settings(
    host: &str,
    path: &Path,
    parse: fn(&str) -> Result<Value, String>,
) -> Result<Value, String> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        format!("{host}'s `{INBOUND}` cannot be read from {}: {cause}", path.display())
    };
    let absent = [ErrorKind::NotFound, ErrorKind::NotADirectory];
    match text::read_file(path, limits::SETTINGS_FILE_BYTES) {
        Ok(text) => match parse(&text) {
            Err(cause) if text.contains(INBOUND) => Err(unreadable(&cause)),
            parsed => Ok(parsed.unwrap_or_default()),
        },
        Err(ReadError::Io(cause)) if absent.contains(&cause.kind()) => Ok(Value::Null),
        Err(cause) => Err(unreadable(&cause)),
    }
}
