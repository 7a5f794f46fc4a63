//! The steps of a random history, and what each does to a real mailbox.

use std::time::Duration;

use proptest::prelude::*;

use crate::mailbox::{NewMessage, Outcome, Sighting, Tx, WakeOutcome};
use crate::model::{
    Caller, Contract, Endpoint, HoldReason, Party, ResultKind, Route, Signal, WakeOptions,
};
use crate::protocol::BindRequest;
use crate::{Alias, Harness, MessageId, RequestKey, Result, SessionKey};

pub const PAUSES: [Duration; 1] = [Duration::from_secs(1)];
pub const DEADLINE: Duration = Duration::from_secs(50);
const NAMES: [&str; 2] = ["a", "b"];
const OPTIONS: WakeOptions = WakeOptions::with_priority(true);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Who {
    Operator,
    Agent(usize),
}

/// The one agent with the compact contract.
pub const COMPACT: Who = Who::Agent(1);

/// Aliases and agents are indexes into `NAMES`. A `task` wraps around the tasks sent so far.
#[derive(Clone, Debug)]
pub enum Step {
    Send {
        from: Who,
        alias: usize,
        dispatch: bool,
        deadline: bool,
        ack: bool,
        after: Option<usize>,
    },
    /// The receiver of a task of the operator's asks a question about it.
    Ask {
        task: usize,
    },
    Rebind {
        alias: usize,
        agent: usize,
    },
    Fetch {
        task: usize,
        flushed: bool,
    },
    Answer {
        task: usize,
        by_receiver: bool,
        word: Word,
    },
    Cancel {
        task: usize,
        by: Who,
    },
    Resend {
        task: usize,
        alias: usize,
    },
    Retry {
        task: usize,
        force: bool,
    },
    BeginWake(Who),
    EndWake(Who, WakeOutcome),
    SkipWake(Who, WakeOutcome),
    GraceEnds(Who),
    Crash,
    Wait(Duration),
    Hook(usize, Signal),
    ReminderRunsOut(usize),
    ReadNotices(usize),
    DismissNotices(usize),
}

/// What a receiver says of its task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word {
    Ack,
    Progress,
    Result(ResultKind),
}

impl Step {
    /// Whether a client makes it, and so may repeat it.
    pub fn is_a_request(&self) -> bool {
        use Step::*;
        matches!(self, Send { .. } | Ask { .. } | Rebind { .. } | Fetch { .. } | Answer { .. })
            || matches!(self, Cancel { .. } | Resend { .. } | Retry { .. })
    }
}

pub fn step() -> impl Strategy<Value = Step> {
    prop_oneof![7 => request(), 3 => dispatcher_step(), 4 => happening()]
}

fn index() -> impl Strategy<Value = usize> {
    0..NAMES.len()
}

fn who() -> impl Strategy<Value = Who> {
    prop_oneof![1 => Just(Who::Operator), 2 => index().prop_map(Who::Agent)]
}

fn request() -> impl Strategy<Value = Step> {
    let task = || 0..64_usize;
    let mostly = || prop::bool::weighted(0.85);
    let word = prop_oneof![
        2 => Just(Word::Ack),
        1 => Just(Word::Progress),
        2 => prop::sample::select(ResultKind::ALL).prop_map(Word::Result)
    ];
    let send = (
        who(),
        index(),
        mostly(),
        prop::bool::weighted(0.2),
        prop::bool::weighted(0.2),
        prop::option::weighted(0.3, task()),
    );
    prop_oneof![
        4 => send.prop_map(|(from, alias, dispatch, deadline, ack, after)| Step::Send { from, alias, dispatch, deadline, ack, after }),
        2 => task().prop_map(|task| Step::Ask { task }),
        1 => (index(), index()).prop_map(|(alias, agent)| Step::Rebind { alias, agent }),
        5 => (task(), mostly()).prop_map(|(task, flushed)| Step::Fetch { task, flushed }),
        5 => (task(), mostly(), word).prop_map(|(task, by_receiver, word)| Step::Answer { task, by_receiver, word }),
        1 => (task(), who()).prop_map(|(task, by)| Step::Cancel { task, by }),
        1 => (task(), index()).prop_map(|(task, alias)| Step::Resend { task, alias }),
        2 => (task(), any::<bool>()).prop_map(|(task, force)| Step::Retry { task, force }),
    ]
}

