use std::process::ExitCode;
use std::time::Duration;

use courier_core::agents::{Recipe, Record, Roster, Starting};
use courier_core::model::Session;
use courier_core::wire::Page;
use courier_core::{Alias, Error, Harness, Result, Setup};
use courier_launcher::agents::ready::give_up_at_a_signal;
use courier_launcher::agents::{resume, staff};

use crate::cli::{Context, failure_if, input, output, ticker};

#[derive(clap::Args)]
pub struct Args {
    /// The agents, as `courier agents` lists them
    #[arg(value_name = "ALIAS", required_unless_present = "all")]
    aliases: Vec<Alias>,
    /// Every agent that has ended without being stopped, and each that an open plan lacks
    #[arg(long, conflicts_with = "aliases")]
    all: bool,
    /// End an agent that cannot take mail after this long
    #[arg(long, value_name = "TIME", default_value_t = 120.0, value_parser = input::seconds)]
    timeout: f64,
}

impl Args {
    /// Prints the alias of each agent that runs again. One that fails does not keep the others from starting.
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut of_plans = context.read(|view| view.agents_of_open_plans())?;
        let mut ended: Vec<_> =
            self.aliases.iter().map(|alias| find(context, alias)).collect::<Result<_>>()?;
        let is_namesake = |recipe: &Recipe, record: &Record| {
            !record.is_live() && recipe.alias == record.recipe.alias
        };
        if self.all {
            ended = Roster::of(&context.setup.mailbox).all()?;
            ended.retain(|record| !record.is_live() && record.host.is_some());
        } else {
            of_plans.retain(|recipe| ended.iter().any(|record| is_namesake(recipe, record)));
        }
        // A plan's agent is started anew if it cannot be resumed, or has no record.
        ended.retain(|record| !of_plans.iter().any(|recipe| is_namesake(recipe, record)));
        let (setup, starting) = (&context.setup, starting(self.timeout));
        let outcomes: Vec<_> = ticker::during("Resuming", || {
            let own = ended.iter().map(|record| {
                ticker::relabel(format!("Resuming {}", record.label()));
                resume(setup, record, starting).map(|record| vec![record])
            });
            let staffed = of_plans.into_iter().map(|recipe| {
                recipe
                    .alias
                    .iter()
                    .for_each(|alias| _ = ticker::relabel(format!("Resuming {alias}")));
                staff(setup, vec![recipe], starting)
            });
            own.chain(staffed).map(|outcome| outcome.inspect_err(output::refuse)).collect()
        });
        let has_failure = outcomes.iter().any(Result::is_err);
        let page = Page::whole(outcomes.into_iter().flatten().flatten().collect::<Vec<_>>());
        context.show(&page, || match page.items.as_slice() {
            [] if !has_failure => "No agent that Courier started has ended.".into(),
            resumed => resumed.iter().map(|record| format!("{}\n", record.label())).collect(),
        })?;
        Ok(failure_if(has_failure))
    }
}

/// For a typed command. The hosts get all of its environment, since they need their user's keys and settings.
pub fn starting(patience_seconds: f64) -> Starting {
    give_up_at_a_signal();
    Starting {
        courier: Setup::command,
        patience: Duration::from_secs_f64(patience_seconds),
        tell: output::note,
    }
}

/// For a session that no keeper has a record of, the error has the command that opens it.
fn find(context: &Context, alias: &Alias) -> Result<Record> {
    context.read(|view| {
        view.agents().find(view, alias).map_err(|error| {
            let session = view.binding(alias).and_then(|binding| view.session(&binding.session()));
            match session.ok().flatten().filter(|session| session.party().is_agent()) {
                Some(session) => Error::not_found(format!(
                    "Courier did not start `{alias}`, or it was stopped, so its arguments are not known. Once it is \
                     closed, run `courier spawn {} --resume {} --name {alias}` in {}.",
                    spawn_words(&session), session.session_id, session.cwd
                )),
                None => error,
            }
        })
    })
}

/// What follows `courier spawn` for the session's agent.
fn spawn_words(session: &Session) -> String {
    let own_name =
        session.session_id.as_str().split_once(':').filter(|_| session.harness == Harness::Acp);
    let name = own_name.map_or(session.harness.as_str(), |(name, _)| name);
    format!("{name}{}", if session.endpoint.access.is_driven { " --acp" } else { "" })
}
