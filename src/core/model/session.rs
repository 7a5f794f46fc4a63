use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{AgentState, Party, StateCause, Usage};
use crate::{Alias, Harness, SessionId, SessionKey, Timestamp, short_duration};

/// One conversation in a host, or a script that has joined.
#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub harness: Harness,
    pub session_id: SessionId,
    /// Two words that stand for it wherever an alias can.
    pub name: Option<Alias>,
    pub title: String,
    pub cwd: String,
    /// One that it has entered by itself. Its host's settings are still those of `cwd`.
    pub worktree: Option<String>,
    pub seen_at: Timestamp,
    pub online: bool,
    pub endpoint: Endpoint,
    pub last_hook: Option<HookRecord>,
    /// Subagents now running, on a host whose hooks do not tell them from their parent.
    pub subagents: u32,
    pub state: AgentState,
    /// These two come from the host's own records, and are `None` until those have told.
    pub model: Option<String>,
    pub usage: Option<Usage>,
}

impl Session {
    pub fn key(&self) -> SessionKey {
        SessionKey::new(self.harness, self.session_id.clone())
    }

    pub fn party(&self) -> Party {
        self.key().into()
    }

    /// Where its work is. It is empty if that is not known.
    pub fn work_folder(&self) -> &Path {
        Path::new(self.worktree.as_ref().unwrap_or(&self.cwd))
    }

    pub fn last_signal(&self) -> Option<Signal> {
        self.last_hook.as_ref().map(|hook| hook.signal)
    }

    /// The program that it runs in, on whichever machine.
    pub fn own_harness(&self) -> Harness {
        self.endpoint.remote_harness.unwrap_or(self.harness)
    }

    /// Whether it has no host, and so no state. Of another machine's that holds only while the machine is in reach.
    pub fn is_stateless(&self) -> bool {
        self.own_harness() == Harness::Shell && self.state.cause != StateCause::OutOfReach
    }

    /// Its state in words, as in `blocked 2m (approval)`. That of another machine's comes with the age of the news.
    pub fn describe_state(&self, now: Timestamp) -> String {
        let state = &self.state;
        let age = whole_age(now, state.since);
        let described = match state.cause {
            _ if self.is_stateless() => "script".into(),
            StateCause::NoEvidence => "unknown (no hook seen)".into(),
            StateCause::OutOfReach => "unknown (out of reach)".into(),
            StateCause::InTurn | StateCause::AtRest => format!("{} {age}", state.name()),
            StateCause::Approval => format!("blocked {age} (needs approval)"),
            cause => format!("{} {age} ({})", state.name(), cause.as_str().replace('_', " ")),
        };
        match self.party().is_remote() {
            true => format!("{described}, heard {} ago", whole_age(now, self.seen_at)),
            false => described,
        }
    }

    /// The released `turn_state`: what the last hook alone can prove. A prompt or a tool call proves nothing about the present:
    /// no host reports every way in which a turn can end.
    pub fn activity(&self, now: Timestamp, stale_after_seconds: f64) -> Activity {
        let age_seconds = self.last_hook.as_ref().map(|hook| now.seconds_since(hook.event_at));
        let fresh = self
            .last_signal()
            .filter(|_| age_seconds.is_some_and(|age| age <= stale_after_seconds));
        let turn_state = match fresh {
            Some(Signal::Ended) => TurnState::SessionClosedObserved,
            Some(Signal::Stopped | Signal::Interrupted) => TurnState::StopObserved,
            Some(Signal::ApprovalRequested) => TurnState::ApprovalRequested,
            _ => TurnState::Unknown,
        };
        let turn_evidence = if turn_state == TurnState::Unknown {
            "insufficient_evidence"
        } else {
            "receiver_hook"
        };
        Activity { turn_state, turn_evidence, age_seconds }
    }
}

fn whole_age(now: Timestamp, since: Timestamp) -> String {
    match now.seconds_since(since) {
        ..1.0 => "0s".into(),
        seconds => short_duration(seconds),
    }
}

/// What a route needs to reach a session. It is recorded from the session's own processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    /// The host's settings folder.
    pub home: Option<PathBuf>,
    pub host: Option<Process>,
    /// The config file that the session's own hooks use, which decides how it may be woken.
    pub config: Option<PathBuf>,
    /// All that is known of a session on another machine, whose own `harness` is `shell` here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_harness: Option<Harness>,
    #[serde(flatten)]
    pub access: Access,
}

/// What only a session's own hook can tell of the ways into it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    /// Where the host, or Courier's plugin in it, takes messages.
    pub socket: Option<PathBuf>,
    pub pane: Option<Pane>,
    /// The address of the keeper that holds its terminal.
    pub keeper: Option<PathBuf>,
    /// The host's record of the conversation, which shows how turns ended and what they used.
    pub transcript: Option<PathBuf>,
    /// Where Codex keeps its queue, if that is not in its home.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database_home: Option<PathBuf>,
    /// Whether the session runs its tools without asking. `None` until a hook has said.
    pub bypasses_prompts: Option<bool>,
    /// Whether it is in Claude Code's plan mode.
    pub is_planning: bool,
    /// Whether Courier's ACP driver speaks for the session.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_driven: bool,
}

/// A tmux pane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pane {
    /// The socket of its tmux server.
    pub server: PathBuf,
    pub id: String,
    /// The `tmux` on the session's own PATH. A client of another version may not be understood.
    pub program: PathBuf,
}

/// A pid alone can be reused; with its start time it names one process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub started: u64,
    pub executable: Option<PathBuf>,
}

text_enum! {
    /// What a hook event means, whatever its host calls it.
    Signal {
        Started, Prompted, Progressed, ApprovalRequested, SubagentStarted, SubagentStopped,
        Stopped, Interrupted, Ended,
        /// The context was replaced by a summary, which may have dropped the open tasks.
        Compacted,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HookRecord {
    /// The host's name for the event.
    pub last_event: String,
    #[serde(skip)]
    pub signal: Signal,
    pub event_at: Timestamp,
    pub last_submit_at: Option<Timestamp>,
    pub last_progress_at: Option<Timestamp>,
    pub last_stop_at: Option<Timestamp>,
    pub revision: u64,
}

text_enum! {
    TurnState { Running, Idle, StopObserved, ApprovalRequested, WaitingForInput, SessionClosedObserved, Unknown }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Activity {
    pub turn_state: TurnState,
    pub turn_evidence: &'static str,
    pub age_seconds: Option<f64>,
}

impl Activity {
    pub const STALE_AFTER_SECONDS: f64 = 300.0;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub alias: Alias,
    pub harness: Harness,
    pub session_id: SessionId,
    pub title: String,
    pub revision: u32,
    pub bound_at: Timestamp,
}

impl Binding {
    /// Stands for a pool where the console offers it beside the aliases.
    pub fn of_pool(name: &Alias) -> Self {
        let SessionKey { harness, session_id } = Party::Nobody.key();
        Self {
            alias: name.clone(),
            harness,
            session_id,
            title: name.to_string(),
            revision: 0,
            bound_at: Timestamp::default(),
        }
    }

    pub fn party(&self) -> Party {
        self.session().into()
    }

    pub fn session(&self) -> SessionKey {
        SessionKey::new(self.harness, self.session_id.clone())
    }
}
