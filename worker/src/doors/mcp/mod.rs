//! MCP: the rmcp server that each relay's connection gets, and the relay itself.

mod bursts;
mod catalog;
mod chat;
mod compact_list;
pub mod http;
mod identity;
mod info;
mod relay;
mod schema;
mod tools;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use courier_core::model::{Endpoint, Party};
use courier_core::protocol::McpClient;
use courier_core::workspace::Entrance;
use courier_core::{Harness, MessageId, SessionKey};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, DiscoverResult,
    InitializeRequestParams, InitializeResult, ListToolsResult, PaginatedRequestParams,
    ProtocolVersion, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Mutex, MutexGuard, OnceCell};
use tokio_util::task::task_tracker::TaskTrackerToken;

pub use catalog::memory_tools;
pub use relay::{call, relay};

use super::Doors;
use crate::ops::{self, Call, ToolCaller, Who};
use crate::runtime::presence::Present;

/// How long a client's handshake waits for the proxied servers' instructions. A host drops a server that is slow there.
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(2);
/// The `_meta` entries in which the relay and the server talk to each other.
const CALL_NUMBER: &str = "courier/call";
const SECONDS_SPENT: &str = "courier/spent";
const OFFER: &str = "courier/offer";

/// One relay's connection, or one HTTP request.
struct Server {
    doors: Arc<Doors>,
    client: McpClient,
    named_config: Option<PathBuf>,
    /// Set for a chat client: one with a workspace, and any over HTTP.
    entrance: Option<Entrance>,
    endpoint: OnceCell<Endpoint>,
    driven: OnceCell<Option<SessionKey>>,
    /// Set once the host has asked for its tools.
    listed: OnceCell<Present<u32>>,
    /// The sessions that have sent through it.
    senders: std::sync::Mutex<HashSet<Party>>,
    /// For each session, the unfetched mail that has ended a wait and is to end no other.
    reported_mail: std::sync::Mutex<HashMap<Party, MessageId>>,
    /// The obstacles that have ended a compact wait, and are to end no other.
    reported_obstacles: std::sync::Mutex<HashMap<MessageId, String>>,
    /// Calls take effect in the order they came, as scripts that pipe several expect. A call leaves
    /// the line before it waits.
    line: Mutex<()>,
}

/// A tool call as it has come in.
struct Incoming<'a> {
    server: &'a Server,
    name: &'a str,
    arguments: Value,
    meta: &'a Value,
    context: &'a RequestContext<RoleServer>,
    place: Place<'a>,
}

/// While a call keeps its place, the connection's later calls and a clean stop wait for it.
struct Place<'a> {
    in_line: MutexGuard<'a, ()>,
    _busy: TaskTrackerToken,
}

impl Incoming<'_> {
    /// Calls one of Courier's own tools, and not a proxied one.
    async fn call_own_tool(self) -> courier_core::Result<Value> {
        let server = self.server;
        catalog::find(&server.client, || server.may_spawn(), self.name)?.call(self).await
    }
}

/// Serves with no handshake required, so a relay that reconnects has nothing to restore.
pub async fn serve(
    doors: Arc<Doors>,
    client: McpClient,
    named_config: Option<PathBuf>,
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
) {
    let grant = client.workspace.clone();
    let entrance = grant.is_some().then(|| Entrance::Stdio(client.relay.clone()));
    let server = Server::new(doors.clone(), client, named_config, entrance.clone());
    let (reader, writer) = tokio::io::split(stream);
    let connection = AsyncRwTransport::new_server(reader, writer);
    let Some(entrance) = entrance else { return bursts::serve(server, connection).await };
    // A chat client is also told, at any time, when its tools change.
    let service = rmcp::service::serve_directly(server, connection, None);
    doors.workspaces.set_open(&entrance, grant);
    let announcing = chat::announce_tools(&doors.workspaces, service.peer().clone());
    tokio::select! { _ = service.waiting() => {}, () = announcing => {} }
    doors.workspaces.set_open(&entrance, None);
}

impl Server {
    fn new(
        doors: Arc<Doors>,
        mut client: McpClient,
        named_config: Option<PathBuf>,
        entrance: Option<Entrance>,
    ) -> Self {
        // A chat client starts its relay anywhere, and a search goes by the caller's folder.
        if let Some(grant) = &client.workspace {
            client.cwd = grant.project.to_string_lossy().into_owned();
        }
        Self {
            doors,
            client,
            named_config,
            entrance,
            endpoint: OnceCell::new(),
            driven: OnceCell::new(),
            listed: OnceCell::new(),
            senders: Default::default(),
            reported_mail: Default::default(),
            reported_obstacles: Default::default(),
            line: Mutex::new(()),
        }
    }

