//! Sending as a careful user does: again only when Courier has said that this is safe.

use std::time::Duration;

use courier_core::Timestamp;
use fastrand::Rng;
use serde_json::Value;

use crate::agent::NAMES;
use crate::journal::{Record, Victim};
use crate::site::Site;

/// The order that lets senders send.
pub const SEND: &str = "send";
pub const SCRIPT: &str = "script";
pub const GONE: &str = "no longer in the mailbox";
pub const AFTER_FAILURE: Duration = Duration::from_millis(30);

pub enum Failure {
    /// Courier says that it did nothing.
    Refused,
    Unknown,
    /// A repeated send finds its message removed. The audit counts it as lost.
    Gone,
}

impl Failure {
    pub fn recorded(site: &Site, error: &str) -> Self {
        site.journal.add(Record::Failed { error: error.to_owned() });
        std::thread::sleep(AFTER_FAILURE);
        match error {
            _ if error.contains("outcome unknown") => Self::Unknown,
            _ if error.contains(GONE) => Self::Gone,
            _ => Self::Refused,
        }
    }
}

pub struct Task {
    from: String,
    pub to: &'static str,
    pub body: String,
    /// Without one, only Courier's own keys keep a request that it repeats from being stored twice.
    pub key: Option<String>,
}

impl Task {
    pub fn random(from: &str, rng: &mut Rng) -> Self {
        let to = rng.choice(NAMES.into_iter().filter(|name| *name != from).collect::<Vec<_>>());
        let name = format!("{}-{:016x}", std::process::id(), rng.u64(..));
        // Some fill more than a page of the database.
        let padding = "文x".repeat(if rng.u8(..50) == 0 { 1_200 } else { rng.usize(..20) });
        let body = format!("{name} {padding}.");
        Self { from: from.to_owned(), to: to.unwrap(), body, key: rng.bool().then_some(name) }
    }

    pub fn send(self, site: &Site, mut attempt: impl FnMut(&Self) -> Result<Value, Failure>) {
        let (from, to, body) = (self.from.clone(), self.to.to_owned(), self.body.clone());
        site.journal.add(Record::Sending { from, to, body });
        let status = loop {
            match attempt(&self) {
                Ok(status) => break status,
                Err(Failure::Unknown) if self.key.is_none() => return,
                Err(Failure::Gone) => return,
                Err(_) => {}
            }
        };
        site.journal.add(Record::Accepted {
            body: self.body,
            id: status["id"].as_str().unwrap().parse().unwrap(),
            clock_offset: status["created_at"].as_f64().unwrap() - Timestamp::now().0,
        });
    }
}

/// How long a hook or a command that is to be killed may run: about as long as it needs, at most.
pub fn lifetime(rng: &mut Rng) -> Duration {
    Duration::from_micros(rng.u64(..20_000))
}

/// Sends with the CLI for as long as that is ordered.
pub fn run_script(site: &Site, mut rng: Rng) {
    while site.is_ordered(SEND) {
        Task::random(SCRIPT, &mut rng).send(site, |task| {
            let mut args = vec!["send", task.to, &task.body, "--json"];
            args.extend(task.key.iter().flat_map(|key| ["--key", key]));
            let output = site.run(Victim::Command, &args, "", lifetime(&mut rng));
            match (serde_json::from_slice(&output.stdout), output.status.code()) {
                (Ok(status), _) => Ok(status),
                (_, None) => Err(Failure::Unknown),
                _ => Err(Failure::recorded(site, &String::from_utf8_lossy(&output.stderr))),
            }
        });
        // Agents stop sending while they have mail, and nothing else would slow this down.
        std::thread::sleep(Duration::from_millis(100));
    }
}