fn dispatcher_step() -> impl Strategy<Value = Step> {
    let held = |reason| Just(WakeOutcome::Held(reason, "cause".into()));
    let untouched = || {
        prop_oneof![
            Just(WakeOutcome::Failed("cause".into())),
            held(HoldReason::Draft),
            held(HoldReason::SessionOffline),
            held(HoldReason::HostRefused)
        ]
    };
    let submitted = Just(WakeOutcome::Submitted { priority_action: None });
    let outcome = prop_oneof![untouched(), held(HoldReason::Uncertain), submitted];
    prop_oneof![
        4 => who().prop_map(Step::BeginWake),
        4 => (who(), outcome).prop_map(|(who, outcome)| Step::EndWake(who, outcome)),
        2 => (who(), untouched()).prop_map(|(who, outcome)| Step::SkipWake(who, outcome)),
        1 => who().prop_map(Step::GraceEnds),
        1 => Just(Step::Crash),
    ]
}

fn happening() -> impl Strategy<Value = Step> {
    let times = [30, 30, 8 * 24 * 3_600].map(Duration::from_secs).to_vec();
    let signals = vec![Signal::Stopped, Signal::Stopped, Signal::Ended, Signal::Started];
    prop_oneof![
        2 => prop::sample::select(times).prop_map(Step::Wait),
        7 => (index(), prop::sample::select(signals)).prop_map(|(agent, signal)| Step::Hook(agent, signal)),
        1 => index().prop_map(Step::ReminderRunsOut),
        2 => index().prop_map(Step::ReadNotices),
        1 => index().prop_map(Step::DismissNotices),
    ]
}

fn alias(index: usize) -> Alias {
    NAMES[index].parse().unwrap()
}

fn session(agent: usize) -> SessionKey {
    SessionKey::new(Harness::Kimi, NAMES[agent].parse().unwrap())
}

impl Who {
    pub fn party(self) -> Party {
        match self {
            Self::Operator => Party::Operator,
            Self::Agent(agent) => session(agent).into(),
        }
    }

    /// Some party that is not this one.
    pub fn other(self) -> Self {
        if self == Self::Agent(0) { Self::Agent(1) } else { Self::Agent(0) }
    }

    fn of(party: &Party) -> Self {
        (0..NAMES.len())
            .map(Self::Agent)
            .find(|who| who.party() == *party)
            .unwrap_or(Self::Operator)
    }
}

/// What the clients of the real mailbox know.
pub struct World {
    /// Every id that a send has returned, in order.
    pub ids: Vec<MessageId>,
    /// The task that the last key was used for. A repeat must name it, though the list has grown since.
    chosen: Option<(RequestKey, usize)>,
}

impl World {
    pub fn set_up(tx: &Tx) -> Result<Self> {
        for agent in 0..NAMES.len() {
            hook(tx, agent, Signal::Started)?;
            bind(tx, &RequestKey::generate(), agent, agent)?;
        }
        tx.settle_contract(&COMPACT.party().key(), Contract::Compact)?;
        Ok(Self { ids: Vec::new(), chosen: None })
    }

    pub fn apply(&mut self, tx: &Tx, key: &RequestKey, step: &Step) -> Result<()> {
        match *step {
            Step::Send { from, alias: to, dispatch, deadline, ack, after } => {
                let message = NewMessage {
                    wants_ack: ack,
                    wake: dispatch.then_some(OPTIONS),
                    deadline: deadline.then_some(DEADLINE.as_secs_f64()),
                    after: after.map(|task| self.id(key, task)).into_iter().collect(),
                    ..NewMessage::task(alias(to), "task".into(), at_work(tx, from)?)
                };
                self.remember(tx.send(key, message)?.remove(0).message.id)
            }
            Step::Ask { task } => {
                let id = self.id(key, task);
                let asker = at_work(tx, receiver(tx, &id)?)?;
                let question = NewMessage {
                    aliases: Vec::new(),
                    reply_to: Some(id),
                    wake: Some(OPTIONS),
                    ..NewMessage::task(alias(0), "task".into(), asker)
                };
                self.remember(tx.send(key, question)?.remove(0).message.id)
            }
            Step::Resend { task, alias: to } => {
                let id = self.id(key, task);
                let new = tx.resend(
                    key,
                    &id,
                    (Some(&alias(to)), None),
                    (OPTIONS, &Default::default()),
                    &Party::Operator,
                )?;
                self.remember(new.message.id)
            }
            Step::Rebind { alias, agent } => bind(tx, key, alias, agent),
            Step::Fetch { task, flushed } => fetch(tx, &self.id(key, task), flushed),
            Step::Answer { task, by_receiver, word } => {
                answer(tx, key, &self.id(key, task), by_receiver, word)
            }
            Step::Cancel { task, by } => {
                tx.cancel(key, &self.id(key, task), None, &at_work(tx, by)?.party).map(drop)
            }
            Step::Retry { task, force } => {
                tx.retry(key, &self.id(key, task), force, OPTIONS, None).map(drop)
            }
            _ => happen(tx, step),
        }
    }