    fn anonymous_caller(&self) -> ToolCaller {
        ToolCaller::anonymous(self.client.harness, self.client.contract, self.entrance.is_some())
    }

    /// A call of this client's, with nothing known of its session.
    fn anonymous_call(&self) -> Call {
        Call::unrepeated(
            &self.doors.services,
            Who::Tool(self.anonymous_caller()),
            self.named_config.clone(),
        )
    }

    fn may_spawn(&self) -> bool {
        ops::spawn::is_allowed(&self.anonymous_call())
    }

    /// Where the relay runs.
    async fn endpoint(&self) -> courier_core::Result<&Endpoint> {
        let locate =
            async || ops::sessions::locate(&self.anonymous_call(), &self.client.origin).await;
        self.endpoint.get_or_try_init(locate).await
    }

    /// The session of the ACP driver that the relay runs under. A driver has one, from before its first prompt.
    async fn driven_session(&self) -> courier_core::Result<Option<&SessionKey>> {
        let find = async || match self.entrance {
            Some(_) => Ok(None),
            None => {
                ops::sessions::driven_over(
                    &self.anonymous_call(),
                    self.client.harness,
                    &self.client.origin,
                )
                .await
            }
        };
        self.driven.get_or_try_init(find).await.map(Option::as_ref)
    }

    /// Tells the mailbox which contract this host's sessions have. If that fails, their first call does.
    async fn introduce_itself(&self) {
        let harness = self.client.harness;
        if harness != Harness::Shell
            && let Ok(endpoint) = self.endpoint().await
        {
            let _ = ops::sessions::see_server(&self.anonymous_call(), harness, endpoint).await;
        }
    }

    /// What a client is told as it connects.
    async fn instructions(&self) -> String {
        self.introduce_itself().await;
        let mail = info::instructions(&self.client);
        match self.scope() {
            Some(scope) => {
                let context = scope.context(HANDSHAKE_PATIENCE).await;
                format!("{mail}\n\n{}", context.unwrap_or_else(|cause| cause.message))
            }
            None => mail,
        }
    }

    async fn tool_list(&self) -> Value {
        let mut list = catalog::tool_list(&self.client, self.may_spawn());
        if let (Some(scope), Some(tools)) = (self.scope(), list["tools"].as_array_mut()) {
            tools.extend(self.doors.workspaces.proxy.tools(&scope).await);
        }
        list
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
        result.instructions = Some(self.instructions().await);
        Ok(result)
    }

    async fn discover(&self, _: RequestContext<RoleServer>) -> Result<DiscoverResult, ErrorData> {
        let mut info = info::server_info(&self.client);
        info["instructions"] = self.instructions().await.into();
        typed(info::discovery(&info))
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::known_up_to(&ProtocolVersion::V_2026_07_28).into()
    }

    /// Only HTTP clients come here. A relay serves its host's subscriptions itself.
    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        chat::announce_tools_to(&self.doors.workspaces, &subscription).await;
        Ok(())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.introduce_itself().await;
        let _ = self.listed.set(self.doors.worker().relays.enter(&self.client.origin.pid));
        typed(self.tool_list().await)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let in_line = self.line.lock().await;
        let worker = self.doors.worker();
        if worker.stopping.is_cancelled() {
            // The relay repeats the call to the next worker once this one has gone.
            return std::future::pending().await;
        }
        let meta = json!(context.meta);
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let incoming = Incoming {
            server: self,
            name: &request.name,
            arguments: self.client.harness.strip_added_arguments(arguments),
            meta: &meta,
            context: &context,
            place: Place { in_line, _busy: worker.busy.token() },
        };
        let result = match self.entrance {
            // Boxed, so that a plain mailbox call does not carry its state.
            Some(_) => Box::pin(chat::call(incoming)).await,
            None => incoming.call_own_tool().await,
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

fn failure(message: &str) -> Value {
    json!({"content": [{"type": "text", "text": message}], "isError": true})
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value)
        .map_err(|cause| ErrorData::internal_error(cause.to_string(), None))
}
