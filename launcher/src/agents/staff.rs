//! Seeing to it that a plan's agents run. `courier plan`, `courier resume`, the keepers and the worker's tool all come here.

use std::thread;

use courier_core::agents::{
    AgentId, NewAgent, Placement, Quarters, Recipe, Record, Roster, Starting,
};
use courier_core::{Error, ErrorCode, RequestKey, Result, Setup};

use super::{resume, spawn, start};

/// A host takes seconds to start, and most of that is waiting.
const AT_ONCE: usize = 5;

/// Starts those that do not run, and returns them. If one fails, those that it has started anew are stopped again.
pub fn staff(setup: &Setup, mut wanted: Vec<Recipe>, starting: Starting) -> Result<Vec<Record>> {
    let roster = Roster::of(&setup.mailbox);
    let known = roster.all()?;
    let namesake =
        |recipe: &Recipe| known.iter().rfind(|record| record.recipe.alias == recipe.alias);
    wanted.retain(|recipe| !namesake(recipe).is_some_and(Record::is_live));
    wanted.iter().try_for_each(|recipe| start::check(setup, recipe, Placement::Headless))?;
    let mut started = Vec::new();
    for some in wanted.chunks(AT_ONCE) {
        let outcomes: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = some
                .iter()
                .map(|recipe| scope.spawn(|| start_one(setup, recipe, namesake(recipe), starting)))
                .collect();
            threads
                .into_iter()
                .map(|it| {
                    it.join().unwrap_or_else(|_| Err(Error::other("starting an agent hit a bug")))
                })
                .collect()
        });
        started.extend(outcomes.iter().flatten().cloned());
        if let Some(failure) = outcomes.into_iter().find_map(Result::err) {
            started
                .iter()
                .filter(|record| namesake(&record.recipe).is_none())
                .try_for_each(|record| roster.stop(record))?;
            return Err(failure);
        }
    }
    Ok(started)
}

/// An agent that has ended goes on in its session if it can. A session that never had a prompt may not have been saved.
fn start_one(
    setup: &Setup,
    recipe: &Recipe,
    ended: Option<&Record>,
    starting: Starting,
) -> Result<Record> {
    if let Some(ended) = ended.filter(|ended| ended.recipe.meets(recipe)) {
        match resume(setup, ended, starting) {
            Err(error) if error.code != ErrorCode::NotFound => {}
            outcome => return outcome,
        }
    }
    ended.iter().try_for_each(|ended| Roster::of(&setup.mailbox).stop(ended))?;
    let agent = NewAgent {
        id: AgentId::of(&RequestKey::generate()),
        recipe: recipe.clone(),
        placement: Placement::Headless,
        quarters: Quarters::PlansWorktree,
        patience: starting.patience,
    };
    spawn(setup, agent, (starting.courier)(setup), starting.tell)
}
