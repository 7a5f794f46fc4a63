//! Keeping the full-text index up to date.

use std::collections::{BTreeSet, HashMap};

use rusqlite::params;

use super::words::spaced;
use crate::mailbox::{Tx, View};
use crate::model::{Message, Pattern};
use crate::{MessageId, Project, Result, SessionKey};

/// Events to a commit: few enough that a hook which waits behind it is not delayed for long.
const STEP: u64 = 200;

const BEHIND: &str = "events WHERE seq > (SELECT event FROM search_progress)";
const ADDS_TEXT: &str = "kind IN ('queued', 'imported', 'completed', 'failed', 'late_result')";

impl View<'_> {
    pub fn index_lacks_any_up_to(&self, event: u64) -> Result<bool> {
        Ok(self.number(&format!("SELECT 1 FROM {BEHIND} AND seq <= ? LIMIT 1"), [event])? == 1)
    }

    /// Whether a search would miss a text.
    pub fn index_is_behind(&self) -> Result<bool> {
        Ok(self.number(&format!("SELECT 1 FROM {BEHIND} AND {ADDS_TEXT} LIMIT 1"), [])? == 1)
    }
}

impl Tx<'_> {
    /// Indexes the messages of the next few events.
    pub fn index_step(&self) -> Result<()> {
        let sql = format!(
            "SELECT seq, iif({ADDS_TEXT}, message_id, NULL) FROM {BEHIND} ORDER BY seq LIMIT {STEP}"
        );
        let events: Vec<(i64, Option<MessageId>)> = self.all(&sql, [], |row| row.try_into())?;
        let Some(&(last, _)) = events.last() else { return Ok(()) };
        let (mut marks, mut entries) = (HashMap::new(), Vec::new());
        for id in events.into_iter().filter_map(|(_, id)| id).collect::<BTreeSet<_>>() {
            let message = self.status(&id)?.message;
            let seq = self.seq_of(&id)?;
            // A session may have moved to another folder since the task was first indexed.
            let earlier =
                self.one("SELECT projects FROM search WHERE rowid = ?", [seq], |row| row.get(0))?;
            let parties = [message.sender(), message.recipient()]
                .map(|party| self.project_mark(party, &mut marks));
            let projects = earlier.map(Ok).into_iter().chain(parties);
            entries.push((seq, message, projects.collect::<Result<Vec<_>>>()?.join(" ")));
        }
        // FTS5 writes out a segment whenever a rowid is lower than the last.
        entries.sort_by_key(|(seq, ..)| *seq);
        entries
            .iter()
            .filter(|(seq, ..)| *seq > 0)
            .try_for_each(|(seq, message, projects)| self.index_message(*seq, message, projects))?;
        self.run("UPDATE search_progress SET event = ?", [last]).map(drop)
    }

    fn project_mark(
        &self,
        party: SessionKey,
        known: &mut HashMap<SessionKey, String>,
    ) -> Result<String> {
        if !known.contains_key(&party) {
            let folder = self
                .session(&party)?
                .map(|session| session.cwd)
                .filter(|folder| !folder.is_empty());
            known.insert(
                party.clone(),
                folder.map(|folder| Project::of(folder).mark()).unwrap_or_default(),
            );
        }
        Ok(known[&party].clone())
    }

    fn index_message(&self, seq: i64, message: &Message, projects: &str) -> Result<()> {
        let tag = message.tag.as_ref().map_or("", |tag| tag.as_str());
        let names = format!(
            "{} {} {tag} {} {}",
            message.id,
            message.alias,
            message.session_id,
            self.name_of(&message.sender())?
        );
        self.index(
            seq,
            [&message.body, message.result.as_deref().unwrap_or_default(), &names, projects],
        )
    }

    pub(in crate::mailbox) fn index_pattern(&self, seq: i64, pattern: &Pattern) -> Result<()> {
        if !pattern.is_current() {
            return self.unindex(-seq);
        }
        let names = format!("{} {}", pattern.id, pattern.author);
        self.index(-seq, [&pattern.description, &pattern.lesson, &names, &pattern.project.mark()])
    }

    pub(in crate::mailbox) fn unindex(&self, rowid: i64) -> Result<()> {
        self.run("DELETE FROM search WHERE rowid = ?", [rowid]).map(drop)
    }

    fn index(&self, rowid: i64, [task, result, names, projects]: [&str; 4]) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO search (rowid, task, result, names, projects) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![rowid, spaced(task), spaced(result), spaced(names), projects])
            .map(drop)
    }
}
