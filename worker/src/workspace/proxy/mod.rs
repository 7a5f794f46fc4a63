//! The user's other MCP servers, offered under prefixed names. Each starts when a client first
//! needs it, and all stop when the last workspace closes.

mod definitions;
mod link;
mod names;
mod remote;
mod server;

use std::path::Path;
use std::sync::{Arc, Mutex};

use courier_core::workspace::{PermissionMode, ProxiedServer};
use courier_core::{Error, Result, locked, text};
use futures_util::future::join_all;
use serde_json::Value;

use self::definitions::{Definition, Definitions};
use self::server::Server;
use super::choices::Entry;
use super::{Scope, own_files};
use crate::runtime::Worker;

#[derive(Default)]
pub struct Proxy {
    servers: Mutex<Vec<Arc<Server>>>,
}

impl Proxy {
    pub fn is_proxied(name: &str) -> bool {
        names::prefix_in(name).is_some()
    }

    /// Follows the file. While that is broken, the servers stay as they were.
    fn refresh(&self, worker: &Worker) -> (Vec<Arc<Server>>, Vec<String>) {
        let mut servers = locked(&self.servers);
        let (file, choices) = (own_files(worker).servers(), &worker.workspaces.choices);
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
            servers.push(unchanged.unwrap_or_else(|| Server::new(definition, worker)));
        }
        former.iter().for_each(|server| server.retire());
        if !former.is_empty() {
            worker.workspaces.board.touch();
            worker.workspaces.board.tool_changes.send_replace(());
        }
        (servers.clone(), found.problems)
    }

    pub(super) fn status(&self, worker: &Worker) -> (Vec<ProxiedServer>, Vec<String>) {
        let (servers, problems) = self.refresh(worker);
        (servers.iter().map(|server| server.status()).collect(), problems)
    }

    pub async fn tools(&self, worker: &Worker) -> Vec<Value> {
        let (servers, _) = self.refresh(worker);
        join_all(servers.iter().map(Server::listing)).await.concat()
    }

    /// Returns an MCP result.
    pub async fn call(&self, scope: &Scope, name: &str, arguments: Value) -> Result<Value> {
        let (servers, _) = self.refresh(&scope.worker);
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
        let file = own_files(&scope.worker).servers();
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
        scope
            .worker
            .workspaces
            .choices
            .set_switched(entry(&file, server), enabled != server.enabled)
    }

    pub(super) fn stop_all(&self) {
        locked(&self.servers).drain(..).for_each(|server| server.retire());
    }
}

fn entry(file: &Path, Definition { name, digest, .. }: &Definition) -> Entry {
    Entry { file: file.to_string_lossy().into_owned(), name: name.clone(), digest: digest.clone() }
}
