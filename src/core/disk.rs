//! Telling a full disk from its many symptoms.

use std::io::{ErrorKind, Write};

use crate::{Error, ErrorCode, MailboxPaths};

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
