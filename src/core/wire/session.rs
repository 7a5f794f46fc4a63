//! The JSON of a session. It leaves out how the session is reached, which is the worker's business.

use serde::{Serialize, Serializer};

use super::flag;
use crate::model::{AgentState, Session, StateCause, StateEvidence, StateName, Usage};
use crate::{Alias, Harness, MachineName, SessionId, Timestamp};

#[derive(Serialize)]
struct ShownSession<'a> {
    harness: Harness,
    session_id: &'a SessionId,
    name: &'a Option<Alias>,
    title: &'a str,
    cwd: &'a str,
    seen_at: Timestamp,
    /// Always set, since only a host's own word registers a session.
    #[serde(with = "flag")]
    guard_ready: bool,
    #[serde(with = "flag")]
    online: bool,
    #[serde(flatten)]
    state: ShownState,
    model: &'a Option<String>,
    usage: Option<Usage>,
    /// Only another machine's session has these two. Its `seen_at` is when that machine was last heard.
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<MachineName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remote_harness: Option<Harness>,
}

/// An agent's state, as the two fields that every list of sessions has.
#[derive(Clone, Debug, Serialize)]
pub struct ShownState {
    agent_state: StateName,
    agent_state_detail: Detail,
}

#[derive(Clone, Debug, Serialize)]
struct Detail {
    cause: StateCause,
    evidence: StateEvidence,
    since: Timestamp,
    /// The host's word for the failure of its model's service.
    failure: Option<String>,
    resets_at: Option<Timestamp>,
}

impl From<&AgentState> for ShownState {
    fn from(state: &AgentState) -> Self {
        let agent_state_detail = Detail {
            cause: state.cause,
            evidence: state.evidence,
            since: state.since,
            failure: state.failure.as_ref().map(|failure| failure.name.clone()),
            resets_at: state.resets_at(),
        };
        Self { agent_state: state.name(), agent_state_detail }
    }
}

impl Serialize for Session {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let shown = ShownSession {
            harness: self.harness,
            session_id: &self.session_id,
            name: &self.name,
            title: &self.title,
            cwd: &self.cwd,
            seen_at: self.seen_at,
            guard_ready: true,
            online: self.online,
            state: (&self.state).into(),
            model: &self.model,
            usage: self.usage,
            machine: self.key().machine(),
            remote_harness: self.endpoint.remote_harness,
        };
        shown.serialize(serializer)
    }
}
