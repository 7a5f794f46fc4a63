//! A project's files, shell, rules and other MCP servers, for clients that have none of their own.
//!
//! Nothing here runs, reads or listens until a client or the config file asks for a workspace.

mod board;
mod choices;
mod context;
mod edits;
mod patch;
mod project;
mod proxy;
mod rules;
mod scope;
mod skills;
pub mod tools;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use courier_core::config::WorkspaceSettings;
use courier_core::workspace::{Entrance, Grant, OpenWorkspace, PermissionMode, WorkspaceStatus};
use courier_core::{Error, Result, locked};
use tracing::info;

pub use board::Board;
pub use context::Context;
pub use proxy::Proxy;
pub use scope::Scope;
pub use skills::Skills;

use self::choices::{Choices, HttpChoice};
use crate::ops::Services;
use crate::programs::OwnFiles;
use crate::runtime::Worker;

/// What all workspaces share.
pub struct Workspaces {
    pub board: Arc<Board>,
    pub proxy: Proxy,
    choices: Choices,
    open: Mutex<Vec<(Entrance, Grant)>>,
    services: Arc<Services>,
    /// Names the memory tools, which a delegate must not have.
    memory_tools: fn() -> Vec<&'static str>,
}

/// What HTTP clients get.
pub struct HttpOffer {
    pub is_on: bool,
    /// With `None` they get the mailbox tools alone.
    pub grant: Option<Grant>,
}

impl Workspaces {
    pub fn new(services: Arc<Services>, memory_tools: fn() -> Vec<&'static str>) -> Arc<Self> {
        Arc::new(Self {
            board: Arc::default(),
            proxy: Proxy::default(),
            choices: Choices::new(services.worker.paths.workspace_choices()),
            open: Mutex::default(),
            services,
            memory_tools,
        })
    }

    fn worker(&self) -> &Worker {
        &self.services.worker
    }

    fn own_files(&self, config_file: &Path) -> OwnFiles {
        OwnFiles::in_worker(self.worker(), config_file)
    }

    /// Returns as soon as the count of changes differs from `seen`. The HTTP door adds its `url`.
    pub async fn status(&self, seen: Option<u64>) -> WorkspaceStatus {
        let changes = self.board.changes_other_than(seen).await;
        let (servers, problems) = self.proxy.status(self);
        let calls = self.board.calls();
        WorkspaceStatus {
            changes,
            url: None,
            http_problem: None,
            workspaces: self.listed(),
            servers,
            calls,
            problems,
        }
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

    /// What the config file says, unless the operator has opened or closed a project since.
    pub fn over_http(&self, settings: &WorkspaceSettings) -> Result<HttpOffer> {
        let grant = match self.choices.http(&settings.http_digest()) {
            Some(choice) => choice.grant,
            None if settings.http => settings.grant()?,
            None => None,
        };
        Ok(HttpOffer { is_on: settings.http || grant.is_some(), grant })
    }

    /// Only the socket leads here, as to `set_mode`.
    pub fn set_http_project(
        &self,
        settings: &WorkspaceSettings,
        project: Option<PathBuf>,
    ) -> Result<()> {
        let grant = project.map(|it| Grant::new(&it, PermissionMode::ReadOnly)).transpose()?;
        info!(project = ?grant.as_ref().map(|it| &it.project), "the operator set the project over HTTP");
        self.choices.set_http(HttpChoice { settings: settings.http_digest(), grant })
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
