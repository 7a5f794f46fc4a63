//! Streamable HTTP to a proxied server, on the HTTP client that Courier already has. rmcp's own
//! would bring a second one. No stream stays open between calls.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use courier_core::locked;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use ureq::http::Response;
use ureq::{Agent, Body, RequestBuilder};

use crate::runtime::web;

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const ANSWER_BYTES: u64 = 16 * 1024 * 1024;
/// The caller's own limit comes first. This one frees the thread.
const EXTRA_PATIENCE: Duration = Duration::from_secs(5);

pub struct Remote {
    endpoint: Arc<Endpoint>,
    received: UnboundedReceiver<RxJsonRpcMessage<RoleClient>>,
}

struct Endpoint {
    agent: Agent,
    url: String,
    /// The user's, and those that the handshake adds.
    headers: Mutex<BTreeMap<String, String>>,
    received: UnboundedSender<RxJsonRpcMessage<RoleClient>>,
}

pub fn is_session_lost(cause: &ServiceError) -> bool {
    let ServiceError::TransportSend(cause) = cause else { return false };
    cause.error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == ErrorKind::NotFound)
}

impl Remote {
    pub fn new(url: &str, headers: &BTreeMap<String, String>, patience: Duration) -> Self {
        let (sender, received) = mpsc::unbounded_channel();
        let agent = web::agent(patience + EXTRA_PATIENCE);
        let headers = Mutex::new(headers.clone());
        Self {
            endpoint: Arc::new(Endpoint { agent, url: url.to_owned(), headers, received: sender }),
            received,
        }
    }
}

impl Transport<RoleClient> for Remote {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let endpoint = self.endpoint.clone();
        async move {
            tokio::task::spawn_blocking(move || endpoint.post(&serde_json::to_value(message)?))
                .await?
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        self.received.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        let endpoint = self.endpoint.clone();
        if locked(&endpoint.headers).contains_key(SESSION) {
            tokio::task::spawn_blocking(move || {
                endpoint.with_headers(endpoint.agent.delete(&endpoint.url)).call().is_ok()
            });
        }
        Ok(())
    }
}

impl Endpoint {
    fn with_headers<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        locked(&self.headers)
            .iter()
            .fold(request, |request, (name, value)| request.header(name, value))
    }

    fn post(&self, message: &Value) -> io::Result<()> {
        let request = self
            .with_headers(self.agent.post(&self.url))
            .header("accept", "application/json, text/event-stream");
        let response = request
            .content_type("application/json")
            .send(message.to_string())
            .map_err(io::Error::other)?;
        let status = response.status();
        if !status.is_success() {
            // The specification asks for 404, and many servers answer 400.
            let is_lost =
                matches!(status.as_u16(), 400 | 404) && locked(&self.headers).contains_key(SESSION);
            let kind = if is_lost { ErrorKind::NotFound } else { ErrorKind::Other };
            return Err(io::Error::new(kind, format!("it answered HTTP {status}")));
        }
        if let Some(session) = response.headers().get(SESSION).and_then(|id| id.to_str().ok()) {
            locked(&self.headers).insert(SESSION.into(), session.into());
        }
        let is_request = message.get("id").is_some() && message.get("method").is_some();
        if is_request { self.read_answer(response) } else { Ok(()) }
    }

    fn read_answer(&self, response: Response<Body>) -> io::Result<()> {
        let is_stream = response.body().mime_type() == Some("text/event-stream");
        let body =
            BufReader::new(response.into_body().into_with_config().limit(ANSWER_BYTES).reader());
        let answered = if is_stream {
            self.read_events(body)?
        } else {
            self.pass_on(serde_json::from_reader(body)?)?
        };
        if answered {
            Ok(())
        } else {
            Err(io::Error::other("it closed the request without an answer"))
        }
    }

    fn read_events(&self, stream: impl BufRead) -> io::Result<bool> {
        let mut data = String::new();
        for line in stream.lines().chain([Ok(String::new())]) {
            let line = line?;
            if let Some(part) = line.strip_prefix("data:") {
                data.extend([part, "\n"]);
            } else if line.is_empty()
                && !data.trim().is_empty()
                && self.pass_on(serde_json::from_str(&std::mem::take(&mut data))?)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether the message is the answer, and not a notification on the way to it.
    fn pass_on(&self, message: Value) -> io::Result<bool> {
        if let Some(version) = message["result"]["protocolVersion"].as_str() {
            locked(&self.headers).insert(VERSION.into(), version.into());
        }
        let is_answer = message.get("method").is_none();
        let _ = self.received.send(serde_json::from_value(message)?);
        Ok(is_answer)
    }
}
