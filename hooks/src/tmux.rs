//! The terminal that a hook runs in: a tmux pane, or one that Courier keeps.

use std::env;
use std::path::Path;

use courier_core::agents::{AgentId, KEEPER_VARIABLE};
use courier_core::model::{Access, Pane};

/// For a host that only typing can wake. The variables may be inherited from a pane that the host
/// does not run in, so the route checks them before each use.
pub fn access() -> Access {
    let keeper = env::var_os(KEEPER_VARIABLE).map(Into::into);
    Access { pane: pane(), keeper, ..Access::default() }
}

/// A keeper's address ends with its agent's id.
pub fn agent() -> Option<AgentId> {
    Path::new(&env::var_os(KEEPER_VARIABLE)?).file_name()?.to_str()?.parse().ok()
}

pub fn pane() -> Option<Pane> {
    // The socket's path, the server's pid and the session's number.
    let tmux = env::var("TMUX").ok()?;
    let (server, id) = (tmux.rsplitn(3, ',').nth(2)?, env::var("TMUX_PANE").ok()?);
    id.strip_prefix('%')?.parse::<u32>().ok()?;
    Some(Pane { server: server.into(), id, program: which::which("tmux").ok()? })
}
