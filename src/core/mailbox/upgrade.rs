//! Bringing a mailbox of an older format to this program's. It is one transaction, so a failure or a
//! kill at any point leaves the old format whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use super::{Durability, search};
use crate::lock::Lock;
use crate::{Error, MailboxPaths, Result, fault, platform};

/// Append only: a released migration never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_mailbox.sql"),
    include_str!("migrations/002_memory.sql"),
    include_str!("migrations/003_tasks.sql"),
    include_str!("migrations/004_supervision.sql"),
    include_str!("migrations/005_compact.sql"),
    include_str!("migrations/006_gates.sql"),
    include_str!("migrations/007_plans.sql"),
    include_str!("migrations/008_meanings.sql"),
    include_str!("migrations/009_machines.sql"),
];
pub const FORMAT_VERSION: u32 = MIGRATIONS.len() as u32;
pub(super) const APPLICATION_ID: i32 = i32::from_be_bytes(*b"CRIR");

/// In a migration, this begins a step. The rest of its line tells the user what the step does.
const STEP_MARK: &str = "\n-- step: ";

/// What the upgrade that is now running is doing, in words for the user.
pub fn upgrade_progress(paths: &MailboxPaths) -> Option<String> {
    let progress = fs::read_to_string(progress_file(paths)).ok()?;
    // A worker that was killed has left its last step in the file.
    Lock::Worker.is_free(paths).is_ok_and(|free| !free).then_some(progress)
}

/// Gives a new, empty database the current format.
pub(super) fn create(connection: &mut Connection) -> Result<()> {
    migrate(connection, 0, |_| {})
}

/// Keeps a copy of the mailbox beside it, as `MAILBOX.format-N`, and then upgrades it.
pub(super) fn upgrade(connection: &mut Connection, paths: &MailboxPaths, from: u32) -> Result<()> {
    let upgraded = match from {
        0 => create(connection),
        FORMAT_VERSION => Ok(()),
        _ => copy_and_migrate(connection, paths, from).map_err(|cause| {
            let message = format!(
                "the upgrade from format {from} failed, and the mailbox is as it was. It needs free space of four \
                 times the mailbox's size. The cause: {cause}"
            );
            Error::new(cause.code, message)
        }),
    };
    let _ = fs::remove_file(progress_file(paths));
    upgraded
}

fn copy_and_migrate(connection: &mut Connection, paths: &MailboxPaths, from: u32) -> Result<()> {
    let copy = paths.beside(&format!(".format-{from}"));
    let total = steps(from).filter(|step| step.doing.is_some()).count() + 2;
    let mut number = 0;
    let mut begin_step = |doing: &str| {
        number += 1;
        let progress = format!(
            "Upgrading the mailbox from format {from} to {FORMAT_VERSION}, step {number} of {total}: {doing}"
        );
        // The upgrade goes on even if nobody can be told.
        let _ = platform::replace_file(
            &progress_file(paths),
            progress.as_bytes(),
            Durability::Unsynced,
        );
        fault::reach_named(&format!("upgrade_step_{number}"));
    };
    begin_step(&format!("keeping a copy as {}", copy.display()));
    keep_copy(connection, paths, &copy)?;
    let migrated = migrate(connection, from, &mut begin_step);
    match migrated {
        Ok(()) => begin_step("writing it out"),
        // The likeliest cause is a full disk, so the attempt gives back all the room that it took.
        Err(_) => drop(fs::remove_file(&copy)),
    }
    // The log is now as large as the mailbox. If a reader keeps it from being emptied, a later checkpoint does that.
    let _ = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    migrated
}

/// The copy gets its name last, so a file of that name is always whole.
fn keep_copy(connection: &Connection, paths: &MailboxPaths, copy: &Path) -> Result<()> {
    let draft = paths.beside(".format-draft");
    let remove_draft = || {
        let _ = fs::remove_file(&draft);
        let _ = fs::remove_file(paths.beside(".format-draft-journal"));
    };
    let put_in_place = || -> io::Result<()> {
        File::options().write(true).open(&draft)?.sync_all()?;
        fs::rename(&draft, copy)?;
        platform::sync_folder(paths.folder())
    };
    remove_draft();
    let written = connection.execute("VACUUM INTO ?", [draft.to_string_lossy()]);
    let kept = written
        .map_err(Error::from)
        .and_then(|_| put_in_place().map_err(|cause| Error::file("write", copy, cause)));
    kept.inspect_err(|_| remove_draft())
}

fn migrate(connection: &mut Connection, from: u32, mut begin_step: impl FnMut(&str)) -> Result<()> {
    // With foreign keys on, dropping a table would first delete its rows one by one.
    connection.pragma_update(None, "foreign_keys", false)?;
    connection.create_scalar_function("as_indexed", 1, FunctionFlags::SQLITE_UTF8, |call| {
        Ok(search::indexed(&call.get::<String>(0)?))
    })?;
    let transaction = connection.transaction()?;
    for step in steps(from) {
        step.doing.into_iter().for_each(&mut begin_step);
        transaction.execute_batch(step.sql)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
    transaction.commit()?;
    Ok(connection.pragma_update(None, "foreign_keys", true)?)
}

struct Step {
    /// `None` for whatever comes before a migration's first mark.
    doing: Option<&'static str>,
    sql: &'static str,
}

fn steps(from: u32) -> impl Iterator<Item = Step> {
    MIGRATIONS[from as usize..].iter().flat_map(|migration| {
        migration.split(STEP_MARK).enumerate().map(|(index, part)| match part.split_once('\n') {
            Some((doing, sql)) if index > 0 => Step { doing: Some(doing), sql },
            _ => Step { doing: None, sql: part },
        })
    })
}

fn progress_file(paths: &MailboxPaths) -> PathBuf {
    paths.beside(".upgrading")
}
