//! What each step of a history should do, written apart from the mailbox and with no SQL.

use std::time::Duration;

use super::history::{COMPACT, DEADLINE, PAUSES, Step, Who, Word};
use crate::mailbox::WakeOutcome;
use crate::model::{HoldReason, MessageState, Release, ResultKind, Signal};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wake {
    /// None was asked for, or it was called off.
    Unneeded,
    Pending,
    Sending {
        fetched: bool,
    },
    Submitted {
        fetched: bool,
    },
    Held(HoldReason),
    Exhausted,
}

/// One task, with all that has happened to it.
#[derive(Clone, Debug)]
pub struct Letter {
    pub sender: Who,
    pub receiver: Who,
    pub state: MessageState,
    pub wake: Wake,
    pub result: Option<ResultKind>,
    pub was_delivered: bool,
    pub was_acknowledged: bool,
    pub is_waiting: bool,
    /// Its receiver quit with it in hand, and nothing has moved it since.
    pub is_orphaned: bool,
    /// The task that it is a question about.
    pub about: Option<usize>,
    pub after: Option<usize>,
    /// How many notices of its end its sender has been sent.
    pub end_notices: u64,
    alias: Option<usize>,
    deadline: Option<Duration>,
    wants_ack: bool,
    was_offered: bool,
    was_woken: bool,
    is_rebound: bool,
    is_insisted: bool,
    attempts: usize,
}

impl Letter {
    fn new(sender: Who, receiver: Who, alias: Option<usize>) -> Self {
        Self {
            sender,
            receiver,
            alias,
            state: MessageState::Queued,
            wake: Wake::Pending,
            result: None,
            was_delivered: false,
            was_acknowledged: false,
            is_waiting: false,
            is_orphaned: false,
            about: None,
            after: None,
            end_notices: 0,
            deadline: None,
            wants_ack: false,
            was_offered: false,
            was_woken: false,
            is_rebound: false,
            is_insisted: false,
            attempts: 0,
        }
    }

    fn is_ack_asked(&self) -> bool {
        self.wants_ack || self.receiver != COMPACT
    }

    fn is_in_hand(&self) -> bool {
        self.state == MessageState::Acknowledged
            || (self.state == MessageState::Delivered && !self.is_ack_asked())
    }

    fn is_on_its_way(&self) -> bool {
        self.state.is_open() && !self.is_in_hand()
    }

    fn is_unsent(&self) -> bool {
        match self.wake {
            Wake::Held(reason) => {
                reason.release() == Release::Automatic && reason != HoldReason::Dependency
            }
            wake => wake == Wake::Pending,
        }
    }

    fn is_sending(&self) -> bool {
        matches!(self.wake, Wake::Sending { .. })
    }

    fn hold_if_rebound(&mut self) {
        if self.is_unsent() && self.is_rebound && !self.is_insisted {
            self.wake = Wake::Held(HoldReason::BindingChanged);
        }
    }

    fn arm(&mut self, is_insisted: bool) {
        self.wake = Wake::Pending;
        self.attempts = 0;
        self.is_insisted = is_insisted;
        self.is_orphaned = false;
        self.hold_if_rebound();
    }

    /// Its receiver has it, or it has ended.
    fn move_to(&mut self, state: MessageState) {
        self.state = state;
        self.is_orphaned = false;
        self.wake = match self.wake {
            Wake::Sending { .. } => Wake::Sending { fetched: true },
            Wake::Submitted { .. } => Wake::Submitted { fetched: true },
            Wake::Held(reason) if reason.release() == Release::Operator => self.wake,
            Wake::Exhausted => self.wake,
            _ => Wake::Unneeded,
        };
    }

    fn end_attempt(&mut self, outcome: &WakeOutcome) {
        let fetched = self.wake == Wake::Sending { fetched: true };
        self.wake = match outcome {
            WakeOutcome::Submitted { .. } => Wake::Submitted { fetched },
            _ if fetched => Wake::Unneeded,
            WakeOutcome::Held(reason, _) => Wake::Held(*reason),
            WakeOutcome::Failed(_) if self.attempts > PAUSES.len() => Wake::Exhausted,
            WakeOutcome::Failed(_) => Wake::Pending,
        };
        self.is_orphaned &= self.wake != Wake::Submitted { fetched: false };
        self.hold_if_rebound();
    }

    fn may_retry(&self, force: bool) -> bool {
        let is_risky = match self.wake {
            Wake::Held(reason) => {
                matches!(reason, HoldReason::Uncertain | HoldReason::BindingChanged)
            }
            Wake::Submitted { .. } => self.state == MessageState::Queued,
            _ => false,
        };
        self.is_on_its_way() && !self.is_waiting && !self.is_sending() && (force || !is_risky)
    }
}

pub struct Model {
    pub letters: Vec<Letter>,
    /// The agent that each alias names.
    targets: [usize; 2],
    online: [bool; 2],
    now: Duration,
}

impl Model {
    pub fn new() -> Self {
        Self { letters: Vec::new(), targets: [0, 1], online: [true; 2], now: Duration::ZERO }
    }

