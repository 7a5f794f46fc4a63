//! Starting an agent, from the first check until it can take mail. `courier spawn` and the worker's
//! tools both come here.

use std::process::Command;

use courier_core::agents::{NewAgent, Record, Roster};
use courier_core::{Result, Setup, absolute, platform};

use super::ready::await_ready;
use super::start;
use super::worktree::Worktree;

/// Blocks until the agent can take mail. If it does not get that far, nothing of it is left.
///
/// `courier` becomes the keeper, so its environment is the one that the host gets. `tell` is given
/// what the user should know meanwhile, such as that the host asks a question in its pane.
pub fn spawn(setup: &Setup, agent: NewAgent, courier: Command, tell: fn(&str)) -> Result<Record> {
    let NewAgent { id, mut plan, placement, worktree, patience } = agent;
    let ready = |record: Record| await_ready(setup, &record, patience, tell);
    if let Some(earlier) = Roster::of(&setup.mailbox).get(&id)? {
        return ready(earlier);
    }
    plan.cwd = platform::canonical(&absolute(&plan.cwd)?);
    start::check(setup, &plan, placement)?;
    let name = plan.alias.as_ref().map_or(id.as_str(), |alias| alias.as_str());
    let worktree = worktree.then(|| Worktree::add(&plan.cwd, name)).transpose()?;
    if let Some(worktree) = &worktree {
        plan.cwd = worktree.cwd.clone();
    }
    let started = start::launch(setup, courier, id, plan, placement).and_then(ready);
    started.inspect_err(|_| worktree.into_iter().for_each(Worktree::discard))
}
