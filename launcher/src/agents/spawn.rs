//! Starting an agent, from the first check until it can take mail. `courier spawn` and the worker's
//! tools both come here.

use std::process::Command;

use courier_core::agents::{NewAgent, Quarters, Recipe, Record, Roster};
use courier_core::hosts::Habit;
use courier_core::{Result, Setup, absolute, platform};

use super::ready::await_ready;
use super::start;
use super::worktree::Worktree;

/// Blocks until the agent can take mail. If it does not get that far, nothing of it is left.
///
/// `courier` becomes the keeper, so its environment is the one that the host gets. `tell` is given
/// what the user should know meanwhile, such as that the host asks a question in its pane.
pub fn spawn(setup: &Setup, agent: NewAgent, courier: Command, tell: fn(&str)) -> Result<Record> {
    let NewAgent { id, mut recipe, placement, quarters, patience } = agent;
    let ready = |record: Record| await_ready(setup, &record, patience, tell);
    if let Some(earlier) = Roster::of(&setup.mailbox).get(&id)? {
        return ready(earlier);
    }
    recipe.cwd = platform::canonical(&absolute(&recipe.cwd)?);
    start::check(setup, &recipe, placement)?;
    let name = recipe.alias.as_ref().map_or(id.as_str(), |alias| alias.as_str());
    let worktree = (quarters != Quarters::RecipesFolder)
        .then(|| Worktree::add(&recipe.cwd, name))
        .transpose()?;
    if let Some(worktree) = &worktree {
        recipe.cwd = worktree.cwd.clone();
        if quarters == Quarters::PlansWorktree && has_closed_git_folder(setup, &recipe)? {
            let folders = worktree.folders_for_commits()?;
            recipe
                .arguments
                .extend(folders.iter().map(|folder| format!("--add-dir={}", folder.display())));
        }
    }
    let started = start::launch(setup, courier, id, recipe, placement).and_then(ready);
    started.inspect_err(|_| worktree.into_iter().for_each(Worktree::discard))
}

/// Codex's sandbox lets it write in its folder only, and a linked worktree's commits go elsewhere. Claude Code's
/// sandbox allows for that by itself. Codex refuses further folders under any other sandbox.
fn has_closed_git_folder(setup: &Setup, recipe: &Recipe) -> Result<bool> {
    let configured = setup.config()?.agents.of(recipe.program_name()).args;
    let mut arguments = configured.iter().chain(&recipe.arguments);
    Ok(recipe.harness.facts().has(Habit::ClosesGitFolder)
        && arguments.any(|word| word.contains("workspace-write") || word == "--full-auto"))
}
