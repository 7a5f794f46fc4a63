//! A project's files, shell, rules and other MCP servers, for clients that have none of their own.
//!
//! Nothing here runs, reads or listens until a client or the config file asks for a workspace.

mod board;
mod choices;
mod context;
mod edits;
mod fence;
mod guard;
mod own_files;
mod patch;
mod project;
mod proxy;
mod skills;
mod tools;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use courier_core::workspace::{Entrance, Grant, OpenWorkspace, PermissionMode, WorkspaceStatus};
use courier_core::{Error, Result, Setup, locked};
use tracing::info;

pub use board::Board;
pub use context::Context;
pub use fence::Fence;
pub use guard::guard;
pub use own_files::OwnFiles;
pub use proxy::Proxy;
pub use skills::Skills;
pub use tools::{Scope, Tool, adopt_delegates, copy_attachments};

use self::choices::Choices;
use crate::doors::mcp::http;
use crate::runtime::Worker;

/// What all workspaces share.
pub struct Workspaces {
    pub board: Arc<Board>,
    pub http: http::Listening,
    pub proxy: Proxy,
    choices: Choices,
    open: Mutex<Vec<(Entrance, Grant)>>,
    /// Every config that a workspace was opened with.
    configs: Mutex<BTreeSet<PathBuf>>,
}

impl Workspaces {
    pub fn new(setup: &Setup) -> Self {
        Self {
            board: Arc::default(),
            http: http::Listening::default(),
            proxy: Proxy::default(),
            choices: Choices::new(setup.mailbox.workspace_choices()),
            open: Mutex::default(),
            configs: Mutex::default(),
        }
    }

    /// Any command can make another config the current one, which must not expose this one's files.
    pub fn protect(&self, config: PathBuf) {
        locked(&self.configs).insert(config);
    }

    /// Records what the entrance now leads to, if anything.
    pub fn set_open(&self, entrance: &Entrance, grant: Option<Grant>) {
        let mut open = locked(&self.open);
        let before = open.iter().position(|(other, _)| other == entrance);
        if before.map(|index| &open[index].1) == grant.as_ref() {
            return;
        }
        if let Some(grant) = &grant {
            self.choices.forget_mode_unless_for(entrance, grant);
        }
        open.retain(|(other, _)| other != entrance);
        open.extend(grant.map(|grant| (entrance.clone(), grant)));
        if open.is_empty() {
            self.proxy.stop_all();
        }
        self.board.touch();
    }

    pub fn mode_of(&self, entrance: &Entrance, grant: &Grant) -> PermissionMode {
        self.choices.mode(entrance, grant).unwrap_or(grant.mode)
    }

    fn listed(&self) -> Vec<OpenWorkspace> {
        let listed = |(entrance, grant): &(Entrance, Grant)| OpenWorkspace {
            mode: self.mode_of(entrance, grant),
            entrance: entrance.clone(),
            grant: grant.clone(),
        };
        locked(&self.open).iter().map(listed).collect()
    }

    /// Only the socket leads here: no tool does, and a confined command cannot reach the socket.
    pub fn set_mode(&self, seen: &OpenWorkspace, mode: PermissionMode) -> Result<OpenWorkspace> {
        let changed = OpenWorkspace { mode, ..seen.clone() };
        if !self.listed().iter().any(|open| open == seen || *open == changed) {
            return Err(Error::refused(
                "that workspace has closed or changed meanwhile, so its mode was not set. Look at it again.",
            ));
        }
        self.choices.set_mode(&changed)?;
        info!("the operator set the mode of {} to {mode}", seen.grant.project.display());
        self.board.touch();
        Ok(changed)
    }
}

pub fn own_files(worker: &Worker) -> OwnFiles {
    let opened_with = locked(&worker.workspaces.configs).clone();
    OwnFiles::new(&worker.paths, &worker.settings.path(), &worker.program).with_configs(opened_with)
}

/// Returns as soon as the count of changes differs from `seen`.
pub async fn status(worker: &Arc<Worker>, seen: Option<u64>) -> WorkspaceStatus {
    let workspaces = &worker.workspaces;
    if seen.is_none() {
        http::follow_config(worker);
    }
    let changes = workspaces.board.changes_other_than(seen).await;
    let (servers, mut problems) = workspaces.proxy.status(worker);
    let url = workspaces.http.url().unwrap_or_else(|problem| {
        problems.push(problem.message);
        None
    });
    let calls = workspaces.board.calls();
    WorkspaceStatus { changes, url, workspaces: workspaces.listed(), servers, calls, problems }
}
