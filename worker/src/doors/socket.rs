//! The socket: accepts the owner's connections, and answers their requests in order.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use courier_core::protocol::{Envelope, Reply, Request, Version};
use courier_core::{Error, ErrorCode, Result, frame, limits, platform};
use interprocess::local_socket::tokio::{Listener, Stream, prelude::*};
use interprocess::local_socket::traits::StreamCommon;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tracing::{info, warn};

use super::{Doors, mcp, requests};
use crate::ops::Reserved;
use crate::runtime::Worker;

/// A client that stops reading must not delay a stop.
const WRITE_PATIENCE: Duration = Duration::from_secs(10);
/// Holds most requests whole. Each idle session keeps two connections, and so two of these.
const READ_BYTES: usize = 1_024;

pub async fn accept(listener: Listener, doors: &Arc<Doors>) {
    loop {
        match listener.accept().await {
            Ok(stream) if platform::is_own_user(stream.peer_creds()) => {
                drop(tokio::spawn(serve(stream, doors.clone())))
            }
            Ok(_) => warn!("refused a connection from another user"),
            Err(cause) => {
                warn!("cannot accept a connection: {cause}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve(stream: Stream, doors: Arc<Doors>) -> io::Result<()> {
    let worker = doors.worker();
    let mut stream = BufReader::with_capacity(READ_BYTES, stream);
    let mut _reserved_by_last_reply = Reserved::default();
    while let Some(line) = read_line(&mut stream).await? {
        if worker.stopping.is_cancelled() {
            break;
        }
        let busy = worker.busy.token();
        let envelope = match line.and_then(|line| open(worker, &line)) {
            Ok(envelope) => envelope,
            Err(error) => {
                reply(&mut stream, Err(error)).await?;
                continue;
            }
        };
        if let Request::Mcp(client) = envelope.request {
            reply(&mut stream, Ok(RawValue::NULL.to_owned())).await?;
            drop(busy);
            // A task of its own, so that no other connection keeps room for it.
            tokio::spawn(mcp::serve(doors.clone(), client, envelope.config, stream));
            break;
        }
        let mut reserved = Reserved::default();
        let waits = envelope.request.waits();
        let answer = tokio::select! {
            // Boxed, so that an idle connection keeps no room for it.
            answer = Box::pin(requests::answer(&doors, envelope, &mut reserved)) => answer,
            () = hang_up(&mut stream), if waits => break,
            () = worker.stopping.cancelled(), if waits => break,
        };
        _reserved_by_last_reply = reserved;
        reply(&mut stream, answer).await?;
    }
    Ok(())
}

/// `None` at the end of the stream. A line over the limit is skipped, and yields its refusal.
async fn read_line(reader: &mut BufReader<Stream>) -> io::Result<Option<Result<Vec<u8>>>> {
    let mut line = Vec::new();
    let mut too_long = false;
    while (&mut *reader).take(limits::REQUEST_BYTES as u64 + 1).read_until(b'\n', &mut line).await?
        > 0
    {
        if line.ends_with(b"\n") {
            let refusal = || {
                Error::invalid(
                    "the request is over the limit of 4 MiB. Send large text as an attachment.",
                )
            };
            return Ok(Some(if too_long { Err(refusal()) } else { Ok(line) }));
        }
        too_long = true;
        line.clear();
    }
    Ok(None)
}

fn open(worker: &Worker, line: &[u8]) -> Result<Envelope<Request>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Version,
    }
    let malformed = |cause| {
        Error::invalid(format!(
            "malformed request: {cause}. Use the courier program to talk to the worker."
        ))
    };
    let envelope: serde_json::Result<Envelope<Request>> = serde_json::from_slice(line);
    let version = match &envelope {
        Ok(envelope) => envelope.version,
        // A newer client's request may be one that this worker cannot parse.
        Err(_) => serde_json::from_slice::<Versioned>(line).map_err(malformed)?.version,
    };
    // Looking must change nothing: it neither replaces the worker nor gives it a config file.
    let only_looks = envelope.as_ref().is_ok_and(|envelope| envelope.request.only_looks());
    if version > Version::current() && !only_looks {
        info!("making way for the newer version {:?}", version.0);
        worker.stopping.cancel();
        return Err(Error::new(
            ErrorCode::WorkerOutdated,
            "the worker is older than this program and is stopping",
        ));
    }
    let envelope = envelope.map_err(malformed)?;
    if let Some(config) = envelope.config.as_ref().filter(|_| !only_looks) {
        worker.settings.introduce(config);
    }
    Ok(envelope)
}

async fn reply(writer: &mut BufReader<Stream>, answer: Result<Box<RawValue>>) -> io::Result<()> {
    let line = frame::encode(&answer.map_or_else(Reply::Error, Reply::Ok))?;
    tokio::time::timeout(WRITE_PATIENCE, writer.write_all(&line)).await?
}

async fn hang_up(reader: &mut BufReader<Stream>) {
    if reader.fill_buf().await.is_ok_and(|bytes| !bytes.is_empty()) {
        std::future::pending().await
    }
}
