//! An agent's process. It sends tasks to the others, and fetches its own only when it is woken,
//! told by a hook or restarted, so that a wake which goes missing leaves mail that never drains.

use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use courier_core::model::Kind;
use courier_core::{SessionKey, wake};
use courier_worker::stand_in::Door;
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::host::Host;
use crate::journal::{Letter, Record};
use crate::round::Plan;
use crate::sender::{self, Failure, Task};
use crate::site::Site;

/// Each is an alias and a session id, and begins with its harness.
pub const NAMES: [&str; 4] = ["codex-a", "codex-b", "kimi-a", "kimi-b"];
const FETCHES_PER_TURN: usize = 4;

/// Where an agent can be ordered to die.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum AgentStep {
    /// It has read a wake, and not told the worker.
    WakeRead,
    MailFetched,
    TaskAcknowledged,
}

impl AgentStep {
    pub const ALL: [Self; 3] = [Self::WakeRead, Self::MailFetched, Self::TaskAcknowledged];

    pub fn order(self) -> String {
        format!("{self:?}")
    }

    fn reach(self, site: &Site) {
        if site.claim(&self.order()) {
            std::process::abort();
        }
    }
}

pub fn session(name: &str) -> SessionKey {
    SessionKey::new(name.split('-').next().unwrap().parse().unwrap(), name.parse().unwrap())
}

pub fn result_for(body: &str) -> String {
    format!("done: {body}")
}

struct Agent<'a> {
    site: &'a Site,
    plan: &'a Plan,
    name: &'a str,
    host: Host<'a>,
    rng: Rng,
}

pub fn live(site: &Site, plan: &Plan, name: &str) {
    site.journal.add(Record::Born { agent: name.into() });
    let door = Door::open(&site.host_home(), &session(name).session_id).unwrap();
    let (woken, wakes) = mpsc::channel();
    let (own_site, own_name) = (Site::at(&site.home), name.to_owned());
    thread::spawn(move || take_wakes(&own_site, &own_name, &door, &woken));
    let rng = Rng::with_seed(plan.seed ^ (u64::from(std::process::id()) << 32));
    let mut agent = Agent { site, plan, name, host: Host::new(site, session(name)), rng };
    agent.start_session();
    let mut prompt = Some("Resume your work.".to_owned());
    loop {
        // Tells the round that no burst is under way.
        site.claim(name);
        prompt = match wakes.try_iter().last().or(prompt) {
            Some(prompt) => agent.take_turn(&prompt).then(|| "Go on.".to_owned()),
            None if site.is_ordered(sender::SEND) => {
                agent.send_some();
                None
            }
            None => wakes.recv_timeout(Duration::from_millis(20)).ok(),
        };
    }
}

fn take_wakes(site: &Site, name: &str, door: &Door, woken: &Sender<String>) {
    loop {
        let knock = door.next_wake(|| false).unwrap();
        let id = wake::named_by(&knock.text).unwrap();
        site.journal.add(Record::Woken { agent: name.into(), id });
        AgentStep::WakeRead.reach(site);
        woken.send(knock.text.clone()).unwrap();
        // The worker may have died meanwhile.
        let _ = knock.take();
    }
}

impl Agent<'_> {
    /// A hook fails open, so only the mailbox can tell whether it got through.
    fn start_session(&mut self) {
        let host = |site: &Site, name| {
            let known = site.read(|view| view.session(&session(name))).ok()??;
            known.endpoint.host.filter(|_| known.online).map(|host| host.pid)
        };
        loop {
            self.site.journal.add(Record::Starting { agent: self.name.into() });
            self.hook("SessionStart", "");
            if host(self.site, self.name) == Some(std::process::id()) {
                return;
            }
            thread::sleep(sender::AFTER_FAILURE);
        }
    }

    fn hook(&mut self, event: &str, prompt: &str) -> String {
        self.host.hook(event, prompt, sender::lifetime(&mut self.rng))
    }

    fn send_some(&mut self) {
        for _ in 0..self.rng.usize(1..=self.plan.burst) {
            Task::random(self.name, &mut self.rng).send(self.site, |task| {
                let mut arguments = json!({"alias": task.to, "body": task.body});
                task.key.iter().for_each(|key| arguments["idempotency_key"] = json!(key));
                self.host.call("courier_send_message", arguments)
            });
        }
    }

    /// Returns whether it knows of mail that is left.
    fn take_turn(&mut self, prompt: &str) -> bool {
        self.dawdle();
        let handed_over =
            self.fetch(|agent| Ok(letters_in(&agent.hook("UserPromptSubmit", prompt))));
        // What a failure leaves open comes back with the next fetch.
        let _ = handed_over.and_then(|letters| self.work_on(&letters));
        let is_done =
            (0..FETCHES_PER_TURN).any(|_| self.work_on_a_fetch().is_ok_and(|got| got == 0));
        !self.hook("Stop", "").is_empty() || !is_done
    }

    fn work_on_a_fetch(&mut self) -> Result<usize, Failure> {
        let letters = self.fetch(|agent| {
            Ok(serde_json::from_value(agent.host.call(wake::RECEIVE_TOOL, json!({}))?).unwrap())
        })?;
        self.work_on(&letters).map(|()| letters.len())
    }

    fn fetch(
        &mut self,
        how: impl FnOnce(&mut Self) -> Result<Vec<Letter>, Failure>,
    ) -> Result<Vec<Letter>, Failure> {
        self.site.journal.add(Record::Fetching { agent: self.name.into() });
        let fetched = how(self);
        let letters = fetched.as_ref().map_or(Vec::new(), Vec::clone);
        self.site.journal.add(Record::Fetched { agent: self.name.into(), letters });
        fetched
    }

    fn work_on(&mut self, letters: &[Letter]) -> Result<(), Failure> {
        for Letter { id, body, .. } in letters.iter().filter(|letter| letter.kind == Kind::Task) {
            AgentStep::MailFetched.reach(self.site);
            self.site.journal.add(Record::Acknowledging { id: id.clone() });
            self.host.call(wake::ACKNOWLEDGE_TOOL, json!({"message_id": id}))?;
            AgentStep::TaskAcknowledged.reach(self.site);
            let result = result_for(body);
            self.site.journal.add(Record::Answering { id: id.clone(), result: result.clone() });
            self.host.call(wake::RESULT_TOOL, json!({"message_id": id, "body": result}))?;
            self.site.journal.add(Record::Answered { id: id.clone() });
        }
        Ok(())
    }

    /// A second wake, or a receipt that comes too early, can show only while a wake goes unheeded.
    fn dawdle(&mut self) {
        if self.rng.u8(..100) < self.plan.dawdle_percent {
            thread::sleep(Duration::from_millis(self.rng.u64(100..600)));
        }
    }
}

/// A hook that is killed may leave half of its line, which is no mail.
fn letters_in(hook_output: &str) -> Vec<Letter> {
    hook_output.lines().find_map(|line| serde_json::from_str(line).ok()).unwrap_or_default()
}
