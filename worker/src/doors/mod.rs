//! The ways into the worker. A door parses a request, identifies its caller, calls a verb of `ops`
//! and renders the reply.

pub mod link;
pub mod mcp;
mod requests;
pub mod socket;

use std::path::PathBuf;
use std::sync::Arc;

use courier_core::Result;
use courier_core::workspace::WorkspaceStatus;

use self::mcp::http;
use crate::ops::Services;
use crate::runtime::Worker;
use crate::workspace::Workspaces;

/// What lies behind the doors.
pub struct Doors {
    services: Arc<Services>,
    workspaces: Arc<Workspaces>,
    http: http::Listening,
}

impl Doors {
    pub fn new(services: Arc<Services>) -> Arc<Self> {
        let workspaces = Workspaces::new(services.clone(), mcp::memory_tools);
        Arc::new(Self { services, workspaces, http: http::Listening::default() })
    }

    /// Opens HTTP if the config file asks for it, and takes over a former worker's delegates.
    pub fn open(self: &Arc<Self>) {
        http::follow_config(self);
        self.workspaces.adopt_delegates();
    }

    /// Opens, moves and closes HTTP as the config file changes. It never completes.
    pub async fn follow_config(self: &Arc<Self>) {
        loop {
            self.worker().settings.reloaded().await;
            http::follow_config(self);
        }
    }

    fn worker(&self) -> &Arc<Worker> {
        &self.services.worker
    }

    /// Opens the project to HTTP clients, or with none closes the one that is open.
    fn set_http_project(self: &Arc<Self>, project: Option<PathBuf>) -> Result<()> {
        self.workspaces.set_http_project(&self.worker().settings.own()?.workspace, project)?;
        http::follow_config(self);
        self.http.url().map(drop)
    }

    /// Returns as soon as the count of the workspaces' changes differs from `seen`.
    async fn workspace_status(self: &Arc<Self>, seen: Option<u64>) -> WorkspaceStatus {
        if seen.is_none() {
            http::follow_config(self);
        }
        let mut status = self.workspaces.status(seen).await;
        match self.http.url() {
            Ok(url) => status.url = url,
            Err(problem) => {
                status.http_problem = Some(problem.message.clone());
                status.problems.push(problem.message);
            }
        }
        status
    }
}
