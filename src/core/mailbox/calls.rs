//! Caller identity on hosts whose MCP calls carry none: the hook that runs just before a call
//! records its digest, and the call claims that record.

use std::time::Duration;

use rusqlite::params;

use super::Tx;
use crate::protocol::CallReport;
use crate::{Harness, RequestKey, Result, SessionId, SessionKey, Timestamp};

/// Kimi lets an approval prompt wait this long between the hook and the call.
const RECORD_LIFE: Duration = Duration::from_secs(24 * 3_600);
/// A host repeats a call at once when its relay dies; a call lasts a minute at most.
const REPEAT_WINDOW_SECONDS: f64 = 90.0;

/// An MCP call that looks for its hook's record.
#[derive(Clone, Debug)]
pub struct ToolCall {
    pub harness: Harness,
    pub digest: String,
    /// The process that runs the relay. Only its own sessions' records count.
    pub host: Option<u32>,
    pub relay: RequestKey,
    pub key: RequestKey,
}

/// The session that a hook vouched for, and the key that every repeat of the call shares.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub session_id: SessionId,
    pub key: RequestKey,
}

struct Record {
    seq: i64,
    evidence: Evidence,
    claim: Option<Claim>,
}

struct Claim {
    relay: RequestKey,
    key: RequestKey,
    at: Timestamp,
}

impl Tx<'_> {
    pub fn record_call(&self, session: &SessionKey, report: &CallReport) -> Result<()> {
        let (harness, session_id) = (session.harness, &session.session_id);
        match report {
            CallReport::Begins { call_id, digest } => {
                let sql = "INSERT OR REPLACE INTO calls (harness, session_id, call_id, digest, key, created_at) VALUES (?, ?, ?, ?, ?, ?)";
                self.run(
                    sql,
                    params![harness, session_id, call_id, digest, RequestKey::generate(), self.now],
                )?;
                let sql =
                    "DELETE FROM calls WHERE harness = ? AND session_id = ? AND created_at < ?";
                self.run(
                    sql,
                    params![harness, session_id, self.now.0 - RECORD_LIFE.as_secs_f64()],
                )?;
            }
            CallReport::Ended { call_id } => {
                self.run(
                    "DELETE FROM calls WHERE harness = ? AND session_id = ? AND call_id = ?",
                    params![harness, session_id, call_id],
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn forget_calls(&self, session: &SessionKey) -> Result<()> {
        self.run(
            "DELETE FROM calls WHERE harness = ? AND session_id = ?",
            params![session.harness, session.session_id],
        )
        .map(drop)
    }

    /// `None` if no hook recorded such a call, or if the hooks of several sessions did.
    pub fn claim_call(&self, call: &ToolCall) -> Result<Option<Evidence>> {
        let records = self.records_like(call)?;
        let claimed = |test: &dyn Fn(&Claim) -> bool| {
            records
                .iter()
                .filter(|record| record.claim.as_ref().is_some_and(test))
                .collect::<Vec<_>>()
        };
        let by_this_call = claimed(&|claim| claim.key == call.key);
        let unclaimed = records.iter().filter(|record| record.claim.is_none()).collect();
        let by_a_dead_relay = claimed(&|claim| {
            claim.relay != call.relay && self.now.seconds_since(claim.at) < REPEAT_WINDOW_SECONDS
        });
        let Some(candidates) =
            [by_this_call, unclaimed, by_a_dead_relay].into_iter().find(|found| !found.is_empty())
        else {
            return Ok(None);
        };
        let chosen = candidates[0];
        if candidates.iter().any(|record| record.evidence.session_id != chosen.evidence.session_id)
        {
            return Ok(None);
        }
        let sql = "UPDATE calls SET claim_relay = ?, claim_key = ?, claimed_at = ? WHERE seq = ?";
        self.run(sql, params![call.relay, call.key, self.now, chosen.seq])?;
        Ok(Some(chosen.evidence.clone()))
    }

    /// The newest first: an older twin is a call that never came, or that has had its answer.
    fn records_like(&self, call: &ToolCall) -> Result<Vec<Record>> {
        let sql = "SELECT seq, session_id, key, claim_relay, claim_key, claimed_at FROM calls INDEXED BY calls_by_digest
                   JOIN sessions USING (harness, session_id)
                   WHERE digest = ? AND harness = ? AND endpoint ->> '$.host.pid' IS ? ORDER BY seq DESC";
        self.all(sql, params![call.digest, call.harness, call.host], |row| {
            let claim = row.get::<_, Option<_>>(3)?.map(|relay| {
                Ok::<_, rusqlite::Error>(Claim { relay, key: row.get(4)?, at: row.get(5)? })
            });
            Ok(Record {
                seq: row.get(0)?,
                evidence: Evidence { session_id: row.get(1)?, key: row.get(2)? },
                claim: claim.transpose()?,
            })
        })
    }
}
