//! The Agent record: what a session is doing, by what evidence, and what needs a look.

use courier_core::mailbox::{Correspondent, Counts, ListOrder, MessageFilter, Scope, View, Window};
use courier_core::model::{
    Activity, Binding, HookRecord, MessageState, Party, Session, Standing, StateCause, StateName,
    TurnState, Usage,
};
use courier_core::wire::{ShownState, Status};
use courier_core::{Alias, Result, SessionKey, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use crate::routes;
use crate::routes::activity::{Observation, Trouble};
use crate::routes::liveness;
use crate::runtime::Worker;

pub const UNRECEIVED_AFTER_SECONDS: f64 = 10.0;
const LISTED: usize = 10;
const LIMITS: [&str; 3] = [
    "Idle is not done: only a result finishes a message.",
    "Hooks can be missed; unknown stays unknown.",
    "Background jobs are observed only in Claude Code.",
];

/// What the host said, and when.
pub struct Probe {
    /// The error is the reason that the host said nothing.
    native: Result<Observation, &'static str>,
    at: Timestamp,
}

impl Probe {
    pub fn none() -> Self {
        Self { native: Err("not_requested"), at: Timestamp::now() }
    }

    pub async fn take(worker: &Worker, session: &SessionKey, ask_host: bool) -> Result<Self> {
        Ok(match liveness::refreshed(worker, session).await? {
            Some(session) if ask_host => {
                // A broken config file holds wakes, and must not hide what a host can still tell.
                let config = worker.settings.of_session(&session).unwrap_or_default();
                Self { native: routes::observe(&session, &config).await, at: Timestamp::now() }
            }
            _ => Self::none(),
        })
    }

    fn seen(&self) -> Option<&Observation> {
        self.native.as_ref().ok()
    }

    /// The best evidence wins. A window at an approval can still look as if it were running.
    fn activity(&self, from_hooks: (TurnState, &'static str)) -> (TurnState, &'static str) {
        let by_screen = self.seen().and_then(Observation::by_screen).filter(|(state, _)| {
            *state == TurnState::Idle || from_hooks.0 != TurnState::ApprovalRequested
        });
        self.seen().and_then(Observation::by_records).or(by_screen).unwrap_or(from_hooks)
    }

    fn record(&self) -> Value {
        match &self.native {
            Err(reason) => json!({"available": false, "reason": reason}),
            Ok(observation) => {
                json!(Available { available: true, observed_at: self.at, observation })
            }
        }
    }
}

#[derive(Serialize)]
struct Available<'a> {
    available: bool,
    observed_at: Timestamp,
    #[serde(flatten)]
    observation: &'a Observation,
}

#[derive(Serialize)]
pub struct Agent {
    alias: Alias,
    #[serde(flatten)]
    session: SessionKey,
    binding_revision: u32,
    observed_at: Timestamp,
    /// Absent for a session that is not registered.
    #[serde(flatten)]
    state: Option<ShownState>,
    #[serde(skip)]
    pub cause: Option<StateCause>,
    model: Option<String>,
    usage: Option<Usage>,
    pub turn_state: TurnState,
    turn_evidence: &'static str,
    runtime_availability: &'static str,
    binding_peer_state: &'static str,
    native: Value,
    last_hook: Option<LastHook>,
    last_event_age_seconds: Option<f64>,
    last_progress_age_seconds: Option<f64>,
    #[serde(flatten)]
    mail: Mail,
    attention: Vec<&'static str>,
    next_action: &'static str,
    limits: [&'static str; 3],
    background_jobs: &'static str,
}

#[derive(Serialize)]
struct LastHook {
    #[serde(flatten)]
    session: SessionKey,
    #[serde(flatten)]
    record: HookRecord,
}

#[derive(Serialize)]
struct Mail {
    message_counts: Counts<MessageState>,
    latest_message: Option<Value>,
    unfinished_messages: Vec<Value>,
    blocked_dispatches: Vec<Value>,
    submitted_unreceived_count: u64,
    submitted_unreceived_messages: Vec<Value>,
    #[serde(skip)]
    has_overdue_wake: bool,
    #[serde(skip)]
    has_one_in_hand: bool,
}

/// The message's own recipient, wherever its alias points now.
pub fn of_recipient(worker: &Worker, status: &Status, probe: &Probe) -> Result<Agent> {
    let message = &status.message;
    let subject = (message.alias.clone(), message.recipient().key(), message.binding_revision);
    worker.read(|view| Agent::read(view, subject, probe, Activity::STALE_AFTER_SECONDS))
}

pub fn of_binding(
    worker: &Worker,
    binding: &Binding,
    probe: &Probe,
    stale_after: f64,
) -> Result<Agent> {
    worker.read(|view| {
        Agent::read(
            view,
            (binding.alias.clone(), binding.session(), binding.revision),
            probe,
            stale_after,
        )
    })
}

impl Agent {
    fn read(
        view: &View,
        subject: (Alias, SessionKey, u32),
        probe: &Probe,
        stale_after: f64,
    ) -> Result<Self> {
        let (alias, key, binding_revision) = subject;
        let session = view.session(&key)?;
        let now = Timestamp::now();
        let hooks = session.as_ref().map(|session| session.activity(now, stale_after));
        let from_hooks = hooks.map_or((TurnState::Unknown, "insufficient_evidence"), |hooks| {
            (hooks.turn_state, hooks.turn_evidence)
        });
        let (turn_state, turn_evidence) = probe.activity(from_hooks);
        let record = session.as_ref().and_then(|session| session.last_hook.clone());
        let cause = session.as_ref().map(|session| session.state.cause);
        let mut agent = Self {
            state: session.as_ref().map(|session| (&session.state).into()),
            cause,
            model: session.as_ref().and_then(|session| session.model.clone()),
            usage: session.as_ref().and_then(|session| session.usage),
            alias,
            binding_revision,
            observed_at: now,
            turn_state,
            turn_evidence,
            runtime_availability: probe.seen().map_or("unknown", Observation::runtime_availability),
            binding_peer_state: peer_state(session.as_ref()),
            native: probe.record(),
            last_event_age_seconds: hooks.and_then(|hooks| hooks.age_seconds),
            last_progress_age_seconds: record
                .as_ref()
                .and_then(|record| record.last_progress_at)
                .map(|at| now.seconds_since(at)),
            last_hook: record.map(|record| LastHook { session: key.clone(), record }),
            mail: Mail::read(view, &Party::from(&key), now)?,
            session: key,
            attention: Vec::new(),
            next_action: "Nothing needs a look. Wait for the result.",
            limits: LIMITS,
            background_jobs: if cause == Some(StateCause::BackgroundJob) {
                "running"
            } else {
                "unknown"
            },
        };
        let folder = session.as_ref().map_or("", |session| &session.cwd);
        agent.attention = agent.flags(probe.seen(), folder, stale_after);
        if !agent.attention.is_empty() {
            agent.next_action =
                "Look into the flags in `attention`, or tell the user. Do not send the task again.";
        }
        Ok(agent)
    }

    fn flags(
        &self,
        seen: Option<&Observation>,
        folder: &str,
        stale_after: f64,
    ) -> Vec<&'static str> {
        let unfinished = self.mail.has_one_in_hand;
        let is = |state| self.turn_state == state;
        let is_due_to = |cause| self.cause == Some(cause);
        // A hook that is too old for `turn_state` still holds, unless the host says otherwise.
        let waits_at = |dialog, cause| is(dialog) || (is(TurnState::Unknown) && is_due_to(cause));
        let has_stopped = unfinished && !is_due_to(StateCause::BackgroundJob);
        let has = |trouble| seen.and_then(Observation::trouble) == Some(trouble);
        let flags = [
            ("dispatch_blocked", !self.mail.blocked_dispatches.is_empty()),
            ("bound_session_not_found", has(Trouble::Missing)),
            ("bound_session_archived", seen.is_some_and(Observation::is_archived)),
            ("registration_workspace_mismatch", seen.is_some_and(|seen| seen.is_outside(folder))),
            ("workspace_runtime_not_running", has(Trouble::RuntimeDown)),
            ("native_source_offline", has(Trouble::SourceOffline)),
            ("native_state_conflict", has(Trouble::Conflict)),
            ("waiting_for_input", waits_at(TurnState::WaitingForInput, StateCause::Question)),
            ("native_turn_error", seen.is_some_and(Observation::ended_in_error)),
            ("idle_with_unfinished_messages", has_stopped && is(TurnState::Idle)),
            ("stop_observed_with_unfinished_messages", has_stopped && is(TurnState::StopObserved)),
            ("submitted_without_receiver_confirmation", self.mail.has_overdue_wake),
            (
                "idle_with_submitted_unreceived_messages",
                self.mail.has_overdue_wake && is(TurnState::Idle),
            ),
            ("approval_requested", waits_at(TurnState::ApprovalRequested, StateCause::Approval)),
            ("usage_limit", is_due_to(StateCause::UsageLimit)),
            ("api_error", is_due_to(StateCause::ApiError) || is_due_to(StateCause::Retrying)),
            (
                "gone_with_unfinished_messages",
                unfinished && self.cause.is_some_and(|cause| cause.state() == StateName::Gone),
            ),
            (
                "progress_needs_verification",
                unfinished && self.last_progress_age_seconds.is_none_or(|age| age >= stale_after),
            ),
        ];
        flags.into_iter().filter_map(|(flag, raised)| raised.then_some(flag)).collect()
    }
}

fn peer_state(session: Option<&Session>) -> &'static str {
    match session.map(|session| session.online) {
        Some(true) => "last_seen_online",
        Some(false) => "last_seen_closed",
        None => "unregistered",
    }
}

