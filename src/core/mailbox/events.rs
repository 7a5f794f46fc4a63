//! The numbered record of every change.

use rusqlite::{Row, params};

use super::rows::Columns;
use super::{Tx, View};
use crate::model::{Actor, Delivery, EventKind};
use crate::wire::Event;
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

    /// Records an event of the task or notice that the delivery carries.
    pub(super) fn record(
        &self,
        kind: EventKind,
        actor: Actor,
        about: &Delivery,
        detail: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO events (at, kind, actor, message_id, alias, detail) VALUES (?, ?, ?, ?, ?, ?)";
        self.touch_task(about);
        let values = params![self.now, kind, actor.to_string(), about.message, about.alias, detail];
        self.run(sql, values).map(drop)
    }
}
