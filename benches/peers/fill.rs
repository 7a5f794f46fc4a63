//! A mailbox with a history, written by the code that the worker uses.

use std::ops::Range;

use courier_core::mailbox::{Durability, Mailbox, NewMessage, Outcome, Tx};
use courier_core::model::{Caller, JobOptions, ResultKind};
use courier_core::protocol::Offer;
use courier_core::{Alias, MailboxPaths, RequestKey, Result, SessionKey, Timestamp, platform};

use crate::support::{Sandbox, until};

const AGENTS: usize = 20;
const BATCH: usize = 1_000;

/// The open messages are spread evenly, and each is held since nobody listens for it.
pub fn filled(messages: usize, open: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let paths = MailboxPaths::new(&sandbox.db).unwrap();
    platform::create_private_folder(paths.folder()).unwrap();
    let mut mailbox = Mailbox::open(&paths).unwrap();
    // A savepoint for each change, as in the worker: one around thousands makes SQLite crawl.
    let mut write = |numbers: Range<usize>, change: &dyn Fn(&Tx, usize) -> Result<()>| {
        let changes = |batch: &courier_core::mailbox::Batch| {
            numbers.for_each(|number| batch.apply(|tx| change(tx, number)).unwrap())
        };
        mailbox.commit(Durability::Unsynced, changes).unwrap();
    };
    write(0..AGENTS, &|tx, number| {
        tx.join(&RequestKey::generate(), &agent(number), "/project").map(drop)
    });
    for first in (0..messages).step_by(BATCH) {
        write(first..first + BATCH, &|tx, number| exchange(tx, number, messages / open));
        // Six events to a message at most, and 200 to a step.
        write(0..BATCH / 30, &|tx, _| tx.index_step());
    }
    mailbox.close().unwrap();
    sandbox.start_worker();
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
        wake: Some(JobOptions::with_priority(true)),
        ..NewMessage::task(alias, body, Caller::asserted(SessionKey::operator()))
    };
    let id = tx.send(&RequestKey::generate(), message)?.remove(0).message.id;
    if number.is_multiple_of(open_every) {
        return Ok(());
    }
    let session = caller.session.clone();
    tx.confirm(&Offer { session, messages: vec![id.clone()], at: Timestamp::now() }, None)?;
    let text = "The delay is never reset. ".repeat(8);
    tx.finish(&caller, &id, Outcome { kind: ResultKind::Completed, text, attachments: Vec::new() })
        .map(drop)
}
