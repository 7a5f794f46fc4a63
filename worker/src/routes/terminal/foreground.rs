//! Whether keys sent to a terminal would go to a given process.

use courier_core::model::Process;
use courier_core::platform;

use crate::platform::is_in_front;
use crate::runtime::blocking;

/// A host that has been suspended, or that runs under another program, leaves the keys to that one.
pub async fn owns(host: &Process, tty: &str) -> bool {
    let host = host.clone();
    let tty = tty.to_owned();
    let check = move || platform::is_running(&host) && is_in_front(host.pid, &tty);
    blocking(check).await.unwrap_or(false)
}
