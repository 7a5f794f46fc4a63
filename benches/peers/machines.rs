//! Several machines, each a worker on the loopback address, around one nats-server.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use async_nats::jetstream::{self, consumer::pull, stream};
use courier_core::model::Milestone;
use courier_core::protocol::{Goal, Request, SendRequest, Sent};
use futures_util::StreamExt;
use rusqlite::Connection;

use crate::idle::nanoseconds_run;
use crate::peer::body;
use crate::report::Target::AtMost;
use crate::report::{Times, compare, in_turn, sample, timed};
use crate::support::{Line, Sandbox, Script, hub_with, join, server_pid, until};

const RUNS: usize = 500;
/// Lets each side finish what it does after a round trip, such as its receipts, before the other is timed.
const SETTLING: Duration = Duration::from_millis(60);
/// How many round trips follow each other with no pause, when they do.
const ROW: usize = 200;
const ROWS: usize = 9;
const BETWEEN_TASKS: Duration = Duration::from_millis(40);
/// Lets the search index catch up, so that its work does not count as rest.
const AFTERMATH: Duration = Duration::from_secs(5);
/// Four heartbeats.
const REST: Duration = Duration::from_secs(20);

/// When a bare round trip acknowledges a message that it has stored.
#[derive(Clone, Copy)]
enum Ack {
    /// As Courier does: after the next message or in a pause, and with no wait for the server.
    Deferred,
    /// At once, and it goes on when the server has confirmed that.
    Confirmed,
}

pub fn remote() {
    let fleet = Fleet::of(2);
    let mut bare = Bare::beside(&fleet.machines[0]);
    let mut lead = Script::of(&fleet.machines[0], "lead");
    let mut medians = |turns: usize, row: usize| {
        let subjects = [None, Some(Ack::Deferred), Some(Ack::Confirmed)];
        let times = in_turn(turns, subjects, |ack, turn| {
            thread::sleep(SETTLING);
            let runs = turn * row..(turn + 1) * row;
            let took = match *ack {
                None => timed(|| runs.for_each(|run| round_trip(&mut lead, 1, run))).0,
                Some(ack) => bare.time_of(runs, ack),
            };
            took / row as u32
        });
        times.each_ref().map(Times::median)
    };
    let [alone, in_rows] = fleet.while_served(|| [medians(RUNS, 1), medians(ROWS, ROW)]);
    for (name, [courier, deferred, confirmed], target) in [
        ("A remote round trip", alone, Some(AtMost(2.0))),
        ("The same with no pauses", in_rows, None),
    ] {
        compare(&format!("{name}, to a bare JetStream one"), [courier, deferred], "ms", target);
        compare("To a bare one whose acks are confirmed", [courier, confirmed], "ms", None);
    }
    bare.close();
}

pub fn fleet() {
    let [few, many] = [2, 20].map(|size| Fleet::of(size).costs());
    let name = "A round trip among 20 machines, to one between 2";
    compare(name, [many.time, few.time], "ms", AtMost(1.25));
    let name = "The CPU that it adds in all workers and the server";
    compare(name, [many.cpu, few.cpu], "ms", AtMost(1.25));
    compare("Their CPU in a second with no tasks", [many.cpu_at_rest, few.cpu_at_rest], "ms", None);
}

/// In milliseconds.
struct Costs {
    /// The median of a task's round trips.
    time: f64,
    /// Of a task, beyond what the fleet uses in the same time at rest.
    cpu: f64,
    /// Of one second, which goes to heartbeats.
    cpu_at_rest: f64,
}

/// `m0` keeps the hub and sends. Each of the others offers the script `coder`.
struct Fleet {
    machines: Vec<Sandbox>,
}

impl Fleet {
    fn of(size: usize) -> Self {
        let mut machines = Vec::from(hub_with(["m0"]));
        machines[0].ok(&["join", "lead"]);
        for number in 1..size {
            let machine = Sandbox::new();
            join(&machines[0], &machine, &format!("m{number}"));
            machine.ok(&["join", "coder"]);
            machine.ok(&["hub", "offer", "coder"]);
            machines.push(machine);
        }
        until("all offers are known", || machines[0].json(&["sessions"])["total"] == size);
        Self { machines }
    }

    fn while_served<T>(&self, work: impl FnOnce() -> T) -> T {
        let is_over = AtomicBool::new(false);
        let serve = |machine| {
            let mut coder = Script::of(machine, "coder");
            while !is_over.load(Relaxed) {
                for task in coder.look(Duration::from_secs(3), |_| {}).unwrap_or_default() {
                    coder.finish(&task, task.body.clone()).unwrap();
                }
            }
        };
        thread::scope(|scope| {
            self.machines[1..].iter().for_each(|machine| drop(scope.spawn(|| serve(machine))));
            let outcome = work();
            is_over.store(true, Relaxed);
            outcome
        })
    }

