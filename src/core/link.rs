//! What machines say to each other. It has nothing in common with the local socket's protocol, and no way to ask
//! for anything but a task. docs/machines.md describes it.
//!
//! A *trip* is one journey of a task to another machine. Each of its two sides has one *letter* at a time, which says
//! all that this side knows, and is sent until the other mailbox has returned its [`Head`] as a receipt. A letter
//! has the same effect however often it comes, and a later one makes all earlier ones needless.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{
    Attachment, HoldReason, Milestone, ResultKind, ReviewVerdict, StallCause, StateCause, TaskKind,
    WakeOptions,
};
use crate::{Alias, Error, Harness, MachineName, MessageId, Result, limits, text};

/// Raised by any change that an older program could not read, as by a new variant of an enum in these types.
pub const PROTOCOL: u32 = 1;
/// A file travels in pieces of this size, since a NATS message holds 1 MiB.
pub const PIECE_BYTES: u64 = 512 * 1024;
pub const LETTERS_PER_PARCEL: usize = 100;
/// Of one letter: a task's own files, and those of the results that it comes after.
pub const FILES: usize = 64;
pub const FILES_BYTES: u64 = limits::ATTACHMENTS as u64 * limits::ATTACHMENT_BYTES;
/// A review quotes a task, a report and the start of a diff.
pub const REVIEW_CHARS: usize = 40_000;
/// Of all the results that a task comes after.
pub const INPUT_CHARS: usize = 100_000;
/// Of why a task has come back, and of what its receiver must know first.
pub const REMARK_CHARS: usize = 4_000;

/// The first line of each message in a machine's stream.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parcel {
    Letters {
        letters: Vec<Letter>,
        receipts: Vec<Head>,
    },
    /// The piece's bytes follow this line. All pieces of a letter's files are sent before the letter.
    Piece {
        sha256: Sha256,
        index: u64,
    },
}

/// Anything that is sent, with the version of the protocol beside it.
#[derive(Serialize, Deserialize)]
pub struct Versioned<T> {
    pub protocol: u32,
    pub says: T,
}

text_enum! {
    /// One of the two machines of a trip.
    Side { Sender, Receiver }
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Sender => Self::Receiver,
            Self::Receiver => Self::Sender,
        }
    }
}

/// Names one letter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// The task's id on its sender's machine, and which of that task's trips this is.
    pub task: MessageId,
    pub trip: u32,
    /// Who has written the letter, and how many that side has written on this trip.
    pub side: Side,
    pub version: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    pub head: Head,
    /// A [`Content`]. It is read apart, so that one that is malformed can be refused by its head.
    pub content: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Order(Box<Order>),
    /// After a new connection: does the receiver still know the trip? `heard` is the last version of its reports.
    Query {
        heard: u32,
    },
    Withdrawal,
    Report(Report),
    /// Takes the place of a letter whose file can no longer be read.
    LostFile,
}

/// A task or a note. Its tag, deadline and gates stay with its sender's machine, which enforces them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    /// Neither has a machine: the sender's is known from how the letter has come.
    pub from: Alias,
    pub to: Alias,
    /// The task of an earlier trip between the two machines.
    pub reply_to: Option<MessageId>,
    /// It goes to the party that `reply_to` has on that machine, and not by the alias.
    pub is_for_other_party: bool,
    pub kind: TaskKind,
    pub is_review: bool,
    pub hop: u32,
    pub wants_ack: bool,
    pub wake: Option<WakeOptions>,
    pub body: String,
    pub files: Vec<File>,
    pub inputs: Vec<Input>,
    pub rework: Option<String>,
    pub preface: Option<String>,
}

/// The result of a task that this one comes after.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub id: MessageId,
    pub result: Option<String>,
    pub files: Vec<File>,
    pub truncated: bool,
}

/// How a task stands on its receiver's machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// Delivered or acknowledged. `None` while it is queued.
    pub reached: Option<Milestone>,
    pub ack_asked: bool,
    pub progress: Option<String>,
    pub hold: Option<HoldReason>,
    pub stall: Option<StallCause>,
    pub end: Option<End>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Result {
        kind: ResultKind,
        text: String,
        files: Vec<File>,
        verdict: Option<ReviewVerdict>,
    },
    /// It was a note, and has been taken.
    Noted,
    /// It was refused, withdrawn, or cancelled there. A late result may still follow.
    Dropped {
        reason: String,
        was_seen: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub size: u64,
    pub sha256: Sha256,
}

name_type!(
    /// A file's digest. It becomes a part of a path.
    Sha256,
    |text| match text.len() == 64 && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f')) {
        true => Ok(()),
        false => Err(Error::invalid("a digest is 64 hex digits")),
    }
);