impl Mail {
    fn read(view: &View, party: &Party, now: Timestamp) -> Result<Self> {
        let to = Some(Correspondent::Party(party.clone()));
        let all = MessageFilter { to, ..MessageFilter::default() };
        let open = MessageFilter { open: true, order: ListOrder::OldestFirst, ..all.clone() };
        let deliveries = |standings| view.deliveries(standings, Scope::To(party), LISTED);
        let blocked = deliveries(&[Standing::Blocked, Standing::Exhausted, Standing::Waiting][..])?;
        let unreceived = deliveries(&[Standing::Unfetched, Standing::Outstanding])?;
        let submitted_at = |status: &Status| status.job.as_ref().map_or(now, |job| job.updated_at);
        Ok(Self {
            message_counts: view.message_counts(Scope::To(party))?,
            latest_message: view.messages(&all, Window::first(1))?.items.first().map(dates),
            unfinished_messages: view
                .messages(&open, Window::first(LISTED))?
                .items
                .iter()
                .map(dates)
                .collect(),
            blocked_dispatches: blocked.items.iter().filter_map(blockage).collect(),
            submitted_unreceived_count: unreceived.total,
            submitted_unreceived_messages: unreceived
                .items
                .iter()
                .map(
                    |status| json!({"id": status.message.id, "submitted_at": submitted_at(status)}),
                )
                .collect(),
            has_one_in_hand: view.task_in_hand(party)?.is_some(),
            has_overdue_wake: unreceived.items.iter().any(|status| {
                status.job.as_ref().is_some_and(|job| job.unfetched)
                    || now.seconds_since(submitted_at(status)) >= UNRECEIVED_AFTER_SECONDS
            }),
        })
    }
}

fn dates(Status { message, .. }: &Status) -> Value {
    json!({
        "id": message.id, "state": message.state, "created_at": message.created_at,
        "acknowledged_at": message.acknowledged_at, "completed_at": message.completed_at,
    })
}

fn blockage(Status { message, job, .. }: &Status) -> Option<Value> {
    let job = job.as_ref()?;
    Some(json!({
        "id": message.id, "receiver_state": message.state, "dispatch_state": job.state, "attempts": job.attempts,
        "updated_at": job.updated_at, "last_error": job.last_error,
    }))
}
