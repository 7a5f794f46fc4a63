//! The token that a host's socket wants to hear first.
//!
//! A host gives it to the programs that it starts, Courier's MCP server among them. It is read from that
//! process for each wake, so that Courier never stores it.

use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, Process, Session};
use courier_core::platform;

use super::held;
use crate::runtime::blocking;

/// `prefix` begins the names of the host's two variables, as in `QWEN_CODE_MESSAGING`.
pub async fn of(session: &Session, prefix: &'static str) -> Result<String, WakeOutcome> {
    let endpoint = session.endpoint.clone();
    let found = blocking(move || {
        let (host, socket) = (endpoint.host?, endpoint.access.socket?);
        let is_its_own = |server: &&Process| {
            platform::variable_of(server, &format!("{prefix}_SOCKET")).as_deref() == socket.to_str()
                && platform::generations_below(host.pid, server.pid).is_some()
        };
        let servers =
            platform::find_processes(|words, _| words.get(1).is_some_and(|verb| verb == "mcp"));
        servers
            .iter()
            .filter(is_its_own)
            .find_map(|server| platform::variable_of(server, &format!("{prefix}_TOKEN")))
    });
    found.await.ok().flatten().ok_or_else(|| {
        held(HoldReason::NoRoute, "the host's socket wants a token, which only Courier's MCP server has, and that is not running in it")
    })
}
