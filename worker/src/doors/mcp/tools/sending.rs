//! A controller's tools.

use courier_core::git::Branch;
use courier_core::model::{Kind, Release, TaskKind, Terms};
use courier_core::protocol::{BindRequest, SendRequest, Sent};
use courier_core::wire::{JobState, Status};
use courier_core::{
    Alias, Error, Harness, MessageId, Result, SessionId, SessionKey, Tag, briefing, limits, locked,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, CallerId, Invocation, OneOrMany, Tool, on};
use crate::ops;
use crate::ops::arguments::{Count, Seconds};
use crate::ops::dispatch::Dispatch;
use crate::ops::resend::Resend;

/// Bind an alias to one exact session; with no session_id, to your own.
#[derive(Deserialize, JsonSchema)]
pub struct BindTarget {
    alias: Alias,
    harness: Option<Harness>,
    session_id: Option<SessionId>,
    title: Option<String>,
    /// Move an alias that names another session
    #[serde(default)]
    replace: bool,
    caller_session_id: Option<CallerId>,
}

impl Tool for BindTarget {
    fn caller(&self) -> Option<&CallerId> {
        self.caller_session_id.as_ref()
    }

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let Self { alias, harness, session_id, title, replace, .. } = self;
        let session = match (harness, session_id) {
            (Some(harness), Some(id)) => SessionKey::new(harness, id),
            (None, Some(_)) => {
                return Err(Error::invalid(
                    "the argument `harness` is required with `session_id`.",
                ));
            }
            (Some(harness), None) if harness != invocation.server.client.harness => {
                return Err(Error::invalid(
                    "the argument `session_id` is required, unless you bind your own session.",
                ));
            }
            (_, None) => invocation.call.receiver()?.party.key(),
        };
        let request = BindRequest { alias, session, title, replace, expect_revision: None };
        let binding = ops::bind::bind(&invocation.call, request).await?;
        Ok(if invocation.is_compact() {
            json!({"revision": binding.revision})
        } else {
            json!(binding)
        }
        .into())
    }
}

/// Store a task for an alias and wake its session. The reply says whether its result will wake you.
#[derive(Deserialize, JsonSchema)]
pub struct SendMessage {
    alias: Option<Alias>,
    /// Instead: one message to each
    #[serde(default)]
    #[schemars(length(max = limits::LIST_ITEMS))]
    aliases: Vec<Alias>,
    /// A message id; with no alias, goes to its other party
    reply_to: Option<MessageId>,
    /// The whole task, up to 6000 characters
    body: String,
    /// One task for each, added to body
    #[serde(default)]
    #[schemars(length(max = limits::LIST_ITEMS))]
    each: Vec<String>,
    /// Ask even a compact session for one
    #[serde(default)]
    ack: bool,
    /// A note expects no result; ask a question as a task
    kind: Option<TaskKind>,
    /// Seconds from now, or a Unix time
    deadline: Option<Seconds>,
    /// Ids of tasks that must complete first; it gets their results
    #[serde(default)]
    #[schemars(length(max = limits::LIST_ITEMS))]
    after: Vec<MessageId>,
    sender_session_id: Option<SessionId>,
    /// false: no wake; it waits for the session's next turn
    dispatch: Option<bool>,
    /// A desktop app may leave a busy chat to reach it
    #[schemars(extend("default" = true))]
    allow_busy_navigation: Option<bool>,
    /// Join a running turn at its next safe point
    #[schemars(extend("default" = true))]
    priority: Option<bool>,
    /// The same key and content give the same message
    idempotency_key: Option<String>,
    /// A label for a group of messages
    tag: Option<Tag>,
    /// A command that must pass on the work, from the user's [checks] allow
    check: Option<String>,
    /// The alias that must accept the work
    review: Option<Alias>,
    /// A branch to merge the work into, from the user's [checks] land
    land: Option<Branch>,
    /// How often the receiver may report before the task fails; 3 if absent
    rounds: Option<Count>,
    /// Paths of files to copy along
    #[serde(default)]
    attachments: Vec<String>,
    caller_session_id: Option<CallerId>,
}

