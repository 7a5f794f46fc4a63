//! The tools that look.

use courier_core::briefing::without_blanks;
use courier_core::model::Party;
use courier_core::protocol::Role;
use courier_core::wire::Status;
use courier_core::{Alias, MessageId, Result, Tag, locked, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Invocation, Tool, on};
use crate::ops;
use crate::ops::arguments::{Between, Count};
use crate::ops::list::List;

const PREVIEW_CHARS: usize = 80;

/// Read a message's state and result. A submitted wake is not delivery, and idle is not done.
#[derive(Deserialize, JsonSchema)]
pub struct MessageStatus {
    message_id: MessageId,
    /// For the next page of a long result
    #[serde(default)]
    result_offset: Count,
}

impl Tool for MessageStatus {
    const MAY_WAIT: bool = true;

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let call = &invocation.call;
        let (status, extras) = if invocation.is_compact() {
            let status = ops::status::of_message(call, self.message_id)?;
            let extras = invocation.what_reader_lacks(&status)?;
            (status, extras)
        } else if invocation.sees_agents() {
            let (status, agent) = ops::status::with_recipient(call, self.message_id).await?;
            (status, json!({"agent": agent}))
        } else {
            (ops::status::of_message(call, self.message_id)?, json!({}))
        };
        let reader = invocation.reader_of(&status)?;
        let offer = ops::mark_read::offer_notices(call, &reader, std::slice::from_ref(&status))?;
        Ok(Answer { offer, ..invocation.receipt_from(self.result_offset.0, &status, extras) })
    }
}

/// What an alias's session is doing, with the evidence. Never wakes it.
#[derive(Deserialize, JsonSchema)]
pub struct AgentStatus {
    alias: Alias,
    /// Ask its host too
    #[serde(default = "on")]
    observe_native: bool,
    #[serde(default)]
    stale_after_seconds: Between<30, 86_400, 300>,
}

impl Tool for AgentStatus {
    const MAY_WAIT: bool = true;

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let Self { alias, observe_native, stale_after_seconds } = self;
        let agent =
            ops::status::of_agent(&invocation.call, &alias, observe_native, stale_after_seconds.0)
                .await?;
        Ok(json!(agent).into())
    }
}

/// List messages in brief, newest first.
#[derive(Deserialize, JsonSchema)]
pub struct ListMessages {
    /// Only unfinished ones
    #[serde(default)]
    open: bool,
    /// An alias or a session id
    from: Option<Alias>,
    /// An alias or a session id
    to: Option<Alias>,
    tag: Option<Tag>,
    /// The id of any message in it
    thread: Option<MessageId>,
    /// 20 if absent
    limit: Option<Count>,
    #[serde(default)]
    offset: Count,
}

impl Tool for ListMessages {
    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let Self { open, from, to, tag, thread, limit, offset } = self;
        let limit = limit.map_or(20, |limit| limit.0);
        let list = List { open, from, to, tag, thread, offset: offset.0, limit };
        let mut page =
            ops::list::list(&invocation.call, list)?.map(|status| invocation.list_item(&status));
        let fitting = invocation.list_budget().count_fitting(&page.items).max(1);
        page.truncated |= fitting < page.items.len();
        page.items.truncate(fitting);
        Ok(json!(page).into())
    }
}

/// Find earlier tasks, results and lessons of this project, best first.
#[derive(Deserialize, JsonSchema)]
pub struct Search {
    query: String,
    #[serde(default)]
    all_projects: bool,
    limit: Option<Count>,
}

impl Tool for Search {
    const MAY_WAIT: bool = true;

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let call = &invocation.call;
        let folder = Some(invocation.folder_of(&call.actor()?)?).filter(|_| !self.all_projects);
        let limit = self.limit.map_or(10, |limit| limit.0);
        let findings = ops::search::search(call, self.query, folder, limit).await?;
        Ok(invocation.found(findings.iter().map(|finding| json!(finding)).collect()))
    }
}

impl Invocation<'_> {
    /// For a compact status: what its receiver is doing, and the body for a reader that has not had it.
    fn what_reader_lacks(&self, status: &Status) -> Result<Value> {
        let (message, reader) = (&status.message, self.reader_of(status)?);
        let has_body =
            !message.kind.is_notice() && [message.sender(), message.recipient()].contains(&reader);
        let receiver = self.call.worker().read(|view| view.session(&message.recipient().key()))?;
        let receiver = receiver.filter(|it| message.state.is_open() && !it.is_stateless());
        Ok(
            json!({"agent_state": receiver.map(|it| it.state.name()), "body": Some(&message.body).filter(|_| !has_body)}),
        )
    }

    fn list_item(&self, status: &Status) -> Value {
        let mut item = brief(status);
        if !self.is_compact() {
            return item;
        }
        if let Some(fields) = item.as_object_mut() {
            fields.retain(|name, _| {
                !name.ends_with("harness")
                    && !name.ends_with("session_id")
                    && !name.ends_with("_at")
            });
        }
        without_blanks(item)
    }

    pub(super) fn sees_agents(&self) -> bool {
        self.server.client.role != Role::Receiver
    }

    /// Who reads the message's status. A caller that its host does not vouch for is taken to be the
    /// sender only if the message came through this very relay. If that is wrong, it costs a spare
    /// wake, while the opposite mistake would leave a result that nobody hears of.
    pub(super) fn reader_of(&self, status: &Status) -> Result<Party> {
        let sender = status.message.sender();
        let is_sender = !self.call.is_verified() && locked(&self.server.senders).contains(&sender);
        if is_sender { Ok(sender) } else { self.call.actor() }
    }
}

fn brief(status: &Status) -> Value {
    let message = &status.message;
    json!({
        "id": message.id, "alias": message.alias, "kind": message.kind, "state": message.state, "tag": message.tag,
        "harness": message.harness, "session_id": message.session_id,
        "sender_harness": message.sender_harness, "sender_session_id": message.sender_session_id,
        "reply_to": message.reply_to, "created_at": message.created_at, "completed_at": message.completed_at,
        "body_preview": text::cut(&message.body, PREVIEW_CHARS), "obstacle": status.obstacle(),
    })
}
