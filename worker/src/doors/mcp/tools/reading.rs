//! The tools that look and wait.

use courier_core::model::{Milestone, Party, Session, TaskKind};
use courier_core::protocol::{Goal, Role};
use courier_core::wire::Status;
use courier_core::{Alias, Error, MessageId, Result, Tag, limits, locked, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Invocation, OneOrMany, Tool, on};
use crate::ops::arguments::{Between, Count};
use crate::ops::list::List;
use crate::ops::sessions::Listed;
use crate::ops::wait::{EarlyEnd, Reason, Wait, Waited, Waiter};
use crate::ops::{self, Reserved};

const PREVIEW_CHARS: usize = 80;

/// List agent sessions, newest first, and the aliases bound to them.
#[derive(Deserialize, JsonSchema)]
pub struct ListSessions {}

impl Tool for ListSessions {
    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let Listed { sessions, bindings } = ops::sessions::list(&invocation.call).await?;
        let mut listed = sessions.items;
        let value = |listed: &[Session]| {
            let truncated = (listed.len() as u64) < sessions.total;
            json!({"peers": listed, "bindings": bindings, "truncated": truncated})
        };
        while listed.len() > 1 && !invocation.budget().holds(&value(&listed)) {
            // The oldest go first, and closed ones before any that could be bound.
            listed.remove(
                listed.iter().rposition(|session| !session.online).unwrap_or(listed.len() - 1),
            );
        }
        Ok(value(&listed).into())
    }
}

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
        let (status, extras) = if invocation.sees_agents() {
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

/// Wait for a message's result or ACK. A timeout fails nothing: wait again, do not resend.
#[derive(Deserialize, JsonSchema)]
pub struct WaitForReceipt {
    message_id: Option<MessageId>,
    /// Instead: wait for all of these
    #[serde(default)]
    #[schemars(length(max = limits::LIST_ITEMS))]
    message_ids: Vec<MessageId>,
    /// One of message_ids is enough
    #[serde(default)]
    any: bool,
    /// Seconds; 30 if absent
    #[schemars(range(min = 0, max = limits::MCP_WAIT_SECONDS))]
    timeout: Option<f64>,
    until: Option<Until>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Until {
    Acknowledged,
    Completed,
}

impl Tool for WaitForReceipt {
    const MAY_WAIT: bool = true;

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let call = &invocation.call;
        let OneOrMany { values: messages, is_list } =
            OneOrMany::of(self.message_id, self.message_ids, "`message_id` or `message_ids`")?;
        let first = messages
            .first()
            .ok_or_else(|| Error::invalid("the argument `message_id` is required."))?;
        let reader = invocation.reader_of(&ops::status::of_message(call, first.clone())?)?;
        let until = match self.until {
            Some(Until::Acknowledged) => Milestone::Acknowledged,
            Some(Until::Completed) | None => Milestone::Completed,
        };
        let wait = Wait {
            goal: Goal { messages, until, any: self.any },
            seconds: Some(self.timeout.unwrap_or(30.0) - invocation.seconds_spent),
            early_end: EarlyEnd::NewsFor(Waiter {
                party: reader.clone(),
                known_mail: locked(&invocation.server.reported_mail).get(&reader).cloned(),
                watches_receiver: invocation.sees_agents() && !is_list,
            }),
        };
        let mut reserved = Reserved::default();
        let waited = invocation
            .cancelled
            .run_until_cancelled(ops::wait::wait(call, wait, &mut reserved))
            .await;
        let waited = waited.ok_or_else(|| Error::other("the wait was cancelled"))??;
        let offer = ops::mark_read::offer_notices(call, &reader, &waited.statuses)?;
        invocation.remember_reported_mail(reader, &waited);
        Ok(Answer { offer, ..invocation.waited(&waited, is_list) })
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
        let mut page = ops::list::list(&invocation.call, list)?.map(|status| brief(&status));
        while page.items.len() > 1 && !invocation.budget().holds(&page) {
            page.items.pop();
            page.truncated = true;
        }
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
    fn waited(&self, waited: &Waited, is_list: bool) -> Answer {
        let mut extras = json!({"wait_reason": waited.reason});
        if waited.reason == Reason::MailWaiting {
            extras["next_step"] =
                json!("You have new mail. Call courier_receive_messages, then wait again.");
        }
        if let Some(agent) = &waited.agent {
            extras["agent"] = json!(agent);
        }
        match waited.statuses.as_slice() {
            [status] if !is_list => self.receipt(status, extras),
            several => self.receipts(several, extras),
        }
    }

    /// A question ends every wait until it is fetched. A note ends only one, and so does any mail of a
    /// controller, which has no tool to fetch with and could otherwise never wait again.
    fn remember_reported_mail(&self, waiter: Party, waited: &Waited) {
        if let (Reason::MailWaiting, Some((id, kind))) = (waited.reason, &waited.unfetched)
            && (*kind == TaskKind::Note || self.server.client.role == Role::Controller)
        {
            locked(&self.server.reported_mail).insert(waiter, id.clone());
        }
    }

    fn sees_agents(&self) -> bool {
        self.server.client.role != Role::Receiver
    }

    /// Who reads the message's status. A caller that its host does not vouch for is taken to be the
    /// sender only if the message came through this very relay. If that is wrong, it costs a spare
    /// wake, while the opposite mistake would leave a result that nobody hears of.
    fn reader_of(&self, status: &Status) -> Result<Party> {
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
