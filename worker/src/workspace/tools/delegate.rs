//! `codex`: one task for a Codex of its own, which has no more rights than the workspace and ends with the task.

use std::time::Duration;

use courier_core::agents::{AgentId, Interface, Recipe, Record, Roster};
use courier_core::model::{MessageState, Milestone, Party};
use courier_core::protocol::{Goal, SendRequest};
use courier_core::wire::Status;
use courier_core::workspace::PermissionMode;
use courier_core::{Error, ErrorCode, Harness, MessageId, Result, SessionKey, limits};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::warn;

use super::{Tool, data};
use crate::ops::arguments::Between;
use crate::ops::spawn::START_SECONDS;
use crate::ops::wait::{EarlyEnd, Wait};
use crate::ops::{self, Call, Reserved, ToolCaller, Who};
use crate::programs::fence;
use crate::runtime::Worker;
use crate::workspace::{Scope, Workspaces};

/// Just under the minute after which most clients give up. The task itself goes on.
const CALL_PATIENCE: Duration = Duration::from_secs(50);

/// Hand a task to a new Codex in the project, as a tracked message. It has at most this workspace's
/// mode. If the result takes over 50 s, you get the message's id to wait on.
#[derive(Deserialize, JsonSchema)]
pub struct Codex {
    /// The whole task, up to 6000 characters
    prompt: String,
    /// The user's usual one if absent
    model: Option<String>,
    /// Seconds until the task expires and Codex is ended
    #[serde(default)]
    timeout: Between<1, 86_400, 900>,
}

impl Tool for Codex {
    const IS_SLOW: bool = true;
    const IS_REPEATABLE: bool = false;

    async fn run(self, scope: &Scope) -> Result<Value> {
        let answer_by = Instant::now() + CALL_PATIENCE;
        limits::check_body(&self.prompt)?;
        let who = Who::Tool(ToolCaller::anonymous(Harness::Shell, Default::default(), true));
        let call =
            Call::unrepeated(&scope.workspaces.services, who, Some(scope.config_file.clone()));
        let recipe = Recipe {
            agent: None,
            state_variables: None,
            harness: Harness::Codex,
            alias: Some(alias_of(&AgentId::of(&call.key)).parse()?),
            cwd: scope.grant.project.clone(),
            model: self.model,
            session_id: None,
            arguments: settings(scope)?.into_iter().flat_map(|it| ["-c".to_owned(), it]).collect(),
            interface: Interface::AppServer { turn_seconds: self.timeout.0.max(START_SECONDS) },
        };
        // A task of its own, so that a cancelled call cannot leave a Codex that nothing will end.
        let started = tokio::spawn(start(call.clone(), recipe, self.prompt, self.timeout.0)).await;
        let id =
            started.map_err(|cause| Error::other(format!("the worker hit a bug: {cause}")))??;
        let wait = Wait {
            goal: Goal { messages: vec![id], until: Milestone::Completed, any: false },
            seconds: Some(answer_by.saturating_duration_since(Instant::now()).as_secs_f64()),
            early_end: EarlyEnd::Never,
        };
        let waited = ops::wait::wait(&call, wait, &mut Reserved::default()).await?;
        report(waited.statuses.first().ok_or_else(not_stored)?)
    }
}

/// The delegate's settings, which override the user's own. JSON's strings and lists are TOML too.
fn settings(scope: &Scope) -> Result<Vec<String>> {
    let worker = scope.worker();
    let project = &scope.grant.project;
    if scope.grant.mode == PermissionMode::WorkspaceWrite {
        fence::refuse_own_files(project, &scope.own_files())?;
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
        &scope.config_file,
    ))?;
    Ok(vec![
        // Codex's names for its two sandboxes are those of the modes.
        format!("sandbox_mode={}", json!(scope.grant.mode.min(PermissionMode::WorkspaceWrite))),
        "approval_policy=\"never\"".into(),
        format!(
            "sandbox_workspace_write.network_access={}",
            scope.config()?.workspace.shell_network
        ),
        "sandbox_workspace_write.writable_roots=[]".into(),
        "sandbox_workspace_write.exclude_slash_tmp=true".into(),
        // The client may have written the project's .codex/, whose servers and hooks would run outside the sandbox.
        format!("projects={{{}={{trust_level=\"untrusted\"}}}}", serde_json::to_string(project)?),
        format!("mcp_servers.courier.command={}", serde_json::to_string(&worker.program)?),
        format!("mcp_servers.courier.args={mail}"),
        "mcp_servers.courier.default_tools_approval_mode=\"approve\"".into(),
        // Nobody is there to approve them, and they reach a service outside the sandbox.
        format!("mcp_servers.courier.disabled_tools={}", json!((scope.workspaces.memory_tools)())),
    ])
}

/// A delegate's alias. It is also how a later worker knows that the agent must end with its task.
fn alias_of(id: &AgentId) -> String {
    format!("codex-{}", id.as_str())
}

/// Starts the delegate, and sends it its task.
async fn start(call: Call, recipe: Recipe, prompt: String, seconds: f64) -> Result<MessageId> {
    let record = ops::spawn::start(&call, recipe, false).await?;
    let request = SendRequest {
        deadline: Some(seconds),
        ..SendRequest::new(vec![record.label().parse()?], prompt)
    };
    let sent = ops::send::send(&call, request).await;
    tokio::spawn(end_when_done(Call::unrepeated(&call.services, Who::Operator, None), record));
    sent?.messages.into_iter().next().map(|status| status.message.id).ok_or_else(not_stored)
}

fn not_stored() -> Error {
    Error::other("the task was not stored. Try again.")
}

impl Workspaces {
    /// Takes over the delegates of a former worker.
    pub fn adopt_delegates(&self) {
        for record in Roster::of(&self.worker().paths).all().unwrap_or_default() {
            if record.label() == alias_of(&record.id) {
                tokio::spawn(end_when_done(
                    Call::unrepeated(&self.services, Who::Operator, None),
                    record,
                ));
            }
        }
    }
}

async fn end_when_done(call: Call, record: Record) {
    let ended = async {
        if let Some(id) = record.recipe.session_id.clone() {
            tasks_done(call.worker(), SessionKey::new(Harness::Codex, id).into()).await?;
        }
        let alias = record.label().parse()?;
        ops::stop::end(&call, record).await?;
        ops::unbind::unbind(&call, alias).await
    };
    if let Err(cause) = ended.await {
        warn!("cannot clear away a delegate: {cause}");
    }
}

async fn tasks_done(worker: &Worker, delegate: Party) -> Result<()> {
    let look = || {
        let mail = worker.read(|view| view.open_mail(&delegate, limits::LIST_ITEMS))?;
        Ok(mail.iter().all(|message| message.kind.is_notice()).then_some(()))
    };
    worker.changes.wait_for(std::slice::from_ref(&delegate), None, look).await.map(drop)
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
