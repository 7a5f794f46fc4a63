//! The JSON of a session. It leaves out how the session is reached, which is the worker's business.

use serde::{Serialize, Serializer};

use super::flag;
use crate::model::Session;
use crate::{Alias, Harness, SessionId, Timestamp};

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
        };
        shown.serialize(serializer)
    }
}
