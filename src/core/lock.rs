//! The file locks beside a mailbox.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Error, MailboxPaths, Result, platform, poll};

const EXIT_PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// They keep a mailbox to one worker and one supervisor, and an agent to one keeper.
/// The system releases them after a kill.
#[derive(Clone, Copy, Debug)]
pub enum Lock {
    Worker,
    Supervisor,
    Keeper,
    Roster,
}

pub struct HeldLock {
    _file: File,
}

impl Lock {
    pub fn try_acquire(self, mailbox: &MailboxPaths) -> Result<Option<HeldLock>> {
        let Some(mut file) = self.locked(mailbox, File::try_lock)? else { return Ok(None) };
        // The pid only improves messages, and a full disk must not keep the worker from starting.
        let _ = write!(file, "{:<10}", std::process::id());
        Ok(Some(HeldLock { _file: file }))
    }

    /// One try proves little: a client's look at the lock holds it for a moment.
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

    /// Windows does not let others read a locked file.
    pub fn holder(self, mailbox: &MailboxPaths) -> Option<u32> {
        fs::read_to_string(self.path(mailbox)).ok()?.trim().parse().ok()
    }

    /// Returns once the holder has let go, even if another has already taken its place.
    pub fn await_release(self, mailbox: &MailboxPaths) -> Result<()> {
        let leaving = self.holder(mailbox);
        let has_left = || self.is_free(mailbox).map(|free| free || self.holder(mailbox) != leaving);
        if poll::until_true(EXIT_PATIENCE, POLL_INTERVAL, has_left)? {
            return Ok(());
        }
        let pid = leaving.map(|pid| format!(" (process {pid})")).unwrap_or_default();
        Err(Error::other(format!(
            "Courier{pid} did not stop within {EXIT_PATIENCE:?}. End it by hand."
        )))
    }

    fn path(self, mailbox: &MailboxPaths) -> PathBuf {
        mailbox.beside(match self {
            Self::Worker => ".lock",
            Self::Supervisor => ".supervisor",
            Self::Keeper => ".keeper",
            Self::Roster => ".roster",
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

pub(crate) fn open_beside(mailbox: &MailboxPaths, path: &Path) -> Result<File> {
    platform::create_private_folder(mailbox.folder())
        .map_err(|cause| Error::file("create", mailbox.folder(), cause))?;
    let file =
        platform::private_file().read(true).write(true).create(true).truncate(false).open(path);
    file.map_err(|cause| Error::file("open", path, cause))
}
