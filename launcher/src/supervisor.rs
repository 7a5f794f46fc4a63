//! Keeps a worker running, and the server of this machine's hub, until `courier worker --stop`.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use courier_core::client::{self, Client, Watcher};
use courier_core::command::own_command;
use courier_core::launch::{self, Start, StartFailure, UpgradeWatch};
use courier_core::lock::{HeldLock, LOOK_INTERVAL, Lock, SETTLING_TIME};
use courier_core::protocol::{Request, Version, WorkerInfo};
use courier_core::{Error, ErrorCode, Result, Setup, locked, platform, poll};

use crate::hub_server::HubServer;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A worker that has run this long was not failing at its start.
const HEALTHY_RUN: Duration = Duration::from_secs(60);
const READY_PATIENCE: Duration = Duration::from_secs(45);
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Starts a supervisor of its own, unless one runs.
pub fn start_detached(setup: &Setup) -> Result<()> {
    if !Lock::Supervisor.is_free(&setup.mailbox)? {
        return Ok(());
    }
    let mut command = own_command(setup);
    command.args(["launch", "--supervise"]).current_dir(setup.mailbox.folder());
    platform::spawn_detached(&mut command)
        .map_err(|cause| Error::file("start", &setup.program, cause))
}

/// Has a supervised worker run, whether or not one does.
pub fn ensure(setup: &Setup) -> Result<WorkerInfo> {
    clear_the_way(setup);
    start_detached(setup)?;
    await_worker(setup)
}

/// Lets a worker start again, and forgets why the last could not.
pub fn clear_the_way(setup: &Setup) {
    launch::allow_start(&setup.mailbox);
    StartFailure::clear(&setup.mailbox);
}

/// Returns once a worker that is under supervision answers.
pub fn await_worker(setup: &Setup) -> Result<WorkerInfo> {
    let mut upgrade = UpgradeWatch::new(Start::Typed);
    let outcome = poll::until(READY_PATIENCE, POLL_INTERVAL, || {
        while upgrade.is_running(&setup.mailbox) {
            thread::sleep(POLL_INTERVAL);
        }
        let worker = client::ping(setup).filter(|worker| worker.supervised || is_newer(worker));
        worker.map(Ok).or_else(|| StartFailure::cause(&setup.mailbox).map(Err))
    });
    outcome.unwrap_or_else(|| {
        let log = setup.mailbox.log();
        let message = format!("no supervised worker answered in time. See {}.", log.display());
        Err(Error::new(ErrorCode::WorkerUnavailable, message))
    })
}

/// Proof that this process is the mailbox's one supervisor.
pub struct Supervisor {
    setup: Setup,
    lock: Mutex<HeldLock>,
}

impl Supervisor {
    pub fn claim(setup: &Setup) -> Result<Self> {
        let lock = Lock::Supervisor.acquire_within(&setup.mailbox, LOCK_PATIENCE)?.ok_or_else(|| {
            Error::refused(
                "a supervisor already runs for this mailbox. End it first with `courier worker --stop`.",
            )
        })?;
        Ok(Self { setup: setup.clone(), lock: Mutex::new(lock) })
    }

    /// Returns after a stop, or once another supervisor has taken this one's place.
    pub fn run(self) {
        let (running, ended) = mpsc::channel::<()>();
        let supervisor = &self;
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut hub = HubServer::of(&supervisor.setup.mailbox);
                hub.tend();
                while ended.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if supervisor.keep_lock() {
                        hub.tend();
                    }
                }
            });
            supervisor.supervise();
            drop(running);
        });
    }

    /// Takes the lock again if its file has gone. False if another supervisor was quicker: two
    /// would stop each other's workers for ever.
    fn keep_lock(&self) -> bool {
        let mut lock = locked(&self.lock);
        if !lock.is_in_place() {
            thread::sleep(SETTLING_TIME);
        }
        // A lock that cannot be made now is nobody else's either.
        lock.renew().unwrap_or(true)
    }

    fn supervise(&self) {
        let mut back_off = FIRST_PAUSE;
        while !launch::is_stopped(&self.setup.mailbox) && self.keep_lock() {
            // During an upgrade our program may be missing. We could not replace a client's worker then.
            if self.setup.program.exists() {
                self.take_over();
            }
            let began = Instant::now();
            let mut worker = own_command(&self.setup);
            let ended = worker
                .args(["worker", "--supervised"])
                .current_dir(self.setup.mailbox.folder())
                .status();
            if began.elapsed() > HEALTHY_RUN {
                back_off = FIRST_PAUSE;
            }
            if ended.is_ok_and(|status| status.success()) {
                // It may have made way for a newer client, which must get to start its own.
                self.rest(2 * launch::SUPERVISOR_HEAD_START);
            } else {
                self.rest(back_off);
                back_off = (back_off * 2).min(LONGEST_PAUSE);
            }
        }
    }

    /// Stops a worker that a client started. A newer one is left to run: ours would only make way for it again.
    fn take_over(&self) {
        match client::ping(&self.setup) {
            Some(worker) if is_newer(&worker) => {
                let mut watcher = Watcher::new(&self.setup);
                while watcher.next_change() {}
            }
            Some(_) => {
                // If it does not stop, our worker finds the lock taken and ends, and this is tried again.
                let stopping =
                    Client::new(&self.setup, Start::Never).request::<WorkerInfo>(&Request::Stop);
                let _ = stopping.and_then(|_| Lock::Worker.await_release(&self.setup.mailbox));
            }
            None => {}
        }
    }

    fn rest(&self, pause: Duration) {
        poll::until(pause, POLL_INTERVAL, || launch::is_stopped(&self.setup.mailbox).then_some(()));
    }
}

fn is_newer(worker: &WorkerInfo) -> bool {
    worker.version > Version::current()
}
