//! Removing what is finished and old. Open mail, whatever it still needs, and bound sessions stay.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Tx, View};
use crate::{MessageId, Result, Timestamp};

/// Rows looked at in one commit. Hooks and sends go on between two.
const STEP: usize = 500;

/// Of a message `m`, given the cut-off as ?1.
const IS_SPENT: &str = "m.completed_at < ?1
    AND NOT EXISTS (SELECT 1 FROM messages notice WHERE notice.about = m.id AND notice.completed_at IS NULL)
    AND NOT EXISTS (SELECT 1 FROM dependencies JOIN messages later ON later.seq = follower
                    WHERE earlier = m.seq AND later.completed_at IS NULL)
    AND NOT EXISTS (SELECT 1 FROM messages reply WHERE reply.thread = m.thread AND reply.completed_at IS NULL)
    AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.seq = m.seq AND standing = 'working')";

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pruned {
    pub messages: u64,
    pub sessions: u64,
    pub attachments: u64,
    pub memories: u64,
}

/// A prune under way.
#[derive(Clone, Debug)]
pub struct Pruning {
    before: Timestamp,
    stage: Stage,
    removed: Pruned,
}

#[derive(Clone, Debug)]
enum Stage {
    Messages { after: i64 },
    Keys { after: String },
    Rest,
    Done,
}

impl Pruning {
    pub fn of_all_before(before: Timestamp) -> Self {
        Self { before, stage: Stage::Messages { after: i64::MIN }, removed: Pruned::default() }
    }

    pub fn outcome(&self) -> Option<Pruned> {
        matches!(self.stage, Stage::Done).then_some(self.removed)
    }
}

impl View<'_> {
    pub fn prunable_messages(&self, before: Timestamp) -> Result<u64> {
        self.number(
            &format!("SELECT count(*) FROM messages m WHERE seq > 0 AND {IS_SPENT}"),
            [before],
        )
    }
}

impl Tx<'_> {
    /// The `spared` messages stay, however old: somebody is waiting for them.
    pub fn prune_step(
        &self,
        Pruning { before, stage, mut removed }: Pruning,
        spared: &[MessageId],
    ) -> Result<Pruning> {
        let stage = match stage {
            Stage::Messages { after } => {
                self.prune_messages(before, after, spared, &mut removed)?
            }
            Stage::Keys { after } => self.prune_keys(before, &after)?,
            Stage::Rest | Stage::Done => {
                removed.sessions = self.prune_sessions(before)?;
                removed.attachments = self.drop_unnamed_files()?;
                self.run("DELETE FROM events WHERE message_id IS NULL AND at < ?", [before])?;
                removed.memories = self.prune_memories(before)?;
                self.run("DELETE FROM counts WHERE count = 0", [])?;
                Stage::Done
            }
        };
        Ok(Pruning { before, stage, removed })
    }

    fn prune_messages(
        &self,
        before: Timestamp,
        after: i64,
        spared: &[MessageId],
        removed: &mut Pruned,
    ) -> Result<Stage> {
        let sql = format!(
            "SELECT seq, id, coalesce({IS_SPENT}, 0) FROM messages m WHERE seq > ?2 ORDER BY seq LIMIT {STEP}"
        );
        let rows: Vec<(i64, MessageId, bool)> =
            self.all(&sql, params![before, after], |row| row.try_into())?;
        for (seq, id, _) in
            rows.iter().filter(|(_, id, is_spent)| *is_spent && !spared.contains(id))
        {
            self.run("DELETE FROM events WHERE message_id = ?", [id])?;
            self.run("DELETE FROM messages WHERE seq = ?", [seq])?;
            if *seq > 0 {
                self.unindex(*seq)?;
                removed.messages += 1;
            }
        }
        Ok(rows
            .last()
            .map_or(Stage::Keys { after: String::new() }, |&(after, ..)| Stage::Messages { after }))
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
                   AND NOT EXISTS (SELECT 1 FROM json_each(outcome) sent CROSS JOIN messages m ON m.id = sent.value)";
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
            AND NOT EXISTS (SELECT 1 FROM messages m WHERE m.session_id = s.session_id)
            AND NOT EXISTS (SELECT 1 FROM messages m WHERE m.sender_session_id = s.session_id)
            AND session_id NOT IN (SELECT successor FROM sessions WHERE successor IS NOT NULL)";
        let removed = self.run(sql, [before])?;
        self.run("DELETE FROM calls WHERE (harness, session_id) NOT IN (SELECT harness, session_id FROM sessions)", [])?;
        Ok(removed as u64)
    }
}