    fn id(&mut self, key: &RequestKey, task: usize) -> MessageId {
        if self.chosen.as_ref().is_none_or(|(last, _)| last != key) {
            self.chosen = Some((key.clone(), task % self.ids.len()));
        }
        self.ids[self.chosen.as_ref().unwrap().1].clone()
    }

    fn remember(&mut self, id: MessageId) -> Result<()> {
        if !self.ids.contains(&id) {
            self.ids.push(id);
        }
        Ok(())
    }
}

/// The steps that name no task.
fn happen(tx: &Tx, step: &Step) -> Result<()> {
    match *step {
        Step::BeginWake(who) => tx.begin_wake(&who.party(), Route::KimiRest, false).map(drop),
        Step::EndWake(who, ref outcome) => tx.end_wake(&who.party(), outcome, &PAUSES).map(drop),
        Step::SkipWake(who, ref outcome) => tx.skip_wake(&who.party(), outcome, &PAUSES).map(drop),
        Step::GraceEnds(who) => tx.flag_unfetched(&who.party()),
        Step::Crash => tx.recover(),
        Step::Wait(_) => tx.expire_tasks().and_then(|()| tx.expire_notices(tx.now)),
        Step::Hook(agent, signal) => hook(tx, agent, signal),
        Step::ReminderRunsOut(agent) => tx.give_up_on(&session(agent).into()),
        Step::ReadNotices(agent) => {
            let notices = tx.unread_notices_to(&session(agent).into())?;
            notices.iter().try_for_each(|record| fetch(tx, &record.notice.id, true))
        }
        Step::DismissNotices(agent) => {
            for record in tx.unread_notices_to(&session(agent).into())? {
                tx.cancel(&RequestKey::generate(), &record.notice.id, None, &Party::Operator)?;
            }
            Ok(())
        }
        _ => unreachable!("{step:?} is a request"),
    }
}

fn hook(tx: &Tx, agent: usize, signal: Signal) -> Result<()> {
    let endpoint = (signal == Signal::Started).then(Endpoint::default);
    tx.see_session(&session(agent), &Sighting { endpoint, ..Sighting::default() })?;
    tx.record_signal(&session(agent), signal, "event", None)
}

/// An agent that makes a request is in the middle of a turn.
fn at_work(tx: &Tx, who: Who) -> Result<Caller> {
    if let Who::Agent(agent) = who {
        hook(tx, agent, Signal::Progressed)?;
    }
    Ok(Caller::asserted(who.party()))
}

fn receiver(tx: &Tx, id: &MessageId) -> Result<Who> {
    Ok(Who::of(&tx.status(id)?.message.recipient()))
}

fn bind(tx: &Tx, key: &RequestKey, name: usize, agent: usize) -> Result<()> {
    let request = BindRequest {
        alias: alias(name),
        session: session(agent),
        title: None,
        replace: true,
        expect_revision: None,
    };
    tx.bind(key, &request, &Party::Operator).map(drop)
}

fn fetch(tx: &Tx, id: &MessageId, flushed: bool) -> Result<()> {
    let party = at_work(tx, receiver(tx, id)?)?.party;
    let mut messages: Vec<_> = tx.open_message(&party, id)?.into_iter().collect();
    match tx.offer(&party, &mut messages)? {
        Some(offer) if flushed => tx.confirm(&offer, None),
        _ => Ok(()),
    }
}

fn answer(tx: &Tx, key: &RequestKey, id: &MessageId, by_receiver: bool, word: Word) -> Result<()> {
    let receiver = receiver(tx, id)?;
    let caller = at_work(tx, if by_receiver { receiver } else { receiver.other() })?;
    match word {
        Word::Ack => tx.acknowledge(&caller, id),
        Word::Progress => tx.report_progress(key, &caller, id, "progress"),
        Word::Result(kind) => {
            tx.finish(&caller, id, Outcome { kind, text: "result".into(), attachments: Vec::new() })
        }
    }
    .map(drop)
}
