//! The ways to wake a session. A route looks first, and writes only after the intent is stored.

mod app_server;
mod codex;
mod kimi_rest;
pub mod stand_in;

use std::pin::Pin;
use std::time::Duration;

use courier_core::mailbox::{Unsent, WakeOutcome};
use courier_core::model::{HoldReason, Route, Session, Signal, TurnState};
use courier_core::wake::Wake;
use courier_core::{Harness, Result, platform};
use tokio::time::timeout;

use crate::worker::blocking;

const PREPARE_PATIENCE: Duration = Duration::from_secs(10);
const SUBMIT_PATIENCE: Duration = Duration::from_secs(20);
const OBSERVE_PATIENCE: Duration = Duration::from_secs(3);

pub struct Target {
    pub session: Session,
    pub unsent: Unsent,
}

type Submit = Box<dyn FnOnce(Wake) -> Pin<Box<dyn Future<Output = WakeOutcome> + Send>> + Send>;

/// A route that has passed its checks and written nothing.
pub struct Ready {
    pub route: Route,
    submit: Submit,
}

/// `Ok(None)`: the route does not lead to this session, and the next may be tried.
type Prepared = Result<Option<Ready>, WakeOutcome>;

impl Ready {
    fn new<F: Future<Output = WakeOutcome> + Send + 'static>(
        route: Route,
        submit: impl FnOnce(Wake) -> F + Send + 'static,
    ) -> Self {
        Self { route, submit: Box::new(|wake| Box::pin(submit(wake))) }
    }

    pub async fn submit(self, target: &Target, wake: Wake) -> WakeOutcome {
        if !host_runs(&target.session).await {
            return offline();
        }
        let submitted = timeout(SUBMIT_PATIENCE, (self.submit)(wake)).await;
        submitted.unwrap_or_else(|_| uncertain("the host did not answer in time"))
    }
}

pub async fn prepare(target: &Target) -> Result<Ready, WakeOutcome> {
    let session = &target.session;
    if !session.online {
        return Err(offline());
    }
    if session.last_signal() == Some(Signal::Interrupted) && !target.unsent.insisted {
        return Err(interrupted());
    }
    let prepared = timeout(PREPARE_PATIENCE, best_route(target)).await;
    prepared.map_err(|_| WakeOutcome::Failed("the host did not answer in time".into()))??.ok_or_else(|| match session.harness {
        Harness::Shell => held(HoldReason::NoListener, "no `courier inbox --wait` is running for the session"),
        Harness::Kimi => held(HoldReason::NoRoute, "no Kimi server owns the session, so it is in a terminal, which Courier leaves alone"),
        harness => held(HoldReason::NoRoute, format!("Courier has no way to wake this {harness} session")),
    })
}

async fn best_route(target: &Target) -> Prepared {
    if let Some(ready) = stand_in::prepare(target).await? {
        return Ok(Some(ready));
    }
    match target.session.harness {
        Harness::Codex => codex::prepare(target).await,
        Harness::Kimi => kimi_rest::prepare(target).await,
        _ => Ok(None),
    }
}

/// What the host itself says of a session.
#[derive(Clone, Debug, PartialEq)]
pub enum Native {
    Turn(TurnState),
    Archived,
    Missing,
    /// Never means idle.
    Unavailable(&'static str),
}

/// Never wakes, loads or selects the session.
pub async fn observe(session: &Session) -> Native {
    let observation = async {
        match session.harness {
            _ if !session.online => Native::Unavailable("session_offline"),
            Harness::Codex => codex::observe(session).await,
            Harness::Kimi => kimi_rest::observe(session).await,
            _ => Native::Unavailable("activity_adapter_unavailable"),
        }
    };
    timeout(OBSERVE_PATIENCE, observation).await.unwrap_or(Native::Unavailable("host_timeout"))
}

/// Kimi sessions have no lock. While one is open in a terminal, a server that merely loads it holds
/// a second copy, and a wake sent there would fork the conversation.
pub async fn outranks_a_later_copy(session: &Session) -> Result<bool> {
    let is_live_kimi =
        session.harness == Harness::Kimi && session.online && session.endpoint.host.is_some();
    Ok(is_live_kimi && host_runs(session).await && !kimi_rest::is_served(session).await?)
}

async fn host_runs(session: &Session) -> bool {
    let Some(host) = session.endpoint.host.clone() else { return true };
    blocking(move || platform::is_running(&host)).await.unwrap_or(false)
}

fn held(reason: HoldReason, detail: impl Into<String>) -> WakeOutcome {
    WakeOutcome::Held(reason, detail.into())
}

fn offline() -> WakeOutcome {
    held(HoldReason::SessionOffline, "the session is closed, or its host has ended")
}

fn interrupted() -> WakeOutcome {
    held(HoldReason::Interrupted, "the user has just interrupted the session")
}

fn uncertain(cause: impl std::fmt::Display) -> WakeOutcome {
    held(
        HoldReason::Uncertain,
        format!("the wake may or may not have reached the session: {cause}"),
    )
}
