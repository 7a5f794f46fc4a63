//! The aliases that this machine lets others send to. There are none until the person names them.

use crate::link::Offered;
use crate::mailbox::rows::first;
use crate::mailbox::{Tx, View};
use crate::model::{Party, Pause, Session, StateCause};
use crate::{Alias, Error, Harness, Result, Timestamp, limits};

impl View<'_> {
    pub fn offers(&self) -> Result<Vec<Alias>> {
        self.all("SELECT alias FROM offers ORDER BY alias", [], first)
    }

    /// The sessions that the offers name now.
    pub fn offered_sessions(&self) -> Result<Vec<Session>> {
        self.offers()?.iter().filter_map(|alias| self.session_called(alias).transpose()).collect()
    }

    /// What the other machines are told. An alias that names nobody now is left out.
    pub fn offered(&self, now: Timestamp) -> Result<Vec<Offered>> {
        let mut offered = Vec::new();
        for alias in self.offers()? {
            let hostless = Offered {
                alias: alias.clone(),
                harness: Harness::Shell,
                cause: StateCause::NoEvidence,
                seconds: 0,
                is_pause_over: false,
            };
            match self.session_called(&alias)? {
                Some(session) if session.party().is_agent() => offered.push(Offered {
                    harness: session.harness,
                    cause: session.state.cause,
                    seconds: now.seconds_since(session.state.since) as u32,
                    is_pause_over: session.state.pause == Some(Pause::Over),
                    ..hostless
                }),
                Some(session) if session.party().is_remote() => {}
                Some(_) => offered.push(hostless),
                None if self.is_pool(&alias)? || self.means_operator(&alias)? => {
                    offered.push(hostless)
                }
                None => {}
            }
        }
        Ok(offered)
    }

    pub(super) fn is_offered(&self, alias: &Alias) -> Result<bool> {
        self.exists("SELECT 1 FROM offers WHERE alias = ?", [alias])
    }

    /// Whether some offered alias names the party now, or some offered pool has it as a member.
    pub(super) fn offers_party(&self, party: &Party) -> Result<bool> {
        let names_it =
            |alias: &Alias| self.address_of(alias).is_ok_and(|to| to.pin.party == *party);
        for offer in self.offers()? {
            if self.members_of(&offer)?.iter().any(names_it) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Tx<'_> {
    pub fn offer_aliases(&self, aliases: &[Alias]) -> Result<()> {
        for alias in aliases {
            if alias.machine().is_some() || self.address_of(alias)?.pin.party.is_remote() {
                return Err(Error::refused(format!(
                    "`{alias}` is on another machine, and a machine offers only its own. Offer it there."
                )));
            }
            self.run("INSERT OR IGNORE INTO offers VALUES (?)", [alias])?;
        }
        if self.offers()?.len() > limits::OFFERS {
            return Err(Error::invalid(format!(
                "a machine offers at most {} aliases. Withdraw some, or offer a pool of them.",
                limits::OFFERS
            )));
        }
        Ok(())
    }

    /// The tasks that have arrived stay.
    pub fn withdraw_offers(&self, aliases: &[Alias]) -> Result<()> {
        let withdraw = |alias| self.run("DELETE FROM offers WHERE alias = ?", [alias]).map(drop);
        aliases.iter().try_for_each(withdraw)
    }
}
