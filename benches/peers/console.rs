//! The console on a mailbox of 100,000 messages, in a 200x60 pseudo-terminal.

use std::thread;
use std::time::Duration;

use crate::fill::{agent, filled};
use crate::idle;
use crate::peer::run;
use crate::report::Target::{self, AtMost};
use crate::report::{sample, state, timed};
use crate::support::Sandbox;
use crate::terminal::Terminal;

const RUNS: usize = 20;

pub fn measure() {
    let sandbox = filled(100_000, 1_000);
    report("first frame", Some(AtMost(100.0)), |_| first_frame(&sandbox));
    let console = open(&sandbox);
    console.shows(&["worker running"]).press("4").shows(&["1 of 100,000"]);
    report("jump to the last or first row", None, |run| {
        let (key, position) = [("G", "100,000 of 100,000"), ("g", " 1 of 100,000")][run % 2];
        timed(|| console.press(key).shows(&[position])).0
    });
    report("search", None, |run| {
        // The last word may be unfinished, and as such a number could start an id.
        let keys = format!("/\x1b[200~{} number\x1b[201~\r", 50_000 + run);
        let (took, _) = timed(|| console.press(&keys).shows(&["1 of 1 "]));
        console.press("/\x15\r").shows(&["1 of 100,000"]);
        took
    });
    // Out of focus, Receipts stays on its newest rows.
    console.press("1");
    report("`courier send` until its row shows", Some(AtMost(100.0)), |number| {
        let body = format!("fresh message {number}.");
        let mut send = sandbox.command(&["send", agent(number).as_str(), &body]);
        timed(|| (run(&mut send, ""), console.shows(&[&body]))).0
    });
    state("Console: CPU when idle", idle::cpu_share(console.pid()), "%", Some(AtMost(0.5)));
    state(
        "Console: resident memory",
        idle::megabytes(console.pid(), "Rss:"),
        "MB",
        Some(AtMost(25.0)),
    );
}

pub fn first_frame(sandbox: &Sandbox) -> Duration {
    let (took, _console) = timed(|| {
        let console = open(sandbox);
        console.shows(&["no listener", "q quit"]);
        console
    });
    took
}

fn open(sandbox: &Sandbox) -> Terminal {
    Terminal::start(Terminal::command(sandbox, &[]), 200, 60)
}

fn report(name: &str, target: Option<Target>, mut measure: impl FnMut(usize) -> Duration) {
    let rested = |run| {
        thread::sleep(Duration::from_millis(100));
        measure(run)
    };
    state(&format!("Console: {name}"), sample(RUNS, rested).median(), "ms", target);
}
