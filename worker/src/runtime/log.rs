//! The worker's log. It never holds a body, a result, a prompt or a token.

use std::sync::Mutex;

use courier_core::{Error, MailboxPaths, Result, limits};
use rolling_file::{BasicRollingFileAppender, RollingConditionBasic};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const OLDER_FILES_KEPT: usize = 2;

pub fn start(mailbox: &MailboxPaths) -> Result<()> {
    let path = mailbox.log();
    let when = RollingConditionBasic::new().max_size(limits::LOG_BYTES);
    // Unbuffered, so that a killed worker's last lines are there.
    let file = BasicRollingFileAppender::new_with_buffer_capacity(&path, when, OLDER_FILES_KEPT, 0);
    let file = file.map_err(|cause| Error::file("open", &path, cause))?;
    // Libraries log the frames that they handle, and those hold users' text.
    let ours_only = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(Mutex::new(file));
    tracing_subscriber::registry()
        .with(ours_only)
        .with(lines)
        .try_init()
        .map_err(|cause| Error::other(cause.to_string()))
}
