//! The faults. Each returns only once it has shown its effect, so that none can be missed in silence.

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::Command;

use courier_core::fault::Step;
use courier_core::lock::Lock;
use courier_core::platform;
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::agent::AgentStep;
use crate::journal::{Record, Victim};
use crate::round::Round;
use crate::{landings, machine};

const HOUR: i64 = 3_600;
const YEAR: i64 = 365 * 24 * HOUR;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Fault {
    /// At whatever instant it comes.
    Kill(Victim),
    KillAt(Step),
    KillAgentAt(AgentStep),
    FillDisk,
    LockBriefly,
    /// For longer than the worker waits.
    LockForLong,
    /// To this many seconds from the true time.
    SetClock(i64),
    StallClients,
    SuspendWorker,
    Remove(WorkerFile),
}

/// What lies beside the database, and can go with no loss of mail.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum WorkerFile {
    Socket,
    Lock,
    Log,
    WriteAheadLog,
    SharedMemory,
}

impl WorkerFile {
    const ALL: [Self; 5] =
        [Self::Socket, Self::Lock, Self::Log, Self::WriteAheadLog, Self::SharedMemory];

    fn suffix(self) -> &'static str {
        match self {
            Self::Socket => ".sock",
            Self::Lock => ".lock",
            Self::Log => ".log",
            Self::WriteAheadLog => "-wal",
            Self::SharedMemory => "-shm",
        }
    }
}

impl Fault {
    /// One of each kind.
    pub fn all(rng: &mut Rng) -> Vec<Self> {
        let mut faults = Self::kills();
        faults.extend([Self::FillDisk, Self::LockBriefly, Self::LockForLong, Self::StallClients]);
        faults.extend(WorkerFile::ALL.map(Self::Remove).into_iter().chain([Self::SuspendWorker]));
        let (back, ahead) = (rng.i64(HOUR..20 * YEAR), rng.i64(HOUR..20 * YEAR));
        faults.extend([-back, ahead].map(Self::SetClock));
        faults
    }

    pub fn kills() -> Vec<Self> {
        use Victim::*;
        let at_random = [Worker, Worker, Relay, Hook, Agent, Command].map(Self::Kill);
        let at_steps = Step::ALL
            .iter()
            .copied()
            .filter(|step| !landings::STEPS.contains(step))
            .map(Self::KillAt);
        at_steps.chain(at_random).chain(AgentStep::ALL.map(Self::KillAgentAt)).collect()
    }

    pub fn label(self) -> String {
        match self {
            Self::SetClock(_) => "fault: SetClock".into(),
            _ => format!("fault: {self:?}"),
        }
    }

    pub fn inflict(self, round: &mut Round) {
        match self {
            Self::Kill(victim) => kill(round, victim),
            Self::KillAt(step) => kill_at(round, step),
            Self::KillAgentAt(step) => {
                obey(round, &step.order());
                round.site.journal.add(Record::Killed(Victim::Agent));
            }
            Self::FillDisk => fill_disk(round),
            Self::LockBriefly => with_lock(round, |round| round.pause(500)),
            Self::LockForLong => with_lock(round, |round| await_refusal(round, "locked")),
            Self::SetClock(offset) => set_clock(round, offset),
            Self::StallClients => stall_clients(round),
            Self::SuspendWorker => suspend_worker(round),
            Self::Remove(file) => remove(round, file),
        }
    }
}

fn obey(round: &mut Round, order: &str) {
    round.site.order(order);
    await_obedience(round, order);
}

fn await_obedience(round: &mut Round, order: &str) {
    round.wait_until(&format!("a process obeys {order}"), |round| !round.site.is_ordered(order));
}

fn kill(round: &mut Round, victim: Victim) {
    round.pause(50);
    if matches!(victim, Victim::Hook | Victim::Command) {
        return obey(round, victim.order());
    }
    signal(round, victim, "KILL");
    round.site.journal.add(Record::Killed(victim));
}

/// Returns the process that got it.
fn signal(round: &mut Round, victim: Victim, signal: &str) -> u32 {
    let mut got_it = None;
    round.wait_until(&format!("there is a {victim:?} to signal"), |round| {
        got_it = pick(round, victim).filter(|&pid| machine::signal(pid, signal));
        got_it.is_some()
    });
    got_it.unwrap()
}

fn pick(round: &mut Round, victim: Victim) -> Option<u32> {
    let relay = |record: &Record| match record {
        Record::RelayStarted { pid } => Some(*pid),
        _ => None,
    };
    let (mut pids, argument): (Vec<_>, _) = match victim {
        Victim::Worker => {
            (Lock::Worker.holder(&round.site.mailbox).into_iter().collect(), "worker")
        }
        Victim::Relay => (round.journal.records.iter().filter_map(relay).collect(), "mcp"),
        _ => (round.agents.iter().map(|agent| agent.id()).collect(), "as-agent"),
    };
    pids.retain(|&pid| machine::runs_with(pid, argument));
    round.rng.choice(pids)
}

