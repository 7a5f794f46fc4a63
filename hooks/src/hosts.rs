//! The list of hosts. Adding one takes a module that implements `Host`, and a line here.

use courier_core::model::Access;
use courier_core::protocol::Origin;
use courier_core::{Error, Harness, Result};

use crate::host::Host;
use crate::{claude, codex, copilot, gemini, kimi, opencode, pi, qwen, zcode};

pub const HOSTS: &[&dyn Host] = &[
    &codex::Codex,
    &kimi::Kimi,
    &zcode::Zcode,
    &claude::Claude,
    &gemini::Gemini,
    &opencode::OPENCODE,
    &copilot::Copilot,
    &pi::PI,
    &qwen::Qwen,
    &opencode::KILO,
];

pub fn host(harness: Harness) -> Result<&'static dyn Host> {
    HOSTS.iter().copied().find(|host| host.harness() == harness).ok_or_else(|| {
        let known: Vec<_> = HOSTS.iter().map(|host| host.harness().as_str()).collect();
        Error::invalid(format!(
            "Courier has no hooks or installer for {harness}. Choose from: {}.",
            known.join(", ")
        ))
    })
}

/// This process, as a hook or a relay of the harness.
pub fn origin(harness: Harness) -> Origin {
    let home = host(harness).ok().and_then(Host::home);
    Origin { pid: std::process::id(), home, access: Access::default() }
}
