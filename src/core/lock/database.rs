//! The worker's lock on the database's own files.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::{POLL_INTERVAL, RENEWAL_PATIENCE};
use crate::{Error, MailboxPaths, Result, platform, poll};

/// Keeps a second worker away from the database, its `-wal` and its `-shm`.
///
/// `Lock::Worker` does that only while nobody removes its file. This lock is on the very files that
/// it protects, so it lasts as long as they do.
///
/// Drop it only after the process has closed the mailbox: closing any descriptor of these files
/// also releases SQLite's locks on them.
pub struct DatabaseLock {
    mailbox: MailboxPaths,
    files: Vec<File>,
}

impl DatabaseLock {
    /// Locks those of the files that exist. `None` if another worker has any of them.
    pub fn try_acquire(mailbox: &MailboxPaths) -> Option<Self> {
        // A file that cannot be opened is left to SQLite, which explains what is wrong with it.
        let files: Vec<_> = paths(mailbox).iter().filter_map(|path| open(path).ok()).collect();
        files
            .iter()
            .all(platform::try_lock_beside_sqlite)
            .then(|| Self { mailbox: mailbox.clone(), files })
    }

    /// Also locks the files that opening the mailbox has created.
    pub fn cover_new_files(&mut self) -> Result<()> {
        for path in paths(&self.mailbox) {
            if self.covers(&path) {
                continue;
            }
            let file = open(&path).map_err(|cause| Error::file("open", &path, cause))?;
            let lock = || platform::try_lock_beside_sqlite(&file).then_some(());
            poll::until(RENEWAL_PATIENCE, POLL_INTERVAL, lock)
                .ok_or_else(|| Error::file("lock", &path, "another worker has it"))?;
            self.files.push(file);
        }
        Ok(())
    }

    /// False once one of the files has been removed, moved or replaced.
    pub fn is_in_place(&self) -> bool {
        paths(&self.mailbox).iter().all(|path| self.covers(path))
    }

    fn covers(&self, path: &Path) -> bool {
        self.files.iter().any(|file| platform::is_at(file, path))
    }
}

fn paths(mailbox: &MailboxPaths) -> [PathBuf; 3] {
    [mailbox.database().to_owned(), mailbox.write_ahead_log(), mailbox.beside("-shm")]
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}
