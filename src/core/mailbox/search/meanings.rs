//! What the search model has made of each entry. The worker asks the model; this only stores and compares.

use rusqlite::params;
use rusqlite::types::ValueRef;
use serde::Serialize;

use super::{Found, Hit, Search};
use crate::mailbox::{Tx, View};
use crate::search_model::{Meaning, SearchModel};
use crate::{Project, Result, text};

/// The model reads some 200 words. A long task must leave room for its result.
const CHARS_OF_EACH_PART: usize = 600;

/// An entry that the model has yet to read.
pub struct Unread {
    hit: Hit,
    revision: i64,
    pub text: String,
}

/// How far the model has got.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Coverage {
    pub records: u64,
    pub unread: u64,
}

impl View<'_> {
    pub fn has_meanings_from(&self, model: Option<&SearchModel>) -> Result<bool> {
        let digest = model.map(|model| &model.digest);
        self.exists("SELECT 1 FROM search_progress WHERE model IS ?", [digest])
    }

    pub fn coverage(&self, model: &SearchModel) -> Result<Coverage> {
        let records = self.count_entries()?;
        let unread = match self.has_meanings_from(Some(model))? {
            true => self.number("SELECT count(*) FROM meanings WHERE vector IS NULL", [])?,
            false => records,
        };
        Ok(Coverage { records, unread })
    }

    /// Patterns come first, and then the newest tasks.
    pub fn unread_entries(&self, most: usize) -> Result<Vec<Unread>> {
        let among = |range: &str| -> Result<Vec<(i64, i64)>> {
            let sql = format!(
                "SELECT entry, revision FROM meanings INDEXED BY meanings_unread WHERE vector IS NULL AND {range} LIMIT ?"
            );
            self.all(&sql, [most], |row| row.try_into())
        };
        let entries = [among("entry < 0 ORDER BY entry")?, among("entry > 0 ORDER BY entry DESC")?];
        let read = |(entry, revision)| {
            let text = self.found(Hit(entry))?.map(|found| found.text()).unwrap_or_default();
            Ok(Unread { hit: Hit(entry), revision, text })
        };
        entries.concat().into_iter().take(most).map(read).collect()
    }

    /// Each entry that the search covers and the model has read, with how like `meaning` it is.
    pub(super) fn likenesses(&self, search: &Search, meaning: &Meaning) -> Result<Vec<(Hit, f64)>> {
        let sql = format!(
            "SELECT entry, vector FROM meanings WHERE vector NOT NULL AND {} AND (?1 IS NULL OR instr(projects, ?1))",
            search.manner.condition("meanings")
        );
        self.all(&sql, [search.project.map(Project::mark)], |row| {
            let likeness = match row.get_ref(1)? {
                ValueRef::Blob(vector) => meaning.likeness_to(vector),
                _ => 0.0,
            };
            Ok((Hit(row.get(0)?), likeness))
        })
    }
}

impl Tx<'_> {
    /// Drops what another model has made, since two models' vectors cannot be compared.
    pub fn adopt_model(&self, model: Option<&SearchModel>) -> Result<()> {
        if self.has_meanings_from(model)? {
            return Ok(());
        }
        self.run("UPDATE meanings SET vector = NULL WHERE vector NOT NULL", [])?;
        self.run("UPDATE search_progress SET model = ?", [model.map(|model| &model.digest)])
            .map(drop)
    }

    /// Stores nothing if the entry's text or the model has changed meanwhile.
    pub fn store_meaning(
        &self,
        model: &SearchModel,
        entry: &Unread,
        meaning: &Meaning,
    ) -> Result<()> {
        let sql = "UPDATE meanings SET vector = ? WHERE entry = ? AND revision = ? AND ? = (SELECT model FROM search_progress)";
        self.run(sql, params![meaning.bytes(), entry.hit.0, entry.revision, model.digest]).map(drop)
    }
}

impl Found {
    fn text(&self) -> String {
        let parts = match self {
            Self::Message(status) => {
                [status.message.body.as_str(), status.message.result.as_deref().unwrap_or_default()]
            }
            Self::Pattern(pattern) => [pattern.description.as_str(), pattern.lesson.as_str()],
        };
        parts.map(|part| text::cut(part, CHARS_OF_EACH_PART)).join("\n")
    }
}
