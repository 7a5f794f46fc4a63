//! Holds what the mailbox shows against what its clients recorded.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::{self, Debug};
use std::path::Path;

use courier_core::MessageId;
use courier_core::model::{EventKind, HoldReason, Kind, MessageState, Release};
use courier_core::wire::{Event, Status};
use serde::{Deserialize, Serialize};

use crate::agent::result_for;
use crate::journal::{Letter, Record};
use crate::sender::SCRIPT;

pub const KILLS: &str = "kills";
pub const ACCEPTED: &str = "tasks accepted";
const HOLDS: &str = "operator holds";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Violation {
    Lost,
    StoredTwice,
    WrongSession,
    WokenTwice,
    InventedReceipt,
    Undrained,
    MoreHoldsThanKills,
    Damaged,
    UncheckedLanding,
    DoubleLanding,
    /// The mailbox and the branch disagree on whether a task has landed, or as what.
    FalseLanding,
    LostReport,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub counts: BTreeMap<String, usize>,
    /// Each with its evidence.
    pub violations: Vec<(Violation, String)>,
}

impl Tally {
    pub fn count(&mut self, what: &str) {
        *self.counts.entry(what.to_owned()).or_default() += 1;
    }

    pub fn of(&self, what: &str) -> usize {
        self.counts.get(what).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: Self) {
        other.counts.into_iter().for_each(|(what, n)| *self.counts.entry(what).or_default() += n);
        self.violations.extend(other.violations);
    }

    pub fn check_integrity(&mut self, database: &Path) {
        let connection = rusqlite::Connection::open(database).unwrap();
        let sql = "SELECT integrity_check, (SELECT count(*) FROM pragma_foreign_key_check) FROM pragma_integrity_check";
        let verdict: (String, u64) = connection.query_row(sql, [], |row| row.try_into()).unwrap();
        self.require(verdict == ("ok".into(), 0), Violation::Damaged, verdict);
    }

    pub fn require(&mut self, holds: bool, violation: Violation, evidence: impl Debug) {
        if !holds {
            self.violations.push((violation, format!("{evidence:?}")));
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.counts.iter().try_for_each(|(what, count)| writeln!(out, "{count:>8}  {what}"))?;
        writeln!(out, "{:>8}  violations", self.violations.len())?;
        self.violations.iter().take(20).try_for_each(|(kind, why)| writeln!(out, "{kind:?}: {why}"))
    }
}

pub fn is_audited(kind: EventKind) -> bool {
    use EventKind::*;
    matches!(
        kind,
        WorkerStarted | Delivered | Acknowledged | Completed | Failed | WakeHeld | WakeExhausted
    )
}

struct Task<'a> {
    from: &'a str,
    to: &'a str,
    /// Positions are those of records in the journal.
    sent_at: usize,
    ids: BTreeSet<&'a MessageId>,
}