impl Tool for SendMessage {
    fn caller(&self) -> Option<&CallerId> {
        self.caller_session_id.as_ref()
    }

    fn sender_label(&self) -> Option<&SessionId> {
        self.sender_session_id.as_ref()
    }

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let dispatch = self.dispatch.unwrap_or(true);
        if !dispatch && (self.priority == Some(true) || self.allow_busy_navigation == Some(true)) {
            return Err(Error::invalid(
                "`priority` and `allow_busy_navigation` describe a wake, and `dispatch: false` sends none. Drop one or the other.",
            ));
        }
        let aliases = OneOrMany::of(self.alias, self.aliases, "`alias` or `aliases`")?;
        let attachments = invocation.attachments(self.attachments).await?;
        let is_list = aliases.is_list || !self.each.is_empty();
        let request = SendRequest {
            each: self.each,
            ack: self.ack,
            reply_to: self.reply_to,
            kind: self.kind.unwrap_or(TaskKind::Task),
            deadline: self.deadline.map(|seconds| seconds.0),
            after: self.after,
            attachments: attachments.paths.clone(),
            idempotency_key: self.idempotency_key,
            tag: self.tag,
            gates: Terms {
                check: self.check,
                review: self.review,
                land: self.land,
                rounds: self.rounds.map(|count| count.0.try_into().unwrap_or(u32::MAX)),
            },
            dispatch,
            priority: self.priority,
            allow_busy_navigation: self.allow_busy_navigation.unwrap_or(true),
            ..SendRequest::new(aliases.values, self.body)
        };
        let sent = ops::send::send(&invocation.call, request).await;
        let sent = sent.map_err(|failure| attachments.explain(failure))?;
        locked(&invocation.server.senders)
            .extend(sent.messages.first().map(|status| status.message.sender()));
        if invocation.is_compact() {
            let sender = invocation.call.actor()?;
            let holds_a_task =
                invocation.call.worker().read(|view| view.task_in_hand(&sender))?.is_some();
            return Ok(compact_receipt(&sent, is_list, holds_a_task).into());
        }
        let mut extras =
            json!({"sender_can_be_woken": sent.sender_can_be_woken, "next_step": next_step(&sent)});
        sent.warning.iter().for_each(|warning| extras["warning"] = json!(warning));
        match sent.messages.as_slice() {
            [status] if !is_list => invocation.dispatched(status, self.priority, extras),
            several => Ok(invocation.receipts(several, extras)),
        }
    }
}

/// The ids are in the order of the aliases, or of `each`.
fn compact_receipt(sent: &Sent, is_list: bool, holds_a_task: bool) -> Value {
    let mut ids = sent.messages.iter().map(|status| briefing::id_for_sender(&status.message));
    let mut receipt =
        if is_list { json!({"ids": ids.collect::<Vec<_>>()}) } else { json!({"id": ids.next()}) };
    receipt["sender_can_be_woken"] = json!(sent.sender_can_be_woken);
    sent.warning.iter().for_each(|warning| receipt["warning"] = json!(warning));
    receipt["next_step"] = json!(match sent.messages.as_slice() {
        all if all.iter().any(|it| it.needs_attention() || it.message.kind == Kind::Note) =>
            next_step(sent),
        // A repeat of a send whose tasks have ended since will be followed by no wake.
        all if all.iter().all(|it| !it.message.state.is_open()) =>
            "It has ended. Call courier_wait_for_receipt for the result.",
        _ if !sent.sender_can_be_woken => next_step(sent),
        _ if holds_a_task =>
            "End your turn, with no closing line: you will be woken for the answer.",
        [_] => "End your turn: the result will wake you.",
        _ => "End your turn: you are woken when all are done, or if one fails or stalls.",
    });
    receipt
}

