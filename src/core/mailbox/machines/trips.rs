//! The rows of trips, and the letters that wait for their receipts.

use std::time::Duration;

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::link::{Content, Head, LETTERS_PER_PARCEL, Letter, Side};
use crate::mailbox::rows::{Columns, Json, first};
use crate::mailbox::{Tx, View};
use crate::model::{Arrival, Attachment, Departure, TaskSeq};
use crate::{MachineName, MessageId, Result, Timestamp};

/// However soon the person prunes, a trip is remembered for longer than the hub keeps a letter.
const SHORTEST_MEMORY: Duration = Duration::from_secs(7 * 24 * 3_600);
const TRIPS: &str = "SELECT seq, machine, number, task, version, state FROM trips";
/// A constant, since every change of a task runs it.
const TRIP_OF_TASK: &str = "SELECT seq, machine, number, task, version, state FROM trips
                            WHERE task = ? AND side = ? ORDER BY seq DESC LIMIT 1";

row_number!(
    /// A letter's place in line.
    LetterSeq
);
row_number!(TripSeq);

impl LetterSeq {
    pub const BEFORE_ALL: Self = Self(0);
}

/// What one side keeps of a trip.
pub(super) trait TripState: Serialize + DeserializeOwned {
    const SIDE: Side;
}

impl TripState for Departure {
    const SIDE: Side = Side::Sender;
}

impl TripState for Arrival {
    const SIDE: Side = Side::Receiver;
}

pub(super) struct Trip<S> {
    pub seq: TripSeq,
    pub machine: MachineName,
    pub number: u32,
    /// `None` if the task was refused, or has been pruned.
    pub task: Option<TaskSeq>,
    pub version: u32,
    pub state: S,
}

/// A letter to be sent, with the mailbox's copies of its files.
pub struct Posting {
    pub seq: LetterSeq,
    pub letter: Letter,
    pub is_urgent: bool,
    pub files: Vec<Attachment>,
}

fn trip<S: TripState>(row: &Row) -> rusqlite::Result<Trip<S>> {
    let mut columns = Columns::of(row);
    Ok(Trip {
        seq: columns.next()?,
        machine: columns.next()?,
        number: columns.next()?,
        task: columns.next()?,
        version: columns.next()?,
        state: columns.json()?,
    })
}

impl View<'_> {
    /// The next letters for the machine, oldest first.
    pub fn postings(&self, machine: &MachineName, after: LetterSeq) -> Result<Vec<Posting>> {
        let sql = "SELECT l.seq, id, number, side, version, content, is_urgent, l.files
                   FROM letters l CROSS JOIN trips t ON t.seq = trip WHERE l.machine = ? AND l.seq > ? ORDER BY l.seq LIMIT ?";
        self.all(sql, params![machine, after, LETTERS_PER_PARCEL], |row| {
            let mut columns = Columns::of(row);
            let seq = columns.next()?;
            let head = Head {
                task: columns.next()?,
                trip: columns.next()?,
                side: columns.next()?,
                version: columns.next()?,
            };
            let letter = Letter { head, content: columns.json()? };
            Ok(Posting { seq, letter, is_urgent: columns.next()?, files: columns.json()? })
        })
    }

    pub fn oldest_letter(&self, machine: &MachineName) -> Result<Option<LetterSeq>> {
        self.one("SELECT seq FROM letters WHERE machine = ? ORDER BY seq LIMIT 1", [machine], first)
    }

    /// How many tasks are under way between this machine and others, or have a letter that is not confirmed.
    pub fn unfinished_trips(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM (SELECT seq FROM trips WHERE is_open UNION SELECT trip FROM letters)";
        self.number(sql, [])
    }

    pub(super) fn trip<S: TripState>(
        &self,
        machine: &MachineName,
        head: &Head,
    ) -> Result<Option<Trip<S>>> {
        let sql = format!("{TRIPS} WHERE machine = ? AND id = ? AND number = ? AND side = ?");
        self.one(&sql, params![machine, head.task, head.trip, S::SIDE], trip)
    }

    /// The task's latest trip.
    pub(super) fn trip_of<S: TripState>(&self, task: TaskSeq) -> Result<Option<Trip<S>>> {
        self.one(TRIP_OF_TASK, params![task, S::SIDE], trip)
    }

    pub(super) fn open_trips<S: TripState>(&self, machine: &MachineName) -> Result<Vec<Trip<S>>> {
        let sql =
            format!("{TRIPS} INDEXED BY trips_open WHERE machine = ? AND side = ? AND is_open");
        self.all(&sql, params![machine, S::SIDE], trip)
    }

    /// The id by which the machine knows this task, if it has gone there or come from there.
    pub(super) fn id_shared_with(
        &self,
        machine: &MachineName,
        task: TaskSeq,
    ) -> Result<Option<MessageId>> {
        let sql = "SELECT id FROM trips INDEXED BY trips_by_task WHERE task = ? AND machine = ?";
        self.one(sql, params![task, machine], first)
    }

    /// The other way round.
    pub(super) fn task_shared_with(
        &self,
        machine: &MachineName,
        id: &MessageId,
    ) -> Result<Option<TaskSeq>> {
        let sql = "SELECT task FROM trips WHERE machine = ? AND id = ? AND task IS NOT NULL ORDER BY number DESC";
        self.one(sql, params![machine, id], first)
    }

    pub(super) fn has_letter(&self, trip: TripSeq) -> Result<bool> {
        self.exists("SELECT 1 FROM letters WHERE trip = ?", [trip])
    }
}

