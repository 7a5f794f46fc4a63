//! Waits for messages to reach a milestone, and ends early if more waiting would not help.

use std::collections::HashMap;
use std::time::Duration;

use courier_core::model::{MessageState, Party, Release, StateCause, TaskKind, TurnState};
use courier_core::protocol::Goal;
use courier_core::wire::{JobState, Status};
use courier_core::{MessageId, Result, Timestamp, limits};
use serde::Serialize;
use tokio::time::Instant;

use super::status::agent::{self, Agent, Probe, UNRECEIVED_AFTER_SECONDS};
use super::{Call, Reserved};
use crate::runtime::Worker;

const PROBE_INTERVAL: Duration = Duration::from_secs(5);
/// A probe may take this long, and must not push the wait past its end.
const TIME_TO_PROBE: Duration = Duration::from_secs(3);
/// How long a state that often passes by itself must last before it is reported.
const SETTLE_SECONDS: f64 = 5.0;

pub struct Wait {
    pub goal: Goal,
    /// With none, it has no limit.
    pub seconds: Option<f64>,
    pub early_end: EarlyEnd,
}

/// What ends a wait before its goal is met or its time is up.
pub enum EarlyEnd {
    Never,
    /// For a command, which prints each new obstacle and waits again. It knows of these, one for each message.
    ObstaclesOtherThan(Vec<Option<String>>),
    /// For an agent, which can do nothing else while it waits: new mail, or a task that is stuck.
    NewsFor(Waiter),
}

pub struct Waiter {
    pub party: Party,
    /// Mail that does not end the wait, since the waiter has been told of it and need not fetch it.
    pub known_mail: Option<MessageId>,
    pub watch: Watch,
}

/// What an agent's wait takes for a task that is stuck.
pub enum Watch {
    /// What the mailbox says, and what the receiver's host is doing. Only for a wait on one message.
    Receiver,
    /// What the mailbox says, and only in a wait on several messages.
    Several,
    /// What the mailbox says, unless the waiter has been told that very obstacle. This is for a long
    /// wait, which must not end again and again for one cause.
    ObstaclesOtherThan(HashMap<MessageId, String>),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Receipt,
    AttentionRequired,
    /// The waiter has mail to fetch, perhaps a question that the result depends on.
    MailWaiting,
    /// The wait is for an ACK that will not come.
    NoAckAsked,
    Timeout,
}

pub struct Waited {
    pub statuses: Vec<Status>,
    pub reason: Reason,
    /// The receiver, if it was watched.
    pub agent: Option<Agent>,
    /// The newest mail that an agent who waits has yet to fetch.
    pub unfetched: Option<(MessageId, TaskKind)>,
}

/// There is none without a limit, or with one that is too large for the clock.
pub(super) fn deadline_in(seconds: Option<f64>) -> Option<Instant> {
    Instant::now().checked_add(Duration::try_from_secs_f64(seconds?.max(0.0)).ok()?)
}

pub async fn wait(call: &Call, mut wait: Wait, reserved: &mut Reserved) -> Result<Waited> {
    let worker = call.worker();
    let deadline = deadline_in(wait.seconds);
    wait.goal.messages = call.whole_ids(wait.goal.messages)?;
    reserved.awaited = wait.goal.messages.iter().map(|id| worker.awaited.enter(id)).collect();
    let mut statuses = worker.read(|view| view.statuses_of(&wait.goal.messages))?;
    // While it waits, the session hears of everything by this call's answer, and needs no wake.
    reserved.attendance = wait.waiter().map(|waiter| worker.attend(&waiter.party));
    // A host says nothing by itself, so a watched one is asked again at the start of each round.
    // A pool's task that gets another receiver begins a new round too.
    loop {
        let receivers = receivers_of(&statuses);
        let parties: Vec<_> =
            receivers.iter().chain(wait.waiter().map(|waiter| &waiter.party)).collect();
        let next_probe = wait.watches_receiver().then(|| Instant::now() + PROBE_INTERVAL);
        let round_ends = deadline.into_iter().chain(next_probe).min();
        let mut probe = wait.probe(worker, &statuses, deadline).await?;
        let mut latest = None;
        let look = || {
            // A look in the middle of a round follows a change, which may have outdated the probe.
            if latest.is_some() && round_ends.is_none_or(|end| Instant::now() < end) {
                probe = Probe::none();
            }
            let seen = wait.look(worker, &probe)?;
            let ends_round =
                seen.reason != Reason::Timeout || receivers_of(&seen.statuses) != receivers;
            latest = Some(seen);
            Ok(ends_round.then_some(()))
        };
        let has_run_out = worker.changes.wait_for(parties, round_ends, look).await?.is_none();
        match latest {
            Some(waited)
                if waited.reason != Reason::Timeout || (has_run_out && round_ends == deadline) =>
            {
                return Ok(waited);
            }
            Some(waited) => statuses = waited.statuses,
            None => {}
        }
    }
}

