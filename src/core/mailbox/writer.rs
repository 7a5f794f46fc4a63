//! The writable connection: commits, the changes in them, and who must hear of each.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Deref;
use std::time::Duration;

use rusqlite::{Connection, Params};

use super::view::Snapshot;
use super::{View, failure, open};
use crate::fault::{self, Step};
use crate::model::{Delivery, Party, TaskSeq};
use crate::{Error, ErrorCode, MachineName, MailboxPaths, Result, Timestamp, platform};

/// After this many writes, a change gives up its savepoint. Under one, each statement costs as much as all
/// those before it, because SQLite walks a journal that it keeps in memory. Refusals come long before this.
const WRITES_UNDER_SAVEPOINT: u32 = 400;
/// Twice what the log reaches between two automatic checkpoints.
const LARGE_LOG_BYTES: u64 = 16 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// Survives a kill, but perhaps not a power cut. For activity and identity records only.
    Unsynced,
    Synced,
}

/// Who must hear of a commit.
#[derive(Debug, Default)]
pub struct Touched {
    pub parties: BTreeSet<Party>,
    /// Those that are now owed a wake. They are in `parties` too.
    pub owed_a_wake: BTreeSet<Party>,
    /// The memory outbox has changed.
    pub outbox: bool,
    /// A deadline was set, or an agent was reminded of a task.
    pub timers: bool,
    /// A round has changed.
    pub gates: bool,
    /// A pool's task may have to move, or a plan has ended.
    pub pools: bool,
    /// Those for which a letter has been written.
    pub machines: BTreeSet<MachineName>,
}

/// The only writable connection.
pub struct Mailbox {
    pub(super) connection: Connection,
    paths: MailboxPaths,
    durability: Durability,
    files: Files,
}

/// The identities of the database's files.
pub(super) type Files = [Option<(u64, u64)>; 3];

pub(super) fn files_at(paths: &MailboxPaths) -> Files {
    paths.database_files().map(|file| platform::file_identity(&file))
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

    /// The same as [`super::Reader::read`], and cheaper after a commit: every other connection then has to read
    /// all of its pages again, while this one still has them.
    pub fn read<T>(&self, queries: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        let _snapshot = Snapshot::take(&self.connection)?;
        queries(&self.view())
    }

    /// Commits several changes together. If this fails, so has every change in the batch.
    pub fn commit(
        &mut self,
        durability: Durability,
        changes: impl FnOnce(&Batch),
    ) -> Result<Touched> {
        self.commit_at(Timestamp::now(), durability, changes)
    }

    /// The same at a given time. No change reads the clock itself, so a test can move it at will.
    pub fn commit_at(
        &mut self,
        now: Timestamp,
        durability: Durability,
        changes: impl FnOnce(&Batch),
    ) -> Result<Touched> {
        if durability == Durability::Synced && self.is_lost() {
            let message = "the mailbox was moved or removed while its worker ran, and nothing was stored. The worker is stopping; try again.";
            return Err(Error::new(ErrorCode::Mailbox, message));
        }
        self.set_durability(durability)?;
        let batch = Batch {
            tx: Tx {
                view: self.view(),
                now,
                undo: Cell::new(Undo::WholeBatch),
                touched: RefCell::default(),
                changed: RefCell::default(),
            },
            is_empty: Cell::new(true),
            abort: RefCell::default(),
        };
        batch.tx.control("BEGIN IMMEDIATE")?;
        changes(&batch);
        fault::reach(Step::BeforeCommit);
        let committed = match batch.abort.take() {
            Some(error) => Err(error),
            None => (self.connection.prepare_cached("COMMIT"))
                .and_then(|mut commit| commit.execute([]).map(drop))
                .map_err(failure::of_commit),
        };
        if !self.connection.is_autocommit() {
            batch.tx.control("ROLLBACK")?;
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

    /// Empties a log that has grown while an outside reader kept it in use. Returns whether it is still too large.
    pub fn shrink_log(&self) -> Result<bool> {
        let is_large = || {
            self.paths.write_ahead_log().metadata().is_ok_and(|log| log.len() >= LARGE_LOG_BYTES)
        };
        if is_large() {
            // No client is to wait for that reader.
            self.connection.busy_timeout(Duration::ZERO)?;
            let emptied = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            self.connection.busy_timeout(open::LOCK_PATIENCE)?;
            emptied?;
        }
        Ok(is_large())
    }

    /// Moves the log into the main file, so that a stopped mailbox can be copied as one file.
    pub fn close(self) -> Result<()> {
        let now = files_at(&self.paths);
        self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        drop(self.connection);
        // A reader that came after one of the side files had gone holds an index of the log that is false
        // by now, and would keep the next worker out. SQLite makes a new index if there is none.
        if now[0] == self.files[0] && now != self.files {
            let [_, _, index] = self.paths.database_files();
            let _ = std::fs::remove_file(index);
        }
        Ok(())
    }

    fn view(&self) -> View<'_> {
        View {
            connection: &self.connection,
            paths: &self.paths,
            has_no_worker: false,
            is_narrowed: false,
        }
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
    /// No change has succeeded yet.
    is_empty: Cell<bool>,
    /// Set when the whole transaction is lost, as on a full disk.
    abort: RefCell<Option<Error>>,
}

/// How the present change would be undone.
#[derive(Clone, Copy)]
enum Undo {
    /// By its savepoint, under which it has run this many writes.
    Savepoint { writes: u32 },
    /// By ending the transaction. That spares SQLite a copy of each page that the change touches.
    WholeBatch,
}

impl Batch<'_> {
    /// Runs one change: if it fails, it alone is undone. A very large one that fails takes the
    /// batch's earlier changes with it.
    pub fn apply<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.begin_change()?;
        let outcome = change(&self.tx)
            .and_then(|value| self.tx.report_on_arrivals(self.tx.changed.take()).map(|()| value));
        if let Err(lost) = self.end_change(outcome.is_ok()) {
            let cause = outcome.as_ref().err().filter(|error| error.code == ErrorCode::Mailbox);
            self.abort.replace(Some(cause.cloned().unwrap_or(lost)));
        }
        outcome
    }

    fn begin_change(&self) -> Result<()> {
        if let Some(error) = self.abort.borrow().clone() {
            return Err(error);
        }
        self.tx.changed.borrow_mut().clear();
        if self.is_empty.get() {
            return Ok(());
        }
        self.tx.undo.set(Undo::Savepoint { writes: 0 });
        self.tx.control("SAVEPOINT change")
    }

    fn end_change(&self, succeeded: bool) -> Result<()> {
        let lost = |why| Err(Error::other(format!("{why}, and nothing was stored. Try again.")));
        match (succeeded, self.tx.undo.get()) {
            _ if self.tx.connection.is_autocommit() => lost("SQLite has given up the commit"),
            (true, Undo::Savepoint { .. }) => self.tx.control("RELEASE change"),
            (true, Undo::WholeBatch) => {
                self.is_empty.set(false);
                Ok(())
            }
            (false, Undo::Savepoint { .. }) => {
                self.tx.control("ROLLBACK TO change")?;
                self.tx.control("RELEASE change")
            }
            (false, Undo::WholeBatch) if self.is_empty.get() => {
                self.tx.control("ROLLBACK")?;
                self.tx.control("BEGIN IMMEDIATE")
            }
            (false, Undo::WholeBatch) => lost("a large change that shared this commit failed"),
        }
    }
}