/// What a machine tells all others every few seconds, and whenever it changes. It is not stored on the way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    /// New with each connection, after which mail may have been lost on the way.
    pub connection: String,
    pub offers: Vec<Offered>,
    /// Only the word of the hub's own machine counts.
    pub revoked: Vec<MachineName>,
}

/// An alias that other machines may send to. Titles, folders and session ids stay at home.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offered {
    pub alias: Alias,
    /// `shell` for a script, a pool and the operator.
    pub harness: Harness,
    pub cause: StateCause,
    /// How long it has been in that state. A time of day would mean something else on each machine's clock.
    pub seconds: u32,
    /// It is limited, and only a turn can show whether the limit has passed.
    pub is_pause_over: bool,
}

impl Letter {
    /// The content, if it is well formed, within the limits, and its side's to say.
    pub fn read(&self) -> Result<Content> {
        let content = Content::deserialize(&self.content)
            .map_err(|_| Error::invalid("its letter is malformed"))?;
        match (&content, self.head.side) {
            (Content::Order(order), Side::Sender) => order.check()?,
            (Content::Report(report), Side::Receiver) => report.check()?,
            (Content::Query { .. } | Content::Withdrawal, Side::Sender) => {}
            (Content::LostFile, _) => {
                return Err(Error::invalid("an attachment was removed before it could be sent"));
            }
            _ => return Err(Error::invalid("its letter is the other side's to write")),
        }
        check_files(&content.files()).map(|()| content)
    }
}

impl Content {
    /// In the order in which they are handed to the mailbox.
    pub fn files(&self) -> Vec<&File> {
        match self {
            Self::Order(order) => {
                order.files.iter().chain(order.inputs.iter().flat_map(|it| &it.files)).collect()
            }
            Self::Report(Report { end: Some(End::Result { files, .. }), .. }) => {
                files.iter().collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether somebody is likely to be waiting for it. Any other letter waits a moment for company.
    pub fn is_urgent(&self) -> bool {
        !matches!(self, Self::Query { .. } | Self::Report(Report { end: None, .. }))
    }
}

impl Order {
    fn check(&self) -> Result<()> {
        self.from.check_is_local()?;
        self.to.check_is_local()?;
        if self.is_review && self.kind == TaskKind::Task {
            limits::check_text(&self.body, "review", REVIEW_CHARS)?;
        } else {
            limits::check_body(&self.body)?;
            limits::check_attachments(self.files.len())?;
        }
        limits::check_list(self.inputs.len(), "tasks to come after")?;
        let results = self.inputs.iter().filter_map(|input| input.result.as_deref());
        if results.map(|result| result.chars().count()).sum::<usize>() > INPUT_CHARS {
            return Err(limits::too_long("input", INPUT_CHARS));
        }
        let mut remarks = self.rework.iter().chain(&self.preface);
        remarks.try_for_each(|remark| limits::check_text(remark, "remark", REMARK_CHARS))
    }
}

impl Report {
    pub fn dropped(reason: &str, was_seen: bool) -> Self {
        let reason = text::cut(reason, limits::ERROR_CHARS).to_owned();
        Self { end: Some(End::Dropped { reason, was_seen }), ..Self::default() }
    }

    fn check(&self) -> Result<()> {
        self.progress.as_deref().map_or(Ok(()), limits::check_progress)?;
        match &self.end {
            Some(End::Result { text, files, .. }) => {
                limits::check_result(text).and_then(|()| limits::check_attachments(files.len()))
            }
            _ => Ok(()),
        }
    }
}

fn check_files(files: &[&File]) -> Result<()> {
    if files.iter().any(|file| file.size > limits::ATTACHMENT_BYTES) {
        return Err(Error::invalid("an attachment is over the limit of 64 MiB"));
    }
    if files.len() > FILES || files.iter().map(|file| file.size).sum::<u64>() > FILES_BYTES {
        return Err(Error::invalid(format!("it has more than {FILES} files, or more than 1 GiB")));
    }
    Ok(())
}

impl File {
    pub fn of(attachment: &Attachment) -> Result<Self> {
        let Attachment { name, size, sha256, .. } = attachment;
        Ok(Self { name: name.clone(), size: *size, sha256: sha256.parse()? })
    }

    pub fn pieces(&self) -> u64 {
        self.size.div_ceil(PIECE_BYTES)
    }

    /// Its name as one that any system takes for a plain file in the folder where it is put.
    pub fn safe_name(&self) -> String {
        let options =
            sanitize_filename::Options { windows: true, truncate: true, replacement: "_" };
        let name = sanitize_filename::sanitize_with_options(&self.name, options);
        if name.is_empty() { "_".into() } else { name }
    }
}
