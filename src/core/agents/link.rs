//! A keeper's socket: one request to a line, and one reply to each.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use interprocess::local_socket::Stream;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::claim::Claim;
use crate::client::within;
use crate::lock::Lock;
use crate::model::Process;
use crate::protocol::Reply;
use crate::{Error, ErrorCode, MailboxPaths, Result, frame, platform};

const CLAIM_PATIENCE: Duration = Duration::from_secs(5);
const LOOK_PATIENCE: Duration = Duration::from_secs(5);

/// Each variant names the type of its reply, if it has one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum KeeperRequest {
    /// [`Picture`]
    Look,
    /// Text as a paste, if the host takes pastes.
    Paste {
        text: String,
    },
    /// `false`, with nothing pressed, if the screen no longer shows the text `over`.
    Press {
        keys: String,
        over: Option<String>,
    },
    /// Keeps the user's keys back until this connection closes.
    Hold,
    /// The user's keys.
    Keys {
        bytes: Vec<u8>,
    },
    Resize(Size),
    /// After the reply, the connection carries what the host draws.
    Watch(Size),
    Tokens {
        total: u64,
    },
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Picture {
    pub size: Size,
    pub text: String,
    /// The escape codes that draw the same screen.
    pub drawing: String,
    pub title: String,
    pub host: Option<Process>,
}

impl Picture {
    /// Of a terminal that gives only its text.
    pub fn of_rows(size: Size, rows: impl IntoIterator<Item = String>, title: String) -> Self {
        let rows: Vec<_> = rows.into_iter().map(|row| row.trim_end().to_owned()).collect();
        Self {
            size,
            text: rows.join("\n").trim_end().to_owned(),
            drawing: String::new(),
            title,
            host: None,
        }
    }
}

/// A terminal that the operator can read and type into: a keeper's, a tmux pane, or a Windows console.
pub trait Console {
    fn look(&mut self) -> Result<Picture>;
    fn paste(&mut self, text: &str) -> Result<()>;
    /// `keys` is one character, or the escape code of one key.
    fn press(&mut self, keys: &str) -> Result<()>;
}

impl Console for Link {
    fn look(&mut self) -> Result<Picture> {
        self.ask(&KeeperRequest::Look)
    }

    fn paste(&mut self, text: &str) -> Result<()> {
        self.ask(&KeeperRequest::Paste { text: text.into() })
    }

    fn press(&mut self, keys: &str) -> Result<()> {
        self.ask::<bool>(&KeeperRequest::Press { keys: keys.into(), over: None }).map(drop)
    }
}

/// A keeper's socket and lock lie beside this path, as a worker's do beside its mailbox.
#[derive(Clone, Debug)]
pub struct Address(MailboxPaths);

impl Address {
    pub fn at(path: &Path) -> Result<Self> {
        MailboxPaths::new(path).map(Self)
    }

    pub fn path(&self) -> &Path {
        self.0.database()
    }

    /// `None` if another keeper has it.
    pub fn claim(&self) -> Result<Option<Claim>> {
        let lock = Lock::Keeper.acquire_within(&self.0, CLAIM_PATIENCE)?;
        Ok(lock.map(|lock| Claim::new(&self.0, lock)))
    }

    pub fn is_kept(&self) -> Result<bool> {
        Ok(self.0.beside(".keeper").exists() && !Lock::Keeper.is_free(&self.0)?)
    }

    pub fn connect(&self) -> Result<Link> {
        Ok(Link(BufReader::new(platform::connect(&self.0).map_err(silent)?)))
    }

    /// One request, given up on if the keeper hangs.
    pub fn ask<T: DeserializeOwned + Send + 'static>(&self, request: KeeperRequest) -> Result<T> {
        let address = self.clone();
        within(LOOK_PATIENCE, move || address.connect()?.ask(&request))
            .unwrap_or_else(|| Err(silent(io::ErrorKind::TimedOut.into())))
    }

    pub(super) fn remove_files(&self) {
        for suffix in [".json", ".sock", ".keeper"] {
            let _ = std::fs::remove_file(self.0.beside(suffix));
        }
    }
}

pub struct Link(BufReader<Stream>);

impl Link {
    pub fn ask<T: DeserializeOwned>(&mut self, request: &KeeperRequest) -> Result<T> {
        let mut line = String::new();
        frame::write(self.0.get_mut(), request).map_err(silent)?;
        if self.0.read_line(&mut line).map_err(silent)? == 0 {
            return Err(silent(io::ErrorKind::UnexpectedEof.into()));
        }
        match serde_json::from_str(&line)? {
            Reply::Ok(value) => Ok(value),
            Reply::Error(error) => Err(error),
        }
    }

    pub fn into_output(self) -> impl BufRead {
        self.0
    }
}

fn silent(cause: io::Error) -> Error {
    let remedy = "`courier agents` shows whether it still runs.";
    Error::new(ErrorCode::NotFound, format!("the agent does not answer: {cause}. {remedy}"))
}
