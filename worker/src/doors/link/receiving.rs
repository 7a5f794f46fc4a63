//! Taking other machines' parcels from this machine's stream. All of it is outside input.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{self, DiscardPolicy, RetentionPolicy};
use async_nats::jetstream::{self, Message};
use courier_core::link::{Head, LETTERS_PER_PARCEL, Letter, Parcel};
use courier_core::{Error, MachineName, Result};
use futures_util::StreamExt;
use futures_util::future::join_all;
use tracing::warn;

use super::pieces::Pieces;
use super::{Session, decode, failed};
use crate::ops;
use crate::runtime::blocking;

const STREAM: &str = "MAIL";
const CONSUMER: &str = "mailbox";
/// Room for the largest letter with all of its files.
const STREAM_BYTES: i64 = 1_500_000_000;
/// What has waited longer is sent again by its mailbox.
const LONGEST_STAY: Duration = Duration::from_secs(24 * 3_600);
const PARCELS_AHEAD: usize = 32;
const PULL_TIME: Duration = Duration::from_secs(30);
const HUB_HEARTBEAT: Duration = Duration::from_secs(10);

/// It is made at each connection, since the hub's store may have been wiped.
pub async fn open_stream(session: &Session) -> Result<pull::Stream> {
    let config = stream::Config {
        name: STREAM.into(),
        subjects: vec!["in.*".into()],
        retention: RetentionPolicy::WorkQueue,
        // A full stream would otherwise drop its oldest mail.
        discard: DiscardPolicy::New,
        max_bytes: STREAM_BYTES,
        max_age: LONGEST_STAY,
        num_replicas: session.membership.replicas,
        ..Default::default()
    };
    let hub = jetstream::new(session.client.clone());
    let stream =
        hub.get_or_create_stream(config).await.map_err(failed("make this machine's stream"))?;
    let config = pull::Config { durable_name: Some(CONSUMER.into()), ..Default::default() };
    let consumer =
        stream.get_or_create_consumer(CONSUMER, config).await.map_err(failed("read mail"))?;
    let pull = consumer
        .stream()
        .max_messages_per_batch(PARCELS_AHEAD)
        .expires(PULL_TIME)
        .heartbeat(HUB_HEARTBEAT);
    pull.messages().await.map_err(failed("read mail"))
}

pub async fn run(session: &Arc<Session>, mut mail: pull::Stream) -> Result<()> {
    Pieces::clear_old(&session.worker.paths, LONGEST_STAY);
    while let Some(message) = mail.next().await {
        let message = message.map_err(failed("read mail"))?;
        // The server has written the subject. Nothing in the message says who has sent it.
        let machine = message.subject.strip_prefix("in.").and_then(|name| name.parse().ok());
        if let Some(machine) = machine.filter(|machine| *machine != session.membership.machine) {
            take(session, &machine, &message)
                .await
                .unwrap_or_else(|cause| warn!("mail from {machine}: {cause}"));
        }
        // Whatever has not been stored gets no receipt, and so comes again from its mailbox.
        message.ack().await.map_err(failed("read mail"))?;
    }
    Ok(())
}

async fn take(session: &Arc<Session>, machine: &MachineName, message: &Message) -> Result<()> {
    let line_end = message.payload.iter().position(|byte| *byte == b'\n');
    let (line, rest) = message.payload.split_at(line_end.unwrap_or(message.payload.len()));
    match decode(line) {
        Some(Parcel::Piece { sha256, index }) => {
            let (pieces, bytes) = (
                Pieces::of(&session.worker.paths, machine),
                rest.get(1..).unwrap_or_default().to_vec(),
            );
            blocking(move || pieces.keep(&sha256, index, &bytes)).await?
        }
        Some(Parcel::Letters { letters, receipts }) if is_within_limits(&letters, &receipts) => {
            take_letters(session, machine, letters, receipts).await;
            Ok(())
        }
        _ => Err(Error::invalid("a parcel is malformed, or of another protocol, and is dropped")),
    }
}

/// Only one letter may have files, or one upload could be copied a hundred times.
fn is_within_limits(letters: &[Letter], receipts: &[Head]) -> bool {
    let has_files =
        |letter: &&Letter| letter.read().is_ok_and(|content| !content.files().is_empty());
    letters.len().max(receipts.len()) <= LETTERS_PER_PARCEL
        && letters.iter().filter(has_files).count() <= 1
}

/// The letters share one commit, and each has a savepoint of its own.
async fn take_letters(
    session: &Arc<Session>,
    machine: &MachineName,
    letters: Vec<Letter>,
    receipts: Vec<Head>,
) {
    let worker = &session.worker;
    if !receipts.is_empty() {
        let machine = machine.clone();
        worker.writer.commit_later(move |tx| tx.take_receipts(&machine, &receipts));
    }
    let stored = join_all(letters.into_iter().map(async |letter| {
        let outcome = take_letter(session, machine, &letter).await;
        outcome
            .inspect_err(|cause| warn!("a letter from {machine} waits: {cause}"))
            .ok()
            .map(|()| letter.head)
    }));
    let heads: Vec<_> = stored.await.into_iter().flatten().collect();
    if !heads.is_empty() {
        session.peer(machine).confirm(worker, heads);
    }
}

async fn take_letter(session: &Session, machine: &MachineName, letter: &Letter) -> Result<()> {
    let worker = &session.worker;
    let opened = async {
        let content = letter.read()?;
        let files: Vec<_> = content.files().into_iter().cloned().collect();
        if files.is_empty() {
            return Ok((content, Vec::new()));
        }
        let pieces = Pieces::of(&worker.paths, machine);
        Ok((content, blocking(move || pieces.assemble(&files)).await??))
    };
    ops::hub::take_letter(worker, machine, &letter.head, opened.await).await
}
