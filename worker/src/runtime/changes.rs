//! Tells those who wait that something has changed, so that nothing polls the mailbox.

use std::collections::HashMap;
use std::sync::Mutex;

use courier_core::mailbox::Touched;
use courier_core::{SessionKey, locked};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Notify, mpsc, watch};
use tokio_util::sync::CancellationToken;

pub struct Changes {
    pub stopping: CancellationToken,
    /// There is something new to follow up.
    pub timer_set: Notify,
    commits: watch::Sender<u64>,
    sessions: Mutex<HashMap<SessionKey, watch::Sender<()>>>,
    owed_a_wake: mpsc::UnboundedSender<SessionKey>,
}

/// Subscribe first and read second, and no change can fall between the two.
pub struct Subscription(Vec<watch::Receiver<()>>);

impl Subscription {
    pub async fn changed(&mut self) {
        // A sender is kept for as long as it has a receiver, so none of these fails.
        self.0
            .iter_mut()
            .map(watch::Receiver::changed)
            .collect::<FuturesUnordered<_>>()
            .next()
            .await;
    }
}

impl Changes {
    pub fn new(owed_a_wake: mpsc::UnboundedSender<SessionKey>) -> Self {
        Self {
            stopping: CancellationToken::new(),
            timer_set: Notify::new(),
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
        if touched.timers {
            self.timer_set.notify_one();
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
        self.subscribe_all([session.clone()])
    }

    pub fn subscribe_all(&self, sessions: impl IntoIterator<Item = SessionKey>) -> Subscription {
        let mut senders = locked(&self.sessions);
        Subscription(
            sessions
                .into_iter()
                .map(|session| {
                    senders.entry(session).or_insert_with(|| watch::Sender::new(())).subscribe()
                })
                .collect(),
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
