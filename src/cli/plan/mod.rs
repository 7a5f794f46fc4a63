//! `courier plan`. The command starts a plan's agents itself, so that they get its environment.

pub mod views;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use courier_core::agents::{Placement, Recipe, Roster};
use courier_core::mailbox::PlanOrder;
use courier_core::model::PlanState;
use courier_core::plan::{Checked, Comment, PlanName, StepId};
use courier_core::protocol::{PlanRequest, Request, Shell};
use courier_core::wire::{Page, PlanStatus};
use courier_core::{Error, ErrorCode, Result, absolute, client, platform};
use courier_launcher::agents::{staff, start};

use super::agents::resume::starting;
use super::input::{self, Here};
use super::ticker::{self, Ticker};
use super::{Context, failure_if, output};

const START_SECONDS: f64 = 120.0;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Name every mistake in a plan's file, and show which tasks can run together. Exits 1 if there is a mistake
    Check {
        /// The plan, in TOML
        file: PathBuf,
    },
    /// Store a plan and start its agents, or go on with one that was started before
    Start {
        /// The plan, in TOML
        file: PathBuf,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Show where each task of a plan stands or, with no name, list the plans
    Status {
        /// The plan's name
        name: Option<PlanName>,
        #[command(flatten)]
        waiting: Waiting,
        #[command(flatten)]
        here: Here,
    },
    /// Give out no more of its tasks. Those that have begun go on
    Pause {
        /// The plan's name
        name: PlanName,
    },
    /// Go on after a pause, and start those of its agents that do not run
    Resume {
        /// The plan's name
        name: PlanName,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Give a task that has failed another try
    Retry {
        /// The plan's name
        name: PlanName,
        /// The task's id in the plan's file
        step: StepId,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Cancel its open tasks, and stop its agents. What is done stays done
    Cancel {
        /// The plan's name
        name: PlanName,
    },
}

#[derive(Clone, Copy, Default, clap::Args)]
struct Waiting {
    /// Wait for its end. Exits 0 if it has completed, 1 if it has failed or was cancelled, and 3 if it has run out of tokens
    #[arg(long)]
    wait: bool,
    /// Give up waiting, with exit code 3; the plan goes on
    #[arg(long, value_name = "TIME", requires = "wait", value_parser = input::seconds)]
    timeout: Option<f64>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (name, order, waiting) = match self.action {
            Action::Check { file } => {
                let checked = check(context, &request_for(&file)?)?;
                context.show(&checked, || views::checked(&checked))?;
                return Ok(failure_if(checked.mistakes.total > 0));
            }
            Action::Start { file, waiting } => {
                return show(context, &start_plan(context, &file)?, waiting);
            }
            Action::Status { name: None, waiting: Waiting { wait: true, .. }, .. } => {
                return Ok(super::usage_error("--wait needs a plan's name"));
            }
            Action::Status { name: None, here, .. } => return list(context, here),
            Action::Status { name: Some(name), waiting, .. } => {
                return show(context, &name, waiting);
            }
            Action::Pause { name } => (name, PlanOrder::Pause, Waiting::default()),
            Action::Resume { name, waiting } => (name, PlanOrder::Resume, waiting),
            Action::Retry { name, step, waiting } => (name, PlanOrder::Retry(step), waiting),
            Action::Cancel { name } => (name, PlanOrder::Cancel, Waiting::default()),
        };
        let request = |is_trial| Request::SteerPlan {
            plan: name.clone(),
            order: order.clone(),
            pid: std::process::id(),
            is_trial,
        };
        context.client().request::<()>(&request(true))?;
        let plan = context.read(|view| view.plan(&name))?;
        let agents = if matches!(order, PlanOrder::Resume | PlanOrder::Retry(_)) {
            plan.recipes()
        } else {
            Vec::new()
        };
        request_with_agents(context, &request(false), agents)?;
        show(context, &name, waiting)
    }
}

fn request_for(file: &Path) -> Result<PlanRequest> {
    Ok(PlanRequest {
        file: absolute(file)?,
        folder: platform::canonical(&absolute(Path::new("."))?),
        shell: Some(Shell::own()),
    })
}

/// Only this process can tell whether the hosts' programs are on its PATH.
fn check(context: &Context, request: &PlanRequest) -> Result<Checked> {
    let mut checked: Checked =
        context.sending_client()?.request(&Request::CheckPlan(request.clone()))?;
    let unstartable: Vec<_> = (checked.agents.items.iter())
        .filter(|wanted| wanted.recipe.harness.facts().program.is_some())
        .filter_map(|wanted| {
            Some(Comment::at(
                wanted.line,
                start::check(&context.setup, &wanted.recipe, Placement::Headless).err()?.message,
            ))
        })
        .collect();
    if !unstartable.is_empty() {
        checked.mistakes = Comment::sorted([checked.mistakes.items, unstartable].concat());
    }
    Ok(checked)
}

fn start_plan(context: &Context, file: &Path) -> Result<PlanName> {
    let request = request_for(file)?;
    let checked = check(context, &request)?;
    checked.refuse_mistakes()?;
    checked.warnings.items.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
    checked.edits.iter().for_each(|edits| output::note(&views::edits(edits)));
    let agents = checked.agents.items.into_iter().map(|wanted| wanted.recipe).collect();
    request_with_agents(context, &Request::StartPlan(request), agents).map(|()| checked.name)
}

/// The agents come first, so that nothing is stored if one cannot start. They are stopped again if the request is refused.
fn request_with_agents(context: &Context, request: &Request, agents: Vec<Recipe>) -> Result<()> {
    if agents.is_empty() {
        return context.client().request(request);
    }
    let (setup, starting, _ticker) =
        (&context.setup, starting(START_SECONDS), Ticker::start("Starting its agents"));
    let started = staff(setup, agents.clone(), starting)?;
    if let Err(refusal) = context.sending_client()?.request::<()>(request) {
        let is_refused = refusal.code != ErrorCode::OutcomeUnknown;
        started
            .iter()
            .filter(|_| is_refused)
            .try_for_each(|agent| Roster::of(&setup.mailbox).stop(agent))?;
        return Err(refusal);
    }
    // Those that were found running may have been on their way out, after the plan's last end.
    let still_wanted = context.read(|view| view.agents_of_open_plans())?;
    let missing = agents
        .into_iter()
        .filter(|recipe| still_wanted.iter().any(|wanted| wanted.alias == recipe.alias));
    staff(setup, missing.collect(), starting).map(drop)
}

fn list(context: &Context, here: Here) -> Result<ExitCode> {
    let plans: Vec<_> = context
        .reader(here)?
        .read(|view| view.plans()?.iter().map(|plan| view.plan_status(plan)).collect())?;
    let plans = Page::whole(plans).map(|plan: PlanStatus| PlanStatus {
        tasks: Page::new(Vec::new(), plan.tasks.total),
        ..plan
    });
    context.show(&plans, || views::plans(&plans.items))
}

fn show(
    context: &Context,
    name: &PlanName,
    Waiting { wait, timeout }: Waiting,
) -> Result<ExitCode> {
    let mut reader = client::reader(&context.setup)?;
    let mut look = || {
        reader.read(|view| {
            view.plan(name).and_then(|plan| Ok((view.plan_status(&plan)?, plan.must_stop_agents)))
        })
    };
    look()?;
    if wait {
        let _ticker = Ticker::start("Waiting");
        super::wait::until(context, timeout, || {
            let (status, must_stop_agents) = look()?;
            ticker::relabel(views::progress(&status));
            Ok(!(status.state.is_open() || must_stop_agents) || status.is_out_of_tokens())
        })?;
    }
    let (status, _) = look()?;
    context.show(&status, || views::status(&status))?;
    match status.state {
        _ if !wait => Ok(ExitCode::SUCCESS),
        _ if status.is_out_of_tokens() => Err(Error::new(
            ErrorCode::TimedOut,
            format!(
                "`{name}` has used its max_tokens, and is paused. Raise that in its file, and run `courier plan start` again."
            ),
        )),
        state if state.is_open() => Err(Error::new(
            ErrorCode::TimedOut,
            format!(
                "timed out: `{name}` is still {state}. Run `courier plan status {name} --wait` to wait longer."
            ),
        )),
        state => Ok(failure_if(state != PlanState::Completed)),
    }
}
