//! The user's other MCP servers, offered under prefixed names. Each starts when a client first
//! needs it, and all stop when the last workspace closes.

mod callable;
mod definitions;
mod link;
mod names;
mod remote;
mod server;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use courier_core::workspace::{PermissionMode, ProxiedServer};
use courier_core::{Error, Result, locked, text};
use futures_util::future::join_all;
use serde_json::Value;
use tokio::time::timeout;

use self::definitions::{Definition, Definitions};
use self::server::Server;
use super::choices::Entry;
use super::{Scope, Workspaces};

#[derive(Default)]
pub struct Proxy {
    servers: Mutex<Vec<Arc<Server>>>,
    /// The config file of the client that last used the servers. They are defined beside it.
    config_file: Mutex<Option<PathBuf>>,
}

impl Proxy {
    pub fn is_proxied(name: &str) -> bool {
        names::prefix_in(name).is_some()
    }

    /// The servers of this client's.
    fn servers_for(&self, scope: &Scope) -> Vec<Arc<Server>> {
        *locked(&self.config_file) = Some(scope.config_file.clone());
        self.refresh(&scope.workspaces).0
    }

    /// Follows the file, and also returns its problems. While it is broken, the servers stay as they were.
    fn refresh(&self, workspaces: &Workspaces) -> (Vec<Arc<Server>>, Vec<String>) {
        let mut servers = locked(&self.servers);
        let config_file = locked(&self.config_file).clone();
        let config_file = config_file.unwrap_or_else(|| workspaces.worker().settings.own_file());
        let file = workspaces.own_files(&config_file).servers();
        let choices = &workspaces.choices;
        let found = match Definitions::read(&file) {
            Ok(found) => found,
            Err(problem) => return (servers.clone(), vec![problem]),
        };
        let entries: Vec<_> = found.servers.iter().map(|server| entry(&file, server)).collect();
        choices.forget_switches_unless_for(&file.to_string_lossy(), &entries);
        let mut former = std::mem::take(&mut *servers);
        for (written, entry) in found.servers.into_iter().zip(&entries) {
            let enabled = written.enabled != choices.is_switched(entry);
            let definition = Definition { enabled, ..written };
            let unchanged = former.extract_if(.., |server| server.definition == definition).next();
            servers.push(unchanged.unwrap_or_else(|| Server::new(definition, workspaces)));
        }
        former.iter().for_each(|server| server.retire());
        if !former.is_empty() {
            workspaces.board.touch();
            workspaces.board.tool_changes.send_replace(());
        }
        (servers.clone(), found.problems)
    }

    pub(super) fn status(&self, workspaces: &Workspaces) -> (Vec<ProxiedServer>, Vec<String>) {
        let (servers, problems) = self.refresh(workspaces);
        (servers.iter().map(|server| server.status()).collect(), problems)
    }

    pub async fn tools(&self, scope: &Scope) -> Vec<Value> {
        let servers = self.servers_for(scope);
        join_all(servers.iter().map(Server::listing)).await.concat()
    }

    pub(super) async fn instructions(&self, scope: &Scope, patience: Duration) -> String {
        let servers = self.servers_for(scope);
        let each = servers.iter().map(|server| timeout(patience, server.instructions()));
        join_all(each).await.into_iter().flatten().flatten().collect()
    }

    /// Returns an MCP result.
    pub async fn call(&self, scope: &Scope, name: &str, arguments: Value) -> Result<Value> {
        let servers = self.servers_for(scope);
        let is_its = |server: &&Arc<Server>| {
            names::prefix_in(name) == Some(&names::prefix(&server.definition.name))
        };
        let unknown = || {
            Error::not_found(format!(
                "there is no tool {:?}. mcp_servers lists the proxied ones.",
                text::cut(name, 80)
            ))
        };
        let server = servers.iter().find(is_its).ok_or_else(unknown)?;
        let tool = server.tool_named(name).await?.ok_or_else(unknown)?;
        let hints = &tool["annotations"];
        if hints["readOnlyHint"] != true
            && (hints["readOnlyHint"] == false || hints["destructiveHint"] == true)
        {
            scope.require(
                PermissionMode::WorkspaceWrite,
                "a tool that its server marks as making changes",
            )?;
        }
        server.call(&tool["name"], arguments).await
    }

    pub(super) fn switch(&self, scope: &Scope, name: &str, enabled: bool) -> Result<()> {
        let file = scope.own_files().servers();
        let written = Definitions::read(&file).map_err(Error::invalid)?.servers;
        let server = written.iter().find(|server| server.name == name).ok_or_else(|| {
            let suggestion =
                text::suggestion(name, written.iter().map(|server| server.name.as_str()));
            Error::not_found(format!(
                "no server {:?} is configured.{suggestion} Only the user can add one, to mcp_servers.json.",
                text::cut(name, 80)
            ))
        })?;
        if enabled && !server.enabled {
            scope.require(
                PermissionMode::WorkspaceWrite,
                "starting a server that the user has disabled",
            )?;
        }
        scope.workspaces.choices.set_switched(entry(&file, server), enabled != server.enabled)
    }

    pub(super) fn stop_all(&self) {
        locked(&self.servers).drain(..).for_each(|server| server.retire());
    }
}

fn entry(file: &Path, Definition { name, digest, .. }: &Definition) -> Entry {
    Entry { file: file.to_string_lossy().into_owned(), name: name.clone(), digest: digest.clone() }
}
