//! MCP: the rmcp server that each relay's connection gets, and the relay itself.

mod agent;
mod arguments;
mod budget;
mod catalog;
mod fetch;
mod identity;
mod relay;
mod tools;
mod wait;

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use courier_core::model::Endpoint;
use courier_core::protocol::McpClient;
use courier_core::{Harness, SessionKey};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Mutex, OnceCell};

pub use catalog::default_role;
pub use relay::{call, relay};

use crate::sessions;
use crate::worker::Worker;

/// The `_meta` entries in which the relay and the server talk to each other.
const CALL_NUMBER: &str = "courier/call";
const SECONDS_SPENT: &str = "courier/spent";
const OFFER: &str = "courier/offer";

/// One relay's connection.
struct Server {
    worker: Arc<Worker>,
    client: McpClient,
    config: Option<PathBuf>,
    endpoint: OnceCell<Endpoint>,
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
    let server = Server {
        worker,
        client,
        config,
        endpoint: OnceCell::new(),
        senders: Default::default(),
        turn: Mutex::new(()),
    };
    let _ = rmcp::service::serve_directly(server, tokio::io::split(stream), None).waiting().await;
}

impl Server {
    /// Where the relay runs.
    async fn endpoint(&self) -> courier_core::Result<&Endpoint> {
        self.endpoint.get_or_try_init(|| sessions::endpoint_of(&self.client.origin)).await
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        typed(catalog::server_info(&self.client)).unwrap_or_default()
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::known_up_to(&ProtocolVersion::V_2025_11_25).into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        typed(catalog::tool_list(&self.client))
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
        let answer = tools::call(self, &request.name, arguments, &meta, turn, &context.ct).await;
        let is_repeat = meta[SECONDS_SPENT].as_f64().is_some_and(|spent| spent > 0.0);
        let answer = answer.map_err(|error| if is_repeat { error.of_repeat() } else { error });
        let result = answer.map_or_else(
            |error| failure(&error.message),
            |answer| success(self.client.harness, answer),
        );
        typed::<CallToolResult>(result).map(Into::into)
    }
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
