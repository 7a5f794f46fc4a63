//! `--here`: a reader whose lists and counts cover only one folder's project.
//!
//! A session is here if it works in that folder, below it, or anywhere in its repository. A task is here if its sender, its
//! receiver or its plan is, or a member of the pool that it waits for. Finding a message by its id is not narrowed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

use super::View;
use super::rows::{first, session_key};
use crate::model::{Item, Party};
use crate::{Alias, Project, Result, locked};

/// The SQL function `is_here` tells whether a party, a pool or `plan/NAME` is among `names`.
#[derive(Clone)]
pub(super) struct Here {
    folder: PathBuf,
    names: Arc<Mutex<HashSet<String>>>,
    /// What is known of each folder, since finding its project reads the disk.
    folders: HashMap<String, bool>,
}

impl Here {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), names: Arc::default(), folders: HashMap::new() }
    }

    pub fn teach(&self, connection: &Connection) -> Result<()> {
        let names = self.names.clone();
        Ok(connection.create_scalar_function(
            "is_here",
            1,
            FunctionFlags::SQLITE_UTF8,
            move |call| {
                Ok(call.get_raw(0).as_str().is_ok_and(|name| locked(&names).contains(name)))
            },
        )?)
    }

    /// `view` is the whole mailbox.
    pub fn refresh(&mut self, view: &View) -> Result<()> {
        let mut names = HashSet::new();
        let sessions = view.all("SELECT harness, session_id, cwd FROM sessions", [], |row| {
            Ok((session_key(row)?, row.get(2)?))
        })?;
        for (key, folder) in sessions {
            if self.holds(folder) {
                names.insert(Party::from(key).stored());
            }
        }
        let sql = "SELECT coalesce(pool, alias), harness || '/' || session_id FROM bindings LEFT JOIN pool_members USING (alias) WHERE active OR pool IS NOT NULL
                   UNION SELECT alias, harness || '/' || session_id FROM bindings WHERE active";
        for (target, party) in view.all(sql, [], |row| <(Alias, String)>::try_from(row))? {
            if names.contains(&party) {
                names.insert(target.to_string());
            }
        }
        for plan in view.plans()? {
            if self.holds(plan.settings.folder.to_string_lossy().into_owned()) {
                names.insert(format!("plan/{}", plan.name));
            }
        }
        *locked(&self.names) = names;
        Ok(())
    }

    fn holds(&mut self, folder: String) -> bool {
        let Self { folder: here, folders, .. } = self;
        *folders
            .entry(folder)
            .or_insert_with_key(|folder| Project::is_here(Path::new(folder), here))
    }
}

/// Each of these gives an SQL condition, which is always true in a reader that is not narrowed.
impl View<'_> {
    /// For a row of `sessions` or of `bindings`.
    pub(super) fn if_session_is_here(&self) -> &'static str {
        if self.is_narrowed { "is_here(harness || '/' || session_id)" } else { "1" }
    }

    pub(super) fn if_plan_is_here(&self) -> &'static str {
        if self.is_narrowed { "is_here('plan/' || name)" } else { "1" }
    }

    /// `seq` is an expression for the task's.
    pub(super) fn if_task_is_here(&self, seq: &str) -> String {
        if !self.is_narrowed {
            return "1".into();
        }
        format!(
            "EXISTS (SELECT 1 FROM (SELECT seq AS own, assignment AS latest, sender AS asker, target AS pool, iif(step IS NULL, NULL, tag) AS plan FROM tasks)
                 CROSS JOIN (SELECT task AS its_task, number AS its_number, party AS holder FROM assignments) ON (its_task, its_number) = (own, latest)
                 WHERE own = {seq} AND (is_here(iif(holder = 'nobody', pool, holder)) OR is_here(asker) OR is_here('plan/' || plan)))"
        )
    }

    /// For the row `d` of `deliveries`.
    pub(super) fn if_delivery_is_here(&self) -> String {
        match self.is_narrowed {
            true => format!("(is_here(d.recipient) OR {})", self.if_task_is_here("d.task")),
            false => "1".into(),
        }
    }

    /// One that concerns neither a session nor a task is kept.
    pub(super) fn items_here(&self, items: Vec<Item>) -> Result<Vec<Item>> {
        if !self.is_narrowed {
            return Ok(items);
        }
        let sql = format!(
            "SELECT is_here(?1) OR {}",
            self.if_task_is_here("(SELECT seq FROM tasks WHERE id = ?2)")
        );
        let mut kept = Vec::new();
        for item in items {
            let is_general = item.party.is_none() && item.message_id.is_none();
            if is_general
                || self.one(&sql, rusqlite::params![item.party, item.message_id], first)?
                    == Some(true)
            {
                kept.push(item);
            }
        }
        Ok(kept)
    }
}