    pub fn is_online(&self, who: Who) -> bool {
        match who {
            Who::Operator => true,
            Who::Agent(agent) => self.online[agent],
        }
    }

    /// False for what no real client would do: an agent that has quit makes no request.
    pub fn can_happen(&self, step: &Step) -> bool {
        let letter = |task: usize| &self.letters[self.index(task)];
        match *step {
            Step::Send { from: who, .. } | Step::Cancel { by: who, .. } => self.is_online(who),
            Step::Ask { task } => {
                let Letter { sender, receiver, .. } = *letter(task);
                sender == Who::Operator && self.is_online(receiver)
            }
            Step::Fetch { task, .. } | Step::Answer { task, by_receiver: true, .. } => {
                self.is_online(letter(task).receiver)
            }
            Step::Hook(agent, signal) => self.online[agent] != (signal == Signal::Started),
            Step::ReadNotices(agent) => self.online[agent],
            _ => true,
        }
    }

    /// Returns whether the step is allowed.
    pub fn apply(&mut self, step: &Step) -> bool {
        match *step {
            Step::Send { from, alias, dispatch, deadline, ack, after } => {
                let receiver = Who::Agent(self.targets[alias]);
                if !dispatch && !self.is_online(receiver) {
                    return false;
                }
                self.add(Letter {
                    wake: if dispatch { Wake::Pending } else { Wake::Unneeded },
                    wants_ack: ack,
                    deadline: deadline.then_some(self.now + DEADLINE),
                    after: after.map(|task| self.index(task)),
                    ..Letter::new(from, receiver, Some(alias))
                });
            }
            Step::Ask { task } => {
                let about = self.index(task);
                let asker = self.letters[about].receiver;
                self.add(Letter { about: Some(about), ..Letter::new(asker, Who::Operator, None) });
            }
            Step::Rebind { agent, .. } if !self.online[agent] => return false,
            Step::Rebind { alias, agent } => self.rebind(alias, agent),
            Step::Fetch { task, flushed } => self.fetch(self.index(task), flushed),
            Step::Answer { task, by_receiver, word } => {
                return by_receiver && self.answer(self.index(task), word);
            }
            Step::Cancel { task, by } => return self.cancel(self.index(task), by),
            Step::Resend { task, alias } => return self.resend(self.index(task), alias),
            Step::Retry { task, force } => {
                let task = self.index(task);
                let letter = &mut self.letters[task];
                if !letter.may_retry(force) {
                    return false;
                }
                letter.arm(force || !letter.is_rebound);
            }
            Step::Wait(time) => self.wait(time),
            Step::Hook(agent, signal) => self.hook(agent, signal),
            _ => self.dispatch(step),
        }
        true
    }

    /// Whether `apply` can tell if the step is allowed. The retry of a task in hand depends on
    /// its stalls, which the model does not follow. Allowed or not, it must change nothing that the model holds.
    pub fn foresees(&self, step: &Step) -> bool {
        let Step::Retry { task, .. } = *step else { return true };
        !self.letters[self.index(task)].is_in_hand()
    }

    fn index(&self, task: usize) -> usize {
        task % self.letters.len()
    }

    fn each(&mut self, chosen: impl Fn(&Letter) -> bool, change: impl FnMut(&mut Letter)) {
        self.letters.iter_mut().filter(|letter| chosen(letter)).for_each(change);
    }

    fn add(&mut self, letter: Letter) {
        let earlier = letter.after.map(|task| self.letters[task].state);
        self.letters.push(letter);
        let new = self.letters.len() - 1;
        let letter = &mut self.letters[new];
        match earlier {
            None | Some(MessageState::Completed) => {}
            Some(state) if state.is_open() => {
                letter.is_waiting = true;
                if letter.wake == Wake::Pending {
                    letter.wake = Wake::Held(HoldReason::Dependency);
                }
            }
            Some(_) => self.end(new, MessageState::Failed, true),
        }
    }

    /// Ends a task, and releases or fails those that come after it.
    fn end(&mut self, task: usize, state: MessageState, is_news: bool) {
        self.letters[task].move_to(state);
        self.letters[task].end_notices += u64::from(is_news);
        for follower in 0..self.letters.len() {
            let letter = &mut self.letters[follower];
            if letter.after != Some(task) || !letter.state.is_open() {
                continue;
            }
            if state != MessageState::Completed {
                self.end(follower, MessageState::Failed, true);
                continue;
            }
            letter.is_waiting = false;
            if letter.wake == Wake::Held(HoldReason::Dependency) {
                letter.arm(false);
            }
        }
    }

    fn rebind(&mut self, alias: usize, agent: usize) {
        let former = std::mem::replace(&mut self.targets[alias], agent);
        self.each(
            |letter| former != agent && letter.alias == Some(alias),
            |letter| {
                letter.is_rebound = true;
                letter.is_insisted &= letter.receiver != Who::Agent(former);
                letter.hold_if_rebound();
            },
        );
    }

