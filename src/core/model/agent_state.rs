//! What an agent is doing, and the one function that decides it: [`AgentState::after`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{DialogNews, Failure, Remark, Signal, StallCause, Turn, TurnState};
use crate::Timestamp;

/// The pause after a limit that names no reset. It doubles each time, and then Courier stops trying.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const MOST_PAUSES: u32 = 8;
/// A reset that is further off is always waited for, since such tries cannot come in quick succession.
const FAR_OFF: Duration = Duration::from_secs(600);
/// A service's clock may be a little behind.
const AFTER_RESET: Duration = Duration::from_secs(5);
/// How long a host that goes on by itself is given to do so.
const AFTER_RESET_OF_HOST_THAT_GOES_ON: Duration = Duration::from_secs(300);

text_enum! {
    /// An agent's state in one word.
    StateName { Working, Idle, Blocked, Limited, Gone, Unknown }
}

text_enum! {
    /// Why an agent is in its state. Each cause belongs to one state.
    StateCause {
        InTurn,
        /// Its turn has ended, and a job that it started will begin the next.
        BackgroundJob,
        /// Its host says that it works, and nothing else has been heard for a long time.
        QuietTurn,
        /// Its model's service has failed, and its host is waiting to try again.
        Retrying,
        AtRest, Interrupted, ApiError,
        Approval, Question,
        UsageLimit,
        Closed, HostEnded, Cleared,
        NoEvidence,
        /// It was working, its host cannot be asked, and nothing has been heard for a long time.
        Silent,
        /// It is on another machine, of which nothing has been heard lately.
        OutOfReach,
    }
}

text_enum! {
    /// Where the word on a state came from.
    StateEvidence { Hook, Host, Screen, Transcript, Process, Clock, Machine, None }
}

/// The mailbox stores this as JSON, so renaming a field or a variant takes a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentState {
    pub cause: StateCause,
    pub evidence: StateEvidence,
    pub since: Timestamp,
    /// What its model's service said, if that is the cause.
    pub failure: Option<Failure>,
    /// Present while it is limited.
    pub pause: Option<Pause>,
    /// How many limits it has met since it last finished a turn.
    #[serde(default)]
    pub limits_met: u32,
}

/// Whether a limited session may be woken.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    Until(Timestamp),
    /// Yes, since only a turn can show whether the limit has passed.
    Over,
    /// Not until a person acts, since every try has met the limit again.
    ForGood,
}

/// Something that has been learned of a session.
#[derive(Clone, Debug, PartialEq)]
pub enum News {
    Hook(Signal, Option<Remark>),
    Look(Look),
    /// The cause is one of those of `gone`.
    Left(StateCause),
    Dialog(DialogNews),
    PauseEnded,
}

/// What the patrol has found by asking the host, and by reading its screen and its transcript.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    /// `None` if the host cannot be asked.
    pub host: Option<(TurnState, StateEvidence)>,
    /// How the latest turn stands by the host's records, and which record says so.
    pub turn: Option<(Turn, StateEvidence)>,
    /// Whether no hook has said that a turn is under way.
    pub hooks_say_rest: bool,
    /// Whether no hook has come, and the transcript has not grown, for a long time.
    pub is_silent: bool,
}

/// A cause with its evidence, before it is known whether that is a change.
struct Finding {
    cause: StateCause,
    evidence: StateEvidence,
    failure: Option<Failure>,
}

impl Finding {
    fn of(cause: StateCause, evidence: StateEvidence) -> Option<Self> {
        Some(Self { cause, evidence, failure: None })
    }

    fn of_failure(failure: &Failure, evidence: StateEvidence) -> Option<Self> {
        let cause = match failure {
            Failure { is_limit: true, .. } => StateCause::UsageLimit,
            Failure { host_goes_on: true, .. } => StateCause::Retrying,
            _ => StateCause::ApiError,
        };
        Some(Self { cause, evidence, failure: Some(failure.clone()) })
    }
}

impl StateCause {
    pub fn state(self) -> StateName {
        match self {
            Self::InTurn | Self::QuietTurn | Self::BackgroundJob | Self::Retrying => {
                StateName::Working
            }
            Self::AtRest | Self::Interrupted | Self::ApiError => StateName::Idle,
            Self::Approval | Self::Question => StateName::Blocked,
            Self::UsageLimit => StateName::Limited,
            Self::Closed | Self::HostEnded | Self::Cleared => StateName::Gone,
            Self::NoEvidence | Self::Silent | Self::OutOfReach => StateName::Unknown,
        }
    }

