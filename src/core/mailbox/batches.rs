//! The tasks of one compact send share the wake for their results, which goes out when the last has ended.
//!
//! A task that does not complete, and one that stalls, still wakes its sender at once.

use rusqlite::params;

use super::rows::first;
use super::{Tx, View};
use crate::Result;
use crate::model::{MessageState, TaskRecord, WakeOptions};

impl View<'_> {
    /// Whether the notice of this task's result is to wait for the rest of its batch.
    pub(super) fn waits_for_batch(&self, record: &TaskRecord) -> Result<bool> {
        Ok(record.state() == MessageState::Completed && self.has_open_batch(record)?)
    }

    fn has_open_batch(&self, record: &TaskRecord) -> Result<bool> {
        let Some(batch) = &record.task.brief.batch else { return Ok(false) };
        self.exists(
            "SELECT 1 FROM tasks INDEXED BY tasks_open_by_batch WHERE batch = ? AND ending IS NULL",
            [batch],
        )
    }
}

impl Tx<'_> {
    /// If this task was the last of its batch to end, the results that have waited get their wake.
    pub(super) fn release_batch(&self, ended: &TaskRecord) -> Result<()> {
        let brief = &ended.task.brief;
        if brief.batch.is_none() || self.has_open_batch(ended)? {
            return Ok(());
        }
        let sql = "SELECT d.seq FROM deliveries d CROSS JOIN notices n ON n.delivery = d.seq CROSS JOIN tasks t ON t.id = n.about
                   WHERE recipient = ? AND fetch_order = 0 AND d.kind = 'result' AND wake IS NULL AND batch = ?";
        for seq in self.all(sql, params![self.heir_of(&brief.sender.party)?, brief.batch], first)? {
            self.arm(&mut self.delivery(seq)?, WakeOptions::with_priority(false))?;
        }
        Ok(())
    }
}
