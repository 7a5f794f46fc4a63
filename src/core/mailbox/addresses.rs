//! Whom a task goes to: the party behind an alias or a name, or the other party of a thread.

use super::View;
use crate::model::{Party, Pin, TaskRecord, WakeOptions};
use crate::{Alias, Error, Result};

/// A recipient, under the name that the sender knows it by.
pub(super) struct Address {
    pub alias: Alias,
    pub pin: Pin,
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

    pub(super) fn address_of(&self, alias: &Alias) -> Result<Address> {
        // A stored binding of that name wins, since a release before this one allowed it.
        if Party::script(alias) == Party::Operator && self.find_binding(alias)?.is_none() {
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
        Ok(Address { alias: self.name_of(&party)?, pin: Pin { party, revision: 0 } })
    }
}
