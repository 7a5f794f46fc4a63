//! Codex on an app-server that Courier runs: with a terminal, with none, and in the proof of a set-up.

mod driver;
mod own_server;
pub mod proof;
mod thread;

pub use driver::{Drive, drive};
pub use own_server::serve_codex;

use courier_core::{Error, Result};

fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    Ok(runtime.map_err(|cause| Error::other(format!("cannot start: {cause}")))?.block_on(work))
}
