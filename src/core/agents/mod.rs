//! Agents that Courier starts. Each lives in a keeper: a process of its own, which holds the host's
//! pseudo-terminal, and so outlasts any worker. A keeper's record is a file beside the mailbox.

mod link;
mod roster;
mod spawn;
mod unattended;
mod worktrees;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use link::{Address, Console, KeeperRequest, Link, Picture, Size};
pub use roster::Roster;
pub use spawn::{Errand, NewAgent, Quarters, Starting};
pub use unattended::{holds_mail_with, may_ask_with};
pub use worktrees::{
    BRANCH_PREFIX, WORKTREES_FOLDER, aside_folder_of, lock_file_of, own_worktree_of,
};

use crate::model::Process;
use crate::{Alias, Error, Harness, Result, SessionId, Timestamp, digest};

/// Tells a host's hooks which keeper they run under, and marks every process that the host starts.
pub const KEEPER_VARIABLE: &str = "COURIER_KEEPER";
/// Tells Codex's hooks where the app-server that Courier has given it listens.
pub const CODEX_SOCKET_VARIABLE: &str = "COURIER_CODEX_SOCKET";
/// Moves Codex's databases, and so its queue of prompts, out of its home.
pub const CODEX_DATABASE_VARIABLE: &str = "CODEX_SQLITE_HOME";
/// The first prompt of a host that has no session until it gets one.
pub const GREETING: &str = "Say ready.";
/// Tells a host's own hooks that Courier's ACP driver reports its sessions. It holds the harness.
pub const DRIVEN_VARIABLE: &str = "COURIER_DRIVEN";

name_type!(AgentId, check_id);

impl AgentId {
    /// The same key gives the same agent, so a repeated request starts no second one.
    pub fn of(key: &crate::RequestKey) -> Self {
        Self(digest(key.as_str())[..12].to_owned())
    }
}

/// An id becomes a part of file names.
fn check_id(text: &str) -> Result<()> {
    let is_id = text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id { Ok(()) } else { Err(Error::invalid("not an agent's id")) }
}

/// What to start. A layout is a list of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub harness: Harness,
    /// Which ACP agent it is, if that is not the host itself: a name from `[agents.NAME]`, or one that Courier knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    pub alias: Option<Alias>,
    pub cwd: PathBuf,
    pub model: Option<String>,
    /// The session to resume. In a record, the one that the host has opened.
    pub session_id: Option<SessionId>,
    pub arguments: Vec<String>,
    pub interface: Interface,
    /// The variables that told the host where its state is, when it first started. `None` before that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_variables: Option<BTreeMap<String, String>>,
}

/// What begins the ids of an agent's sessions. Agents that share the harness `acp` may also share ids.
pub fn id_prefix(harness: Harness, agent: Option<&str>) -> String {
    agent.filter(|_| harness == Harness::Acp).map(|name| format!("{name}:")).unwrap_or_default()
}

impl Recipe {
    /// The `NAME` of its `[agents.NAME]`.
    pub fn program_name(&self) -> &str {
        self.agent.as_deref().unwrap_or(self.harness.as_str())
    }

    /// Whether an agent that was started from this is what `wanted` asks for. Courier adds folders to a Codex's arguments.
    pub fn meets(&self, wanted: &Self) -> bool {
        let added = self.arguments.strip_prefix(wanted.arguments.as_slice());
        (self.harness, &self.model) == (wanted.harness, &wanted.model)
            && added.is_some_and(|added| added.iter().all(|word| word.starts_with("--add-dir=")))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interface {
    Terminal,
    /// Codex's app-server, with each turn bounded.
    AppServer {
        turn_seconds: f64,
    },
    /// The Agent Client Protocol, with each turn bounded.
    Acp {
        turn_seconds: f64,
    },
}

text_enum! {
    /// Where an agent is shown.
    Placement {
        Headless, Pane, Tab, Window,
        /// In the terminal that ran `courier run`, with which it ends.
        Wrapped,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: AgentId,
    #[serde(flatten)]
    pub recipe: Recipe,
    pub placement: Placement,
    pub started_at: Timestamp,
    #[serde(flatten)]
    pub state: State,
    /// The program that the keeper started.
    pub process: Option<Process>,
    /// The process that runs its sessions' hooks: the same, or one below it.
    pub host: Option<Process>,
    /// Codex's latest total for the session. Each replaces the last.
    pub tokens: Option<u64>,
    /// Its host has not started Courier's MCP server.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_tools: bool,
    /// It could take mail once, even if it has ended since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_ready: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Starting,
    Ready,
    /// It ended, and nobody had asked it to.
    Failed {
        cause: String,
        screen: String,
    },
}

impl Record {
    /// What to call it in a command.
    pub fn label(&self) -> &str {
        self.recipe.alias.as_ref().map_or(self.id.as_str(), Alias::as_str)
    }

    /// What whoever started it must know, if it is ready only in part.
    pub fn warning(&self) -> Option<String> {
        self.lacks_tools.then(|| format!(
            "`{}` runs, but its host has not started Courier's MCP server, so it can neither fetch nor send mail. \
             `courier doctor` says why.",
            self.label()
        ))
    }

    pub fn is_starting(&self) -> bool {
        self.state == State::Starting
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.state, State::Failed { .. })
    }
}