impl Tx<'_> {
    /// The other mailbox has stored these letters. One that has been followed by another changes nothing.
    pub fn take_receipts(&self, machine: &MachineName, receipts: &[Head]) -> Result<()> {
        let sql = "DELETE FROM letters WHERE trip =
                   (SELECT seq FROM trips WHERE machine = ? AND id = ? AND number = ? AND side = ? AND version = ?)";
        for Head { task, trip, side, version } in receipts {
            self.run(sql, params![machine, task, trip, side, version])?;
        }
        Ok(())
    }

    pub(super) fn begin_trip<S: TripState>(
        &self,
        machine: &MachineName,
        (id, number): (&MessageId, u32),
        task: Option<TaskSeq>,
        state: S,
    ) -> Result<Trip<S>> {
        let sql = "INSERT INTO trips (machine, side, id, number, task, changed_at, state) VALUES (?, ?, ?, ?, ?, ?, ?)";
        let seq =
            self.insert(sql, params![machine, S::SIDE, id, number, task, self.now, Json(&state)])?;
        Ok(Trip { seq: TripSeq(seq), machine: machine.clone(), number, task, version: 0, state })
    }

    pub(super) fn store_trip<S: TripState>(&self, trip: &Trip<S>, is_open: bool) -> Result<()> {
        let sql =
            "UPDATE trips SET version = ?, is_open = ?, changed_at = ?, state = ? WHERE seq = ?";
        self.run(sql, params![trip.version, is_open, self.now, Json(&trip.state), trip.seq])
            .map(drop)
    }

    /// Puts this in the place of the trip's last letter. The caller then stores the trip.
    pub(super) fn post<S>(
        &self,
        trip: &mut Trip<S>,
        content: &Content,
        files: &[Attachment],
    ) -> Result<()> {
        trip.version = trip.version.saturating_add(1);
        let sql = "INSERT OR REPLACE INTO letters (trip, machine, written_at, is_urgent, files, content) VALUES (?, ?, ?, ?, ?, ?)";
        self.run(
            sql,
            params![
                trip.seq,
                trip.machine,
                self.now,
                content.is_urgent(),
                Json(files),
                Json(content)
            ],
        )?;
        self.touch_machine(&trip.machine);
        Ok(())
    }

    /// The same for the letter that is waiting, if there is one.
    pub(super) fn post_again<S>(&self, trip: &mut Trip<S>) -> Result<bool> {
        let sql = "SELECT content, files FROM letters WHERE trip = ?";
        let waiting: Option<(Json<Content>, Json<Vec<Attachment>>)> =
            self.one(sql, [trip.seq], |row| row.try_into())?;
        let Some((Json(content), Json(files))) = waiting else { return Ok(false) };
        self.post(trip, &content, &files).map(|()| true)
    }

    pub(in crate::mailbox) fn prune_trips(&self, before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM trips WHERE task IS NULL AND NOT is_open AND changed_at < min(?, ?)
                   AND seq NOT IN (SELECT trip FROM letters)";
        self.run(sql, params![before, self.now.0 - SHORTEST_MEMORY.as_secs_f64()])?;
        // The results that a task came after go with that task.
        let sql = "UPDATE trips SET files = '[]', state = json_remove(state, '$.inputs', '$.rework', '$.preface')
                   WHERE task IS NULL AND state -> 'inputs' IS NOT NULL";
        self.run(sql, []).map(drop)
    }
}
