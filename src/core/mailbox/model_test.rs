//! Random histories, run on a real mailbox and on a small model of the two state machines.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Durability, Mailbox, NewMessage, Outcome, Scope, Tx, WakeOutcome};
use crate::model::{
    Caller, HoldReason, JobOptions, JobState, MessageState, Release, ResultKind, Route, Standing,
};
use crate::protocol::{BindRequest, Offer};
use crate::{Alias, MailboxPaths, MessageId, RequestKey, Result, SessionKey, Timestamp};

const NAMES: [&str; 2] = ["a", "b"];
const PAUSES: [Duration; 1] = [Duration::from_secs(1)];
const OPTIONS: JobOptions = JobOptions::with_priority(true);

/// Aliases and sessions are indexes into `NAMES`; messages wrap around those sent so far.
#[derive(Clone, Debug)]
enum Step {
    Send { alias: usize, dispatch: bool },
    Rebind { alias: usize, session: usize },
    Fetch { message: usize, flushed: bool },
    Acknowledge { message: usize, session: usize },
    Finish { message: usize, session: usize, kind: ResultKind },
    Retry { message: usize, force: bool },
    BeginWake(usize),
    EndWake(usize, WakeOutcome),
    SkipWake(usize, WakeOutcome),
    Crash,
}

fn step() -> impl Strategy<Value = Step> {
    let held = |reason| Just(WakeOutcome::Held(reason, "cause".into()));
    let untouched = || {
        prop_oneof![
            Just(WakeOutcome::Failed("cause".into())),
            held(HoldReason::Draft),
            held(HoldReason::HostRefused)
        ]
    };
    let any_outcome = prop_oneof![
        untouched(),
        held(HoldReason::Uncertain),
        Just(WakeOutcome::Submitted { priority_action: None })
    ];
    let (party, message, flag) = (|| 0..2_usize, || 0..64_usize, any::<bool>);
    prop_oneof![
        3 => (party(), prop::bool::weighted(0.9)).prop_map(|(alias, dispatch)| Step::Send { alias, dispatch }),
        1 => (party(), party()).prop_map(|(alias, session)| Step::Rebind { alias, session }),
        2 => (message(), flag()).prop_map(|(message, flushed)| Step::Fetch { message, flushed }),
        2 => (message(), party()).prop_map(|(message, session)| Step::Acknowledge { message, session }),
        2 => (message(), party(), prop::sample::select(ResultKind::ALL)).prop_map(|(message, session, kind)| Step::Finish { message, session, kind }),
        3 => (message(), flag()).prop_map(|(message, force)| Step::Retry { message, force }),
        3 => party().prop_map(Step::BeginWake),
        3 => (party(), any_outcome).prop_map(|(session, outcome)| Step::EndWake(session, outcome)),
        2 => (party(), untouched()).prop_map(|(session, outcome)| Step::SkipWake(session, outcome)),
        1 => Just(Step::Crash),
    ]
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Wake {
    None,
    Pending,
    Working { fetched: bool },
    Held(HoldReason),
    Over(JobState),
}

#[derive(Debug)]
struct Letter {
    alias: usize,
    session: usize,
    state: MessageState,
    offered: bool,
    rebound: bool,
    insisted: bool,
    attempts: usize,
    wake: Wake,
}

impl Letter {
    fn is_unsent(&self) -> bool {
        self.wake == Wake::Pending
            || matches!(self.wake, Wake::Held(reason) if reason.release() == Release::Automatic)
    }

    fn hold_if_rebound(&mut self) {
        if self.is_unsent() && self.rebound && !self.insisted {
            self.wake = Wake::Held(HoldReason::BindingChanged);
        }
    }

    fn receive(&mut self, state: MessageState) {
        self.state = state;
        match self.wake {
            Wake::Working { .. } => self.wake = Wake::Working { fetched: true },
            _ if self.is_unsent() => self.wake = Wake::Over(JobState::Cancelled),
            _ => {}
        }
    }

    fn end_attempt(&mut self, outcome: &WakeOutcome) {
        self.wake = match outcome {
            WakeOutcome::Submitted { .. } => Wake::Over(JobState::Submitted),
            _ if self.wake == (Wake::Working { fetched: true }) => Wake::Over(JobState::Cancelled),
            WakeOutcome::Held(reason, _) => Wake::Held(*reason),
            WakeOutcome::Failed(_) if self.attempts > PAUSES.len() => {
                Wake::Over(JobState::Exhausted)
            }
            WakeOutcome::Failed(_) => Wake::Pending,
        };
        self.hold_if_rebound();
    }

    fn may_answer(&self, session: usize) -> bool {
        self.session == session && (self.offered || self.state != MessageState::Queued)
    }

    fn may_retry(&self, force: bool) -> bool {
        let risky =
            matches!(self.wake, Wake::Held(HoldReason::Uncertain | HoldReason::BindingChanged))
                || (self.wake == Wake::Over(JobState::Submitted)
                    && self.state == MessageState::Queued);
        self.state.awaits_ack() && !matches!(self.wake, Wake::Working { .. }) && (force || !risky)
    }
}

struct Model {
    targets: [usize; 2],
    letters: Vec<Letter>,
}

impl Model {
    fn each(&mut self, chosen: impl Fn(&Letter) -> bool, change: impl FnMut(&mut Letter)) {
        self.letters.iter_mut().filter(|letter| chosen(letter)).for_each(change);
    }

    /// Returns whether the step is allowed.
    fn apply(&mut self, step: &Step) -> bool {
        let (count, is_working) =
            (self.letters.len(), |letter: &Letter| matches!(letter.wake, Wake::Working { .. }));
        match *step {
            Step::Send { alias, dispatch } => {
                let (session, wake) =
                    (self.targets[alias], if dispatch { Wake::Pending } else { Wake::None });
                self.letters.push(Letter {
                    alias,
                    session,
                    state: MessageState::Queued,
                    offered: false,
                    rebound: false,
                    insisted: false,
                    attempts: 0,
                    wake,
                });
            }
            Step::Rebind { alias, session } => {
                let former = std::mem::replace(&mut self.targets[alias], session);
                self.each(
                    |letter| former != session && letter.alias == alias,
                    |letter| {
                        letter.rebound = true;
                        letter.insisted &= letter.session != former;
                        letter.hold_if_rebound();
                    },
                );
            }
            Step::Fetch { message, flushed } => {
                let letter = &mut self.letters[message % count];
                letter.offered = true;
                if flushed && letter.state.awaits_ack() {
                    letter.receive(MessageState::Delivered);
                }
            }
            Step::Acknowledge { message, session } => match &mut self.letters[message % count] {
                letter if !letter.may_answer(session) => return false,
                letter if letter.state.awaits_ack() => letter.receive(MessageState::Acknowledged),
                _ => {}
            },
            Step::Finish { message, session, kind } => {
                let state = if kind == ResultKind::Failed {
                    MessageState::Failed
                } else {
                    MessageState::Completed
                };
                match &mut self.letters[message % count] {
                    letter if !letter.may_answer(session) => return false,
                    letter if letter.state.is_open() => letter.receive(state),
                    letter => return letter.state == state,
                }
            }
            Step::Retry { message, force } => match &mut self.letters[message % count] {
                letter if !letter.may_retry(force) => return false,
                letter => {
                    (letter.wake, letter.attempts, letter.insisted) =
                        (Wake::Pending, 0, force || !letter.rebound);
                    letter.hold_if_rebound();
                }
            },
            Step::BeginWake(session) => self.each(
                |letter| letter.session == session && letter.is_unsent(),
                |letter| {
                    (letter.wake, letter.attempts) =
                        (Wake::Working { fetched: false }, letter.attempts + 1);
                },
            ),
            Step::EndWake(session, ref outcome) => self.each(
                |letter| letter.session == session && is_working(letter),
                |letter| letter.end_attempt(outcome),
            ),
            Step::SkipWake(session, ref outcome) => self.each(
                |letter| letter.session == session && letter.is_unsent(),
                |letter| {
                    letter.attempts +=
                        usize::from(!matches!(outcome, WakeOutcome::Held(HoldReason::Draft, _)));
                    letter.end_attempt(outcome);
                },
            ),
            Step::Crash => self.each(is_working, |letter| {
                letter.end_attempt(&WakeOutcome::Held(HoldReason::Uncertain, String::new()))
            }),
        }
        true
    }
}

fn alias(index: usize) -> Alias {
    NAMES[index].parse().unwrap()
}

fn session(index: usize) -> SessionKey {
    SessionKey::shell(&alias(index))
}

fn apply(tx: &Tx, key: &RequestKey, ids: &mut Vec<MessageId>, step: &Step) -> Result<()> {
    let id = |message: usize| ids[message % ids.len()].clone();
    match *step {
        Step::Send { alias: to, dispatch } => {
            let sender = Caller::asserted(SessionKey::operator());
            let message = NewMessage {
                wake: dispatch.then_some(OPTIONS),
                ..NewMessage::task(alias(to), "task".into(), sender)
            };
            let sent = tx.send(key, message)?.remove(0).message.id;
            ids.extend((!ids.contains(&sent)).then_some(sent));
            Ok(())
        }
        Step::Rebind { alias: name, session: to } => {
            let request = BindRequest {
                alias: alias(name),
                session: session(to),
                title: None,
                replace: true,
                expect_revision: None,
            };
            tx.bind(key, &request, &SessionKey::operator()).map(drop)
        }
        Step::Fetch { message, flushed } => {
            let message = tx.status(&id(message))?.message;
            let offer = Offer {
                session: message.recipient(),
                messages: vec![message.id.clone()],
                at: Timestamp::now(),
            };
            tx.offer(&offer.session, &mut [message])?;
            if flushed { tx.confirm(&offer, None) } else { Ok(()) }
        }
        Step::Acknowledge { message, session: by } => {
            tx.acknowledge(&Caller::asserted(session(by)), &id(message)).map(drop)
        }
        Step::Finish { message, session: by, kind } => tx
            .finish(
                &Caller::asserted(session(by)),
                &id(message),
                Outcome { kind, text: "result".into(), attachments: Vec::new() },
            )
            .map(drop),
        Step::Retry { message, force } => tx.retry(key, &id(message), force, OPTIONS).map(drop),
        Step::BeginWake(of) => tx.begin_wake(&session(of), Route::KimiRest, false).map(drop),
        Step::EndWake(of, ref outcome) => tx.end_wake(&session(of), outcome, &PAUSES).map(drop),
        Step::SkipWake(of, ref outcome) => tx.skip_wake(&session(of), outcome, &PAUSES).map(drop),
        Step::Crash => tx.recover(),
    }
}

fn check_agreement(tx: &Tx, ids: &[MessageId], model: &Model) -> Result<()> {
    assert_eq!(ids.len(), model.letters.len());
    for (id, letter) in ids.iter().zip(&model.letters) {
        let status = tx.status(id).unwrap();
        let expected = match letter.wake {
            Wake::None => None,
            Wake::Pending => Some((JobState::Pending, None)),
            Wake::Working { .. } => Some((JobState::Working, None)),
            Wake::Held(reason) => Some((JobState::Held, Some(reason))),
            Wake::Over(state) => Some((state, None)),
        };
        let found = (
            status.message.recipient(),
            status.message.state,
            status.job.map(|job| (job.state, job.reason)),
        );
        assert_eq!(found, (session(letter.session), letter.state, expected), "{letter:?}");
    }
    let (messages, jobs) = (tx.message_counts(Scope::All).unwrap(), tx.job_counts().unwrap());
    for &state in MessageState::ALL {
        assert_eq!(
            messages.of(&[state]),
            model.letters.iter().filter(|letter| letter.state == state).count() as u64
        );
    }
    for &standing in Standing::ALL {
        assert_eq!(
            jobs.of(&[standing]),
            tx.number("SELECT count(*) FROM jobs WHERE standing = ?", [standing])?
        );
    }
    Ok(())
}

fn run(steps: &[Step]) {
    let folder = tempfile::tempdir().unwrap();
    let mut mailbox =
        Mailbox::open(&MailboxPaths::new(&folder.path().join("box")).unwrap()).unwrap();
    let (mut model, mut ids) = (Model { targets: [0, 1], letters: Vec::new() }, Vec::new());
    let history = mailbox.commit(Durability::Unsynced, |batch| {
        (0..2).for_each(|index| {
            drop(batch.apply(|tx| tx.join(&RequestKey::generate(), &alias(index), "")).unwrap())
        });
        for step in [Step::Send { alias: 0, dispatch: true }].iter().chain(steps) {
            let (allowed, key) = (model.apply(step), RequestKey::generate());
            // A client that loses its reply repeats the request, and that must change nothing.
            let is_a_request =
                !matches!(step, Step::BeginWake(_) | Step::EndWake(..) | Step::SkipWake(..));
            for _ in 0..=u8::from(is_a_request) {
                let outcome = batch.apply(|tx| apply(tx, &key, &mut ids, step));
                assert_eq!(outcome.is_ok(), allowed, "{step:?}: {outcome:?}");
            }
            batch.apply(|tx| check_agreement(tx, &ids, &model)).unwrap();
        }
    });
    history.unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_mailbox_follows_the_model(steps in prop::collection::vec(step(), 1..60)) {
        run(&steps);
    }
}
