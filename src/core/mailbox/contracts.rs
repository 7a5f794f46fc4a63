//! Which [`Contract`] each session has, and what it has been taught under the compact one.
//!
//! A compact session may never call its server, so its contract is first taken from the server that
//! its host's process has started. One process can have several, and a call then settles it.

use rusqlite::params;

use super::rows::{first, session_key};
use super::{Tx, View};
use crate::briefing::Briefing;
use crate::model::{Contract, Finishing, Kind, Party, Process};
use crate::wire::Message;
use crate::{Harness, Result, SessionKey, Timestamp};

/// In `sessions`: the process that the session runs in, or 0 for a script.
const HOST: &str = "coalesce(endpoint ->> '$.host.pid', 0)";

impl View<'_> {
    pub fn contract_of(&self, party: &Party) -> Result<Contract> {
        let key = party.key();
        let sql = "SELECT contract FROM sessions WHERE harness = ? AND session_id = ?";
        Ok(self.one(sql, params![key.harness, key.session_id], first)?.unwrap_or_default())
    }

    /// Whether a call of this session under this contract would tell anything new.
    pub fn would_settle_contract(&self, key: &SessionKey, contract: Contract) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM sessions WHERE harness = ? AND session_id = ? AND (contract <> ? OR contract_shown_in IS NOT {HOST})"
        );
        self.exists(&sql, params![key.harness, key.session_id, contract])
    }
}

impl Tx<'_> {
    /// A host's process has started an MCP server with this contract.
    pub fn see_server(&self, harness: Harness, host: &Process, contract: Contract) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO servers VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![harness, host.pid, host.started, contract, self.now])?;
        let sql = format!(
            "SELECT harness, session_id FROM sessions INDEXED BY sessions_online WHERE online AND harness = ? AND {HOST} = ?"
        );
        let sessions = self.all(&sql, params![harness, host.pid], session_key)?;
        sessions.iter().try_for_each(|key| self.guess_contract(key, host))
    }

    /// The session has called a server with this contract.
    pub fn settle_contract(&self, key: &SessionKey, contract: Contract) -> Result<()> {
        let sql = format!(
            "UPDATE sessions SET contract_shown_in = {HOST} WHERE harness = ? AND session_id = ?"
        );
        self.run(&sql, params![key.harness, key.session_id])?;
        self.set_contract(key, contract)
    }

    /// Gives the session the contract of its host's server, unless a call has settled it in that process.
    pub(super) fn guess_contract(&self, key: &SessionKey, host: &Process) -> Result<()> {
        let sql = "SELECT servers.contract FROM servers CROSS JOIN sessions USING (harness)
                   WHERE harness = ?1 AND pid = ?2 AND started = ?3 AND session_id = ?4 AND contract_shown_in IS NOT ?2";
        let guess =
            self.one(sql, params![key.harness, host.pid, host.started, key.session_id], first)?;
        guess.map_or(Ok(()), |contract| self.set_contract(key, contract))
    }

    pub(super) fn forget_servers(&self, before: Timestamp) -> Result<()> {
        let sql = format!(
            "DELETE FROM servers WHERE seen_at < ? AND pid NOT IN (SELECT {HOST} FROM sessions WHERE online)"
        );
        self.run(&sql, [before]).map(drop)
    }

    /// The tasks that have yet to be delivered will be so under the new contract.
    pub(super) fn set_contract(&self, key: &SessionKey, contract: Contract) -> Result<()> {
        let sql = "UPDATE sessions SET contract = ?1 WHERE harness = ?2 AND session_id = ?3 AND contract <> ?1";
        if self.run(sql, params![contract, key.harness, key.session_id])? == 0 {
            return Ok(());
        }
        let party = Party::from(key);
        self.touch(&party);
        let sql = "UPDATE assignments INDEXED BY assignments_live_by_party
                   SET ack_asked = ? OR (SELECT wants_ack FROM tasks WHERE seq = task)
                   WHERE party = ? AND live AND receipt = 'queued'";
        self.run(sql, params![contract == Contract::Full, party]).map(drop)
    }

    /// How to word the mail that a compact session is about to be given. A way to finish is explained
    /// once, and again when the session may have forgotten it.
    pub fn brief(&self, party: &Party, given: &[Message]) -> Result<Briefing> {
        let tasks: Vec<_> = given.iter().filter(|message| message.kind == Kind::Task).collect();
        // A review is ended in a way of its own, which is explained each time.
        let teaches = tasks.iter().any(|task| task.gating.review_of.is_none());
        let finishing = match tasks.as_slice() {
            [task] if self.line_fault(party, &task.id)?.is_none() => Finishing::ByLine,
            _ => Finishing::ByTool,
        };
        let key = party.key();
        let sql = "UPDATE sessions SET taught = ?1 WHERE harness = ?2 AND session_id = ?3 AND taught IS NOT ?1";
        let is_new = teaches && self.run(sql, params![finishing, key.harness, key.session_id])? > 0;
        let is_again = tasks.iter().any(|task| task.offered_before);
        Ok(Briefing { finishing, is_repeat: !is_new && !is_again })
    }

    pub(super) fn forget_teaching(&self, key: &SessionKey) -> Result<()> {
        let sql = "UPDATE sessions SET taught = NULL WHERE harness = ? AND session_id = ?";
        self.run(sql, params![key.harness, key.session_id]).map(drop)
    }
}
