//! The fault harness, on real processes. docs/reliability.md has the method and the figures.
//!
//! This program is also each round's conductor and each of its agents, so it has a `main` of its own.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod agent;
mod audit;
mod bugs;
mod faults;
mod host;
mod journal;
mod landings;
mod machine;
mod other_user;
mod round;
mod runs;
mod sender;
mod site;
mod syncs;

use std::process::ExitCode;

use clap::Parser;
use libtest_mimic::{Arguments, Trial};

use crate::bugs::Bug;
use crate::machine::Need;
use crate::site::Site;

/// Where this is set, as in CI, a test fails if the machine lacks what it needs.
const REQUIRED: &str = "COURIER_TEST_EVERYTHING";

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["as-agent", home, plan, name] => {
            agent::live(&Site::at(home), &plan.parse().unwrap(), name)
        }
        ["as-round", home, plan] => round::conduct(&Site::at(home), &plan.parse().unwrap()),
        ["long", ..] => runs::Long::parse_from(&words).run(),
        ["landings", ..] => landings::Long::parse_from(&words).run(),
        _ => return libtest_mimic::run(&Arguments::from_args(), trials()).exit_code(),
    }
    ExitCode::SUCCESS
}

fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("every_fault_leaves_every_count_at_zero", Need::Rounds, runs::short),
        trial(
            "kills_in_checks_and_landings_leave_every_count_at_zero",
            Need::Rounds,
            landings::short,
        ),
        trial("no_reply_comes_before_its_sync", Need::Strace, syncs::precede_replies),
        trial("an_empty_hook_syncs_nothing", Need::Strace, syncs::spare_an_empty_hook),
        trial("another_user_cannot_read_the_mailbox", Need::Root, other_user::cannot_read),
        trial("another_user_cannot_reach_the_worker", Need::Root, other_user::cannot_connect),
    ];
    trials.extend(Bug::ALL.map(|bug| {
        let name = format!("a_planted_bug_is_caught::{bug:?}");
        trial(&name, Need::Rounds, move || runs::catch(bug))
    }));
    trials
}

fn trial(name: &str, need: Need, test: impl FnOnce() + Send + 'static) -> Trial {
    let is_met = need.is_met();
    let test = move || {
        assert!(is_met, "this test needs {}", need.description());
        test();
        Ok(())
    };
    let kind = if is_met { String::new() } else { format!("needs {}", need.description()) };
    let is_ignored = !is_met && std::env::var_os(REQUIRED).is_none();
    Trial::test(name, test).with_kind(kind).with_ignored_flag(is_ignored)
}
