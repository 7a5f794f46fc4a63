//! A plan as its file gives it: tasks, what each comes after, and the pools that Courier is to start for them.
//!
//! It is data, with no loops or conditions. [`crate::model::PlanRecord`] is one that has been started.

mod file;
mod order;
mod table;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::agents::{BRANCH_PREFIX, Interface, Recipe};
use crate::mailbox::Edits;
use crate::model::Terms;
use crate::wire::Page;
use crate::{Alias, Error, Harness, Result, Tag, limits};

name_type!(
    /// It is also its tasks' tag.
    PlanName,
    check_name
);
name_type!(
    /// A task's id within its plan.
    StepId,
    check_name
);

/// A dot is kept out, since it parts a plan's name from its pool's.
fn check_name(text: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if (1..=limits::PLAN_NAME_CHARS).contains(&text.len())
        && !text.starts_with('-')
        && text.bytes().all(is_allowed)
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a name in a plan must be 1 to {} characters from A-Z, a-z, 0-9, _ and -, and not start with -",
        limits::PLAN_NAME_CHARS
    )))
}

impl PlanName {
    pub fn tag(&self) -> Result<Tag> {
        self.as_str().parse()
    }

    /// How the branches of its tasks begin.
    pub fn branch_prefix(&self) -> String {
        format!("{BRANCH_PREFIX}{self}--")
    }
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub name: PlanName,
    pub name_line: usize,
    pub max_tokens: Option<u64>,
    /// Each with its line.
    pub pools: Vec<(OwnPool, usize)>,
    pub entries: Vec<Entry>,
}

/// A step, with where the file has it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub step: Step,
    /// From 1. The steps of one wave can run together, once those of the waves before have completed.
    pub wave: u32,
    pub lines: Lines,
}

/// For a gate that the step has by default, it is the line of that default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lines {
    pub id: usize,
    pub to: usize,
    pub after: usize,
    pub check: usize,
    pub review: usize,
    pub land: usize,
}

/// One task of a plan. The mailbox stores this as JSON, so renaming a field takes a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub id: StepId,
    pub to: Alias,
    pub after: Vec<StepId>,
    pub terms: Terms,
    pub body: String,
}

/// A pool whose agents Courier starts for the plan, and stops at its end. It is stored as a [`Step`] is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnPool {
    /// As in `upload.coders`.
    pub name: Alias,
    /// As in `upload.coders-1`.
    pub members: Vec<Alias>,
    pub harness: Harness,
    pub model: Option<String>,
    pub args: Vec<String>,
}

impl OwnPool {
    /// Each agent gets a worktree that is made from `folder`.
    pub fn recipes(&self, folder: &Path) -> Vec<Recipe> {
        let recipe = |alias: &Alias| Recipe {
            agent: None,
            harness: self.harness,
            alias: Some(alias.clone()),
            cwd: folder.to_owned(),
            model: self.model.clone(),
            session_id: None,
            arguments: self.args.clone(),
            interface: Interface::Terminal,
            state_variables: None,
        };
        self.members.iter().map(recipe).collect()
    }
}

impl Plan {
    pub fn own_pool(&self, name: &Alias) -> Option<&OwnPool> {
        self.pools.iter().map(|(pool, _)| pool).find(|pool| pool.name == *name)
    }

    /// Each alias or pool that it gives work to, with the first line that does so.
    pub fn targets(&self) -> Vec<(&Alias, usize)> {
        let named = self.entries.iter().flat_map(|Entry { step, lines, .. }| {
            [(&step.to, lines.to)]
                .into_iter()
                .chain(step.terms.review.iter().map(|reviewer| (reviewer, lines.review)))
        });
        let mut targets: Vec<_> = named.collect();
        targets.sort();
        targets.dedup_by_key(|(alias, _)| *alias);
        targets
    }

    pub fn waves(&self) -> Vec<Vec<StepId>> {
        let mut waves = vec![
            Vec::new();
            self.entries.iter().map(|entry| entry.wave as usize).max().unwrap_or(0)
        ];
        for entry in self.entries.iter().filter(|entry| entry.wave > 0) {
            waves[entry.wave as usize - 1].push(entry.step.id.clone());
        }
        waves
    }
}

/// A mistake, or a warning.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Comment {
    pub line: usize,
    pub text: String,
}

impl Comment {
    pub fn at(line: usize, text: impl Into<String>) -> Self {
        Self { line, text: text.into() }
    }

    /// In the order of their lines. A mistake in a default is named once, however many tasks have it.
    pub fn sorted(mut comments: Vec<Self>) -> Page<Self> {
        const MOST: usize = 1_000;
        comments.sort();
        comments.dedup();
        let total = comments.len() as u64;
        comments.truncate(MOST);
        Page::new(comments, total)
    }
}

impl std::fmt::Display for Comment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.text)
    }
}

/// All that `plan check` finds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    pub name: PlanName,
    pub mistakes: Page<Comment>,
    pub warnings: Page<Comment>,
    pub waves: Page<Vec<StepId>>,
    /// How it differs from the plan of that name that was started before, if there is one.
    pub edits: Option<Edits>,
    /// The agents that a start needs.
    pub agents: Page<WantedAgent>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WantedAgent {
    /// That of its pool.
    pub line: usize,
    #[serde(flatten)]
    pub recipe: Recipe,
}

impl Checked {
    /// An error that names the first mistakes, if there are any.
    pub fn refuse_mistakes(&self) -> Result<()> {
        refuse(&self.mistakes)
    }
}

pub(crate) fn refuse(mistakes: &Page<Comment>) -> Result<()> {
    const NAMED: usize = 20;
    if mistakes.total == 0 {
        return Ok(());
    }
    let named: String =
        mistakes.items.iter().take(NAMED).map(|mistake| format!("\n  {mistake}")).collect();
    let rest =
        if mistakes.total > NAMED as u64 { "\n`courier plan check` names the rest." } else { "" };
    Err(Error::invalid(format!(
        "the plan has {} mistake(s), and nothing was stored:{named}{rest}",
        mistakes.total
    )))
}
