//! The file locks beside a mailbox.

mod database;

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use database::{DatabaseLock, open_unless_locked};

use crate::{Error, MailboxPaths, Result, platform, poll};

/// How often a process that runs for long looks whether its lock and its socket are still there.
/// Short enough that a hook, which waits two seconds, outlasts the repair.
pub const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// The pause between missing a file and putting it back. It lets an `rm -r` finish, which would
/// fail if a file appeared in the folder that it is emptying.
pub const SETTLING_TIME: Duration = Duration::from_millis(200);

/// Outlasts the moment for which another process holds a lock to look at it.
const RENEWAL_PATIENCE: Duration = Duration::from_millis(500);
pub(crate) const EXIT_PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// They keep a mailbox to one worker and one supervisor, and an agent to one keeper.
/// The system releases them after a kill.
#[derive(Clone, Copy, Debug)]
pub enum Lock {
    Worker,
    Supervisor,
    Keeper,
    Roster,
    /// Held by a command while it changes the hub's files.
    Hub,
}

pub struct HeldLock {
    file: File,
    kind: Lock,
    mailbox: MailboxPaths,
}

impl HeldLock {
    /// False once its file has been removed or replaced. It then keeps nobody out.
    pub fn is_in_place(&self) -> bool {
        platform::is_at(&self.file, &self.kind.path(&self.mailbox))
    }

    /// Takes the lock again if its file has gone. False if another process has it by now.
    pub fn renew(&mut self) -> Result<bool> {
        if self.is_in_place() {
            return Ok(true);
        }
        let renewed = self.kind.acquire_within(&self.mailbox, RENEWAL_PATIENCE)?;
        Ok(renewed.map(|lock| *self = lock).is_some())
    }
}

impl Lock {
    pub fn try_acquire(self, mailbox: &MailboxPaths) -> Result<Option<HeldLock>> {
        let Some(mut file) = self.locked(mailbox, File::try_lock)? else { return Ok(None) };
        // The pid only improves messages, and a full disk must not keep the worker from starting.
        let _ = write!(file, "{:<10}", std::process::id());
        Ok(Some(HeldLock { file, kind: self, mailbox: mailbox.clone() }))
    }

    /// Tries again and again, because a client that only looks at the lock holds it for a moment.
    pub fn acquire_within(
        self,
        mailbox: &MailboxPaths,
        patience: Duration,
    ) -> Result<Option<HeldLock>> {
        poll::until(patience, POLL_INTERVAL, || self.try_acquire(mailbox).transpose()).transpose()
    }

    pub fn is_free(self, mailbox: &MailboxPaths) -> Result<bool> {
        Ok(self.locked(mailbox, File::try_lock_shared)?.is_some())
    }

    /// The pid that last took it. Always `None` while it is held on Windows, which lets nobody else read it.
    pub fn holder(self, mailbox: &MailboxPaths) -> Option<u32> {
        fs::read_to_string(self.path(mailbox)).ok()?.trim().parse().ok()
    }

    /// The same, unless it has let go since.
    pub fn present_holder(self, mailbox: &MailboxPaths) -> Option<u32> {
        self.holder(mailbox).filter(|_| self.is_free(mailbox) == Ok(false))
    }

    /// Returns once the holder has let go, even if another has already taken its place.
    pub fn await_release(self, mailbox: &MailboxPaths) -> Result<()> {
        let leaving = self.holder(mailbox);
        let has_left = || self.is_free(mailbox).map(|free| free || self.holder(mailbox) != leaving);
        if poll::until_true(EXIT_PATIENCE, POLL_INTERVAL, has_left)? {
            return Ok(());
        }
        Err(did_not_stop(leaving))
    }

    fn path(self, mailbox: &MailboxPaths) -> PathBuf {
        mailbox.beside(match self {
            Self::Worker => ".lock",
            Self::Supervisor => ".supervisor",
            Self::Keeper => ".keeper",
            Self::Roster => ".roster",
            Self::Hub => ".hub-lock",
        })
    }

    fn locked(
        self,
        mailbox: &MailboxPaths,
        lock: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Option<File>> {
        let file = open_beside(mailbox, &self.path(mailbox))?;
        match lock(&file) {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::file("lock", &self.path(mailbox), cause)),
        }
    }
}

pub(crate) fn did_not_stop(pid: Option<u32>) -> Error {
    let pid = pid.map(|pid| format!(" (process {pid})")).unwrap_or_default();
    Error::other(format!("Courier{pid} did not stop within {EXIT_PATIENCE:?}. End it by hand."))
}

pub(crate) fn open_beside(mailbox: &MailboxPaths, path: &Path) -> Result<File> {
    platform::create_private_folder(mailbox.folder())
        .map_err(|cause| Error::file("create", mailbox.folder(), cause))?;
    let file =
        platform::private_file().read(true).write(true).create(true).truncate(false).open(path);
    file.map_err(|cause| Error::file("open", path, cause))
}
