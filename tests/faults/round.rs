//! One round: a stampede on no mailbox, traffic under a list of faults, the drain, and the audit.

use std::process::{Child, Command};
use std::str::FromStr;
use std::thread;
use std::time::{Duration, Instant};

use courier_core::fault::Step;
use courier_core::mailbox::{MessageFilter, Reader, Window};
use courier_core::model::{EventKind, Release};
use courier_core::wire::{Job, JobState, Status};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::agent::{self, NAMES};
use crate::audit::{self, Tally};
use crate::bugs::Bug;
use crate::faults::Fault;
use crate::journal::{Follower, Record, Victim};
use crate::site::Site;
use crate::{machine, sender};

const PATIENCE: Duration = Duration::from_secs(120);
const STAMPEDE: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub seed: u64,
    pub faults: Vec<Fault>,
    /// The least number of tasks to have accepted.
    pub tasks: usize,
    /// The most tasks that an agent sends in a row.
    pub burst: usize,
    pub dawdle_percent: u8,
    pub bug: Option<Bug>,
}

impl FromStr for Plan {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }
}

pub struct Round<'a> {
    pub site: &'a Site,
    pub rng: Rng,
    pub journal: Follower,
    pub agents: Vec<Child>,
    plan: &'a Plan,
    reader: Option<Reader>,
    last_event: u64,
}

/// Prints the round's [`Tally`].
pub fn conduct(site: &Site, plan: &Plan) {
    site.prepare();
    let (rng, journal) = (Rng::with_seed(plan.seed), site.journal.follow());
    let mut round =
        Round { site, rng, journal, agents: Vec::new(), plan, reader: None, last_event: 0 };
    round.stampede();
    plan.bug.iter().for_each(|bug| bug.plant(site));
    round.run_traffic();
    let undrained = round.drain();
    println!("{}", serde_json::to_string(&round.close(undrained)).unwrap());
}

