//! What runs outside the worker and needs its runtime: the drivers of agents with no terminal, Codex on an
//! app-server of its own, and the operator's way into a tmux pane.

mod acp;
mod desk;
mod driver;
mod own_server;
mod pane;
pub mod proof;
mod thread;

pub use acp::{AcpAgent, drive_acp};
pub use driver::{Drive, drive};
pub use own_server::serve_codex;
pub use pane::TmuxPane;

use courier_core::{Error, Result};

fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    Ok(runtime.map_err(|cause| Error::other(format!("cannot start: {cause}")))?.block_on(work))
}
