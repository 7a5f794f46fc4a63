//! A real task to a real session, followed until it ends or a step breaks.

use std::ops::ControlFlow;
use std::time::Instant;

use courier_core::client::Client;
use courier_core::launch::Start;
use courier_core::model::{MessageState, Milestone};
use courier_core::protocol::{Goal, Request, SendRequest, Sent};
use courier_core::wire::{Cancelled, JobState, Status};
use courier_core::{Alias, Error, Harness, MessageId, Result, Setup, short_duration};

use super::{Check, Verdict};

pub fn round_trip(setup: &Setup, alias: &Alias, seconds: f64, report: &mut impl FnMut(Check)) {
    let mut client = Client::new(setup, Start::Typed);
    let token = format!("courier-ok-{}", &MessageId::generate().short()[MessageId::PREFIX.len()..]);
    let body = format!(
        "This is a test from `courier doctor`. Change nothing. Acknowledge it, then return a result.\nReply with exactly: {token}"
    );
    let request = SendRequest {
        tag: "doctor".parse().ok(),
        ack: true,
        ..SendRequest::new(vec![alias.clone()], body)
    };
    let sent =
        match client.request(&Request::Send(request)).and_then(|sent: Sent| only(sent.messages)) {
            Ok(sent) => sent,
            Err(error) => return report(Check::failed("send", &error)),
        };
    report(Check::ok(
        "send",
        format!("{} is stored for {}", sent.message.id, sent.message.recipient()),
    ));
    let mut trip = Trip { client, id: sent.message.id, began: Instant::now(), seconds, token };
    if let Err(error) = trip.follow(report) {
        report(Check::failed("worker", &error));
    }
    // A test that got stuck must not reach the session hours later. One that finished stays as it is.
    let reason = Some("it was only a test".to_owned());
    if let Err(error) =
        trip.client.request::<Cancelled>(&Request::Cancel { message: trip.id, reason })
    {
        report(Check::failed("clean-up", &error));
    }
}

fn only(statuses: Vec<Status>) -> Result<Status> {
    statuses.into_iter().next().ok_or_else(|| Error::other("the worker's reply names no message"))
}

struct Trip {
    client: Client,
    id: MessageId,
    began: Instant,
    seconds: f64,
    token: String,
}

impl Trip {
    fn follow(&mut self, report: &mut impl FnMut(Check)) -> Result<()> {
        let mut passes = |check: Check| {
            let passed = check.status != Verdict::Fail;
            report(check);
            passed
        };
        let status = self.wait(Milestone::Delivered)?;
        let unfetched = "The session was woken and did not fetch. Look at it: restart it if it predates `courier install`, and answer any approval prompt.";
        if !passes(wake(&status))
            || !passes(self.step("fetch", &status, Milestone::Delivered, unfetched))
        {
            return Ok(());
        }
        let status = self.wait(Milestone::Acknowledged)?;
        if passes(self.step(
            "acknowledge",
            &status,
            Milestone::Acknowledged,
            "Look at the session: it may be waiting for approval of Courier's tools.",
        )) {
            let status = self.wait(Milestone::Completed)?;
            passes(self.result(&status));
        }
        Ok(())
    }

    /// Ends early at a hold. A script between two `inbox` calls is the exception: it will be back.
    fn wait(&mut self, until: Milestone) -> Result<Status> {
        let left = (self.seconds - self.began.elapsed().as_secs_f64()).max(0.0);
        let goal = Goal { messages: vec![self.id.clone()], until, any: false };
        let is_final = |status: &Status| {
            status.obstacle().is_some()
                && status.message.harness != Harness::Shell
                && until == Milestone::Delivered
        };
        only(self.client.wait(&goal, Some(left), |status| {
            if is_final(status) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?)
    }

    fn step(&self, name: &str, status: &Status, milestone: Milestone, remedy: &str) -> Check {
        let elapsed = short_duration(self.began.elapsed().as_secs_f64());
        match status.message.state {
            state if state.has_reached(milestone) => {
                Check::ok(name, format!("{milestone} after {elapsed}"))
            }
            state => {
                Check::bad(Verdict::Fail, name, format!("still {state} after {elapsed}"), remedy)
            }
        }
    }

    fn result(&self, status: &Status) -> Check {
        let message = &status.message;
        let look = format!("Read its answer with `courier status {}`.", message.id.short());
        match &message.result {
            Some(_) if message.state != MessageState::Completed => {
                Check::bad(Verdict::Fail, "result", "the session reported a failure", look)
            }
            Some(result) if !result.contains(&self.token) => Check::bad(
                Verdict::Warn,
                "result",
                "a result came back, but not the one asked for",
                look,
            ),
            _ => self.step(
                "result",
                status,
                Milestone::Completed,
                "Look at the session: it may have answered in its chat, or be waiting for approval.",
            ),
        }
    }
}

fn wake(status: &Status) -> Check {
    if let Some(remote) = &status.message.remote {
        let trouble = status.message.end_reason.clone().or(status.obstacle());
        return match trouble
            .or((!remote.arrived).then(|| format!("it is still {}", remote.describe())))
        {
            Some(detail) => {
                Check::bad(Verdict::Fail, "link", detail, "Run `courier doctor` on both machines.")
            }
            None => {
                Check::ok("link", format!("it {}, which wakes its receiver", remote.describe()))
            }
        };
    }
    let Some(job) = &status.job else { return Check::ok("wake", "none was needed") };
    match (job.state, job.route) {
        (JobState::Submitted, Some(route)) => {
            Check::ok("wake", format!("submitted through {route}"))
        }
        (JobState::Working, Some(route)) if status.message.state != MessageState::Queued => {
            Check::ok("wake", format!("it arrived through {route}"))
        }
        _ if status.message.state != MessageState::Queued => {
            Check::ok("wake", "none was needed: the session fetched its mail first")
        }
        _ => Check::bad(
            Verdict::Fail,
            "wake",
            job.last_error.clone().unwrap_or_else(|| job.label()),
            &job.next_action,
        ),
    }
}
