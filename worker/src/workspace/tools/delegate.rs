//! `codex`: one task for a Codex of its own, which has no more rights than the workspace and ends with the task.

use std::sync::Arc;
use std::time::Duration;

use courier_core::agents::{AgentId, Interface, Record, Roster, Spawn};
use courier_core::model::{Caller, MessageState, Milestone, Status};
use courier_core::protocol::{Goal, SendRequest};
use courier_core::workspace::PermissionMode;
use courier_core::{Error, ErrorCode, Harness, MessageId, RequestKey, Result, SessionKey, limits};
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::warn;

use super::{Scope, data};
use crate::doors::mcp::Arguments;
use crate::ops::send;
use crate::ops::spawn::spawn;
use crate::ops::wait;
use crate::routes::liveness;
use crate::runtime::{Worker, blocking};
use crate::workspace::{fence, own_files};

const DEFAULT_SECONDS: f64 = 900.0;
/// Just under the minute after which most clients give up. The task itself goes on.
const CALL_PATIENCE: Duration = Duration::from_secs(50);

pub async fn run(scope: &Scope, arguments: &Arguments) -> Result<Value> {
    let (worker, answer_by) = (&scope.worker, Instant::now() + CALL_PATIENCE);
    let prompt: String = arguments.required("prompt")?;
    limits::check_body(&prompt)?;
    let seconds = arguments.number("timeout").unwrap_or(DEFAULT_SECONDS);
    let codex = delegate(scope, arguments.optional("model")?, seconds)?;
    // A task of its own, so that a cancelled call cannot leave a Codex that nothing will end.
    let started = tokio::spawn(start(worker.clone(), codex, prompt, seconds)).await;
    let id = started.map_err(|cause| Error::other(format!("the worker hit a bug: {cause}")))??;
    let goal = Goal { messages: vec![id.clone()], until: Milestone::Completed, any: false };
    let mut known = vec![None];
    loop {
        let left = answer_by.saturating_duration_since(Instant::now());
        let statuses = wait::wait(worker, goal.clone(), Some(left.as_secs_f64()), known).await?;
        match statuses.first() {
            Some(status) if goal.is_met_by(&statuses) || left.is_zero() => return report(status),
            _ => known = statuses.iter().map(Status::obstacle).collect(),
        }
    }
}

fn delegate(scope: &Scope, model: Option<String>, seconds: f64) -> Result<Spawn> {
    let id = AgentId::of(&RequestKey::generate());
    Ok(Spawn {
        alias: Some(alias_of(&id).parse()?),
        id: Some(id),
        model,
        interface: Interface::AppServer { turn_seconds: seconds.max(Spawn::START_SECONDS) },
        arguments: settings(scope)?.into_iter().flat_map(|it| ["-c".to_owned(), it]).collect(),
        ..Spawn::new(Harness::Codex, scope.grant.project.clone())
    })
}

/// These override the user's own. JSON's strings and lists are TOML too.
fn settings(scope: &Scope) -> Result<Vec<String>> {
    let (worker, project) = (&scope.worker, &scope.grant.project);
    if scope.grant.mode == PermissionMode::WorkspaceWrite {
        fence::refuse_own_files(project, &own_files(worker))?;
    }
    let mail = serde_json::to_string(&(
        "mcp",
        "--harness",
        "codex",
        "--role",
        "receiver",
        "--no-legacy-names",
        "--db",
        worker.paths.database(),
        "--apps",
        worker.settings.path(),
    ))?;
    Ok(vec![
        // Codex's names for its two sandboxes are those of the modes.
        format!("sandbox_mode={}", json!(scope.grant.mode.min(PermissionMode::WorkspaceWrite))),
        "approval_policy=\"never\"".into(),
        format!(
            "sandbox_workspace_write.network_access={}",
            worker.settings.current()?.workspace.shell_network
        ),
        "sandbox_workspace_write.writable_roots=[]".into(),
        "sandbox_workspace_write.exclude_slash_tmp=true".into(),
        // The client may have written the project's .codex/, whose servers and hooks would run outside the sandbox.
        format!("projects={{{}={{trust_level=\"untrusted\"}}}}", serde_json::to_string(project)?),
        format!("mcp_servers.courier.command={}", serde_json::to_string(&worker.program)?),
        format!("mcp_servers.courier.args={mail}"),
        "mcp_servers.courier.default_tools_approval_mode=\"approve\"".into(),
        // Nobody is there to approve them, and they reach a service outside the sandbox.
        format!("mcp_servers.courier.disabled_tools={}", json!(crate::doors::mcp::memory_tools())),
    ])
}

/// It also marks the agent as one to end with its task.
fn alias_of(id: &AgentId) -> String {
    format!("codex-{}", id.as_str())
}

async fn start(
    worker: Arc<Worker>,
    codex: Spawn,
    prompt: String,
    seconds: f64,
) -> Result<MessageId> {
    let record = spawn(&worker, codex).await?;
    let request = SendRequest {
        deadline: Some(seconds),
        ..SendRequest::new(vec![record.label().parse()?], prompt)
    };
    let sender = Caller::asserted(SessionKey::anonymous(Harness::Shell));
    let sent = send::send(&worker, RequestKey::generate(), request, sender).await;
    tokio::spawn(end_when_done(worker, record));
    let first = sent?.messages.into_iter().next().map(|status| status.message.id);
    first.ok_or_else(|| Error::other("the task was not stored. Try again."))
}

/// Takes over the delegates of a former worker.
pub fn adopt_delegates(worker: &Arc<Worker>) {
    for record in Roster::of(&worker.paths).all().unwrap_or_default() {
        if record.label() == alias_of(&record.id) {
            tokio::spawn(end_when_done(worker.clone(), record));
        }
    }
}

async fn end_when_done(worker: Arc<Worker>, record: Record) {
    let ended = async {
        if let Some(id) = record.plan.session_id.clone() {
            tasks_done(&worker, &SessionKey::new(Harness::Codex, id)).await?;
        }
        let (roster, alias) = (Roster::of(&worker.paths), record.label().parse()?);
        blocking(move || roster.stop(&record)).await??;
        liveness::refresh(&worker).await?;
        worker
            .write(move |tx| tx.unbind(&RequestKey::generate(), &alias, &SessionKey::operator()))
            .await
    };
    if let Err(cause) = ended.await {
        warn!("cannot clear away a delegate: {cause}");
    }
}

async fn tasks_done(worker: &Worker, session: &SessionKey) -> Result<()> {
    let mut changes = worker.changes.subscribe(session);
    let open_mail = || worker.read(|view| view.open_mail(session, limits::LIST_ITEMS));
    while open_mail()?.iter().any(|message| !message.kind.is_notice()) {
        changes.changed().await;
    }
    Ok(())
}

fn report(status: &Status) -> Result<Value> {
    let message = &status.message;
    let mut report = json!({
        "message_id": message.id, "state": message.state, "result": message.result,
        "result_attachments": message.result_attachments,
    });
    match message.state {
        MessageState::Completed => Ok(data(report)),
        MessageState::Expired => Err(Error::new(
            ErrorCode::TimedOut,
            format!(
                "the task timed out, and Codex is being ended; what it changed stays. Give a longer `timeout`. {report}"
            ),
        )),
        state if state.is_open() => {
            report["obstacle"] = json!(status.obstacle());
            report["next_step"] =
                json!("It is still open. Call courier_wait_for_receipt, and do not send it again.");
            Ok(data(report))
        }
        state => Err(Error::other(format!("the task ended as {state}. {report}"))),
    }
}
