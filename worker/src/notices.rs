//! Tells those who wait that something has changed, so that nothing polls the mailbox.

use std::collections::HashMap;
use std::sync::Mutex;

use courier_core::SessionKey;
use courier_core::mailbox::Touched;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::worker::locked;

pub struct Notices {
    pub stopping: CancellationToken,
    commits: watch::Sender<u64>,
    sessions: Mutex<HashMap<SessionKey, watch::Sender<()>>>,
    owed_a_wake: mpsc::UnboundedSender<SessionKey>,
}

/// Subscribe first and read second, and no change can fall between the two.
pub struct Subscription(watch::Receiver<()>);

impl Subscription {
    pub async fn changed(&mut self) {
        // The sender is kept for as long as it has a receiver.
        let _ = self.0.changed().await;
    }
}

impl Notices {
    pub fn new(owed_a_wake: mpsc::UnboundedSender<SessionKey>) -> Self {
        Self {
            stopping: CancellationToken::new(),
            commits: watch::Sender::new(0),
            sessions: Mutex::default(),
            owed_a_wake,
        }
    }

    pub fn publish(&self, touched: Touched) {
        touched.sessions.iter().for_each(|session| self.nudge(session));
        for session in touched.owed_a_wake {
            // With the dispatcher gone, the job waits in the mailbox for the next worker.
            let _ = self.owed_a_wake.send(session);
        }
        self.commits.send_modify(|count| *count += 1);
    }

    pub fn nudge(&self, session: &SessionKey) {
        let mut sessions = locked(&self.sessions);
        if sessions.get(session).is_some_and(|sender| sender.send(()).is_err()) {
            sessions.remove(session);
        }
    }

    /// Any change to the session, or to a message or job of its.
    pub fn subscribe(&self, session: &SessionKey) -> Subscription {
        Subscription(
            locked(&self.sessions)
                .entry(session.clone())
                .or_insert_with(|| watch::Sender::new(()))
                .subscribe(),
        )
    }

    pub async fn commits_other_than(&self, seen: Option<u64>) -> u64 {
        self.commits
            .subscribe()
            .wait_for(|count| Some(*count) != seen)
            .await
            .map_or(0, |count| *count)
    }
}
