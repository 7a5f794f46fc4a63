//! Other machines, and what they offer. An offered alias is kept as a session and a binding like any other, under
//! the name `ALIAS@MACHINE`, so that sends, pools, plans and lists need no second way to find it.
//!
//! The sender's machine owns a task (`departures`), and the receiver's makes a task of its own from it (`arrivals`).

mod arrivals;
mod departures;
mod offers;
mod trips;

use rusqlite::params;

pub use arrivals::Admission;
pub use trips::{LetterSeq, Posting};

use super::rows::{Json, first};
use super::{Staged, Tx, View};
use crate::link::{Content, Head, Offered, Report, Side};
use crate::model::{AgentState, Endpoint, Party, Pause, StateCause, StateEvidence};
use crate::wire::{Machine, Reach};
use crate::{Alias, Error, MachineName, Result, SessionKey, Timestamp, limits};

impl View<'_> {
    pub fn machines(&self) -> Result<Vec<Machine>> {
        let sql = "SELECT name, state, heard_at, count(seq), min(written_at) FROM machines LEFT JOIN letters ON machine = name
                   GROUP BY name ORDER BY name";
        let rows: Vec<(MachineName, _, _, _, _)> = self.all(sql, [], |row| row.try_into())?;
        let machine = |(name, state, heard_at, unconfirmed, unconfirmed_since)| {
            Ok(Machine {
                offers: self.offers_of(&name)?,
                name,
                state,
                heard_at,
                unconfirmed,
                unconfirmed_since,
            })
        };
        rows.into_iter().map(machine).collect()
    }

    /// The same in brief.
    pub fn reaches(&self) -> Result<Vec<(MachineName, Reach)>> {
        self.all("SELECT name, state FROM machines", [], |row| row.try_into())
    }

    /// `None` for a machine that has never been heard of.
    pub fn reach_of(&self, machine: &MachineName) -> Result<Option<Reach>> {
        self.one("SELECT state FROM machines WHERE name = ?", [machine], first)
    }

    /// Whether the party is on a machine that has been revoked, or of a hub that this one has left.
    pub(super) fn is_cut_off(&self, party: &Party) -> Result<bool> {
        let reach = party.machine().map(|machine| self.reach_of(&machine)).transpose()?;
        Ok(matches!(reach, Some(None | Some(Reach::Revoked))))
    }

    fn offers_of(&self, machine: &MachineName) -> Result<Vec<Alias>> {
        let sql = "SELECT session_id FROM sessions WHERE harness = 'shell' AND session_id GLOB '*@' || ? ORDER BY session_id";
        self.all(sql, [machine], first)
    }

    /// Why nothing can be sent to this alias of another machine.
    pub(super) fn not_offered(&self, alias: &Alias, machine: &MachineName) -> Result<Error> {
        let local = alias.without_machine();
        Ok(Error::not_found(match self.reach_of(machine)? {
            None => format!(
                "no machine `{machine}` has been heard of. `courier hub status` shows those that have, and `courier hub invite` adds one."
            ),
            Some(Reach::Revoked) => format!("`{machine}` has been revoked, and gets no mail."),
            Some(_) => format!(
                "`{machine}` does not offer `{local}`. `courier sessions` (courier_list_sessions) shows what it offers, and \
                 `courier hub offer {local}` on that machine adds it."
            ),
        }))
    }
}

