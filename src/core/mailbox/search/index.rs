//! Keeping the full-text index up to date.

use std::collections::{BTreeMap, HashMap};

use rusqlite::params;

use super::words::indexed;
use crate::mailbox::{Tx, View};
use crate::model::{Party, Pattern, TaskRecord};
use crate::{MessageId, Project, Result};

/// Events to a commit: few enough that a hook which waits behind it is not delayed for long.
const STEP: u64 = 200;

const BEHIND: &str = "events WHERE seq > (SELECT event FROM search_progress)";
const ADDS_TEXT: &str = "kind IN ('queued', 'imported', 'completed', 'failed', 'late_result')";

impl View<'_> {
    pub fn index_lacks_any_up_to(&self, event: u64) -> Result<bool> {
        self.exists(&format!("SELECT 1 FROM {BEHIND} AND seq <= ?"), [event])
    }

    /// Whether a search would miss a text.
    pub fn index_is_behind(&self) -> Result<bool> {
        self.exists(&format!("SELECT 1 FROM {BEHIND} AND {ADDS_TEXT}"), [])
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
        let indexed_before: Option<i64> =
            self.one("SELECT indexed_before FROM search_progress", [], |row| row.get(0))?;
        let latest: BTreeMap<MessageId, i64> =
            events.into_iter().filter_map(|(event, id)| Some((id?, event))).collect();
        let mut marks = HashMap::new();
        let mut entries = Vec::new();
        for (id, event) in latest {
            let Some(record) = self.find_task(&id)? else { continue };
            // A session may have moved to another folder since the task was first indexed.
            let sql = "SELECT projects FROM search WHERE rowid = ?";
            let mut projects: Vec<String> = self.all(sql, [record.task.seq], |row| row.get(0))?;
            if projects.is_empty() || Some(event) > indexed_before {
                for party in [&record.task.brief.sender.party, &record.assignment.pin.party] {
                    projects.push(self.project_mark(party, &mut marks)?);
                }
            }
            entries.push((projects.join(" "), record));
        }
        // FTS5 writes out a segment whenever a rowid is lower than the last.
        entries.sort_by_key(|(_, record)| record.task.seq);
        entries.iter().try_for_each(|(projects, record)| self.index_task(record, projects))?;
        self.run("UPDATE search_progress SET event = ?", [last]).map(drop)
    }

    fn project_mark(&self, party: &Party, known: &mut HashMap<Party, String>) -> Result<String> {
        if !known.contains_key(party) {
            let session = self.session(&party.key())?;
            let folder = session.map(|session| session.cwd).filter(|folder| !folder.is_empty());
            let mark = folder.map(|folder| Project::of(folder).mark());
            known.insert(party.clone(), mark.unwrap_or_default());
        }
        Ok(known[party].clone())
    }

    fn index_task(&self, record: &TaskRecord, projects: &str) -> Result<()> {
        let TaskRecord { task, assignment, .. } = record;
        let tag = task.brief.tag.as_ref().map_or("", |tag| tag.as_str());
        let receiver = assignment.pin.party.key().session_id;
        let sender = self.name_of(&task.brief.sender.party)?;
        let names = format!("{} {} {tag} {receiver} {sender}", task.id, task.target);
        let result = assignment.report.as_ref().map_or("", |report| &report.text);
        self.index(task.seq.0, [&task.brief.body, result, &names, projects])
    }

    pub(in crate::mailbox) fn index_pattern(&self, seq: i64, pattern: &Pattern) -> Result<()> {
        if !pattern.is_current() {
            return self.unindex(-seq);
        }
        let names = format!("{} {}", pattern.id, pattern.author);
        self.index(-seq, [&pattern.description, &pattern.lesson, &names, &pattern.project.mark()])
    }

    pub(in crate::mailbox) fn unindex(&self, rowid: i64) -> Result<()> {
        self.run("DELETE FROM meanings WHERE entry = ?", [rowid])?;
        self.run("DELETE FROM search WHERE rowid = ?", [rowid]).map(drop)
    }

    fn index(&self, rowid: i64, [task, result, names, projects]: [&str; 4]) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO search (rowid, task, result, names, projects) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![rowid, indexed(task), indexed(result), indexed(names), projects])?;
        let sql = "INSERT INTO meanings (entry, projects) VALUES (?1, ?2)
                   ON CONFLICT DO UPDATE SET projects = ?2, revision = revision + 1, vector = NULL";
        self.run(sql, params![rowid, projects]).map(drop)
    }
}
