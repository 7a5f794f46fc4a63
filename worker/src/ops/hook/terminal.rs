//! A terminal shows one conversation at a time. When its user switches to another, this follows.

use courier_core::Result;
use courier_core::agents::{Recipe, Roster};
use courier_core::hosts::Habit;
use courier_core::mailbox::{Succession, Tx};
use courier_core::model::{Endpoint, Session, Signal};
use courier_core::protocol::HookReport;

use crate::runtime::{Worker, blocking};

/// The agent that Courier started, if the event could be a switch and comes from that agent's very host.
/// A host that the agent runs as a tool inherits the keeper's address, and is not that.
pub async fn started_agent(
    worker: &Worker,
    report: &HookReport,
    endpoint: &Endpoint,
) -> Result<Option<Box<Recipe>>> {
    let may_switch = matches!(report.signal, Signal::Started | Signal::Prompted | Signal::Ended);
    let (Some(agent), Some(host)) =
        (report.agent.clone().filter(|_| may_switch), endpoint.host.clone())
    else {
        return Ok(None);
    };
    let roster = Roster::of(&worker.paths);
    let record = blocking(move || roster.get(&agent).ok().flatten()).await?;
    Ok(record.filter(|record| record.host == Some(host)).map(|record| Box::new(record.recipe)))
}

/// For an event that has been recorded. A started agent's alias follows its terminal; the aliases of a
/// session that its user opened follow only a `/clear`.
pub fn follow(tx: &Tx, report: &HookReport, agent: Option<&Recipe>) -> Result<()> {
    let key = &report.session;
    // A shared Codex daemon hosts many terminals, so its process does not tell which one was cleared.
    if report.cleared && (agent.is_some() || !report.facts().has(Habit::SharesItsProcess)) {
        return tx
            .predecessor(key)?
            .map_or(Ok(()), |old| tx.succeed(&old.key(), key, Succession::Clear));
    }
    match agent {
        Some(agent) => follow_switch(tx, report, Succession::Switch(agent.alias.as_ref())),
        None if report.signal == Signal::Prompted
            && report.facts().has(Habit::SwitchesSilently) =>
        {
            close_those_displaced(tx, report)
        }
        None => Ok(()),
    }
}

fn follow_switch(tx: &Tx, report: &HookReport, switch: Succession) -> Result<()> {
    let key = &report.session;
    match report.signal {
        // Kimi starts a fork and ends it again, with the original still on screen.
        Signal::Started => match tx.predecessor(key)?.filter(|old| !old.online) {
            Some(old) => tx.succeed(&old.key(), key, switch),
            None => Ok(()),
        },
        // The end of a session that has an heir already is old news.
        Signal::Ended if tx.heir_of(&key.into())? == Some(key.into()) => {
            let others = others_in_its_host(tx, report)?.into_iter();
            match others
                .reduce(|last, other| if other.seen_at > last.seen_at { other } else { last })
            {
                Some(new) => tx.succeed(key, &new.key(), switch),
                None => Ok(()),
            }
        }
        // Many switches fire no hook, and show only in where the person's next prompt goes.
        Signal::Prompted if report.wake.is_none() => {
            others_in_its_host(tx, report)?.iter().try_for_each(|old| {
                if works_off_screen(old) {
                    tx.move_aliases(&old.key(), key, switch)
                } else {
                    tx.succeed(&old.key(), key, switch)
                }
            })
        }
        _ => Ok(()),
    }
}

/// These hosts go on with a turn that their terminal no longer shows, so its session is not closed yet.
fn works_off_screen(session: &Session) -> bool {
    session.facts().has(Habit::WorksOffScreen) && session.state.is_in_turn()
}

/// Gemini CLI's `/resume` fires no hook, and a wake for the last session would be typed into this one.
fn close_those_displaced(tx: &Tx, report: &HookReport) -> Result<()> {
    let is_typed_into = |other: &&Session| {
        other.endpoint.access.pane.is_some() || other.endpoint.access.keeper.is_some()
    };
    for other in others_in_its_host(tx, report)?.iter().filter(is_typed_into) {
        other.endpoint.host.iter().try_for_each(|host| tx.record_host_ended(&other.key(), host))?;
    }
    Ok(())
}

/// The other open sessions of the same process.
fn others_in_its_host(tx: &Tx, report: &HookReport) -> Result<Vec<Session>> {
    let key = &report.session;
    let Some(host) = tx.session(key)?.and_then(|session| session.endpoint.host) else {
        return Ok(Vec::new());
    };
    let mut others = tx.online_sessions()?;
    others.retain(|other| {
        other.endpoint.host.as_ref() == Some(&host)
            && other.harness == key.harness
            && other.key() != *key
    });
    Ok(others)
}