fn receivers_of(statuses: &[Status]) -> Vec<Party> {
    statuses.iter().map(|status| status.message.recipient()).collect()
}

impl Wait {
    fn waiter(&self) -> Option<&Waiter> {
        match &self.early_end {
            EarlyEnd::NewsFor(waiter) => Some(waiter),
            EarlyEnd::Never | EarlyEnd::ObstaclesOtherThan(_) => None,
        }
    }

    fn watches_receiver(&self) -> bool {
        self.waiter().is_some_and(|waiter| matches!(waiter.watch, Watch::Receiver))
    }

    /// Asks the receiver's host what it is doing, if that is watched and the wait is not over yet.
    async fn probe(
        &self,
        worker: &Worker,
        statuses: &[Status],
        deadline: Option<Instant>,
    ) -> Result<Probe> {
        let is_watched = self.watches_receiver() && !self.goal.is_met_by(statuses);
        let Some(status) = statuses.first().filter(|_| is_watched) else {
            return Ok(Probe::none());
        };
        let has_time = deadline.is_none_or(|deadline| Instant::now() + TIME_TO_PROBE < deadline);
        // Boxed, so that the waits that ask no host do not carry its state.
        Box::pin(Probe::take(worker, &status.message.recipient().key(), has_time)).await
    }

    /// The reply if the wait ended now. Its reason is `Timeout` if nothing else would end it.
    fn look(&self, worker: &Worker, probe: &Probe) -> Result<Waited> {
        let (statuses, unfetched) = worker.read(|view| {
            let unfetched = self.waiter().map(|waiter| view.newest_unfetched(&waiter.party));
            Ok((view.statuses_of(&self.goal.messages)?, unfetched.transpose()?.flatten()))
        })?;
        let watched = statuses.first().filter(|_| self.watches_receiver());
        let agent = watched.map(|status| agent::of_recipient(worker, status, probe)).transpose()?;
        let is_stuck = |watch: &Watch| match (watch, watched.zip(agent.as_ref())) {
            (Watch::ObstaclesOtherThan(known), _) => statuses.iter().any(|status| {
                status.needs_attention()
                    && status.obstacle().as_ref() != known.get(&status.message.id)
            }),
            (_, Some((status, agent))) => needs_attention(status, agent),
            (_, None) => statuses.len() > 1 && statuses.iter().any(Status::needs_attention),
        };
        let is_told_to_stop = self.waiter().map_or(Ok(false), |it| it.is_told_to_stop(worker))?;
        let obstacles = statuses.iter().map(Status::obstacle);
        let reason = match &self.early_end {
            _ if self.goal.is_met_by(&statuses) => Reason::Receipt,
            _ if self.goal.unasked_ack(&statuses).is_some() => Reason::NoAckAsked,
            _ if is_told_to_stop => Reason::MailWaiting,
            EarlyEnd::ObstaclesOtherThan(known) if !obstacles.eq(known.iter().cloned()) => {
                Reason::AttentionRequired
            }
            EarlyEnd::NewsFor(waiter)
                if unfetched
                    .as_ref()
                    .is_some_and(|(id, _)| Some(id) != waiter.known_mail.as_ref()) =>
            {
                Reason::MailWaiting
            }
            EarlyEnd::NewsFor(waiter) if is_stuck(&waiter.watch) => Reason::AttentionRequired,
            _ => Reason::Timeout,
        };
        Ok(Waited { statuses, reason, agent, unfetched })
    }
}

impl Waiter {
    /// Whether it is in a long wait, and a task of its own has been cancelled. No wake can tell it while it waits.
    fn is_told_to_stop(&self, worker: &Worker) -> Result<bool> {
        if !matches!(self.watch, Watch::ObstaclesOtherThan(_)) {
            return Ok(false);
        }
        let notices =
            worker.read(|view| view.notices_due_to_hook(&self.party, limits::LIST_ITEMS))?;
        Ok(notices.iter().any(|notice| notice.kind.is_urgent()))
    }
}

/// Whether the task is stuck, given what its receiver is doing.
fn needs_attention(status: &Status, agent: &Agent) -> bool {
    let message = &status.message;
    let now = Timestamp::now();
    if message.withheld || message.gating.is_at_a_gate() {
        return status.needs_attention();
    }
    let stuck = status.needs_attention()
        || status.job.as_ref().filter(|_| message.is_on_its_way()).is_some_and(|job| {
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
        _ if agent.cause == Some(StateCause::BackgroundJob) => stuck,
        TurnState::Idle | TurnState::StopObserved => stuck || has_had_it,
        _ => stuck,
    }
}
