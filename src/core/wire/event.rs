use serde::{Deserialize, Serialize};

use crate::model::EventKind;
use crate::{Alias, MessageId, Timestamp};

/// One numbered entry of the append-only record of changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub seq: u64,
    pub at: Timestamp,
    pub kind: EventKind,
    /// `worker`, or a party as `harness/id`; the CLI and the console are `shell/operator`.
    pub actor: String,
    pub message_id: Option<MessageId>,
    pub alias: Option<Alias>,
    pub detail: String,
}
