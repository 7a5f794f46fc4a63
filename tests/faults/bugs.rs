//! Bugs that the harness must catch. They are planted from outside, as triggers in the mailbox.

use courier_core::fault::Step;
use serde::{Deserialize, Serialize};

use crate::audit::Violation;
use crate::faults::Fault;
use crate::journal::Victim;
use crate::site::Site;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Bug {
    RecoveryDropsMail,
    KeysAreForgotten,
    RecoveryMovesAnAlias,
    AnUncertainWakeIsRepeated,
    AWakeCountsAsDelivery,
}

impl Bug {
    pub const ALL: [Self; 5] = [
        Self::RecoveryDropsMail,
        Self::KeysAreForgotten,
        Self::RecoveryMovesAnAlias,
        Self::AnUncertainWakeIsRepeated,
        Self::AWakeCountsAsDelivery,
    ];

    pub fn violation(self) -> Violation {
        match self {
            Self::RecoveryDropsMail => Violation::Lost,
            Self::KeysAreForgotten => Violation::StoredTwice,
            Self::RecoveryMovesAnAlias => Violation::WrongSession,
            Self::AnUncertainWakeIsRepeated => Violation::WokenTwice,
            Self::AWakeCountsAsDelivery => Violation::InventedReceipt,
        }
    }

    /// The fault that brings it out.
    pub fn fault(self) -> Fault {
        match self {
            Self::KeysAreForgotten => Fault::KillAt(Step::AfterCommit),
            Self::AnUncertainWakeIsRepeated => Fault::KillAt(Step::WakeWritten),
            _ => Fault::Kill(Victim::Worker),
        }
    }

    pub fn plant(self, site: &Site) {
        let outsider = rusqlite::Connection::open(site.mailbox.database()).unwrap();
        outsider.execute_batch(&format!("CREATE TRIGGER bug {}; END", self.trigger())).unwrap();
    }

    fn trigger(self) -> &'static str {
        match self {
            Self::RecoveryDropsMail => {
                "AFTER INSERT ON events WHEN new.kind = 'worker_started' BEGIN
                 DELETE FROM tasks WHERE seq IN (SELECT task FROM assignments WHERE live AND receipt = 'queued')"
            }
            Self::KeysAreForgotten => "BEFORE INSERT ON requests BEGIN SELECT RAISE(IGNORE)",
            Self::RecoveryMovesAnAlias => {
                "AFTER INSERT ON events WHEN new.kind = 'worker_started' BEGIN
                 UPDATE bindings SET session_id = 'codex-b' WHERE alias = 'codex-a'"
            }
            Self::AnUncertainWakeIsRepeated => {
                "AFTER UPDATE OF wake ON deliveries WHEN new.wake ->> '$.state.held.reason' = 'uncertain' BEGIN
                 UPDATE deliveries SET standing = 'pending', wake = json_set(wake, '$.state', json_object('pending', json_object()))
                 WHERE seq = new.seq"
            }
            Self::AWakeCountsAsDelivery => {
                "AFTER INSERT ON events WHEN new.kind = 'wake_submitted' BEGIN
                 INSERT INTO events (at, kind, actor, message_id, alias, detail)
                 SELECT new.at, 'delivered', new.actor, id, target, '' FROM tasks JOIN assignments ON task = seq
                 WHERE id = new.message_id AND live AND receipt = 'queued';
                 UPDATE assignments SET receipt = 'delivered'
                 WHERE task = (SELECT seq FROM tasks WHERE id = new.message_id) AND live AND receipt = 'queued'"
            }
        }
    }
}
