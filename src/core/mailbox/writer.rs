use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Deref;

use rusqlite::{Connection, Params};

use super::{View, failure, open};
use crate::fault::{self, Step};
use crate::{Error, ErrorCode, MailboxPaths, Result, SessionKey, Timestamp, platform};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// Survives a kill, but perhaps not a power cut. For activity and identity records only.
    Unsynced,
    Synced,
}

/// Who must hear of a commit.
#[derive(Debug, Default)]
pub struct Touched {
    pub sessions: BTreeSet<SessionKey>,
    /// Sessions that are now owed a wake. They are in `sessions` too.
    pub owed_a_wake: BTreeSet<SessionKey>,
    /// A deadline was set, or an agent was given a task or reminded of one.
    pub timers: bool,
}

/// The only writable connection.
pub struct Mailbox {
    connection: Connection,
    paths: MailboxPaths,
    durability: Durability,
    files: Files,
}

type Files = [Option<(u64, u64)>; 2];

fn files_at(paths: &MailboxPaths) -> Files {
    [platform::file_identity(paths.database()), platform::file_identity(&paths.write_ahead_log())]
}

impl Mailbox {
    /// The caller must hold `Lock::Worker`.
    pub fn open(paths: &MailboxPaths) -> Result<Self> {
        Ok(Self {
            connection: open::for_writing(paths)?,
            paths: paths.clone(),
            durability: Durability::Synced,
            files: files_at(paths),
        })
    }

    /// Whether its files have been removed or replaced, so that nobody could read what it stores.
    pub fn is_lost(&self) -> bool {
        files_at(&self.paths) != self.files
    }

    /// Commits several changes together. If this fails, so has every change in the batch.
    pub fn commit(
        &mut self,
        durability: Durability,
        changes: impl FnOnce(&Batch),
    ) -> Result<Touched> {
        if durability == Durability::Synced && self.is_lost() {
            let message = "the mailbox was moved or removed while its worker ran, and nothing was stored. The worker is stopping; try again.";
            return Err(Error::new(ErrorCode::Mailbox, message));
        }
        self.set_durability(durability)?;
        let view = View { connection: &self.connection, paths: &self.paths };
        let batch = Batch {
            tx: Tx { view, now: Timestamp::now(), touched: RefCell::default() },
            abort: RefCell::default(),
        };
        batch.tx.run("BEGIN IMMEDIATE", [])?;
        changes(&batch);
        fault::reach(Step::BeforeCommit);
        let committed = match batch.abort.take() {
            Some(error) => Err(error),
            None => (self.connection.prepare_cached("COMMIT"))
                .and_then(|mut commit| commit.execute([]).map(drop))
                .map_err(failure::of_commit),
        };
        if !self.connection.is_autocommit() {
            batch.tx.run("ROLLBACK", [])?;
        }
        fault::reach(Step::AfterCommit);
        committed.map(|()| batch.tx.touched.take())
    }

    /// For a quiet moment. Otherwise a commit checkpoints a longer log, and its clients wait for that.
    pub fn checkpoint_if_due(&self) -> Result<()> {
        const DUE_PAGES: i64 = 1_000;
        let behind = self.connection.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| {
            Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?)
        })?;
        if behind >= DUE_PAGES {
            self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        }
        Ok(())
    }

    /// Moves the log into the main file, so that a stopped mailbox can be copied as one file.
    pub fn close(self) -> Result<()> {
        Ok(self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    fn set_durability(&mut self, durability: Durability) -> Result<()> {
        if self.durability != durability {
            let level = if durability == Durability::Synced { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.durability = durability;
        }
        Ok(())
    }
}

pub struct Batch<'a> {
    tx: Tx<'a>,
    /// Set when the whole transaction is lost, as on a full disk.
    abort: RefCell<Option<Error>>,
}

impl Batch<'_> {
    /// Runs one change under a savepoint: if it fails, it alone is undone.
    pub fn apply<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        if let Some(error) = self.abort.borrow().clone() {
            return Err(error);
        }
        self.tx.run("SAVEPOINT change", [])?;
        let outcome = change(&self.tx);
        let undone = if outcome.is_err() { self.tx.run("ROLLBACK TO change", []) } else { Ok(0) };
        if let Err(lost) = undone.and_then(|_| self.tx.run("RELEASE change", [])) {
            let cause = outcome.as_ref().err().filter(|error| error.code == ErrorCode::Mailbox);
            self.abort.replace(Some(cause.cloned().unwrap_or(lost)));
        }
        outcome
    }
}

/// One change in the making.
pub struct Tx<'a> {
    view: View<'a>,
    pub(super) now: Timestamp,
    touched: RefCell<Touched>,
}

impl<'a> Deref for Tx<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

impl Tx<'_> {
    pub(super) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn touch(&self, session: &SessionKey) {
        self.touched.borrow_mut().sessions.insert(session.clone());
    }

    pub(super) fn set_timer(&self) {
        self.touched.borrow_mut().timers = true;
    }

    pub(super) fn owe_wake(&self, session: &SessionKey) {
        self.touch(session);
        self.touched.borrow_mut().owed_a_wake.insert(session.clone());
    }
}
