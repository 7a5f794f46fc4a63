//! A task's gates: what must hold before its receiver's report completes it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Party;
use crate::git::{Branch, ObjectId};
use crate::{Alias, Error, Result, limits};

/// The gates that a sender names. They are passed in this order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// A shell command, which must exit with 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Alias>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub land: Option<Branch>,
    /// How many reports its receiver may make.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounds: Option<u32>,
}

impl Terms {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn most_rounds(&self) -> u32 {
        self.rounds.unwrap_or(limits::USUAL_ROUNDS)
    }

    /// Whether Courier runs something where the receiver works.
    pub fn needs_a_folder(&self) -> bool {
        self.check.is_some() || self.land.is_some()
    }

    /// Refuses a check or a landing for a receiver whose files are out of this machine's sight.
    pub fn check_for(&self, alias: &Alias, receiver: &Party) -> Result<()> {
        match receiver.machine().filter(|_| self.needs_a_folder()) {
            Some(machine) => Err(Error::refused(format!(
                "`{alias}` works on the machine `{machine}`, so its work can be neither checked nor landed: its files are not \
                 here, and no machine runs a command for another. Leave out the check and the branch; a review works."
            ))),
            None => Ok(()),
        }
    }

    pub fn check_limits(&self) -> Result<()> {
        if self.rounds.is_some() && !self.needs_a_folder() && self.review.is_none() {
            return Err(Error::invalid(
                "rounds are those of a task's gates. Name a check, a reviewer or a branch too.",
            ));
        }
        if !(1..=limits::ROUNDS).contains(&self.most_rounds()) {
            return Err(Error::invalid(format!(
                "a task has 1 to {} rounds. Choose among those.",
                limits::ROUNDS
            )));
        }
        let is_no_command = |it: &str| {
            it.trim().is_empty() || it.contains('\0') || it.chars().count() > limits::COMMAND_CHARS
        };
        if self.check.as_deref().is_some_and(is_no_command) {
            return Err(Error::invalid(format!(
                "a check is a shell command of 1 to {} characters. Put a longer one in a script.",
                limits::COMMAND_CHARS
            )));
        }
        Ok(())
    }

    /// As in "check `cargo test`, review by ada, land on next".
    pub fn describe(&self) -> String {
        let gates = [
            self.check.as_ref().map(|command| format!("check `{command}`")),
            self.review.as_ref().map(|reviewer| format!("review by {reviewer}")),
            self.land.as_ref().map(|branch| format!("land on {branch}")),
        ];
        gates.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// The terms, with all that was settled at the send. The mailbox stores this as JSON, so renaming a field takes a migration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gates {
    pub terms: Terms,
    /// The party that the reviewer's alias named at the send. It is nobody if the worker is to choose one for each review.
    pub reviewer: Option<Party>,
    /// The commit that the receiver's work is counted from. `None` outside a repository, and before its first commit.
    pub start: Option<ObjectId>,
    /// The rounds that were spent before a resend.
    pub spent_before: u32,
    /// The config file whose `[checks]` applies.
    pub config: PathBuf,
    /// The operator's PATH, if that is known.
    pub search_path: Option<String>,
}

text_enum! {
    /// Where an open task stands, if it has gates or no receiver.
    TaskStage {
        /// No member of its pool has it.
        Unassigned,
        /// Its receiver has yet to report.
        Work,
        /// Its receiver has reported, and the gates begin once it is at rest.
        Reported,
        Check,
        Review,
        Land,
        /// It has gone back to its receiver.
        Rework,
    }
}

impl TaskStage {
    /// Whether its receiver has nothing to do for it.
    pub fn is_a_gate(self) -> bool {
        !matches!(self, Self::Unassigned | Self::Work | Self::Rework)
    }
}

text_enum! {
    ReviewVerdict { Accept, Reject }
}
