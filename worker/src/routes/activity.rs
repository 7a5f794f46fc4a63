//! What a host itself says of a session, and what follows from it.

use courier_core::model::{Failure, StateEvidence, TurnState};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A server's answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Native {
    Turn(TurnState),
    Archived,
    Missing,
    /// Never means idle.
    Unavailable(&'static str),
}

const MISSING: &str = "target_not_found_in_kimi";

/// The `native` part of the Agent record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    #[serde(flatten)]
    pub screen: Option<Screen>,
    pub session_activity: SessionActivity,
    /// Present if all of this was read off a terminal.
    #[serde(skip)]
    pub terminal: Option<TerminalSight>,
}

#[derive(Clone, Debug)]
pub struct TerminalSight {
    /// The failure of the model's service that a dialog there reports.
    pub failure: Option<Failure>,
}

/// What a desktop app's window shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Screen {
    target_selected: bool,
    composer_verified: bool,
    generating: Option<bool>,
    draft_present: Option<bool>,
    native_queue_count: Option<u32>,
    sidebar: Sidebar,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sidebar {
    verified: bool,
    turn_state: TurnState,
}

/// What the host's own records say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionActivity {
    pub verified: bool,
    turn_state: TurnState,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    archived: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    has_background_work: Option<bool>,
    /// ZCode's alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observation_source: Option<String>,
    /// Passed on, and not interpreted.
    #[serde(flatten)]
    details: Map<String, Value>,
}

/// Why the host's word gives no turn state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Missing,
    RuntimeDown,
    SourceOffline,
    Conflict,
}

impl Trouble {
    fn evidence(self) -> &'static str {
        match self {
            Self::Missing => "native_target_missing",
            Self::RuntimeDown => "native_runtime_not_running",
            Self::SourceOffline => "native_source_offline",
            Self::Conflict => "native_state_conflict",
        }
    }
}

impl TryFrom<Native> for Observation {
    type Error = &'static str;

    fn try_from(native: Native) -> Result<Self, &'static str> {
        let (turn_state, archived) = match native {
            Native::Unavailable(reason) => return Err(reason),
            Native::Turn(turn) => (turn, Some(false)),
            Native::Archived => (TurnState::SessionClosedObserved, Some(true)),
            Native::Missing => (TurnState::Unknown, None),
        };
        let verified = native != Native::Missing;
        let session_activity = SessionActivity {
            verified,
            turn_state,
            reason: (!verified).then(|| MISSING.to_owned()),
            archived,
            workspace_path: None,
            has_background_work: None,
            phase: None,
            observation_source: None,
            details: Map::new(),
        };
        Ok(Self { screen: None, session_activity, terminal: None })
    }
}

impl Observation {
    /// Orders the windows of one app by how much each can tell.
    pub fn worth(&self) -> (bool, bool) {
        (
            self.session_activity.verified,
            self.screen.as_ref().is_some_and(|screen| screen.target_selected),
        )
    }

    pub fn trouble(&self) -> Option<Trouble> {
        match self.session_activity.reason.as_deref() {
            Some(MISSING) => Some(Trouble::Missing),
            Some("runtime_not_running") => Some(Trouble::RuntimeDown),
            Some("target_source_offline") => Some(Trouble::SourceOffline),
            Some(
                "native_activity_conflict"
                | "workspace_route_ambiguous"
                | "workspace_route_changed",
            ) => Some(Trouble::Conflict),
            _ => self.composer_disagrees().then_some(Trouble::Conflict),
        }
    }

    fn composer_disagrees(&self) -> bool {
        let records = &self.session_activity;
        match (self.screen.as_ref().and_then(|screen| screen.generating), records.turn_state) {
            (Some(true), TurnState::Idle) => records.has_background_work != Some(true),
            (Some(false), TurnState::Running) => true,
            _ => false,
        }
    }

    /// The turn state by the host's records, with the name of the evidence.
    pub fn by_records(&self) -> Option<(TurnState, &'static str)> {
        if let Some(trouble) = self.trouble() {
            return Some((TurnState::Unknown, trouble.evidence()));
        }
        let records = &self.session_activity;
        let evidence = match (&records.phase, records.observation_source.as_deref()) {
            (None, _) => "native_exact_session_api",
            (_, Some("sessions_index")) => "native_exact_session_index",
            _ => "native_exact_session_controller",
        };
        records.verified.then_some((records.turn_state, evidence))
    }

    /// The same by the window's looks, which tell only running from idle.
    pub fn by_screen(&self) -> Option<(TurnState, &'static str)> {
        let Screen { generating, sidebar, .. } = self.screen.as_ref()?;
        match generating {
            Some(true) => Some((TurnState::Running, "native_exact_session")),
            Some(false) => Some((TurnState::Idle, "native_exact_session")),
            None => {
                sidebar.verified.then_some((sidebar.turn_state, "native_exact_session_sidebar"))
            }
        }
    }

    /// The turn state by the best evidence, if there is any.
    pub fn turn(&self) -> Option<(TurnState, StateEvidence)> {
        let records =
            if self.terminal.is_some() { StateEvidence::Screen } else { StateEvidence::Host };
        let by_screen = || self.by_screen().map(|(turn, _)| (turn, StateEvidence::Screen));
        let turn = self.by_records().map(|(turn, _)| (turn, records)).or_else(by_screen);
        turn.filter(|(turn, _)| *turn != TurnState::Unknown)
    }

    pub fn runtime_availability(&self) -> &'static str {
        match self.trouble() {
            Some(Trouble::RuntimeDown) => "not_running",
            _ if self.session_activity.phase.is_some() => "running",
            _ => "unknown",
        }
    }

    pub fn is_archived(&self) -> bool {
        self.session_activity.archived == Some(true)
    }

    pub fn ended_in_error(&self) -> bool {
        self.session_activity.phase.as_deref() == Some("error")
    }

    pub fn is_outside(&self, registered_folder: &str) -> bool {
        let plain = |path: &str| path.replace('\\', "/").trim_end_matches('/').to_lowercase();
        let workspace = self.session_activity.workspace_path.as_deref();
        !registered_folder.is_empty()
            && workspace.is_some_and(|path| plain(path) != plain(registered_folder))
    }
}
