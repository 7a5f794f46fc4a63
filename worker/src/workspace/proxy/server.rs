//! One proxied server: starting it, calling it, and replacing it once it has crashed or hung.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use courier_core::workspace::{ProxiedServer, ServerState};
use courier_core::{Error, ErrorCode, Result, limits, locked, text};
use rmcp::model::{
    ClientConfig, ClientRequest, Implementation, ProtocolVersion, SubscriptionFilter, Tool,
};
use rmcp::service::NotificationContext;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::definitions::Definition;
use super::link::Link;
use super::names;
use crate::workspace::{Board, Workspaces};

/// How long a list of tools waits for a server to start. A slower one's tools are announced later.
const LISTING_PATIENCE: Duration = Duration::from_secs(10);
/// A start may include a download, so a short limit on calls does not shorten it.
const SHORTEST_START_PATIENCE: Duration = Duration::from_secs(30);
/// Instructions are in every request to the model.
const INSTRUCTION_CHARS: usize = 4_000;
const PING_PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Server {
    pub definition: Definition,
    courier: PathBuf,
    board: Arc<Board>,
    retired: CancellationToken,
    /// Locked for the whole of a start, so that there is one at a time.
    starting: tokio::sync::Mutex<()>,
    facts: Mutex<Facts>,
}

#[derive(Default)]
struct Facts {
    life: Life,
    /// Kept through a crash, so that a call can still name one and restart the server.
    tools: Vec<Value>,
    starts: u32,
    failed_starts: u32,
    last_failure: Option<String>,
}

#[derive(Default)]
enum Life {
    #[default]
    Idle,
    Starting {
        since: Instant,
    },
    Running(Link),
    Failed {
        retry_at: Instant,
    },
}

impl Server {
    pub fn new(definition: Definition, workspaces: &Workspaces) -> Arc<Self> {
        Arc::new(Self {
            definition,
            courier: workspaces.worker().program.clone(),
            board: workspaces.board.clone(),
            retired: CancellationToken::new(),
            starting: tokio::sync::Mutex::default(),
            facts: Mutex::default(),
        })
    }

    pub fn retire(&self) {
        self.retired.cancel();
    }

    pub fn status(&self) -> ProxiedServer {
        let facts = locked(&self.facts);
        let state = match facts.life {
            _ if !self.definition.enabled => ServerState::Disabled,
            Life::Idle => ServerState::Idle,
            Life::Starting { .. } => ServerState::Starting,
            Life::Running(_) => ServerState::Running,
            Life::Failed { .. } => ServerState::Failed,
        };
        ProxiedServer {
            name: self.definition.name.clone(),
            state,
            tools: facts.tools.len(),
            restarts: facts.starts.saturating_sub(1),
            last_failure: facts.last_failure.clone(),
        }
    }

    /// Its tools under their prefixed names. One that has failed before is not waited for.
    pub async fn listing(self: &Arc<Self>) -> Vec<Value> {
        let deadline = match &*locked(&self.facts) {
            Facts { failed_starts: 1.., .. } => Instant::now(),
            Facts { life: Life::Starting { since }, .. } => *since + LISTING_PATIENCE,
            _ => Instant::now() + LISTING_PATIENCE,
        };
        let _ = timeout_at(deadline, self.link()).await;
        let renamed = |tool: &Value| {
            let mut tool = tool.clone();
            tool["name"] = self.name_of(&tool).into();
            tool
        };
        locked(&self.facts).tools.iter().map(renamed).collect()
    }

    /// What the server says of how to use it, as a section of a client's instructions.
    pub async fn instructions(self: &Arc<Self>) -> Option<String> {
        self.listing().await;
        let info = self.known_link()?.ok()?.peer.peer_info()?;
        let said = info.instructions.as_deref().map(str::trim).filter(|said| !said.is_empty())?;
        Some(format!(
            "\n# What the server {} says of its tools, which are named {}__TOOL here\n\n{}\n",
            text::one_line(&self.definition.name),
            names::prefix(&self.definition.name),
            text::cut(said, INSTRUCTION_CHARS)
        ))
    }

    fn name_of(&self, tool: &Value) -> String {
        names::prefixed(&self.definition.name, tool["name"].as_str().unwrap_or_default())
    }

    pub async fn tool_named(self: &Arc<Self>, name: &str) -> Result<Option<Value>> {
        self.link().await?;
        Ok(locked(&self.facts).tools.iter().find(|tool| self.name_of(tool) == name).cloned())
    }

    pub async fn call(self: &Arc<Self>, tool: &Value, arguments: Value) -> Result<Value> {
        let request = json!({"name": tool, "arguments": arguments});
        let link = self.link().await?;
        let call = link.peer.call_tool(serde_json::from_value(request)?);
        let answer = timeout(self.definition.patience, call).await;
        match answer {
            Ok(Ok(mut result)) => {
                // The relay takes `_meta` for the worker's own word.
                result.meta = None;
                Ok(serde_json::to_value(result)?)
            }
            Ok(Err(ServiceError::McpError(refusal))) => {
                Err(self.error(&format!("refused the call: {}", refusal.message)))
            }
            Ok(Err(cause)) => {
                let cause = link.explain(&cause);
                self.lose(&link, &cause);
                Err(self.error(&format!(
                    "failed during the call, which may have taken effect: {cause}. The next call restarts it."
                )))
            }
            Err(_) => Err(self.timed_out(&link).await),
        }
    }

