//! A worker's life: take the lock, recover, serve, stop cleanly.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use courier_core::fault::{self, Step};
use courier_core::launch::{self, StartFailure};
use courier_core::lock::{HeldLock, Lock};
use courier_core::mailbox::Mailbox;
use courier_core::model::EventKind;
use courier_core::{Error, Result, Setup, client, platform};
use tokio::sync::mpsc;
use tracing::{error, info};

use crate::dispatch;
use crate::doors::mcp;
use crate::doors::socket;
use crate::memory;
use crate::oversight;
use crate::runtime::Worker;
use crate::runtime::changes::Changes;
use crate::runtime::indexer;
use crate::runtime::log;
use crate::runtime::writer::Writer;
use crate::workspace;

/// Long enough for a worker that is starting to begin answering.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);
/// Longer than any route takes, so that a clean stop leaves no wake uncertain.
const DRAIN_PATIENCE: Duration = Duration::from_secs(55);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Foreground,
    /// Started by a client, which may have raced others to it.
    Background,
    Supervised,
}

/// Serves until a signal or a request stops it. `ready` runs once clients can connect.
pub fn run(setup: &Setup, mode: Mode, ready: impl FnOnce()) -> Result<()> {
    crate::platform::remember_file_mask();
    platform::keep_files_private();
    let Some(_lock) = take_lock(setup, mode)? else { return Ok(()) };
    let served = serve(setup, mode, ready);
    if let Err(cause) = &served {
        error!("{cause}");
        StartFailure::record(&setup.mailbox, cause);
    }
    served
}

fn take_lock(setup: &Setup, mode: Mode) -> Result<Option<HeldLock>> {
    let mailbox = &setup.mailbox;
    if mode == Mode::Foreground {
        setup.config()?;
    }
    let began = Instant::now();
    let holder = loop {
        if let Some(lock) = Lock::Worker.try_acquire(mailbox)? {
            if mode == Mode::Foreground {
                launch::allow_start(mailbox);
            }
            return Ok((!launch::is_stopped(mailbox)).then_some(lock));
        }
        match client::ping(setup) {
            Some(worker) => break Some(worker.pid),
            None if began.elapsed() > LOCK_PATIENCE => break Lock::Worker.holder(mailbox),
            None => thread::sleep(Duration::from_millis(10)),
        }
    };
    if mode != Mode::Foreground {
        return Ok(None);
    }
    let pid = holder.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    Err(Error::refused(format!(
        "a worker{pid} already serves this mailbox. Stop it first with `courier worker --stop`."
    )))
}

fn serve(setup: &Setup, mode: Mode, ready: impl FnOnce()) -> Result<()> {
    log::start(&setup.mailbox)?;
    let (owed_a_wake, lanes_to_open) = mpsc::unbounded_channel();
    let changes = Arc::new(Changes::new(owed_a_wake));
    let (writer, writer_thread) = Writer::start(Mailbox::open(&setup.mailbox)?, changes.clone())?;
    let worker = Arc::new(Worker::new(setup, mode, writer, changes)?);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    let served = runtime.block_on(async {
        let termination = crate::platform::termination().map_err(cannot_start)?;
        recover(&worker).await?;
        fault::reach(Step::Recovered);
        mcp::http::follow_config(&worker);
        workspace::adopt_delegates(&worker);
        let listener = socket::listen(&setup.mailbox)?;
        StartFailure::clear(&setup.mailbox);
        ready();
        worker.busy.spawn(memory::drain(worker.clone()));
        tokio::select! {
            () = socket::accept(listener, &worker) => {}
            () = dispatch::run(&worker, lanes_to_open) => {}
            () = oversight::run(&worker) => {}
            () = mcp::http::run(&worker) => {}
            () = indexer::run(&worker) => {}
            () = termination => {}
            () = worker.stopping.cancelled() => {}
        }
        drain(&worker).await;
        Ok(())
    });
    worker.writer.close();
    let _ = writer_thread.join();
    runtime.shutdown_background();
    served
}

fn cannot_start(cause: std::io::Error) -> Error {
    Error::other(format!(
        "the worker cannot start: {cause}. Check this user's limits on files and threads."
    ))
}

/// The commit also syncs whatever a killed worker wrote and did not sync, before any repeated
/// request is answered from it.
async fn recover(worker: &Worker) -> Result<()> {
    let detail = format!("version {}, pid {}", env!("CARGO_PKG_VERSION"), std::process::id());
    info!("worker started: {detail}");
    worker
        .write(move |tx| {
            tx.record_worker_event(EventKind::WorkerStarted, &detail)
                .and_then(|()| tx.recover())
                .and_then(|()| tx.expire())
        })
        .await
}

async fn drain(worker: &Worker) {
    worker.stopping.cancel();
    worker.busy.close();
    let drained = tokio::time::timeout(DRAIN_PATIENCE, worker.busy.wait()).await.is_ok();
    // The last second's mail is indexed too, for readers that search with no worker.
    if let Err(cause) = worker
        .write(|tx| {
            tx.record_worker_event(EventKind::WorkerStopped, "").and_then(|()| tx.index_step())
        })
        .await
    {
        error!("{cause}");
    }
    info!(drained, "worker stopped");
}