    /// The tasks go to each machine in turn.
    fn costs(&self) -> Costs {
        let mut lead = Script::of(&self.machines[0], "lead");
        self.while_served(|| {
            let (seconds, cpu, times) = self.watch(|| {
                sample(2 * RUNS, |run| {
                    thread::sleep(BETWEEN_TASKS);
                    timed(|| round_trip(&mut lead, 1 + run % (self.machines.len() - 1), run)).0
                })
            });
            thread::sleep(AFTERMATH);
            let (rest, cpu_of_rest, ()) = self.watch(|| thread::sleep(REST));
            let cpu_at_rest = cpu_of_rest / rest;
            let cpu = (cpu - cpu_at_rest * seconds) / times.0.len() as f64;
            Costs { time: times.median(), cpu, cpu_at_rest }
        })
    }

    /// The seconds that the work takes, and the milliseconds of CPU that all workers and the server use meanwhile.
    fn watch<T>(&self, work: impl FnOnce() -> T) -> (f64, f64, T) {
        let workers = self.machines.iter().map(|machine| machine.worker_pid().unwrap());
        let pids: Vec<_> = workers.chain(server_pid(&self.machines[0])).collect();
        let cpu = || pids.iter().map(|pid| nanoseconds_run(*pid as u32, false)).sum::<u64>();
        let before = cpu();
        let (took, outcome) = timed(work);
        (took.as_secs_f64(), (cpu() - before) as f64 / 1e6, outcome)
    }
}

fn round_trip(lead: &mut Script, machine: usize, run: usize) {
    let request = SendRequest::new(vec![format!("coder@m{machine}").parse().unwrap()], body(run));
    let sent: Sent = lead.client.request(&Request::Send(request)).unwrap();
    let goal = Goal {
        messages: vec![sent.messages[0].message.id.clone()],
        until: Milestone::Completed,
        any: false,
    };
    let done =
        lead.client.wait(&goal, Some(60.0), |_| std::ops::ControlFlow::Continue(())).unwrap();
    assert_eq!(done[0].message.result, Some(body(run)));
}

/// Two more accounts of the same server, with the same streams and no Courier.
struct Bare {
    ends: [End; 2],
    runtime: tokio::runtime::Runtime,
}

struct End {
    hub: jetstream::Context,
    mail: pull::Stream,
    database: Connection,
    unacked: Option<jetstream::Message>,
}

impl Bare {
    fn beside(hub: &Sandbox) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let invitations = ["x", "y"].map(|name| (name, hub.ok(&["hub", "invite", name])));
        Self {
            ends: invitations.map(|(name, it)| runtime.block_on(End::open(hub, name, &it))),
            runtime,
        }
    }

    /// A subscription needs its runtime as it ends.
    fn close(self) {
        self.runtime.block_on(async { drop(self.ends) })
    }

    fn time_of(&mut self, runs: Range<usize>, ack: Ack) -> Duration {
        let took = timed(|| runs.for_each(|run| self.round_trip(run, ack))).0;
        self.runtime.block_on(async {
            for message in self.ends.iter_mut().filter_map(|end| end.unacked.take()) {
                message.double_ack().await.unwrap();
            }
        });
        took
    }

    /// Courier's five synced commits on the way: the send, the arrival, the delivery, the result, and its arrival.
    fn round_trip(&mut self, run: usize, ack: Ack) {
        let [sender, receiver] = &mut self.ends;
        self.runtime.block_on(async {
            sender.commit(&body(run));
            sender.pass(receiver, "to.y", body(run), ack).await;
            (0..2).for_each(|_| receiver.commit(&body(run)));
            receiver.pass(sender, "to.x", body(run), ack).await;
        })
    }
}

impl End {
    async fn open(machine: &Sandbox, name: &str, invitation: &str) -> Self {
        let hub = jetstream::new(Line::open(machine, invitation).await.unwrap().client);
        let config = stream::Config {
            name: "MAIL".into(),
            subjects: vec!["in.*".into()],
            retention: stream::RetentionPolicy::WorkQueue,
            ..Default::default()
        };
        let consumer = pull::Config { durable_name: Some("bare".into()), ..Default::default() };
        let consumer =
            hub.create_stream(config).await.unwrap().create_consumer(consumer).await.unwrap();
        let database = Connection::open(machine.home.join(name)).unwrap();
        database
            .execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (body)",
            )
            .unwrap();
        Self { mail: consumer.messages().await.unwrap(), hub, database, unacked: None }
    }

    fn commit(&self, body: &str) {
        self.database.execute("INSERT INTO t VALUES (?)", [body]).unwrap();
    }

    /// Returns once the other end has stored it.
    async fn pass(&self, other: &mut Self, subject: &'static str, body: String, ack: Ack) {
        let stored = self.hub.publish(subject, body.clone().into()).await.unwrap();
        let message = other.mail.next().await.unwrap().unwrap();
        assert_eq!(message.payload, body);
        other.commit(&body);
        stored.await.unwrap();
        match ack {
            Ack::Confirmed => message.double_ack().await.unwrap(),
            Ack::Deferred => {
                if let Some(earlier) = other.unacked.replace(message) {
                    earlier.ack().await.unwrap();
                }
            }
        }
    }
}
