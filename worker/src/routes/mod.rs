//! The ways to wake a session. A route looks first, and writes only after the intent is stored.

pub mod activity;
pub mod app_server;
pub mod approval;
pub mod barrier;
mod cdp;
mod claude;
mod codex;
pub mod codex_request;
mod kimi_rest;
pub mod liveness;
mod plugin;
mod qwen;
pub mod stand_in;
pub mod terminal;
mod token;
pub mod transcript;

use std::io::ErrorKind;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use courier_core::config::Config;
use courier_core::hosts::{Habit, WayIn};
use courier_core::mailbox::{Unsent, WakeOutcome};
use courier_core::model::{HoldReason, Route, Session, Signal};
use courier_core::wake::WakePrompt;
use courier_core::{Harness, Result, desktop, platform};
use tokio::time::timeout;

use self::activity::{Native, Observation};
pub use self::terminal::greet;
use crate::platform::{LocalStream, can_connect_to, connect_local};
use crate::runtime::blocking;

const PREPARE_PATIENCE: Duration = Duration::from_secs(10);
const SUBMIT_PATIENCE: Duration = Duration::from_secs(20);
/// Longer than a page script needs to open a chat, send, and put the user back.
const PAGE_PATIENCE: Duration = Duration::from_secs(40);
const OBSERVE_PATIENCE: Duration = Duration::from_secs(3);

pub struct Target {
    pub session: Session,
    pub unsent: Unsent,
    /// Why the wake has waited until now, if it has.
    pub held_for: Option<HoldReason>,
    pub config: Arc<Config>,
}

type Submit =
    Box<dyn FnOnce(WakePrompt) -> Pin<Box<dyn Future<Output = WakeOutcome> + Send>> + Send>;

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
        submit: impl FnOnce(WakePrompt) -> F + Send + 'static,
    ) -> Self {
        Self { route, submit: Box::new(|wake| Box::pin(submit(wake))) }
    }

    pub async fn submit(self, target: &Target, wake: WakePrompt) -> WakeOutcome {
        let patience = match self.route {
            // Its open connection is the proof that the app runs, whichever process the session last had.
            Route::CdpClient | Route::CdpComposer => PAGE_PATIENCE,
            _ => match check_host(&target.session).await {
                Ok(()) => SUBMIT_PATIENCE,
                Err(outcome) => return outcome,
            },
        };
        let submitted = timeout(patience, (self.submit)(wake)).await;
        submitted.unwrap_or_else(|_| uncertain("the host did not answer in time"))
    }
}

pub async fn prepare(target: &Target) -> Result<Ready, WakeOutcome> {
    let session = &target.session;
    if session.online
        && session.last_signal() == Some(Signal::Interrupted)
        && !target.unsent.insisted
    {
        return Err(interrupted());
    }
    if session.state.is_paused() && !target.unsent.insisted {
        return Err(held(HoldReason::Limited, "the session has met a usage limit"));
    }
    let miss = match in_time(PREPARE_PATIENCE, direct_route(target)).await {
        Ok(Some(ready)) => return Ok(ready),
        Ok(None) => no_route(session),
        // The host's word on the session holds for its window too.
        Err(
            gone @ WakeOutcome::Held(HoldReason::SessionMissing | HoldReason::SessionArchived, _),
        ) => return Err(gone),
        Err(miss) => miss,
    };
    match cdp::home_of(session, &target.config).await {
        Some(desktop) => desktop.prepare(target).await?.ok_or(miss),
        None => Err(miss),
    }
}

/// The route to the process that the session was last seen in.
async fn direct_route(target: &Target) -> Prepared {
    if !target.session.online {
        return Err(offline());
    }
    if let Some(ready) = stand_in::prepare(target).await? {
        return Ok(Some(ready));
    }
    match target.session.facts().way_in {
        WayIn::CodexServer => codex::prepare(target).await,
        WayIn::ClaudeSocket => claude::prepare(target).await,
        WayIn::QwenSocket => qwen::prepare(target).await,
        WayIn::Plugin(route) => plugin::prepare(target, route).await,
        WayIn::Typing => terminal::prepare(target).await,
        WayIn::KimiServer => match kimi_rest::prepare(target).await? {
            None => terminal::prepare(target).await,
            served => Ok(served),
        },
        WayIn::None => Ok(None),
    }
}

/// Whether some route leads to the session. It reads a few small files at most, and so cannot
/// promise that the next wake will not be held.
pub fn can_wake(session: &Session, config: &Config) -> bool {
    let endpoint = &session.endpoint;
    let has_socket = endpoint.access.socket.as_deref().is_some_and(can_connect_to);
    let directly = match session.facts().way_in {
        WayIn::CodexServer => codex::leads_to(session),
        WayIn::ClaudeSocket => {
            has_socket && claude::is_open(config) && barrier::of(session).is_none()
        }
        WayIn::QwenSocket => has_socket && barrier::of(session).is_none(),
        WayIn::Plugin(_) => has_socket,
        WayIn::Typing => terminal::leads_to(session, config),
        WayIn::KimiServer => {
            kimi_rest::owning_port(session).is_some() || terminal::leads_to(session, config)
        }
        WayIn::None => false,
    };
    let in_app = |app| endpoint.host.as_ref().is_some_and(|host| desktop::is_part_of(app, host));
    (session.online && (directly || stand_in::leads_to(session)))
        || config.apps.of(session.harness).is_some_and(in_app)
}

