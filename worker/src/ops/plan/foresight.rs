//! What would stop a plan in the night, as far as its members and their folders show it now.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use courier_core::agents::{Recipe, Roster, holds_mail_with, may_ask_with};
use courier_core::config::Config;
use courier_core::git::{Checkout, Git};
use courier_core::hosts::Habit;
use courier_core::mailbox::NewPlan;
use courier_core::model::{Session, StateName};
use courier_core::plan::{Comment, Entry, OwnPool, Plan};
use courier_core::{Alias, Project, Result, platform};

use crate::ops::gates::{check_fence, start_in};
use crate::programs;
use crate::routes::{self, barrier};
use crate::runtime::Worker;

/// Returns the mistakes and the warnings. It blocks.
pub fn look_ahead(worker: &Worker, new: &NewPlan) -> Result<(Vec<Comment>, Vec<Comment>)> {
    let NewPlan { plan, settings, .. } = new;
    let config = worker.settings.of_client(Some(&settings.config))?;
    let git = programs::git(worker, settings.search_path.clone());
    let mut mistakes = unfit_folders(worker, &git, new)?;
    if let Some((_, line)) = plan.pools.first().filter(|_| !has_a_commit(&git, &settings.folder)) {
        let text = format!(
            "its agents get worktrees, and {} is in no Git repository with a commit. Start the plan in one.",
            settings.folder.display()
        );
        mistakes.push(Comment::at(*line, text));
    }
    if let Some(entry) =
        plan.entries.iter().find(|entry| entry.step.terms.check.is_some() && config.checks.confine)
    {
        mistakes
            .extend(check_fence().err().map(|cause| Comment::at(entry.lines.check, cause.message)));
    }
    let mut warnings = Vec::new();
    for (pool, line) in &plan.pools {
        warnings.extend(
            doubts_of_own_pool(pool, &config).into_iter().map(|text| Comment::at(*line, text)),
        );
    }
    warnings.extend(outdated_agents(worker, new)?);
    for (target, line) in
        plan.targets().into_iter().filter(|(target, _)| plan.own_pool(target).is_none())
    {
        for (alias, session) in sessions_of(worker, target)? {
            let doubts = doubts_of_session(worker, &session, plan, &settings.folder);
            warnings.extend(
                doubts.into_iter().map(|doubt| Comment::at(line, format!("`{alias}` {doubt}"))),
            );
        }
    }
    Ok((mistakes, warnings))
}

/// An agent that runs may be in the middle of a task, so an edit of its pool does not restart it.
fn outdated_agents(
    worker: &Worker,
    NewPlan { plan, settings, .. }: &NewPlan,
) -> Result<Vec<Comment>> {
    let agents = Roster::of(&worker.paths).all()?;
    let wanted = plan.pools.iter().flat_map(|(pool, line)| {
        pool.recipes(&settings.folder).into_iter().map(|recipe| (recipe, *line))
    });
    let warning = |(wanted, line): (Recipe, usize)| {
        let agent = agents.iter().find(|it| {
            it.is_live() && it.recipe.alias == wanted.alias && !it.recipe.meets(&wanted)
        })?;
        let text = format!(
            "`{0}` runs, and keeps its old host, model and `args`. To change them, run `courier stop {0}` and start the plan again.",
            agent.label()
        );
        Some(Comment::at(line, text))
    };
    Ok(wanted.filter_map(warning).collect())
}

fn has_a_commit(git: &Git, folder: &Path) -> bool {
    Checkout::find(git, folder)
        .and_then(|found| found.map_or(Ok(None), |it| it.head()))
        .is_ok_and(|head| head.is_some())
}

fn sessions_of(worker: &Worker, target: &Alias) -> Result<Vec<(Alias, Session)>> {
    worker.read(|view| {
        let members = view.members_of(target)?.into_iter();
        members
            .filter_map(|alias| {
                view.session_called(&alias).map(|it| Some((alias, it?))).transpose()
            })
            .collect()
    })
}

