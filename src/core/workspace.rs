//! The workspace that a chat-only client is given, as the worker, the commands and the console see it.

mod token;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use token::token;

use crate::{Error, RequestKey, Result, Timestamp, platform};

text_enum! {
    /// What a client may do. A later mode allows all that an earlier one does.
    #[derive(Default)]
    PermissionMode in "kebab-case" {
        #[default]
        ReadOnly,
        WorkspaceWrite,
        Full,
    }
}

impl PermissionMode {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::ReadOnly => "The project can be read. Nothing is written, and no command runs.",
            Self::WorkspaceWrite => {
                "The project can be changed. Commands run only where the system confines them to it."
            }
            Self::Full => "The project can be changed. Commands run with all of the user's rights.",
        }
    }
}

/// What the user gave a client, on its command line or in the config file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub project: PathBuf,
    pub mode: PermissionMode,
}

impl Grant {
    pub fn new(project: &Path, mode: PermissionMode) -> Result<Self> {
        let absolute = std::path::absolute(project).ok().filter(|folder| folder.is_dir());
        let absolute = absolute.ok_or_else(|| {
            Error::invalid(format!(
                "the workspace {} is not a folder. Name a project's folder that exists.",
                project.display()
            ))
        })?;
        Ok(Self { project: platform::canonical(&absolute), mode })
    }
}

/// How a workspace's clients come in. Each way in has a mode of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Entrance {
    Http,
    Stdio(RequestKey),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenWorkspace {
    pub entrance: Entrance,
    pub grant: Grant,
    /// The grant's, unless the operator has changed it.
    pub mode: PermissionMode,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkspaceStatus {
    /// Rises with every change to the rest.
    pub changes: u64,
    /// Where HTTP is served.
    pub url: Option<String>,
    /// Why it is not served as it should be. This is also among `problems`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http_problem: Option<String>,
    pub workspaces: Vec<OpenWorkspace>,
    pub servers: Vec<ProxiedServer>,
    /// Newest first.
    pub calls: Vec<LoggedCall>,
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProxiedServer {
    pub name: String,
    pub state: ServerState,
    pub tools: usize,
    pub restarts: u32,
    pub last_failure: Option<String>,
}

text_enum! {
    ServerState {
        Disabled,
        /// It starts when a client next needs it.
        Idle,
        Starting,
        Running,
        /// It could not start, and is tried again after a pause.
        Failed,
    }
}

/// A call without its arguments or its result, which are never kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedCall {
    pub number: u64,
    pub tool: String,
    pub project: Option<PathBuf>,
    pub began_at: Timestamp,
    /// `None` while it runs.
    pub seconds: Option<f64>,
    pub outcome: CallOutcome,
}

text_enum! {
    CallOutcome { Running, Ok, Refused, Failed, TimedOut, Cancelled }
}
