//! One party's wakes, one at a time. Its timers are monotonic: setting the clock moves none of them.

use std::sync::Arc;
use std::time::Duration;

use courier_core::Result;
use courier_core::config::Config;
use courier_core::fault::{self, Step};
use courier_core::mailbox::{Lane, Unsent, WakeOutcome};
use courier_core::model::{HoldReason, Party};
use tokio::time::{Instant, sleep, timeout};
use tracing::{error, info};

use super::wake_limit::RecentWakes;
use crate::routes::liveness;
use crate::routes::{self, Ready, Target};
use crate::runtime::Worker;
use crate::runtime::schedule::{self, AFTER_MAILBOX_ERROR, Next, Steps};
use crate::runtime::tasks::Start;

/// How often a cause that passes silently, such as a draft, is looked at again: at first, and at last.
const FIRST_LOOK: Duration = Duration::from_millis(500);
const SLOWEST_LOOK: Duration = Duration::from_secs(5);
/// A burst of mail to a session that cannot be woken then costs one look and one commit, not one each.
const REST_AFTER_HOLD: Duration = Duration::from_millis(200);

struct Driver<'a> {
    worker: &'a Worker,
    recent_wakes: &'a RecentWakes,
    party: &'a Party,
    /// When a submitted wake that the session has not fetched is flagged.
    grace_ends: Option<Instant>,
    /// When the pause after a failed attempt ends.
    retry_at: Option<Instant>,
    /// When a held wake is next looked at.
    look_at: Option<Instant>,
    look_pause: Duration,
    /// Set when a wake was held after its checks had passed, since they may well pass again at once.
    rest_until: Option<Instant>,
}

pub async fn run(worker: &Worker, recent_wakes: &RecentWakes, party: &Party, start: Start) {
    let driver = Driver {
        worker,
        recent_wakes,
        party,
        grace_ends: None,
        retry_at: None,
        look_at: None,
        look_pause: FIRST_LOOK,
        rest_until: None,
    };
    if start == Start::AfterPanic {
        // A wake whose intent is stored may have gone out. If there is none, this changes nothing.
        let cause = "the worker hit a bug while it sent the wake, which may or may not have reached the session";
        let outcome = WakeOutcome::Held(HoldReason::Uncertain, cause.into());
        if let Err(cause) = driver.store_end(&outcome, &[]).await {
            error!("{cause}");
        }
    }
    schedule::run(worker, worker.changes.subscribe([party]), driver).await;
}

impl Steps for Driver<'_> {
    async fn step(&mut self) -> Result<Next> {
        // A script that waits for its mail is about to have it. The end of its wait brings another step.
        if !self.party.is_agent() && self.worker.attending.contains(self.party) {
            return Ok(Next::Sleep(None));
        }
        let (lane, session) = self
            .worker
            .read(|view| Ok((view.lane(self.party)?, view.session(&self.party.key())?)))?;
        let settings = &self.worker.settings;
        let config =
            session.map_or_else(|| settings.own(), |session| settings.of_session(&session));
        let now = Instant::now();
        self.look_at = self.rest_until.filter(|at| *at > now);
        self.retry_at = self.retry_at.filter(|at| lane.backing_off && *at > now);
        let grace = config.as_ref().map_or(Config::default().dispatch.grace_seconds, |config| {
            config.dispatch.grace_seconds
        });
        self.grace_ends = lane.awaits_fetch.then(|| self.grace_ends.unwrap_or(now + grace.0));
        if self.grace_ends.is_some_and(|at| at <= now) {
            return self.end_grace(grace.0).await.map(|()| Next::Again);
        }
        let Some(mut unsent) = lane.unsent.clone() else {
            return Ok(if self.grace_ends.is_some() { self.sleep() } else { Next::Done });
        };
        let config = match config {
            Ok(config) => config,
            Err(cause) => {
                return self
                    .skip(
                        &lane,
                        WakeOutcome::Held(HoldReason::InvalidConfig, cause.message),
                        Vec::new(),
                    )
                    .await;
            }
        };
        unsent.priority |= config.policy.force_priority;
        if self.retry_at.is_some()
            || self.look_at.is_some()
            || is_covered(&lane, &unsent)
            || self.worker.attending.contains(self.party)
        {
            return Ok(self.sleep());
        }
        self.attempt(&lane, unsent, &config).await
    }
}