    /// The stall that it gives the agent's tasks for as long as it lasts. Those of `gone` are not
    /// among these, since they outlast it.
    pub fn stall(self) -> Option<StallCause> {
        match self {
            Self::Approval => Some(StallCause::Approval),
            Self::Question => Some(StallCause::Dialog),
            Self::UsageLimit => Some(StallCause::UsageLimit),
            Self::ApiError | Self::Retrying => Some(StallCause::ApiError),
            Self::Interrupted => Some(StallCause::Interrupted),
            Self::Silent | Self::QuietTurn | Self::BackgroundJob => Some(StallCause::Silent),
            _ => None,
        }
    }

    /// Whether it often ends soon, so that nobody else is told at once.
    pub fn often_passes(self) -> bool {
        matches!(self, Self::Approval | Self::Question | Self::Interrupted | Self::BackgroundJob)
    }
}

impl AgentState {
    pub fn new(cause: StateCause, evidence: StateEvidence, since: Timestamp) -> Self {
        Self { cause, evidence, since, failure: None, pause: None, limits_met: 0 }
    }

    pub fn name(&self) -> StateName {
        self.cause.state()
    }

    pub fn is_in_turn(&self) -> bool {
        matches!(self.name(), StateName::Working | StateName::Blocked)
            && self.cause != StateCause::BackgroundJob
    }

    /// Whether it must get no wake, since its model's service would refuse the turn.
    pub fn is_paused(&self) -> bool {
        matches!(self.pause, Some(Pause::Until(_) | Pause::ForGood))
    }

    /// Whether it is still at the permission dialog that opened at that time.
    pub fn is_at_approval(&self, opened: Timestamp) -> bool {
        self.cause == StateCause::Approval && self.since == opened
    }

    pub fn resets_at(&self) -> Option<Timestamp> {
        self.failure.as_ref().filter(|failure| failure.is_limit)?.retry_at
    }

    /// The state that follows from this one and the news. It is this one if the news changes nothing.
    pub fn after(&self, news: &News, now: Timestamp) -> Self {
        let finding = match news {
            News::Hook(signal, remark) => by_hook(*signal, remark.as_ref()),
            News::Look(look) => self.by_look(look, now),
            News::Left(StateCause::HostEnded) => {
                Finding::of(StateCause::HostEnded, StateEvidence::Process)
            }
            News::Left(cause) => Finding::of(*cause, StateEvidence::Hook),
            News::Dialog(DialogNews::Opened) => {
                Finding::of(StateCause::Approval, StateEvidence::Host)
            }
            News::Dialog(_) if self.cause != StateCause::Approval => None,
            News::Dialog(_) => Finding::of(StateCause::InTurn, StateEvidence::Host),
            News::PauseEnded if self.resets_at().is_some() => {
                Finding::of(StateCause::AtRest, StateEvidence::Clock)
            }
            News::PauseEnded => {
                return Self { pause: self.pause.and(Some(Pause::Over)), ..self.clone() };
            }
        };
        // Each dialog has a start of its own, so that an answer meant for one cannot reach the next.
        let opens_dialog =
            matches!(news, News::Hook(Signal::ApprovalRequested, _) | News::Dialog(_));
        match finding {
            Some(finding) if finding.cause != self.cause || opens_dialog => {
                self.changed_to(finding, now)
            }
            Some(finding) => self.confirmed_by(finding, now),
            None => self.clone(),
        }
    }

    fn by_look(&self, look: &Look, now: Timestamp) -> Option<Finding> {
        let host_says = |state| look.host.is_some_and(|(said, _)| said == state);
        // A failure whose wait is over says nothing of the present.
        if let Some((Turn::Failed(failure), evidence)) = &look.turn
            && failure.retry_at.is_none_or(|at| at > now)
            && (failure.host_goes_on || !host_says(TurnState::Running))
        {
            return Finding::of_failure(failure, *evidence);
        }
        match look.host {
            Some((
                dialog @ (TurnState::ApprovalRequested | TurnState::WaitingForInput),
                evidence,
            )) => self.by_dialog(dialog, evidence),
            Some((TurnState::Running, _)) if self.explains_a_busy_host() => None,
            Some((TurnState::Running, evidence)) if look.is_silent => {
                Finding::of(StateCause::QuietTurn, evidence)
            }
            Some((TurnState::Running, evidence)) => Finding::of(StateCause::InTurn, evidence),
            Some((TurnState::Idle, evidence)) => self.by_idle_host(look, evidence),
            _ => self.without_host(look),
        }
    }

    /// A screen does not tell an approval from a question, nor either from a menu that the user has opened.
    fn by_dialog(&self, dialog: TurnState, evidence: StateEvidence) -> Option<Finding> {
        match (dialog, evidence) {
            (_, StateEvidence::Screen) if self.name() != StateName::Working => None,
            (TurnState::WaitingForInput, _) if self.name() == StateName::Idle => None,
            (TurnState::WaitingForInput, _) => Finding::of(StateCause::Question, evidence),
            _ if self.cause == StateCause::Question => None,
            _ => Finding::of(StateCause::Approval, evidence),
        }
    }

