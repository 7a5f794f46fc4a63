//! What `courier report` shows.

use serde::Serialize;

use super::{Page, Phase};
use crate::git::{Branch, ObjectId};
use crate::model::{Item, PlanState};
use crate::plan::{PlanName, StepId};
use crate::{Alias, Harness, MessageId, Tag, Timestamp};

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// `None` if it covers all that the mailbox has.
    pub since: Option<Timestamp>,
    pub until: Timestamp,
    pub totals: Totals,
    /// What needs a person now, but for the failed tasks.
    pub stuck: Page<Item>,
    /// Expired tasks are among these.
    pub failed: Page<ReportedTask>,
    pub done: Page<ReportedTask>,
    pub landed: Page<ReportedTask>,
    pub cancelled: Page<ReportedTask>,
    pub open: Page<ReportedTask>,
    pub agents: Page<AgentTotals>,
    pub plans: Page<PlanTotals>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReportedTask {
    pub id: MessageId,
    pub tag: Option<Tag>,
    pub step: Option<StepId>,
    /// The start of its body's first line.
    pub title: String,
    pub to: Alias,
    /// Who has it, or had it last.
    pub agent: Option<Alias>,
    /// Its stage, or else its state.
    pub state: &'static str,
    /// Why it has failed, was cancelled or is held up. For one that is done, the start of its result.
    pub detail: String,
    pub branch: Option<Branch>,
    pub landed: Option<ObjectId>,
    pub rounds: u32,
    /// From its first delivery to its end, or until now.
    pub seconds: Option<f64>,
    /// Its reviews' are not among them. `None` where no host has told any.
    pub tokens: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    pub done: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub open: u64,
    pub landed: u64,
    /// The verdicts that were given.
    pub reviews: u64,
    /// How often a task went back to its pool.
    pub lost: u64,
    pub rounds: u64,
    /// How long tasks and reviews were with their receivers, added up.
    pub seconds: f64,
    /// `None` where no host has told any.
    pub tokens: Option<u64>,
}

impl std::ops::AddAssign<&Self> for Totals {
    fn add_assign(&mut self, more: &Self) {
        self.done += more.done;
        self.failed += more.failed;
        self.cancelled += more.cancelled;
        self.open += more.open;
        self.landed += more.landed;
        self.reviews += more.reviews;
        self.lost += more.lost;
        self.rounds += more.rounds;
        self.seconds += more.seconds;
        self.tokens = self.tokens.into_iter().chain(more.tokens).reduce(u64::saturating_add);
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct AgentTotals {
    pub agent: Alias,
    pub harness: Harness,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlanTotals {
    pub plan: PlanName,
    pub state: PlanState,
    /// Where all of its steps stand now, whenever they ran.
    pub steps: std::collections::BTreeMap<Phase, usize>,
    /// The same in words.
    #[serde(skip)]
    pub tally: String,
    #[serde(flatten)]
    pub totals: Totals,
}
