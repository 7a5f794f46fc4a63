//! Sending one machine its letters and receipts, several to a parcel.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_nats::jetstream::{self, Context};
use courier_core::link::{Content, File, Head, LETTERS_PER_PARCEL, Letter, Parcel};
use courier_core::mailbox::{LetterSeq, Posting};
use courier_core::model::Attachment;
use courier_core::wire::Reach;
use courier_core::{MachineName, Result, locked};
use tokio::time::Instant;
use tracing::warn;

use super::{Session, encode, failed, pieces};
use crate::runtime::changes::Topic;
use crate::runtime::schedule::{self, Next, Steps};
use crate::runtime::{Worker, blocking};

/// How long a receipt, or a report that nobody is likely to wait for, waits for a parcel that must go anyway.
const LINGER: Duration = Duration::from_millis(25);
/// Under the 1 MiB of a NATS message. No single letter is larger.
const PARCEL_BYTES: usize = 960_000;
/// A machine that is in reach and confirms nothing for this long gets all again. The time doubles with each try.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PATIENCE: Duration = Duration::from_secs(600);
const AFTER_FAILURE: Duration = Duration::from_secs(2);
/// For a piece on a slow line.
const HUB_PATIENCE: Duration = Duration::from_secs(30);

/// Another machine, for as long as one connection lasts.
pub struct Peer {
    machine: MachineName,
    receipts: Mutex<Vec<Head>>,
    must_start_over: AtomicBool,
}

impl Peer {
    pub fn new(machine: MachineName) -> Self {
        Self { machine, receipts: Mutex::default(), must_start_over: false.into() }
    }

    /// A receipt is not stored: if it is lost, its letter comes again.
    pub fn confirm(&self, worker: &Worker, heads: Vec<Head>) {
        locked(&self.receipts).extend(heads);
        worker.changes.nudge(self.topic());
    }

    /// It has connected anew, so what was sent before may never have reached its mailbox.
    pub fn start_over(&self, worker: &Worker) {
        self.must_start_over.store(true, Ordering::Relaxed);
        worker.changes.nudge(self.topic());
    }

    fn topic(&self) -> Topic {
        Topic::Machine(self.machine.clone())
    }
}

struct Poster<'a> {
    worker: &'a Worker,
    peer: &'a Peer,
    hub: Context,
    /// The last letter that the hub has taken.
    posted: LetterSeq,
    lingers_until: Option<Instant>,
    /// The oldest letter with no receipt, when it is to be sent again, and how long it has had.
    awaited: Option<(LetterSeq, Instant, Duration)>,
    /// Whether the last parcel was refused, which the log then need not repeat.
    is_failing: bool,
}

pub async fn run(session: &Session, peer: &Peer) {
    let worker = &*session.worker;
    let mut hub = jetstream::new(session.client.clone());
    hub.set_timeout(HUB_PATIENCE);
    let poster = Poster {
        worker,
        peer,
        hub,
        posted: LetterSeq::BEFORE_ALL,
        lingers_until: None,
        awaited: None,
        is_failing: false,
    };
    schedule::run(worker, worker.changes.subscribe([peer.topic()]), poster).await
}

impl Steps for Poster<'_> {
    async fn step(&mut self) -> Result<Next> {
        if self.peer.must_start_over.swap(false, Ordering::Relaxed) {
            (self.posted, self.awaited) = (LetterSeq::BEFORE_ALL, None);
        }
        let postings = self.worker.read(|view| view.postings(&self.peer.machine, self.posted))?;
        if postings.is_empty() && locked(&self.peer.receipts).is_empty() {
            return self.await_receipts();
        }
        let due = *self.lingers_until.get_or_insert_with(|| Instant::now() + LINGER);
        if !postings.iter().any(|posting| posting.is_urgent) && Instant::now() < due {
            return Ok(Next::Sleep(Some(due)));
        }
        let outcome = self.post(postings).await;
        self.lingers_until = None;
        let was_failing = std::mem::replace(&mut self.is_failing, outcome.is_err());
        let Err(cause) = outcome else { return Ok(Next::Again) };
        // The usual cause is that the machine has no stream, since it has been away since the hub's store was wiped.
        if !was_failing {
            warn!("mail for {} waits: {cause}", self.peer.machine);
        }
        Ok(Next::Sleep(Some(Instant::now() + AFTER_FAILURE)))
    }
}

impl Poster<'_> {
    fn await_receipts(&mut self) -> Result<Next> {
        let machine = &self.peer.machine;
        let Some(oldest) = self.worker.read(|view| view.oldest_letter(machine))? else {
            return Ok(Next::Sleep(None));
        };
        let (now, lasting) = (Instant::now(), self.awaited.filter(|(seq, ..)| *seq == oldest));
        let patience = match lasting {
            Some((_, due, _)) if now < due => return Ok(Next::Sleep(Some(due))),
            Some((.., patience))
                if self.worker.read(|view| view.reach_of(machine))? == Some(Reach::InReach) =>
            {
                self.posted = LetterSeq::BEFORE_ALL;
                (patience * 2).min(LONGEST_PATIENCE)
            }
            _ => FIRST_PATIENCE,
        };
        self.awaited = Some((oldest, now + patience, patience));
        Ok(Next::Again)
    }

    /// Sends as many of the letters as fit a parcel. One with files goes alone, after their pieces.
    async fn post(&mut self, postings: Vec<Posting>) -> Result<()> {
        let (mut letters, mut bytes, mut last) = (Vec::new(), 0, self.posted);
        for Posting { seq, mut letter, files, .. } in postings {
            bytes += serde_json::to_vec(&letter)?.len();
            if !letters.is_empty() && (bytes > PARCEL_BYTES || !files.is_empty()) {
                break;
            }
            if !self.post_files(&files).await? {
                letter.content = serde_json::to_value(Content::LostFile)?;
            }
            letters.push(letter);
            last = seq;
        }
        self.post_letters(letters).await?;
        self.posted = last;
        Ok(())
    }

    async fn post_letters(&self, letters: Vec<Letter>) -> Result<()> {
        let receipts = {
            let mut all = locked(&self.peer.receipts);
            let count = all.len().min(LETTERS_PER_PARCEL);
            all.drain(..count).collect()
        };
        self.publish(encode(Parcel::Letters { letters, receipts })?).await
    }

    /// Returns false if one of them is no longer there.
    async fn post_files(&mut self, files: &[Attachment]) -> Result<bool> {
        let mut sent = HashSet::new();
        for attachment in files.iter().filter(|file| sent.insert(&file.sha256)) {
            let (file, path) =
                (File::of(attachment)?, self.worker.paths.attachments().join(&attachment.path));
            if path.metadata().map_or_else(
                |cause| cause.kind() == std::io::ErrorKind::NotFound,
                |it| it.len() != file.size,
            ) {
                return Ok(false);
            }
            for index in 0..file.pieces() {
                let (mut message, path) =
                    (encode(Parcel::Piece { sha256: file.sha256.clone(), index })?, path.clone());
                message.push(b'\n');
                self.publish(blocking(move || pieces::append(&path, index, message)).await??)
                    .await?;
            }
            // The time that a file takes is no silence of the other machine's.
            self.awaited =
                self.awaited.map(|(seq, _, patience)| (seq, Instant::now() + patience, patience));
        }
        Ok(true)
    }

    /// Returns once the hub has stored it.
    async fn publish(&self, message: Vec<u8>) -> Result<()> {
        let sent = self.hub.publish(format!("to.{}", self.peer.machine), message.into()).await;
        sent.map_err(failed("post"))?.await.map(drop).map_err(failed("post"))
    }
}
