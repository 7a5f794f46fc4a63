//! The door to other machines. It keeps a connection to the hub, and on it posts this mailbox's letters, receives
//! the others', and exchanges word of who is there. What a letter means is decided in the mailbox.
//!
//! The hub's store only lets mail wait for a machine that is asleep. Nothing depends on it: a letter is sent until
//! the other mailbox's receipt.

mod pieces;
mod posting;
mod presence;
mod receiving;

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_nats::Client;
use courier_core::hub::{HubFolder, Membership};
use courier_core::link::{PROTOCOL, Versioned};
use courier_core::{Error, MachineName, Result, locked};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use self::posting::Peer;
use crate::hub::connection;
use crate::runtime::Worker;
use crate::runtime::link::LinkState;
use crate::runtime::tasks::supervise;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// One connection, with all that ends with it.
struct Session {
    worker: Arc<Worker>,
    client: Client,
    membership: Membership,
    peers: Mutex<HashMap<MachineName, Arc<Peer>>>,
    /// A machine has come that has not heard of this one.
    must_announce: Notify,
    ended: CancellationToken,
}

/// When each machine was last heard. It outlasts connections, so that a short break changes no agent's state.
type Heard = Mutex<HashMap<MachineName, Instant>>;

/// It never completes. With no hub, it only sleeps.
pub async fn run(worker: &Arc<Worker>) {
    let (folder, mut files) = (HubFolder::of(&worker.paths), worker.link.files.subscribe());
    loop {
        let membership = folder.membership();
        worker
            .link
            .state
            .send_replace(membership.clone().err().map(LinkState::Failed).unwrap_or_default());
        let heard = Heard::default();
        let linked = async {
            match membership.clone() {
                // Boxed, so that a worker with no hub keeps no room for it.
                Ok(Some(membership)) => {
                    Box::pin(async {
                        tokio::join!(
                            stay_connected(worker, &membership, &heard),
                            presence::watch(worker, &heard)
                        )
                    })
                    .await;
                }
                _ => std::future::pending().await,
            }
        };
        let has_changed =
            async { while files.changed().await.is_ok() && folder.membership() == membership {} };
        tokio::select! {
            () = linked => {}
            () = has_changed => {}
        }
    }
}

async fn stay_connected(worker: &Arc<Worker>, membership: &Membership, heard: &Heard) {
    let (mut pause, mut files) = (FIRST_PAUSE, worker.link.files.subscribe());
    loop {
        let began = Instant::now();
        let Err(cause) = serve(worker, membership, heard).await;
        let before = worker.link.state.send_replace(LinkState::Failed(cause.clone()));
        if !matches!(before, LinkState::Failed(same) if same == cause) {
            warn!("{cause}");
        }
        let has_lasted = began.elapsed() > LONGEST_PAUSE;
        pause = if has_lasted { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
        tokio::select! {
            () = sleep(pause) => {}
            _ = files.changed() => {}
        }
    }
}

async fn serve(worker: &Arc<Worker>, membership: &Membership, heard: &Heard) -> Result<Infallible> {
    let ended = CancellationToken::new();
    let (_guard, on_loss) = (ended.clone().drop_guard(), ended.clone());
    let authority = connection::authority_in(&HubFolder::of(&worker.paths));
    let client = connection::open(membership, authority, move || on_loss.cancel()).await?;
    let session = Arc::new(Session {
        worker: worker.clone(),
        client,
        membership: membership.clone(),
        peers: Mutex::default(),
        must_announce: Notify::new(),
        ended: ended.clone(),
    });
    let lost = || Error::other("the connection to the hub was lost. It is being made again.");
    ended.run_until_cancelled(session.work(heard)).await.unwrap_or(Ok(()))?;
    Err(lost())
}

impl Session {
    /// Returns if the server ends one of its subscriptions.
    async fn work(self: &Arc<Self>, heard: &Heard) -> Result<()> {
        connection::refuse_twin(&self.client, &self.membership).await?;
        // The stream comes first: those who hear of this machine will at once send to it.
        let mail = receiving::open_stream(self).await?;
        let news = self.client.subscribe(presence::OF_OTHERS).await.map_err(failed("listen"))?;
        let twins =
            self.client.subscribe(connection::TWIN_SUBJECT).await.map_err(failed("listen"))?;
        info!("connected to the hub as {}", self.membership.machine);
        self.worker.link.state.send_replace(LinkState::Connected);
        for (machine, _) in self.worker.read(|view| view.reaches())? {
            self.peer(&machine);
        }
        // A task of its own, so that a parcel does not stir the worker's other loops.
        let receiving = AbortOnDropHandle::new(tokio::spawn(receiving::run(self.clone(), mail)));
        tokio::select! {
            ended = receiving => ended.unwrap_or_else(|_| Err(Error::other("the link hit a bug, and connects again."))),
            ended = presence::announce(self) => ended,
            ended = presence::listen(self, news, heard) => ended,
            ended = presence::answer_twins(self, twins) => ended,
        }
    }

    /// Each machine has a task of its own that posts to it, so that a large file for one delays no other.
    fn peer(self: &Arc<Self>, machine: &MachineName) -> Arc<Peer> {
        let mut peers = locked(&self.peers);
        let start = || {
            let (session, peer) = (self.clone(), Arc::new(Peer::new(machine.clone())));
            let own = peer.clone();
            tokio::spawn(async move {
                let posting = supervise("the post to a machine", &session.ended, |_| {
                    posting::run(&session, &own)
                });
                session.ended.run_until_cancelled(posting).await
            });
            peer
        };
        peers.entry(machine.clone()).or_insert_with(start).clone()
    }
}

fn failed<E: Display>(doing: &str) -> impl Fn(E) -> Error {
    move |cause| Error::other(format!("cannot {doing} at the hub: {cause}. See its server's log."))
}

fn encode(says: impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Versioned { protocol: PROTOCOL, says })?)
}

/// `None` for what is malformed, or of another version.
fn decode<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let versioned: Versioned<T> = serde_json::from_slice(line).ok()?;
    (versioned.protocol == PROTOCOL).then_some(versioned.says)
}
