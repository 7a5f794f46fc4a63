//! A worker's life: take the lock, recover, serve, stop cleanly.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use courier_core::fault::{self, Step};
use courier_core::launch::{self, StartFailure};
use courier_core::lock::Lock;
use courier_core::mailbox::{Mailbox, Staged};
use courier_core::model::EventKind;
use courier_core::{Error, Result, Setup, client, platform};
use interprocess::local_socket::ListenerOptions;
use interprocess::local_socket::tokio::Listener;
use tracing::{error, info, warn};

use crate::doors::{Doors, link, socket};
use crate::ops::{Launcher, Services};
use crate::runtime::changes::Changes;
use crate::runtime::tasks::supervise;
use crate::runtime::tenure::{Loss, Tenure};
use crate::runtime::writer::Writer;
use crate::runtime::{Mode, Worker, embedder, indexer, log};
use crate::{dispatch, memory, oversight, runs};

/// Long enough for a worker that is starting to begin answering.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);
/// Longer than any route takes, so that a clean stop leaves no wake uncertain.
const DRAIN_PATIENCE: Duration = Duration::from_secs(55);
/// Each session keeps two connections open, and macOS starts a process with room for 256 files.
const OPEN_FILES: u64 = 16_384;

/// Serves until a signal or a request stops it. `ready` runs once clients can connect.
pub fn run(setup: &Setup, mode: Mode, launcher: Launcher, ready: impl FnOnce()) -> Result<()> {
    crate::platform::remember_file_mask();
    platform::keep_files_private();
    // If the system refuses, the worker serves as many sessions as it can.
    let _ = rlimit::increase_nofile_limit(OPEN_FILES);
    let Some(mut tenure) = take_tenure(setup, mode)? else { return Ok(()) };
    serve(setup, mode, &mut tenure, launcher, ready).inspect_err(|cause| {
        error!("{cause}");
        StartFailure::record(&setup.mailbox, cause);
    })?;
    let has_lost_database = !tenure.database.is_in_place();
    drop(tenure);
    if has_lost_database { hand_over(setup, mode) } else { Ok(()) }
}

/// After losing the database, sees to it that whatever mailbox is there now gets a worker.
fn hand_over(setup: &Setup, mode: Mode) -> Result<()> {
    match mode {
        Mode::Foreground => Err(Error::other(
            "the mailbox's files were moved or removed, so the worker has stopped. Start it again.",
        )),
        // A mailbox that the user has removed is not made again until a client needs one.
        Mode::Background if setup.mailbox.database().exists() => launch::spawn_worker(setup),
        Mode::Background | Mode::Supervised => Ok(()),
    }
}

/// `None` if another worker runs, or if none may start.
fn take_tenure(setup: &Setup, mode: Mode) -> Result<Option<Tenure>> {
    let mailbox = &setup.mailbox;
    if mode == Mode::Foreground {
        setup.config()?;
    }
    let began = Instant::now();
    let holder = loop {
        if let Some(tenure) = Tenure::try_acquire(setup)? {
            if mode == Mode::Foreground {
                launch::allow_start(mailbox);
            }
            return Ok((!launch::is_stopped(mailbox)).then_some(tenure));
        }
        match client::ping(setup) {
            Some(worker) => break Some(worker.pid),
            None if began.elapsed() > LOCK_PATIENCE => {
                break Lock::Worker.holder(mailbox).filter(|pid| *pid != std::process::id());
            }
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

fn serve(
    setup: &Setup,
    mode: Mode,
    tenure: &mut Tenure,
    launcher: Launcher,
    ready: impl FnOnce(),
) -> Result<()> {
    log::start(&setup.mailbox)?;
    let changes = Arc::new(Changes::new());
    let mailbox = Mailbox::open(&setup.mailbox)?;
    tenure.database.cover_new_files()?;
    Staged::clear_leftovers(&setup.mailbox);
    let (writer, writer_thread) = Writer::start(mailbox, changes.clone())?;
    let worker = Arc::new(Worker::new(setup, mode, writer, changes)?);
    let outbox = Arc::new(memory::Outbox::new(worker.clone()));
    let services = Services::new(worker.clone(), outbox.clone(), launcher);
    let doors = Doors::new(services.clone());
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    let served = runtime.block_on(async {
        let termination = crate::platform::termination().map_err(cannot_start)?;
        recover(&worker).await?;
        fault::reach(Step::Recovered);
        doors.open();
        let listener = tenure.claim.listen(ListenerOptions::create_tokio)?;
        StartFailure::clear(&setup.mailbox);
        ready();
        worker.busy.spawn(memory::drain(outbox));
        worker.busy.spawn(runs::pass_gates(services.clone()));
        worker.busy.spawn(async move { runs::serve_pools(&services).await });
        tokio::select! {
            () = stay_reachable(listener, tenure, &doors) => {}
            () = background_loops(&worker, &doors) => {}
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

/// Accepts clients, and puts back the lock or the socket if it goes. Returns if the worker must stop.
async fn stay_reachable(listener: Listener, tenure: &mut Tenure, doors: &Arc<Doors>) {
    let mut accepting = std::pin::pin!(socket::accept(listener, doors));
    loop {
        let loss = tokio::select! {
            () = &mut accepting => return,
            loss = tenure.next_loss() => loss,
        };
        if loss == Loss::Database {
            return warn!("the mailbox's files were moved or removed");
        }
        match tenure.claim.restore(ListenerOptions::create_tokio) {
            Ok(Some(listener)) => accepting.set(socket::accept(listener, doors)),
            Ok(None) => {}
            Err(cause) => return error!("{cause}"),
        }
        warn!("the lock or the socket was removed, and has been put back");
    }
}

/// Completes only when the worker is stopping.
async fn background_loops(worker: &Arc<Worker>, doors: &Arc<Doors>) {
    let stopping = &worker.stopping;
    let dispatcher = dispatch::Dispatcher::new(worker.clone());
    tokio::select! {
        () = supervise("the dispatcher", stopping, |_| dispatcher.run()) => {}
        () = supervise("the oversight", stopping, |_| oversight::run(worker)) => {}
        () = supervise("the patrol", stopping, |_| oversight::patrol::run(worker)) => {}
        () = supervise("the notifier", stopping, |_| oversight::notify::run(worker)) => {}
        () = supervise("the search for collisions", stopping, |_| runs::find_collisions(worker)) => {}
        () = supervise("the HTTP door", stopping, |_| doors.follow_config()) => {}
        () = supervise("the link", stopping, |_| link::run(worker)) => {}
        () = supervise("the indexer", stopping, |_| indexer::run(worker)) => {}
        () = supervise("the search model", stopping, |_| embedder::run(worker)) => {}
    }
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
                .and_then(|()| tx.expire_tasks())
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
