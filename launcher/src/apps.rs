//! Starting desktop apps. Nothing here ever closes one: it may hold unsaved work.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use courier_core::config::App;
use courier_core::desktop::{self, PortOwner};
use courier_core::{Error, Harness, Result, platform, poll};
use serde::Serialize;

const START_PATIENCE: Duration = Duration::from_secs(25);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Serialize)]
pub struct AppState {
    pub app: Harness,
    pub running: bool,
    /// It owns its debugging port and answers there.
    pub background_ready: bool,
}

/// Fails if the app could not be started as configured.
pub fn check(app: &App) -> Result<AppState> {
    let App { name, harness, executable, .. } = app;
    if !executable.is_file() {
        return Err(Error::not_found(format!(
            "{name} is not at {}. Set `executable` under [apps.{harness}] in apps.toml, or leave the app out with --app \
             (`--app none` starts only the worker).",
            executable.display()
        )));
    }
    let running = desktop::is_running(app);
    match desktop::port_owner(app)? {
        PortOwner::Foreign(cause) => return Err(Error::refused(format!("{cause}."))),
        // Never while the app runs: it may be about to open the port itself.
        PortOwner::Nobody if !running => try_port(app)?,
        _ => {}
    }
    Ok(AppState { app: *harness, running, background_ready: desktop::is_ready(app) })
}

/// The system lists neither another user's listener nor a port that Windows has reserved.
fn try_port(app: &App) -> Result<()> {
    let App { name, harness, port, .. } = app;
    TcpListener::bind(desktop::address(app)).map(drop).map_err(|cause| {
        Error::refused(format!(
            "{name} could not open port {port}, which is taken or reserved: {cause}. Choose another `port` under \
             [apps.{harness}] in apps.toml."
        ))
    })
}

/// Starts the apps that are not running, and returns once every one is ready.
pub fn start(apps: &[(&App, AppState)]) -> Result<()> {
    if let Some((app, _)) = apps.iter().find(|(_, state)| state.running && !state.background_ready)
    {
        return Err(Error::refused(format!(
            "{} is running without its debugging port, which it opens only when it starts. Save your work and quit it, \
             from the tray too, then run this again. Courier never closes an app.",
            app.name
        )));
    }
    for (app, _) in apps.iter().filter(|(_, state)| !state.running) {
        let debugging = [
            format!("--remote-debugging-port={}", app.port),
            "--remote-debugging-address=127.0.0.1".into(),
        ];
        let arguments = [&debugging[..], &app.args].concat();
        platform::start_minimized(&app.executable, &arguments)
            .map_err(|cause| Error::file("start", &app.executable, cause))?;
    }
    let began = Instant::now();
    apps.iter().try_for_each(|(app, _)| await_ready(app, began))
}

fn await_ready(app: &App, began: Instant) -> Result<()> {
    let left = START_PATIENCE.saturating_sub(began.elapsed());
    poll::until(left, POLL_INTERVAL, || desktop::is_ready(app).then_some(())).ok_or_else(|| {
        let App { name, port, .. } = app;
        let remedy = "It was left as it is. Look at its window, then run `courier launch --check`.";
        Error::other(format!("{name} did not open port {port} within {START_PATIENCE:?}. {remedy}"))
    })
}
