//! The table of tools: their names, roles and hints. A tool's description and arguments come from
//! its struct.

use std::sync::OnceLock;

use courier_core::model::Contract;
use courier_core::protocol::McpClient;
use courier_core::protocol::Role::{self, Both, Controller, Receiver};
use courier_core::wake::{ACKNOWLEDGE_TOOL, RECEIVE_TOOL, RESULT_TOOL};
use courier_core::{Error, Harness, Result, text};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use self::Effect::{Adds, Reads, Records, Replaces, Runs, Searches, Wakes};
use super::schema::Schema;
use super::tools::{self, memory, plans, reading, receiving, sending, sessions, staffing, waiting};
use super::{Incoming, chat, compact_list};
use crate::workspace::tools as workspace;

/// The tools that carry mail, which every client has.
#[rustfmt::skip]
static MAILBOX: [Entry; 16] = [
    tool::<sessions::ListSessions>("courier_list_sessions", Both, Reads).formerly("bridge_peers"),
    tool::<reading::MessageStatus>("courier_get_message_status", Both, Reads).formerly("bridge_status"),
    tool::<waiting::WaitForReceipt>("courier_wait_for_receipt", Both, Reads).formerly("bridge_wait"),
    tool::<reading::AgentStatus>("courier_get_agent_status", Controller, Reads).formerly("bridge_agent_status"),
    tool::<sending::BindTarget>("courier_bind_target", Controller, Replaces).formerly("bridge_bind"),
    tool::<sending::SendMessage>("courier_send_message", Controller, Wakes).formerly("bridge_send"),
    tool::<sending::DispatchMessage>("courier_dispatch_message", Controller, Wakes).formerly("bridge_dispatch"),
    tool::<receiving::ReceiveMessages>(RECEIVE_TOOL, Receiver, Adds).formerly("bridge_inbox"),
    tool::<receiving::Acknowledge>(ACKNOWLEDGE_TOOL, Receiver, Records).formerly("bridge_ack"),
    tool::<receiving::ReturnResult>(RESULT_TOOL, Receiver, Records).formerly("bridge_reply"),
    tool::<reading::ListMessages>("courier_list_messages", Both, Reads),
    tool::<receiving::ReportProgress>("courier_report_progress", Receiver, Adds),
    tool::<sending::CancelMessage>("courier_cancel_message", Controller, Replaces),
    tool::<sending::ResendMessage>("courier_resend_message", Controller, Replaces),
    tool::<reading::Search>("courier_search", Both, Reads),
    tool::<plans::StartPlan>("courier_start_plan", Controller, Wakes),
];

/// For a client with a workspace.
static WORKSPACE: [Entry; 11] = [
    workspace_tool::<workspace::GetContext>("get_context", Reads),
    workspace_tool::<workspace::GetSkill>("get_skill", Reads),
    workspace_tool::<workspace::ListDir>("list_dir", Reads),
    workspace_tool::<workspace::ReadFile>("read_file", Reads),
    workspace_tool::<workspace::ViewImage>("view_image", Reads),
    workspace_tool::<workspace::WriteFile>("write_file", Replaces),
    workspace_tool::<workspace::ApplyPatch>("apply_patch", Replaces),
    workspace_tool::<workspace::Shell>("shell", Runs),
    workspace_tool::<workspace::WebSearch>("web_search", Searches),
    workspace_tool::<workspace::Codex>("codex", Runs),
    workspace_tool::<workspace::McpServers>("mcp_servers", Records),
];

/// For a client with a seat in the memory outbox.
static MEMORY: [Entry; 5] = [
    tool::<memory::Remember>("courier_memory_remember", Both, Wakes),
    tool::<memory::Search>("courier_memory_search", Both, Reads),
    tool::<memory::Recent>("courier_memory_recent", Both, Reads),
    tool::<memory::Get>("courier_memory_get", Both, Reads),
    tool::<memory::Status>("courier_memory_status", Both, Reads),
];

/// Under `[policy] allow_spawn`.
static STAFFING: [Entry; 2] = [
    tool::<staffing::SpawnAgent>("courier_spawn_agent", Controller, Wakes),
    tool::<staffing::StopAgent>("courier_stop_agent", Controller, Replaces),
];

/// What a tool does to the world, from which its hints for the host follow.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// It adds something, and does so again if it is called again.
    Adds,
    /// It adds something, and a repeat changes nothing.
    Records,
    Replaces,
    /// It reaches something outside the mailbox, such as another session.
    Wakes,
    Runs,
    Searches,
}

/// Parses a call's arguments and runs its tool, which gives an MCP result.
type Handler = for<'a> fn(Incoming<'a>) -> BoxFuture<'a, Result<Value>>;

pub struct Entry {
    name: &'static str,
    /// harness-courier's name for it.
    legacy_name: Option<&'static str>,
    role: Role,
    effect: Effect,
    handler: Handler,
    derive_schema: fn() -> Schema,
    /// Derived at its first use, so that neither a start nor an unused tool pays for it.
    schema: OnceLock<Schema>,
}

