//! What it costs to leave Courier on. The figures come from Linux's /proc.

use std::time::Duration;
use std::{fs, thread};

use crate::peer::body;
use crate::rate::Agent;
use crate::report::Target::AtMost;
use crate::report::state;
use crate::support::Sandbox;

const SESSIONS: usize = 200;
const WATCHED: Duration = Duration::from_secs(30);

pub fn measure() {
    let sandbox = Sandbox::new();
    let mut agents: Vec<_> = (0..SESSIONS).map(|number| Agent::start(&sandbox, number)).collect();
    agents.iter_mut().for_each(|agent| agent.round_trip(&body(0)));
    let worker = sandbox.worker_pid().unwrap() as u32;
    state("200 idle sessions: the worker's CPU", cpu_share(worker), "%", Some(AtMost(0.1)));
    state(
        "200 idle sessions: the worker's resident memory",
        megabytes(worker, "Rss:"),
        "MB",
        Some(AtMost(30.0)),
    );
    let relays = agents.iter().map(|agent| megabytes(agent.relay.id(), "Private_Dirty:"));
    state(
        "200 idle sessions: the largest relay's `Private_Dirty`",
        relays.fold(0.0, f64::max),
        "MB",
        Some(AtMost(1.5)),
    );
    agents.iter_mut().for_each(|agent| agent.round_trip(&body(1)));
    assert_eq!(sandbox.worker_pid(), Some(worker.into()));
}

/// In percent of one core.
pub fn cpu_share(pid: u32) -> f64 {
    let before = nanoseconds_run(pid, false);
    thread::sleep(WATCHED);
    nanoseconds_run(pid, false).saturating_sub(before) as f64 / WATCHED.as_nanos() as f64 * 100.0
}

/// Of the whole process, with the threads that have ended. It counts in ticks of 10 ms.
pub fn nanoseconds_run(pid: u32, with_children: bool) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let user_and_system =
        stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(if with_children {
            4
        } else {
            2
        });
    user_and_system.map(|ticks| ticks.parse::<u64>().unwrap() * 10_000_000).sum()
}

pub fn megabytes(pid: u32, field: &str) -> f64 {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let value = rollup.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0 / 1e6
}
