//! Taking other machines' parcels from this machine's stream. All of it is outside input.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{self, DiscardPolicy, RetentionPolicy};
use async_nats::{Message, jetstream};
use courier_core::link::{Content, Head, LETTERS_PER_PARCEL, Letter, Parcel};
use courier_core::{Error, MachineName, Result};
use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::time::timeout;
use tracing::warn;

use super::pieces::Pieces;
use super::{Session, decode, failed};
use crate::ops;
use crate::runtime::writer::LULL;
use crate::runtime::{Worker, blocking};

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

pub async fn run(session: Arc<Session>, mut mail: pull::Stream) -> Result<()> {
    Pieces::clear_old(&session.worker.paths, LONGEST_STAY);
    let mut next = mail.next().await;
    while let Some(message) = next {
        let (message, acker) = message.map_err(failed("read mail"))?.split();
        let receipts = take(&session, &message).await;
        // The rest waits for a lull or for the next parcel. Otherwise it would keep this mailbox and the hub
        // busy just when somebody is waiting for what the parcel has brought.
        let soon = timeout(LULL, mail.next()).await;
        if let Some((machine, heads)) = receipts.filter(|(_, heads)| !heads.is_empty()) {
            session.worker.writer.commit_later(move |tx| tx.take_receipts(&machine, &heads));
        }
        // Whatever has not been stored gets no receipt, and so comes again from its mailbox.
        acker.ack().await.map_err(failed("read mail"))?;
        next = match soon {
            Ok(message) => message,
            Err(_) => mail.next().await,
        };
    }
    Ok(())
}

/// Returns who has sent it and the receipts in it, unless it is dropped.
async fn take(session: &Arc<Session>, message: &Message) -> Option<(MachineName, Vec<Head>)> {
    // The server has written the subject. Nothing in the message says who has sent it.
    let machine = message.subject.strip_prefix("in.")?.parse().ok();
    let machine = machine.filter(|it| *it != session.membership.machine)?;
    let receipts = take_parcel(session, &machine, &message.payload).await;
    let receipts = receipts.inspect_err(|cause| warn!("mail from {machine}: {cause}")).ok()?;
    Some((machine, receipts))
}

async fn take_parcel(
    session: &Arc<Session>,
    machine: &MachineName,
    payload: &[u8],
) -> Result<Vec<Head>> {
    let line_end = payload.iter().position(|byte| *byte == b'\n');
    let (line, rest) = payload.split_at(line_end.unwrap_or(payload.len()));
    match decode(line) {
        Some(Parcel::Piece { sha256, index }) => {
            let (pieces, bytes) = (
                Pieces::of(&session.worker.paths, machine),
                rest.get(1..).unwrap_or_default().to_vec(),
            );
            blocking(move || pieces.keep(&sha256, index, &bytes)).await?.map(|()| Vec::new())
        }
        Some(Parcel::Letters { letters, receipts })
            if letters.len().max(receipts.len()) <= LETTERS_PER_PARCEL =>
        {
            take_letters(session, machine, letters).await.map(|()| receipts)
        }
        _ => Err(malformed()),
    }
}

fn malformed() -> Error {
    Error::invalid("a parcel is malformed, or of another protocol, and is dropped")
}

/// The letters share one commit, and each is stored or refused by itself.
async fn take_letters(
    session: &Arc<Session>,
    machine: &MachineName,
    letters: Vec<Letter>,
) -> Result<()> {
    let letters: Vec<_> = letters.into_iter().map(|it| (it.read(), it.head)).collect();
    let contents = letters.iter().filter_map(|(content, _)| content.as_ref().ok());
    // Only one letter may have files, or one upload could be copied a hundred times.
    if contents.filter(|content| !content.files().is_empty()).count() > 1 {
        return Err(malformed());
    }
    let stored = join_all(letters.into_iter().map(async |(content, head)| {
        let outcome = take_letter(&session.worker, machine, &head, content).await;
        outcome
            .inspect_err(|cause| warn!("a letter from {machine} waits: {cause}"))
            .ok()
            .map(|()| head)
    }));
    let heads: Vec<_> = stored.await.into_iter().flatten().collect();
    if !heads.is_empty() {
        session.peer(machine).confirm(&session.worker, heads);
    }
    Ok(())
}

async fn take_letter(
    worker: &Worker,
    machine: &MachineName,
    head: &Head,
    content: Result<Content>,
) -> Result<()> {
    let opened = async {
        let content = content?;
        let files: Vec<_> = content.files().into_iter().cloned().collect();
        if files.is_empty() {
            return Ok((content, Vec::new()));
        }
        let pieces = Pieces::of(&worker.paths, machine);
        Ok((content, blocking(move || pieces.assemble(&files)).await??))
    };
    ops::hub::take_letter(worker, machine, head, opened.await).await
}