/// One change in the making.
pub struct Tx<'a> {
    view: View<'a>,
    pub(super) now: Timestamp,
    undo: Cell<Undo>,
    touched: RefCell<Touched>,
    /// The tasks that the present change has touched.
    changed: RefCell<BTreeSet<TaskSeq>>,
}

impl<'a> Deref for Tx<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

impl Tx<'_> {
    /// Runs a statement that writes, and counts the rows that it changed.
    pub(super) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        match self.undo.get() {
            Undo::Savepoint { writes: WRITES_UNDER_SAVEPOINT } => {
                self.undo.set(Undo::WholeBatch);
                self.control("RELEASE change")?;
            }
            Undo::Savepoint { writes } => self.undo.set(Undo::Savepoint { writes: writes + 1 }),
            Undo::WholeBatch => {}
        }
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    /// Runs an INSERT, and returns the new row's number.
    pub(super) fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        self.run(sql, params).map(|_| self.connection.last_insert_rowid())
    }

    /// Begins or ends a transaction or a savepoint.
    fn control(&self, sql: &str) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.execute([]).map(drop)?)
    }

    pub(super) fn touch(&self, party: &Party) {
        let parties = &mut self.touched.borrow_mut().parties;
        if !parties.contains(party) {
            parties.insert(party.clone());
        }
    }

    pub(super) fn touch_task(&self, delivery: &Delivery) {
        self.changed.borrow_mut().extend(delivery.task);
    }

    pub(super) fn touch_machine(&self, machine: &MachineName) {
        self.touched.borrow_mut().machines.insert(machine.clone());
    }

    pub(super) fn touch_outbox(&self) {
        self.touched.borrow_mut().outbox = true;
    }

    pub(super) fn touch_gates(&self) {
        self.touched.borrow_mut().gates = true;
    }

    pub(super) fn touch_pools(&self) {
        self.touched.borrow_mut().pools = true;
    }

    pub(super) fn set_timer(&self) {
        self.touched.borrow_mut().timers = true;
    }

    pub(super) fn owe_wake(&self, party: &Party) {
        self.touch(party);
        if !party.is_remote() {
            self.touched.borrow_mut().owed_a_wake.insert(party.clone());
        }
    }
}
