//! Checking, starting and steering a plan.

mod foresight;

use courier_core::mailbox::{NewPlan, PlanOrder};
use courier_core::model::{Caller, PlanRecord, PlanSettings, Terms};
use courier_core::plan::{Checked, Comment, Entry, Plan, PlanName, WantedAgent};
use courier_core::protocol::{PlanRequest, Shell};
use courier_core::wire::Page;
use courier_core::{Error, Result};
use futures_util::future::join_all;

use super::gates::{self, Namer};
use super::identity::Overseen;
use super::{Call, spawn, stop};
use crate::runtime::blocking;

pub struct Started {
    pub checked: Checked,
    pub starter_can_be_woken: bool,
}

pub async fn check(call: &Call, request: PlanRequest) -> Result<Checked> {
    Ok(examine(call, request).await?.1)
}

/// For a typed command, which has started the plan's agents in its own environment.
pub async fn start(call: &Call, request: PlanRequest) -> Result<()> {
    let (new, checked) = examine(call, request).await?;
    checked.refuse_mistakes()?;
    store(call, new).await
}

/// For a tool. If the plan cannot be stored, the agents that were started for it are stopped again.
pub async fn staff_and_start(call: &Call, request: PlanRequest) -> Result<Started> {
    let (new, checked) = examine(call, request).await?;
    checked.refuse_mistakes()?;
    let starter_can_be_woken = super::send::can_be_woken(call.worker(), &new.starter.party).await?;
    let recipes = || checked.agents.items.iter().map(|wanted| wanted.recipe.clone()).collect();
    let started = spawn::staff(call, recipes()).await?;
    if let Err(refusal) = store(call, new).await {
        join_all(started.into_iter().map(|agent| stop::end(call, agent))).await;
        return Err(refusal);
    }
    // Those that were found running may have been on their way out, after the plan's last end.
    spawn::staff(call, recipes()).await?;
    Ok(Started { checked, starter_can_be_woken })
}

pub async fn steer(
    call: &Call,
    plan: PlanName,
    order: PlanOrder,
    pid: u32,
    is_trial: bool,
) -> Result<()> {
    let record = call.worker().read(|view| view.plan(&plan))?;
    if !may_steer_own_plan(call, &record, &order, pid).await? {
        call.refuse_to_agents("plan", pid).await?;
    }
    if is_trial {
        return call.worker().read(|view| view.check_order(&plan, &order)).map(drop);
    }
    let (key, _turn) = (call.key.clone(), call.services.plans_turn.lock().await);
    call.worker().write(move |tx| tx.steer_plan(&key, &plan, &order)).await
}

/// An agent may retry or cancel the plan that it has started. A pause is the person's.
async fn may_steer_own_plan(
    call: &Call,
    plan: &PlanRecord,
    order: &PlanOrder,
    pid: u32,
) -> Result<bool> {
    let Some(Overseen::Agent { session, .. }) = call.overseen(pid).await? else { return Ok(false) };
    let may_spawn = call.worker().settings.of_session(&session)?.policy.allow_spawn;
    let is_within_authority = match order {
        PlanOrder::Retry(_) => may_spawn || plan.settings.pools.is_empty(),
        order => *order == PlanOrder::Cancel,
    };
    Ok(is_within_authority
        && call.worker().read(|view| view.heir_of(&plan.starter.party))? == Some(session.party()))
}

/// An agent is the starter also of a plan that it starts from its shell, and so is told of its end.
async fn starter_of(call: &Call, shell: Option<&Shell>) -> Result<Caller> {
    let Some(Shell { pid, .. }) = shell else { return call.sender() };
    match call.overseen(*pid).await? {
        Some(Overseen::Agent { session, .. }) => Ok(Caller::asserted(session.party())),
        _ => call.refuse_to_agents("plan", *pid).await.and_then(|()| call.sender()),
    }
}

async fn store(call: &Call, new: NewPlan) -> Result<()> {
    if !new.is_from_agent {
        gates::remember(call, new.settings.search_path.clone()).await?;
    }
    let (key, _turn) = (call.key.clone(), call.services.plans_turn.lock().await);
    call.worker().write(move |tx| tx.start_plan(&key, new)).await
}

async fn examine(
    call: &Call,
    PlanRequest { file, folder, shell }: PlanRequest,
) -> Result<(NewPlan, Checked)> {
    if call.is_from_chat() {
        return Err(Error::refused("a chat client can start no plan. Ask the user to start it."));
    }
    let (plan, mut mistakes) = blocking(move || Plan::read(&file)).await??;
    let (config, search_path, is_from_agent) = match gates::namer(call, shell.as_ref()).await? {
        Namer::Operator { search_path } => (call.config_file(), search_path, false),
        Namer::Agent(config) => (config, gates::known_search_path(call)?, true),
    };
    let settings =
        PlanSettings { folder, config, search_path, pools: Vec::new(), agents: Vec::new() };
    let new =
        NewPlan { plan, starter: starter_of(call, shell.as_ref()).await?, is_from_agent, settings };
    let (known, edits) = call.worker().read(|view| view.check_plan(&new))?;
    mistakes.extend(known);
    if is_from_agent {
        mistakes.extend(beyond_authority(call, &new)?);
    }
    let worker = call.worker().clone();
    let (foreseen, new) = blocking(move || (foresight::look_ahead(&worker, &new), new)).await?;
    let (obstacles, warnings) = foreseen?;
    mistakes.extend(obstacles);
    let has_work = edits.as_ref().is_none_or(|edits| edits.leaves_work);
    let pools = new.plan.pools.iter().filter(|_| has_work);
    let agents = pools.flat_map(|(pool, line)| {
        pool.recipes(&new.settings.folder)
            .into_iter()
            .map(|recipe| WantedAgent { line: *line, recipe })
    });
    let checked = Checked {
        name: new.plan.name.clone(),
        mistakes: Comment::sorted(mistakes),
        warnings: Comment::sorted(warnings),
        waves: Page::whole(new.plan.waves()),
        edits,
        agents: Page::whole(agents.collect()),
    };
    Ok((new, checked))
}

/// What an agent may not name. It chooses no host's arguments, as with `courier_spawn_agent`.
fn beyond_authority(call: &Call, NewPlan { plan, settings, .. }: &NewPlan) -> Result<Vec<Comment>> {
    let config = call.worker().settings.of_client(Some(&settings.config))?;
    let mut mistakes = Vec::new();
    for (pool, line) in &plan.pools {
        if !config.policy.allow_spawn {
            mistakes.push(Comment::at(
                *line,
                "an agent's plan may start agents only under [policy] allow_spawn. Ask the user.",
            ));
        } else if !pool.args.is_empty() {
            let text = format!(
                "an agent may choose no host's `args`. The user can set them under [agents.{}].",
                pool.harness
            );
            mistakes.push(Comment::at(*line, text));
        }
    }
    for Entry { step, lines, .. } in &plan.entries {
        let mut check = step.terms.clone();
        let land = Terms { land: check.land.take(), ..Default::default() };
        for (terms, line) in [(check, lines.check), (land, lines.land)] {
            mistakes.extend(
                gates::check_authority(call, &terms, &config.checks)
                    .err()
                    .map(|cause| Comment::at(line, cause.message)),
            );
        }
    }
    Ok(mistakes)
}