/// The gates that could not be passed where a member works, as with a branch that is checked out.
fn unfit_folders(
    worker: &Worker,
    git: &Git,
    NewPlan { plan, settings, .. }: &NewPlan,
) -> Result<Vec<Comment>> {
    let (mut mistakes, mut asked, mut seen) = (Vec::new(), HashSet::new(), HashSet::new());
    for Entry { step, lines, .. } in
        plan.entries.iter().filter(|entry| entry.step.terms.needs_a_folder())
    {
        if !asked.insert((&step.to, &step.terms.land)) {
            continue;
        }
        if let Err(cause) = worker.read(|view| view.check_members_for(&step.to, &step.terms)) {
            mistakes.push(Comment::at(lines.to, cause.message));
            continue;
        }
        let places: Vec<(Alias, PathBuf)> = match plan.own_pool(&step.to) {
            Some(_) if !has_a_commit(git, &settings.folder) => continue,
            Some(_) => vec![(step.to.clone(), settings.folder.clone())],
            None => sessions_of(worker, &step.to)?
                .into_iter()
                .filter(|(_, it)| it.online)
                .map(|(alias, it)| (alias, it.work_folder().to_owned()))
                .collect(),
        };
        for (alias, folder) in places {
            if seen.insert((Project::root_of(&folder), &step.terms.land))
                && let Err(cause) = start_in(git, &folder, &step.terms, &alias)
            {
                mistakes.push(Comment::at(
                    if step.terms.land.is_some() { lines.land } else { lines.check },
                    cause.message,
                ));
            }
        }
    }
    Ok(mistakes)
}

fn doubts_of_own_pool(pool: &OwnPool, config: &Config) -> Vec<String> {
    let configured = config.agents.of(pool.harness.as_str()).args;
    let arguments = [configured, pool.args.clone()].concat();
    let asks = may_ask_with(pool.harness, &arguments).map(|example| {
        format!("`{}` will stop for approvals, unless its host's settings grant what it needs. Give it `args`, such as {example}.", pool.name)
    });
    let holds = holds_mail_with(pool.harness, &arguments).then(|| {
        format!("`{}` will hold its mail, as Claude Code does while it bypasses permissions, unless its `crossSessionInbound` is \"accept\".", pool.name)
    });
    asks.into_iter().chain(holds).collect()
}

/// Each follows the session's alias.
fn doubts_of_session(
    worker: &Worker,
    session: &Session,
    plan: &Plan,
    folder: &Path,
) -> Vec<String> {
    let is_uncounted = plan.max_tokens.is_some() && session.facts().has(Habit::TellsNoTokens);
    let teller =
        session.key().machine().map_or(session.harness.to_string(), |_| "another machine".into());
    let uncounted = is_uncounted
        .then(|| format!("does not count towards `max_tokens`: {} tells no tokens.", teller));
    let repository = |folder: &Path| Checkout::root_of(folder).map(Project::of);
    let elsewhere =
        repository(Path::new(&session.cwd)).zip(repository(folder)).filter(|(its, own)| its != own);
    let elsewhere =
        elsewhere.map(|(its, _)| format!("works in another project: {}.", its.as_str()));
    let of_host =
        if session.party().is_agent() { doubts_of_host(worker, session) } else { Vec::new() };
    uncounted.into_iter().chain(elsewhere).chain(of_host).collect()
}

fn doubts_of_host(worker: &Worker, session: &Session) -> Vec<String> {
    if session.state.name() == StateName::Gone
        || session.endpoint.host.as_ref().is_some_and(platform::has_ended)
    {
        return vec!["has gone, and gets nothing until it is opened again.".into()];
    }
    let arguments = session.endpoint.host.as_ref().map(platform::arguments_of).unwrap_or_default();
    let asks = may_ask_with(session.harness, &arguments)
        .filter(|_| session.endpoint.access.bypasses_prompts != Some(true));
    let asks = asks.map(|example| format!("will stop for approvals, unless its settings grant what it needs. It was started with nothing like {example}."));
    let barrier = barrier::of(session);
    let config = worker.settings.of_session(session).unwrap_or_default();
    let holds = (!routes::can_wake(session, &config)).then(|| {
        format!(
            "will hold its mail: {}.",
            barrier.as_deref().unwrap_or("no route can wake it").trim_end_matches('.')
        )
    });
    asks.into_iter().chain(holds).collect()
}
