//! Tells those who wait that something has changed, so that they need not poll the mailbox.

use std::collections::HashMap;
use std::sync::Mutex;

use courier_core::mailbox::Touched;
use courier_core::model::Party;
use courier_core::{MachineName, Result, locked};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

/// Something whose changes can be waited for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    /// A party's session, and the mail that is for it.
    Party(Party),
    /// The memory outbox.
    Outbox,
    /// The rounds of all tasks.
    Gates,
    /// The pools' queues, who is free for them, and the plans' states.
    Pools,
    /// What is to be sent to another machine.
    Machine(MachineName),
}

impl From<&Party> for Topic {
    fn from(party: &Party) -> Self {
        Self::Party(party.clone())
    }
}

/// The signals that follow each commit.
pub struct Changes {
    pub stopping: CancellationToken,
    /// A task has got a deadline, or its receiver has been reminded of it.
    pub timer_set: Notify,
    commits: watch::Sender<u64>,
    topics: Mutex<HashMap<Topic, watch::Sender<()>>>,
    owed_a_wake: mpsc::UnboundedSender<Party>,
    to_dispatch: tokio::sync::Mutex<mpsc::UnboundedReceiver<Party>>,
}

/// Subscribe first and read second, and no change can fall between the two.
pub struct Subscription(Vec<watch::Receiver<()>>);

impl Subscription {
    /// Sleeps until a change or the deadline, whichever comes first.
    pub async fn sleep(&mut self, deadline: Option<Instant>) {
        // A sender is kept for as long as it has a receiver, so none of these fails.
        let mut changes: FuturesUnordered<_> =
            self.0.iter_mut().map(watch::Receiver::changed).collect();
        tokio::select! {
            Some(_) = changes.next() => {}
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
            else => std::future::pending().await,
        }
    }
}

impl Changes {
    pub fn new() -> Self {
        let (owed_a_wake, to_dispatch) = mpsc::unbounded_channel();
        Self {
            stopping: CancellationToken::new(),
            timer_set: Notify::new(),
            commits: watch::Sender::new(0),
            topics: Mutex::default(),
            owed_a_wake,
            to_dispatch: to_dispatch.into(),
        }
    }

    /// Tells the link which machines a commit has written letters for.
    pub fn publish_letters(&self, touched: &Touched) {
        touched.machines.iter().for_each(|machine| self.nudge(Topic::Machine(machine.clone())));
    }

    /// Tells of everything else that the commit has touched.
    pub fn publish(&self, touched: Touched) {
        touched.parties.into_iter().for_each(|party| self.nudge(Topic::Party(party)));
        if touched.outbox {
            self.nudge(Topic::Outbox);
        }
        if touched.gates {
            self.nudge(Topic::Gates);
        }
        if touched.pools {
            self.nudge(Topic::Pools);
        }
        for party in touched.owed_a_wake {
            // This cannot fail, because the receiver is a field too.
            let _ = self.owed_a_wake.send(party);
        }
        if touched.timers {
            self.timer_set.notify_one();
        }
        self.commits.send_modify(|count| *count += 1);
    }

    /// Has those who wait on the topic look again, even if nothing was committed.
    pub fn nudge(&self, topic: impl Into<Topic>) {
        let topic = topic.into();
        let mut senders = locked(&self.topics);
        if senders.get(&topic).is_some_and(|sender| sender.send(()).is_err()) {
            senders.remove(&topic);
        }
    }

    pub fn subscribe(&self, topics: impl IntoIterator<Item: Into<Topic>>) -> Subscription {
        let mut senders = locked(&self.topics);
        let subscribe = |topic| senders.entry(topic).or_default().subscribe();
        Subscription(topics.into_iter().map(Into::into).map(subscribe).collect())
    }

    /// The one way to wait for the mailbox. It subscribes to the topics, calls `look`, and only
    /// then sleeps, so that neither the present state nor any later change can be missed.
    ///
    /// Returns the first thing that `look` finds, or `None` if it has found nothing at the deadline.
    pub async fn wait_for<T>(
        &self,
        topics: impl IntoIterator<Item: Into<Topic>>,
        deadline: Option<Instant>,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut subscription = self.subscribe(topics);
        loop {
            let is_last = deadline.is_some_and(|deadline| deadline <= Instant::now());
            let found = look()?;
            if found.is_some() || is_last {
                return Ok(found);
            }
            subscription.sleep(deadline).await;
        }
    }

    /// The next party that a commit has left owed a wake.
    pub async fn next_owed_a_wake(&self) -> Option<Party> {
        self.to_dispatch.lock().await.recv().await
    }

    /// The count of commits, as soon as it differs from `seen`.
    pub async fn commits_other_than(&self, seen: Option<u64>) -> u64 {
        self.commits
            .subscribe()
            .wait_for(|count| Some(*count) != seen)
            .await
            .map_or(0, |count| *count)
    }
}
