//! Removing what is finished and old. Open mail, whatever it still needs, and bound sessions stay.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Tx, View};
use crate::{MessageId, Result, Timestamp};

/// Rows looked at in one commit. Hooks and sends go on between two.
const STEP: usize = 500;

/// Whether nothing needs the task `t` any more, given the cut-off as ?1.
const TASK_IS_SPENT: &str = "t.ended_at < ?1
    AND NOT (t.step IS NOT NULL AND (EXISTS (SELECT 1 FROM plans WHERE name = t.tag AND state IN ('running', 'paused'))
         OR EXISTS (SELECT 1 FROM step_order o CROSS JOIN steps s ON (s.plan, s.id) = (o.plan, o.follower)
                    WHERE (o.plan, earlier) = (t.tag, t.step) AND s.state <> 'completed' AND t.ending = 'completed')))
    AND NOT EXISTS (SELECT 1 FROM notices WHERE about = t.id AND closed_at IS NULL)
    AND NOT EXISTS (SELECT 1 FROM dependencies CROSS JOIN tasks later ON later.seq = follower
                    WHERE earlier = t.seq AND later.ending IS NULL)
    AND NOT EXISTS (SELECT 1 FROM tasks reply INDEXED BY tasks_open_by_thread
                    WHERE reply.thread = t.thread AND reply.ending IS NULL)
    AND NOT EXISTS (SELECT 1 FROM assignments a CROSS JOIN deliveries d ON d.seq = a.delivery
                    WHERE a.task = t.seq AND standing = 'working')
    AND NOT EXISTS (SELECT 1 FROM trips WHERE task = t.seq AND is_open)";

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pruned {
    pub messages: u64,
    pub sessions: u64,
    pub attachments: u64,
    pub memories: u64,
}

/// A row's number, its message's id, and whether it is spent.
type Candidate = (i64, MessageId, bool);

/// A prune under way.
#[derive(Clone, Debug)]
pub struct Pruning {
    before: Timestamp,
    stage: Stage,
    removed: Pruned,
}

#[derive(Clone, Debug)]
enum Stage {
    Notices { after: i64 },
    Tasks { after: i64 },
    Keys { after: String },
    Rest,
    Done,
}

impl Pruning {
    pub fn of_all_before(before: Timestamp) -> Self {
        Self { before, stage: Stage::Notices { after: 0 }, removed: Pruned::default() }
    }

    pub fn outcome(&self) -> Option<Pruned> {
        matches!(self.stage, Stage::Done).then_some(self.removed)
    }
}

impl View<'_> {
    pub fn prunable_messages(&self, before: Timestamp) -> Result<u64> {
        self.number(&format!("SELECT count(*) FROM tasks t WHERE {TASK_IS_SPENT}"), [before])
    }
}

