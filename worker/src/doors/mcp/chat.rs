//! Calls from a chat client, over HTTP or through a relay with a workspace. Each is logged, and
//! held to the workspace's folder and mode.

use courier_core::workspace::{CallOutcome, Entrance};
use courier_core::{Error, ErrorCode, Result};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use serde_json::Value;

use super::arguments::Arguments;
use super::catalog::{self, Tool};
use super::tools::{self, Turn};
use super::{Server, is_repeat};
use crate::runtime::Worker;
use crate::workspace::{self, Proxy, Scope};

pub struct Request<'a> {
    pub name: &'a str,
    pub arguments: Value,
    pub meta: &'a Value,
    pub context: &'a RequestContext<RoleServer>,
}

impl Server {
    /// `None` for a client that has no workspace.
    pub(super) fn scope(&self) -> Option<Scope> {
        Some(Scope::new(&self.worker, self.entrance.as_ref()?, self.client.workspace.as_ref()?))
    }

    pub(super) async fn call_from_chat(
        &self,
        request: Request<'_>,
        turn: Turn<'_>,
    ) -> Result<Value> {
        let project = self.client.workspace.as_ref().map(|grant| grant.project.as_path());
        let mut logging = self.worker.workspaces.board.log(request.name, project);
        let context = request.context;
        let result = self.route(request, turn).await;
        logging.outcome = match result.as_ref().map_err(|error| error.code) {
            _ if context.ct.is_cancelled() => CallOutcome::Cancelled,
            Ok(result) if result["isError"] != true => CallOutcome::Ok,
            Err(ErrorCode::Refused) => CallOutcome::Refused,
            Err(ErrorCode::TimedOut) => CallOutcome::TimedOut,
            _ => CallOutcome::Failed,
        };
        result
    }

    async fn route(&self, request: Request<'_>, turn: Turn<'_>) -> Result<Value> {
        let scope = self.scope();
        if let Some(scope) = scope.as_ref().filter(|_| Proxy::is_proxied(request.name)) {
            refuse_a_repeat(request.meta)?;
            let call = self.worker.workspaces.proxy.call(scope, request.name, request.arguments);
            return self.out_of_turn(call, request.context, turn).await;
        }
        let entry = catalog::find(&self.client, || self.may_spawn(), request.name)?;
        let arguments = Arguments::check(entry.parameters, request.arguments.clone())?;
        match (entry.tool, scope) {
            (Tool::Workspace(tool), Some(scope)) => {
                self.call_in(&scope, tool, arguments, request, turn).await
            }
            (_, scope) => self.call_mailbox(scope, &arguments, request, turn).await,
        }
    }

    async fn call_in(
        &self,
        scope: &Scope,
        tool: workspace::Tool,
        arguments: Arguments,
        request: Request<'_>,
        turn: Turn<'_>,
    ) -> Result<Value> {
        if !tool.is_repeatable() {
            refuse_a_repeat(request.meta)?;
        }
        if !tool.is_slow() {
            return scope.call(tool, arguments).await;
        }
        let result = self.out_of_turn(scope.call(tool, arguments), request.context, turn).await;
        // An HTTP client has no stream but this call's on which to hear of it.
        if tool == workspace::Tool::McpServers && self.entrance == Some(Entrance::Http) {
            let _ = request.context.peer.notify_tool_list_changed().await;
        }
        result
    }

    /// Lets later calls go ahead, and gives up when the client or the worker does.
    async fn out_of_turn(
        &self,
        call: impl Future<Output = Result<Value>>,
        context: &RequestContext<RoleServer>,
        Turn { _order: order, _busy }: Turn<'_>,
    ) -> Result<Value> {
        drop(order);
        tokio::select! {
            result = call => result,
            () = context.ct.cancelled() => Err(Error::other("the call was cancelled.")),
            () = self.worker.stopping.cancelled() => Err(unknown_outcome()),
        }
    }

    async fn call_mailbox(
        &self,
        scope: Option<Scope>,
        checked: &Arguments,
        Request { name, mut arguments, meta, context }: Request<'_>,
        turn: Turn<'_>,
    ) -> Result<Value> {
        let attached: Vec<_> = checked.texts("attachments").map(str::to_owned).collect();
        let _copies = match scope {
            _ if attached.is_empty() => None,
            Some(scope) => {
                let (folder, copies) = workspace::copy_attachments(&scope, attached).await?;
                arguments["attachments"] = serde_json::to_value(copies)?;
                Some(folder)
            }
            None => {
                return Err(Error::refused(
                    "over HTTP, only a project's files can be attached. The user can name one in [workspace] project.",
                ));
            }
        };
        let mut answer = tools::call(self, name, arguments, meta, turn, &context.ct).await?;
        super::http::hold_offer(context, &mut answer.offer);
        Ok(super::success(self.client.harness, answer))
    }

    pub(super) async fn tool_list(&self) -> Value {
        let mut list = catalog::tool_list(&self.client, self.may_spawn());
        if let (Some(_), Some(tools)) = (&self.client.workspace, list["tools"].as_array_mut()) {
            tools.extend(self.worker.workspaces.proxy.tools(&self.worker).await);
        }
        list
    }
}

/// Tells a relay's client whenever the proxied tools change. It never completes.
pub async fn announce_tools(worker: &Worker, client: Peer<RoleServer>) {
    let mut changes = worker.workspaces.board.tool_changes.subscribe();
    while changes.changed().await.is_ok() {
        let _ = client.notify_tool_list_changed().await;
    }
}

/// A relay repeats the calls that were in flight when a worker died. Mail has keys for that; a command has none.
fn refuse_a_repeat(meta: &Value) -> Result<()> {
    if is_repeat(meta) { Err(unknown_outcome()) } else { Ok(()) }
}

fn unknown_outcome() -> Error {
    Error::new(
        ErrorCode::OutcomeUnknown,
        "outcome unknown: the worker ended during this call, which was not repeated. Check what it did before you try again.",
    )
}
