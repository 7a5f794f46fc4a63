//! Calls from a chat client, over HTTP or through a relay with a workspace. Each is logged, and
//! kept to the workspace's folder and mode.

use courier_core::workspace::{CallOutcome, Entrance};
use courier_core::{Error, ErrorCode, Result};
use futures_util::future::BoxFuture;
use rmcp::model::ServerNotification;
use rmcp::service::SubscriptionContext;
use rmcp::{Peer, RoleServer};
use serde_json::Value;

use super::{Incoming, Server, is_repeat, schema};
use crate::workspace::tools::Tool;
use crate::workspace::{Proxy, Scope, Workspaces};

impl Server {
    /// `None` for a client that has no workspace.
    pub(super) fn scope(&self) -> Option<Scope> {
        let entrance = self.entrance.as_ref()?;
        let grant = self.client.workspace.as_ref()?;
        Some(Scope::new(&self.doors.workspaces, entrance, grant, self.named_config.clone()))
    }
}

pub async fn call(incoming: Incoming<'_>) -> Result<Value> {
    let Incoming { server, name, context, .. } = incoming;
    let project = server.client.workspace.as_ref().map(|grant| grant.project.as_path());
    let mut logging = server.doors.workspaces.board.log(name, project);
    let result = match server.scope().filter(|_| Proxy::is_proxied(name)) {
        Some(scope) => call_proxied(&scope, incoming).await,
        None => incoming.call_own_tool().await,
    };
    logging.outcome = match result.as_ref().map_err(|error| error.code) {
        _ if context.ct.is_cancelled() => CallOutcome::Cancelled,
        Ok(result) if result["isError"] != true => CallOutcome::Ok,
        Err(ErrorCode::Refused) => CallOutcome::Refused,
        Err(ErrorCode::TimedOut) => CallOutcome::TimedOut,
        _ => CallOutcome::Failed,
    };
    result
}

async fn call_proxied(scope: &Scope, mut incoming: Incoming<'_>) -> Result<Value> {
    refuse_a_repeat(incoming.meta)?;
    let call = scope.workspaces.proxy.call(scope, incoming.name, incoming.arguments.take());
    out_of_line(call, incoming).await
}

pub fn call_in_workspace<T: Tool>(incoming: Incoming<'_>) -> BoxFuture<'_, Result<Value>> {
    Box::pin(async move {
        let Incoming { server, name, context, .. } = incoming;
        let no_workspace =
            || Error::refused(format!("{name} needs a workspace. Give --workspace."));
        let scope = server.scope().ok_or_else(no_workspace)?;
        let tool: T = schema::parse(&incoming.arguments)?;
        if !T::IS_REPEATABLE {
            refuse_a_repeat(incoming.meta)?;
        }
        if !T::IS_SLOW {
            return tool.run(&scope).await;
        }
        let result = out_of_line(tool.run(&scope), incoming).await;
        // An HTTP client of an older revision has no stream but this call's on which to hear of it.
        let can_subscribe = context.protocol_version().is_some_and(|it| !it.has_initialize());
        if T::CHANGES_TOOL_LIST && server.entrance == Some(Entrance::Http) && !can_subscribe {
            let _ = context.peer.notify_tool_list_changed().await;
        }
        result
    })
}

/// Lets later calls go ahead, and gives up when the client or the worker does.
async fn out_of_line(
    call: impl Future<Output = Result<Value>>,
    incoming: Incoming<'_>,
) -> Result<Value> {
    drop(incoming.place.in_line);
    tokio::select! {
        result = call => result,
        () = incoming.context.ct.cancelled() => Err(Error::other("the call was cancelled.")),
        () = incoming.server.doors.worker().stopping.cancelled() => Err(unknown_outcome()),
    }
}

/// Tells a relay's client whenever the proxied tools change. It never completes.
pub async fn announce_tools(workspaces: &Workspaces, client: Peer<RoleServer>) {
    let mut changes = workspaces.board.tool_changes.subscribe();
    while changes.changed().await.is_ok() {
        let _ = client.notify_tool_list_changed().await;
    }
}

/// The same for an HTTP client, until it ends its subscription.
pub async fn announce_tools_to(workspaces: &Workspaces, subscription: &SubscriptionContext) {
    let mut changes = workspaces.board.tool_changes.subscribe();
    let announcing = async {
        while changes.changed().await.is_ok() {
            let notice = ServerNotification::ToolListChangedNotification(Default::default());
            let _ = subscription.sink().send(notice).await;
        }
    };
    tokio::select! { () = announcing => {}, () = subscription.cancelled() => {} }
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
