//! Lists that are walked from a row, not counted from their start: a step costs the same at any
//! depth, and the row can be found again after the list has moved.

use rusqlite::params;

use super::rows::MESSAGES;
use super::{Scope, View};
use crate::Result;
use crate::model::{MessageState, Standing, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Messages(&'static [MessageState]),
    Jobs(&'static [Standing]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Newest,
    Oldest,
    /// In the order of the source's states. Within each, messages are newest first and jobs are in
    /// dispatch order.
    ByState,
}

#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    pub source: Source,
    pub sort: Sort,
    /// Unless it is empty, a walk may have to read every message.
    pub search: &'a str,
}

/// A position in a listing. It stays valid after its row has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    group: usize,
    seq: i64,
}

impl Place {
    pub(super) fn of(seq: i64) -> Self {
        Self { group: 0, seq }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
}

/// Rows that one index holds in the order of their `seq`. A group merges one or more.
#[derive(Clone, Copy)]
enum Run {
    Messages(MessageState),
    Jobs { standing: Standing, priority: bool },
}

const MATCHES: &str = r"
    m.id LIKE ?4 ESCAPE '\' OR m.alias LIKE ?4 ESCAPE '\' OR m.tag LIKE ?4 ESCAPE '\'
    OR m.session_id LIKE ?4 ESCAPE '\' OR m.sender_session_id LIKE ?4 ESCAPE '\'
    OR m.sender_session_id IN (SELECT session_id FROM bindings WHERE active AND alias LIKE ?4 ESCAPE '\')
    OR m.body LIKE ?4 ESCAPE '\' OR m.result LIKE ?4 ESCAPE '\'";

/// A LIKE pattern, with `\` as its escape, for any text that holds `search`.
pub(super) fn containing(search: &str) -> String {
    format!("%{}%", search.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}

impl Listing<'_> {
    fn groups(&self) -> Vec<Vec<Run>> {
        let runs: Vec<Run> = match self.source {
            Source::Messages(states) => states.iter().copied().map(Run::Messages).collect(),
            Source::Jobs(standings) => standings
                .iter()
                .flat_map(|&standing| {
                    [true, false].map(|priority| Run::Jobs { standing, priority })
                })
                .collect(),
        };
        match self.sort {
            Sort::ByState => runs.into_iter().map(|run| vec![run]).collect(),
            Sort::Newest | Sort::Oldest => vec![runs],
        }
    }

    fn seq_rises(&self, direction: Direction) -> bool {
        let oldest_first = matches!(
            (self.sort, self.source),
            (Sort::Oldest, _) | (Sort::ByState, Source::Jobs(_))
        );
        oldest_first == (direction == Direction::Down)
    }
}

/// A bounded scan of `seq`, from `first` to `last` in either direction.
#[derive(Clone, Copy)]
struct Span {
    first: i64,
    last: i64,
    limit: usize,
}

impl View<'_> {
    /// The places beyond `from`, nearest first. A walk down includes `from`, and a walk up does not.
    /// Without `from`, it starts at the listing's far end.
    pub fn walk(
        &self,
        listing: &Listing,
        from: Option<Place>,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<Place>> {
        let mut groups: Vec<_> = listing.groups().into_iter().enumerate().collect();
        if direction == Direction::Up {
            groups.reverse();
        }
        // Notices are not listed as messages, but their wakes are jobs like any other.
        let least = if matches!(listing.source, Source::Jobs(_)) { i64::MIN } else { 0 };
        let (start, last, step) =
            if listing.seq_rises(direction) { (least, i64::MAX, 1) } else { (i64::MAX, least, -1) };
        let mut places = Vec::new();
        let is_behind = |group: usize| from.is_some_and(|from| from.group != group);
        for (group, runs) in groups.into_iter().skip_while(|(group, _)| is_behind(*group)) {
            let first = match from.filter(|from| from.group == group) {
                Some(from) if direction == Direction::Up => from.seq + step,
                Some(from) => from.seq,
                None => start,
            };
            let span = Span { first, last, limit: limit - places.len() };
            let seqs = self.scan_group(listing, &runs, span)?;
            places.extend(seqs.into_iter().map(|seq| Place { group, seq }));
        }
        Ok(places)
    }

    /// Where the row that was at `place` is now, or `place` itself if the row has left the listing.
    pub fn follow(&self, listing: &Listing, place: Place) -> Result<Place> {
        let span = Span { first: place.seq, last: place.seq, limit: 1 };
        let groups = listing.groups();
        for (group, runs) in groups.iter().enumerate() {
            if !self.scan_group(listing, runs, span)?.is_empty() {
                return Ok(Place { group, ..place });
            }
        }
        Ok(Place { group: place.group.min(groups.len().saturating_sub(1)), ..place })
    }

    pub fn status_at(&self, place: Place) -> Result<Option<Status>> {
        Ok(self.statuses(&format!("{MESSAGES} WHERE m.seq = ?"), [place.seq])?.pop())
    }

    /// From the stored counts.
    pub fn size_of(&self, source: Source) -> Result<u64> {
        match source {
            Source::Messages(states) => Ok(self.message_counts(Scope::All)?.of(states)),
            Source::Jobs(standings) => Ok(self.job_counts()?.of(standings)),
        }
    }

    fn scan_group(&self, listing: &Listing, runs: &[Run], span: Span) -> Result<Vec<i64>> {
        let mut seqs = Vec::new();
        for &run in runs {
            seqs.extend(self.scan(run, listing.search, span)?);
        }
        seqs.sort_by_key(|seq| seq.abs_diff(span.first));
        seqs.truncate(span.limit);
        Ok(seqs)
    }

    fn scan(&self, run: Run, search: &str, Span { first, last, limit }: Span) -> Result<Vec<i64>> {
        let (rows, name) = match run {
            Run::Messages(state) => {
                ("messages m INDEXED BY messages_by_state WHERE state = ?1".into(), state.as_str())
            }
            Run::Jobs { standing, priority } => {
                let join = if search.is_empty() { "" } else { "CROSS JOIN messages m USING (seq)" };
                let priority = u8::from(priority);
                let rows = format!(
                    "jobs INDEXED BY jobs_in_order {join} WHERE standing = ?1 AND priority = {priority}"
                );
                (rows, standing.as_str())
            }
        };
        let matches = match run {
            _ if search.is_empty() => "1".into(),
            Run::Messages(_) => MATCHES.into(),
            Run::Jobs { .. } => {
                format!(r"{MATCHES} OR reason LIKE ?4 ESCAPE '\' OR last_error LIKE ?4 ESCAPE '\'")
            }
        };
        let order = if first <= last { "ASC" } else { "DESC" };
        let sql = format!(
            "SELECT seq FROM {rows} AND seq BETWEEN ?2 AND ?3 AND ({matches}) ORDER BY seq {order} LIMIT ?5"
        );
        let values = params![name, first.min(last), first.max(last), containing(search), limit];
        self.all(&sql, values, |row| row.get(0))
    }
}
