//! A plan as `plan status`, the console and the report show it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Page;
use crate::git::ObjectId;
use crate::model::PlanState;
use crate::plan::{PlanName, StepId};
use crate::{Alias, Harness, MessageId, Project, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlanStatus {
    pub name: PlanName,
    pub state: PlanState,
    pub project: Project,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub tokens: u64,
    pub max_tokens: Option<u64>,
    /// The hosts that have done tasks of its, and told no tokens for them.
    pub uncounted: Vec<Harness>,
    /// Holds no zeros.
    pub counts: BTreeMap<Phase, usize>,
    /// Wave by wave.
    pub tasks: Page<StepStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StepStatus {
    pub id: StepId,
    pub to: Alias,
    pub after: Vec<StepId>,
    pub wave: u32,
    pub phase: Phase,
    /// What it waits for, why it is stuck or has failed, or where it has landed.
    pub detail: String,
    pub message_id: Option<MessageId>,
    /// Who has it, or had it last.
    pub member: Option<Alias>,
    pub rounds: u32,
    pub seconds: Option<f64>,
    pub tokens: u64,
    pub landed: Option<ObjectId>,
}

text_enum! {
    /// Where a step stands, in one word.
    Phase {
        Done,
        Running,
        AtGate,
        /// It is ready, and no member has it yet.
        Queued,
        /// For steps before it that can still complete.
        Waiting,
        /// It needs a person.
        Stuck,
        Failed,
        /// A step before it has failed.
        Blocked,
        Cancelled,
    }
}

impl Phase {
    pub fn words(self) -> &'static str {
        if self == Self::AtGate { "at a gate" } else { self.as_str() }
    }
}

impl PlanStatus {
    /// As in "12 done, 3 running, 15 waiting".
    pub fn tally(&self) -> String {
        let counts: Vec<_> =
            self.counts.iter().map(|(phase, count)| format!("{count} {}", phase.words())).collect();
        counts.join(", ")
    }

    pub fn is_out_of_tokens(&self) -> bool {
        self.state == PlanState::Paused && self.max_tokens.is_some_and(|most| self.tokens >= most)
    }

    /// As in "1200 of 5000; not counted: shell".
    pub fn describe_tokens(&self) -> String {
        let hosts: Vec<_> = self.uncounted.iter().map(|harness| harness.as_str()).collect();
        let most = self.max_tokens.map(|most| format!(" of {most}")).unwrap_or_default();
        match hosts.as_slice() {
            [] => format!("{}{most}", self.tokens),
            _ => format!("{}{most}; not counted: {}", self.tokens, hosts.join(", ")),
        }
    }
}
