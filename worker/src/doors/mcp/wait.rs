//! `courier_wait_for_receipt`: sleeps on changes, and ends early if more waiting would not help.

use std::time::Duration;

use courier_core::model::{JobState, MessageState, Release, Status, TurnState};
use courier_core::protocol::Goal;
use courier_core::{Result, SessionKey, Timestamp};
use serde::Serialize;
use tokio::time::{Instant, sleep_until};

use super::agent::{self, Agent, Probe, UNRECEIVED_AFTER_SECONDS};
use crate::runtime::Worker;

const PROBE_INTERVAL: Duration = Duration::from_secs(5);
/// A probe may take this long, and must not push the wait past its end.
const TIME_TO_PROBE: Duration = Duration::from_secs(3);
/// How long a state that often passes by itself must last before it is reported.
const SETTLE_SECONDS: f64 = 5.0;

pub struct Wait {
    pub goal: Goal,
    pub seconds: f64,
    /// Whether to watch the receiver too. Only for one message.
    pub watches_agent: bool,
    pub waiter: SessionKey,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Receipt,
    AttentionRequired,
    /// The waiter was sent something, perhaps a question that the result depends on.
    MailWaiting,
    Timeout,
}

pub struct Waited {
    pub statuses: Vec<Status>,
    pub reason: Reason,
    pub agent: Option<Agent>,
}

pub async fn wait(worker: &Worker, request: &Wait) -> Result<Waited> {
    let deadline = Instant::now() + Duration::from_secs_f64(request.seconds);
    let read = || {
        worker.read(|view| {
            Ok((view.statuses_of(&request.goal.messages)?, view.mail_mark(&request.waiter)?))
        })
    };
    let (at_first, mail_at_first) = read()?;
    let recipients = at_first.iter().map(|status| status.message.recipient());
    let mut changes = worker.changes.subscribe_all(recipients.chain([request.waiter.clone()]));
    let (mut probe, mut next_probe) = (Probe::none(), Instant::now());
    loop {
        let (statuses, mail) = read()?;
        let (reached, now) = (request.goal.is_met_by(&statuses), Instant::now());
        let watched = statuses.first().filter(|_| request.watches_agent);
        if let Some(status) = watched.filter(|_| !reached && now >= next_probe) {
            next_probe = now + PROBE_INTERVAL;
            probe =
                Probe::take(worker, &status.message.recipient(), now + TIME_TO_PROBE < deadline)
                    .await?;
            continue;
        }
        let agent =
            watched.map(|status| agent::of_recipient(worker, status, &probe)).transpose()?;
        let reason = match watched.zip(agent.as_ref()) {
            _ if reached => Some(Reason::Receipt),
            _ if mail != mail_at_first => Some(Reason::MailWaiting),
            Some((status, agent)) if needs_attention(status, agent) => {
                Some(Reason::AttentionRequired)
            }
            None if statuses.len() > 1 && statuses.iter().any(Status::needs_attention) => {
                Some(Reason::AttentionRequired)
            }
            _ => (now >= deadline).then_some(Reason::Timeout),
        };
        if let Some(reason) = reason {
            return Ok(Waited { statuses, reason, agent });
        }
        tokio::select! {
            // Whatever changed, it may have outdated what the host said.
            () = changes.changed() => probe = Probe::none(),
            () = sleep_until(if request.watches_agent { deadline.min(next_probe) } else { deadline }) => {}
        }
    }
}

fn needs_attention(status: &Status, agent: &Agent) -> bool {
    let (message, now) = (&status.message, Timestamp::now());
    if message.withheld {
        return status.needs_attention();
    }
    let stuck = status.needs_attention()
        || status.job.as_ref().filter(|_| message.state.awaits_ack()).is_some_and(|job| {
            let age = now.seconds_since(job.updated_at);
            match job.state {
                JobState::Held => job.release == Some(Release::Automatic) && age >= SETTLE_SECONDS,
                JobState::Submitted => {
                    message.state == MessageState::Queued
                        && age >= UNRECEIVED_AFTER_SECONDS
                        && agent.turn_state == TurnState::Idle
                }
                _ => false,
            }
        });
    let has_had_it = message
        .acknowledged_at
        .or(message.delivered_at)
        .is_some_and(|at| now.seconds_since(at) >= SETTLE_SECONDS);
    match agent.turn_state {
        TurnState::ApprovalRequested | TurnState::WaitingForInput => true,
        TurnState::Idle | TurnState::StopObserved => stuck || has_had_it,
        _ => stuck,
    }
}
