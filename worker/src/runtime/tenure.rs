//! What makes this process the mailbox's one worker, and keeps it so when files go.

use courier_core::claim::Claim;
use courier_core::lock::{DatabaseLock, LOOK_INTERVAL, Lock, SETTLING_TIME};
use courier_core::{Result, Setup, client};
use tokio::time::sleep;

/// The worker's locks and its socket's name. Keep it until the mailbox has been closed.
pub struct Tenure {
    /// Before `claim`, so that whoever gets the lock file next finds the database free.
    pub database: DatabaseLock,
    pub claim: Claim,
}

/// Which of the worker's files has been removed or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The worker can make these again.
    LockOrSocket,
    /// The database, its `-wal` or its `-shm`. Nobody can read what the worker stores, so it must go.
    Database,
}

impl Tenure {
    /// `None` if another worker runs. A free lock file does not prove otherwise: it may be a new one.
    pub fn try_acquire(setup: &Setup) -> Result<Option<Self>> {
        let mailbox = &setup.mailbox;
        let Some(lock) = Lock::Worker.try_acquire(mailbox)? else { return Ok(None) };
        let Some(database) = DatabaseLock::try_acquire(mailbox) else { return Ok(None) };
        // A worker of version 0.1.0, or one on Windows, has no lock on the database.
        if client::ping(setup).is_some() {
            return Ok(None);
        }
        Ok(Some(Self { database, claim: Claim::new(mailbox, lock) }))
    }

    /// Returns once a file has gone. No system announces that in the same way, so this looks.
    pub async fn next_loss(&self) -> Loss {
        while self.database.is_in_place() && self.claim.is_in_place() {
            sleep(LOOK_INTERVAL).await;
        }
        sleep(SETTLING_TIME).await;
        if self.database.is_in_place() { Loss::LockOrSocket } else { Loss::Database }
    }
}
