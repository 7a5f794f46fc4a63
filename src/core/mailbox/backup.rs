//! A whole copy of a mailbox, made while its worker runs. The copy is itself a mailbox.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use super::{Reader, Scope, open};
use crate::model::MessageState;
use crate::{Error, MailboxPaths, Result, platform};

#[derive(Debug, Serialize)]
pub struct Backup {
    pub path: PathBuf,
    pub messages: u64,
    pub attachments: usize,
    /// Attachments that a message names, and that are no longer beside the mailbox.
    pub missing: Vec<PathBuf>,
}

/// The copy gets its name last, so a file of that name is always whole.
pub fn back_up(source: &MailboxPaths, target: &MailboxPaths) -> Result<Backup> {
    let path = target.database();
    let connection = open::for_reading(source)?.ok_or_else(|| {
        Error::not_found(format!(
            "there is no mailbox at {} to back up. Name one with --db.",
            source.database().display()
        ))
    })?;
    if let Some(taken) = [path, &target.write_ahead_log()].into_iter().find(|file| file.exists()) {
        return Err(Error::refused(format!(
            "{} exists, and a backup replaces nothing. Choose another name.",
            taken.display()
        )));
    }
    let unwritable = |cause: io::Error| Error::file("write", path, cause);
    let draft = NamedTempFile::new_in(target.folder()).map_err(unwritable)?.into_temp_path();
    connection.execute("VACUUM INTO ?", [draft.to_string_lossy()])?;
    let (messages, files) = checked_contents(&MailboxPaths::new(&draft)?)?;
    let (files, missing): (Vec<_>, _) =
        files.into_iter().partition(|file| source.attachments().join(file).exists());
    for file in &files {
        let from = source.attachments().join(file);
        copy(&from, &target.attachments().join(file))
            .map_err(|cause| Error::file("copy", &from, cause))?;
    }
    File::options()
        .write(true)
        .open(&draft)
        .and_then(|draft| draft.sync_all())
        .map_err(unwritable)?;
    draft.persist_noclobber(path).map_err(|failure| unwritable(failure.error))?;
    platform::sync_folder(target.folder()).map_err(unwritable)?;
    Ok(Backup { path: path.to_owned(), messages, attachments: files.len(), missing })
}

fn checked_contents(copy: &MailboxPaths) -> Result<(u64, Vec<PathBuf>)> {
    let mut reader = Reader::open(copy)?;
    reader.check_integrity()?;
    reader.read(|view| {
        Ok((
            view.message_counts(Scope::All)?.of(MessageState::ALL),
            view.kept_files()?.into_iter().collect(),
        ))
    })
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    platform::create_private_folder(folder)?;
    // A backup that broke off may have left one.
    let _ = platform::set_read_only(to, false);
    // An attachment is read-only, so its copy is synced through the handle that made it.
    let mut source = File::open(from)?;
    let mut copy = platform::private_file().write(true).create(true).truncate(true).open(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.sync_all()?;
    platform::set_read_only(to, true)?;
    folder.ancestors().take(2).try_for_each(platform::sync_folder)
}
