//! Opening a mailbox file: recognising it, and refusing what is damaged, newer or not ours.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::failure::DAMAGED_REMEDY;
use super::upgrade::{self, APPLICATION_ID, FORMAT_VERSION};
use crate::fault::{self, Step};
use crate::{Error, ErrorCode, MailboxPaths, Result};

pub(super) const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const NEW_PAGE_BYTES: u32 = 2_048;
const CACHED_STATEMENTS: usize = 256;
/// Checking a larger file would delay every start; `courier doctor` checks any size.
const CHECKED_AT_START_BYTES: u64 = 32 * 1024 * 1024;

pub(super) fn for_writing(paths: &MailboxPaths) -> Result<Connection> {
    let open = || {
        // A read-only look comes first, because even closing a writable connection can rewrite a file.
        let version = match existing(paths)? {
            Some((connection, version)) if size(paths.database()) <= CHECKED_AT_START_BYTES => {
                check_integrity(&connection).map(|()| version)?
            }
            Some((_, version)) => version,
            None => 0,
        };
        let mut connection =
            connect(paths, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        // Keeps the WAL files after a close: a reader in a read-only sandbox cannot create them.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // A send changes one row in each of some twenty pages, and every page is written whole.
        connection.pragma_update(None, "page_size", NEW_PAGE_BYTES)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;
             PRAGMA fullfsync = ON; PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 16777216",
        )?;
        fault::reach(Step::MailboxOpened);
        upgrade::upgrade(&mut connection, paths, version)?;
        // A restored backup has no log until its first read, and the writer notes which file that is.
        format_of(&connection)?;
        Ok(connection)
    };
    open().map_err(|error| naming(paths, error))
}

/// `None` if no worker has made the mailbox yet.
pub(super) fn for_reading(paths: &MailboxPaths) -> Result<Option<Connection>> {
    match existing(paths).map_err(|error| naming(paths, error))? {
        None | Some((_, 0)) => Ok(None),
        Some((connection, FORMAT_VERSION)) => Ok(Some(connection)),
        Some((_, version)) => {
            let remedy = "Run `courier doctor`, which has the worker upgrade it.";
            Err(naming(
                paths,
                Error::new(
                    ErrorCode::MailboxOutdated,
                    format!("the mailbox has the older format {version}. {remedy}"),
                ),
            ))
        }
    }
}

/// A mailbox that lives in memory, so that readers treat a missing file as an empty one.
pub(super) fn empty() -> Result<Connection> {
    let mut connection = Connection::open_in_memory()?;
    upgrade::create(&mut connection)?;
    Ok(connection)
}

pub(super) fn check_integrity(connection: &Connection) -> Result<()> {
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict == "ok" {
        return Ok(());
    }
    Err(refusal(format!(
        "the mailbox is damaged ({}). {DAMAGED_REMEDY}",
        crate::text::one_line(&verdict)
    )))
}

fn existing(paths: &MailboxPaths) -> Result<Option<(Connection, u32)>> {
    // The log is measured first: a worker that is creating the mailbox writes the header before it.
    let has_log = size(&paths.write_ahead_log()) > 0;
    if size(paths.database()) == 0 {
        // SQLite would take this for a new database and delete the log, which may hold all the mail.
        if has_log {
            return Err(refusal(format!(
                "the mailbox is empty or missing, but its -wal file is not. {DAMAGED_REMEDY}"
            )));
        }
        return Ok(None);
    }
    let connection = connect(paths, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let version = format_of(&connection)?;
    Ok(Some((connection, version)))
}

fn connect(paths: &MailboxPaths, access: OpenFlags) -> Result<Connection> {
    let connection =
        Connection::open_with_flags(paths.database(), access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(LOCK_PATIENCE)?;
    // Otherwise a statement whose parameter could choose a partial index is compiled anew at each use.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    Ok(connection)
}

fn format_of(connection: &Connection) -> Result<u32> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema),
                      (SELECT count(*) = 3 FROM sqlite_schema WHERE name IN ('peers', 'bindings', 'messages'))
               FROM pragma_application_id, pragma_user_version";
    let found: (i32, i64, u64, bool) = connection.query_row(sql, [], |row| row.try_into())?;
    let cause = match found {
        (0, 0, 0, _) => return Ok(0),
        (APPLICATION_ID, version, ..) if (1..=FORMAT_VERSION.into()).contains(&version) => {
            return Ok(version as u32);
        }
        (APPLICATION_ID, version, ..) => format!(
            "the mailbox has format {version}, newer than this program's {FORMAT_VERSION}. It was left as it is. \
             Upgrade Courier."
        ),
        (.., true) => "this is a harness-courier database. It was left as it is. Leave out --db, and run `courier import` on it.".into(),
        _ => "this database is not a Courier mailbox. It was left as it is. Name another file with --db.".into(),
    };
    Err(refusal(cause))
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

fn refusal(message: String) -> Error {
    Error::new(ErrorCode::Mailbox, message)
}

fn naming(paths: &MailboxPaths, error: Error) -> Error {
    Error::new(error.code, format!("{}: {error}", paths.database().display()))
}
