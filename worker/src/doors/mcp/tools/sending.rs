//! A controller's tools.

use courier_core::model::{JobOptions, JobState, Kind, Release, Status};
use courier_core::protocol::{BindRequest, SendRequest};
use courier_core::{Error, Harness, MessageId, Result, SessionKey, locked};
use serde_json::{Value, json};

use super::{Answer, Call};
use crate::ops::send;
use crate::routes::liveness;

impl Call<'_> {
    pub(super) async fn bind(&self) -> Result<Answer> {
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
            liveness::bind(self.worker, self.origin.key.clone(), request, self.origin.actor())
                .await?
        )
        .into())
    }

    pub(super) async fn send(&self) -> Result<Answer> {
        let sender =
            self.origin.sender(self.server, self.arguments.optional("sender_session_id")?)?;
        let (request, is_list) = self.send_request(&sender.session)?;
        locked(&self.server.senders).insert(sender.session.clone());
        let sent = send::send(self.worker, self.origin.key.clone(), request, sender).await?;
        let next_step = match sent.sender_can_be_woken {
            _ if sent.messages.iter().any(Status::needs_attention) => {
                "It is stored, and held until the operator acts. Tell the user."
            }
            _ if sent.messages.iter().all(|status| status.message.kind == Kind::Note) => {
                "A note has no result."
            }
            true => {
                "You will be woken by the result, so you may end your turn. Or call courier_wait_for_receipt."
            }
            false => "This session cannot be woken. Call courier_wait_for_receipt for the result.",
        };
        let extras =
            json!({"sender_can_be_woken": sent.sender_can_be_woken, "next_step": next_step});
        match sent.messages.as_slice() {
            [status] if !is_list => self.dispatched(status, extras),
            several => Ok(self.receipts(several, extras)),
        }
    }

    /// Also says whether the recipients were given as a list.
    fn send_request(&self, sender: &SessionKey) -> Result<(SendRequest, bool)> {
        let arguments = &self.arguments;
        let (priority, navigation) =
            (arguments.flag("priority"), arguments.flag("allow_busy_navigation"));
        let dispatch = arguments.flag("dispatch").unwrap_or(true);
        if !dispatch && (priority == Some(true) || navigation == Some(true)) {
            return Err(Error::invalid(
                "`priority` and `allow_busy_navigation` describe a wake, and `dispatch: false` sends none. Drop one or the other.",
            ));
        }
        let (aliases, is_list) = arguments.one_or_many("alias", "aliases")?;
        let request = SendRequest {
            reply_to: arguments.optional("reply_to")?,
            kind: arguments.optional("kind")?.unwrap_or(Kind::Task),
            deadline: arguments.number("deadline"),
            after: arguments.list("after")?,
            attachments: self.attachments(sender)?,
            idempotency_key: arguments.optional("idempotency_key")?,
            tag: arguments.optional("tag")?,
            dispatch,
            priority,
            allow_busy_navigation: navigation.unwrap_or(true),
            ..SendRequest::new(aliases, arguments.required("body")?)
        };
        Ok((request, is_list))
    }

    pub(super) async fn dispatch(&self) -> Result<Answer> {
        let (id, options): (MessageId, _) =
            (self.arguments.required("message_id")?, self.job_options()?);
        let (key, actor) = (self.origin.key.clone(), self.origin.actor());
        self.dispatched(
            &self.worker.write(move |tx| tx.dispatch(&key, &id, options, &actor)).await?,
            json!({}),
        )
    }

    pub(super) async fn cancel(&self) -> Result<Answer> {
        let (id, reason): (MessageId, Option<String>) =
            (self.arguments.required("message_id")?, self.arguments.optional("reason")?);
        let (key, actor) =
            (self.origin.key.clone(), self.origin.sender(self.server, None)?.session);
        let cancelled =
            self.worker.write(move |tx| tx.cancel(&key, &id, reason.as_deref(), &actor)).await?;
        Ok(self.receipt(
            &cancelled.status,
            json!({"outcome": cancelled.outcome, "note": cancelled.outcome.explanation()}),
        ))
    }

    pub(super) async fn resend(&self) -> Result<Answer> {
        let (id, alias): (MessageId, _) =
            (self.arguments.required("message_id")?, self.arguments.optional("alias")?);
        let (key, actor, options) = (
            self.origin.key.clone(),
            self.origin.sender(self.server, None)?.session,
            self.job_options()?,
        );
        let extras = json!({"supersedes": id});
        Ok(self.receipt(
            &self
                .worker
                .write(move |tx| tx.resend(&key, &id, (alias.as_ref(), None), options, &actor))
                .await?,
            extras,
        ))
    }

    fn job_options(&self) -> Result<JobOptions> {
        Ok(JobOptions {
            priority: self
                .worker
                .settings
                .current()?
                .policy
                .priority(self.arguments.flag("priority")),
            allow_busy_navigation: self.arguments.flag("allow_busy_navigation").unwrap_or(true),
        })
    }

    /// A receipt with what harness-courier's senders read of the hand-off.
    fn dispatched(&self, status: &Status, mut extras: Value) -> Result<Answer> {
        let Some(job) = status.job.as_ref().filter(|_| status.message.state.awaits_ack()) else {
            return Ok(self.receipt(status, extras));
        };
        let requested = self
            .arguments
            .flag("priority")
            .unwrap_or(self.worker.settings.current()?.policy.default_priority);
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