fn kill_at(round: &mut Round, step: Step) {
    round.site.order(step.as_str());
    // Only a worker that starts comes by these.
    if matches!(step, Step::MailboxOpened | Step::Recovered) {
        kill(round, Victim::Worker);
    }
    await_obedience(round, step.as_str());
    round.site.journal.add(Record::Killed(match step {
        Step::CallForwarded | Step::CallAnswered | Step::FetchFlushed => Victim::Relay,
        Step::HookOffered | Step::HookFlushed => Victim::Hook,
        _ => Victim::Worker,
    }));
}

fn await_refusal(round: &mut Round, words: &str) {
    round.await_record(
        &format!("a client is told {words:?}"),
        |record| matches!(record, Record::Failed { error } if error.contains(words)),
    );
}

/// Half of the time, the worker must also start under the fault.
fn maybe_kill_worker(round: &mut Round) {
    if round.rng.bool() {
        kill(round, Victim::Worker);
        round.pause(500);
    }
}

fn fill_disk(round: &mut Round) {
    let disk = round.site.disk();
    let resize = |size: String| {
        machine::run(
            Command::new("mount").args(["-o", &format!("remount,size={size}")]).arg(&disk),
        );
    };
    // A file system cannot shrink below what it holds, and that is growing.
    let files = fs::read_dir(round.site.mailbox.folder()).unwrap().flatten();
    let used: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    resize((used + (16 << 20)).to_string());
    let mut ballast = File::create(disk.join("ballast")).unwrap();
    let full = io::copy(&mut io::repeat(0), &mut ballast).unwrap_err();
    assert_eq!(full.kind(), io::ErrorKind::StorageFull);
    await_refusal(round, "disk is full");
    maybe_kill_worker(round);
    let doctor = round.site.courier(&["doctor"]).output().unwrap();
    let report = String::from_utf8_lossy(&doctor.stdout);
    assert!(!doctor.status.success() && report.contains("disk is full"), "{report}");
    fs::remove_file(disk.join("ballast")).unwrap();
    resize("50%".into());
}

fn with_lock(round: &mut Round, meanwhile: impl FnOnce(&mut Round)) {
    let outsider = rusqlite::Connection::open(round.site.mailbox.database()).unwrap();
    round.wait_until("the lock is free", |_| outsider.execute_batch("BEGIN IMMEDIATE").is_ok());
    meanwhile(round);
    maybe_kill_worker(round);
}

fn set_clock(round: &mut Round, offset: i64) {
    round.site.set_clock(offset);
    round.await_record("a task bears the false time", |record| {
        matches!(record, Record::Accepted { clock_offset, .. } if (clock_offset - offset as f64).abs() < 600.0)
    });
}

/// Freezes a relay and leaves a request half written. The others must finish tasks meanwhile.
fn stall_clients(round: &mut Round) {
    let mut socket = None;
    round.wait_until("a worker listens", |round| {
        socket = platform::connect(&round.site.mailbox).ok();
        socket.as_mut().is_some_and(|socket| socket.write_all(br#"{"version":"#).is_ok())
    });
    let relay = signal(round, Victim::Relay, "STOP");
    for _ in 0..5 {
        round
            .await_record("a task is finished", |record| matches!(record, Record::Answered { .. }));
    }
    machine::signal(relay, "CONT");
}

fn suspend_worker(round: &mut Round) {
    let worker = signal(round, Victim::Worker, "STOP");
    await_refusal(round, "is not answering");
    machine::signal(worker, "CONT");
}

/// Returns once the file is back, and the worker that has the lock answers.
fn remove(round: &mut Round, file: WorkerFile) {
    let path = format!("{}{}", round.site.mailbox.database().display(), file.suffix());
    let serving = |round: &Round| {
        let status = round.site.courier(&["status", "--json"]).output().unwrap();
        let worker =
            serde_json::from_slice::<serde_json::Value>(&status.stdout).ok()?["worker"].take();
        let holder = Lock::Worker.present_holder(&round.site.mailbox);
        holder.filter(|pid| worker["pid"] == *pid && worker["not_answering"].is_null())
    };
    let mut before = None;
    round.wait_until("a worker has the file", |round| {
        before = serving(round);
        before.is_some() && fs::remove_file(&path).is_ok()
    });
    let takes_a_new_worker = matches!(file, WorkerFile::WriteAheadLog | WorkerFile::SharedMemory);
    round.wait_until("the file is back", |round| {
        fs::exists(&path).unwrap()
            && serving(round).is_some_and(|pid| (Some(pid) != before) == takes_a_new_worker)
    });
    // This lets go of the removed files, which SQLite would share with this process's next connection.
    round.look();
}