impl Round<'_> {
    /// Commands, hooks and relays all start at once, and the first worker dies before it has tables.
    fn stampede(&mut self) {
        self.site.order(Step::MailboxOpened.as_str());
        let join = |number| self.site.courier(&["join", &format!("script-{number}")]).spawn();
        let joins: Vec<_> = (0..STAMPEDE).map(|number| join(number).unwrap()).collect();
        self.agents = NAMES.map(|name| self.start_agent(name)).into();
        for join in joins {
            let output = join.wait_with_output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        assert!(!self.site.is_ordered(Step::MailboxOpened.as_str()));
        self.site.journal.add(Record::Killed(Victim::Worker));
        NAMES.into_iter().for_each(|name| self.bind(name));
        self.reader = Some(Reader::open_as_client(&self.site.mailbox).unwrap());
        self.look();
        let is_start = |record: &Record| matches!(record, Record::Shown(event) if event.kind == EventKind::WorkerStarted);
        assert_eq!(self.journal.records.iter().filter(|record| is_start(record)).count(), 1);
    }

    fn bind(&mut self, name: &str) {
        let session = agent::session(name);
        self.wait_until("an agent has registered", |round| {
            round.site.read(|view| view.session(&session)).unwrap().is_some()
        });
        let args = ["bind", name, "--harness", session.harness.as_str(), "--session", name];
        machine::run(&mut self.site.courier(&args));
    }

    fn start_agent(&self, name: &str) -> Child {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg("as-agent").arg(&self.site.home).arg(serde_json::to_string(self.plan).unwrap());
        command.arg(name).env_clear().spawn().unwrap()
    }

    fn run_traffic(&mut self) {
        self.site.order(sender::SEND);
        let (site, rng) = (Site::at(&self.site.home), self.rng.fork());
        let script = thread::spawn(move || sender::run_script(&site, rng));
        let plan = self.plan;
        for (index, fault) in plan.faults.iter().enumerate() {
            self.await_total(plan.tasks * (index + 1) / (plan.faults.len() + 1));
            fault.inflict(self);
            self.await_progress();
        }
        self.await_total(plan.tasks);
        self.site.claim(sender::SEND);
        self.wait_until("the script has ended", |_| script.is_finished());
        script.join().unwrap();
        // An agent may be in the middle of its last burst.
        for name in NAMES {
            self.site.order(name);
            self.wait_until("an agent has stopped sending", |round| !round.site.is_ordered(name));
        }
    }

    fn await_total(&mut self, tasks: usize) {
        let is_accepted = |record: &&Record| matches!(record, Record::Accepted { .. });
        while self.journal.records.iter().filter(is_accepted).count() < tasks {
            self.await_progress();
        }
    }

    pub fn await_progress(&mut self) {
        self.await_record("a task is accepted", |record| matches!(record, Record::Accepted { .. }));
    }

    /// Waits for a record that is newer than this call.
    pub fn await_record(&mut self, what: &str, is_it: impl Fn(&Record) -> bool) {
        self.journal.catch_up();
        let mut seen = self.journal.records.len();
        self.wait_until(what, |round| {
            let records = &round.journal.records;
            records[std::mem::replace(&mut seen, records.len())..].iter().any(&is_it)
        });
    }

    pub fn wait_until(&mut self, what: &str, holds: impl FnMut(&mut Self) -> bool) {
        assert!(self.comes_true(holds), "gave up waiting until {what}");
    }

    pub fn pause(&mut self, most_milliseconds: u64) {
        let end = Instant::now() + Duration::from_millis(self.rng.u64(..most_milliseconds));
        self.comes_true(|_| Instant::now() >= end);
    }

    fn comes_true(&mut self, mut holds: impl FnMut(&mut Self) -> bool) -> bool {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            self.restart_agents();
            self.look();
            if holds(self) {
                return true;
            }
            thread::sleep(Duration::from_millis(15));
        }
        false
    }

    fn restart_agents(&mut self) {
        for (index, name) in NAMES.into_iter().enumerate() {
            if let Some(status) = self.agents[index].try_wait().unwrap() {
                assert_eq!(status.code(), None, "{name} ended of itself");
                self.agents[index] = self.start_agent(name);
            }
        }
    }

    /// Records receipts and holds as soon as a reader can see them.
    pub fn look(&mut self) {
        let after = self.last_event;
        let events = self
            .reader
            .as_mut()
            .map(|reader| reader.read(|view| view.events_after(after, 100_000)));
        for event in events.and_then(Result::ok).unwrap_or_default() {
            self.last_event = event.seq;
            if audit::is_audited(event.kind) {
                self.site.journal.add(Record::Shown(event));
            }
        }
        self.journal.catch_up();
    }

    /// Waits until no mail is open, results included. Returns what still is.
    fn drain(&mut self) -> Vec<Status> {
        self.comes_true(|round| {
            let open = round.open_mail();
            open.iter().filter(|status| awaits_operator(status)).for_each(|held| round.retry(held));
            open.is_empty()
        });
        self.open_mail()
    }

    fn open_mail(&self) -> Vec<Status> {
        let open = self.site.read(|view| {
            let mail = NAMES.map(|name| view.open_mail(&agent::session(name).into(), 10));
            let mail = mail.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
            mail.iter().map(|message| view.status(&message.id)).collect()
        });
        open.unwrap()
    }

    fn retry(&self, held: &Status) {
        let id = &held.message.id;
        self.site.journal.add(Record::Retrying { id: id.clone() });
        // It is refused if the agent has fetched the message meanwhile.
        self.site.courier(&["retry", id.as_str(), "--force"]).output().unwrap();
    }

    fn close(mut self, undrained: Vec<Status>) -> Tally {
        machine::run(&mut self.site.courier(&["worker", "--stop"]));
        self.look();
        let all = Window::first(u32::MAX as usize);
        let stored = self.site.read(|view| view.messages(&MessageFilter::default(), all)).unwrap();
        let mut tally = audit::audit(&self.journal.records, &stored.items, &undrained);
        tally.check_integrity(self.site.mailbox.database());
        self.plan.faults.iter().for_each(|fault| tally.count(&fault.label()));
        tally
    }
}

fn awaits_operator(status: &Status) -> bool {
    let is_stuck =
        |job: &Job| job.release == Some(Release::Operator) || job.state == JobState::Exhausted;
    status.message.is_on_its_way() && status.job.as_ref().is_some_and(is_stuck)
}
