//! What every other folder stands on: the mailbox's writer and reader, the signals of its changes,
//! the settings and the background tasks. It knows nothing of the folders above it.

pub mod changes;
pub mod dialogs;
pub mod embedder;
pub mod indexer;
pub mod link;
pub mod log;
pub mod presence;
pub mod schedule;
pub mod settings;
pub mod tasks;
pub mod tenure;
pub mod web;
mod worker;
pub mod writer;

pub use worker::{Attendance, Mode, Worker, block_on, blocking};
