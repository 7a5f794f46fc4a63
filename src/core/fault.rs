//! What tests can do to a running Courier: end it at a named step, and move its clock. Without debug
//! assertions, as in an installed program, all of this compiles to nothing.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, process};

/// Names the folder in which a file arms the step of the same name.
pub const VARIABLE: &str = "COURIER_FAULTS";

text_enum! {
    Step {
        /// The worker has opened the mailbox's file, which may have no tables yet.
        MailboxOpened,
        /// The worker has dealt with what the last one left, and does not listen yet.
        Recovered,
        BeforeCommit,
        /// No request of the commit has its answer yet.
        AfterCommit,
        /// The intent to wake is stored, and the host has had nothing.
        WakeBegun,
        /// The host has the wake, and the mailbox does not say so yet.
        WakeWritten,
        CallForwarded,
        /// The relay has the worker's answer, and the host does not.
        CallAnswered,
        /// The host has fetched mail, and the relay has not confirmed that.
        FetchFlushed,
        HookOffered,
        HookFlushed,
        /// The intent to check is stored, and nothing has run.
        CheckBegun,
        /// The check has ended, and the mailbox does not say how.
        CheckRan,
        /// The merged tree is checked out in its scratch worktree.
        MergeCheckedOut,
        /// The intent to move the branch is stored, and the branch is where it was.
        MoveBegun,
        /// The branch has moved, and the mailbox does not say so yet.
        BranchMoved,
    }
}

#[inline]
fn folder() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| env::var_os(VARIABLE).map(Into::into));
    if cfg!(debug_assertions) { FOLDER.as_deref() } else { None }
}

#[inline]
pub(crate) fn is_under_test() -> bool {
    folder().is_some()
}

/// Ends the process with no clean-up if the step is armed. A file `STEP.panic` makes it panic
/// instead, as a bug would. Only one process can remove either file.
#[inline]
pub fn reach(step: Step) {
    reach_named(step.as_str());
}

/// The same for a step that no running mailbox comes to, such as one of an upgrade.
#[inline]
pub(crate) fn reach_named(step: &str) {
    let Some(trigger) = folder().map(|folder| folder.join(step)) else { return };
    if fs::remove_file(&trigger).is_ok() {
        process::abort();
    }
    assert!(fs::remove_file(trigger.with_extension("panic")).is_err(), "a test's fault at {step}");
}

/// How many seconds a test has put the clock ahead, by writing them to the file `clock` in the folder.
#[inline]
pub(crate) fn clock_offset() -> f64 {
    let written = folder().and_then(|folder| fs::read_to_string(folder.join("clock")).ok());
    written.and_then(|seconds| seconds.parse().ok()).unwrap_or(0.0)
}
