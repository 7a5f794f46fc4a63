//! A large mailbox beside a small one.

use std::time::Duration;

use serde_json::Value;

use crate::courier::Courier;
use crate::fill::filled;
use crate::peer::{Peer, body, run};
use crate::report::Target::AtMost;
use crate::report::{Times, compare, in_turn, sample, state};
use crate::support::until;
use crate::{console, latency};

pub fn measure() {
    // The small one has enough open to fill the same lists and screens.
    let (large, small) = (Courier::on(filled(1_000_000, 10_000)), Courier::on(filled(1_000, 100)));
    let both = [&large, &small];
    let report = |name: &str, runs, measure: &dyn Fn(&Courier, usize) -> Duration| {
        let times = in_turn(runs, both, |courier, run| measure(courier, run));
        let name = format!("{name} at 1,000,000 messages, to 1,000");
        compare(&name, times.each_ref().map(Times::median), "ms", AtMost(1.25));
    };
    both.iter().for_each(|courier| courier.prove_hook());
    let recorded = both.map(Courier::hooks_recorded);
    report("Hook", 300, &|courier, _| latency::empty_hook(courier));
    until("every hook is recorded", || {
        both.map(Courier::hooks_recorded) == recorded.map(|count| count + 300)
    });
    report("`status --json`", 100, &|courier, _| status(courier));
    report("Console start", 40, &|courier, _| console::first_frame(&courier.0));
    let selective = sample(50, |run| search(&large, 500_001 + run));
    state(
        "`courier search`, selective, at 1,000,000 messages",
        selective.median(),
        "ms",
        Some(AtMost(50.0)),
    );
    report("Send", 300, &|courier, run| courier.send("agent-0", &body(run)));
    assert_eq!(both.map(Peer::stored), [1_000_301, 1_301]);
}

fn status(courier: &Courier) -> Duration {
    let (took, printed) = run(&mut courier.0.command(&["status", "--json"]), "");
    let status: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(status["held"]["items"].as_array().unwrap().len(), 50);
    took
}

/// One of its words is in every message, and the other in one.
fn search(courier: &Courier, number: usize) -> Duration {
    let query = format!("number {number}");
    let (took, printed) = run(&mut courier.0.command(&["search", "--all", "--json", &query]), "");
    let found: Value = serde_json::from_str(&printed).unwrap();
    assert!(found[0]["task"].as_str().unwrap().contains(&query), "{printed}");
    took
}