    fn fetch(&mut self, task: usize, flushed: bool) {
        let letter = &mut self.letters[task];
        if letter.is_on_its_way() && !letter.is_waiting {
            letter.was_offered = true;
            if flushed {
                letter.was_delivered = true;
                letter.move_to(MessageState::Delivered);
            }
        }
    }

    fn answer(&mut self, task: usize, word: Word) -> bool {
        let letter = &mut self.letters[task];
        if matches!(letter.state, MessageState::Queued | MessageState::Delivered) {
            // The operator reads a question in the list of what needs them, with no fetch.
            letter.was_offered |= letter.receiver == Who::Operator && !letter.is_waiting;
            if !letter.was_offered {
                return false;
            }
            letter.was_delivered = true;
            letter.was_acknowledged = letter.is_ack_asked() || !matches!(word, Word::Result(_));
            letter.move_to(MessageState::Acknowledged);
        }
        letter.is_orphaned &= word == Word::Ack;
        let Word::Result(kind) = word else { return true };
        match letter.state {
            _ if letter.result.is_some() => return letter.result == Some(kind),
            MessageState::Acknowledged => {
                let failed = kind == ResultKind::Failed;
                self.end(
                    task,
                    if failed { MessageState::Failed } else { MessageState::Completed },
                    true,
                )
            }
            MessageState::Cancelled if letter.was_offered => {}
            MessageState::Expired if letter.was_offered => letter.end_notices += 1,
            _ => return false,
        }
        self.letters[task].result = Some(kind);
        true
    }

    fn cancel(&mut self, task: usize, by: Who) -> bool {
        let Letter { sender, state, .. } = self.letters[task];
        let is_allowed = by == sender || by == Who::Operator;
        if is_allowed && state.is_open() {
            self.end(task, MessageState::Cancelled, by != sender);
        }
        is_allowed
    }

    fn resend(&mut self, task: usize, alias: usize) -> bool {
        let old = self.letters[task].clone();
        let receiver = Who::Agent(self.targets[alias]);
        if !old.state.is_open() || receiver == old.receiver {
            return false;
        }
        let fresh = Letter::new(old.sender, receiver, Some(alias));
        self.add(Letter {
            deadline: old.deadline,
            wants_ack: old.wants_ack,
            after: old.after,
            ..fresh
        });
        let new = self.letters.len() - 1;
        self.each(|letter| letter.after == Some(task), |letter| letter.after = Some(new));
        self.end(task, MessageState::Cancelled, false);
        true
    }

    /// Tasks expire in the order of their deadlines, and one may fail the next before its turn.
    fn wait(&mut self, time: Duration) {
        self.now += time;
        let mut due: Vec<_> = (self.letters.iter().enumerate())
            .filter_map(|(task, letter)| {
                Some((letter.deadline.filter(|at| *at <= self.now)?, task))
            })
            .collect();
        due.sort();
        for (_, task) in due {
            if self.letters[task].state.is_open() {
                self.end(task, MessageState::Expired, true);
            }
        }
    }

    fn hook(&mut self, agent: usize, signal: Signal) {
        self.online[agent] = signal != Signal::Ended;
        let was_given = |letter: &Letter| {
            letter.receiver == Who::Agent(agent) && letter.was_delivered && letter.state.is_open()
        };
        let needs_another_wake = |letter: &Letter| {
            let is_spent =
                matches!(letter.wake, Wake::Unneeded | Wake::Submitted { fetched: true });
            was_given(letter) && letter.is_on_its_way() && letter.was_woken && is_spent
        };
        match signal {
            Signal::Ended => self.each(was_given, |letter| letter.is_orphaned = true),
            Signal::Started => {
                self.each(needs_another_wake, |letter| letter.arm(false));
                // A reminder has it take up what it had in hand.
                self.each(was_given, |letter| letter.is_orphaned &= letter.is_on_its_way());
            }
            _ => {}
        }
    }

    fn dispatch(&mut self, step: &Step) {
        match *step {
            Step::BeginWake(who) => self.each(
                |letter| letter.receiver == who && letter.is_unsent(),
                |letter| {
                    letter.wake = Wake::Sending { fetched: false };
                    letter.was_woken = true;
                    letter.attempts += 1;
                },
            ),
            Step::EndWake(who, ref outcome) => self.each(
                |letter| letter.receiver == who && letter.is_sending(),
                |letter| letter.end_attempt(outcome),
            ),
            Step::SkipWake(who, ref outcome) => {
                let is_free = matches!(outcome, WakeOutcome::Held(reason, _) if reason.release() == Release::Automatic);
                self.each(
                    |letter| letter.receiver == who && letter.is_unsent(),
                    |letter| {
                        letter.attempts += usize::from(!is_free);
                        letter.end_attempt(outcome);
                    },
                )
            }
            Step::Crash => self.each(Letter::is_sending, |letter| {
                letter.end_attempt(&WakeOutcome::Held(HoldReason::Uncertain, String::new()))
            }),
            // The rest concern only notices and reminders, which `promises.rs` checks by rule.
            _ => {}
        }
    }
}
