//! SQLite's errors, in the user's terms.

use rusqlite::ErrorCode as Sqlite;

use crate::{Error, ErrorCode};

pub(super) const DAMAGED_REMEDY: &str = "It was left as it is. Run `courier worker --stop`, then restore it from a backup, or move it aside with its \
     -wal file to start an empty mailbox.";

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let message = match cause.sqlite_error_code() {
            Some(Sqlite::DatabaseCorrupt | Sqlite::NotADatabase) => {
                format!("the mailbox is damaged or is not a database ({cause}). {DAMAGED_REMEDY}")
            }
            Some(Sqlite::DatabaseBusy | Sqlite::DatabaseLocked) => {
                "another program has locked the mailbox, and nothing was stored. Close it and try again.".into()
            }
            Some(Sqlite::DiskFull) => {
                "the mailbox's disk is full, and nothing was stored. Free some space there; `courier prune` then makes room within the mailbox.".into()
            }
            Some(Sqlite::CannotOpen | Sqlite::ReadOnly | Sqlite::PermissionDenied) => {
                format!("cannot open the mailbox ({cause}). Check that --db names a file that you own.")
            }
            _ => format!("the mailbox failed: {cause}. Run `courier doctor`."),
        };
        Self::new(ErrorCode::Mailbox, message)
    }
}

/// After an I/O error, the commit's frames may or may not have reached the disk.
pub(super) fn of_commit(cause: rusqlite::Error) -> Error {
    if cause.sqlite_error_code() != Some(Sqlite::SystemIoFailure) {
        return cause.into();
    }
    let remedy =
        "Check the disk, then look with `courier list`, or repeat the request with the same key.";
    Error::new(
        ErrorCode::OutcomeUnknown,
        format!("outcome unknown: the commit failed ({cause}). {remedy}"),
    )
}
