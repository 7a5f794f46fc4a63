//! Telling the other machines what this one offers, and hearing the same of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_nats::Subscriber;
use courier_core::hub::HubFolder;
use courier_core::link::{Offered, Presence};
use courier_core::mailbox::LetterSeq;
use courier_core::model::StallCause;
use courier_core::wire::Reach;
use courier_core::{MachineName, RequestKey, Result, locked};
use futures_util::StreamExt;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{error, info};

use super::{Heard, Session, decode, encode, failed};
use crate::ops;
use crate::runtime::Worker;

pub const OF_OTHERS: &str = "peer.*.here";
const OWN: &str = "here";
const HEARTBEAT: Duration = Duration::from_secs(5);
/// However often its agents change their state, a machine costs the others no more than a write in this time.
const SHORTEST_GAP: Duration = Duration::from_millis(250);
/// Three heartbeats.
const SILENCE: Duration = Duration::from_secs(15);
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub async fn announce(session: &Session) -> Result<()> {
    let (worker, connection) = (&session.worker, RequestKey::generate().as_str().to_owned());
    let (mut told, mut due) = (None, Instant::now());
    loop {
        let commits = worker.changes.commits_other_than(None).await;
        let is_due = Instant::now() >= due;
        let register = HubFolder::of(&worker.paths).register()?;
        let presence = Presence {
            connection: connection.clone(),
            offers: ops::hub::offered(worker, is_due).await?,
            revoked: register.into_iter().flat_map(|it| it.revoked).collect(),
        };
        let ageless = presence.offers.iter().map(|it| Offered { seconds: 0, ..it.clone() });
        let gist = Some(Presence { offers: ageless.collect(), ..presence.clone() });
        if is_due || gist != told {
            session
                .client
                .publish(OWN, encode(&presence)?.into())
                .await
                .map_err(failed("announce this machine"))?;
            (told, due) = (gist, Instant::now() + HEARTBEAT);
        }
        sleep(SHORTEST_GAP).await;
        tokio::select! {
            _ = worker.changes.commits_other_than(Some(commits)) => {}
            () = session.must_announce.notified() => due = Instant::now(),
            () = sleep_until(due) => {}
        }
    }
}

pub async fn listen(session: &Arc<Session>, mut news: Subscriber, heard: &Heard) -> Result<()> {
    let mut connections = HashMap::new();
    while let Some(message) = news.next().await {
        let machine = message.subject.split('.').nth(1).and_then(|name| name.parse().ok());
        let Some(machine): Option<MachineName> =
            machine.filter(|it| *it != session.membership.machine)
        else {
            continue;
        };
        let presence: Option<Presence> = decode(&message.payload);
        locked(heard).insert(machine.clone(), Instant::now());
        let connection = presence.as_ref().map(|it| it.connection.clone());
        let is_new = connections.insert(machine.clone(), connection.clone()) != Some(connection);
        if is_new {
            session.peer(&machine).start_over(&session.worker);
            session.must_announce.notify_one();
        }
        let is_hub = machine == session.membership.hub;
        let own = session.membership.machine.clone();
        let hear = session.worker.write_unsynced(move |tx| {
            if let Some(presence) = presence.as_ref().filter(|_| is_hub) {
                tx.set_revoked(&Vec::from_iter(
                    presence.revoked.iter().filter(|it| **it != own).cloned(),
                ))?;
            }
            tx.hear_of(&machine, presence.as_ref().map(|it| &it.offers[..]), is_new)
        });
        hear.await.unwrap_or_else(|cause| error!("{cause}"));
    }
    Ok(())
}

/// See [`crate::hub::connection::refuse_twin`].
pub async fn answer_twins(session: &Session, mut twins: Subscriber) -> Result<()> {
    while let Some(question) = twins.next().await {
        if let Some(reply) = question.reply {
            session.client.publish(reply, "".into()).await.map_err(failed("answer"))?;
        }
    }
    Ok(())
}

/// Notices the machines that have fallen silent, or confirm nothing, whether or not this one is connected. It never completes.
pub async fn watch(worker: &Worker, heard: &Heard) {
    let mut watch = Watch { worker, heard, began: Instant::now(), oldest_letters: HashMap::new() };
    loop {
        sleep(BETWEEN_LOOKS).await;
        watch.look().await.unwrap_or_else(|cause| error!("{cause}"));
    }
}

struct Watch<'a> {
    worker: &'a Worker,
    heard: &'a Heard,
    began: Instant,
    /// For each machine, the oldest letter that waits while it is in reach, and since when.
    oldest_letters: HashMap<MachineName, (Option<LetterSeq>, Instant)>,
}

impl Watch<'_> {
    async fn look(&mut self) -> Result<()> {
        let worker = self.worker;
        let patience =
            SILENCE.max(worker.settings.own().unwrap_or_default().dispatch.stall_seconds.0);
        for (machine, state) in worker.read(|view| view.reaches())? {
            let silence = locked(self.heard).get(&machine).unwrap_or(&self.began).elapsed();
            let unconfirmed = self.time_unconfirmed(&machine, state)?;
            let cause = match state {
                Reach::InReach if silence > SILENCE => {
                    info!("the machine {machine} is out of reach");
                    worker
                        .write_unsynced(move |tx| tx.lose_sight_of(&machine, Reach::Unknown))
                        .await?;
                    continue;
                }
                Reach::InReach if unconfirmed > patience => StallCause::Unconfirmed,
                Reach::Unknown if silence > patience => StallCause::OutOfReach,
                Reach::Incompatible => StallCause::OutOfReach,
                _ => continue,
            };
            if worker.read(|view| view.has_departures_to_stall(&machine, cause))? {
                worker.write(move |tx| tx.stall_departures(&machine, cause)).await?;
            }
        }
        Ok(())
    }

    fn time_unconfirmed(&mut self, machine: &MachineName, state: Reach) -> Result<Duration> {
        let oldest = self
            .worker
            .read(|view| view.oldest_letter(machine))?
            .filter(|_| state == Reach::InReach);
        let known = self.oldest_letters.entry(machine.clone()).or_insert((None, Instant::now()));
        if oldest.is_none() || known.0 != oldest {
            *known = (oldest, Instant::now());
        }
        Ok(known.1.elapsed())
    }
}
