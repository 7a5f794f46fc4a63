//! The worker's log. It never holds a body, a result, a prompt or a token.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use courier_core::{Error, MailboxPaths, Result, limits, platform};
use rolling_file::{BasicRollingFileAppender, RollingConditionBasic};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const OLDER_FILES_KEPT: usize = 2;

/// The log's file, which is made again if it has been removed or rotated by another program.
struct LogFile {
    path: PathBuf,
    file: BasicRollingFileAppender,
    identity: Option<(u64, u64)>,
}

impl LogFile {
    fn open(path: PathBuf) -> io::Result<Self> {
        let when = RollingConditionBasic::new().max_size(limits::LOG_BYTES);
        // Unbuffered, so that a killed worker's last lines are there.
        let file =
            BasicRollingFileAppender::new_with_buffer_capacity(&path, when, OLDER_FILES_KEPT, 0)?;
        let identity = platform::file_identity(&path);
        Ok(Self { path, file, identity })
    }
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if platform::file_identity(&self.path) != self.identity {
            *self = Self::open(self.path.clone())?;
        }
        self.file.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub fn start(mailbox: &MailboxPaths) -> Result<()> {
    let path = mailbox.log();
    let file = LogFile::open(path.clone()).map_err(|cause| Error::file("open", &path, cause))?;
    // Libraries log the frames that they handle, and those hold users' text.
    let ours_only = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(Mutex::new(file));
    tracing_subscriber::registry()
        .with(ours_only)
        .with(lines)
        .try_init()
        .map_err(|cause| Error::other(cause.to_string()))
}
