//! The launcher and its supervisor. tests/hosts/ starts a real browser as the app.

use std::net::TcpListener;

use crate::support::{Sandbox, assert_contains, eventually};

fn configure_kimi(sandbox: &Sandbox, executable: &std::path::Path, port: u16) {
    sandbox
        .configure(&format!("[apps.kimi]\nexecutable = '{}'\nport = {port}", executable.display()));
}

fn free_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    // Wine names a socket's owner only once that process has used it.
    listener.ttl().unwrap();
    // The other app's default port may not be used twice.
    if port == 49372 { free_port() } else { (listener, port) }
}

#[test]
fn the_supervisor_takes_over_restarts_a_killed_worker_and_ends_at_a_stop() {
    let sandbox = Sandbox::new();
    sandbox.start_worker();
    let first = sandbox.worker_pid();
    let supervisor = sandbox.spawn(&["launch", "--app", "none", "--foreground"]);
    assert!(supervisor.line().starts_with("READY:"));
    assert_ne!(sandbox.worker_pid(), first);
    for _ in 0..2 {
        sandbox.kill_worker();
        eventually("the worker is back, with no client to start it", || sandbox.worker_pid());
    }
    assert_contains(
        &sandbox.refused(&["launch", "--app", "none", "--foreground"]),
        &["ERROR:", "already runs"],
    );
    sandbox.ok(&["worker", "--stop"]);
    assert_eq!((supervisor.finish().code, sandbox.worker_pid()), (Some(0), None));
}

#[test]
fn launch_returns_and_a_second_one_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["worker", "--stop"]);
    let ready = sandbox.ok(&["launch", "--app", "none"]);
    assert_eq!(sandbox.ok(&["launch", "--app", "none", "--autostart", "--delay", "0.01"]), "");
    assert_contains(&sandbox.read("mail/startup.log"), &["--- 20", &ready]);
    sandbox.kill_worker();
    eventually("the worker is back", || sandbox.worker_pid());
}

#[test]
fn a_worker_that_cannot_start_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.write(&sandbox.db, "not a mailbox");
    assert_contains(&sandbox.refused(&["launch", "--app", "none"]), &["ERROR:", "not a database"]);
}

#[test]
fn check_reports_each_app_and_starts_nothing() {
    let sandbox = Sandbox::new();
    let (stranger, port) = free_port();
    configure_kimi(&sandbox, &sandbox.home.join("absent"), port);
    assert_contains(
        &sandbox.refused(&["launch", "--check", "--app", "kimi"]),
        &["ERROR:", "[apps.kimi]"],
    );
    configure_kimi(&sandbox, &sandbox.write("app", ""), port);
    assert_contains(
        &sandbox.refused(&["launch", "--check", "--app", "kimi"]),
        &[&format!("port {port} belongs to")],
    );
    drop(stranger);
    let checked = eventually("the port is free", || {
        Some(sandbox.run(&["launch", "--check", "--app", "kimi"])).filter(|run| run.code == Some(0))
    });
    assert_eq!(
        (checked.stdout.trim(), sandbox.worker_pid()),
        ("kimi: executable OK; running=False; background_ready=False", None)
    );
}

#[test]
fn a_missing_app_does_not_hide_the_other() {
    let sandbox = Sandbox::new();
    let (absent, present) = (sandbox.home.join("absent"), sandbox.write("app", ""));
    sandbox.configure(&format!(
        "[apps.kimi]\nexecutable = '{}'\nport = 1024\n[apps.zcode]\nexecutable = '{}'\nport = {}",
        absent.display(),
        present.display(),
        free_port().1
    ));
    let run = eventually("the port is free", || {
        Some(sandbox.run(&["launch", "--check"])).filter(|run| !run.stderr.contains("[apps.zcode]"))
    });
    assert_eq!(run.code, Some(1));
    assert_contains(&run.stdout, &["zcode: executable OK; running=False"]);
    assert_contains(&run.stderr, &["ERROR: Kimi Code is not at"]);
    assert_contains(&sandbox.run(&["doctor"]).stdout, &["FAIL  kimi app", "zcode app"]);
}

/// This test's own process plays the app.
#[test]
fn an_app_that_runs_without_its_port_is_explained_and_left_running() {
    let sandbox = Sandbox::new();
    configure_kimi(&sandbox, &std::env::current_exe().unwrap(), free_port().1);
    let run = sandbox.run(&["launch", "--app", "kimi"]);
    assert_eq!(run.code, Some(1));
    assert_contains(
        &(run.stdout + &run.stderr),
        &["running=True; background_ready=False", "ERROR:", "quit it"],
    );
    assert_contains(
        &sandbox.run(&["doctor"]).stdout,
        &["warn  kimi app", "without its debugging port"],
    );
}
