//! Courier beside hcom, in turn in one run. Every reply is checked; no speed is. Start it with benches/run.

// A wrong reply should simply end the run.
#![allow(clippy::unwrap_used)]

mod bulk;
#[cfg(unix)]
mod collisions;
mod console;
mod courier;
mod fill;
mod hcom;
mod idle;
mod latency;
mod machines;
mod meaning;
mod peer;
mod plan;
mod rate;
mod report;
mod scale;
#[path = "../../tests/support/mod.rs"]
mod support;
#[allow(dead_code)]
#[path = "../../tests/console/terminal.rs"]
mod terminal;

const MEASURES: &[(&str, fn())] = &[
    ("floors", latency::floors),
    ("hook", latency::hook),
    ("send", latency::send),
    ("delivery", latency::delivery),
    ("rate", rate::measure),
    ("scale", scale::measure),
    ("meaning", meaning::measure),
    ("bulk", bulk::measure),
    ("plan", plan::measure),
    ("remote", machines::remote),
    ("machines", machines::fleet),
    ("console", console::measure),
    ("idle", idle::measure),
    #[cfg(unix)]
    ("collisions", collisions::measure),
];

fn main() {
    // `cargo bench` passes --bench.
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let names: Vec<_> = MEASURES.iter().map(|(name, _)| *name).collect();
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "choose from {names:?}");
    report::heading();
    for (name, measure) in MEASURES {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            measure();
        }
    }
}
