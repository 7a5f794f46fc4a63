//! Whom a task goes to: the party behind an alias or a name, or the other party of a thread.

use super::View;
use crate::model::{Party, Pin, TaskRecord, WakeOptions};
use crate::{Alias, Error, Result};

/// A recipient, under the name that the sender knows it by.
pub(super) struct Address {
    pub alias: Alias,
    pub pin: Pin,
}

impl Address {
    /// For a task whose receiver the worker will choose.
    pub fn unassigned(target: &Alias) -> Self {
        Self { alias: target.clone(), pin: Pin { party: Party::Nobody, revision: 0 } }
    }
}

impl View<'_> {
    /// One address for each alias. With no alias, the other party of `parent`, the message that is replied to.
    pub(super) fn addresses(
        &self,
        aliases: &[Alias],
        parent: Option<&TaskRecord>,
        sender: &Party,
    ) -> Result<Vec<Address>> {
        match (aliases, parent) {
            ([], Some(parent)) => Ok(vec![self.other_party(parent, sender)?]),
            ([], None) => Err(Error::invalid("name an `alias`, or a message to reply to.")),
            _ => aliases.iter().map(|alias| self.address_of(alias)).collect(),
        }
    }

    /// A stored binding of that name wins, since a release before this one allowed it.
    pub(super) fn means_operator(&self, alias: &Alias) -> Result<bool> {
        Ok(Party::script(alias) == Party::Operator && self.find_binding(alias)?.is_none())
    }

    /// A plan's task is pinned only when it is given out, since its alias may move in the hours until then.
    pub(super) fn address_in_plan(&self, alias: &Alias) -> Result<Address> {
        if self.means_operator(alias)? {
            self.address_of(alias)
        } else {
            Ok(Address::unassigned(alias))
        }
    }

    pub(super) fn address_of(&self, alias: &Alias) -> Result<Address> {
        if self.is_pool(alias)? {
            return Ok(Address::unassigned(alias));
        }
        if self.means_operator(alias)? {
            return Ok(Address {
                alias: alias.clone(),
                pin: Pin { party: Party::Operator, revision: 0 },
            });
        }
        let binding = self.binding(alias)?;
        // A name outlasts its session's record, and nothing would ever fetch what is sent to it.
        if binding.revision == 0 && self.session(&binding.session())?.is_none() {
            return Err(Error::not_found(format!(
                "`{alias}` was the name of {}, which has closed and been pruned. Resume that session first, or choose \
                 another from `courier sessions` (courier_list_sessions).",
                binding.session()
            )));
        }
        let pin = Pin { party: binding.party(), revision: binding.revision };
        Ok(Address { alias: binding.alias, pin })
    }

    /// Refuses an alias that has moved since the sender looked, and a session that would never fetch the task.
    pub(super) fn check_reachable(
        &self,
        to: &Address,
        expect_revision: Option<u32>,
        wake: Option<WakeOptions>,
    ) -> Result<()> {
        let Address { alias, pin: Pin { party, revision } } = to;
        if expect_revision.is_some_and(|expected| expected != *revision) {
            return Err(Error::refused(format!(
                "`{alias}` has moved to {party}, and nothing was sent. Look again."
            )));
        }
        if wake.is_none() && *party == Party::Nobody {
            return Err(Error::refused(format!(
                "`{alias}` is a pool, whose idle members have no next turn. Send with dispatch, so that one is woken."
            )));
        }
        if wake.is_none() && self.has_gone(party)? {
            return Err(Error::refused(format!(
                "{party} is offline and has no next turn. Send with dispatch, so that it is woken when it returns."
            )));
        }
        Ok(())
    }

    fn other_party(&self, parent: &TaskRecord, sender: &Party) -> Result<Address> {
        let asker = &parent.task.brief.sender.party;
        let receiver = &parent.assignment.pin.party;
        let party = if sender == receiver {
            self.heir_of(asker)?.unwrap_or_else(|| asker.clone())
        } else if self.check_owner(&parent.task, sender).is_ok() {
            receiver.clone()
        } else {
            return Err(Error::session_mismatch(format!(
                "{sender} is neither party of {}. Name an alias to send to.",
                parent.task.id
            )));
        };
        if party == Party::Nobody {
            return Err(Error::refused(format!(
                "no member of `{}` has {}, so there is nobody to reply to. Wait until one has it, or name an alias.",
                parent.task.target, parent.task.id
            )));
        }
        Ok(Address { alias: self.name_of(&party)?, pin: Pin { party, revision: 0 } })
    }
}