/// The journal, by subject.
#[derive(Default)]
struct Ledger<'a> {
    tasks: HashMap<&'a str, Task<'a>>,
    bodies: HashMap<&'a MessageId, &'a str>,
    /// Where the first fetch that brought a task, or its result, began.
    fetched: HashMap<(&'a MessageId, Kind), usize>,
    /// The fetches in which an agent died: only those can have brought mail that it did not record.
    cut_short: Vec<(&'a str, usize, usize)>,
    acknowledging: HashMap<&'a MessageId, usize>,
    answering: HashMap<&'a MessageId, usize>,
}

pub fn audit(records: &[Record], stored: &[Status], undrained: &[Status]) -> Tally {
    let mut tally = Tally::default();
    let ledger = Ledger::of(records, stored);
    let stored: HashMap<_, _> = stored.iter().map(|status| (&status.message.id, status)).collect();
    for (at, record) in records.iter().enumerate() {
        count(&mut tally, record);
        match record {
            Record::Accepted { id, body, .. } => {
                let is_kept = stored.get(id).is_some_and(|status| status.message.body == *body);
                tally.require(is_kept, Violation::Lost, record);
            }
            Record::Failed { error } => {
                tally.require(!error.contains(crate::sender::GONE), Violation::Lost, record)
            }
            Record::Answered { id } => {
                let is_kept = stored.get(id).is_some_and(|status| status.message.result.is_some());
                tally.require(is_kept, Violation::Lost, record);
            }
            Record::Fetched { agent, letters } => {
                letters.iter().for_each(|letter| ledger.check_letter(&mut tally, agent, letter));
            }
            Record::Shown(event) => {
                tally.require(ledger.backs(event, at), Violation::InventedReceipt, event);
            }
            _ => {}
        }
    }
    for task in ledger.tasks.values() {
        tally.require(task.ids.len() <= 1, Violation::StoredTwice, &task.ids);
    }
    stored.values().for_each(|status| ledger.check_ending(&mut tally, status));
    undrained.iter().for_each(|status| tally.require(false, Violation::Undrained, status));
    check_wakes(&mut tally, &ledger, records);
    check_holds(&mut tally, records);
    tally
}

fn count(tally: &mut Tally, record: &Record) {
    match record {
        Record::Accepted { .. } => tally.count(ACCEPTED),
        Record::Sending { .. } => tally.count("tasks sent"),
        Record::Woken { .. } => tally.count("wakes"),
        Record::Retrying { .. } => tally.count("operator retries"),
        Record::Failed { error } if error.contains("outcome unknown") => {
            tally.count("outcomes unknown")
        }
        Record::Failed { .. } => tally.count("refusals"),
        Record::Killed(victim) => {
            tally.count(KILLS);
            tally.count(&format!("{KILLS}: {victim:?}"));
        }
        _ => {}
    }
}

impl<'a> Ledger<'a> {
    fn of(records: &'a [Record], stored: &'a [Status]) -> Self {
        let (mut ledger, mut fetching) = (Self::default(), HashMap::new());
        for (at, record) in records.iter().enumerate() {
            match record {
                Record::Sending { from, to, body } => {
                    ledger.tasks.insert(body, Task { from, to, sent_at: at, ids: BTreeSet::new() });
                }
                Record::Accepted { body, id, .. } => ledger.name(id, body),
                Record::Fetching { agent } => drop(fetching.insert(agent, at)),
                Record::Fetched { agent, letters } => {
                    let began = fetching.remove(agent).unwrap();
                    letters.iter().for_each(|letter| ledger.receive(letter, began));
                }
                Record::Born { agent } => {
                    ledger
                        .cut_short
                        .extend(fetching.remove(agent).map(|began| (&**agent, began, at)));
                }
                Record::Acknowledging { id } => drop(ledger.acknowledging.entry(id).or_insert(at)),
                Record::Answering { id, .. } => drop(ledger.answering.entry(id).or_insert(at)),
                _ => {}
            }
        }
        stored.iter().for_each(|status| ledger.name(&status.message.id, &status.message.body));
        ledger
    }

    fn name(&mut self, id: &'a MessageId, body: &'a str) {
        self.bodies.entry(id).or_insert(body);
        self.tasks.get_mut(body).into_iter().for_each(|task| task.ids.extend([id]));
    }

    fn receive(&mut self, letter: &'a Letter, began: usize) {
        if letter.kind == Kind::Task {
            self.name(&letter.id, &letter.body);
        }
        let subject = letter.about.as_ref().unwrap_or(&letter.id);
        self.fetched.entry((subject, letter.kind)).or_insert(began);
    }

    fn task(&self, id: &MessageId) -> Option<&Task<'a>> {
        self.tasks.get(self.bodies.get(id)?)
    }

    fn check_letter(&self, tally: &mut Tally, agent: &str, letter: &Letter) {
        let subject = letter.about.as_ref().unwrap_or(&letter.id);
        let owner = match letter.kind {
            Kind::Task => self.tasks.get(&*letter.body).map(|task| task.to),
            Kind::Result | Kind::Stall => self.task(subject).map(|task| task.from),
            Kind::Reminder => self.task(subject).map(|task| task.to),
            _ => return,
        };
        tally.require(owner == Some(agent), Violation::WrongSession, (agent, letter));
        if letter.kind == Kind::Result {
            let is_true =
                self.bodies.get(subject).is_some_and(|body| result_for(body) == letter.body);
            tally.require(is_true, Violation::InventedReceipt, letter);
        }
    }

    /// Whether the agent died in a fetch that began before `before` and ended after `after`.
    fn may_have_missed(&self, agent: &str, after: usize, before: usize) -> bool {
        self.cut_short
            .iter()
            .any(|&(who, began, ended)| who == agent && began < before && ended > after)
    }

    /// Whether the receiver had done its part by the time that a reader was shown the receipt.
    fn backs(&self, event: &Event, shown_at: usize) -> bool {
        let Some(id) = &event.message_id else { return true };
        let is_earlier = |at: Option<&usize>| at.is_some_and(|&at| at < shown_at);
        match event.kind {
            EventKind::Delivered => {
                is_earlier(self.fetched.get(&(id, Kind::Task)))
                    || self
                        .task(id)
                        .is_some_and(|task| self.may_have_missed(task.to, task.sent_at, shown_at))
            }
            EventKind::Acknowledged => is_earlier(self.acknowledging.get(id)),
            EventKind::Completed => is_earlier(self.answering.get(id)),
            // No agent here ever fails a task.
            kind => kind != EventKind::Failed,
        }
    }

    /// A finished task has its receiver's result, and its sender has been handed that.
    fn check_ending(&self, tally: &mut Tally, status: &Status) {
        let message = &status.message;
        if message.state.is_open() {
            return;
        }
        tally.count("tasks finished");
        let is_true = message.state == MessageState::Completed
            && message.result == Some(result_for(&message.body));
        match (self.task(&message.id), self.answering.get(&message.id)) {
            (Some(task), Some(&answered_at)) if is_true => {
                let has_result = task.from == SCRIPT
                    || self.fetched.contains_key(&(&message.id, Kind::Result))
                    || self.may_have_missed(task.from, answered_at, usize::MAX);
                tally.require(has_result, Violation::Lost, ("the result of", &message.id));
            }
            _ => tally.require(false, Violation::InventedReceipt, message),
        }
    }
}

