//! Three machines, each in a network namespace, send each other tasks while things break. docs/reliability.md has the method.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use courier_core::model::Kind;
use courier_core::protocol::{Request, SendRequest, Sent};

use crate::audit::{self, Counts};
use crate::support::{Running, Sandbox, Script, eventually, nats_server, until};
use crate::{server_pid, session};

crate::tests![every_fault_leaves_every_count_at_zero];

/// The first keeps the hub.
const MACHINES: [&str; 3] = ["a", "b", "c"];
const RECEIVERS: [&str; 2] = ["ada", "bob"];
const FAULTS: [Fault; 6] = [
    Fault::Partition,
    Fault::KilledWorker,
    Fault::FrozenHub,
    Fault::WipedStore,
    Fault::FrozenWorker,
    Fault::KilledHub,
];
/// One task in so many has a file of two pieces, which comes back with its result.
const WITH_FILE: usize = 40;
/// Once the faults are over, the run fails if no task ends for this long.
const STANDSTILL: Duration = Duration::from_secs(120);
const RETRY: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Partition,
    FrozenWorker,
    FrozenHub,
    KilledWorker,
    KilledHub,
    WipedStore,
}

#[derive(clap::Parser)]
pub struct Plan {
    #[arg(long, default_value_t = 10_000)]
    tasks: usize,
    #[arg(long, default_value_t = 120)]
    faults: usize,
    /// Every tenth partition or freeze lasts this many seconds, to outlast the connection
    #[arg(long, default_value_t = 25)]
    longest: u64,
}

fn every_fault_leaves_every_count_at_zero() {
    Plan { tasks: 120, faults: FAULTS.len(), longest: 2 }.run_isolated()
}

