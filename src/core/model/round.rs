//! A round: one report on a task with gates, the work that it names, and each gate's evidence.
//!
//! The mailbox stores a round as JSON, so renaming a field or a variant here takes a migration.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Attachment, Identity, ReviewVerdict, TaskStage};
use crate::git::ObjectId;
use crate::{Alias, MessageId, Timestamp, short_duration};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// Its place among the task's rounds, from 0.
    pub index: usize,
    /// From 1. A round that was voided is begun again under the same number.
    pub number: u32,
    pub claim: Claim,
    /// Where its receiver worked. `None` if that is not known, as for the operator.
    pub folder: Option<PathBuf>,
    /// `None` until it has been looked at, and outside a repository.
    pub work: Option<Work>,
    /// The untracked files and folders that the task's checks have made, which are no part of the work.
    pub leftovers: Vec<String>,
    pub check: Option<CheckRun>,
    pub review: Option<Review>,
    /// The check of the work as it is merged with the branch.
    pub merged_check: Option<CheckRun>,
    pub state: RoundState,
}

/// A report that has yet to pass its gates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub at: Timestamp,
    pub identity: Identity,
    pub attachments: Vec<Attachment>,
    pub text: String,
}

/// The files as the gates saw them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub commit: Option<ObjectId>,
    /// It covers uncommitted work too.
    pub tree: ObjectId,
    /// The commit that the diff is taken from.
    pub base: Option<ObjectId>,
    pub changed_files: usize,
    /// The first of those that seem to be tests, or that the check names.
    pub changed_tests: Vec<String>,
    pub diff: Attachment,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub outcome: CheckOutcome,
    /// `None` if its time ran out.
    pub exit_code: Option<i32>,
    pub seconds: f64,
    /// The last lines of `log`.
    pub tail: String,
    pub log: Attachment,
}

text_enum! {
    CheckOutcome { Passed, Failed, CouldNotRun }
}

impl CheckRun {
    /// As in "failed with exit code 1 after 3s".
    pub fn describe(&self) -> String {
        let time = short_duration(self.seconds);
        match (self.outcome, self.exit_code) {
            (CheckOutcome::Passed, _) => format!("passed in {time}"),
            (CheckOutcome::Failed, Some(code)) => {
                format!("failed with exit code {code} after {time}")
            }
            (CheckOutcome::Failed, None) => {
                format!("failed: it was ended at its time limit, after {time}")
            }
            (CheckOutcome::CouldNotRun, Some(code)) => format!("could not run (exit code {code})"),
            (CheckOutcome::CouldNotRun, None) => {
                format!("could not run (ended at its time limit, after {time})")
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// The task that asks for the verdict.
    pub id: MessageId,
    pub reviewer: Alias,
    pub verdict: Option<ReviewVerdict>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RoundState {
    Open(AtGate),
    /// With the commit that the branch was moved to, if the task was to land.
    Passed {
        landed: Option<ObjectId>,
    },
    /// The task went back to its receiver or, in its last round, failed.
    Failed {
        reason: String,
    },
    /// The work changed after a gate had seen it.
    Voided {
        reason: String,
    },
    /// The task ended in another way.
    Abandoned,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AtGate {
    pub step: GateStep,
    /// How often a check or a merge has had to begin again since the report, or since the operator's retry.
    pub repeats: u32,
    /// Why it waits for the operator.
    pub trouble: Option<Trouble>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub detail: String,
    pub since: Timestamp,
}

/// Each step that acts is stored before it begins, so that the next worker knows what may have happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateStep {
    /// It waits for its receiver to come to rest, and for room among the checks.
    Reported,
    /// The work is being looked at, and checked if the task has a check.
    Checking,
    InReview,
    /// The reviewer has accepted it, and the work must still be what the reviewer saw.
    Accepted,
    /// It waits for its turn on the branch.
    ReadyToLand,
    Merging,
    /// The branch is being moved. Nothing else can end the task meanwhile.
    Moving {
        from: Option<ObjectId>,
        to: ObjectId,
    },
}

impl GateStep {
    pub fn stage(&self) -> TaskStage {
        match self {
            Self::Reported => TaskStage::Reported,
            Self::Checking => TaskStage::Check,
            Self::InReview | Self::Accepted => TaskStage::Review,
            Self::ReadyToLand | Self::Merging | Self::Moving { .. } => TaskStage::Land,
        }
    }
}

impl Round {
    pub fn at_gate(&self) -> Option<&AtGate> {
        match &self.state {
            RoundState::Open(at_gate) => Some(at_gate),
            _ => None,
        }
    }

    pub fn step(&self) -> Option<&GateStep> {
        self.at_gate().map(|at_gate| &at_gate.step)
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.at_gate()?.trouble.as_ref()
    }

    /// Whether the worker is its next mover.
    pub fn is_for_worker(&self) -> bool {
        self.at_gate().is_some_and(|it| it.trouble.is_none() && it.step != GateStep::InReview)
    }

    pub fn is_moving_its_branch(&self) -> bool {
        self.is_for_worker() && matches!(self.step(), Some(GateStep::Moving { .. }))
    }

    /// All that it keeps beside the mailbox.
    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut Attachment> {
        let logs = self.check.iter_mut().chain(&mut self.merged_check).map(|run| &mut run.log);
        self.claim
            .attachments
            .iter_mut()
            .chain(logs)
            .chain(self.work.as_mut().map(|work| &mut work.diff))
    }
}
