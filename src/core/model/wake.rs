//! A wake: the attempts to make a session start a turn and fetch a delivery.

use serde::{Deserialize, Serialize};

use super::{HoldReason, Release};
use crate::{Timestamp, limits, text};

/// The mailbox stores this as JSON, so renaming a field or a state takes a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wake {
    pub state: WakeState,
    pub options: WakeOptions,
    /// The operator asked for it, knowing of the interrupt or the changed binding.
    pub insisted: bool,
    /// The attempts since it was last asked for.
    pub attempts: u32,
    /// All the attempts that ever began. It numbers the wake's text, so a retry does not reset it.
    pub number: u32,
    pub updated_at: Timestamp,
    /// These three describe the last attempt, and outlast the state that it led to.
    pub route: Option<Route>,
    pub last_error: Option<String>,
    pub last_attempt: Attempt,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WakeState {
    /// Nothing has been written to the host. After a failed attempt, the next is due at `retry_at`.
    Pending {
        retry_at: Option<Timestamp>,
    },
    /// The intent is stored, and input may have begun.
    Sending {
        fetch: Fetch,
    },
    /// The host took it. That is not delivery.
    Submitted {
        fetch: Fetch,
    },
    Held {
        reason: HoldReason,
    },
    /// Every attempt failed, and none wrote anything.
    Exhausted,
    /// The mail was fetched or withdrawn before the wake went out.
    NotNeeded,
}

text_enum! {
    /// Whether the session has fetched the delivery since its wake began.
    Fetch { Awaited, Overdue, Done }
}

text_enum! {
    Route {
        KimiRest, CdpClient, CdpComposer, CodexDaemon, CodexQueue, ClaudeSocket, OpencodePlugin, Tmux,
        Pty, ShellInbox, StandIn, PiExtension, QwenSocket, Acp,
    }
}

/// How a sender wants its wake to go out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WakeOptions {
    pub priority: bool,
    pub allow_busy_navigation: bool,
}

impl WakeOptions {
    /// For a wake whose sender has chosen nothing else.
    pub const fn with_priority(priority: bool) -> Self {
        Self { priority, allow_busy_navigation: true }
    }
}

/// What one attempt did. The fields are harness-courier's, whose records an import brings as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// Absent where that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_safe: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
}

impl WakeState {
    pub(crate) const READY: Self = Self::Pending { retry_at: None };

    pub fn hold_reason(self) -> Option<HoldReason> {
        match self {
            Self::Held { reason } => Some(reason),
            _ => None,
        }
    }
}

impl Wake {
    /// A wake that has just been asked for. It goes on from the number and route of an `earlier` one.
    pub(crate) fn requested(earlier: Option<&Self>, options: WakeOptions, now: Timestamp) -> Self {
        Self {
            state: WakeState::READY,
            options,
            insisted: false,
            attempts: 0,
            number: earlier.map_or(0, |wake| wake.number),
            updated_at: now,
            route: earlier.and_then(|wake| wake.route),
            last_error: None,
            last_attempt: Attempt::default(),
        }
    }

    pub(crate) fn enter(&mut self, state: WakeState, now: Timestamp) {
        self.state = state;
        self.updated_at = now;
    }

    pub(crate) fn begin(&mut self, route: Route, now: Timestamp) {
        self.enter(WakeState::Sending { fetch: Fetch::Awaited }, now);
        self.route = Some(route);
        self.attempts += 1;
        self.number += 1;
    }

    pub(crate) fn submit(&mut self, priority_action: Option<&str>, now: Timestamp) {
        let fetch = if self.was_fetched() { Fetch::Done } else { Fetch::Awaited };
        self.enter(WakeState::Submitted { fetch }, now);
        self.last_error = None;
        self.last_attempt = Attempt {
            submitted: Some(true),
            priority_action: priority_action.map(str::to_owned),
            ..Attempt::default()
        };
    }

    /// Records that the receiver, which was waiting for its mail, took it with no prompt.
    pub(crate) fn credit(&mut self, route: Route, now: Timestamp) {
        self.route = Some(route);
        self.attempts += 1;
        self.submit(None, now);
    }

    pub(crate) fn hold(&mut self, reason: HoldReason, detail: &str, now: Timestamp) {
        self.enter(WakeState::Held { reason }, now);
        self.remember_failure(reason.as_str(), detail, reason != HoldReason::Uncertain);
    }

    /// Records an attempt that provably wrote nothing.
    pub(crate) fn fail(&mut self, detail: &str, may_try_again: bool, now: Timestamp) {
        self.enter(if may_try_again { WakeState::READY } else { WakeState::Exhausted }, now);
        self.remember_failure("host_unreachable", detail, true);
    }

    /// Records that the mail needs no wake any more. Returns whether that called one off.
    /// A wake that awaits the operator keeps its state, as the record of what went wrong.
    pub(crate) fn settle(&mut self, now: Timestamp) -> bool {
        match &mut self.state {
            WakeState::Sending { fetch } | WakeState::Submitted { fetch } => *fetch = Fetch::Done,
            WakeState::Held { reason } if reason.release() == Release::Operator => {}
            WakeState::Exhausted | WakeState::NotNeeded => {}
            WakeState::Pending { .. } | WakeState::Held { .. } => {
                self.enter(WakeState::NotNeeded, now);
                return true;
            }
        }
        false
    }

    pub(crate) fn was_fetched(&self) -> bool {
        matches!(
            self.state,
            WakeState::Sending { fetch: Fetch::Done } | WakeState::Submitted { fetch: Fetch::Done }
        )
    }

    fn remember_failure(&mut self, code: &str, detail: &str, wrote_nothing: bool) {
        let detail = text::cut(detail, limits::ERROR_CHARS).to_owned();
        self.last_attempt = Attempt {
            submitted: wrote_nothing.then_some(false),
            priority_action: None,
            retry_safe: Some(wrote_nothing),
            reason: Some(detail.clone()),
            error_code: Some(code.to_owned()),
        };
        self.last_error = Some(detail);
    }
}
