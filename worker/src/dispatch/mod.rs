//! The dispatcher. Each session that is owed a wake has a lane of its own, so a stuck one delays no other.

mod lane;
mod wake_limit;

use std::collections::HashMap;
use std::sync::Arc;

use courier_core::SessionKey;
use tokio::sync::mpsc;
use tracing::error;

pub use wake_limit::RecentWakes;

use crate::runtime::Worker;

/// Whether more work came while a lane ran; it may have decided to end just before.
#[derive(PartialEq)]
enum Since {
    NothingNew,
    MoreWork,
}

pub async fn run(worker: &Arc<Worker>, mut owed_a_wake: mpsc::UnboundedReceiver<SessionKey>) {
    let (ended, mut ended_lanes) = mpsc::unbounded_channel();
    let open = |session: SessionKey| {
        let (worker, ended) = (worker.clone(), ended.clone());
        worker.busy.clone().spawn(async move {
            lane::run(&worker, &session).await;
            let _ = ended.send(session);
        });
        Since::NothingNew
    };
    let left_over = worker
        .read(|view| view.busy_lanes())
        .inspect_err(|cause| error!("{cause}"))
        .unwrap_or_default();
    let mut lanes: HashMap<_, _> =
        left_over.into_iter().map(|session| (session.clone(), open(session))).collect();
    loop {
        tokio::select! {
            Some(session) = owed_a_wake.recv() => {
                lanes.entry(session.clone()).and_modify(|since| *since = Since::MoreWork).or_insert_with(|| open(session));
            }
            Some(session) = ended_lanes.recv() => {
                if lanes.remove(&session) == Some(Since::MoreWork) {
                    lanes.insert(session.clone(), open(session));
                }
            }
        }
    }
}