impl Tx<'_> {
    /// Applies a letter that has passed [`crate::link::Letter::read`]. `files` are those of [`Content::files`].
    pub fn apply_letter(
        &self,
        (machine, head): (&MachineName, &Head),
        (content, files): (Content, Vec<Staged>),
        admission: Admission,
    ) -> Result<()> {
        self.admit_machine(machine)?;
        match content {
            Content::Order(order) => self.take_order((machine, head), *order, files, admission),
            Content::Query { heard } => self.answer_query(machine, head, heard),
            Content::Withdrawal => self.take_withdrawal(machine, head),
            Content::Report(report) => self.take_report(machine, head, report, files),
            Content::LostFile => Ok(()),
        }
    }

    /// Ends the trip of a letter that cannot be applied, so that its task does not wait in silence.
    pub fn refuse_letter(&self, machine: &MachineName, head: &Head, why: &str) -> Result<()> {
        self.admit_machine(machine)?;
        match head.side {
            Side::Sender => self.refuse_order(machine, head, why),
            Side::Receiver => {
                let report = Report::dropped(&format!("its report was refused here: {why}"), true);
                self.take_report(machine, head, report, Vec::new())
            }
        }
    }

    /// Records what a machine offers now. `None` stands for the word of one that speaks another protocol.
    /// `is_new` says that one of the two machines has connected anew since its last word.
    pub fn hear_of(
        &self,
        machine: &MachineName,
        offers: Option<&[Offered]>,
        is_new: bool,
    ) -> Result<()> {
        if self.reach_of(machine)? == Some(Reach::Revoked) {
            return Ok(());
        }
        let was = self.admit_machine(machine)?;
        let Some(offers) = offers else { return self.lose_sight_of(machine, Reach::Incompatible) };
        if is_new || was != Reach::InReach {
            self.follow_up_on_departures(machine)?;
        }
        self.run(
            "UPDATE machines SET state = 'in_reach', heard_at = ? WHERE name = ?",
            params![self.now, machine],
        )?;
        let mut withdrawn = self.offers_of(machine)?;
        for offered in offers.iter().take(limits::OFFERS) {
            let Ok(alias) = offered.alias.on(machine) else { continue };
            withdrawn.retain(|other| *other != alias);
            self.see_offer(&alias, machine, offered)?;
        }
        withdrawn.iter().try_for_each(|alias| self.forget_offer(alias))
    }

    /// Nothing is known of its agents from now on. They have not gone, so they keep their tasks.
    pub fn lose_sight_of(&self, machine: &MachineName, state: Reach) -> Result<()> {
        let sql = "UPDATE machines SET state = ?1 WHERE name = ?2 AND state NOT IN (?1, 'revoked')";
        if self.run(sql, params![state, machine])? == 0 {
            return Ok(());
        }
        for key in self.offers_of(machine)?.iter().map(SessionKey::shell) {
            let sql = "UPDATE sessions SET state = ? WHERE harness = ? AND session_id = ?";
            self.run(
                sql,
                params![Json(AgentState::out_of_reach(self.now)), key.harness, key.session_id],
            )?;
            self.touch(&key.into());
        }
        self.touch_pools();
        Ok(())
    }

    /// For a worker that starts, which has heard nothing yet.
    pub(super) fn lose_sight_of_all(&self) -> Result<()> {
        let in_reach = self.all("SELECT name FROM machines WHERE state = 'in_reach'", [], first)?;
        in_reach.iter().try_for_each(|machine| self.lose_sight_of(machine, Reach::Unknown))
    }

    /// Takes the hub's word on who is revoked. A machine that is no longer among them has been invited again.
    pub fn set_revoked(&self, revoked: &[MachineName]) -> Result<()> {
        let sql = "DELETE FROM machines WHERE state = 'revoked' AND name NOT IN (SELECT value FROM json_each(?))";
        self.run(sql, [Json(revoked)])?;
        for machine in revoked {
            if self.reach_of(machine)? != Some(Reach::Revoked) {
                self.part_with(machine, &format!("{machine} was revoked"))?;
                let sql = "INSERT INTO machines (name, state) VALUES (?, 'revoked') ON CONFLICT DO UPDATE SET state = 'revoked'";
                self.run(sql, [machine])?;
            }
        }
        Ok(())
    }

    pub fn leave_hub(&self) -> Result<()> {
        for machine in self.all("DELETE FROM machines RETURNING name", [], first)? {
            self.part_with(&machine, "this machine has left its hub")?;
        }
        self.run("DELETE FROM offers", []).map(drop)
    }

    /// Ends all that is open with the machine, since no word will pass any more.
    fn part_with(&self, machine: &MachineName, why: &str) -> Result<()> {
        self.offers_of(machine)?.iter().try_for_each(|alias| self.forget_offer(alias))?;
        self.abandon_departures(machine, why)?;
        self.abandon_arrivals(machine, why)?;
        self.run("DELETE FROM letters WHERE machine = ?", [machine]).map(drop)
    }

    /// Makes sure that the machine has a row. A revoked one's letter gets no receipt, since it may be invited again.
    fn admit_machine(&self, machine: &MachineName) -> Result<Reach> {
        match self.reach_of(machine)? {
            None => {
                let sql = "INSERT INTO machines (name, state) VALUES (?, 'unknown')";
                self.run(sql, [machine]).map(|_| Reach::Unknown)
            }
            Some(Reach::Revoked) => Err(Error::other("it is revoked")),
            Some(state) => Ok(state),
        }
    }

    fn see_offer(&self, alias: &Alias, machine: &MachineName, offered: &Offered) -> Result<()> {
        let key = SessionKey::shell(alias);
        let known = self.session(&key)?.map(|session| session.state);
        let lasting = known.as_ref().filter(|state| state.cause == offered.cause);
        let began = Timestamp(self.now.0 - f64::from(offered.seconds));
        let state = AgentState {
            pause: offered.is_pause_over.then_some(Pause::Over),
            ..AgentState::new(
                offered.cause,
                StateEvidence::Machine,
                lasting.map_or(began, |it| it.since),
            )
        };
        let endpoint = Endpoint { remote_harness: Some(offered.harness), ..Endpoint::default() };
        let title = format!("{} on {machine}", offered.harness);
        let sql = "INSERT INTO sessions (harness, session_id, title, seen_at, endpoint, state) VALUES ('shell', ?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT DO UPDATE SET title = ?2, seen_at = ?3, endpoint = ?4, state = ?5";
        self.run(sql, params![alias, title, self.now, Json(endpoint), Json(&state)])?;
        if known.is_none() {
            self.run(
                "INSERT OR REPLACE INTO bindings VALUES (?1, 'shell', ?1, ?1, 1, ?2, 1)",
                params![alias, self.now],
            )?;
        }
        if known != Some(state) {
            self.touch(&Party::from(key));
            self.touch_pools();
        }
        Ok(())
    }

    fn forget_offer(&self, alias: &Alias) -> Result<()> {
        self.run("DELETE FROM sessions WHERE harness = 'shell' AND session_id = ?", [alias])?;
        self.run("DELETE FROM bindings WHERE alias = ?", [alias])?;
        self.touch(&Party::script(alias));
        self.touch_pools();
        Ok(())
    }
}

impl AgentState {
    pub(super) fn out_of_reach(since: Timestamp) -> Self {
        Self::new(StateCause::OutOfReach, StateEvidence::Clock, since)
    }
}
