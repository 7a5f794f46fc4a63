//! What agents are doing and what needs the person, on fixtures of the hosts.

mod approvals;
mod items;
mod notify;
mod states;
mod usage;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use courier_core::Timestamp;
use serde_json::{Value, json};

use super::other_process;
use crate::support::{FakeKimi, Mcp, Running, Sandbox, eventually, text};

const IMPATIENT: &str = "[dispatch]\nstall_seconds = 0.5";

/// A sandbox with a script, `lead`, that sends the tasks.
fn office() -> Sandbox {
    office_with("")
}

fn office_with(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.configure(settings);
    sandbox.ok(&["join", "lead"]);
    sandbox
}

/// A session whose host is a process of its own. So it can be killed, and the test's commands are
/// the person's and not an agent's.
pub struct Agent<'a> {
    sandbox: &'a Sandbox,
    harness: &'static str,
    name: &'static str,
    host: Running,
    folder: PathBuf,
}

impl<'a> Agent<'a> {
    fn open(sandbox: &'a Sandbox, harness: &'static str, name: &'static str) -> Self {
        Self::open_in(sandbox, harness, name, "")
    }

    pub fn open_in(
        sandbox: &'a Sandbox,
        harness: &'static str,
        name: &'static str,
        folder: &str,
    ) -> Self {
        let host = other_process::host(sandbox, &format!("host-of-{name}"), harness, &[]);
        let folder = sandbox.home.join(folder).components().collect();
        let mut agent = Self { sandbox, harness, name, host, folder };
        agent
            .hook(if harness == "opencode" { "session.opened" } else { "SessionStart" }, json!({}));
        sandbox.ok(&["bind", name, "--harness", harness, "--session", name]);
        agent
    }

    /// A Kimi session, with the server that takes its wakes.
    fn on_kimi_server(sandbox: &'a Sandbox, name: &'static str) -> (Self, FakeKimi) {
        let agent = Self::open(sandbox, "kimi", name);
        let server = FakeKimi::start_as(sandbox, agent.host.child.id());
        (agent, server)
    }

    fn transcript(&self) -> PathBuf {
        self.sandbox.home.join(format!("{}.jsonl", self.name))
    }

    pub fn add_to_transcript(&self, mut record: Value) {
        record["timestamp"] = json!(now_in_a_transcript());
        let mut file = File::options().create(true).append(true).open(self.transcript()).unwrap();
        file.write_all(format!("{record}\n").as_bytes()).unwrap();
    }

    /// Starts a command under the host. `outcome` gives what it prints.
    pub fn begin(&mut self, command: &str) {
        let file = format!("{}.printed", self.name);
        let line = format!("{command} > {file} 2>&1; /usr/bin/tr -d '\\n' < {file}; echo\n");
        self.host.write(line.as_bytes());
    }

    pub fn outcome(&self) -> String {
        self.host.line().trim().to_owned()
    }

    fn begin_hook(&mut self, flags: &str, event: &str, mut payload: Value) {
        (payload["hook_event_name"], payload["session_id"]) = (json!(event), json!(self.name));
        (payload["transcript_path"], payload["cwd"]) =
            (json!(self.transcript()), json!(self.folder));
        self.begin(&format!(
            "printf %s '{payload}' | \"$0\" hook --harness {} {flags}",
            self.harness
        ));
    }

    /// Returns what the hook has printed.
    pub fn hook(&mut self, event: &str, payload: Value) -> String {
        self.begin_hook("", event, payload);
        self.outcome()
    }

    pub fn call(&self, tool: &str, mut arguments: Value) -> Value {
        arguments["caller_session_id"] = json!(self.name);
        Mcp::both(self.sandbox, self.harness).call(tool, arguments)
    }

    /// Has `lead` send a task, which the agent acknowledges in a new turn.
    fn take_a_task(&mut self) -> String {
        self.hook("UserPromptSubmit", json!({}));
        let id = self.sandbox.ok(&["send", self.name, "the task", "--as", "lead", "--no-dispatch"]);
        self.call("courier_receive_messages", json!({}));
        self.call("courier_acknowledge_message", json!({"message_id": id}));
        id
    }

    fn session(&self) -> Value {
        let sessions = self.sandbox.json(&["sessions"]);
        let mut all = sessions["peers"].as_array().unwrap().iter();
        all.find(|session| session["session_id"] == self.name).unwrap().clone()
    }

    /// Returns the state's details.
    #[track_caller]
    fn await_state(&self, state: &str, cause: &str) -> Value {
        eventually(&format!("{} is {state} ({cause})", self.name), || {
            let mut session = self.session();
            let detail = session["agent_state_detail"].take();
            (session["agent_state"] == state && detail["cause"] == cause).then_some(detail)
        })
    }

    pub fn pid(&self) -> u32 {
        self.host.child.id()
    }

    pub fn kill(&mut self) {
        self.host.child.kill().and_then(|()| self.host.child.wait()).unwrap();
    }
}

pub fn now_in_a_transcript() -> String {
    Timestamp::now().to_string()
}

pub fn items(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json(&["attention"])["items"].as_array().unwrap().clone()
}

/// The items, once they are of these kinds. `status` must agree with the list.
#[track_caller]
fn await_items(sandbox: &Sandbox, kinds: &[&str]) -> Vec<Value> {
    let found = eventually(&format!("the items are {kinds:?}"), || {
        Some(items(sandbox)).filter(|items| items.iter().map(|item| &item["kind"]).eq(kinds))
    });
    assert_eq!(sandbox.json(&["status"])["needs_you"]["total"], kinds.len());
    assert_eq!(sandbox.run(&["status", "--check"]).code, Some(i32::from(!kinds.is_empty())));
    found
}

#[track_caller]
pub fn await_only_item(sandbox: &Sandbox, kind: &str) -> Value {
    await_items(sandbox, &[kind]).remove(0)
}

/// What `lead` is told, up to the given number of notices: the task and the text of each.
fn await_notices(sandbox: &Sandbox, count: usize) -> Vec<(String, String)> {
    let mut notices = Vec::new();
    eventually(&format!("the sender has {count} notices"), || {
        let mail = sandbox.json(&["inbox", "--as", "lead"]);
        let mail = mail.as_array().unwrap().iter();
        notices.extend(mail.map(|notice| (text(&notice["about"]), text(&notice["body"]))));
        (notices.len() >= count).then_some(())
    });
    notices
}
