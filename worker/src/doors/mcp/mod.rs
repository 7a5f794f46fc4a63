//! MCP: the rmcp server that each relay's connection gets, and the relay itself.

mod agent;
mod arguments;
mod budget;
mod catalog;
mod chat;
mod fetch;
pub mod http;
mod identity;
mod info;
mod relay;
mod tools;
mod wait;

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use courier_core::model::Endpoint;
use courier_core::protocol::McpClient;
use courier_core::workspace::Entrance;
use courier_core::{Harness, SessionKey};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, InitializeRequestParams,
    InitializeResult, ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Mutex, OnceCell};

pub use arguments::Arguments;
pub use catalog::{default_role, memory_tools};
pub use relay::{call, relay};

use crate::routes::liveness;
use crate::runtime::Worker;
use crate::runtime::presence::Present;

/// The `_meta` entries in which the relay and the server talk to each other.
const CALL_NUMBER: &str = "courier/call";
const SECONDS_SPENT: &str = "courier/spent";
const OFFER: &str = "courier/offer";

/// One relay's connection, or one HTTP request.
struct Server {
    worker: Arc<Worker>,
    client: McpClient,
    config: Option<PathBuf>,
    /// Set for a chat client: one with a workspace, and any over HTTP.
    entrance: Option<Entrance>,
    endpoint: OnceCell<Endpoint>,
    /// Set once the host has asked for its tools.
    listed: OnceCell<Present<u32>>,
    /// The sessions that have sent through it.
    senders: std::sync::Mutex<HashSet<SessionKey>>,
    /// Calls take effect in the order they came, as scripts that pipe several expect. A call gives
    /// up its turn before it waits.
    turn: Mutex<()>,
}

/// Serves with no handshake required, so a relay that reconnects has nothing to restore.
pub async fn serve(
    worker: Arc<Worker>,
    client: McpClient,
    config: Option<PathBuf>,
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
) {
    let grant = client.workspace.clone();
    let entrance = grant.is_some().then(|| Entrance::Stdio(client.relay.clone()));
    if entrance.is_some() {
        worker.workspaces.protect(config.clone().unwrap_or_else(|| worker.settings.path()));
    }
    let server = Server::new(worker.clone(), client, config, entrance.clone());
    let service = rmcp::service::serve_directly(server, tokio::io::split(stream), None);
    let Some(entrance) = entrance else { return drop(service.waiting().await) };
    worker.workspaces.set_open(&entrance, grant);
    let announcing = chat::announce_tools(&worker, service.peer().clone());
    tokio::select! { _ = service.waiting() => {}, () = announcing => {} }
    worker.workspaces.set_open(&entrance, None);
}

impl Server {
    fn new(
        worker: Arc<Worker>,
        mut client: McpClient,
        config: Option<PathBuf>,
        entrance: Option<Entrance>,
    ) -> Self {
        // A chat client starts its relay anywhere, and a search goes by the caller's folder.
        if let Some(grant) = &client.workspace {
            client.cwd = grant.project.to_string_lossy().into_owned();
        }
        Self {
            worker,
            client,
            config,
            entrance,
            endpoint: OnceCell::new(),
            listed: OnceCell::new(),
            senders: Default::default(),
            turn: Mutex::new(()),
        }
    }

    /// Never for a chat client: an agent that it started would be outside its workspace's limits.
    fn may_spawn(&self) -> bool {
        self.config.iter().for_each(|config| self.worker.settings.follow(config));
        self.entrance.is_none()
            && self.worker.settings.current().is_ok_and(|config| config.policy.allow_spawn)
    }

    /// Where the relay runs.
    async fn endpoint(&self) -> courier_core::Result<&Endpoint> {
        self.endpoint.get_or_try_init(|| liveness::endpoint_of(&self.client.origin)).await
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        typed(info::server_info(&self.client)).unwrap_or_default()
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let mut result = self.negotiate_initialize(&request)?;
        context.peer.set_peer_info(request);
        if let Some(scope) = self.scope() {
            let layers = scope.context().await.unwrap_or_else(|cause| cause.message);
            result.instructions = result.instructions.map(|mail| format!("{mail}\n\n{layers}"));
        }
        Ok(result)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::known_up_to(&ProtocolVersion::V_2025_11_25).into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let _ = self.listed.set(self.worker.relays.enter(&self.client.origin.pid));
        typed(self.tool_list().await)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let turn = self.turn.lock().await;
        if self.worker.stopping.is_cancelled() {
            // The relay repeats the call to the next worker once this one has gone.
            return std::future::pending().await;
        }
        self.config.iter().for_each(|config| self.worker.settings.follow(config));
        let turn = tools::Turn { _order: turn, _busy: self.worker.busy.token() };
        let (arguments, meta) =
            (Value::Object(request.arguments.unwrap_or_default()), json!(context.meta));
        let arguments = self.client.harness.strip_added_arguments(arguments);
        let name = &request.name;
        let result = if self.entrance.is_some() {
            let request = chat::Request { name, arguments, meta: &meta, context: &context };
            // Boxed, so that a plain mailbox call does not carry its state.
            Box::pin(self.call_from_chat(request, turn)).await
        } else {
            let answer = tools::call(self, name, arguments, &meta, turn, &context.ct).await;
            answer.map(|answer| success(self.client.harness, answer))
        };
        let result =
            result.map_err(|error| if is_repeat(&meta) { error.of_repeat() } else { error });
        typed::<CallToolResult>(result.unwrap_or_else(|error| failure(&error.message)))
            .map(Into::into)
    }
}

/// Whether the relay has sent this call before, to a worker that died.
fn is_repeat(meta: &Value) -> bool {
    meta[SECONDS_SPENT].as_f64().is_some_and(|spent| spent > 0.0)
}

/// Gemini CLI makes a result's JSON text its `structuredContent` where there is none, and then fails
/// the call if that is a list.
fn success(harness: Harness, answer: tools::Answer) -> Value {
    let list =
        (harness == Harness::Gemini && answer.value.is_array()).then(|| answer.value.clone());
    let mut result = answer.into_result();
    if let Some(list) = list {
        result["structuredContent"] = json!({"items": list});
    }
    result
}

fn failure(message: &str) -> Value {
    json!({"content": [{"type": "text", "text": message}], "isError": true})
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value)
        .map_err(|cause| ErrorData::internal_error(cause.to_string(), None))
}
