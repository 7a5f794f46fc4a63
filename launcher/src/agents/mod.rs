//! Starting agents, and the keeper that each then lives in.

pub mod attach;
mod command;
mod enrol;
pub mod keeper;
pub mod layout;
mod pane;
pub mod start;
mod terminal;
pub mod typing;
pub mod worktree;

pub use command::{HostProgram, check_model};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// None of a keeper's locks guards anything that a panic could leave half changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
