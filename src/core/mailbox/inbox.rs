//! What a party can fetch, and what has been offered to it. An offer is not delivery.

use rusqlite::params;

use super::rows::first;
use super::{Tx, View};
use crate::model::{Contract, Mail, MessageState, Party, Stage, Standing, TaskKind, WakeState};
use crate::protocol::Offer;
use crate::wire::{Message, Status};
use crate::{Error, MessageId, Result, limits};

/// The deliveries that the party ?1 can fetch.
pub(super) const FETCHABLE: &str =
    "deliveries INDEXED BY deliveries_to_fetch WHERE recipient = ?1 AND fetch_order IS NOT NULL";
const MOST_COUNTED: usize = 1_000;

impl View<'_> {
    /// Notices first, then the oldest, and the tasks in hand last.
    pub fn open_mail(&self, party: &Party, limit: usize) -> Result<Vec<Message>> {
        self.fetchable(party, "1", limit)
    }

    /// What a fetch of all mail brings.
    pub fn mail_to_fetch(&self, party: &Party, contract: Contract) -> Result<Vec<Message>> {
        self.fetchable(party, to_fetch(contract), limits::messages_per_fetch(contract))
    }

    pub fn count_to_fetch(&self, party: &Party, contract: Contract) -> Result<u64> {
        self.count_fetchable(party, to_fetch(contract))
    }

    /// Whether the party has this task in hand, and has had no cause to forget it.
    pub fn still_knows(&self, party: &Party, id: &MessageId) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM deliveries WHERE seq = {DELIVERY_OF} AND recipient = ?2 AND fetch_order = 2 AND NOT may_be_lost"
        );
        self.exists(&sql, params![id, party])
    }

    /// One message of the party's, unless it is finished or withheld.
    pub fn open_message(&self, party: &Party, id: &MessageId) -> Result<Option<Message>> {
        let mail = self.own_mail(party, id)?;
        let is_fetchable = matches!(mail.delivery().stage, Stage::Due | Stage::InHand);
        is_fetchable.then(|| self.as_fetched(mail)).transpose()
    }

    pub fn has_open_mail(&self, party: &Party) -> Result<bool> {
        self.exists(&format!("SELECT 1 FROM {FETCHABLE}"), [party])
    }

    pub fn open_count(&self, party: &Party) -> Result<u64> {
        self.count_fetchable(party, "1")
    }

    /// It stops counting at a thousand.
    fn count_fetchable(&self, party: &Party, condition: &str) -> Result<u64> {
        let sql = format!(
            "SELECT count(*) FROM (SELECT 1 FROM {FETCHABLE} AND {condition} LIMIT {MOST_COUNTED})"
        );
        self.number(&sql, [party])
    }

    /// The latest task or note that the party could fetch, and has not been given yet.
    pub fn newest_unfetched(&self, party: &Party) -> Result<Option<(MessageId, TaskKind)>> {
        let sql = "SELECT id, kind FROM assignments INDEXED BY assignments_live_by_party CROSS JOIN tasks ON seq = task
                   WHERE party = ? AND live AND receipt = 'queued' AND waits_for IS NULL ORDER BY task DESC LIMIT 1";
        self.one(sql, [party], |row| row.try_into())
    }

    /// A message for this party. Another's and an unknown one get the same refusal.
    pub(super) fn own_mail(&self, party: &Party, id: &MessageId) -> Result<Mail> {
        match self.find_mail(id)? {
            Some(mail) if mail.delivery().recipient == *party => Ok(mail),
            _ if self.lost_by(party, id)?.is_some() => Err(Error::refused(format!(
                "{id} has gone back to its pool, and is no longer yours. Stop working on it."
            ))),
            _ => Err(Error::session_mismatch(format!(
                "{party} has no message {id}. Fetch this session's mail, and use the ids in it."
            ))),
        }
    }

    /// The first of the party's fetchable deliveries that meet an SQL condition.
    pub(super) fn fetchable(
        &self,
        party: &Party,
        condition: &str,
        limit: usize,
    ) -> Result<Vec<Message>> {
        let sql = format!(
            "SELECT seq FROM {FETCHABLE} AND {condition} ORDER BY fetch_order, seq LIMIT ?2"
        );
        let seqs = self.all(&sql, params![party, limit], first)?;
        seqs.into_iter().map(|seq| self.as_fetched(self.mail_in(seq)?)).collect()
    }

    fn as_fetched(&self, mail: Mail) -> Result<Message> {
        let offered_before = matches!(&mail, Mail::Task(record) if record.was_given());
        let mut message = Status::of(mail, self.paths).message;
        if let Some(task) = &message.about {
            let sql = "SELECT batch, (SELECT round ->> '$.state.passed.landed' FROM rounds WHERE task = seq ORDER BY position DESC)
                       FROM tasks WHERE id = ?";
            (message.batch, message.gating.landed) =
                self.one(sql, [task], |row| row.try_into())?.unwrap_or_default();
        }
        // Its `rework` says all that its receiver needs of them.
        message.gating.rounds.clear();
        message.pooling.lost_by.clear();
        let sender_alias = self.label_of(&message.sender())?;
        let message = Message { sender_alias, offered_before, ..message };
        match message.sender().is_remote() {
            true => self.with_arrival(message),
            false => self.with_inputs(message),
        }
    }
}

