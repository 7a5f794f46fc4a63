//! Tasks, results and patterns, found by their words, and with a search model by their meaning.

mod index;
mod meanings;
mod ranking;
mod words;

use serde::Serialize;

pub use self::meanings::{Coverage, Unread};
pub(super) use self::words::indexed;
use super::{Place, View};
use crate::model::{MessageState, Pattern, TaskSeq};
use crate::search_model::Meaning;
use crate::wire::Status;
use crate::{Project, Result, Timestamp, text};

const PREVIEW_CHARS: usize = 160;

#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    pub text: &'a str,
    /// What the search model makes of the text, if there is a model.
    pub meaning: Option<&'a Meaning>,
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

impl Manner {
    /// The SQL that picks the entries that it covers, from a table whose rowids are entries.
    fn condition(self, table: &str) -> String {
        match self {
            Self::PatternsOnly => "rowid < 0".into(),
            Self::Narrowing(states) if states != MessageState::ALL => {
                let states: Vec<_> = states.iter().map(|state| format!("'{state}'")).collect();
                format!(
                    "(SELECT coalesce(ending, receipt) FROM tasks CROSS JOIN assignments ON (assignments.task, number) = (seq, assignment)
                      WHERE seq = {table}.rowid) IN ({})",
                    states.join(", ")
                )
            }
            _ => "1".into(),
        }
    }
}

/// An entry of the index: a task's seq, or the negative of a pattern's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
}

impl Found {
    /// Shows the parts that the query matched.
    pub fn in_brief(&self, query: &str) -> Finding {
        let terms = words::telling_terms(query);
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
