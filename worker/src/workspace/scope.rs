//! One call's view of its workspace.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use courier_core::config::Config;
use courier_core::workspace::{Entrance, Grant, PermissionMode};
use courier_core::{Error, Result};

use super::{Context, Workspaces};
use crate::programs::OwnFiles;
use crate::runtime::{Worker, blocking};

pub struct Scope {
    pub workspaces: Arc<Workspaces>,
    /// Its mode is the one that was in force when the call began.
    pub grant: Grant,
    /// The client's config file, beside which its rules, skills and servers lie.
    pub(super) config_file: PathBuf,
}

impl Scope {
    pub fn new(
        workspaces: &Arc<Workspaces>,
        entrance: &Entrance,
        grant: &Grant,
        named_config: Option<PathBuf>,
    ) -> Self {
        Self {
            workspaces: workspaces.clone(),
            grant: Grant {
                mode: workspaces.mode_of(entrance, grant),
                project: grant.project.clone(),
            },
            config_file: workspaces.worker().settings.file_of_client(named_config.as_deref()),
        }
    }

    pub(super) fn worker(&self) -> &Worker {
        self.workspaces.worker()
    }

    pub(super) fn config(&self) -> Result<Arc<Config>> {
        self.worker().settings.of_client(Some(&self.config_file))
    }

    pub(super) fn own_files(&self) -> OwnFiles {
        self.workspaces.own_files(&self.config_file)
    }

    pub(super) fn require(&self, least: PermissionMode, what: &str) -> Result<()> {
        let mode = self.grant.mode;
        if mode >= least {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{what} needs the {least} mode, and this workspace is {mode}. Only the user can change that: \
             in Courier's console, with --mode, or under [workspace] in the config file."
        )))
    }

    /// What a client is told of the project, the mode, the rules, the skills and the proxied servers.
    /// A server that takes longer than `patience` to start is left out.
    pub async fn context(&self, patience: Duration) -> Result<String> {
        let grant = self.grant.clone();
        let own = self.own_files();
        let own_text = blocking(move || Context::read(&grant, &own).text).await?;
        Ok(own_text + &self.workspaces.proxy.instructions(self, patience).await)
    }
}
