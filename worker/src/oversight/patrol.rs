//! Asks the hosts about their sessions, since a failure, Esc or a kill often fires no hook.
//!
//! It only gathers evidence. What follows from that is decided by `AgentState::after`.

use std::collections::HashMap;
use std::time::Duration;

use courier_core::model::{
    Bookmark, Failure, HoldReason, Look, News, Pause, Session, Signal, StallCause, StateEvidence,
    StateName, Turn, TurnState,
};
use courier_core::{Result, SessionKey, Stopwatch, Timestamp};
use futures_util::future::join_all;
use tracing::error;

use crate::routes::{self, liveness, transcript};
use crate::runtime::{Worker, blocking};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(2);
/// A host's records and its screen lag behind its hooks by up to this long.
const LAG_SECONDS: f64 = 1.5;
/// How long a dialog may stand before the senders of the session's tasks are told, unless `stall_seconds` is less.
const DIALOG_GRACE: Duration = Duration::from_secs(10);
/// A working session with no sign of life counts as silent after this many times `stall_seconds`.
const STALLS_TO_SILENCE: u32 = 15;

/// What the patrol remembers of a session from one round to the next.
struct Beat {
    /// The count of its hooks and the length of its transcript, and how long both have been so.
    signs_of_life: ((u64, u64), Stopwatch),
    /// The count of its hooks when its transcript was last read to the end.
    read_after: Option<u64>,
    last_look: Option<Look>,
    /// The start of the state for which its tasks have been stalled.
    stalled_for: Option<Timestamp>,
}

/// Makes rounds while any session is watched, and otherwise sleeps until the next commit.
pub async fn run(worker: &Worker) {
    let mut beats = HashMap::new();
    let mut last_round = Timestamp::now();
    loop {
        let commits = worker.changes.commits_other_than(None).await;
        // A hook's time stamp is older than its commit.
        let since = Timestamp(std::mem::replace(&mut last_round, Timestamp::now()).0 - LAG_SECONDS);
        match make_round(worker, &mut beats, since).await {
            Ok(0) => _ = worker.changes.commits_other_than(Some(commits)).await,
            Ok(_) => {}
            Err(cause) => error!("{cause}"),
        }
        tokio::time::sleep(BETWEEN_ROUNDS).await;
    }
}

/// Returns how many sessions it has visited.
async fn make_round(
    worker: &Worker,
    beats: &mut HashMap<SessionKey, Beat>,
    since: Timestamp,
) -> Result<usize> {
    let sessions = worker.read(|view| view.agents_present_since(since))?;
    worker.dialogs.forget_closed(&sessions);
    let mut former = std::mem::take(beats);
    let mut due = Vec::new();
    for session in sessions {
        let beat = former.remove(&session.key()).unwrap_or_else(Beat::new);
        let is_watched = worker.read(|view| view.is_watched(&session))?;
        if is_watched || beat.read_after != Some(hooks_of(&session)) {
            due.push((session, is_watched, beat));
        } else {
            beats.insert(session.key(), beat);
        }
    }
    let online = due.iter().map(|(session, ..)| session).filter(|session| session.online);
    liveness::mark_ended(worker, online.cloned().collect()).await?;
    let visits =
        due.iter_mut().map(|(session, is_watched, beat)| beat.visit(worker, session, *is_watched));
    let outcomes = join_all(visits).await;
    beats.extend(due.into_iter().map(|(session, _, beat)| (session.key(), beat)));
    Ok(outcomes.into_iter().collect::<Result<Vec<()>>>()?.len())
}

fn hooks_of(session: &Session) -> u64 {
    session.last_hook.as_ref().map_or(0, |hook| hook.revision)
}

impl Beat {
    fn new() -> Self {
        Self {
            signs_of_life: ((0, 0), Stopwatch::start()),
            read_after: None,
            last_look: None,
            stalled_for: None,
        }
    }

    async fn visit(&mut self, worker: &Worker, session: &Session, is_watched: bool) -> Result<()> {
        let Some(bookmark) = read_transcript(worker, session).await? else { return Ok(()) };
        let signs = (hooks_of(session), bookmark.offset);
        // Time spent at a dialog or at rest is no silence.
        let should_be_heard =
            matches!(session.state.name(), StateName::Working | StateName::Unknown);
        if signs != self.signs_of_life.0 || !should_be_heard {
            self.signs_of_life = (signs, Stopwatch::start());
        }
        let patience = worker.settings.own().unwrap_or_default().dispatch.stall_seconds.0;
        let has_fresh_hook = session.online
            && session
                .last_hook
                .as_ref()
                .is_some_and(|hook| (Timestamp::now().0 - hook.event_at.0).abs() < LAG_SECONDS);
        if has_fresh_hook {
            self.last_look = None;
            return Ok(());
        }
        self.read_after = Some(hooks_of(session));
        let is_silent = self.signs_of_life.1.elapsed() >= patience * STALLS_TO_SILENCE;
        let look = Look { is_silent, ..look_at(worker, session, bookmark, is_watched).await };
        if session.state.after(&News::Look(look.clone()), Timestamp::now()) == session.state {
            self.last_look = None;
            return self.follow_up(worker, session, patience).await;
        }
        // A host between two steps can look idle for a moment, so its word counts when it is repeated.
        if look.host.is_none() || self.last_look.replace(look.clone()).as_ref() == Some(&look) {
            let seen = session.clone();
            worker.write(move |tx| tx.record_look(&seen, look)).await?;
        }
        Ok(())
    }

