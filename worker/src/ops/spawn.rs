//! Starts an agent for a tool.

use std::path::PathBuf;
use std::time::Duration;

use courier_core::agents::{
    AgentId, Interface, NewAgent, Placement, Quarters, Recipe, Record, Starting,
};
use courier_core::command::own_command;
use courier_core::protocol::{SendRequest, Sent};
use courier_core::{Alias, Error, Harness, Result, Setup, limits};

use super::{Call, send};
use crate::runtime::blocking;

/// How long an agent has to start. It leaves time to end one that did not, before the caller's host
/// gives up on the call.
pub const START_SECONDS: f64 = limits::MCP_WAIT_SECONDS - 10.0;

/// What an agent may choose of another. It chooses no program, and none of a host's arguments.
pub struct Spawn {
    pub harness: Harness,
    pub alias: Option<Alias>,
    pub cwd: PathBuf,
    pub model: Option<String>,
    pub worktree: bool,
    /// A first task, which is sent as a message of the caller's.
    pub prompt: Option<String>,
}

pub struct Spawned {
    pub agent: Record,
    pub prompt: Option<Sent>,
}

/// Whether the caller may start and stop agents. A chat client never may: an agent that it started
/// would be outside its workspace's limits.
pub fn is_allowed(call: &Call) -> bool {
    !call.is_from_chat() && call.config().is_ok_and(|config| config.policy.allow_spawn)
}

pub(super) fn check_caller(call: &Call) -> Result<()> {
    if !is_allowed(call) {
        return Err(Error::refused(
            "only [policy] allow_spawn lets an agent start and stop others. Ask the user.",
        ));
    }
    call.sender().map(drop)
}

pub async fn spawn(call: &Call, request: Spawn) -> Result<Spawned> {
    let Spawn { harness, alias, cwd, model, worktree, prompt } = request;
    check_caller(call)?;
    prompt.as_deref().map_or(Ok(()), limits::check_body)?;
    let recipe = Recipe {
        agent: None,
        state_variables: None,
        harness,
        alias,
        cwd,
        model,
        session_id: None,
        arguments: Vec::new(),
        interface: Interface::Terminal,
    };
    let agent = start(call, recipe, worktree).await?;
    let Some(prompt) = prompt else { return Ok(Spawned { agent, prompt: None }) };
    let sent = send::send(call, SendRequest::new(vec![agent.label().parse()?], prompt)).await?;
    Ok(Spawned { agent, prompt: Some(sent) })
}

/// Starts a headless agent, whose id follows from the call's key, and waits until it can take mail.
/// It asks no policy: the workspace, whose delegates have limits of their own, comes here too.
pub async fn start(call: &Call, recipe: Recipe, worktree: bool) -> Result<Record> {
    let setup = setup_of(call);
    let agent = NewAgent {
        id: AgentId::of(&call.key),
        recipe,
        placement: Placement::Headless,
        quarters: Quarters::worktree_if(worktree),
        patience: Duration::from_secs_f64(START_SECONDS),
    };
    let start_agent = call.services.launcher.spawn;
    // The keeper gets a short list of variables, whatever the worker was started with. Nobody is
    // there to be told anything meanwhile.
    blocking(move || start_agent(&setup, agent, own_command(&setup), |_| {})).await?
}

/// Starts those of a plan's agents that do not run, and returns them.
pub(super) async fn staff(call: &Call, recipes: Vec<Recipe>) -> Result<Vec<Record>> {
    let (setup, staff) = (setup_of(call), call.services.launcher.staff);
    let starting = Starting {
        courier: own_command,
        patience: Duration::from_secs_f64(START_SECONDS),
        tell: |_| {},
    };
    blocking(move || staff(&setup, recipes, starting)).await?
}

fn setup_of(call: &Call) -> Setup {
    let worker = call.worker();
    Setup {
        mailbox: worker.paths.clone(),
        named_config: Some(call.config_file()),
        program: worker.program.clone(),
    }
}
