//! The tool that waits.

use courier_core::mailbox::View;
use courier_core::model::{Milestone, Party, TaskKind};
use courier_core::protocol::{Goal, Role};
use courier_core::wire::Status;
use courier_core::{Error, MessageId, Result, limits, locked};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, Invocation, OneOrMany, Tool};
use crate::ops::wait::{EarlyEnd, Reason, Wait, Waited, Waiter, Watch};
use crate::ops::{self, Reserved};

const USUAL_SECONDS: f64 = 30.0;
/// How long before its host would give the call up a compact wait ends.
const MARGIN_SECONDS: f64 = 5.0;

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
    #[schemars(extend("format" = "wait"))]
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
            seconds: Some(invocation.seconds_to_wait(self.timeout) - invocation.seconds_spent),
            early_end: EarlyEnd::NewsFor(Waiter {
                party: reader.clone(),
                known_mail: locked(&invocation.server.reported_mail).get(&reader).cloned(),
                watch: invocation.watch(is_list),
            }),
        };
        let mut reserved = Reserved::default();
        let waited = invocation
            .cancelled
            .run_until_cancelled(ops::wait::wait(call, wait, &mut reserved))
            .await;
        let mut waited = waited.ok_or_else(|| Error::other("the wait was cancelled"))??;
        invocation.drop_read_results(&reader, &mut waited.statuses)?;
        let answer = invocation.waited(&waited, is_list);
        invocation.remember_what_was_reported(&reader, &waited);
        let offer = ops::mark_read::offer_notices(call, &reader, &answer.shown(waited.statuses))?;
        Ok(Answer { offer, ..answer })
    }
}

impl Invocation<'_> {
    fn seconds_to_wait(&self, asked: Option<f64>) -> f64 {
        if !self.is_compact() {
            return asked.unwrap_or(USUAL_SECONDS);
        }
        let client = &self.server.client;
        let allowed = client.tool_seconds.unwrap_or(client.harness.facts().tool_seconds);
        asked.unwrap_or(f64::INFINITY).min(f64::from(allowed) - MARGIN_SECONDS)
    }

    fn watch(&self, is_list: bool) -> Watch {
        if self.is_compact() {
            Watch::ObstaclesOtherThan(locked(&self.server.reported_obstacles).clone())
        } else if self.sees_agents() && !is_list {
            Watch::Receiver
        } else {
            Watch::Several
        }
    }

    /// A compact sender that waits again is not sent the results that it has read, unless it asks for nothing else.
    fn drop_read_results(&self, reader: &Party, statuses: &mut [Status]) -> Result<()> {
        if !self.is_compact() {
            return Ok(());
        }
        let has_read = |view: &View, Status { message, .. }: &Status| {
            let was_told = message.result.is_some()
                && view.heir_of(&message.sender())?.as_ref() == Some(reader);
            Ok(was_told && view.unread_news(reader, &message.id)?.is_empty())
        };
        let read: Vec<bool> = self
            .call
            .worker()
            .read(|view| statuses.iter().map(|it| has_read(view, it)).collect())?;
        for (status, _) in
            statuses.iter_mut().zip(&read).filter(|(_, is_read)| **is_read && read.contains(&false))
        {
            status.message.result = None;
            status.message.result_attachments.clear();
        }
        Ok(())
    }

    fn waited(&self, waited: &Waited, is_list: bool) -> Answer {
        let mut extras = json!({"wait_reason": waited.reason});
        let next_step = match waited.reason {
            Reason::MailWaiting => {
                Some("You have new mail. Call courier_receive_messages, then wait again.")
            }
            Reason::NoAckAsked => Some(
                "No ACK was asked for, so none will come. Wait for the result, or send with `ack`.",
            ),
            Reason::Timeout if self.is_compact() => Some("Wait again for what is still open."),
            _ => None,
        };
        if let Some(next_step) = next_step {
            extras["next_step"] = json!(next_step);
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
    fn remember_what_was_reported(&self, waiter: &Party, waited: &Waited) {
        if let (Reason::MailWaiting, Some((id, kind))) = (waited.reason, &waited.unfetched)
            && (*kind == TaskKind::Note || self.server.client.role == Role::Controller)
        {
            locked(&self.server.reported_mail).insert(waiter.clone(), id.clone());
        }
        let mut reported = locked(&self.server.reported_obstacles);
        for status in waited.statuses.iter().filter(|_| self.is_compact()) {
            match status.obstacle() {
                Some(obstacle) => reported.insert(status.message.id.clone(), obstacle),
                None => reported.remove(&status.message.id),
            };
        }
    }
}