    /// Does what is due once a state has lasted: ends a limit's pause, or tells the senders.
    async fn follow_up(
        &mut self,
        worker: &Worker,
        session: &Session,
        patience: Duration,
    ) -> Result<()> {
        let (key, state, now) = (session.key(), session.state.clone(), Timestamp::now());
        if matches!(state.pause, Some(Pause::Until(end)) if end <= now) {
            return worker.write(move |tx| tx.end_pause(&key)).await;
        }
        report_lasting_hold(worker, session, patience).await?;
        let Some(stall) = state.cause.stall().filter(|_| state.cause.often_passes()) else {
            return Ok(());
        };
        let grace = match stall {
            StallCause::Approval | StallCause::Dialog => patience.min(DIALOG_GRACE),
            StallCause::Silent => patience * STALLS_TO_SILENCE,
            _ => patience,
        };
        if state.since.after(grace) <= now
            && self.stalled_for.replace(state.since) != Some(state.since)
        {
            worker.write(move |tx| tx.stall_for_state(&key, &state)).await?;
        }
        Ok(())
    }
}

/// Stalls the tasks whose wake has waited too long for a person. One who writes a draft is given longer.
async fn report_lasting_hold(worker: &Worker, session: &Session, patience: Duration) -> Result<()> {
    let party = session.party();
    let hold = worker.read(|view| view.unreported_hold(&party))?;
    let Some((reason, since)) = hold.filter(|(reason, _)| reason.awaits_a_person()) else {
        return Ok(());
    };
    let grace = if reason == HoldReason::Draft { patience * STALLS_TO_SILENCE } else { patience };
    if since.after(grace) > Timestamp::now() {
        return Ok(());
    }
    worker.write(move |tx| tx.stall_held_tasks(&party, reason)).await
}

/// Counts what the transcript has gained. `None` until all of it has been read.
async fn read_transcript(worker: &Worker, session: &Session) -> Result<Option<Bookmark>> {
    let key = session.key();
    let from = worker.read(|view| view.bookmark(&key))?;
    let (session, start) = (session.clone(), from.clone());
    let reading = blocking(move || transcript::read_on(&session, start)).await?;
    let reached = (!reading.is_behind).then(|| reading.bookmark.clone());
    if reading.bookmark != from {
        worker
            .write_unsynced(move |tx| {
                tx.record_reading(&key, [&from, &reading.bookmark], &reading.requests)
            })
            .await?;
    }
    Ok(reached)
}

async fn look_at(worker: &Worker, session: &Session, bookmark: Bookmark, asks_host: bool) -> Look {
    let config = worker.settings.of_session(session).unwrap_or_default();
    let seen = if asks_host { routes::observe(session, &config).await.ok() } else { None };
    let on_screen = seen.as_ref().and_then(|seen| seen.terminal.clone()?.failure);
    let host = seen.and_then(|seen| seen.turn());
    let may_be_waiting = session.last_signal() != Some(Signal::Stopped)
        && !matches!(host, Some((TurnState::Idle, _)));
    let counts = |(turn, at): &(Turn, Timestamp)| match turn {
        // The host has not said when it will try again, so only time tells a pause from a failure.
        Turn::Failed(Failure { host_goes_on: true, retry_at: None, .. }) => {
            may_be_waiting && Timestamp::now().seconds_since(*at) >= Failure::SHORTEST_WAIT_SECONDS
        }
        _ => true,
    };
    let in_transcript =
        bookmark.turn.filter(|last| is_of_latest_turn(session, last.1) && counts(last));
    Look {
        host,
        turn: on_screen
            .map(|failure| (Turn::Failed(failure), StateEvidence::Screen))
            .or(in_transcript.map(|(turn, _)| (turn, StateEvidence::Transcript))),
        hooks_say_rest: matches!(
            session.last_signal(),
            None | Some(Signal::Started | Signal::Stopped | Signal::Compacted)
        ),
        is_silent: false,
    }
}

/// A record from before the session was opened, or last went on, says nothing of the present.
fn is_of_latest_turn(session: &Session, written: Timestamp) -> bool {
    let went_on = session.last_hook.as_ref().and_then(|hook| match hook.signal {
        Signal::Started => Some(hook.event_at),
        _ => hook.last_progress_at,
    });
    went_on.is_none_or(|went_on| went_on.seconds_since(written) < LAG_SECONDS)
}