fn next_step(sent: &Sent) -> &'static str {
    if sent.messages.iter().any(Status::needs_attention) {
        "It is stored, and held until the operator acts. Tell the user."
    } else if sent.messages.iter().all(|status| status.message.kind == Kind::Note) {
        "A note has no result."
    } else if sent.sender_can_be_woken {
        "You will be woken by the result, so you may end your turn. Or call courier_wait_for_receipt."
    } else {
        "This session cannot be woken. Call courier_wait_for_receipt for the result."
    }
}

/// Ask again for a stored message's wake. Never repeats one that may have gone out.
#[derive(Deserialize, JsonSchema)]
pub struct DispatchMessage {
    message_id: MessageId,
    /// A desktop app may leave a busy chat to reach it
    #[serde(default = "on")]
    allow_busy_navigation: bool,
    /// Join a running turn at its next safe point
    #[schemars(extend("default" = true))]
    priority: Option<bool>,
}

impl Tool for DispatchMessage {
    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let Self { message_id: message, allow_busy_navigation, priority } = self;
        let request = Dispatch { message, priority, allow_busy_navigation };
        let status = ops::dispatch::dispatch(&invocation.call, request).await?;
        invocation.dispatched(&status, priority, json!({}))
    }
}

/// Cancel a message of yours. `outcome` is never_seen, seen (the receiver is told) or already_finished.
#[derive(Deserialize, JsonSchema)]
pub struct CancelMessage {
    message_id: MessageId,
    reason: Option<String>,
    caller_session_id: Option<CallerId>,
}

impl Tool for CancelMessage {
    fn caller(&self) -> Option<&CallerId> {
        self.caller_session_id.as_ref()
    }

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let cancelled = ops::cancel::cancel(&invocation.call, self.message_id, self.reason).await?;
        let extras = json!({"outcome": cancelled.outcome, "note": cancelled.explanation()});
        Ok(invocation.receipt(&cancelled.status, extras))
    }
}

/// Move an open task of yours from a dead session: a new message supersedes the old.
#[derive(Deserialize, JsonSchema)]
pub struct ResendMessage {
    message_id: MessageId,
    /// If absent, its own, since rebound
    alias: Option<Alias>,
    caller_session_id: Option<CallerId>,
}

impl Tool for ResendMessage {
    fn caller(&self) -> Option<&CallerId> {
        self.caller_session_id.as_ref()
    }

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let request = Resend { message: self.message_id, to: self.alias, expect_revision: None };
        let resent = ops::resend::resend(&invocation.call, request).await?;
        let extras = match invocation.is_compact() {
            true => json!({"id": resent.new.message.id}),
            false => json!({"supersedes": resent.superseded}),
        };
        Ok(invocation.receipt(&resent.new, extras))
    }
}

impl Invocation<'_> {
    /// A receipt with what harness-courier's senders read of the hand-off.
    fn dispatched(
        &self,
        status: &Status,
        priority: Option<bool>,
        mut extras: Value,
    ) -> Result<Answer> {
        let Some(job) =
            status.job.as_ref().filter(|_| status.message.is_on_its_way() && !self.is_compact())
        else {
            return Ok(self.receipt(status, extras));
        };
        let requested = priority.unwrap_or(self.call.config()?.policy.default_priority);
        extras["desktop_delivery"] = if job.state == JobState::Held
            && job.release == Some(Release::Operator)
        {
            let submitted = job.last_delivery.submitted;
            json!({
                "submitted": submitted,
                "reason": job.last_error,
                "outcome_uncertain": submitted.is_none(),
                "note": job.next_action,
            })
        } else {
            json!({
                "submitted": null, "transport": "persistent_outbox", "requested_priority": requested,
                "effective_priority": job.priority, "note": "Stored. Only the receiver's ACK proves receipt.",
            })
        };
        extras["dispatch_queue"] = json!(job);
        extras["dispatch_queue"]["worker_start_requested"] = json!(false);
        extras["dispatch_queue"]["worker_pid"] = json!(std::process::id());
        Ok(self.receipt(status, extras))
    }
}
