//! The mistakes in a plan that only the mailbox can show: names that it does not know, and edits that come too late.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::NewPlan;
use crate::agents::own_worktree_of;
use crate::mailbox::View;
use crate::mailbox::pools::reviews_itself;
use crate::model::{PlanRecord, PlanState, StateName, StepRecord, StepState};
use crate::plan::{Comment, Entry, Plan, StepId};
use crate::{Alias, Project, Result, text};

/// How a file differs from the plan of its name that was started before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edits {
    pub added: Vec<StepId>,
    pub changed: Vec<StepId>,
    pub removed: Vec<StepId>,
    /// How many of its tasks have completed, and will not be done again.
    pub completed: usize,
    /// How many have failed, and wait for `plan retry`.
    pub failed: usize,
    /// Whether any task would run, so that the plan needs its agents.
    pub leaves_work: bool,
}

impl View<'_> {
    /// The edits are `None` for a plan that has not been started before.
    pub fn check_plan(&self, new: &NewPlan) -> Result<(Vec<Comment>, Option<Edits>)> {
        let (plan, folder) = (&new.plan, &new.settings.folder);
        let mut mistakes = self.unknown_names(plan)?;
        mistakes.extend(self.taken_names(plan)?);
        mistakes.extend(self.strangers(plan, folder)?);
        mistakes.extend(self.impossible_gates(plan)?);
        let Some(stored) = self.find_plan(&plan.name)? else { return Ok((mistakes, None)) };
        let project = Project::of(&stored.settings.folder);
        if project != Project::of(folder) {
            let text = format!(
                "a plan `{}` belongs to {}. Start it there, or give this one another name.",
                plan.name,
                project.as_str()
            );
            mistakes.push(Comment::at(plan.name_line, text));
            return Ok((mistakes, None));
        }
        mistakes.extend(
            self.objection_to_restart(&stored, new)?.map(|text| Comment::at(plan.name_line, text)),
        );
        let edits = self.compare(plan, &mut mistakes)?;
        Ok((mistakes, Some(edits)))
    }

    /// An agent may go on only with its own plan, and not against the operator's word.
    fn objection_to_restart(&self, former: &PlanRecord, new: &NewPlan) -> Result<Option<String>> {
        let (name, starter) = (&former.name, &former.starter.party);
        let is_own = *starter == new.starter.party
            || self.heir_of(starter)?.as_ref() == Some(&new.starter.party);
        let is_halted = former.state == PlanState::Cancelled
            || (former.state == PlanState::Paused && !former.is_out_of_tokens());
        Ok(match (new.is_from_agent, is_own, is_halted) {
            (true, false, _) => {
                Some(format!("a plan `{name}` was started by {starter}. Give yours another name."))
            }
            (true, _, true) => Some(format!(
                "the user has {} `{name}`. Ask the user to start it again.",
                former.state
            )),
            _ => None,
        })
    }

    fn unknown_names(&self, plan: &Plan) -> Result<Vec<Comment>> {
        let mut unknown = HashMap::new();
        let own =
            plan.pools.iter().filter_map(|(pool, _)| Some(pool.name.as_str().split_once('.')?.1));
        let targets = self.targets()?;
        let known: Vec<_> = own.chain(targets.iter().map(Alias::as_str)).collect();
        for (target, _) in plan.targets() {
            let is_known = plan.own_pool(target).is_some()
                || self.is_pool(target)?
                || self.means_operator(target)?
                || self.session_called(target)?.is_some();
            if !is_known {
                let suggestion = text::suggestion(target.as_str(), known.iter().copied());
                unknown.insert(target, format!("`{target}` is no pool, alias or session.{suggestion} `courier sessions` and `courier pool list` show them."));
            }
        }
        let named = plan.entries.iter().flat_map(|Entry { step, lines, .. }| {
            [(Some(&step.to), lines.to), (step.terms.review.as_ref(), lines.review)]
        });
        Ok(named.filter_map(|(name, line)| Some(Comment::at(line, unknown.get(name?)?))).collect())
    }

    fn taken_names(&self, plan: &Plan) -> Result<Vec<Comment>> {
        let mut mistakes = Vec::new();
        for (pool, line) in &plan.pools {
            let is_anothers = self.is_pool(&pool.name)?
                && self.pool(&pool.name)?.plan.as_ref() != Some(&plan.name);
            if is_anothers || self.session_called(&pool.name)?.is_some() {
                mistakes.push(Comment::at(
                    *line,
                    format!(
                        "this pool would be `{}`, and that name is taken. Choose another.",
                        pool.name
                    ),
                ));
            }
        }
        Ok(mistakes)
    }

    /// A plan takes an agent of one of its names for its own, and stops that at its end.
    fn strangers(&self, plan: &Plan, folder: &Path) -> Result<Vec<Comment>> {
        let mut mistakes = Vec::new();
        for (member, line) in plan
            .pools
            .iter()
            .flat_map(|(pool, line)| pool.members.iter().map(|member| (member, *line)))
        {
            let Some(session) =
                self.session_called(member)?.filter(|it| it.state.name() != StateName::Gone)
            else {
                continue;
            };
            let its_folder = Path::new(&session.cwd);
            if own_worktree_of(its_folder).is_none()
                || Project::of(its_folder) != Project::of(folder)
            {
                mistakes.push(Comment::at(line, format!("one of its agents would be `{member}`, which names {}. Choose another name.", session.key())));
            }
        }
        Ok(mistakes)
    }

    fn impossible_gates(&self, plan: &Plan) -> Result<Vec<Comment>> {
        let members = |name| {
            plan.own_pool(name)
                .map_or_else(|| self.members_of(name), |pool| Ok(pool.members.clone()))
        };
        let (mut mistakes, mut judged) = (Vec::new(), HashSet::new());
        for Entry { step, lines, .. } in &plan.entries {
            if step.terms.needs_a_folder() && self.means_operator(&step.to)? {
                let text = "the operator has no folder in which work could be checked or landed. Give this task `check = false` and `land = false`.";
                mistakes.push(Comment::at(lines.to, text));
            }
            if let Some(reviewer) = &step.terms.review
                && judged.insert((&step.to, reviewer, lines.review))
                && (*reviewer == step.to
                    || self.must_review_itself(&members(&step.to)?, &members(reviewer)?)?)
            {
                mistakes.push(Comment::at(lines.review, reviews_itself(&step.to)));
            }
        }
        Ok(mistakes)
    }

    fn compare(&self, plan: &Plan, mistakes: &mut Vec<Comment>) -> Result<Edits> {
        let mut written: HashMap<_, _> =
            plan.entries.iter().map(|entry| (&entry.step.id, entry)).collect();
        let (mut edits, mut states) = (Edits::default(), HashMap::new());
        for stored in self.steps_of(&plan.name)? {
            let (id, entry) = (&stored.step.id, written.remove(&stored.step.id));
            states.insert(id.clone(), stored.state);
            edits.completed += usize::from(stored.state == StepState::Completed);
            edits.failed += usize::from(stored.state == StepState::Failed && entry.is_some());
            if entry.is_some_and(|entry| entry.step == stored.step) {
                continue;
            }
            if self.has_begun(&stored)? {
                mistakes.push(too_late(plan, &stored, entry));
            }
            if entry.is_some() {
                edits.changed.push(id.clone())
            } else {
                edits.removed.push(id.clone())
            }
        }
        let ids = plan.entries.iter().map(|entry| &entry.step.id);
        edits.added = ids.filter(|id| written.contains_key(id)).cloned().collect();
        let is_done = |id: &StepId| states.get(id) == Some(&StepState::Completed);
        edits.leaves_work = plan.entries.iter().any(|Entry { step, .. }| {
            !is_done(&step.id)
                && states.get(&step.id) != Some(&StepState::Failed)
                && step.after.iter().all(is_done)
        });
        Ok(edits)
    }

    /// A step that has failed or was cancelled would begin anew, and so may be mended first.
    fn has_begun(&self, stored: &StepRecord) -> Result<bool> {
        Ok(match (stored.state, &stored.task) {
            (StepState::Open, Some(id)) => {
                self.find_task(id)?.is_some_and(|it| !it.is_unassigned() || !it.losses.is_empty())
            }
            (state, _) => state == StepState::Completed,
        })
    }
}

fn too_late(
    plan: &Plan,
    StepRecord { step, state, .. }: &StepRecord,
    entry: Option<&Entry>,
) -> Comment {
    let (id, state) =
        (&step.id, if *state == StepState::Completed { "completed" } else { "begun" });
    let Some(Entry { step: edited, lines, .. }) = entry else {
        return Comment::at(
            plan.name_line,
            format!(
                "the task `{id}` has {state}, and is missing. Put it back, or give the plan another name."
            ),
        );
    };
    let differences = [
        ("`to`", edited.to != step.to),
        ("`body`", edited.body != step.body),
        ("`after`", edited.after != step.after),
        ("gates", edited.terms != step.terms),
    ];
    let what: Vec<_> =
        differences.into_iter().filter_map(|(what, differs)| differs.then_some(what)).collect();
    let text = format!(
        "`{id}` has {state}, so its {} cannot change. Put that back, or give the plan another name.",
        what.join(" and ")
    );
    Comment::at(lines.id, text)
}
