//! Reading a TOML table's values so that every mistake is found in one pass, each with its line.

use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Comment;
use crate::{Error, text};

/// Looking for a similar name takes time, so a file that is full of mistakes gets no such hints.
const MISTAKES_WITH_HINTS: usize = 50;

pub(super) type Value<'a> = &'a Spanned<DeValue<'a>>;

/// A file, and the mistakes that have been found in it.
pub(super) struct Source {
    line_starts: Vec<usize>,
    mistakes: RefCell<Vec<Comment>>,
}

impl Source {
    pub fn of(text: &str) -> Self {
        let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        Self { line_starts, mistakes: RefCell::default() }
    }

    pub fn line(&self, span: Range<usize>) -> usize {
        self.line_starts.partition_point(|start| *start <= span.start) + 1
    }

    pub fn object(&self, line: usize, text: impl Into<String>) {
        self.mistakes.borrow_mut().push(Comment::at(line, text));
    }

    pub fn suggestion<'a>(&self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
        match self.mistakes.borrow().len() < MISTAKES_WITH_HINTS {
            true => text::suggestion(text::cut(typed, 80), known),
            false => String::new(),
        }
    }

    pub fn into_mistakes(self) -> Vec<Comment> {
        self.mistakes.into_inner()
    }
}

/// Each method gives `None` for a key that is absent, and also for a wrong value, which it notes.
pub(super) struct Table<'a> {
    source: &'a Source,
    values: &'a DeTable<'a>,
    /// As in "a task".
    what: &'static str,
    pub line: usize,
}

impl<'a> Table<'a> {
    /// Notes each key that is not among the `known`.
    pub fn new(
        source: &'a Source,
        values: &'a DeTable<'a>,
        line: usize,
        what: &'static str,
        known: &[&str],
    ) -> Self {
        for key in values.keys().filter(|key| !known.contains(&key.get_ref().as_ref())) {
            let hint = Some(source.suggestion(key.get_ref(), known.iter().copied()))
                .filter(|it| !it.is_empty());
            let hint = hint.unwrap_or_else(|| format!(" It takes {}.", known.join(", ")));
            source.object(
                source.line(key.span()),
                format!("`{}` is no key of {what}.{hint}", text::brief(key.get_ref(), 60)),
            );
        }
        Self { source, values, what, line }
    }

    pub fn of(
        source: &'a Source,
        value: Value<'a>,
        what: &'static str,
        known: &[&str],
    ) -> Option<Self> {
        let (line, values) = (source.line(value.span()), value.get_ref().as_table());
        if values.is_none() {
            source.object(
                line,
                format!("{what} must be a table, with the keys {}.", known.join(", ")),
            );
        }
        Some(Self::new(source, values?, line, what, known))
    }

    pub fn get(&self, key: &str) -> Option<Value<'a>> {
        self.values.get(key)
    }

    /// That of the key, or of the table if it lacks the key.
    pub fn line_of(&self, key: &str) -> usize {
        self.get(key).map_or(self.line, |value| self.source.line(value.span()))
    }

    pub fn require(&self, keys: &[&str]) {
        for key in keys.iter().filter(|key| self.get(key).is_none()) {
            self.source.object(self.line, format!("{} needs `{key}`.", self.what));
        }
    }

    /// `expected` follows "must be".
    pub fn read<T>(
        &self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&'a DeValue<'a>) -> Option<T>,
    ) -> Option<T> {
        let converted = convert(self.get(key)?.get_ref());
        if converted.is_none() {
            self.source.object(self.line_of(key), format!("`{key}` must be {expected}."));
        }
        converted
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.read(key, "text in quotes", DeValue::as_str)
    }

    pub fn texts(&self, key: &str) -> Option<Vec<&'a str>> {
        self.read(key, r#"a list of texts, as in ["a", "b"]"#, |value| {
            value.as_array()?.iter().map(|item| item.get_ref().as_str()).collect()
        })
    }

    pub fn number(&self, key: &str, range: RangeInclusive<u64>) -> Option<u64> {
        self.read(
            key,
            &format!("a whole number from {} to {}", range.start(), range.end()),
            |value| {
                let written = value.as_integer()?;
                u64::from_str_radix(written.as_str(), written.radix())
                    .ok()
                    .filter(|number| range.contains(number))
            },
        )
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self, key: &str) -> Option<T> {
        self.checked(key, self.text(key)?.parse())
    }

    pub fn checked<T>(&self, key: &str, outcome: crate::Result<T>) -> Option<T> {
        let object = |cause: &Error| {
            self.source.object(
                self.line_of(key),
                format!("`{key}`: {}.", cause.message.trim_end_matches('.')),
            )
        };
        outcome.inspect_err(object).ok()
    }
}
