//! Running programs for others: a chat client's commands and servers, and a task's checks.

pub mod fence;
pub mod guard;
mod installations;
pub mod output;
mod own_files;

use courier_core::git::Git;
pub use own_files::OwnFiles;

use crate::platform;
use crate::runtime::Worker;

/// How the worker starts `git`. What that writes to a repository gets the user's usual permissions.
pub fn git(worker: &Worker, search_path: Option<String>) -> Git {
    Git { search_path, scratch: worker.paths.scratch(), prepare: platform::prepare_guard }
}