/// A connection to the socket that the session's hook named, if the session's own host listens on it.
async fn host_socket(session: &Session) -> Result<Option<LocalStream>, WakeOutcome> {
    let Some(path) = &session.endpoint.access.socket else { return Ok(None) };
    let host = session.endpoint.host.as_ref().map(|host| host.pid);
    match connect_local(path).await {
        Ok((stream, listener)) => Ok((listener.is_none() || listener == host).then_some(stream)),
        Err(cause) if cause.kind() == ErrorKind::Unsupported => Ok(None),
        Err(cause) => {
            Err(WakeOutcome::Failed(format!("cannot connect to {}: {cause}", path.display())))
        }
    }
}

/// For a step that writes nothing.
async fn in_time<T>(
    patience: Duration,
    step: impl Future<Output = Result<T, WakeOutcome>>,
) -> Result<T, WakeOutcome> {
    let late = |_| Err(WakeOutcome::Failed("the host did not answer in time".into()));
    timeout(patience, step).await.unwrap_or_else(late)
}

fn no_route(session: &Session) -> WakeOutcome {
    let harness = session.harness;
    let detail = match session.facts().way_in {
        _ if harness == Harness::Shell => {
            return held(
                HoldReason::NoListener,
                "no `courier inbox --wait` is running for the session",
            );
        }
        WayIn::KimiServer | WayIn::Typing => format!(
            "the session is in a terminal, where it can be woken only if `courier run {harness}` started it, or in \
             tmux with [policy] tmux_wake"
        ),
        WayIn::ClaudeSocket | WayIn::QwenSocket | WayIn::Plugin(_) => {
            "the session's host has no message socket that Courier can use".into()
        }
        WayIn::None => format!(
            "the app in [apps.{harness}] does not own the session, so it is in a terminal, which Courier leaves alone"
        ),
        WayIn::CodexServer => format!("Courier has no way to wake this {harness} session"),
    };
    held(HoldReason::NoRoute, detail)
}

/// Never wakes, loads or selects the session. The error is the reason that nothing is known.
pub async fn observe(session: &Session, config: &Config) -> Result<Observation, &'static str> {
    let in_window = async { Some(cdp::home_of(session, config).await?.observe(session).await) };
    let (direct, in_window) = tokio::join!(
        timeout(OBSERVE_PATIENCE, observe_directly(session, config)),
        timeout(OBSERVE_PATIENCE, in_window)
    );
    let late = Err("host_timeout");
    match (direct.unwrap_or(late.clone()), in_window.unwrap_or(Some(late))) {
        (Ok(direct), Some(Ok(window))) if !window.session_activity.verified => {
            Ok(Observation { screen: window.screen, ..direct })
        }
        (Ok(direct), Some(Err(_))) => Ok(direct),
        (direct, in_window) => in_window.unwrap_or(direct),
    }
}

async fn observe_directly(session: &Session, config: &Config) -> Result<Observation, &'static str> {
    match session.facts().way_in {
        // Archiving closes a session, and only the server that had it can tell the two apart.
        WayIn::KimiServer if !session.online => kimi_rest::observe(session)
            .await
            .ok()
            .filter(Observation::is_archived)
            .ok_or("session_offline"),
        _ if !session.online => Err("session_offline"),
        WayIn::CodexServer => codex::observe(session).await.try_into(),
        WayIn::ClaudeSocket => claude::observe(session).await.try_into(),
        WayIn::Plugin(_) => plugin::observe(session).await.try_into(),
        WayIn::KimiServer
            if !terminal::leads_to(session, config)
                || kimi_rest::is_served(session).await.unwrap_or(false) =>
        {
            kimi_rest::observe(session).await
        }
        WayIn::KimiServer | WayIn::QwenSocket | WayIn::Typing => {
            terminal::observe(session, config).await
        }
        WayIn::None => Err("activity_adapter_unavailable"),
    }
}

/// Kimi sessions have no lock. While one is open in a terminal, a server that merely loads it holds
/// a second copy, and a wake sent there would fork the conversation.
pub async fn outranks_a_later_copy(session: &Session) -> Result<bool> {
    let kimi = session
        .endpoint
        .host
        .clone()
        .filter(|_| session.facts().has(Habit::LoadsSecondCopies) && session.online);
    let Some(host) = kimi else { return Ok(false) };
    Ok(!blocking(move || platform::has_ended(&host)).await?
        && !kimi_rest::is_served(session).await?)
}

/// Passes if the session's host is known to run, or if none was ever recorded.
async fn check_host(session: &Session) -> Result<(), WakeOutcome> {
    let Some(host) = session.endpoint.host.clone() else { return Ok(()) };
    let check = move || match platform::is_running(&host) {
        true => Ok(()),
        false if platform::has_ended(&host) => Err(offline()),
        false => Err(WakeOutcome::Failed("cannot tell whether the host still runs".into())),
    };
    blocking(check).await.unwrap_or_else(|bug| Err(WakeOutcome::Failed(bug.message)))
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
