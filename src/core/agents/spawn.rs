//! Asking for a new agent. The launcher starts it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{AgentId, Placement, Recipe};
use crate::plan::{PlanName, StepId};
use crate::{Error, ErrorCode, Harness, Result, Setup, platform};

/// An agent to start, as the launcher's `spawn` takes it.
pub struct NewAgent {
    /// If an agent has this id already, that one is awaited, so a repeated request starts no second.
    pub id: AgentId,
    pub recipe: Recipe,
    pub placement: Placement,
    pub quarters: Quarters,
    /// It is ended if it cannot take mail after this long.
    pub patience: Duration,
}

/// How to start agents again, or a plan's.
#[derive(Clone, Copy)]
pub struct Starting {
    /// Makes the command that becomes a keeper. Its environment is the one that the host gets.
    pub courier: fn(&Setup) -> Command,
    /// An agent is ended if it cannot take mail after this long.
    pub patience: Duration,
    /// Is given what the user should know meanwhile.
    pub tell: fn(&str),
}

/// Where an agent works.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quarters {
    RecipesFolder,
    /// A git worktree of its own, made from the recipe's folder.
    Worktree,
    /// The same for a plan's agent, whose sandbox must let it commit there.
    PlansWorktree,
}

impl Quarters {
    pub fn worktree_if(is_wanted: bool) -> Self {
        if is_wanted { Self::Worktree } else { Self::RecipesFolder }
    }
}

/// An agent for the console to start. The console cannot call the launcher, and runs `courier` instead.
#[derive(Clone, Debug)]
pub enum Errand {
    /// A new one, headless.
    Spawn {
        harness: Harness,
        cwd: PathBuf,
    },
    Resume(AgentId),
    /// Those that a plan needs to go on, after a pause or with this step retried.
    Plan(PlanName, Option<StepId>),
}

impl Errand {
    /// Blocks until the agent can take mail, and returns the first line that the command prints. The host gets the environment that `courier` has.
    pub fn run(&self, mut courier: Command) -> Result<String> {
        match self {
            Self::Spawn { harness, cwd } => {
                courier.args(["spawn", harness.as_str(), "--headless", "--cwd"]).arg(cwd)
            }
            Self::Resume(agent) => courier.args(["resume", agent.as_str()]),
            Self::Plan(name, None) => courier.args(["plan", "resume", name.as_str()]),
            Self::Plan(name, Some(step)) => {
                courier.args(["plan", "retry", name.as_str(), step.as_str()])
            }
        };
        platform::hide_window(&mut courier);
        let output =
            courier.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).output();
        let output = output
            .map_err(|cause| Error::file("start", Path::new(courier.get_program()), cause))?;
        let code = match output.status.code() {
            Some(0) => {
                return Ok(String::from_utf8_lossy(&output.stdout)
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .to_owned());
            }
            Some(code) if code == i32::from(ErrorCode::TimedOut.exit_code()) => ErrorCode::TimedOut,
            _ => ErrorCode::Refused,
        };
        let message = String::from_utf8_lossy(&output.stderr);
        Err(Error::new(code, message.trim().trim_start_matches("error: ")))
    }
}
