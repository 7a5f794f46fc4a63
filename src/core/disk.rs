//! The disk: telling a full one from its many symptoms, and clearing what is no longer needed.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::{Error, ErrorCode, MailboxPaths, platform};

/// About what the worker needs to start, and to store one task.
const PROBE_BYTES: usize = 128 * 1024;

/// The error to give if the mailbox's disk is full. It finds out by writing, which also shows a quota.
pub fn fullness(mailbox: &MailboxPaths) -> Option<Error> {
    let probe = tempfile::tempfile_in(mailbox.folder());
    let cause = probe.and_then(|mut file| file.write_all(&vec![1; PROBE_BYTES])).err()?;
    let message = format!(
        "the mailbox's disk is full ({cause}), and what it has stored is safe. Free some space for {}: the .log and \
         .format-N files there can go. `courier prune` then makes room within the mailbox.",
        mailbox.folder().display()
    );
    matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        .then(|| Error::new(ErrorCode::Mailbox, message))
}

/// Names a full disk in place of a failure that it can cause, such as a file that would not open.
pub fn explain(mailbox: &MailboxPaths, error: Error) -> Error {
    use ErrorCode::{Mailbox, Other, WorkerUnavailable};
    let is_symptom = matches!(error.code, Mailbox | Other | WorkerUnavailable);
    match is_symptom.then(|| fullness(mailbox)).flatten() {
        Some(full) if !error.message.contains("disk is full") => {
            Error::new(error.code, format!("{full} It led to: {error}"))
        }
        _ => error,
    }
}

/// What a folder holds. One that cannot be read holds nothing.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes a file or a whole folder, even if it is read-only. It follows no link.
pub(crate) fn remove_all(path: &Path) -> io::Result<()> {
    let kind = path.symlink_metadata()?.file_type();
    if kind.is_dir() {
        // An archive may have brought a folder that cannot be written to.
        platform::make_folder_writable(path)?;
        entries(path).try_for_each(|entry| remove_all(&entry))?;
        return fs::remove_dir(path);
    }
    fs::remove_file(path).or_else(|cause| {
        let may_be_read_only = kind.is_file() && platform::set_read_only(path, false).is_ok();
        if may_be_read_only { fs::remove_file(path) } else { Err(cause) }
    })
}