    /// Whether a hook has said why the host looks busy. Only another hook can say that this is over.
    fn explains_a_busy_host(&self) -> bool {
        let waits_to_retry = self.failure.as_ref().is_some_and(|failure| failure.host_goes_on);
        self.evidence == StateEvidence::Hook
            && (waits_to_retry || self.cause == StateCause::BackgroundJob)
    }

    /// A turn that is over with neither a hook nor an answer was broken off, since Esc often fires no hook.
    fn by_idle_host(&self, look: &Look, evidence: StateEvidence) -> Option<Finding> {
        match (self.name(), &look.turn) {
            (StateName::Idle | StateName::Limited, _) => None,
            (_, Some((Turn::Interrupted, _))) => Finding::of(StateCause::Interrupted, evidence),
            (_, Some((Turn::Answered, _))) => Finding::of(StateCause::AtRest, evidence),
            _ if look.hooks_say_rest => Finding::of(StateCause::AtRest, evidence),
            _ => Finding::of(StateCause::Interrupted, evidence),
        }
    }

    fn without_host(&self, look: &Look) -> Option<Finding> {
        let is_in_turn = self.is_in_turn();
        match &look.turn {
            Some((Turn::Answered, evidence)) if is_in_turn => {
                Finding::of(StateCause::AtRest, *evidence)
            }
            Some((Turn::Interrupted, evidence)) if is_in_turn => {
                Finding::of(StateCause::Interrupted, *evidence)
            }
            _ if look.is_silent && is_in_turn && self.name() == StateName::Working => {
                Finding::of(StateCause::Silent, StateEvidence::Clock)
            }
            _ => None,
        }
    }

    fn changed_to(&self, finding: Finding, now: Timestamp) -> Self {
        let Finding { cause, evidence, failure } = finding;
        let limits_met = match (cause, evidence) {
            (StateCause::UsageLimit, _) => self.limits_met + 1,
            (StateCause::AtRest, StateEvidence::Clock) => self.limits_met,
            (StateCause::AtRest, _) => 0,
            _ => self.limits_met,
        };
        let limit = failure.as_ref().filter(|failure| failure.is_limit);
        let pause = limit.map(|limit| pause_after(limit, limits_met, now));
        Self { cause, evidence, since: now, failure, pause, limits_met }
    }

    /// The state lasts. A transcript may add the time of a reset that the hook did not give.
    fn confirmed_by(&self, finding: Finding, now: Timestamp) -> Self {
        let known = self.failure.as_ref().and_then(|failure| failure.retry_at);
        match finding.failure {
            Some(failure) if failure.retry_at.is_some() && failure.retry_at != known => Self {
                pause: self.pause.map(|_| pause_after(&failure, self.limits_met, now)),
                failure: Some(failure),
                ..self.clone()
            },
            _ => self.clone(),
        }
    }
}

fn by_hook(signal: Signal, remark: Option<&Remark>) -> Option<Finding> {
    let cause = match (signal, remark) {
        (_, Some(Remark::Failed(failure))) => {
            return Finding::of_failure(failure, StateEvidence::Hook);
        }
        (_, Some(Remark::DialogStays)) => return None,
        (_, Some(Remark::LeavesJobs)) => StateCause::BackgroundJob,
        (_, Some(Remark::Asks)) => StateCause::Question,
        (Signal::Started | Signal::Stopped, _) => StateCause::AtRest,
        (Signal::Prompted | Signal::Progressed | Signal::SubagentStarted, _) => StateCause::InTurn,
        (Signal::ApprovalRequested, _) => StateCause::Approval,
        (Signal::Interrupted, _) => StateCause::Interrupted,
        (Signal::Ended, _) => StateCause::Closed,
        (Signal::SubagentStopped | Signal::Compacted, _) => return None,
    };
    Finding::of(cause, StateEvidence::Hook)
}

fn pause_after(limit: &Failure, limits_met: u32, now: Timestamp) -> Pause {
    let is_far_off = limit.retry_at.is_some_and(|reset| reset > now.after(FAR_OFF));
    match limit.retry_at.filter(|reset| *reset > now) {
        _ if limits_met > MOST_PAUSES && !is_far_off => Pause::ForGood,
        Some(reset) if limit.host_goes_on => {
            Pause::Until(reset.after(AFTER_RESET_OF_HOST_THAT_GOES_ON))
        }
        Some(reset) => Pause::Until(reset.after(AFTER_RESET)),
        None => Pause::Until(now.after(FIRST_PAUSE * 2_u32.pow(limits_met.saturating_sub(1)))),
    }
}