/// As an SQL condition: a compact session is given a task in hand again only if it may have lost it.
fn to_fetch(contract: Contract) -> &'static str {
    match contract {
        Contract::Full => "1",
        Contract::Compact => "(fetch_order < 2 OR may_be_lost)",
    }
}

/// The delivery of the message whose id is ?1.
const DELIVERY_OF: &str = "(SELECT delivery FROM tasks CROSS JOIN assignments ON (task, number) = (seq, assignment) WHERE id = ?1
                            UNION ALL SELECT delivery FROM notices WHERE id = ?1)";

impl Tx<'_> {
    /// Records that these whole messages are being handed over, and makes them read as they will
    /// once that is confirmed: whoever can read them has been delivered them.
    pub fn offer(&self, party: &Party, messages: &mut [Message]) -> Result<Option<Offer>> {
        let sql = format!("UPDATE deliveries SET offered_at = ?2 WHERE seq = {DELIVERY_OF}");
        for message in messages.iter_mut().filter(|it| it.state == MessageState::Queued) {
            self.run(&sql, params![message.id, self.now])?;
            message.state = MessageState::Delivered;
            message.delivered_at = Some(self.now);
        }
        let ids: Vec<_> = messages.iter().map(|message| message.id.clone()).collect();
        Ok((!ids.is_empty()).then(|| Offer { party: party.clone(), messages: ids, at: self.now }))
    }

    /// Records that characters `start..end` of a body are being handed over. Returns how many have
    /// been, counting from the first and with no gap.
    pub fn offer_page(&self, id: &MessageId, start: usize, end: usize) -> Result<usize> {
        let sql = format!(
            "UPDATE deliveries SET offered_chars = iif(?2 <= offered_chars, max(offered_chars, ?3), offered_chars)
             WHERE seq = {DELIVERY_OF} RETURNING offered_chars"
        );
        Ok(self.number(&sql, params![id, start, end])? as usize)
    }

    /// A task that a wake brought, and that was never acknowledged, gets another when the session restarts.
    pub(super) fn wake_for_unacknowledged(&self, party: &Party) -> Result<()> {
        let sql = "SELECT delivery FROM assignments INDEXED BY assignments_in_hand
                   WHERE party = ? AND live AND receipt <> 'queued' AND receipt = 'delivered' AND ack_asked";
        for seq in self.all(sql, [party], first)? {
            let mut delivery = self.delivery(seq)?;
            let was_woken = delivery.wake.as_ref().is_some_and(|wake| {
                wake.number > 0 && (wake.was_fetched() || wake.state == WakeState::NotNeeded)
            });
            if was_woken && delivery.wake_standing() != Some(Standing::Working) {
                self.wake_again(&mut delivery, "the session restarted before its ACK")?;
            }
        }
        Ok(())
    }
}
