//! A mailbox with a history, written by the code that the worker uses.

use std::ops::Range;

use courier_core::mailbox::{Batch, Durability, Mailbox, NewMessage, Outcome, Tx};
use courier_core::model::{Caller, Party, ResultKind, WakeOptions};
use courier_core::protocol::Offer;
use courier_core::{Alias, MailboxPaths, RequestKey, Result, SessionKey, Timestamp, platform};

use crate::support::{Sandbox, until};

const AGENTS: usize = 20;
const BATCH: usize = 1_000;

/// A new mailbox in which every agent has joined, before it has a worker.
pub struct Filler {
    mailbox: Mailbox,
    sandbox: Sandbox,
}

impl Filler {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let paths = MailboxPaths::new(&sandbox.db).unwrap();
        platform::create_private_folder(paths.folder()).unwrap();
        let mut filler = Self { mailbox: Mailbox::open(&paths).unwrap(), sandbox };
        filler.write(0..AGENTS, &|tx, number| {
            tx.join(&RequestKey::generate(), &agent(number), "/project").map(drop)
        });
        filler
    }

    /// Makes the change once for each number, in one commit.
    pub fn write(&mut self, numbers: Range<usize>, change: &dyn Fn(&Tx, usize) -> Result<()>) {
        let changes = |batch: &Batch| {
            numbers.for_each(|number| batch.apply(|tx| change(tx, number)).unwrap())
        };
        self.mailbox.commit(Durability::Unsynced, changes).unwrap();
    }

    /// Brings the search index past that many new messages.
    pub fn index(&mut self, messages: usize) {
        // Six events to a message at most, and 200 to a step.
        self.write(0..messages / 30, &|tx, _| tx.index_step());
    }

    pub fn serve(self) -> Sandbox {
        self.mailbox.close().unwrap();
        self.sandbox.start_worker();
        self.sandbox
    }
}

/// The open messages are spread evenly, and each is held since nobody listens for it.
pub fn filled(messages: usize, open: usize) -> Sandbox {
    let mut filler = Filler::new();
    for first in (0..messages).step_by(BATCH) {
        filler.write(first..first + BATCH, &|tx, number| exchange(tx, number, messages / open));
        filler.index(BATCH);
    }
    let sandbox = filler.serve();
    until("every open message is held", || sandbox.json(&["status"])["held"]["total"] == open);
    sandbox
}

pub fn agent(number: usize) -> Alias {
    format!("agent-{}", number % AGENTS).parse().unwrap()
}

fn exchange(tx: &Tx, number: usize, open_every: usize) -> Result<()> {
    let alias = agent(number / open_every);
    let caller = Caller::asserted(SessionKey::shell(&alias));
    let body = format!("Task number {number}. {}", "Review the retry logic. ".repeat(8));
    let message = NewMessage {
        wake: Some(WakeOptions::with_priority(true)),
        ..NewMessage::task(alias, body, Caller::asserted(Party::Operator))
    };
    let id = tx.send(&RequestKey::generate(), message)?.remove(0).message.id;
    if number.is_multiple_of(open_every) {
        return Ok(());
    }
    let party = caller.party.clone();
    tx.confirm(&Offer { party, messages: vec![id.clone()], at: Timestamp::now() }, None)?;
    let text = "The delay is never reset. ".repeat(8);
    tx.finish(&caller, &id, Outcome { kind: ResultKind::Completed, text, attachments: Vec::new() })
        .map(drop)
}