impl Driver<'_> {
    fn sleep(&self) -> Next {
        Next::Sleep([self.grace_ends, self.retry_at, self.look_at].into_iter().flatten().min())
    }

    /// A wake may sit in a busy session's queue for as long as the turn lasts.
    async fn end_grace(&mut self, grace: Duration) -> Result<()> {
        if liveness::is_in_turn(self.worker, self.party, grace.as_secs_f64()).await? {
            self.grace_ends = Some(Instant::now() + grace);
            return Ok(());
        }
        let party = self.party.clone();
        self.worker.write(move |tx| tx.flag_unfetched(&party)).await
    }

    /// Courier's own reasons to hold a wake, whatever its route.
    async fn reason_to_hold(
        &self,
        unsent: &Unsent,
        config: &Config,
    ) -> Result<Option<WakeOutcome>> {
        let most = config.policy.max_wakes_per_hour;
        if unsent.insisted {
            self.recent_wakes.forget(self.party);
            return Ok(None);
        }
        if unsent.only_news
            && liveness::is_in_turn(
                self.worker,
                self.party,
                config.dispatch.grace_seconds.0.as_secs_f64(),
            )
            .await?
        {
            return Ok(Some(WakeOutcome::Held(
                HoldReason::InTurn,
                "the session is in the middle of a turn".into(),
            )));
        }
        let cause = || {
            format!(
                "the session was woken {most} times within the hour, which is [policy] max_wakes_per_hour; agents may be talking in circles"
            )
        };
        Ok((!unsent.is_bounded && self.recent_wakes.count(self.party) >= most as usize)
            .then(|| WakeOutcome::Held(HoldReason::WakeLimit, cause())))
    }

    async fn attempt(&mut self, lane: &Lane, unsent: Unsent, config: &Arc<Config>) -> Result<Next> {
        let pauses = config.dispatch.pauses();
        if let Some(hold) = self.reason_to_hold(&unsent, config).await? {
            return self.skip(lane, hold, pauses).await;
        }
        let Some(session) = liveness::refreshed(self.worker, &self.party.key()).await? else {
            return self.skip(lane, unregistered(self.party), pauses).await;
        };
        if liveness::is_loading_tools(self.worker, &session).await? {
            let hold = WakeOutcome::Held(
                HoldReason::Busy,
                "the host is still loading Courier's tools".into(),
            );
            return self.skip(lane, hold, pauses).await;
        }
        let target =
            Target { session, unsent, held_for: lane.waiting_reason, config: config.clone() };
        match routes::prepare(&target).await {
            Ok(ready) => self.submit(&target, ready, config.policy.force_priority, pauses).await,
            Err(outcome) => self.skip(lane, outcome, pauses).await,
        }
    }

    async fn submit(
        &mut self,
        target: &Target,
        ready: Ready,
        force_priority: bool,
        pauses: Vec<Duration>,
    ) -> Result<Next> {
        let party = self.party.clone();
        let route = ready.route;
        let outcome =
            match self.worker.write(move |tx| tx.begin_wake(&party, route, force_priority)).await {
                Ok(None) => return Ok(Next::Again),
                Ok(Some(wake)) => {
                    fault::reach(Step::WakeBegun);
                    let outcome = ready.submit(target, wake).await;
                    fault::reach(Step::WakeWritten);
                    outcome
                }
                // The intent may have been stored all the same, and nothing else would ever end it.
                Err(cause) => WakeOutcome::Failed(cause.message),
            };
        info!(session = %self.party, %route, ?outcome, "wake");
        if matches!(outcome, WakeOutcome::Submitted { .. }) {
            self.grace_ends = None;
            self.look_pause = FIRST_LOOK;
            if !target.unsent.is_bounded {
                self.recent_wakes.add(self.party);
            }
        }
        let pause = self.store_end(&outcome, &pauses).await?;
        self.retry_at = pause.map(|pause| Instant::now() + pause);
        let next = self.after(&outcome);
        self.rest_until = self.look_at.filter(|_| matches!(outcome, WakeOutcome::Held(..)));
        Ok(next)
    }

    /// Only this lane knows how the wake ended, so it keeps trying for as long as the worker runs.
    async fn store_end(
        &self,
        outcome: &WakeOutcome,
        pauses: &[Duration],
    ) -> Result<Option<Duration>> {
        loop {
            let party = self.party.clone();
            let outcome = outcome.clone();
            let pauses = pauses.to_vec();
            match self.worker.write(move |tx| tx.end_wake(&party, &outcome, &pauses)).await {
                Err(_) if !self.worker.stopping.is_cancelled() => sleep(AFTER_MAILBOX_ERROR).await,
                stored => return stored,
            }
        }
    }

    async fn skip(
        &mut self,
        lane: &Lane,
        outcome: WakeOutcome,
        pauses: Vec<Duration>,
    ) -> Result<Next> {
        let is_known =
            matches!(outcome, WakeOutcome::Held(reason, _) if lane.waiting_reason == Some(reason));
        if lane.has_pending || !is_known {
            if !is_known {
                info!(session = %self.party, ?outcome, "no wake");
            }
            let party = self.party.clone();
            let outcome = outcome.clone();
            let pause =
                self.worker.write(move |tx| tx.skip_wake(&party, &outcome, &pauses)).await?;
            self.retry_at = pause.map(|pause| Instant::now() + pause);
        }
        if matches!(outcome, WakeOutcome::Held(..)) {
            let _ = timeout(REST_AFTER_HOLD, self.worker.stopping.cancelled()).await;
        }
        Ok(self.after(&outcome))
    }

    /// A stored outcome is itself a change of the session, so the lane will take another step.
    fn after(&mut self, outcome: &WakeOutcome) -> Next {
        match outcome {
            WakeOutcome::Held(reason, _) if reason.passes_silently() => {
                self.look_at = Some(Instant::now() + self.look_pause);
                self.look_pause = (self.look_pause * 3 / 2).min(SLOWEST_LOOK);
            }
            WakeOutcome::Failed(_) if self.retry_at.is_none() => {
                self.look_at = Some(Instant::now() + AFTER_MAILBOX_ERROR)
            }
            _ => {}
        }
        self.sleep()
    }
}

/// The fetch that an outstanding wake asks for will bring newer mail too. Only mail that must not
/// wait for the turn's end, or the operator's word, is worth a second wake.
fn is_covered(lane: &Lane, unsent: &Unsent) -> bool {
    lane.cover_priority
        .is_some_and(|had_priority| (had_priority || !unsent.priority) && !unsent.insisted)
}

fn unregistered(party: &Party) -> WakeOutcome {
    let (reason, cause) = match party {
        Party::Operator => (HoldReason::ForOperator, "an agent has written to you"),
        Party::Session(_) | Party::Nobody => (
            HoldReason::NoListener,
            "the recipient is not a registered session, so it must fetch its mail itself",
        ),
    };
    WakeOutcome::Held(reason, cause.into())
}
