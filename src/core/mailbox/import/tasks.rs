//! harness-courier's messages, each of which becomes a task.

use rusqlite::{Row, params};

use super::{Imported, LegacySnapshot};
use crate::mailbox::Tx;
use crate::mailbox::addresses::Address;
use crate::mailbox::endings::Conclusion;
use crate::mailbox::rows::Columns;
use crate::model::{
    Actor, Brief, Caller, EventKind, Identity, MessageState, Party, Pin, Receipt, Report,
    ResultKind, Stage, TaskKind, TaskRecord,
};
use crate::{MessageId, Result, SessionKey, Timestamp};

pub(super) struct LegacyTask {
    id: MessageId,
    to: Address,
    sender: Party,
    body: String,
    state: MessageState,
    created_at: Timestamp,
    delivered_at: Option<Timestamp>,
    acknowledged_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
    result: Option<String>,
    result_kind: Option<ResultKind>,
}

impl LegacyTask {
    pub fn read(row: &Row) -> rusqlite::Result<Self> {
        let mut columns = Columns::of(row);
        let party = |columns: &mut Columns| -> rusqlite::Result<Party> {
            Ok(SessionKey::new(columns.next()?, columns.next()?).into())
        };
        Ok(Self {
            id: columns.next()?,
            to: Address {
                alias: columns.next()?,
                pin: Pin { revision: columns.next()?, party: party(&mut columns)? },
            },
            sender: party(&mut columns)?,
            body: columns.next()?,
            state: columns.next()?,
            created_at: columns.next()?,
            delivered_at: columns.next()?,
            acknowledged_at: columns.next()?,
            completed_at: columns.next()?,
            result: columns.next()?,
            result_kind: columns.next()?,
        })
    }

    fn brief(&self) -> Brief {
        Brief {
            kind: TaskKind::Task,
            sender: Caller::asserted(self.sender.clone()),
            tag: None,
            reply_to: None,
            thread: None,
            hop: 1,
            deadline: None,
            after: Vec::new(),
            wants_ack: true,
            batch: None,
            gates: None,
            review_of: None,
            step: None,
            attachments: Vec::new(),
            body: self.body.clone(),
        }
    }

    /// Its receipt, with the times of the one that is `known` here where there are both.
    fn receipt(&self, known: Receipt) -> Receipt {
        let delivered_at = known.delivered_at().or(self.delivered_at);
        let at = known.acknowledged_at().or(self.acknowledged_at);
        match self.state {
            MessageState::Queued => known,
            MessageState::Delivered => Receipt::Delivered { at: delivered_at },
            _ => Receipt::Acknowledged { delivered_at, at, identity: Identity::Asserted },
        }
    }

    fn report(&self) -> Option<Report> {
        let failed = self.state == MessageState::Failed;
        let implied = if failed { ResultKind::Failed } else { ResultKind::Completed };
        Some(Report {
            kind: self.result_kind.unwrap_or(implied),
            identity: Identity::Asserted,
            late: false,
            attachments: Vec::new(),
            text: self.result.clone().filter(|_| !self.state.is_open())?,
        })
    }
}

impl Tx<'_> {
    /// Adds the task, or moves on the one of an earlier import if the source has got further with it.
    pub(super) fn import_task(
        &self,
        source: &LegacySnapshot,
        legacy: &LegacyTask,
        imported: &mut Imported,
    ) -> Result<()> {
        let known = self.find_task(&legacy.id)?;
        let is_new = known.is_none();
        let mut record = match known {
            Some(known) if !known.state().is_open() || known.state() >= legacy.state => {
                return Ok(());
            }
            Some(known) => known,
            None => {
                let (id, brief) = (legacy.id.clone(), legacy.brief());
                self.task(self.insert_task(id, &brief, &legacy.to, None, legacy.created_at)?.0)?
            }
        };
        let receipt = legacy.receipt(record.assignment.receipt);
        self.set_receipt(&mut record, receipt)?;
        legacy.report().map_or(Ok(()), |report| self.insert_report(&mut record, report))?;
        let detail = format!("{} in harness-courier", legacy.state);
        self.record(
            EventKind::Imported,
            Actor::Party(&Party::Operator),
            &record.delivery,
            &detail,
        )?;
        if is_new {
            imported.messages += 1;
            self.import_wake(source, &mut record.delivery, legacy.state, imported)?;
        } else {
            imported.advanced += 1;
        }
        self.catch_up(record, legacy, is_new)
    }

    /// Settles the delivery and ends the task, as far as the source has got.
    fn catch_up(&self, mut record: TaskRecord, legacy: &LegacyTask, is_new: bool) -> Result<()> {
        let ending = match (legacy.state, legacy.state.ending()) {
            (_, Some(ending)) => ending,
            (MessageState::Queued, _) => return Ok(()),
            (MessageState::Delivered, _) => return self.settle(&mut record.delivery, Stage::Due),
            _ => return self.settle(&mut record.delivery, Stage::InHand),
        };
        let ended_at = legacy.completed_at.unwrap_or(legacy.created_at);
        if is_new {
            return self.store_end(&mut record, &Conclusion::reported(ending), ended_at);
        }
        // It was open here, so its sender and other tasks may be waiting for its end.
        self.conclude(&mut record, Conclusion::reported(ending), Actor::Party(&Party::Operator))?;
        let sql = "UPDATE tasks SET ended_at = ? WHERE seq = ?";
        self.run(sql, params![ended_at, record.task.seq]).map(drop)
    }
}
