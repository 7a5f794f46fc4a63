//! What a hook may pass on or point to. Each thing is said once, so that no host's hook can loop.

use rusqlite::params;

use super::inbox::FETCHABLE;
use super::rows::first;
use super::{Tx, View};
use crate::Result;
use crate::model::{Delivery, DeliverySeq, Party, Stage};
use crate::wire::{Message, Status};

/// A hook must not go around a hold that was put on the wake on purpose.
const MAY_PASS: &str =
    "coalesce(wake ->> '$.state.held.reason' NOT IN ('blocked', 'hop_limit', 'wake_limit'), 1)";

/// Which mail that no wake has announced a hook should point to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Announce {
    /// At a Stop: all of it, once in each turn.
    Any,
    /// After a tool call: priority mail, once.
    PriorityOnce,
}

impl View<'_> {
    /// What no hook or fetch has passed on since the session last started or was compacted.
    pub fn mail_due_to_hook(&self, party: &Party, limit: usize) -> Result<Vec<Message>> {
        self.fetchable(party, &format!("hook_due AND {MAY_PASS}"), limit)
    }

    /// The unread notices whose words are Courier's own, which is all but results.
    pub fn notices_due_to_hook(&self, party: &Party, limit: usize) -> Result<Vec<Message>> {
        self.fetchable(
            party,
            &format!("fetch_order = 0 AND kind <> 'result' AND {MAY_PASS}"),
            limit,
        )
    }
}

impl Tx<'_> {
    /// The mail for a hook to point to in mid-turn or at a Stop: what no wake has announced, and the
    /// tasks in hand to restate.
    pub fn announce(&self, party: &Party, which: Announce, limit: usize) -> Result<Vec<Message>> {
        let (mark, is_unannounced) = match which {
            Announce::Any => ("at_stop", "announced IS NOT 'at_stop'"),
            Announce::PriorityOnce => ("in_turn", "announced IS NULL AND wake_order < 2"),
        };
        let sql = format!(
            "UPDATE deliveries SET announced = ?2 WHERE seq IN (
                 SELECT seq FROM deliveries INDEXED BY deliveries_by_recipient
                 WHERE recipient = ?1 AND standing IS NOT NULL AND {is_unannounced} AND stage = 'due'
                   AND (standing IN ('pending', 'waiting', 'blocked', 'exhausted') OR (?2 = 'at_stop' AND passed_over))
                   AND kind IN ('task', 'note', 'result') AND {MAY_PASS}
                   AND NOT EXISTS (SELECT 1 FROM assignments a WHERE a.task = deliveries.task AND live AND receipt <> 'queued')
                 LIMIT ?3) RETURNING task IS NOT NULL, seq"
        );
        let mut found: Vec<(bool, DeliverySeq)> =
            self.all(&sql, params![party, mark, limit], |row| row.try_into())?;
        let sql = format!(
            "UPDATE deliveries SET hook_due = 0
             WHERE seq IN (SELECT seq FROM {FETCHABLE} AND fetch_order = 2 AND hook_due) RETURNING seq"
        );
        found.extend(self.all(&sql, [party], first)?.into_iter().map(|seq| (true, seq)));
        found.sort_unstable();
        let message = |(_, seq)| Ok(Status::of(self.mail_in(seq)?, self.paths).message);
        found.into_iter().map(message).collect()
    }

    /// A new turn's Stop may point to the mail again.
    pub(super) fn announce_anew(&self, party: &Party) -> Result<()> {
        let sql = "UPDATE deliveries SET announced = 'in_turn' WHERE recipient = ? AND standing IS NOT NULL AND announced = 'at_stop'";
        self.run(sql, [party]).map(drop)
    }

    /// A session that restarts, or whose context is compacted, may have lost the mail that it has.
    pub(super) fn restate(&self, party: &Party) -> Result<()> {
        let sql = format!(
            "UPDATE deliveries SET hook_due = 1, may_be_lost = 1 WHERE seq IN (SELECT seq FROM {FETCHABLE} AND NOT hook_due)"
        );
        self.run(&sql, [party])?;
        self.forget_teaching(&party.key())
    }

    pub(super) fn clear_hook_due(&self, delivery: &Delivery) -> Result<()> {
        let sql = "UPDATE deliveries SET hook_due = 0, may_be_lost = 0 WHERE seq = ? AND (hook_due OR may_be_lost)";
        self.run(sql, [delivery.seq]).map(drop)
    }

    /// The party has fetched, so its wake is spent. Whatever that wake still covers must be announced again.
    pub(super) fn pass_over_the_rest(&self, party: &Party) -> Result<()> {
        let sql = "UPDATE deliveries SET passed_over = 1
                   WHERE recipient = ? AND standing IN ('working', 'outstanding', 'unfetched') AND NOT passed_over";
        self.run(sql, [party]).map(drop)
    }

    /// What a hook flushed never reached the model. A notice that the flush closed is unread again.
    /// A task that it put in hand is due again, and now only an ACK can show that it has arrived.
    pub(super) fn offer_again(&self, delivery: &mut Delivery) -> Result<()> {
        let sql = "UPDATE notices SET state = 'unread', closed_at = NULL WHERE delivery = ? AND state = 'delivered'";
        let was_notice = self.run(sql, [delivery.seq])? > 0;
        let sql = "UPDATE assignments SET ack_asked = 1 WHERE task = ? AND live AND receipt = 'delivered' AND NOT ack_asked";
        if was_notice || self.run(sql, [delivery.task])? > 0 {
            delivery.stage = Stage::Due;
            self.save(delivery)?;
        }
        self.run("UPDATE deliveries SET hook_due = 1 WHERE seq = ?", [delivery.seq]).map(drop)
    }
}
