//! The worker's part in pools and plans. Each loop has its own pace, so that a slow one keeps no member waiting.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use courier_core::agents::{Record, Roster};
use courier_core::mailbox::{Durability, Stranded};
use courier_core::model::{Party, PlanRecord};
use courier_core::{Result, Timestamp, platform};
use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::preparing;
use crate::ops::{self, Call, Services, Who};
use crate::runtime::changes::Topic;
use crate::runtime::schedule::{self, Next, Steps};
use crate::runtime::tasks::supervise;
use crate::runtime::{Worker, blocking};

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// `courier resume` leaves an agent without a record for a moment.
const SETTLING: Duration = Duration::from_secs(3);
/// An agent that Courier started has this many times `stall_seconds` to be resumed, as after a reboot.
const STALLS_TO_RESUME: u32 = 2;
/// How long the agents of a plan that has ended may take to end their turns.
const LAST_TURN: Duration = Duration::from_secs(10);

/// A clean stop lets the steps under way finish, so that no worktree is left half switched.
pub async fn serve_pools(services: &Arc<Services>) {
    let worker = &*services.worker;
    let (stopping, changes) = (&worker.stopping, || worker.changes.subscribe([Topic::Pools]));
    tokio::join!(
        supervise("the pools", stopping, |_| schedule::run(worker, changes(), Assigning(worker))),
        supervise("the preparations", stopping, |_| schedule::run(
            worker,
            changes(),
            Preparing(&services.worker)
        )),
        supervise("the watch on members", stopping, |_| schedule::run(
            worker,
            changes(),
            TakingBack { worker, missed_since: HashMap::new() }
        )),
        supervise("the watch on scripts", stopping, |_| schedule::run(
            worker,
            changes(),
            MindingScripts(worker)
        )),
        supervise("the end of plans", stopping, |_| schedule::run(
            worker,
            changes(),
            Dismissing(services)
        )),
    );
}

struct Assigning<'a>(&'a Worker);

impl Steps for Assigning<'_> {
    /// It need not wait for the disk: the wake's intent, or the fetch's receipt, syncs it. Nothing would
    /// sync a task that sets out for another machine, which a power cut could then give out twice.
    async fn step(&mut self) -> Result<Next> {
        if self.0.read(|view| view.has_task_to_assign())? {
            let is_alone = self.0.read(|view| view.reaches())?.is_empty();
            let durability = if is_alone { Durability::Unsynced } else { Durability::Synced };
            self.0.writer.commit(durability, |tx| tx.assign_tasks()).await?;
        }
        Ok(Next::Sleep(None))
    }
}

/// One at a time, since one may read the worktree that another switches.
struct Preparing<'a>(&'a Arc<Worker>);

impl Steps for Preparing<'_> {
    async fn step(&mut self) -> Result<Next> {
        let Some(due) = self.0.read(|view| view.next_to_prepare())? else {
            return Ok(Next::Sleep(None));
        };
        let worker = self.0.clone();
        let (outcome, due) = blocking(move || (preparing::prepare(&worker, &due), due)).await?;
        self.0.write(move |tx| tx.end_preparation(&due.record, outcome)).await.map(|()| Next::Again)
    }
}

struct TakingBack<'a> {
    worker: &'a Worker,
    missed_since: HashMap<Party, Instant>,
}

impl Steps for TakingBack<'_> {
    async fn step(&mut self) -> Result<Next> {
        let stranded = self.worker.read(|view| view.stranded_members())?;
        self.missed_since.retain(|party, _| stranded.iter().any(|it| it.session.party() == *party));
        if stranded.is_empty() {
            rest(self.worker).await;
            return Ok(Next::Sleep(None));
        }
        let roster = Roster::of(&self.worker.paths);
        let agents = blocking(move || roster.all()).await??;
        let grace = self.worker.settings.own().unwrap_or_default().dispatch.stall_seconds.0
            * STALLS_TO_RESUME;
        for member in stranded {
            let party = member.session.party();
            let since = self.missed_since.entry(party.clone()).or_insert_with(Instant::now);
            match patience_with(&member, &agents, grace) {
                None => *since = Instant::now(),
                Some(patience) if since.elapsed() < patience => {}
                Some(_) => self.worker.write(move |tx| tx.take_back_from(&party)).await?,
            }
        }
        rest(self.worker).await;
        Ok(Next::Again)
    }
}

