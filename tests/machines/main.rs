//! Several machines, with real workers and a real nats-server. `.ci/nats-server` fetches that.
//!
//! This program is also the conductor of the fault run, inside its namespaces, so it has a `main` of its own.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod absence;
mod audit;
mod fault_run;
mod gates;
mod outside_input;
mod set_up;
mod tasks;

use std::process::ExitCode;

use clap::Parser;
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

use crate::support::{Sandbox, eventually, hub_with, nats_server, server_pid, text, until};

type Test = (&'static str, fn());

/// Lists a module's tests under their names.
#[macro_export]
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        pub const TESTS: &[$crate::Test] = &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*];
    };
}

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).collect();
    match words.first().map(String::as_str) {
        Some("long") => fault_run::Plan::parse_from(&words).run_isolated(),
        Some("inside") => fault_run::Plan::parse_from(&words).conduct(),
        _ => return libtest_mimic::run(&arguments(), trials()).exit_code(),
    }
    ExitCode::SUCCESS
}

/// These tests mostly wait, so more of them run at once than there are cores.
fn arguments() -> Arguments {
    let given = Arguments::from_args();
    Arguments { test_threads: given.test_threads.or(Some(5)), ..given }
}

fn trials() -> Vec<Trial> {
    let has_server = nats_server().is_some();
    let plain = [
        absence::TESTS,
        set_up::TESTS,
        tasks::TESTS,
        gates::TESTS,
        outside_input::TESTS,
        audit::TESTS,
    ]
    .concat();
    let isolated =
        fault_run::TESTS.iter().map(|test| trial(*test, has_server && fault_run::can_isolate()));
    isolated.chain(plain.into_iter().map(|test| trial(test, has_server))).collect()
}

/// Where COURIER_TEST_EVERYTHING is set, as in CI, a test fails if the machine lacks what it needs.
fn trial((name, test): Test, can_run: bool) -> Trial {
    let test = move || {
        assert!(
            can_run,
            "this test needs nats-server (run .ci/nats-server), and the fault run Linux namespaces too"
        );
        test();
        Ok(())
    };
    Trial::test(name, test)
        .with_ignored_flag(!can_run && std::env::var_os("COURIER_TEST_EVERYTHING").is_none())
}

/// `build` keeps the hub and offers the script `coder`. `laptop` has the script `lead`, and offers nothing.
pub fn pair() -> [Sandbox; 2] {
    let [build, laptop] = hub_with(["build", "laptop"]);
    build.ok(&["join", "coder"]);
    laptop.ok(&["join", "lead"]);
    offer(&build, "coder@build", &laptop);
    [build, laptop]
}

/// Returns once `watcher` has heard of it.
#[track_caller]
pub fn offer(machine: &Sandbox, address: &str, watcher: &Sandbox) {
    machine.ok(&["hub", "offer", address.split('@').next().unwrap()]);
    until("the offer is known", || session(watcher, address).is_some());
}

/// The same for a Codex session of that name. Its host is this process, which can offer nothing once it has one.
pub fn offer_agent(machine: &Sandbox, address: &str, watcher: &Sandbox) {
    let alias = address.split('@').next().unwrap();
    machine.ok(&["join", alias]);
    offer(machine, address, watcher);
    machine.ok(&["unbind", alias]);
    machine.open_session("codex", alias);
    until("it is known as idle", || {
        session(watcher, address).is_some_and(|it| it["agent_state"] == "idle")
    });
}

pub fn session(machine: &Sandbox, address: &str) -> Option<Value> {
    machine.json(&["sessions"])["peers"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["session_id"] == address)
        .cloned()
}

/// Waits until the script has mail of this kind.
#[track_caller]
pub fn next(machine: &Sandbox, script: &str, kind: &str) -> Value {
    eventually(&format!("{script} has a {kind}"), || {
        let mail = machine.json(&["inbox", "--as", script]);
        mail.as_array().unwrap().iter().rfind(|message| message["kind"] == kind).cloned()
    })
}

/// The script returns this result for its next task, which is returned.
#[track_caller]
pub fn work(machine: &Sandbox, script: &str, result: &str) -> Value {
    let task = next(machine, script, "task");
    machine.ok(&["reply", &text(&task["id"]), result, "--as", script]);
    task
}

/// The message's status, once the field at this JSON pointer has the value.
#[track_caller]
pub fn await_field(machine: &Sandbox, id: &str, pointer: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    eventually(&format!("{pointer} of {id} is {value}"), || {
        let status =
            serde_json::from_str::<Value>(&machine.run(&["status", id, "--json"]).stdout).ok()?;
        (status.pointer(pointer) == Some(&value)).then_some(status)
    })
}

pub fn sleep(machine: &Sandbox) {
    machine.ok(&["worker", "--stop"]);
}

pub fn wake(machine: &Sandbox) {
    machine.ok(&["launch", "--app", "none"]);
}
