use rusqlite::{Row, params};

use super::rows::Columns;
use super::{Tx, View};
use crate::model::{Actor, Event, EventKind};
use crate::{Alias, MessageId, Result};

const EVENTS: &str = "SELECT seq, at, kind, actor, message_id, alias, detail FROM events";

fn event(row: &Row) -> rusqlite::Result<Event> {
    let mut columns = Columns::of(row);
    Ok(Event {
        seq: columns.next()?,
        at: columns.next()?,
        kind: columns.next()?,
        actor: columns.next()?,
        message_id: columns.next()?,
        alias: columns.next()?,
        detail: columns.next()?,
    })
}

impl View<'_> {
    pub fn events_after(&self, seq: u64, limit: usize) -> Result<Vec<Event>> {
        self.all(
            &format!("{EVENTS} WHERE seq > ? ORDER BY seq LIMIT ?"),
            params![seq, limit],
            event,
        )
    }

    pub fn events_of(&self, message: &MessageId) -> Result<Vec<Event>> {
        self.all(&format!("{EVENTS} WHERE message_id = ? ORDER BY seq"), [message], event)
    }

    pub fn last_event_seq(&self) -> Result<u64> {
        self.number("SELECT max(seq) FROM events", [])
    }
}

impl Tx<'_> {
    pub fn record_worker_event(&self, kind: EventKind, detail: &str) -> Result<()> {
        self.record_alias_event(kind, Actor::Worker, None, detail)
    }

    pub(super) fn record_alias_event(
        &self,
        kind: EventKind,
        actor: Actor,
        alias: Option<&Alias>,
        detail: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO events (at, kind, actor, alias, detail) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, params![self.now, kind, actor.to_string(), alias, detail]).map(drop)
    }

    /// Records the same event for each of the messages, given by their `seq`.
    pub(super) fn record(
        &self,
        kind: EventKind,
        actor: Actor,
        messages: &[i64],
        detail: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO events (at, kind, actor, message_id, alias, detail)
                   SELECT ?, ?, ?, id, alias, ? FROM messages WHERE seq = ?";
        let actor = actor.to_string();
        messages.iter().try_for_each(|seq| {
            self.run(sql, params![self.now, kind, actor, detail, seq]).map(drop)
        })
    }
}
