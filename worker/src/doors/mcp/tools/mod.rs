//! What each tool does.

mod memory;
mod reading;
mod receiving;
mod sending;
mod staffing;

use std::path::PathBuf;

use courier_core::model::Status;
use courier_core::protocol::Offer;
use courier_core::{Error, Harness, Result, SessionKey};
use serde_json::{Value, json};
use tokio::sync::MutexGuard;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::arguments::Arguments;
use super::budget::Budget;
use super::catalog::{self, Tool};
use super::identity::Origin;
use super::{OFFER, SECONDS_SPENT, Server};
use crate::runtime::Worker;

/// While a call holds this, later calls of its connection and a clean stop wait for it.
pub struct Turn<'a> {
    pub _order: MutexGuard<'a, ()>,
    pub _busy: TaskTrackerToken,
}

pub struct Answer {
    pub value: Value,
    pub note: Option<String>,
    /// For the relay to confirm once it has flushed the value.
    pub offer: Option<Offer>,
}

impl From<Value> for Answer {
    fn from(value: Value) -> Self {
        Self { value, note: None, offer: None }
    }
}

impl Answer {
    pub fn into_result(self) -> Value {
        // Kimi joins text blocks with nothing between them.
        let texts = [serde_json::to_string(&self.value).unwrap_or_default()]
            .into_iter()
            .chain(self.note.map(|note| format!("\n{note}")));
        let block = |text| Value::from_iter([("type", "text".to_owned()), ("text", text)]);
        let mut result = Value::from_iter([
            ("content", texts.map(block).collect()),
            ("isError", Value::Bool(false)),
        ]);
        if self.value.get("turn_state").or(self.value.get("agent")).is_some() {
            result["structuredContent"] = self.value;
        }
        if let Some(offer) = self.offer {
            result["_meta"] = json!({OFFER: offer});
        }
        result
    }
}

struct Call<'a> {
    server: &'a Server,
    worker: &'a Worker,
    arguments: Arguments,
    origin: Origin,
}

pub async fn call(
    server: &Server,
    name: &str,
    arguments: Value,
    meta: &Value,
    turn: Turn<'_>,
    cancelled: &CancellationToken,
) -> Result<Answer> {
    let entry = catalog::find(&server.client, || server.may_spawn(), name)?;
    let arguments = Arguments::check(entry.parameters, arguments)?;
    let origin = Origin::of(server, name, &arguments, meta).await?;
    let call = Call { server, worker: &server.worker, arguments, origin };
    // The tools that ask a host are boxed, or every call would carry and copy their state.
    match entry.tool {
        Tool::Workspace(_) => {
            Err(Error::refused(format!("{name} needs a workspace. Give --workspace.")))
        }
        Tool::ListSessions => Box::pin(call.list_sessions()).await,
        Tool::MessageStatus => Box::pin(call.message_status(turn)).await,
        Tool::Wait => {
            Box::pin(call.wait(turn, meta[SECONDS_SPENT].as_f64().unwrap_or(0.0), cancelled)).await
        }
        Tool::AgentStatus => Box::pin(call.agent_status(turn)).await,
        Tool::Bind => Box::pin(call.bind()).await,
        Tool::Send => call.send().await,
        Tool::Dispatch => call.dispatch().await,
        Tool::Receive => call.receive().await,
        Tool::Acknowledge => call.acknowledge().await,
        Tool::ReturnResult => call.return_result().await,
        Tool::ReportProgress => call.report_progress().await,
        Tool::Cancel => call.cancel().await,
        Tool::Resend => call.resend().await,
        Tool::Search => Box::pin(call.search(turn)).await,
        Tool::Memory(tool) => Box::pin(call.memory(tool, turn)).await,
        Tool::SpawnAgent => Box::pin(call.spawn_agent(turn)).await,
        Tool::StopAgent => Box::pin(call.stop_agent(turn)).await,
        Tool::ListMessages => call.list_messages(),
    }
}

impl Call<'_> {
    /// A real Codex stamps its calls. Without a stamp, the caller is a script that wants whole texts.
    fn budget(&self) -> Budget {
        match self.server.client.harness {
            Harness::Codex if !self.origin.is_verified() => Budget::Unlimited,
            harness => Budget::of(harness),
        }
    }

    fn receipt(&self, status: &Status, extras: Value) -> Answer {
        let mut value = with(json!(status), extras);
        self.budget().fit_status(&mut value, self.arguments.count("result_offset").unwrap_or(0));
        value.into()
    }

    /// Several messages share the host's limit, so each is shown in brief, and a long result in part.
    fn receipts(&self, statuses: &[Status], extras: Value) -> Answer {
        let budget = self.budget().share(statuses.len() + 1);
        let brief = |status: &Status| {
            let message = &status.message;
            let mut brief = json!({
                "id": message.id, "alias": message.alias, "state": message.state, "result": message.result,
                "result_attachments": message.result_attachments, "end_reason": message.end_reason, "obstacle": status.obstacle(),
            });
            if let Some(fields) = brief.as_object_mut() {
                fields.retain(|_, value| !value.is_null() && *value != json!([]));
            }
            budget.fit_status(&mut brief, 0);
            brief
        };
        with(json!({"messages": statuses.iter().map(brief).collect::<Vec<_>>()}), extras).into()
    }

    /// Relative paths start at the session's folder: one relay can serve sessions in several.
    fn attachments(&self, session: &SessionKey) -> Result<Vec<PathBuf>> {
        let paths: Vec<_> = self.arguments.texts("attachments").collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let folder = self.folder_of(session)?;
        Ok(paths.into_iter().map(|path| folder.join(path)).collect())
    }

    fn folder_of(&self, session: &SessionKey) -> Result<PathBuf> {
        let folder = self
            .worker
            .read(|view| view.session(session))?
            .map(|session| session.cwd)
            .filter(|cwd| !cwd.is_empty());
        Ok(folder.unwrap_or_else(|| self.server.client.cwd.clone()).into())
    }
}

fn with(mut value: Value, extras: Value) -> Value {
    if let (Value::Object(fields), Value::Object(extras)) = (&mut value, extras) {
        fields.extend(extras);
    }
    value
}
