//! Telling a worker that is suspended or hangs from one that is only slow, or absent.

use std::time::Duration;

use super::{Client, within};
use crate::lock::Lock;
use crate::protocol::{Request, WorkerInfo};
use crate::{Error, ErrorCode, Result, Setup};

/// A client that has had no answer for this long asks whether the worker answers at all.
pub const SUSPICION: Duration = Duration::from_secs(5);
/// A worker answers a ping even in the middle of a long request, and on a busy machine within this time.
const LAST_PATIENCE: Duration = Duration::from_secs(10);

pub enum Presence {
    Answering(WorkerInfo),
    /// A worker listens, and has not answered. Its pid is known where the system shows it.
    Silent(Option<u32>),
    Absent,
}

/// Starts no worker. One that is starting or stopping takes no connection, and counts as absent.
pub fn presence(setup: &Setup) -> Presence {
    match ping_within(setup, super::PING_PATIENCE) {
        Some(Ok(worker)) => Presence::Answering(worker),
        Some(Err(_)) => Presence::Absent,
        None => Presence::Silent(Lock::Worker.holder(&setup.mailbox)),
    }
}

/// Nothing, if the worker takes the connection and has not answered in time.
fn ping_within(setup: &Setup, patience: Duration) -> Option<Result<WorkerInfo>> {
    let mut client = Client::patient(setup);
    within(patience, move || client.attempt(&Request::Ping, 1))
}

/// The error to give if the worker takes a connection and says nothing. One that is stopping takes none.
pub fn silence(setup: &Setup) -> Option<Error> {
    if ping_within(setup, LAST_PATIENCE).is_some() {
        return None;
    }
    let pid =
        Lock::Worker.holder(&setup.mailbox).map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    let message = format!(
        "the worker{pid} is not answering. If it is suspended, let it go on; otherwise end it, and the next command \
         starts another. See {}.",
        setup.mailbox.log().display()
    );
    Some(Error::new(ErrorCode::WorkerUnavailable, message))
}
