//! Lists that are walked from a row, not counted from their start: a step costs the same at any
//! depth, and the row can be found again after the list has moved.

use rusqlite::params;

use super::rows::first;
use super::{Scope, View};
use crate::Result;
use crate::model::{DeliverySeq, MessageState, Standing, TaskSeq};
use crate::wire::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Messages(&'static [MessageState]),
    Deliveries(&'static [Standing]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Newest,
    Oldest,
    /// In the order of the source's states. Within each, messages are newest first and deliveries
    /// are in dispatch order.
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
    table: Table,
    group: usize,
    seq: i64,
}

/// Whose `seq` a place has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Table {
    Tasks,
    Deliveries,
}

impl Place {
    pub(super) fn of(task: TaskSeq) -> Self {
        Self { table: Table::Tasks, group: 0, seq: task.0 }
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
    Deliveries { standing: Standing, wake_order: u8 },
}

/// Whether the pattern ?4 matches the task `t`, with its assignment `a`.
const TASK_MATCHES: &str = r"
    t.id LIKE ?4 ESCAPE '\' OR t.target LIKE ?4 ESCAPE '\' OR t.tag LIKE ?4 ESCAPE '\'
    OR substr(a.party, instr(a.party, '/') + 1) LIKE ?4 ESCAPE '\'
    OR substr(t.sender, instr(t.sender, '/') + 1) LIKE ?4 ESCAPE '\'
    OR t.sender IN (SELECT harness || '/' || session_id FROM bindings WHERE active AND alias LIKE ?4 ESCAPE '\')
    OR t.body LIKE ?4 ESCAPE '\' OR EXISTS (SELECT 1 FROM reports r WHERE r.task = t.seq AND text LIKE ?4 ESCAPE '\')";

/// The same for the delivery `d`, with the notice `n` that it may carry.
const DELIVERY_MATCHES: &str = r"
    n.id LIKE ?4 ESCAPE '\' OR n.target LIKE ?4 ESCAPE '\' OR n.tag LIKE ?4 ESCAPE '\' OR n.body LIKE ?4 ESCAPE '\'
    OR substr(d.recipient, instr(d.recipient, '/') + 1) LIKE ?4 ESCAPE '\'
    OR d.wake ->> '$.state.held.reason' LIKE ?4 ESCAPE '\' OR d.wake ->> 'last_error' LIKE ?4 ESCAPE '\'";

/// A LIKE pattern, with `\` as its escape, for any text that holds `search`.
pub(super) fn containing(search: &str) -> String {
    format!("%{}%", search.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}

impl Listing<'_> {
    fn groups(&self) -> Vec<Vec<Run>> {
        let runs: Vec<Run> = match self.source {
            Source::Messages(states) => states.iter().copied().map(Run::Messages).collect(),
            Source::Deliveries(standings) => standings
                .iter()
                .flat_map(|&standing| {
                    (0..4).map(move |wake_order| Run::Deliveries { standing, wake_order })
                })
                .collect(),
        };
        match self.sort {
            Sort::ByState => runs.into_iter().map(|run| vec![run]).collect(),
            Sort::Newest | Sort::Oldest => vec![runs],
        }
    }

    fn table(&self) -> Table {
        match self.source {
            Source::Messages(_) => Table::Tasks,
            Source::Deliveries(_) => Table::Deliveries,
        }
    }

    /// The `seq` from which a walk down sees every row.
    fn top(&self) -> i64 {
        if self.seq_rises(Direction::Down) { 0 } else { i64::MAX - 1 }
    }

    fn seq_rises(&self, direction: Direction) -> bool {
        let oldest_first = matches!(
            (self.sort, self.source),
            (Sort::Oldest, _) | (Sort::ByState, Source::Deliveries(_))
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
        let (start, last, step) =
            if listing.seq_rises(direction) { (0, i64::MAX, 1) } else { (i64::MAX, 0, -1) };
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
            places.extend(seqs.into_iter().map(|seq| Place { table: listing.table(), group, seq }));
        }
        Ok(places)
    }

    /// Where the row that was at `place` is now, or `place` itself if the row has left the listing.
    pub fn follow(&self, listing: &Listing, place: Place) -> Result<Place> {
        let Some(place) = self.in_table(place, listing.table())? else {
            return Ok(Place { table: listing.table(), group: 0, seq: listing.top() });
        };
        let span = Span { first: place.seq, last: place.seq, limit: 1 };
        let groups = listing.groups();
        for (group, runs) in groups.iter().enumerate() {
            if !self.scan_group(listing, runs, span)?.is_empty() {
                return Ok(Place { group, ..place });
            }
        }
        Ok(Place { group: place.group.min(groups.len().saturating_sub(1)), ..place })
    }

    /// `None` if the row has been pruned.
    pub fn status_at(&self, Place { table, seq, .. }: Place) -> Result<Option<Status>> {
        match table {
            Table::Tasks if self.exists("SELECT 1 FROM tasks WHERE seq = ?", [seq])? => {
                self.task_status(TaskSeq(seq)).map(Some)
            }
            Table::Deliveries
                if self.exists("SELECT 1 FROM deliveries WHERE seq = ?", [seq])? =>
            {
                Ok(Some(Status::of(self.mail_in(DeliverySeq(seq))?, self.paths)))
            }
            _ => Ok(None),
        }
    }

    /// From the stored counts.
    pub fn size_of(&self, source: Source) -> Result<u64> {
        match source {
            Source::Messages(states) => Ok(self.message_counts(Scope::All)?.of(states)),
            Source::Deliveries(standings) => Ok(self.standing_counts()?.of(standings)),
        }
    }

    /// The same message's row in `table`. A notice has none among the tasks.
    fn in_table(&self, place: Place, table: Table) -> Result<Option<Place>> {
        let sql = match table {
            _ if place.table == table => return Ok(Some(place)),
            Table::Tasks => "SELECT task FROM deliveries WHERE seq = ? AND task IS NOT NULL",
            Table::Deliveries => {
                "SELECT max(delivery) FROM assignments WHERE task = ? GROUP BY task"
            }
        };
        Ok(self.one(sql, [place.seq], first)?.map(|seq| Place { table, seq, ..place }))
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

    fn scan(&self, run: Run, search: &str, span: Span) -> Result<Vec<i64>> {
        let (seq, rows) = run.rows(!search.is_empty());
        let order = if span.first <= span.last { "ASC" } else { "DESC" };
        let here = if matches!(run, Run::Messages(_)) {
            self.if_task_is_here(seq)
        } else {
            self.if_delivery_is_here()
        };
        let sql = format!(
            "SELECT {seq} FROM {rows} AND {here} AND {seq} BETWEEN ?2 AND ?3 ORDER BY {seq} {order} LIMIT ?5"
        );
        let name = match run {
            Run::Messages(state) => state.as_str(),
            Run::Deliveries { standing, .. } => standing.as_str(),
        };
        let (least, most) = (span.first.min(span.last), span.first.max(span.last));
        self.all(&sql, params![name, least, most, containing(search), span.limit], first)
    }
}

impl Run {
    /// Its `seq` column, and what follows FROM. The state or standing is ?1, and a search's pattern ?4.
    fn rows(self, is_searched: bool) -> (&'static str, String) {
        let (seq, table, condition, joins) = match self {
            Self::Messages(state) if state.is_open() => (
                "a.task",
                "assignments a INDEXED BY assignments_live_by_receipt",
                "a.live AND a.receipt = ?1".to_owned(),
                "CROSS JOIN tasks t ON t.seq = a.task",
            ),
            Self::Messages(_) => (
                "t.seq",
                "tasks t INDEXED BY tasks_by_ending",
                "t.ending = ?1".to_owned(),
                "CROSS JOIN assignments a ON (a.task, a.number) = (t.seq, t.assignment)",
            ),
            Self::Deliveries { wake_order, .. } => (
                "d.seq",
                "deliveries d INDEXED BY deliveries_by_standing",
                format!("d.standing = ?1 AND d.wake_order = {wake_order}"),
                "LEFT JOIN tasks t ON t.seq = d.task LEFT JOIN notices n ON n.delivery = d.seq
                 LEFT JOIN assignments a ON (a.task, a.number) = (t.seq, t.assignment)",
            ),
        };
        let rows = match self {
            _ if !is_searched => format!("{table} WHERE {condition}"),
            Self::Messages(_) => format!("{table} {joins} WHERE {condition} AND ({TASK_MATCHES})"),
            Self::Deliveries { .. } => {
                format!(
                    "{table} {joins} WHERE {condition} AND ({TASK_MATCHES} OR {DELIVERY_MATCHES})"
                )
            }
        };
        (seq, rows)
    }
}
