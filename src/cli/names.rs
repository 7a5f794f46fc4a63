//! What the commands call a session in their text: its alias, as the console does.

use std::collections::HashMap;

use courier_core::Result;
use courier_core::mailbox::View;
use courier_core::model::Party;
use courier_core::wire::{Event, Status};

/// By each party's text, as in `codex/01a2`.
#[derive(Default)]
pub struct Names(HashMap<String, String>);

impl Names {
    pub fn of_actors(view: &View, events: &[Event]) -> Result<Self> {
        Self::default().with(view, events.iter().filter_map(|event| event.actor.parse().ok()))
    }

    pub fn with_senders<'a>(
        self,
        view: &View,
        statuses: impl IntoIterator<Item = &'a Status>,
    ) -> Result<Self> {
        self.with(view, statuses.into_iter().map(|status| status.message.sender()))
    }

    fn with(mut self, view: &View, parties: impl Iterator<Item = Party>) -> Result<Self> {
        for party in parties {
            let text = party.to_string();
            if !self.0.contains_key(&text) {
                let alias = view.label_of(&party)?;
                self.0.insert(text.clone(), alias.map_or(text, |alias| alias.to_string()));
            }
        }
        Ok(self)
    }

    /// An actor that is no party, such as the worker, keeps its own word.
    pub fn of<'a>(&'a self, party: &'a str) -> &'a str {
        self.0.get(party).map_or(party, String::as_str)
    }
}
