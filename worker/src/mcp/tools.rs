//! What each tool does.

use std::path::{Path, PathBuf};

use courier_core::mailbox::{MessageFilter, Window};
use courier_core::model::{
    Activity, JobOptions, JobState, Milestone, Release, ResultKind, Session, Status,
};
use courier_core::protocol::{BindRequest, Offer, Role, SendRequest};
use courier_core::{Alias, Error, Harness, MessageId, Result, SessionKey, text};
use serde_json::{Value, json};
use tokio::sync::MutexGuard;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::agent::{self, Probe};
use super::arguments::Arguments;
use super::budget::Budget;
use super::catalog::{self, Tool};
use super::identity::Origin;
use super::wait::{self, Wait};
use super::{OFFER, SECONDS_SPENT, Server, fetch};
use crate::worker::Worker;
use crate::{send, sessions};

const LISTED_SESSIONS: usize = 100;
const MOST_LISTED_MESSAGES: usize = 200;
const PREVIEW_CHARS: usize = 80;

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
        let texts =
            [self.value.to_string()].into_iter().chain(self.note.map(|note| format!("\n{note}")));
        let content: Vec<_> = texts.map(|text| json!({"type": "text", "text": text})).collect();
        let mut result = json!({"content": content, "isError": false});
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
    let entry = catalog::find(&server.client, name)?;
    let arguments = Arguments::check(entry.parameters, arguments)?;
    let origin = Origin::of(server, name, &arguments, meta).await?;
    let call = Call { server, worker: &server.worker, arguments, origin };
    match entry.tool {
        Tool::ListSessions => call.list_sessions().await,
        Tool::MessageStatus => call.message_status(turn).await,
        Tool::Wait => call.wait(turn, meta[SECONDS_SPENT].as_f64().unwrap_or(0.0), cancelled).await,
        Tool::AgentStatus => call.agent_status(turn).await,
        Tool::Bind => call.bind().await,
        Tool::Send => call.send().await,
        Tool::Dispatch => call.dispatch().await,
        Tool::Receive => call.receive().await,
        Tool::Acknowledge => call.acknowledge().await,
        Tool::ReturnResult => call.return_result().await,
        Tool::ListMessages => call.list_messages(),
    }
}

