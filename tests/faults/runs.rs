//! The plans of the short run, the long run and the runs with a planted bug.

use std::process::Stdio;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Instant;

use fastrand::Rng;
use tempfile::TempDir;

use crate::audit::{ACCEPTED, KILLS, Tally};
use crate::bugs::Bug;
use crate::faults::Fault;
use crate::machine;
use crate::round::Plan;

/// Runs rounds, each on a new mailbox, until both totals are reached.
#[derive(clap::Parser)]
pub struct Long {
    /// The first round's; each later one has the next number
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 1_000)]
    kills: usize,
    #[arg(long, default_value_t = 50_000)]
    tasks: usize,
    #[arg(long, default_value_t = 2_500)]
    tasks_per_round: usize,
    /// Rounds to run side by side
    #[arg(long, default_value_t = 2)]
    at_once: u64,
}

impl Long {
    pub fn run(self) {
        let (total, began) = (Mutex::new(Tally::default()), Instant::now());
        let seeds = AtomicU64::new(self.seed);
        let play_on = || {
            while !self.is_over(&total.lock().unwrap()) {
                let seed = seeds.fetch_add(1, Ordering::Relaxed);
                let tally = play(&Plan { burst: 40, ..mixed(seed, self.tasks_per_round, 2) });
                let mut total = total.lock().unwrap();
                total.add(tally);
                println!("After {:.0?}, with the round of seed {seed}:\n{total}", began.elapsed());
            }
        };
        thread::scope(|scope| (0..self.at_once).for_each(|_| drop(scope.spawn(play_on))));
        assert!(total.lock().unwrap().violations.is_empty());
    }

    fn is_over(&self, total: &Tally) -> bool {
        !total.violations.is_empty()
            || (total.of(KILLS) >= self.kills && total.of(ACCEPTED) >= self.tasks)
    }
}

pub fn short() {
    let tally = play(&mixed(1, 200, 1));
    assert!(tally.violations.is_empty(), "{tally}");
}

/// A bug shows only if the fault comes at the right moment, so it gets a few rounds.
pub fn catch(bug: Bug) {
    let is_caught = |seed| {
        let faults = vec![bug.fault(); 3];
        let plan = Plan { seed, faults, tasks: 10, burst: 4, dawdle_percent: 70, bug: Some(bug) };
        play(&plan).violations.iter().any(|(violation, _)| *violation == bug.violation())
    };
    assert!((1..=10).any(is_caught), "the harness missed {bug:?}");
}

/// Every fault once, and every kill this many times, in the seed's order.
fn mixed(seed: u64, tasks: usize, kills_of_each_kind: usize) -> Plan {
    let mut rng = Rng::with_seed(seed);
    let mut faults = Fault::all(&mut rng);
    faults.extend(Fault::kills().repeat(kills_of_each_kind - 1));
    rng.shuffle(&mut faults);
    Plan { seed, faults, tasks, burst: 12, dawdle_percent: 10, bug: None }
}

/// The folder of a round that goes wrong is kept, with its journal.
fn play(plan: &Plan) -> Tally {
    let mut folder = TempDir::with_prefix("courier-faults-").unwrap();
    let mut command = machine::isolated(&std::env::current_exe().unwrap());
    command.arg("as-round").arg(folder.path()).arg(serde_json::to_string(plan).unwrap());
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    let tally: Option<Tally> = serde_json::from_slice(&output.stdout).ok();
    if !tally.as_ref().is_some_and(|tally| tally.violations.is_empty() || plan.bug.is_some()) {
        folder.disable_cleanup(true);
        eprintln!("the round with seed {} is kept in {}", plan.seed, folder.path().display());
    }
    tally.expect("the round broke off")
}
