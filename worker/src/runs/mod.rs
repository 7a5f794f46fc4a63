//! Checks, landings, pools and the search for collisions. They gather evidence and carry out stored steps;
//! what follows from each finding is decided in the mailbox.

mod check;
mod collisions;
mod examining;
mod gate;
mod landing;
mod leftovers;
mod pools;
mod preparing;
mod test_files;
mod turns;

use std::collections::BTreeSet;
use std::sync::Arc;

use courier_core::git::ScratchWorktree;
use courier_core::mailbox::StepResult;
use courier_core::model::{GateStep, TaskSeq};
use courier_core::{ErrorCode, Result};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep};
use tracing::error;

pub use self::collisions::find_collisions;
use self::gate::Gate;
pub use self::pools::serve_pools;
use self::turns::Turns;
use crate::ops::Services;
use crate::programs;
use crate::runtime::blocking;
use crate::runtime::changes::Topic;
use crate::runtime::schedule::AFTER_MAILBOX_ERROR;
use crate::runtime::tasks::supervise;

/// Moves every task through its gates. At a clean stop it ends the running checks, and lets a branch's move finish.
pub async fn pass_gates(services: Arc<Services>) {
    let worker = &services.worker;
    if worker.paths.scratch().exists() {
        let git = programs::git(
            worker,
            worker.read(|view| view.operators_search_path()).unwrap_or_default(),
        );
        let leftovers = ScratchWorktree::leftovers(&git);
        tokio::spawn(blocking(move || ScratchWorktree::clear(&git, leftovers)));
    }
    supervise("the gates", &worker.stopping, |_| drive_all(&services)).await;
}

async fn drive_all(services: &Arc<Services>) {
    let worker = &services.worker;
    let turns = Turns::default();
    let mut changes = worker.changes.subscribe([Topic::Gates]);
    let (mut driven, mut drivers) = (BTreeSet::new(), FuturesUnordered::new());
    while !worker.stopping.is_cancelled() {
        let due = worker
            .read(|view| view.tasks_at_workers_gates())
            .inspect_err(|cause| error!("{cause}"));
        let try_again = due.is_err().then(|| Instant::now() + AFTER_MAILBOX_ERROR);
        let new = due.into_iter().flatten().filter(|task| driven.insert(*task));
        drivers.extend(new.map(|task| Box::pin(drive(services, &turns, task))));
        tokio::select! {
            Some(task) = drivers.next() => drop(driven.remove(&task)),
            _ = worker.stopping.run_until_cancelled(changes.sleep(try_again)) => {}
        }
    }
    while drivers.next().await.is_some() {}
}

/// Returns the task once the worker is no longer its next mover.
async fn drive(services: &Arc<Services>, turns: &Turns, task: TaskSeq) -> TaskSeq {
    let worker = &services.worker;
    while !worker.stopping.is_cancelled() {
        let stepped = match Gate::load(services, task) {
            Ok(Some(mut gate)) => step(&mut gate, turns).await,
            Ok(None) => break,
            Err(cause) => Err(cause),
        };
        if let Err(cause) = stepped {
            error!("{cause}");
            worker.stopping.run_until_cancelled(sleep(AFTER_MAILBOX_ERROR)).await;
        }
    }
    task
}

/// Whatever goes wrong other than the mailbox goes to the operator: an error is never taken for an answer.
async fn step(gate: &mut Gate, turns: &Turns) -> Result<()> {
    let stepped = match gate.place.step {
        GateStep::Reported => examining::examine(gate, turns).await,
        GateStep::Accepted => examining::confirm(gate).await,
        GateStep::ReadyToLand | GateStep::Moving { .. } => landing::land(gate, turns).await,
        // Only the driver that stored such a step carries it out, so this one was broken off.
        GateStep::Checking | GateStep::Merging => gate.store(StepResult::Interrupted).await,
        GateStep::InReview => Ok(()),
    };
    match stepped {
        Err(cause) if cause.code != ErrorCode::Mailbox => {
            gate.store(StepResult::Trouble(cause.message)).await
        }
        stepped => stepped,
    }
}
