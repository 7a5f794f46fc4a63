//! The worker's lock on the database's own files.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use super::{POLL_INTERVAL, RENEWAL_PATIENCE};
use crate::{Error, MailboxPaths, Result, locked, platform, poll};

/// The identities of the database's files, in the worker that has them open.
static LOCKED_FILES: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());

/// Opens a file that a user or a host has named. It refuses the worker's database under any name,
/// since closing that would release SQLite's locks, and another process could then pull it away.
pub fn open_unless_locked(path: &Path) -> io::Result<File> {
    let own = locked(&LOCKED_FILES).clone();
    if !own.is_empty() && platform::file_identity(path).is_some_and(|file| own.contains(&file)) {
        return Err(io::Error::other(
            "it is a file of the mailbox itself, of which `courier backup` makes a copy",
        ));
    }
    File::open(path)
}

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
        let files: Vec<_> =
            mailbox.database_files().iter().filter_map(|path| open(path).ok()).collect();
        files
            .iter()
            .all(platform::try_lock_beside_sqlite)
            .then(|| Self { mailbox: mailbox.clone(), files })
    }

    /// Also locks the files that opening the mailbox has created.
    pub fn cover_new_files(&mut self) -> Result<()> {
        for path in self.mailbox.database_files() {
            if self.covers(&path) {
                continue;
            }
            let file = open(&path).map_err(|cause| Error::file("open", &path, cause))?;
            let lock = || platform::try_lock_beside_sqlite(&file).then_some(());
            poll::until(RENEWAL_PATIENCE, POLL_INTERVAL, lock)
                .ok_or_else(|| Error::file("lock", &path, "another worker has it"))?;
            self.files.push(file);
        }
        let identities = self
            .mailbox
            .database_files()
            .into_iter()
            .filter_map(|path| platform::file_identity(&path));
        *locked(&LOCKED_FILES) = identities.collect();
        Ok(())
    }

    /// False once one of the files has been removed, moved or replaced.
    pub fn is_in_place(&self) -> bool {
        self.mailbox.database_files().iter().all(|path| self.covers(path))
    }

    fn covers(&self, path: &Path) -> bool {
        self.files.iter().any(|file| platform::is_at(file, path))
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}
