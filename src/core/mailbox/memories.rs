//! The memory outbox's records. Every query but the operator's list of failures is for one owner.

use rusqlite::{Row, params};
use serde_json::{Value, json};
use std::collections::BTreeMap;

use super::rows::{Columns, Json};
use super::{Tx, View};
use crate::memory::{
    Enqueued, EventId, Evidence, Failure, Intent, Memory, MemoryState, Owner, Progress, Turn,
};
use crate::wire::Page;
use crate::{Error, Result};

const MEMORIES: &str = "SELECT seq, presence, zone, event_id, state, reason, enqueued_at, updated_at, post_attempted, object_id,
    verified_by, attempts, coalesce(failure, 'null'), coalesce(observation, 'null'), coalesce(resolution, 'null'), envelope,
    coalesce(request, 'null') FROM memories";
const IN_TROUBLE: &str = "WHERE failure IS NOT NULL AND resolution IS NULL";

fn memory(row: &Row) -> rusqlite::Result<Memory> {
    let mut columns = Columns::of(row);
    Ok(Memory {
        seq: columns.next()?,
        owner: Owner { presence: columns.next()?, zone: columns.next()? },
        event_id: columns.next()?,
        state: columns.next()?,
        reason: columns.next()?,
        enqueued_at: columns.next()?,
        updated_at: columns.next()?,
        post_attempted: columns.next()?,
        object_id: columns.next()?,
        verified_by: columns.next()?,
        attempts: columns.next()?,
        failure: columns.json()?,
        receipt_observation: columns.json()?,
        resolution: columns.json()?,
        envelope: columns.json()?,
        request: columns.json()?,
    })
}

impl View<'_> {
    pub fn memory(&self, owner: &Owner, id: &EventId) -> Result<Memory> {
        self.find_memory(owner, id)?.ok_or_else(|| {
            Error::not_found(format!(
                "{owner} has no record {id}. `courier memory inspect` lists its records."
            ))
        })
    }

    fn find_memory(&self, owner: &Owner, id: &EventId) -> Result<Option<Memory>> {
        self.one(
            &format!("{MEMORIES} WHERE presence = ? AND zone = ? AND event_id = ?"),
            params![owner.presence, owner.zone, id],
            memory,
        )
    }

    pub fn memory_at(&self, seq: i64) -> Result<Option<Memory>> {
        self.one(&format!("{MEMORIES} WHERE seq = ?"), [seq], memory)
    }

    pub fn newest_memories(&self, owner: &Owner, limit: usize) -> Result<Vec<Memory>> {
        self.all(
            &format!("{MEMORIES} WHERE presence = ? AND zone = ? ORDER BY seq DESC LIMIT ?"),
            params![owner.presence, owner.zone, limit],
            memory,
        )
    }

    pub fn memory_counts(&self, owner: &Owner) -> Result<BTreeMap<MemoryState, u64>> {
        let sql = "SELECT count(*) FROM memories WHERE state = ? AND presence = ? AND zone = ?";
        MemoryState::ALL
            .iter()
            .map(|&state| {
                Ok((state, self.number(sql, params![state, owner.presence, owner.zone])?))
            })
            .collect()
    }

    /// The oldest first, and those that failed after their POST last. Ordering by due time would starve the retries.
    pub fn undelivered(&self, owner: &Owner) -> Result<Vec<i64>> {
        let sql = "SELECT seq FROM memories WHERE state IN ('pending', 'accepted') AND presence = ? AND zone = ?
                   ORDER BY post_attempted AND failure IS NOT NULL, seq";
        self.all(sql, params![owner.presence, owner.zone], |row| row.get(0))
    }

    /// Without their texts, since this is read for every seat.
    pub fn memories_in_trouble(&self, limit: usize) -> Result<Page<Memory>> {
        let items = self.all(
            &format!("{MEMORIES} {IN_TROUBLE} ORDER BY seq DESC LIMIT ?"),
            [limit],
            memory,
        )?;
        let total = self.number(&format!("SELECT count(*) FROM memories {IN_TROUBLE}"), [])?;
        Ok(Page::new(items, total).map(|memory| Memory {
            envelope: Value::Null,
            request: None,
            ..memory
        }))
    }
}