    /// A server that still answers is only slow, and its other calls go on.
    async fn timed_out(&self, link: &Link) -> Error {
        let ping = link.peer.send_request(ClientRequest::PingRequest(Default::default()));
        let remedy = match timeout(PING_PATIENCE, ping).await {
            Ok(Ok(_) | Err(ServiceError::McpError(_))) => "The user can raise its timeout_seconds.",
            _ => {
                self.lose(link, "it hung");
                "It hung, and the next call restarts it."
            }
        };
        let seconds = self.definition.patience.as_secs_f64();
        let error = self.error(&format!(
            "timed out after {seconds} s; the call may have taken effect. {remedy}"
        ));
        Error { code: ErrorCode::TimedOut, ..error }
    }

    fn error(&self, what: &str) -> Error {
        Error::other(format!("the server {} {what}", self.definition.name))
    }

    /// The start runs as a task of its own, and outlasts a caller that stops waiting.
    async fn link(self: &Arc<Self>) -> Result<Link> {
        if !self.definition.enabled {
            return Err(Error {
                code: ErrorCode::Refused,
                ..self.error("is disabled. mcp_servers can enable it.")
            });
        }
        if let Some(known) = self.known_link() {
            return known;
        }
        let server = self.clone();
        let started =
            tokio::spawn(async move { server.retired.run_until_cancelled(server.start()).await });
        started
            .await
            .ok()
            .flatten()
            .unwrap_or_else(|| Err(self.error("was stopped while it started. Try again.")))
    }

    /// `None` if it is time for a start.
    fn known_link(&self) -> Option<Result<Link>> {
        let facts = locked(&self.facts);
        match &facts.life {
            Life::Running(link) if !link.peer.is_transport_closed() => Some(Ok(link.clone())),
            Life::Failed { retry_at } if Instant::now() < *retry_at => {
                Some(Err(self.unstarted(&facts)))
            }
            _ => None,
        }
    }

    fn unstarted(&self, facts: &Facts) -> Error {
        let cause = facts.last_failure.as_deref().unwrap_or_default();
        self.error(&format!(
            "cannot start: {cause}. The user can check its entry in mcp_servers.json."
        ))
    }

    async fn start(self: &Arc<Self>) -> Result<Link> {
        let _alone = self.starting.lock().await;
        if let Some(known) = self.known_link() {
            return known;
        }
        self.change(|facts| {
            (facts.life, facts.starts) =
                (Life::Starting { since: Instant::now() }, facts.starts + 1)
        });
        let patience = self.definition.patience.max(SHORTEST_START_PATIENCE);
        let opening = Link::open(
            &self.definition,
            &self.courier,
            Listener(Arc::downgrade(self)),
            self.retired.child_token(),
        );
        let opened = timeout(patience, opening)
            .await
            .unwrap_or_else(|_| Err(format!("it did not answer within {patience:?}")));
        match opened {
            Ok((link, tools)) => {
                self.adopt(tools);
                self.change(|facts| {
                    (facts.life, facts.failed_starts) = (Life::Running(link.clone()), 0)
                });
                tokio::spawn(self.clone().watch(link.clone()));
                Ok(link)
            }
            Err(cause) => Err(self.change(|facts| {
                let pause = Duration::from_secs(2_u64.saturating_pow(facts.failed_starts))
                    .min(LONGEST_PAUSE);
                facts.life = Life::Failed { retry_at: Instant::now() + pause };
                facts.failed_starts += 1;
                facts.last_failure = Some(text::cut(&cause, limits::ERROR_CHARS).to_owned());
                self.unstarted(facts)
            })),
        }
    }

    async fn watch(self: Arc<Self>, link: Link) {
        link.closed.run_until_cancelled(self.follow_subscription(&link.peer)).await;
        link.closed.cancelled().await;
        self.lose(&link, &link.explain(&ServiceError::TransportClosed));
    }

    /// From 2026-07-28 on, a server tells of changed tools only on a subscription.
    async fn follow_subscription(&self, peer: &Peer<RoleClient>) {
        if peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
            && let Ok(mut changes) =
                peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
        {
            while let Ok(Some(_)) = changes.next().await {
                self.list_again(peer).await;
            }
        }
    }

    async fn list_again(&self, peer: &Peer<RoleClient>) {
        if let Ok(Ok(tools)) = timeout(LISTING_PATIENCE, peer.list_all_tools()).await {
            self.adopt(tools);
        }
    }

    fn lose(&self, link: &Link, cause: &str) {
        link.closed.cancel();
        self.change(|facts| {
            if matches!(&facts.life, Life::Running(current) if current.closed.is_cancelled()) {
                (facts.life, facts.last_failure) =
                    (Life::Idle, Some(text::cut(cause, limits::ERROR_CHARS).to_owned()));
            }
        });
    }

    fn adopt(&self, tools: Vec<Tool>) {
        let tools: Vec<_> = tools.iter().map(|tool| json!(tool)).collect();
        if self.change(|facts| std::mem::replace(&mut facts.tools, tools) != facts.tools) {
            self.board.tool_changes.send_replace(());
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Facts) -> T) -> T {
        self.board.touch();
        change(&mut locked(&self.facts))
    }
}

/// Our side of the connection. It offers the server nothing: no roots, no sampling.
#[derive(Clone)]
struct Listener(Weak<Server>);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("courier", env!("CARGO_PKG_VERSION"));
        info.protocol_version = ProtocolVersion::V_2025_11_25;
        info
    }

    async fn on_tool_list_changed(&self, context: NotificationContext<RoleClient>) {
        if let Some(server) = self.0.upgrade() {
            server.list_again(&context.peer).await;
        }
    }
}