/// With a network, mounts and process ids of its own: it can signal only what it has started, and all of that ends with it.
fn isolated() -> Command {
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--net",
        "--mount",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]);
    command.args(["sh", "-c", r#"mount -t tmpfs tmpfs /run && "$@"; exit $?"#, "sh"]);
    command
}

pub fn can_isolate() -> bool {
    isolated().args(["ip", "netns", "add", "trial"]).output().is_ok_and(|run| run.status.success())
}

impl Plan {
    pub fn run_isolated(&self) {
        let flags = [
            format!("--tasks={}", self.tasks),
            format!("--faults={}", self.faults),
            format!("--longest={}", self.longest),
        ];
        assert!(
            isolated()
                .arg(std::env::current_exe().unwrap())
                .arg("inside")
                .args(flags)
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn conduct(&self) {
        let run =
            Run { machines: set_up(), allowed: 0.into(), results: 0.into(), is_over: false.into() };
        let bodies: Vec<_> = (0..self.tasks).map(body).collect();
        let mut dealt = BTreeMap::new();
        thread::scope(|scope| {
            let (run, bodies) = (&run, &bodies);
            for index in 0..MACHINES.len() {
                scope.spawn(move || run.send_all(index, bodies));
                scope.spawn(move || run.serve(index, "lead"));
                for alias in RECEIVERS {
                    scope.spawn(move || run.serve(index, alias));
                }
            }
            for turn in 0..self.faults {
                let (fault, is_long) = (FAULTS[turn % FAULTS.len()], turn / FAULTS.len() % 10 == 1);
                run.allowed.store(self.tasks * (turn + 1) / self.faults, Relaxed);
                // The fault is to fall among this turn's tasks.
                thread::sleep(Duration::from_millis(fastrand::u64(20..400)));
                let time = if is_long {
                    Duration::from_secs(self.longest)
                } else {
                    Duration::from_millis(fastrand::u64(300..2_000))
                };
                run.deal(fault, time);
                *dealt.entry(fault).or_insert(0) += 1;
                // Some mail is always left under way.
                run.await_results(self.tasks * turn / self.faults);
            }
            run.await_results(self.tasks);
            run.is_over.store(true, Relaxed);
        });
        let rows: Vec<_> = MACHINES
            .iter()
            .zip(&run.machines)
            .flat_map(|(name, it)| audit::rows_of(name, it))
            .collect();
        let counts = audit::count(&bodies, &rows);
        println!("{} tasks through {dealt:?}: {counts:?}", self.tasks);
        assert_eq!(counts, Counts::default(), "{:#?}", run.machines.each_ref().map(Sandbox::log));
    }
}

/// The task's number decides its sender, and chance its receiver.
fn body(number: usize) -> String {
    let (from, count) = (number % MACHINES.len(), MACHINES.len());
    let to = MACHINES[(from + fastrand::usize(1..count)) % count];
    format!("{number} {} {}@{to}", MACHINES[from], fastrand::choice(RECEIVERS).unwrap())
}

#[track_caller]
fn shell(line: &str) {
    assert!(Command::new("sh").args(["-ec", line]).status().unwrap().success(), "{line}");
}

/// A command that may start a worker runs in its machine's network. Any other reaches the worker by its socket.
#[track_caller]
fn inside(name: &str, machine: &Sandbox, words: &[&str], input: &str) -> crate::support::Run {
    let mut command = machine.program(which::which("ip").unwrap());
    let mut running = Running::start(
        command.args(["netns", "exec", name, env!("CARGO_BIN_EXE_courier")]).args(words),
    );
    running.write(input.as_bytes());
    running.finish()
}

fn set_up() -> [Sandbox; 3] {
    shell("ip link add switch type bridge; ip link set switch up");
    let machines = MACHINES.map(|_| Sandbox::new());
    let server = nats_server().unwrap();
    for (index, (name, machine)) in MACHINES.into_iter().zip(&machines).enumerate() {
        shell(&format!(
            "ip netns add {name}; ip link add port-{name} type veth peer name eth0 netns {name}; ip link set port-{name} master switch up
             ip -n {name} address add 10.7.0.{}/24 dev eth0; ip -n {name} link set eth0 up; ip -n {name} link set lo up",
            index + 1
        ));
        let entered = match index {
            0 => inside(
                name,
                machine,
                &[
                    "hub",
                    "start",
                    "--name",
                    name,
                    "--listen",
                    "10.7.0.1",
                    "--server",
                    server.to_str().unwrap(),
                ],
                "",
            ),
            _ => inside(
                name,
                machine,
                &["hub", "join", "-"],
                &inside(MACHINES[0], &machines[0], &["hub", "invite", name], "").stdout,
            ),
        };
        assert_eq!(entered.code, Some(0), "{entered:?}");
        RECEIVERS.iter().chain(&["lead"]).for_each(|alias| drop(machine.ok(&["join", alias])));
        machine.ok(&[&["hub", "offer"][..], &RECEIVERS].concat());
    }
    for (own, machine) in MACHINES.iter().zip(&machines) {
        for other in MACHINES.iter().filter(|other| *other != own) {
            until("the offers are known", || session(machine, &format!("bob@{other}")).is_some());
        }
    }
    machines
}

struct Run {
    machines: [Sandbox; 3],
    /// How many tasks may have been sent by now.
    allowed: AtomicUsize,
    results: AtomicUsize,
    is_over: AtomicBool,
}

impl Run {
    /// Each send has a key, and is repeated until a worker has answered it.
    fn send_all(&self, index: usize, bodies: &[String]) {
        let machine = &self.machines[index];
        let mut lead = Script::of(machine, "lead");
        for (number, body) in bodies.iter().enumerate().skip(index).step_by(MACHINES.len()) {
            let noise =
                || std::iter::repeat_with(|| fastrand::u8(..)).take(600_000).collect::<Vec<_>>();
            let request = Request::Send(SendRequest {
                from: Some(lead.alias.clone()),
                idempotency_key: Some(number.to_string()),
                attachments: Vec::from_iter(
                    (number % WITH_FILE == 0).then(|| machine.write("file", noise())),
                ),
                ..SendRequest::new(
                    vec![body.rsplit(' ').next().unwrap().parse().unwrap()],
                    body.clone(),
                )
            });
            while !self.is_over.load(Relaxed)
                && (number >= self.allowed.load(Relaxed)
                    || lead.client.request::<Sent>(&request).is_err())
            {
                thread::sleep(RETRY);
            }
        }
    }

    /// Does the tasks that come, and counts the results. A task that it could not finish comes again.
    fn serve(&self, index: usize, alias: &str) {
        let (mut script, own) =
            (Script::of(&self.machines[index], alias), format!("{alias}@{}", MACHINES[index]));
        let mut done = std::collections::HashSet::new();
        while !self.is_over.load(Relaxed) {
            let mail = script.look(Duration::from_millis(500), |message| {
                if message.kind == Kind::Result && done.insert(message.about.clone()) {
                    self.results.fetch_add(1, Relaxed);
                }
            });
            let Ok(mail) = mail.inspect_err(|_| thread::sleep(RETRY)) else { continue };
            for task in mail.iter().filter(|message| message.kind == Kind::Task) {
                let _ = script.finish(task, audit::result_for(&task.body, &own));
            }
        }
    }

    fn await_results(&self, count: usize) {
        let (mut seen, mut since) = (0, Instant::now());
        while seen < count && since.elapsed() < STANDSTILL {
            thread::sleep(RETRY);
            if std::mem::replace(&mut seen, self.results.load(Relaxed)) != seen {
                since = Instant::now();
            }
        }
    }

    fn deal(&self, fault: Fault, time: Duration) {
        let index = fastrand::usize(..MACHINES.len());
        let (name, machine, hub) = (MACHINES[index], &self.machines[index], &self.machines[0]);
        let worker = || eventually("a worker runs", || machine.worker_pid());
        let server = || eventually("the server runs", || server_pid(hub));
        let during = |begin: String, end: String| {
            shell(&format!("{begin}; sleep {}; {end}", time.as_secs_f64()))
        };
        // A worker may have ended by itself, to make way for its supervisor's.
        let freeze =
            |pid| during(format!("kill -STOP {pid} || true"), format!("kill -CONT {pid} || true"));
        match fault {
            Fault::Partition => during(
                format!("ip link set port-{name} nomaster"),
                format!("ip link set port-{name} master switch"),
            ),
            Fault::FrozenWorker => freeze(worker()),
            Fault::FrozenHub => freeze(server()),
            Fault::KilledWorker => {
                shell(&format!("kill -KILL {} || true", worker()));
                // The supervisor waits longer after each kill, and a command does not.
                inside(name, machine, &["hub", "status"], "");
            }
            Fault::KilledHub => shell(&format!("kill -KILL {}", server())),
            Fault::WipedStore => {
                let pid = server();
                shell(&format!("kill -STOP {pid}"));
                let store = hub.db.with_extension("sqlite3.hub").join("data");
                until("the store is gone", || {
                    fs::remove_dir_all(&store).is_ok() || !store.exists()
                });
                shell(&format!("kill -KILL {pid}"));
            }
        }
    }
}