impl Tx<'_> {
    /// The same event again is harmless, whenever it says that it was captured.
    pub fn enqueue(&self, owner: &Owner, turn: &Turn) -> Result<Enqueued> {
        turn.check()?;
        let (id, theirs) = (&turn.event_id, turn.owner()?);
        if theirs != *owner {
            return Err(Error::refused(format!(
                "the envelope is for {theirs}, and this seat is {owner}. A seat writes only its own namespace."
            )));
        }
        let ((state, reason), mut record) = (turn.decision(), turn.record());
        let sql = "INSERT INTO memories (presence, zone, event_id, state, reason, enqueued_at, updated_at, envelope)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7) ON CONFLICT DO NOTHING";
        let inserted = self.run(
            sql,
            params![owner.presence, owner.zone, id, state, reason, self.now, Json(&record)],
        )? > 0;
        let stored = self.memory(owner, id)?;
        record["captured_at"] = stored.envelope["captured_at"].clone();
        if record != stored.envelope {
            return Err(Error::refused(format!(
                "the event id {id} was already used for other content. Use a new id."
            )));
        }
        let disposition = if state == MemoryState::Refused { "refuse" } else { "shadow" }.into();
        Ok(Enqueued { event_id: id.clone(), disposition, reason, state: stored.state, inserted })
    }

    /// With no `intent`, the turn's own texts are staged.
    pub fn stage(&self, owner: &Owner, id: &EventId, intent: Option<&Intent>) -> Result<Memory> {
        let stored = self.memory(owner, id)?;
        if stored.state == MemoryState::Refused {
            return Err(Error::refused(format!(
                "{id} was refused ({}) and has no text. Only a shadow record can be staged.",
                stored.reason
            )));
        }
        if stored.envelope.is_null() {
            return Err(Error::refused(format!(
                "{id} is {}, and its text was pruned. Use a new id.",
                stored.state
            )));
        }
        let turn: Turn = serde_json::from_value(stored.envelope)?;
        let request = intent
            .map_or_else(|| Intent::of_turn(&turn).freeze(&turn), |intent| intent.freeze(&turn))?;
        if stored.request.is_some_and(|staged| staged != request) {
            return Err(Error::refused(format!(
                "{id} is already staged with other content, topics or importance. Use a new id."
            )));
        }
        let sql = "UPDATE memories SET state = 'pending', request = ?, updated_at = ? WHERE seq = ? AND state = 'shadow'";
        self.run(sql, params![Json(request), self.now, stored.seq])?;
        self.touch_outbox();
        self.memory(owner, id)
    }

    /// For a capture that nobody is waiting on: if it cannot be staged, the record says why.
    pub fn stage_or_flag(&self, owner: &Owner, id: &EventId) -> Result<()> {
        let Err(refusal) = self.stage(owner, id, None) else { return Ok(()) };
        let sql = "UPDATE memories SET failure = ? WHERE seq = ? AND state = 'shadow'";
        self.run(sql, params![Json(Failure::new(refusal.message)), self.memory(owner, id)?.seq])
            .map(drop)
    }

    pub fn advance(&self, seq: i64, progress: &Progress) -> Result<Memory> {
        let (change, value) = match progress {
            Progress::Posting => ("post_attempted = ?1 ->> '$', observation = NULL", json!(true)),
            Progress::NotPosted(failure) => {
                ("post_attempted = 0, attempts = attempts + 1, failure = ?1", json!(failure))
            }
            Progress::Accepted(id) => (
                "state = 'accepted', object_id = ?1 ->> '$', failure = NULL, observation = NULL",
                json!(id),
            ),
            Progress::Verified(by) => (
                "state = 'verified', verified_by = ?1 ->> '$', attempts = attempts + 1, failure = NULL",
                json!(by),
            ),
            Progress::Retry(failure) => ("attempts = attempts + 1, failure = ?1", json!(failure)),
            // The POST's own failure says more, so it stays.
            Progress::Parked(seen) => (
                "attempts = attempts + 1, observation = ?1 -> 0, failure = coalesce(failure, ?1 -> 1)",
                json!([
                    seen,
                    Failure::new("it may have been posted, and Musubi has no receipt for it")
                ]),
            ),
            Progress::Dead(failure) => {
                ("state = 'dead', attempts = attempts + 1, failure = ?1", json!(failure))
            }
        };
        let sql = format!(
            "UPDATE memories SET {change}, updated_at = ?2 WHERE seq = ?3 AND state IN ('pending', 'accepted')"
        );
        self.run(&sql, params![Json(value), self.now, seq])?;
        self.touch_outbox();
        Ok(self.memory_at(seq)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// Lets a parked record be posted once more. Its key is the same, so the service keeps one copy.
    pub fn allow_another_post(&self, owner: &Owner, id: &EventId) -> Result<Memory> {
        let stored = self.memory(owner, id)?;
        if !stored.is_parked() {
            return Err(Error::refused(format!(
                "{id} is {}, not parked. `courier memory drain` delivers what is waiting.",
                stored.state
            )));
        }
        self.run(
            "UPDATE memories SET post_attempted = 0, observation = NULL, updated_at = ? WHERE seq = ?",
            params![self.now, stored.seq],
        )?;
        self.memory(owner, id)
    }

    pub fn resolve(&self, owner: &Owner, id: &EventId, evidence: &Evidence) -> Result<Memory> {
        let (stored, record) = (self.memory(owner, id)?, json!(evidence));
        let request = match (&stored.resolution, &stored.request) {
            (Some(earlier), _) if *earlier == record => return Ok(stored),
            (Some(_), _) => {
                return Err(Error::refused(format!(
                    "{id} was resolved with other evidence, which stands."
                )));
            }
            (None, Some(request))
                if stored.state == MemoryState::Pending && stored.post_attempted =>
            {
                request
            }
            _ => {
                return Err(Error::refused(format!(
                    "{id} is {}. Only a pending record that was posted can be resolved.",
                    stored.state
                )));
            }
        };
        evidence.check(id, request)?;
        self.run(
            "UPDATE memories SET state = 'dead', resolution = ?, updated_at = ? WHERE seq = ?",
            params![Json(record), self.now, stored.seq],
        )?;
        self.memory(owner, id)
    }
}
