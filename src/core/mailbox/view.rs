use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::here::Here;
use super::open;
use super::writer::{Files, files_at};
use crate::agents::Roster;
use crate::lock::Lock;
use crate::{MailboxPaths, Result};

/// A read-only connection. It needs no worker.
pub struct Reader {
    connection: Connection,
    paths: MailboxPaths,
    on_disk: bool,
    /// Never set in the worker, where a look at the worker's lock would release it.
    is_clients: bool,
    /// Which files it has open.
    files: Files,
    here: Option<Here>,
}

impl Reader {
    /// A mailbox that does not exist yet reads as empty, until it does.
    pub fn open(paths: &MailboxPaths) -> Result<Self> {
        let found = open::for_reading(paths)?;
        let files = files_at(paths);
        let on_disk = found.is_some();
        let connection = found.map_or_else(open::empty, Ok)?;
        Ok(Self { connection, paths: paths.clone(), on_disk, is_clients: false, files, here: None })
    }

    /// For a process other than the worker. While no worker runs, it finds out for itself which hosts have ended.
    pub fn open_as_client(paths: &MailboxPaths) -> Result<Self> {
        Ok(Self { is_clients: true, ..Self::open(paths)? })
    }

    /// Narrows its lists and counts to this folder's project.
    pub fn narrowed_to(self, folder: &Path) -> Result<Self> {
        let here = Here::at(folder);
        here.teach(&self.connection)?;
        Ok(Self { here: Some(here), ..self })
    }

    /// Runs the queries in one short transaction, so that they agree with each other.
    pub fn read<T>(&mut self, queries: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        let was_on_disk = self.on_disk && !self.is_outdated();
        if self.is_outdated() {
            // The old connection goes first, since SQLite would share its stale memory with the new.
            (self.connection, self.on_disk) = (open::empty()?, false);
        }
        if !self.on_disk && self.paths.database().exists() {
            *self = Self {
                is_clients: self.is_clients,
                here: self.here.clone(),
                ..Self::open(&self.paths)?
            };
        }
        if let Some(here) = self.here.as_ref().filter(|_| !was_on_disk) {
            here.teach(&self.connection)?;
        }
        let has_no_worker =
            self.is_clients && self.on_disk && Lock::Worker.is_free(&self.paths).unwrap_or(false);
        let _snapshot = Snapshot::take(&self.connection)?;
        let whole = View {
            connection: &self.connection,
            paths: &self.paths,
            has_no_worker,
            is_narrowed: false,
        };
        self.here.iter_mut().try_for_each(|here| here.refresh(&whole))?;
        queries(&View { is_narrowed: self.here.is_some(), ..whole })
    }

    /// Whether the mailbox has been replaced, as by a restore, so that the next read is of another.
    /// The worker never follows: it stops.
    pub fn is_outdated(&self) -> bool {
        self.is_clients && self.on_disk && files_at(&self.paths) != self.files
    }

    pub fn check_integrity(&self) -> Result<()> {
        open::check_integrity(&self.connection)
    }
}

/// A read transaction. Unlike rusqlite's, it compiles its two statements only once.
pub(super) struct Snapshot<'a>(&'a Connection);

impl<'a> Snapshot<'a> {
    pub fn take(connection: &'a Connection) -> Result<Self> {
        connection.prepare_cached("BEGIN")?.execute([])?;
        Ok(Self(connection))
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        // It fails only if an error has already ended the transaction.
        let _ = self.0.prepare_cached("ROLLBACK").and_then(|mut end| end.execute([]));
    }
}

/// The mailbox at one moment.
pub struct View<'a> {
    pub(super) connection: &'a Connection,
    pub(super) paths: &'a MailboxPaths,
    pub(super) has_no_worker: bool,
    /// See [`super::here`].
    pub(super) is_narrowed: bool,
}

impl View<'_> {
    pub fn agents(&self) -> Roster {
        Roster::of(self.paths)
    }

    pub(super) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// Whether the query finds a row. It stops at the first.
    pub(super) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(params)?)
    }

    /// The number that the query gives, or 0 if it gives none.
    pub(super) fn number(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.one(sql, params, |row| row.get::<_, Option<u64>>(0))?.flatten().unwrap_or(0))
    }
}
