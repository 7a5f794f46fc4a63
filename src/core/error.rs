use std::fmt::Display;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a failure. The message names the cause and the remedy; callers branch on the code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    InvalidInput,
    NotFound,
    /// The request is well formed, and the present state forbids it.
    Refused,
    SessionMismatch,
    InvalidConfig,
    /// The mailbox is damaged, foreign, newer than this program, or locked from outside.
    Mailbox,
    /// The mailbox has an older format, which a worker upgrades as it starts.
    MailboxOutdated,
    /// The change may or may not have been stored.
    OutcomeUnknown,
    WorkerStopped,
    WorkerUnavailable,
    /// The worker is older than its client and is making way for a new one.
    WorkerOutdated,
    TimedOut,
    /// Whoever read stdout has stopped, as `head` does.
    OutputClosed,
    /// Also any code that a later release adds.
    #[serde(other)]
    Other,
}

impl ErrorCode {
    /// What a command exits with.
    pub fn exit_code(self) -> u8 {
        if self == Self::TimedOut { 3 } else { 1 }
    }
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidInput, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::NotFound, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Refused, message)
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Other, message)
    }

    /// Programs written for harness-courier recognise this refusal by its first word.
    pub fn session_mismatch(detail: impl Display) -> Self {
        Self::new(ErrorCode::SessionMismatch, format!("SESSION_MISMATCH: {detail}"))
    }

    /// As the answer to a request that an earlier worker took and never answered. A failure that
    /// kept this worker from looking for the first outcome says nothing of it.
    pub fn of_repeat(self) -> Self {
        use ErrorCode::*;
        if !matches!(self.code, Mailbox | InvalidConfig | WorkerStopped | WorkerUnavailable | Other)
        {
            return self;
        }
        let message = format!(
            "outcome unknown: the worker ended before it answered; check `courier list`. Then: {self}"
        );
        Self::new(OutcomeUnknown, message)
    }

    pub fn file(action: &str, path: &Path, cause: impl Display) -> Self {
        let path = path.display();
        Self::other(format!("cannot {action} {path}: {cause}. Check the path and its permissions."))
    }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::other(format!("cannot convert JSON: {cause}. Paths must be valid Unicode."))
    }
}
