//! Sessions and aliases as the operator looks through them.

use rusqlite::params;

use super::View;
use super::browse::containing;
use super::rows::{first, session_key};
use crate::model::{Binding, Party, StateName};
use crate::wire::{Page, Status};
use crate::{Alias, Result, SessionKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionFilter {
    All,
    Online,
    Gone,
    Unbound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionSort {
    Alias,
    LastSeen,
    Harness,
}

impl View<'_> {
    /// Keys alone, so that only the sessions on screen need be read whole.
    pub fn session_keys(
        &self,
        filter: SessionFilter,
        sort: SessionSort,
        search: &str,
    ) -> Result<Vec<SessionKey>> {
        let condition = match filter {
            SessionFilter::All => "1",
            SessionFilter::Online => "online",
            SessionFilter::Gone => "NOT online",
            SessionFilter::Unbound => "aliases IS NULL",
        };
        let order = match sort {
            SessionSort::Alias => "aliases IS NULL, aliases, NOT online",
            SessionSort::LastSeen => "seen_at DESC",
            SessionSort::Harness => "harness, aliases IS NULL, aliases",
        };
        let here = self.if_session_is_here();
        let sql = format!(
            r"SELECT harness, session_id, (SELECT group_concat(alias, ' ' ORDER BY alias) FROM bindings b
                  WHERE active AND b.harness = s.harness AND b.session_id = s.session_id) AS aliases
              FROM sessions s
              WHERE {condition} AND {here} AND concat_ws(' ', harness || '/' || session_id, aliases, title, cwd) LIKE ? ESCAPE '\'
              ORDER BY {order}, harness, session_id"
        );
        self.all(&sql, [containing(search)], session_key)
    }

    /// The folder of every session, open or not.
    pub fn folders(&self) -> Result<Vec<String>> {
        self.all("SELECT DISTINCT cwd FROM sessions WHERE cwd <> ''", [], first)
    }

    /// The folders of the agents that are open, and of all sessions that have an open task.
    pub fn folders_in_use(&self) -> Result<Vec<String>> {
        let sql = "SELECT harness, session_id FROM sessions WHERE online OR EXISTS (
                       SELECT 1 FROM assignments INDEXED BY assignments_live_by_party WHERE live AND party = harness || '/' || session_id)";
        let mut folders = Vec::new();
        for key in self.all(sql, [], session_key)? {
            let Some(session) = self.session(&key)? else { continue };
            let is_open = session.party().is_agent() && session.state.name() != StateName::Gone;
            if is_open || self.load_of(&session.party())? > 0 {
                folders.extend(session.worktree.into_iter().chain([session.cwd]));
            }
        }
        Ok(folders)
    }

    pub fn gone_count(&self) -> Result<u64> {
        self.number(
            &format!(
                "SELECT count(*) FROM sessions WHERE NOT online AND {}",
                self.if_session_is_here()
            ),
            [],
        )
    }

    /// The oldest open task that the party has been given.
    pub fn task_in_hand(&self, party: &Party) -> Result<Option<Status>> {
        let sql = "SELECT task FROM assignments INDEXED BY assignments_in_hand
                   WHERE party = ? AND live AND receipt <> 'queued' AND claimed_at IS NULL ORDER BY task LIMIT 1";
        Ok(self.task_statuses(self.all(sql, [party], first)?)?.pop())
    }

    /// The oldest of the party's tasks that it has reported on, and that is at a gate.
    pub fn task_at_gate(&self, party: &Party) -> Result<Option<Status>> {
        let sql = "SELECT task FROM assignments INDEXED BY assignments_in_hand
                   WHERE party = ? AND live AND receipt <> 'queued' AND claimed_at IS NOT NULL ORDER BY task LIMIT 1";
        Ok(self.task_statuses(self.all(sql, [party], first)?)?.pop())
    }

    /// How many open tasks are for the party, whether or not it has been given them.
    pub fn load_of(&self, party: &Party) -> Result<u64> {
        let sql = "SELECT count(*) FROM assignments INDEXED BY assignments_live_by_party CROSS JOIN tasks ON seq = task
                   WHERE party = ? AND live AND kind = 'task'";
        self.number(sql, [party])
    }

    /// The revision that the alias gets when it next moves. An unbound alias may have had some.
    pub fn next_revision(&self, alias: &Alias) -> Result<u64> {
        Ok(self.number("SELECT revision FROM bindings WHERE alias = ?", [alias])? + 1)
    }

    /// The unfinished messages that the alias brought to its present session, oldest first.
    pub fn open_through(&self, binding: &Binding, limit: usize) -> Result<Page<Status>> {
        let rows = "assignments INDEXED BY assignments_live_by_party CROSS JOIN tasks ON seq = task
                    WHERE live AND party = ?1 AND target = ?2";
        let party = binding.party();
        let oldest = format!("SELECT task FROM {rows} ORDER BY task LIMIT ?3");
        let items = self.all(&oldest, params![party, binding.alias, limit], first)?;
        let total =
            self.number(&format!("SELECT count(*) FROM {rows}"), params![party, binding.alias])?;
        Ok(Page::new(self.task_statuses(items)?, total))
    }
}