impl Tx<'_> {
    /// The `spared` messages stay, however old: somebody is waiting for them.
    pub fn prune_step(&self, pruning: Pruning, spared: &[MessageId]) -> Result<Pruning> {
        let Pruning { before, stage, mut removed } = pruning;
        let stage = match stage {
            Stage::Notices { after } => self.prune_notices(before, after, spared)?,
            Stage::Tasks { after } => self.prune_tasks(before, after, spared, &mut removed)?,
            Stage::Keys { after } => self.prune_keys(before, &after)?,
            Stage::Rest | Stage::Done => {
                removed.sessions = self.prune_sessions(before)?;
                self.prune_trips(before)?;
                removed.attachments = self.drop_unnamed_files()?;
                self.run("DELETE FROM events WHERE message_id IS NULL AND at < ?", [before])?;
                removed.memories = self.prune_memories(before)?;
                self.run("DELETE FROM counts WHERE count = 0", [])?;
                Stage::Done
            }
        };
        Ok(Pruning { before, stage, removed })
    }

    fn prune_notices(&self, before: Timestamp, after: i64, spared: &[MessageId]) -> Result<Stage> {
        let sql = format!(
            "SELECT seq, id, coalesce(closed_at < ?1 AND standing IS NULL, 0)
             FROM notices CROSS JOIN deliveries ON seq = delivery WHERE delivery > ?2 ORDER BY delivery LIMIT {STEP}"
        );
        let rows: Vec<Candidate> = self.all(&sql, params![before, after], |row| row.try_into())?;
        for (seq, id, _) in
            rows.iter().filter(|(_, id, is_spent)| *is_spent && !spared.contains(id))
        {
            self.run("DELETE FROM events WHERE message_id = ?", [id])?;
            self.run("DELETE FROM deliveries WHERE seq = ?", [seq])?;
        }
        Ok(rows.last().map_or(Stage::Tasks { after: 0 }, |&(after, ..)| Stage::Notices { after }))
    }

    fn prune_tasks(
        &self,
        before: Timestamp,
        after: i64,
        spared: &[MessageId],
        removed: &mut Pruned,
    ) -> Result<Stage> {
        let sql = format!(
            "SELECT seq, id, coalesce({TASK_IS_SPENT}, 0) FROM tasks t WHERE seq > ?2 ORDER BY seq LIMIT {STEP}"
        );
        let rows: Vec<Candidate> = self.all(&sql, params![before, after], |row| row.try_into())?;
        for (seq, id, _) in
            rows.iter().filter(|(_, id, is_spent)| *is_spent && !spared.contains(id))
        {
            self.run("DELETE FROM events WHERE message_id = ?", [id])?;
            self.run("DELETE FROM tasks WHERE seq = ?", [seq])?;
            self.unindex(*seq)?;
            removed.messages += 1;
        }
        let first_key = Stage::Keys { after: String::new() };
        Ok(rows.last().map_or(first_key, |&(after, ..)| Stage::Tasks { after }))
    }

    /// A send's key lasts as long as its message, so that repeating the send stays harmless.
    fn prune_keys(&self, before: Timestamp, after: &str) -> Result<Stage> {
        let sql = format!(
            "SELECT max(key) FROM (SELECT key FROM requests WHERE key > ? ORDER BY key LIMIT {STEP})"
        );
        let Some(last): Option<String> = self.one(&sql, [after], |row| row.get(0))?.flatten()
        else {
            return Ok(Stage::Rest);
        };
        let sql = "DELETE FROM requests WHERE key > ? AND key <= ? AND created_at < ?
                   AND NOT EXISTS (SELECT 1 FROM json_each(outcome) sent CROSS JOIN tasks ON tasks.id = sent.value)";
        self.run(sql, params![after, last, before])?;
        Ok(Stage::Keys { after: last })
    }

    /// One that was staged leaves its id behind without its text, so that it is never posted again.
    fn prune_memories(&self, before: Timestamp) -> Result<u64> {
        let unsent = self.run(
            "DELETE FROM memories WHERE state IN ('refused', 'shadow') AND updated_at < ?",
            [before],
        )?;
        let sql = "UPDATE memories SET envelope = 'null', request = NULL, failure = NULL
                   WHERE state IN ('verified', 'dead') AND request IS NOT NULL AND updated_at < ?";
        Ok((unsent + self.run(sql, [before])?) as u64)
    }

    fn prune_sessions(&self, before: Timestamp) -> Result<u64> {
        let sql = "DELETE FROM sessions AS s WHERE NOT online AND seen_at < ?
            AND NOT EXISTS (SELECT 1 FROM bindings b WHERE active AND b.harness = s.harness AND b.session_id = s.session_id)
            AND NOT EXISTS (SELECT 1 FROM assignments WHERE party = s.harness || '/' || s.session_id)
            AND NOT EXISTS (SELECT 1 FROM tasks WHERE sender = s.harness || '/' || s.session_id)
            AND NOT EXISTS (SELECT 1 FROM deliveries WHERE recipient = s.harness || '/' || s.session_id AND fetch_order = 0)
            AND session_id NOT IN (SELECT successor FROM sessions WHERE successor IS NOT NULL)";
        let removed = self.run(sql, [before])?;
        self.run("DELETE FROM calls WHERE (harness, session_id) NOT IN (SELECT harness, session_id FROM sessions)", [])?;
        self.forget_servers(before)?;
        Ok(removed as u64)
    }
}
