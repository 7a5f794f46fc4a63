//! A large plan on a large pool of stand-in agents, each with real hooks, a real relay and a real wake.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use courier_core::wake::{RECEIVE_TOOL, RESULT_TOOL};
use courier_core::{Harness, MailboxPaths, SessionKey, Setup};
use courier_hooks::StandIn;
use courier_worker::stand_in::Door;
use serde_json::json;

use crate::idle::nanoseconds_run;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Times, compare, state};
use crate::support::Sandbox;

const MEMBERS: usize = 50;
const TASKS: usize = 2_000;
const FEW_TASKS: usize = 200;
/// Each task comes after the one that stands this far before it, so that the plan has an order and never runs dry.
const WIDTH: usize = 2 * MEMBERS;

/// One task, as its member lived it.
struct Turn {
    member: usize,
    woken: Instant,
    /// When it began to report.
    reported: Instant,
}

pub fn measure() {
    let (turns, _) = run(TASKS, Duration::from_secs(1));
    let last_wake = turns.iter().map(|turn| turn.woken).max().unwrap();
    let (mut gaps, mut busy, mut present) = (Times::default(), Duration::ZERO, Duration::ZERO);
    for member in 0..MEMBERS {
        let own: Vec<_> = turns.iter().filter(|turn| turn.member == member).collect();
        gaps.0.extend(own.windows(2).map(|pair| pair[1].woken - pair[0].reported));
        // Once the last task has been given out, there is nothing to be busy with.
        busy += own.iter().map(|turn| turn.reported.min(last_wake) - turn.woken).sum::<Duration>();
        present += last_wake - own[0].woken;
    }
    state(
        "2,000 tasks on 50 members: from a report to the next wake, p50",
        gaps.median(),
        "ms",
        None,
    );
    state("The same, p99", gaps.percentile(99), "ms", Some(AtMost(50.0)));
    state(
        "The members' time that is spent on tasks",
        busy.as_secs_f64() / present.as_secs_f64() * 100.0,
        "%",
        Some(AtLeast(95.0)),
    );
    let costs = [TASKS, FEW_TASKS].map(|tasks| run(tasks, Duration::ZERO).1);
    compare(
        "The worker's CPU for each task, in a plan of 2,000 and of 200",
        costs,
        "ms",
        AtMost(1.0),
    );
}

/// Returns the turns, and the worker's milliseconds for each task.
fn run(tasks: usize, mean: Duration) -> (Vec<Turn>, f64) {
    let sandbox = Sandbox::new();
    sandbox.start_worker();
    let (finished, turns) = mpsc::channel();
    let hosts: Vec<_> =
        (0..MEMBERS).map(|member| enter(&sandbox, member, mean, finished.clone())).collect();
    let names: Vec<_> = (0..MEMBERS).map(name_of).collect();
    sandbox.ok(&["pool", "add", "crew"]
        .into_iter()
        .chain(names.iter().map(String::as_str))
        .collect::<Vec<_>>());
    let task = |number: usize| {
        let after = Vec::from_iter(number.checked_sub(WIDTH).map(|earlier| format!("t{earlier}")));
        format!("[[tasks]]\nid = 't{number}'\nto = 'crew'\nbody = '{number}'\nafter = {after:?}\n")
    };
    sandbox.write(
        "plan.toml",
        format!("name = 'large'\n{}", (0..tasks).map(task).collect::<String>()),
    );
    let worker = sandbox.worker_pid().unwrap() as u32;
    let before = nanoseconds_run(worker, false);
    sandbox.ok(&["plan", "start", "plan.toml"]);
    let turns: Vec<Turn> =
        (0..tasks).map(|_| turns.recv_timeout(Duration::from_secs(60)).unwrap()).collect();
    let cost = (nanoseconds_run(worker, false) - before) as f64 / 1e6 / tasks as f64;
    assert_eq!(sandbox.json(&["plan", "status", "large"])["counts"], json!({"done": tasks}));
    hosts.iter().for_each(|host| drop(host.lock().unwrap().take()));
    (turns, cost)
}

fn name_of(member: usize) -> String {
    format!("member-{member}")
}

/// It leaves when its host is taken away, and its thread then sleeps on at the door.
fn enter(
    sandbox: &Sandbox,
    member: usize,
    mean: Duration,
    finished: Sender<Turn>,
) -> Arc<Mutex<Option<StandIn>>> {
    let name = name_of(member);
    let session = SessionKey::new(Harness::Codex, name.parse().unwrap());
    let setup = Setup {
        mailbox: MailboxPaths::new(&sandbox.db).unwrap(),
        named_config: Some(sandbox.apps.clone()),
        program: env!("CARGO_BIN_EXE_courier").into(),
    };
    let door = Door::open(&sandbox.home, &session.session_id).unwrap();
    let host =
        Arc::new(Mutex::new(Some(StandIn::open(&setup, &sandbox.home, session, &name).unwrap())));
    let own = host.clone();
    sandbox.ok(&["bind", &name, "--harness", "codex", "--session", &name]);
    thread::spawn(move || {
        while let Ok(knock) = door.next_wake(|| false) {
            let (woken, mut host) = (Instant::now(), own.lock().unwrap());
            let Some(host) = host.as_mut() else { return };
            host.begin_turn(&knock.take().unwrap()).unwrap();
            let mail = host.call(RECEIVE_TOOL, json!({})).unwrap();
            let task = &mail[0];
            // This process is every member's host, so one of them counts as having started the plan.
            if task["kind"] == "plan" {
                return;
            }
            let number = task["body"].as_str().unwrap().parse().unwrap();
            thread::sleep(length_of(number, mean).saturating_sub(woken.elapsed()));
            let reported = Instant::now();
            assert_eq!(
                host.call(RESULT_TOOL, json!({"message_id": task["id"], "body": "Done."})).unwrap()
                    ["state"],
                "completed"
            );
            host.end_turn().unwrap();
            finished.send(Turn { member, woken, reported }).unwrap();
        }
    });
    host
}

/// From half of the mean to one and a half times it, evenly.
fn length_of(task: u32, mean: Duration) -> Duration {
    const GOLDEN_RATIO: f64 = 0.618_033_988_75;
    mean.mul_f64(0.5 + (f64::from(task) * GOLDEN_RATIO).fract())
}
