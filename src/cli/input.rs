//! Arguments that several commands take.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use courier_core::text::{self, ReadError};
use courier_core::{Error, Result, Timestamp, limits, seconds_in};

/// A text that is given in place, on stdin or in a file.
#[derive(clap::Args)]
pub struct Text {
    /// The text; `-` reads it from stdin
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    body: Option<OsString>,
    /// Read the text from this file
    #[arg(long, value_name = "F")]
    file: Option<PathBuf>,
}

/// A body or a result, with any attachments.
#[derive(clap::Args)]
pub struct Content {
    #[command(flatten)]
    pub text: Text,
    /// Copy this file along (may be repeated)
    #[arg(long, value_name = "F")]
    attach: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Here {
    /// Only this folder's project: its repository, and all below the folder
    #[arg(long)]
    pub here: bool,
}

impl Text {
    pub fn is_missing(&self) -> bool {
        self.body.is_none() && self.file.is_none()
    }

    pub fn set_body(&mut self, body: OsString) {
        self.body = Some(body);
    }

    pub fn read(&self, what: &str, most_chars: usize) -> Result<String> {
        // Four bytes at most to a character, in UTF-8 and UTF-16 alike, after a byte-order mark.
        let most_bytes = 4 * most_chars + 3;
        let text = match (&self.body, &self.file) {
            (Some(body), _) if body != "-" => {
                body.to_str().map(str::to_owned).ok_or(ReadError::NotText)
            }
            (_, file) => read(file.as_deref().unwrap_or(Path::new("-")), most_bytes),
        };
        text.map_err(|cause| match cause {
            ReadError::TooLarge(_) => limits::too_long(what, most_chars),
            ReadError::NotText => Error::invalid(format!(
                "the {what} is not valid UTF-8. Save it as UTF-8, or send it with --attach."
            )),
            ReadError::Io(cause) => {
                Error::file("read", self.file.as_deref().unwrap_or(Path::new("stdin")), cause)
            }
        })
    }
}

impl Content {
    /// Absolute, since the worker runs in another folder.
    pub fn attachments(&self) -> Result<Vec<PathBuf>> {
        self.attach
            .iter()
            .map(|path| {
                std::path::absolute(path).map_err(|cause| Error::file("attach", path, cause))
            })
            .collect()
    }
}

/// A file as people save it; `-` is stdin.
pub fn read(path: &Path, most_bytes: usize) -> Result<String, ReadError> {
    let bytes = if path == Path::new("-") {
        text::read_bounded(io::stdin(), most_bytes)
    } else {
        text::read_bounded(File::open(path)?, most_bytes)
    };
    Ok(text::decode(&bytes?)?.0)
}

/// Parses one of the values, and lists them in the help and in the error.
pub fn one_of<T>(values: &'static [T]) -> impl TypedValueParser<Value = T>
where
    T: Copy + Into<&'static str> + FromStr<Err: std::error::Error + Send + Sync> + Send + Sync,
{
    PossibleValuesParser::new(values.iter().map(|&value| value.into()))
        .try_map(|name| name.parse::<T>())
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    seconds_in(text)
        .ok_or("expected a number of seconds, 0 or more, or a duration such as 10m or 12h")
}

/// A time in the past: how long ago, as in `12h`, or a date and time.
pub fn since(text: &str) -> Result<Timestamp, &'static str> {
    let time = seconds_in(text)
        .map(|ago| Timestamp((Timestamp::now().0 - ago).max(0.0)))
        .or_else(|| Timestamp::parse(text));
    time.ok_or(
        "expected how long ago, such as 90m, 12h or 2d, or a time such as 2026-12-25T18:00:00Z",
    )
}

pub fn current_folder() -> String {
    std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned()
}