const fn tool<T: tools::Tool>(name: &'static str, role: Role, effect: Effect) -> Entry {
    Entry::new(name, role, effect, tools::call::<T>, Schema::of::<T>)
}

const fn workspace_tool<T: workspace::Tool>(name: &'static str, effect: Effect) -> Entry {
    Entry::new(name, Both, effect, chat::call_in_workspace::<T>, Schema::of::<T>)
}

impl Entry {
    const fn new(
        name: &'static str,
        role: Role,
        effect: Effect,
        handler: Handler,
        derive_schema: fn() -> Schema,
    ) -> Self {
        Self {
            name,
            legacy_name: None,
            role,
            effect,
            handler,
            derive_schema,
            schema: OnceLock::new(),
        }
    }

    const fn formerly(mut self, legacy_name: &'static str) -> Self {
        self.legacy_name = Some(legacy_name);
        self
    }

    pub async fn call(&self, incoming: Incoming<'_>) -> Result<Value> {
        self.schema().check(&incoming.arguments, incoming.server.client.contract)?;
        (self.handler)(incoming).await
    }

    fn schema(&self) -> &Schema {
        self.schema.get_or_init(self.derive_schema)
    }

    /// A compact controller fetches too, since that is how its results reach it on Codex.
    fn serves(&self, client: &McpClient) -> bool {
        let brings_results = client.contract == Contract::Compact && self.name == RECEIVE_TOOL;
        client.role == Both || self.role == Both || self.role == client.role || brings_results
    }

    /// Each with the value that MCP assumes if it is absent.
    fn hints(&self) -> [(&'static str, bool, bool); 4] {
        [
            ("readOnlyHint", matches!(self.effect, Reads | Searches), false),
            ("destructiveHint", matches!(self.effect, Replaces | Runs), true),
            ("idempotentHint", matches!(self.effect, Reads | Records), false),
            ("openWorldHint", matches!(self.effect, Wakes | Runs | Searches), true),
        ]
    }

    fn listing(&self, name: &str) -> Value {
        json!({
            "name": name,
            "description": self.schema().description,
            "inputSchema": self.schema().to_json(),
            "annotations": Value::from_iter(self.hints().map(|(hint, value, _)| (hint, value))),
        })
    }

    /// `None` for a rare tool. One that the user has turned on, such as the memory's, is listed in full.
    fn compact_listing(&self, name: &str, harness: Harness) -> Option<Value> {
        if MAILBOX.iter().all(|entry| entry.name != self.name) {
            return Some(self.listing(name));
        }
        // Only the users of harness-courier's three harnesses know the tools by their old names.
        let is_known_by_name = name == self.name || harness.facts().role != Both;
        let listed = compact_list::find(self.name).filter(|_| is_known_by_name)?;
        // No host vouches for a script or a chat client.
        let own_id =
            (harness == Harness::Shell).then_some(("caller_session_id", "Your session id"));
        let arguments: Vec<_> = listed.arguments.iter().copied().chain(own_id).collect();
        // MCP gives the second and the third no meaning for a tool that only reads.
        let hints = self.hints().into_iter().filter(|&(hint, value, assumed)| {
            value != assumed
                && (self.effect != Reads || matches!(hint, "readOnlyHint" | "openWorldHint"))
        });
        Some(json!({
            "name": name,
            "description": listed.description,
            "inputSchema": self.schema().to_compact_json(&arguments),
            "annotations": Value::from_iter(hints.map(|(hint, value, _)| (hint, value))),
        }))
    }
}

/// Every name, whatever the role: the canonical ones, then the legacy ones.
fn names(
    client: &McpClient,
    may_spawn: bool,
) -> impl Iterator<Item = (&'static str, &'static Entry)> + Clone {
    let legacy = MAILBOX
        .iter()
        .filter(|_| client.legacy_names)
        .filter_map(|entry| Some((entry.legacy_name?, entry)));
    let staffing = STAFFING.iter().filter(move |_| may_spawn);
    let workspace = WORKSPACE.iter().filter(|_| client.workspace.is_some());
    let memory = MEMORY.iter().filter(|_| client.seat.is_some());
    let entries = MAILBOX.iter().chain(workspace).chain(memory).chain(staffing);
    entries.map(|entry| (entry.name, entry)).chain(legacy)
}

pub fn memory_tools() -> Vec<&'static str> {
    MEMORY.iter().map(|entry| entry.name).collect()
}

/// The policy is asked only for a tool that depends on it.
pub fn find(client: &McpClient, policy: impl Fn() -> bool, name: &str) -> Result<&'static Entry> {
    let may_spawn = STAFFING.iter().any(|entry| entry.name == name) && policy();
    match names(client, may_spawn).find(|(known, _)| *known == name) {
        Some((_, entry)) if entry.serves(client) => Ok(entry),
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
    let served = names(client, may_spawn).filter(|(_, entry)| entry.serves(client));
    let listings = served.filter_map(|(name, entry)| match client.contract {
        Contract::Full => Some(entry.listing(name)),
        Contract::Compact => entry.compact_listing(name, client.harness),
    });
    json!({"tools": listings.collect::<Vec<_>>()})
}
