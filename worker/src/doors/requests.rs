//! The socket's table: which verb each request of the CLI, the console and the hooks leads to.

use std::sync::Arc;

use courier_core::protocol::{Envelope, Request};
use courier_core::{Alias, Error, Result};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::Doors;
use crate::ops::finish::Finish;
use crate::ops::judge::Judge;
use crate::ops::resend::Resend;
use crate::ops::wait::{EarlyEnd, Wait};
use crate::ops::{self, Call, Reserved, Who};
use crate::runtime::{embedder, indexer};

pub async fn answer(
    doors: &Arc<Doors>,
    envelope: Envelope<Request>,
    reserved: &mut Reserved,
) -> Result<Box<RawValue>> {
    let Envelope { key, config, spent, request, .. } = envelope;
    let who = script_of(&request).cloned().map_or(Who::Operator, Who::Script);
    let call = &Call { services: doors.services.clone(), who, key, named_config: config };
    let worker = call.worker();
    let left = |seconds: Option<f64>| seconds.map(|seconds| seconds - spent);
    match request {
        Request::Ping => json(worker.info()),
        Request::Stop => {
            worker.stopping.cancel();
            json(worker.info())
        }
        Request::Upgrade => json(()),
        Request::Changes { seen } => json(worker.changes.commits_other_than(seen).await),
        Request::Relays => json(worker.relays.members()),
        Request::Index => json(indexer::catch_up(worker).await?),
        Request::Meaning { text } => json(Box::pin(embedder::meaning_of(worker, &text)).await?),
        Request::Mcp(_) => Err(Error::invalid("this connection cannot carry MCP")),

        Request::Workspaces { seen } => json(doors.workspace_status(seen).await),
        Request::SetMode { workspace, mode } => json(doors.workspaces.set_mode(&workspace, mode)?),
        Request::SetHttpProject { project } => json(doors.set_http_project(project)?),

        Request::Hook(report) => json(ops::hook::report(call, *report, reserved).await?),
        Request::Edited { session, paths } => {
            ops::hook::edited(call, session, paths);
            json(())
        }
        Request::RefreshSessions => json(ops::sessions::refresh(call).await?),
        Request::Greet { harness, keeper } => json(ops::greet::greet(harness, &keeper).await),
        Request::Bind(request) => json(ops::bind::bind(call, request).await?),
        Request::Unbind { alias } => json(ops::unbind::unbind(call, alias).await?),
        Request::Join { alias, cwd } => json(ops::join::join(call, alias, cwd).await?),

        Request::Send(request) => {
            let sent = ops::send::send(call, request).await?;
            // The client's next request may be a wait for these.
            let ids = sent.messages.iter().map(|status| &status.message.id);
            reserved.awaited = ids.map(|id| worker.awaited.enter(id)).collect();
            json(sent)
        }
        Request::Wait { goal, seconds, known_obstacles } => {
            let early_end = EarlyEnd::ObstaclesOtherThan(known_obstacles);
            let wait = Wait { goal, seconds: left(seconds), early_end };
            json(ops::wait::wait(call, wait, reserved).await?.statuses)
        }
        Request::MarkRead { statuses, .. } => {
            json(ops::mark_read::mark_read(call, statuses).await?)
        }
        Request::Retry { message, force, shell } => {
            json(ops::retry::retry(call, message, force, shell).await?)
        }
        Request::Cancel { message, reason } => {
            json(ops::cancel::cancel(call, message, reason).await?)
        }
        Request::CancelTagged { tag, reason } => {
            json(ops::cancel::cancel_tagged(call, tag, reason).await?)
        }
        Request::Resend { message, to, expect_revision } => {
            json(ops::resend::resend(call, Resend { message, to, expect_revision }).await?.new)
        }

        Request::AddToPool { pool, members } => json(ops::pool::add(call, pool, members).await?),
        Request::RemoveFromPool { pool, members } => {
            json(ops::pool::remove(call, pool, members).await?)
        }
        Request::Release { message, pid } => json(ops::pool::release(call, message, pid).await?),
        Request::MayResume { session } => json(ops::pool::may_resume(call, session).await?),
        // Boxed, so that the commonest requests do not carry their state.
        Request::Hub { order, pid } => json(Box::pin(ops::hub::order(call, order, pid)).await?),
        Request::CheckPlan(request) => json(Box::pin(ops::plan::check(call, request)).await?),
        Request::StartPlan(request) => json(Box::pin(ops::plan::start(call, request)).await?),
        Request::SteerPlan { plan, order, pid, is_trial } => {
            json(ops::plan::steer(call, plan, order, pid, is_trial).await?)
        }

        Request::Answer { item, text, pid } => {
            json(ops::answer::answer(call, item, text, pid).await?)
        }
        Request::Judge { message, verdict, reason, pid, .. } => {
            let request =
                Judge { message, verdict, reason, attachments: Vec::new(), pid: Some(pid) };
            json(ops::judge::judge(call, request).await?)
        }
        Request::Dismiss { items, pid } => json(ops::dismiss::dismiss(call, items, pid).await?),
        Request::Approvals => json(ops::approve::answerable(worker).await?),
        Request::Approve { item, verdict, pid } => {
            json(ops::approve::approve(call, &item, verdict, pid).await?)
        }
        Request::AwaitVerdict(dialog) => json(ops::approve::await_verdict(worker, dialog).await?),
        Request::CloseDialog { session } => {
            json(ops::approve::close_dialog(worker, session).await?)
        }

        Request::Inbox { wait: false, .. } => json(ops::inbox::inbox(call).await?),
        Request::Inbox { wait: true, seconds, .. } => {
            json(ops::inbox::wait_for_mail(call, left(seconds), reserved).await?)
        }
        Request::Confirm(offer) => json(ops::confirm::confirm(worker, offer).await?),
        Request::Acknowledge { message, .. } => {
            json(ops::acknowledge::acknowledge(call, message).await?)
        }
        Request::Progress { message, text, .. } => {
            json(ops::progress::progress(call, message, text).await?)
        }
        Request::Finish { message, result, kind, attachments, .. } => {
            json(ops::finish::finish(call, Finish { message, kind, result, attachments }).await?)
        }

        Request::Import(files) => json(ops::import::import(call, files).await?),
        Request::Prune { before } => json(ops::prune::prune(call, before).await?),
        Request::RecordPattern(pattern) => json(ops::patterns::record(call, pattern).await?),
        Request::Attest { pattern, attestation } => {
            json(ops::patterns::attest(call, pattern, attestation).await?)
        }
        Request::Memory { seat, request } => json(ops::memory::command(call, seat, request).await?),
    }
}

/// The alias that a command was given with `--as`. Without one, it speaks for the operator.
fn script_of(request: &Request) -> Option<&Alias> {
    match request {
        Request::Send(request) => request.from.as_ref(),
        Request::Judge { alias, .. } => alias.as_ref(),
        Request::MarkRead { alias, .. }
        | Request::Inbox { alias, .. }
        | Request::Acknowledge { alias, .. }
        | Request::Progress { alias, .. }
        | Request::Finish { alias, .. } => Some(alias),
        _ => None,
    }
}

fn json(value: impl Serialize) -> Result<Box<RawValue>> {
    Ok(to_raw_value(&value)?)
}
