//! What each client says that it did and saw. All append to one file, which puts the records in
//! order with no clock. An intent is recorded before the act, and an outcome after it.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;

use courier_core::MessageId;
use courier_core::model::Kind;
use courier_core::wire::Event;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum Record {
    /// A new process has taken up the agent's session.
    Born {
        agent: String,
    },
    /// The agent is about to run its session's start hook.
    Starting {
        agent: String,
    },
    RelayStarted {
        pid: u32,
    },
    /// No two tasks have the same body.
    Sending {
        from: String,
        to: String,
        body: String,
    },
    Accepted {
        body: String,
        id: MessageId,
        clock_offset: f64,
    },
    Failed {
        error: String,
    },
    Woken {
        agent: String,
        id: MessageId,
    },
    Fetching {
        agent: String,
    },
    Fetched {
        agent: String,
        letters: Vec<Letter>,
    },
    Acknowledging {
        id: MessageId,
    },
    Answering {
        id: MessageId,
        result: String,
    },
    Answered {
        id: MessageId,
    },
    /// The operator is about to force a wake.
    Retrying {
        id: MessageId,
    },
    /// What a reader of the mailbox has just been shown.
    Shown(Event),
    Killed(Victim),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    #[serde(alias = "message_id")]
    pub id: MessageId,
    pub kind: Kind,
    pub about: Option<MessageId>,
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Victim {
    Worker,
    Relay,
    Hook,
    Agent,
    /// A `courier send`.
    Command,
}

impl Victim {
    /// For those that live so briefly that only their parent can kill them.
    pub fn order(self) -> &'static str {
        if self == Self::Hook { "kill_hook" } else { "kill_command" }
    }
}

pub struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    pub fn at(path: PathBuf) -> Self {
        Self { file: File::options().append(true).create(true).open(&path).unwrap(), path }
    }

    /// The first line break ends whatever a killed writer left unfinished.
    pub fn add(&self, record: Record) {
        let line = format!("\n{}\n", serde_json::to_string(&record).unwrap());
        (&self.file).write_all(line.as_bytes()).unwrap();
    }

    pub fn follow(&self) -> Follower {
        Follower { file: File::open(&self.path).unwrap(), unread: Vec::new(), records: Vec::new() }
    }
}

pub struct Follower {
    file: File,
    unread: Vec<u8>,
    pub records: Vec<Record>,
}

impl Follower {
    pub fn catch_up(&mut self) {
        self.file.read_to_end(&mut self.unread).unwrap();
        let whole = self.unread.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        let lines =
            self.unread[..whole].split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        self.records.extend(lines.filter_map(|line| serde_json::from_slice(line).ok()));
        self.unread.drain(..whole);
    }
}
