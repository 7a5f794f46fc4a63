//! An attention item: something that only a person can move.

use super::Party;
use crate::plan::PlanName;
use crate::{Alias, MessageId, SessionKey, Timestamp, digest};

text_enum! {
    /// In the order of their urgency.
    ItemKind { Approval, Question, Review, Gate, Gone, Stalled, Held, Limited, Failed }
}

/// What an item is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// A session's state. It stands for all of that session's open tasks.
    Session(SessionKey),
    Message(MessageId),
    /// The records that the memory outbox could not deliver.
    Memories,
    /// A pool, or an alias in a plan, whose tasks nobody can take.
    Pool(Alias),
    /// A plan that has run out of tokens.
    Plan(PlanName),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub kind: ItemKind,
    pub subject: Subject,
    /// The agent that it concerns, and what to call that. For a question, it is the asker.
    pub party: Option<Party>,
    pub alias: Option<Alias>,
    /// For a session, its oldest open task.
    pub message_id: Option<MessageId>,
    pub detail: String,
    pub since: Timestamp,
    /// Tells it from a later item of the same subject. It is `since`, but for an end that readers
    /// and the worker notice at different times.
    pub occasion: Timestamp,
    /// The command that moves it. `None` if that takes the agent's own terminal, which `detail` then names.
    pub command: Option<String>,
    /// All that an approval would grant, if it can be answered from outside. It is never stored.
    pub asks: Option<String>,
}

impl Item {
    /// What a command takes. A message's item has the message's id.
    pub fn id(&self) -> String {
        match &self.subject {
            Subject::Message(id) => id.to_string(),
            _ => format!("att_{}", self.fingerprint()),
        }
    }

    /// As much of the id as a person needs.
    pub fn short_id(&self) -> String {
        match &self.subject {
            Subject::Message(id) => id.short().to_owned(),
            _ => self.id(),
        }
    }

    /// For an approval whose host has said what it asks for, and will take an answer from outside.
    pub fn make_answerable(&mut self, asks: String) {
        self.command = Some(self.approve_command());
        self.asks = Some(asks);
    }

    pub fn approve_command(&self) -> String {
        format!("courier approve {}", self.id())
    }

    /// Tells this item from a later one of the same subject, so that a dismissal covers only what was seen.
    pub fn fingerprint(&self) -> String {
        let subject = match &self.subject {
            Subject::Session(session) => session.to_string(),
            Subject::Message(id) => id.to_string(),
            Subject::Memories => String::new(),
            Subject::Pool(name) => name.to_string(),
            Subject::Plan(name) => name.to_string(),
        };
        digest(format!("{} {subject} {}", self.kind, self.occasion.0))[..8].to_owned()
    }
}
