//! The tools: their names, roles, hints and arguments. Schemas and argument checks both come from here.

mod mailbox;
mod memory;
mod staffing;
mod workspace;

use courier_core::protocol::{McpClient, Role};
use courier_core::{Error, Harness, Result, text};
use serde_json::{Value, json};

use super::arguments::{Kind, Parameter, schema};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    ListSessions,
    MessageStatus,
    Wait,
    AgentStatus,
    Bind,
    Send,
    Dispatch,
    Receive,
    Acknowledge,
    ReturnResult,
    ListMessages,
    ReportProgress,
    Cancel,
    Resend,
    Workspace(crate::workspace::Tool),
    SpawnAgent,
    StopAgent,
    Search,
    Memory(MemoryTool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryTool {
    Remember,
    Search,
    Recent,
    Get,
    Status,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    Adds,
    Records,
    Replaces,
    Wakes,
    Runs,
    Searches,
}

pub struct Entry {
    pub tool: Tool,
    name: &'static str,
    legacy_name: Option<&'static str>,
    role: Role,
    effect: Effect,
    description: &'static str,
    pub parameters: &'static [Parameter],
}

const ALIAS: Parameter = Parameter::required("alias", Kind::Text, "");
const CALLER: Parameter =
    Parameter::optional("caller_session_id", Kind::Text, "Your session id, if you were told it");

/// harness-courier's roles for its three harnesses.
pub fn default_role(harness: Harness) -> Role {
    match harness {
        Harness::Codex => Role::Controller,
        Harness::Kimi | Harness::Zcode => Role::Receiver,
        _ => Role::Both,
    }
}

impl Entry {
    fn serves(&self, role: Role) -> bool {
        role == Role::Both || self.role == Role::Both || self.role == role
    }

    fn listing(&self, name: &str) -> Value {
        json!({
            "name": name,
            "description": self.description,
            "inputSchema": schema(self.parameters),
            "annotations": {
                "readOnlyHint": matches!(self.effect, Effect::Reads | Effect::Searches),
                "destructiveHint": matches!(self.effect, Effect::Replaces | Effect::Runs),
                "idempotentHint": matches!(self.effect, Effect::Reads | Effect::Records),
                "openWorldHint": matches!(self.effect, Effect::Wakes | Effect::Runs | Effect::Searches),
            },
        })
    }
}

/// Every name, whatever the role: the canonical ones, then the legacy ones.
fn names(
    client: &McpClient,
    may_spawn: bool,
) -> impl Iterator<Item = (&'static str, &'static Entry)> + Clone {
    let legacy = mailbox::ENTRIES
        .iter()
        .filter(|_| client.legacy_names)
        .filter_map(|entry| Some((entry.legacy_name?, entry)));
    let staffing = staffing::ENTRIES.iter().filter(move |_| may_spawn);
    let workspace = workspace::ENTRIES.iter().filter(|_| client.workspace.is_some());
    let memory = memory::ENTRIES.iter().filter(|_| client.seat.is_some());
    mailbox::ENTRIES
        .iter()
        .chain(workspace)
        .chain(memory)
        .chain(staffing)
        .map(|entry| (entry.name, entry))
        .chain(legacy)
}

pub fn memory_tools() -> Vec<&'static str> {
    memory::ENTRIES.iter().map(|entry| entry.name).collect()
}

/// The policy is asked only for a tool that depends on it.
pub fn find(client: &McpClient, policy: impl Fn() -> bool, name: &str) -> Result<&'static Entry> {
    let may_spawn = staffing::ENTRIES.iter().any(|entry| entry.name == name) && policy();
    match names(client, may_spawn).find(|(known, _)| *known == name) {
        Some((_, entry)) if entry.serves(client.role) => Ok(entry),
        Some(_) => Err(Error::refused(format!(
            "{name} is not a tool of the {} role. Start the server with --role both.",
            client.role
        ))),
        None => {
            let suggestion =
                text::suggestion(name, names(client, may_spawn).map(|(known, _)| known));
            Err(Error::not_found(format!(
                "there is no tool {:?}.{suggestion} tools/list shows them.",
                text::cut(name, 80)
            )))
        }
    }
}

pub fn tool_list(client: &McpClient, may_spawn: bool) -> Value {
    let served = names(client, may_spawn).filter(|(_, entry)| entry.serves(client.role));
    json!({"tools": served.map(|(name, entry)| entry.listing(name)).collect::<Vec<_>>()})
}
