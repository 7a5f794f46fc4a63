//! A plan that has been started, and how far each of its steps has got. [`crate::plan`] has what its file says.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Caller, Workplace};
use crate::agents::Recipe;
use crate::git::ObjectId;
use crate::plan::{OwnPool, PlanName, Step, StepId};
use crate::{Alias, Harness, MessageId, Timestamp};

#[derive(Clone, Debug, PartialEq)]
pub struct PlanRecord {
    pub name: PlanName,
    pub state: PlanState,
    /// The sender of its tasks.
    pub starter: Caller,
    pub started_at: Timestamp,
    /// When it came into its state.
    pub changed_at: Timestamp,
    /// What its tasks and their reviews have used, as far as their hosts tell.
    pub tokens: u64,
    pub max_tokens: Option<u64>,
    pub must_stop_agents: bool,
    pub settings: PlanSettings,
}

text_enum! {
    PlanState {
        Running,
        /// What has begun goes on, and nothing else is given out.
        Paused,
        Completed,
        /// All that could run has ended, and some step has not completed.
        Failed,
        Cancelled,
    }
}

impl PlanState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Paused)
    }
}

impl PlanRecord {
    pub fn is_out_of_tokens(&self) -> bool {
        self.max_tokens.is_some_and(|most| self.tokens >= most)
    }

    /// The agents of its own pools.
    pub fn recipes(&self) -> Vec<Recipe> {
        self.settings.pools.iter().flat_map(|pool| pool.recipes(&self.settings.folder)).collect()
    }
}

/// What was settled at its start. The mailbox stores this as JSON, so renaming a field takes a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanSettings {
    /// Where it was started. Its agents' worktrees are made from here.
    pub folder: PathBuf,
    /// These two are as in [`super::Gates`].
    pub config: PathBuf,
    pub search_path: Option<String>,
    pub pools: Vec<OwnPool>,
    /// Every agent that its pools have had, also before an edit made one smaller.
    pub agents: Vec<Alias>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StepRecord {
    pub step: Step,
    pub state: StepState,
    /// Its latest task, which a prune may have removed.
    pub task: Option<MessageId>,
    pub wave: u32,
    pub tokens: u64,
    pub outcome: Option<StepOutcome>,
}

text_enum! {
    StepState {
        /// For the steps that it comes after. It has no task yet.
        Waiting,
        Open,
        Completed,
        /// Its task has failed, or was cancelled by itself. Only `plan retry` gives it another.
        Failed,
        /// With its whole plan. It waits again if that is started again.
        Cancelled,
    }
}

/// What a step keeps of its task once that has ended. The mailbox stores this as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepOutcome {
    /// Who had it last.
    pub member: Option<(Alias, Harness)>,
    /// Why it did not complete.
    pub reason: Option<String>,
    pub rounds: u32,
    /// From its delivery to its end.
    pub seconds: Option<f64>,
    pub trace: Option<Trace>,
    /// With no trace of its own: the steps before it that have one.
    pub stands_for: Vec<StepId>,
}

/// Where a completed step's work is to be found, for those that come after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trace {
    Landed(ObjectId),
    /// It may not all be committed.
    Branch(Workplace),
    /// What its gates saw, in a folder that is not Courier's.
    Commit(ObjectId),
}
