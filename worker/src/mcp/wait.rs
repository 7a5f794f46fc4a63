//! `courier_wait_for_receipt`: sleeps on changes, and ends early if more waiting would not help.

use std::time::Duration;

use courier_core::model::{JobState, MessageState, Milestone, Release, Status, TurnState};
use courier_core::{MessageId, Result, Timestamp};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::agent::{self, Agent, Probe, UNRECEIVED_AFTER_SECONDS};
use crate::worker::Worker;

const PROBE_INTERVAL: Duration = Duration::from_secs(5);
/// A probe may take this long, and must not push the wait past its end.
const TIME_TO_PROBE: Duration = Duration::from_secs(3);
/// How long a state that often passes by itself must last before it is reported.
const SETTLE_SECONDS: f64 = 5.0;

pub struct Wait {
    pub id: MessageId,
    pub until: Milestone,
    pub seconds: f64,
    pub watches_agent: bool,
}

/// The Status, and the fields that a controller gets with it.
pub async fn wait(worker: &Worker, request: &Wait) -> Result<(Status, Value)> {
    let deadline = Instant::now() + Duration::from_secs_f64(request.seconds);
    let recipient = worker.read(|view| view.status(&request.id))?.message.recipient();
    let mut changes = worker.notices.subscribe(&recipient);
    let (mut probe, mut next_probe) = (Probe::none(), Instant::now());
    loop {
        let status = worker.read(|view| view.status(&request.id))?;
        let (reached, now) = (status.message.state.has_reached(request.until), Instant::now());
        if request.watches_agent && !reached && now >= next_probe {
            next_probe = now + PROBE_INTERVAL;
            probe = Probe::take(worker, &recipient, now + TIME_TO_PROBE < deadline).await?;
            continue;
        }
        let agent = request
            .watches_agent
            .then(|| agent::of_recipient(worker, &status, &probe))
            .transpose()?;
        let reason = match &agent {
            _ if reached => Some("receipt"),
            Some(agent) if needs_attention(&status, agent) => Some("attention_required"),
            _ => (now >= deadline).then_some("timeout"),
        };
        if let Some(reason) = reason {
            return Ok((
                status,
                agent.map_or(json!({}), |agent| json!({"agent": agent, "wait_reason": reason})),
            ));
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
    let stuck = status.job.as_ref().filter(|_| message.state.awaits_ack()).is_some_and(|job| {
        let age = now.seconds_since(job.updated_at);
        match job.state {
            JobState::Held if job.release == Some(Release::Automatic) => age >= SETTLE_SECONDS,
            JobState::Held | JobState::Exhausted => true,
            JobState::Submitted if message.state == MessageState::Queued => {
                (job.unfetched && agent.turn_state != TurnState::Running)
                    || (age >= UNRECEIVED_AFTER_SECONDS && agent.turn_state == TurnState::Idle)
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