/// How long a member that has gone keeps its task. `None` while it is being resumed.
fn patience_with(
    Stranded { session, has_resumes_left }: &Stranded,
    agents: &[Record],
    grace: Duration,
) -> Option<Duration> {
    let is_its = |agent: &&Record| {
        let has_its_id = agent.recipe.harness == session.harness
            && agent.recipe.session_id.as_ref() == Some(&session.session_id);
        has_its_id || (agent.host.is_some() && agent.host == session.endpoint.host)
    };
    match agents.iter().rfind(is_its) {
        Some(agent) if agent.is_starting() => None,
        // A host that still runs has left this session for another.
        Some(agent)
            if *has_resumes_left && agent.host.as_ref().is_some_and(platform::has_ended) =>
        {
            Some(grace.max(SETTLING))
        }
        _ => Some(SETTLING),
    }
}

struct MindingScripts<'a>(&'a Worker);

impl Steps for MindingScripts<'_> {
    async fn step(&mut self) -> Result<Next> {
        let unfetched = self.0.read(|view| view.unfetched_by_scripts())?;
        let patience = || self.0.settings.own().unwrap_or_default().dispatch.stall_seconds.0;
        for &(task, _) in
            unfetched.iter().filter(|(_, since)| since.after(patience()) <= Timestamp::now())
        {
            self.0.write(move |tx| tx.stall_unfetched(task)).await?;
        }
        rest(self.0).await;
        Ok(if unfetched.is_empty() { Next::Sleep(None) } else { Next::Again })
    }
}

struct Dismissing<'a>(&'a Arc<Services>);

impl Steps for Dismissing<'_> {
    async fn step(&mut self) -> Result<Next> {
        for plan in self.0.worker.read(|view| view.plans_with_agents_to_stop())? {
            self.await_last_turns(&plan).await?;
            self.dismiss(plan).await?;
        }
        rest(&self.0.worker).await;
        Ok(Next::Sleep(None))
    }
}

impl Dismissing<'_> {
    async fn await_last_turns(&self, plan: &PlanRecord) -> Result<()> {
        let worker = &self.0.worker;
        let are_at_rest = || {
            let sessions = plan
                .settings
                .agents
                .iter()
                .map(|alias| worker.read(|view| view.session_called(alias)));
            let sessions = sessions.collect::<Result<Vec<_>>>()?;
            Ok(sessions.iter().flatten().all(|session| !session.state.is_in_turn()).then_some(()))
        };
        worker
            .changes
            .wait_for([Topic::Pools], Some(Instant::now() + LAST_TURN), are_at_rest)
            .await
            .map(drop)
    }

    async fn dismiss(&self, plan: PlanRecord) -> Result<()> {
        let (worker, _turn) = (&self.0.worker, self.0.plans_turn.lock().await);
        // It may have been opened again meanwhile.
        if !worker.read(|view| view.plan(&plan.name))?.must_stop_agents {
            return Ok(());
        }
        let mut agents = worker.read(|view| view.agents().all())?;
        agents.retain(|agent| {
            agent.recipe.alias.as_ref().is_some_and(|alias| plan.settings.agents.contains(alias))
        });
        let call = Call::unrepeated(self.0, Who::Operator, None);
        join_all(agents.into_iter().map(|agent| ops::stop::end(&call, agent)))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        worker.write(move |tx| tx.record_agents_stopped(&plan.name)).await
    }
}

/// A busy mailbox then costs one look in this time, and not one for each change.
async fn rest(worker: &Worker) {
    let _ = timeout(BETWEEN_LOOKS, worker.stopping.cancelled()).await;
}