impl Call<'_> {
    async fn list_sessions(&self) -> Result<Answer> {
        sessions::refresh(self.worker).await?;
        let (peers, bindings) = self
            .worker
            .read(|view| Ok((view.sessions(Window::first(LISTED_SESSIONS))?, view.bindings()?)))?;
        let mut listed = peers.items;
        let value = |listed: &[Session], total| json!({"peers": listed, "bindings": bindings, "truncated": (listed.len() as u64) < total});
        while listed.len() > 1 && !self.budget().holds(&value(&listed, peers.total)) {
            // The oldest go first, and closed ones before any that could be bound.
            listed.remove(
                listed.iter().rposition(|session| !session.online).unwrap_or(listed.len() - 1),
            );
        }
        Ok(value(&listed, peers.total).into())
    }

    async fn message_status(&self, turn: Turn<'_>) -> Result<Answer> {
        let id = self.arguments.required("message_id")?;
        let mut status = self.worker.read(|view| view.status(&id))?;
        drop(turn);
        let mut extras = json!({});
        if self.sees_agents() {
            let probe = Probe::of_recipient(self.worker, &status).await?;
            status = self.worker.read(|view| view.status(&id))?;
            extras["agent"] = json!(agent::of_recipient(self.worker, &status, &probe)?);
        }
        Ok(self.receipt(&status, extras))
    }

    async fn wait(
        &self,
        turn: Turn<'_>,
        seconds_spent: f64,
        cancelled: &CancellationToken,
    ) -> Result<Answer> {
        drop(turn);
        let request = Wait {
            id: self.arguments.required("message_id")?,
            until: self.arguments.optional("until")?.unwrap_or(Milestone::Completed),
            seconds: (self.arguments.number("timeout").unwrap_or(30.0) - seconds_spent).max(0.0),
            watches_agent: self.sees_agents(),
        };
        let waited = cancelled.run_until_cancelled(wait::wait(self.worker, &request)).await;
        let (status, extras) = waited.ok_or_else(|| Error::other("the wait was cancelled"))??;
        Ok(self.receipt(&status, extras))
    }

    async fn agent_status(&self, turn: Turn<'_>) -> Result<Answer> {
        let alias: Alias = self.arguments.required("alias")?;
        let binding = self.worker.read(|view| view.binding(&alias))?;
        drop(turn);
        let probe = Probe::take(
            self.worker,
            &binding.session(),
            self.arguments.flag("observe_native").unwrap_or(true),
        )
        .await?;
        let stale_after =
            self.arguments.number("stale_after_seconds").unwrap_or(Activity::STALE_AFTER_SECONDS);
        if self.worker.read(|view| view.binding(&alias))?.revision != binding.revision {
            return Err(Error::refused(format!(
                "`{alias}` was rebound during the query. Ask again."
            )));
        }
        Ok(json!(agent::of_binding(self.worker, &binding, &probe, stale_after)?).into())
    }

    async fn bind(&self) -> Result<Answer> {
        let harness: Option<Harness> = self.arguments.optional("harness")?;
        let session = match (harness, self.arguments.optional("session_id")?) {
            (Some(harness), Some(id)) => SessionKey::new(harness, id),
            (None, Some(_)) => {
                return Err(Error::invalid(
                    "the argument `harness` is required with `session_id`.",
                ));
            }
            (Some(harness), None) if harness != self.server.client.harness => {
                return Err(Error::invalid(
                    "the argument `session_id` is required, unless you bind your own session.",
                ));
            }
            (_, None) => self.origin.caller(self.server)?.session,
        };
        let request = BindRequest {
            alias: self.arguments.required("alias")?,
            session,
            title: self.arguments.optional("title")?,
            replace: self.arguments.flag("replace").unwrap_or(false),
            expect_revision: None,
        };
        Ok(json!(
            sessions::bind(self.worker, self.origin.key.clone(), request, self.origin.actor())
                .await?
        )
        .into())
    }

    async fn send(&self) -> Result<Answer> {
        let arguments = &self.arguments;
        let (priority, navigation) =
            (arguments.flag("priority"), arguments.flag("allow_busy_navigation"));
        let dispatch = arguments.flag("dispatch").unwrap_or(true);
        if !dispatch && (priority == Some(true) || navigation == Some(true)) {
            return Err(Error::invalid(
                "`priority` and `allow_busy_navigation` describe a wake, and `dispatch: false` sends none. Drop one or the other.",
            ));
        }
        let sender = self.origin.sender(self.server, arguments.optional("sender_session_id")?)?;
        let request = SendRequest {
            attachments: self.attachments(&sender.session)?,
            idempotency_key: arguments.optional("idempotency_key")?,
            tag: arguments.optional("tag")?,
            dispatch,
            priority,
            allow_busy_navigation: navigation.unwrap_or(true),
            ..SendRequest::new(arguments.required("alias")?, arguments.required("body")?)
        };
        self.dispatched(&send::send(self.worker, self.origin.key.clone(), request, sender).await?)
    }

    async fn dispatch(&self) -> Result<Answer> {
        let id: MessageId = self.arguments.required("message_id")?;
        let options = JobOptions {
            priority: self
                .worker
                .settings
                .current()?
                .policy
                .priority(self.arguments.flag("priority")),
            allow_busy_navigation: self.arguments.flag("allow_busy_navigation").unwrap_or(true),
        };
        let (key, actor) = (self.origin.key.clone(), self.origin.actor());
        self.dispatched(
            &self.worker.write(move |tx| tx.dispatch(&key, &id, options, &actor)).await?,
        )
    }

    async fn receive(&self) -> Result<Answer> {
        let (only, offset) = (
            self.arguments.optional::<MessageId>("message_id")?,
            self.arguments.count("offset").unwrap_or(0),
        );
        if offset > 0 && only.is_none() {
            return Err(Error::invalid("the argument `message_id` is required with `offset`."));
        }
        let session = self.origin.caller(self.server)?.session;
        self.worker
            .note(move |tx| {
                fetch::fetch(tx, &session, only.as_ref(), offset, Budget::of(session.harness))
            })
            .await
    }

    async fn acknowledge(&self) -> Result<Answer> {
        let (id, caller) =
            (self.arguments.required("message_id")?, self.origin.caller(self.server)?);
        Ok(self
            .receipt(&self.worker.write(move |tx| tx.acknowledge(&caller, &id)).await?, json!({})))
    }

    async fn return_result(&self) -> Result<Answer> {
        let (id, caller) =
            (self.arguments.required("message_id")?, self.origin.caller(self.server)?);
        let result = (
            self.arguments.optional("result_kind")?.unwrap_or(ResultKind::Completed),
            self.arguments.required("body")?,
        );
        let attachments = self.attachments(&caller.session)?;
        Ok(self
            .receipt(&send::finish(self.worker, caller, id, result, attachments).await?, json!({})))
    }

    fn list_messages(&self) -> Result<Answer> {
        let arguments = &self.arguments;
        let limit = arguments.count("limit").unwrap_or(20).min(MOST_LISTED_MESSAGES);
        let page = self.worker.read(|view| {
            let party = |name| arguments.optional(name)?.map(|name| view.party(&name)).transpose();
            let (open, tag) = (arguments.flag("open").unwrap_or(false), arguments.optional("tag")?);
            let filter = MessageFilter {
                open,
                from: party("from")?,
                to: party("to")?,
                tag,
                ..MessageFilter::default()
            };
            view.messages(&filter, Window { offset: arguments.count("offset").unwrap_or(0), limit })
        })?;
        let mut page = page.map(|status| brief(&status));
        while page.items.len() > 1 && !self.budget().holds(&json!(page)) {
            page.items.pop();
            page.truncated = true;
        }
        Ok(json!(page).into())
    }

    fn sees_agents(&self) -> bool {
        self.server.client.role != Role::Receiver
    }

    /// A real Codex stamps its calls. Without a stamp, the caller is a script that wants whole texts.
    fn budget(&self) -> Budget {
        match self.server.client.harness {
            Harness::Codex if !self.origin.is_verified() => Budget::Unlimited,
            harness => Budget::of(harness),
        }
    }

    fn receipt(&self, status: &Status, extras: Value) -> Answer {
        let mut value = json!(status);
        if let (Value::Object(fields), Value::Object(extras)) = (&mut value, extras) {
            fields.extend(extras);
        }
        self.budget().fit_status(&mut value, self.arguments.count("result_offset").unwrap_or(0));
        value.into()
    }

    /// A receipt with what harness-courier's senders read of the hand-off.
    fn dispatched(&self, status: &Status) -> Result<Answer> {
        let Some(job) = status.job.as_ref().filter(|_| status.message.state.awaits_ack()) else {
            return Ok(self.receipt(status, json!({})));
        };
        let requested = self
            .arguments
            .flag("priority")
            .unwrap_or(self.worker.settings.current()?.policy.default_priority);
        let delivery = if job.state == JobState::Held && job.release == Some(Release::Operator) {
            let submitted = job.last_delivery.submitted;
            json!({"submitted": submitted, "reason": job.last_error, "outcome_uncertain": submitted.is_none(), "note": job.next_action})
        } else {
            json!({
                "submitted": null, "transport": "persistent_outbox", "requested_priority": requested,
                "effective_priority": job.priority, "note": "Stored. Only the receiver's ACK proves receipt.",
            })
        };
        let mut queue = json!(job);
        (queue["worker_start_requested"], queue["worker_pid"]) =
            (json!(false), json!(std::process::id()));
        Ok(self.receipt(status, json!({"dispatch_queue": queue, "desktop_delivery": delivery})))
    }

    /// Relative paths start at the session's folder: one relay can serve sessions in several.
    fn attachments(&self, session: &SessionKey) -> Result<Vec<PathBuf>> {
        let paths: Vec<_> = self.arguments.texts("attachments").collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let folder = self
            .worker
            .read(|view| view.session(session))?
            .map(|session| session.cwd)
            .filter(|cwd| !cwd.is_empty());
        let folder = Path::new(folder.as_deref().unwrap_or(&self.server.client.cwd));
        Ok(paths.into_iter().map(|path| folder.join(path)).collect())
    }
}

fn brief(status: &Status) -> Value {
    let message = &status.message;
    json!({
        "id": message.id, "alias": message.alias, "state": message.state, "tag": message.tag,
        "harness": message.harness, "session_id": message.session_id,
        "sender_harness": message.sender_harness, "sender_session_id": message.sender_session_id,
        "created_at": message.created_at, "completed_at": message.completed_at,
        "body_preview": text::cut(&message.body, PREVIEW_CHARS), "obstacle": status.obstacle(),
    })
}
