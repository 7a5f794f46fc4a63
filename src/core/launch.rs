//! Finding, starting and stopping the one worker of a mailbox.

use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use interprocess::local_socket::Stream;
use serde::{Deserialize, Serialize};

use crate::command::own_command;
use crate::lock::{Lock, open_beside};
use crate::mailbox::{Durability, upgrade_progress};
use crate::{Error, ErrorCode, MailboxPaths, Result, Setup, Timestamp, disk, fault, platform};

const START_PATIENCE: Duration = Duration::from_secs(20);
const RESPAWN_INTERVAL: Duration = Duration::from_secs(1);
/// How long a client leaves the start to a running supervisor.
pub const SUPERVISOR_HEAD_START: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const LONGEST_BACK_OFF_SECONDS: f64 = 60.0;

/// Whether a client that finds no worker starts one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Never,
    /// A hook or a relay: not after `worker --stop`, nor soon after a failed start.
    Unattended,
    Typed,
}

pub fn connect(setup: &Setup, start: Start) -> Result<Stream> {
    let mailbox = &setup.mailbox;
    match platform::connect(mailbox) {
        Ok(stream) => return Ok(stream),
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            return Err(unreachable_worker(&cause));
        }
        Err(_) => {}
    }
    match start {
        Start::Never => {
            return Err(Error::new(ErrorCode::WorkerUnavailable, "no worker is running"));
        }
        Start::Unattended => StartFailure::read(mailbox).map_or(Ok(()), StartFailure::back_off)?,
        Start::Typed => allow_start(mailbox),
    }
    start_and_connect(setup, start)
}

fn unreachable_worker(cause: &io::Error) -> Error {
    let remedy =
        "Run as the mailbox's owner; inside an agent's sandbox, use the MCP tools instead.";
    Error::new(ErrorCode::WorkerUnavailable, format!("cannot reach the worker: {cause}. {remedy}"))
}

fn start_and_connect(setup: &Setup, start: Start) -> Result<Stream> {
    let mailbox = &setup.mailbox;
    let earlier_failure = StartFailure::read(mailbox);
    let mut began = Instant::now();
    let mut upgrade = UpgradeWatch::new(start);
    let supervised = !Lock::Supervisor.is_free(mailbox)?;
    let mut next_spawn = if supervised { began + SUPERVISOR_HEAD_START } else { began };
    let mut has_spawned = false;
    while began.elapsed() < START_PATIENCE {
        if is_stopped(mailbox) {
            let message = "the worker was stopped with `courier worker --stop`. A typed command that needs it, such \
                           as `courier doctor`, starts it again.";
            return Err(Error::new(ErrorCode::WorkerStopped, message));
        }
        if Instant::now() >= next_spawn && Lock::Worker.is_free(mailbox)? {
            // A worker that finds the disk full cannot even write down why it has not started.
            if let Some(full) = has_spawned.then(|| disk::fullness(mailbox)).flatten() {
                return Err(full);
            }
            spawn_worker(setup)?;
            has_spawned = true;
            next_spawn = Instant::now() + RESPAWN_INTERVAL;
        }
        thread::sleep(POLL_INTERVAL);
        if upgrade.is_running(mailbox) {
            began = Instant::now();
        }
        if let Ok(stream) = platform::connect(mailbox) {
            return Ok(stream);
        }
        if let Some(failure) =
            StartFailure::read(mailbox).filter(|failure| Some(failure) != earlier_failure.as_ref())
        {
            return Err(disk::explain(mailbox, failure.error));
        }
    }
    let holder = Lock::Worker
        .present_holder(mailbox)
        .map(|pid| format!(" If process {pid} hangs, end it."))
        .unwrap_or_default();
    let message = format!(
        "no worker answered within {START_PATIENCE:?}. See {}.{holder}",
        mailbox.log().display()
    );
    Err(Error::new(ErrorCode::WorkerUnavailable, message))
}

/// Where the steps of an upgrade are shown.
static SHOW_UPGRADE: OnceLock<fn(&str)> = OnceLock::new();

/// Has a typed command show each step of an upgrade that it waits for. Hooks and relays wait in silence.
pub fn show_upgrades_with(show: fn(&str)) {
    SHOW_UPGRADE.get_or_init(|| show);
}

/// Follows a starting worker's upgrade of the mailbox, which may take longer than any start.
pub struct UpgradeWatch {
    show: Option<fn(&str)>,
    shown: String,
}

impl UpgradeWatch {
    pub fn new(start: Start) -> Self {
        let show = SHOW_UPGRADE.get().copied().filter(|_| start == Start::Typed);
        Self { show, shown: String::new() }
    }

    /// Also shows the upgrade's step, if that is new.
    pub fn is_running(&mut self, mailbox: &MailboxPaths) -> bool {
        let Some(step) = upgrade_progress(mailbox) else { return false };
        if let Some(show) = self.show.filter(|_| step != self.shown) {
            show(&step);
        }
        self.shown = step;
        true
    }
}

/// Starts a worker in the background. It ends at once if another serves the mailbox.
pub fn spawn_worker(setup: &Setup) -> Result<()> {
    let mut command = own_command(setup);
    command.args(["worker", "--background"]).current_dir(setup.mailbox.folder());
    // The harness's steps and its false clock must reach the worker too.
    if fault::is_under_test() {
        command.envs(env::vars_os());
    }
    platform::spawn_detached(&mut command)
        .map_err(|cause| Error::file("start", &setup.program, cause))
}

pub fn is_stopped(mailbox: &MailboxPaths) -> bool {
    mailbox.stop_marker().exists()
}

pub fn allow_start(mailbox: &MailboxPaths) {
    // If the marker cannot be removed, `is_stopped` reports it to the same caller.
    let _ = fs::remove_file(mailbox.stop_marker());
}

pub(crate) fn forbid_start(mailbox: &MailboxPaths) -> Result<()> {
    open_beside(mailbox, &mailbox.stop_marker()).map(drop)
}

/// How a worker with no terminal tells its client why it could not start.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StartFailure {
    at: Timestamp,
    in_a_row: i32,
    error: Error,
}

impl StartFailure {
    pub fn record(mailbox: &MailboxPaths, error: &Error) {
        let in_a_row = Self::read(mailbox).map_or(1, |earlier| earlier.in_a_row.saturating_add(1));
        let failure = Self { at: Timestamp::now(), in_a_row, error: error.clone() };
        // If this fails too, the client's own deadline reports it.
        if let Ok(text) = serde_json::to_vec(&failure) {
            let _ = platform::replace_file(&mailbox.start_failure(), &text, Durability::Unsynced);
        }
    }

    pub fn cause(mailbox: &MailboxPaths) -> Option<Error> {
        Self::read(mailbox).map(|failure| failure.error)
    }

    pub fn clear(mailbox: &MailboxPaths) {
        let _ = fs::remove_file(mailbox.start_failure());
    }

    fn read(mailbox: &MailboxPaths) -> Option<Self> {
        serde_json::from_slice(&fs::read(mailbox.start_failure()).ok()?).ok()
    }

    fn back_off(self) -> Result<()> {
        let pause = 2_f64.powi(self.in_a_row).min(LONGEST_BACK_OFF_SECONDS);
        if (0.0..pause).contains(&(Timestamp::now().0 - self.at.0)) {
            Err(self.error)
        } else {
            Ok(())
        }
    }
}
