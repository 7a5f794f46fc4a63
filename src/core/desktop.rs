//! Whether a desktop app runs, and whether its debugging port is really its own. Every call blocks.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use listeners::{Listener, Protocol, SocketState};
use serde_json::Value;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::config::App;
use crate::model::Process;
use crate::{Error, Result, platform};

const PATIENCE: Duration = Duration::from_secs(3);
const REPLY_BYTES: u64 = 256 * 1024;

/// Who listens on an app's debugging port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PortOwner {
    Nobody,
    /// The configured executable, on loopback alone.
    App,
    /// Nothing may connect. The text names the cause and the remedy.
    Foreign(String),
}

pub fn address(app: &App) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, app.port).into()
}

/// Asks the system, and connects to nothing.
pub fn port_owner(app: &App) -> Result<PortOwner> {
    let sockets = listeners::get_all()
        .map_err(|cause| Error::other(format!("cannot list this machine's ports: {cause}")))?;
    let on_port = sockets.iter().filter(|listener| {
        (listener.protocol, listener.state) == (Protocol::TCP, SocketState::Listen)
            && listener.socket.port() == app.port
    });
    let mut owner = PortOwner::Nobody;
    for listener in on_port {
        if let Some(objection) = objection(app, listener) {
            return Ok(PortOwner::Foreign(objection));
        }
        owner = PortOwner::App;
    }
    Ok(owner)
}

fn objection(app: &App, Listener { process, socket, .. }: &Listener) -> Option<String> {
    let App { name, port, harness, executable, .. } = app;
    if !is_executable_of(app, Path::new(&process.path)) {
        let owner = if process.path.is_empty() { &process.name } else { &process.path };
        return Some(format!(
            "port {port} belongs to {owner} (pid {}), not to {}. End that program, or correct \
             `executable` or `port` under [apps.{harness}]",
            process.pid,
            executable.display()
        ));
    }
    (*socket != address(app)).then(|| {
        format!(
            "{name} listens on {socket}, not on 127.0.0.1 alone. Quit it, then run `courier launch`"
        )
    })
}

/// Whether the app owns its port and answers there.
pub fn is_ready(app: &App) -> bool {
    port_owner(app) == Ok(PortOwner::App)
        && get(app, "/json/version").is_ok_and(|reply| reply["Protocol-Version"].is_string())
}

/// One of the debugging port's JSON documents. Check the port's owner first.
pub fn get(app: &App, path: &str) -> Result<Value> {
    let silent = |cause: &dyn std::fmt::Display| {
        Error::other(format!("{} did not answer on port {}: {cause}", app.name, app.port))
    };
    let config =
        ureq::Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(PATIENCE));
    let request = ureq::Agent::from(config.build()).get(format!("http://{}{path}", address(app)));
    let body = request
        .call()
        .and_then(|mut reply| reply.body_mut().with_config().limit(REPLY_BYTES).read_to_vec());
    serde_json::from_slice(&body.map_err(|cause| silent(&cause))?).map_err(|cause| silent(&cause))
}

/// Whether any process runs the app's executable, with or without the debugging port.
pub fn is_running(app: &App) -> bool {
    let Ok(mut system) = System::new() else { return false };
    let details = ProcessRefreshKind::nothing().without_tasks().with_exe(UpdateKind::OnlyIfNotSet);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    system.processes().values().any(|process| {
        process.status() != ProcessStatus::Zombie
            && process.exe().is_some_and(|program| is_executable_of(app, program))
    })
}

/// Whether a session's host is the app, a program that ships with it, or its direct child.
/// An agent in the app's own terminal pane is none of these: a shell stands between them.
pub fn is_part_of(app: &App, host: &Process) -> bool {
    let executable = platform::canonical(&app.executable);
    // On macOS the executable is in `Contents/MacOS`, and the app's other files are all over `Contents`.
    let bundle = executable
        .parent()
        .filter(|folder| folder.ends_with("Contents/MacOS"))
        .and_then(Path::parent);
    let resources = bundle.map_or_else(|| executable.with_file_name("resources"), Path::to_owned);
    let ships_with_app = host.executable.as_deref().is_some_and(|program| {
        is_executable_of(app, program) || platform::canonical(program).starts_with(&resources)
    });
    ships_with_app || (platform::is_running(host) && is_child_of(app, host))
}

fn is_child_of(app: &App, host: &Process) -> bool {
    let program = platform::parent_of(host.pid).and_then(|parent| parent.executable);
    program.is_some_and(|program| is_executable_of(app, &program))
}

/// Canonical paths have the file system's own spelling, so case counts only where it does there.
fn is_executable_of(app: &App, program: &Path) -> bool {
    platform::canonical(program) == platform::canonical(&app.executable)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;
    use crate::config::Apps;

    #[test]
    fn a_macos_apps_helpers_lie_in_its_contents() {
        let app = App {
            executable: "/absent/Kimi.app/Contents/MacOS/Kimi".into(),
            ..Apps::default().kimi
        };
        let at = |path: &str| Process { pid: u32::MAX, started: 0, executable: Some(path.into()) };
        assert!(is_part_of(
            &app,
            &at("/absent/Kimi.app/Contents/Frameworks/Helper.app/Contents/MacOS/Helper")
        ));
        assert!(!is_part_of(&app, &at("/absent/Other.app/Contents/Resources/kimi")));
    }

    #[test]
    fn a_port_is_the_apps_only_while_its_executable_listens_there() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let other = App { port: listener.local_addr().unwrap().port(), ..Apps::default().kimi };
        let this = App { executable: std::env::current_exe().unwrap(), ..other.clone() };
        assert_eq!(port_owner(&this), Ok(PortOwner::App));
        assert!(is_running(&this));
        assert!(matches!(port_owner(&other), Ok(PortOwner::Foreign(_))));
        assert!(!is_ready(&other));
        drop(listener);
        assert_eq!(port_owner(&this), Ok(PortOwner::Nobody));
    }
}
