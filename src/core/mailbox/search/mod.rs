//! Tasks, results and patterns, ranked by BM25.

mod index;
mod words;

use rusqlite::params;
use serde::Serialize;

use super::{Place, View};
use crate::model::{MessageState, Pattern, TaskSeq};
use crate::wire::Status;
use crate::{Project, Result, Timestamp, text};

/// A term in more entries than this says little, and ranking by it would take seconds.
const COMMON: u64 = 10_000;
const PREVIEW_CHARS: usize = 160;

#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    pub text: &'a str,
    /// `None` searches them all.
    pub project: Option<&'a Project>,
    pub manner: Manner,
    pub limit: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// Any of the words, in the text.
    Everything,
    PatternsOnly,
    /// For text that is being typed: all of the words, the last of them perhaps unfinished, also in ids and names.
    /// Patterns are included if every state is.
    Narrowing(&'static [MessageState]),
}

/// An entry of the index: a task's seq, or the negative of a pattern's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit(i64);

impl Hit {
    /// Where its message stands in a listing that is not searched.
    pub fn place(self) -> Option<Place> {
        (self.0 > 0).then(|| Place::of(TaskSeq(self.0)))
    }
}

#[derive(Clone, Debug)]
pub enum Found {
    Message(Box<Status>),
    Pattern(Box<Pattern>),
}

/// A hit in brief.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub id: String,
    pub kind: &'static str,
    /// A message's state, or a pattern's outcome and standing.
    pub state: String,
    /// The alias that had the task, or the pattern's author.
    pub by: String,
    pub created_at: Timestamp,
    pub task: String,
    /// Or the lesson.
    pub result: Option<String>,
}

impl View<'_> {
    /// The best first.
    pub fn hits(&self, search: &Search) -> Result<Vec<Hit>> {
        let Some(expression) = self.expression(search)? else { return Ok(Vec::new()) };
        let among = match search.manner {
            Manner::PatternsOnly => "rowid < 0".into(),
            Manner::Narrowing(states) if states != MessageState::ALL => {
                let states: Vec<_> = states.iter().map(|state| format!("'{state}'")).collect();
                format!(
                    "(SELECT coalesce(ending, receipt) FROM tasks CROSS JOIN assignments ON (assignments.task, number) = (seq, assignment)
                      WHERE seq = search.rowid) IN ({})",
                    states.join(", ")
                )
            }
            _ => "1".into(),
        };
        let sql = format!(
            "SELECT rowid FROM search WHERE search MATCH ?1 AND {among} AND (?2 IS NULL OR instr(projects, ?2))
             ORDER BY bm25(search, 1, 1, 0.5), abs(rowid) DESC LIMIT ?3"
        );
        self.all(
            &sql,
            params![expression, search.project.map(Project::mark), search.limit],
            |row| row.get(0).map(Hit),
        )
    }

    pub fn found(&self, Hit(rowid): Hit) -> Result<Option<Found>> {
        Ok(match rowid {
            ..0 => self.pattern_at(-rowid)?.map(|pattern| Found::Pattern(pattern.into())),
            _ => self
                .status_at(Place::of(TaskSeq(rowid)))?
                .map(|status| Found::Message(status.into())),
        })
    }

    pub fn search(&self, search: &Search) -> Result<Vec<Found>> {
        self.hits(search)?.into_iter().filter_map(|hit| self.found(hit).transpose()).collect()
    }

    fn expression(&self, search: &Search) -> Result<Option<String>> {
        let phrases: Vec<_> =
            words::terms(search.text).iter().map(|term| words::phrase(term)).collect();
        if phrases.is_empty() {
            return Ok(None);
        }
        if let Manner::Narrowing(_) = search.manner {
            return Ok(Some(phrases.join(" AND ") + "*"));
        }
        let mut telling = Vec::new();
        for phrase in &phrases {
            let sql = format!(
                "SELECT count(*) FROM (SELECT 1 FROM search WHERE search MATCH ? LIMIT {COMMON})"
            );
            let is_telling = search.manner == Manner::PatternsOnly
                || (1..COMMON)
                    .contains(&self.number(&sql, [format!("{{task result}} : {phrase}")])?);
            telling.extend(is_telling.then_some(phrase.as_str()));
        }
        let any = if telling.is_empty() { phrases.join(" OR ") } else { telling.join(" OR ") };
        Ok(Some(format!("{{task result}} : ({any})")))
    }
}

impl Found {
    /// Shows the parts that the query matched.
    pub fn in_brief(&self, query: &str) -> Finding {
        let terms = words::terms(query);
        let part = |whole: &str| {
            words::excerpt(whole, &terms)
                .unwrap_or_else(|| text::cut(whole, PREVIEW_CHARS).to_owned())
        };
        match self {
            Self::Message(status) => {
                let message = &status.message;
                Finding {
                    id: message.id.to_string(),
                    kind: message.kind.as_str(),
                    state: message.state.to_string(),
                    by: message.alias.to_string(),
                    created_at: message.created_at,
                    task: part(&message.body),
                    result: message.result.as_deref().map(part),
                }
            }
            Self::Pattern(pattern) => Finding {
                id: pattern.id.to_string(),
                kind: "pattern",
                state: format!("{}, {}", pattern.outcome, pattern.standing),
                by: pattern.author.clone(),
                created_at: pattern.created_at,
                task: part(&pattern.description),
                result: Some(pattern.lesson.clone()),
            },
        }
    }
}