/// A message may wake its session again only after a forced retry, or after a restart that came
/// between its delivery and its ACK.
fn check_wakes(tally: &mut Tally, ledger: &Ledger, records: &[Record]) {
    let mut spent: HashMap<&MessageId, &str> = HashMap::new();
    for (at, record) in records.iter().enumerate() {
        match record {
            Record::Woken { agent, id } => {
                tally.require(spent.insert(id, agent).is_none(), Violation::WokenTwice, record);
                let is_own = ledger.task(id).is_none_or(|task| task.to == agent);
                tally.require(is_own, Violation::WrongSession, record);
            }
            Record::Retrying { id } => drop(spent.remove(id)),
            Record::Starting { agent } => spent.retain(|id, woken| {
                let was_fetched =
                    ledger.fetched.get(&(*id, Kind::Task)).is_some_and(|&began| began < at);
                let may_have_been = ledger
                    .task(id)
                    .is_some_and(|task| ledger.may_have_missed(agent, task.sent_at, at));
                woken != agent || !(was_fetched || may_have_been)
            }),
            _ => {}
        }
    }
}

/// One wake covers all the mail that its session has waiting, so its hold counts once.
fn check_holds(tally: &mut Tally, records: &[Record]) {
    let mut holds = HashSet::new();
    for record in records {
        let Record::Shown(event) = record else { continue };
        let reason =
            event.detail.split(':').next().and_then(|word| word.parse::<HoldReason>().ok());
        let awaits_operator = event.kind == EventKind::WakeExhausted
            || (event.kind == EventKind::WakeHeld
                && reason.unwrap().release() == Release::Operator);
        if awaits_operator && holds.insert((event.at.0.to_bits(), &event.alias)) {
            tally.count(HOLDS);
        }
    }
    let (holds, kills) = (tally.of(HOLDS), tally.of(KILLS));
    tally.require(holds <= kills, Violation::MoreHoldsThanKills, (holds, kills));
}
