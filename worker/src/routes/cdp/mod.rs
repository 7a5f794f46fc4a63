//! Desktop apps, through the Chrome DevTools Protocol. The scripts in `page/` do the work inside the
//! app's page; this side finds that page, and decides which sessions it may run.

mod connection;
mod pages;
mod script;

use std::sync::Arc;

use courier_core::config::{App, Config};
use courier_core::desktop::{self, PortOwner};
use courier_core::mailbox::WakeOutcome;
use courier_core::model::{HoldReason, Session, Signal};
use courier_core::wake::WakePrompt;
use courier_core::{Harness, platform};
use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, MutexGuard};

use self::connection::Connection;
use self::script::{Answer, PageRequest, Reply, Way};
use super::activity::Observation;
use super::{PREPARE_PATIENCE, Prepared, Ready, Target, held, in_time, kimi_rest, uncertain};
use crate::runtime::blocking;

/// An app in which a session may be run.
#[derive(Clone)]
pub struct Desktop {
    app: Arc<App>,
    /// Set if only the pages of one Kimi server may run the session.
    server_port: Option<u16>,
}

/// Hooks are no guide to whether a desktop session is open: the app restarts with none for its
/// hidden chats. So this asks only whether the session may be somewhere else.
pub async fn home_of(session: &Session, config: &Config) -> Option<Desktop> {
    let app = Arc::new(config.apps.of(session.harness)?.clone());
    let session = session.clone();
    let found = blocking(move || {
        let is_installed = app.harness == Harness::Zcode || app.executable.is_file();
        let server_port = match &session.endpoint.host {
            _ if !is_installed => return None,
            Some(host) if desktop::is_part_of(&app, host) => None,
            // A terminal or another server, unless the page is that very server's web UI.
            Some(host) if !platform::has_ended(host) => {
                app.page_url.as_ref()?;
                Some(kimi_rest::owning_port(&session)?)
            }
            Some(_) if session.last_signal() == Some(Signal::Ended) => return None,
            _ => None,
        };
        Some(Desktop { app, server_port })
    });
    found.await.ok()?
}

impl Desktop {
    pub async fn prepare(&self, target: &Target) -> Prepared {
        // Taken before looking, so that no look sees another wake's passing state.
        let turn = self.take_turn().await;
        let request = PageRequest::prepare(target, &self.app);
        let replies = in_time(PREPARE_PATIENCE, self.ask_every_page::<Reply>(&request)).await?;
        let Some((page, reply)) = replies.into_iter().min_by_key(|(_, reply)| rank(reply)) else {
            return Ok(None);
        };
        let Answer::Ready { way } = reply.answer else { return Err(reply.answer.into()) };
        Ok(Some(Ready::new(way.into(), move |wake| submit(page, request, way, wake, turn))))
    }

    pub async fn observe(&self, session: &Session) -> Result<Observation, &'static str> {
        let request = PageRequest::observe(session, &self.app);
        let seen =
            self.ask_every_page::<Observation>(&request).await.map_err(
                |outcome| match outcome {
                    WakeOutcome::Held(HoldReason::AppUnavailable, _) => "desktop_app_unavailable",
                    WakeOutcome::Held(HoldReason::ForeignPort, _) => "desktop_port_foreign",
                    _ => "desktop_probe_unavailable",
                },
            )?;
        let best = seen.into_iter().map(|(_, seen)| seen).max_by_key(Observation::worth);
        best.ok_or("desktop_probe_unavailable")
    }

    /// One wake at a time drives an app.
    async fn take_turn(&self) -> MutexGuard<'static, ()> {
        static KIMI: Mutex<()> = Mutex::const_new(());
        static ZCODE: Mutex<()> = Mutex::const_new(());
        if self.app.harness == Harness::Kimi { &KIMI } else { &ZCODE }.lock().await
    }

    /// A window that fails is left out, unless all do.
    async fn ask_every_page<T: DeserializeOwned>(
        &self,
        request: &PageRequest,
    ) -> Result<Vec<(Connection, T)>, WakeOutcome> {
        let this = self.clone();
        let sockets = blocking(move || this.sockets()).await;
        let sockets = sockets.map_err(|cause| WakeOutcome::Failed(cause.message))??;
        let asked = join_all(sockets.iter().map(async |socket| {
            let mut page = Connection::open(desktop::address(&self.app), socket).await?;
            let reply = page.evaluate(&request.script()?).await?;
            Ok((page, reply))
        }));
        let (answered, failed): (Vec<_>, Vec<courier_core::Result<_>>) =
            asked.await.into_iter().partition(Result::is_ok);
        let results = if answered.is_empty() { failed } else { answered };
        results
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|cause| WakeOutcome::Failed(cause.message))
    }

    /// Empty if the app has no page of the server that owns the session.
    fn sockets(&self) -> Result<Vec<String>, WakeOutcome> {
        let App { name, port, .. } = &*self.app;
        let failed = |cause: courier_core::Error| WakeOutcome::Failed(cause.message);
        let absent = |detail| match self.server_port {
            Some(_) => Ok(Vec::new()),
            None => Err(held(HoldReason::AppUnavailable, detail)),
        };
        match desktop::port_owner(&self.app).map_err(failed)? {
            PortOwner::App => {}
            PortOwner::Foreign(objection) => return Err(held(HoldReason::ForeignPort, objection)),
            PortOwner::Nobody if desktop::is_running(&self.app) => {
                return absent(format!(
                    "{name} runs without its debugging port {port}; quit it first"
                ));
            }
            PortOwner::Nobody => return absent(format!("{name} is not running")),
        }
        let sockets = pages::sockets(&self.app, self.server_port).map_err(failed)?;
        if sockets.is_empty() {
            return absent(format!(
                "{name} has no window open whose address Courier knows (see `page_url`)"
            ));
        }
        Ok(sockets)
    }
}

/// Lowest first. While a window shows the session, no other is switched to it, and a draft in one
/// such window speaks for all.
fn rank(Reply { answer, on_screen }: &Reply) -> u8 {
    match (answer, on_screen) {
        (Answer::Ready { way: Way::Client }, _) => 0,
        (Answer::Held { .. }, true) => 1,
        (Answer::Ready { .. }, true) => 2,
        (Answer::Ready { .. }, false) => 3,
        _ => 4,
    }
}

/// It uses the connection that was verified, so a new owner of the port is sent nothing.
async fn submit(
    mut page: Connection,
    request: PageRequest,
    way: Way,
    wake: WakePrompt,
    _turn: MutexGuard<'static, ()>,
) -> WakeOutcome {
    let script = match request.wake(way, &wake).script() {
        Ok(script) => script,
        Err(cause) => return WakeOutcome::Failed(cause.message),
    };
    page.evaluate(&script).await.map_or_else(uncertain, |reply: Reply| reply.answer.into())
}
