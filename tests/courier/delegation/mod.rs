//! The loop between two agents, on the fixture of Kimi's server.

mod control;
mod limits;
mod notices;
mod results;
mod stalls;
mod threads;

use serde_json::{Value, json};

use crate::support::{FakeKimi, Mcp, Run, Sandbox, eventually, text};

struct Team {
    sandbox: Sandbox,
    kimi: FakeKimi,
}

/// A Kimi session, bound to the alias of its own name.
struct Agent<'a> {
    team: &'a Team,
    name: &'static str,
    mcp: Mcp,
}

impl Team {
    fn new(config: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.configure(config);
        Self { kimi: FakeKimi::start(&sandbox), sandbox }
    }

    fn agents<const N: usize>(&self, names: [&'static str; N]) -> [Agent<'_>; N] {
        names.map(|name| {
            self.sandbox.open_session("kimi", name);
            Agent { team: self, name, mcp: Mcp::both(&self.sandbox, "kimi") }
        })
    }

    fn state(&self, id: &str) -> String {
        text(&self.sandbox.status(id)["state"])
    }

    /// Returns once no wake is waiting to go out, so that their count can be trusted.
    fn settle(&self) {
        eventually("the queue is empty", || {
            (self.sandbox.json(&["status"])["queue"]["total"] == 0).then_some(())
        });
    }
}

impl Agent<'_> {
    #[track_caller]
    fn call(&mut self, tool: &str, mut arguments: Value) -> Value {
        arguments["caller_session_id"] = json!(self.name);
        self.mcp.call(&format!("courier_{tool}"), arguments)
    }

    #[track_caller]
    fn refused(&mut self, tool: &str, mut arguments: Value) -> String {
        arguments["caller_session_id"] = json!(self.name);
        self.mcp.refused(&format!("courier_{tool}"), arguments)
    }

    #[track_caller]
    fn send_with(&mut self, arguments: Value) -> String {
        text(&self.call("send_message", arguments)["id"])
    }

    #[track_caller]
    fn send(&mut self, alias: &str, body: &str) -> String {
        self.send_with(json!({"alias": alias, "body": body}))
    }

    /// Returns once the relay has confirmed the delivery.
    fn fetch(&mut self) -> Vec<Value> {
        let mail = self.call("receive_messages", json!({}));
        for message in mail.as_array().unwrap() {
            let id = text(&message["id"]);
            eventually("it is delivered", || (self.team.state(&id) != "queued").then_some(()));
        }
        mail.as_array().unwrap().clone()
    }

    fn take(&mut self, id: &str) {
        self.fetch();
        self.call("acknowledge_message", json!({"message_id": id}));
    }

    fn finish(&mut self, id: &str, result: &str) -> Value {
        self.call("return_result", json!({"message_id": id, "body": result}))
    }

    fn hook(&self, event: &str) -> Run {
        self.team.sandbox.hook("kimi", self.name, event, json!({"prompt": "go on"}))
    }

    fn wakes(&self) -> Vec<String> {
        let own = self.team.kimi.wakes().into_iter().filter(|(session, _)| session == self.name);
        own.map(|(_, text)| text).collect()
    }

    /// The text of that wake, counted from 1.
    #[track_caller]
    fn await_wake(&self, number: usize) -> String {
        eventually(&format!("{} has had wake {number}", self.name), || {
            self.wakes().into_iter().nth(number - 1)
        })
    }

    #[track_caller]
    fn assert_woken(&self, times: usize) {
        self.team.settle();
        assert_eq!(self.wakes().len(), times, "{:?}", self.wakes());
    }
}

/// The kind and the subject of each message.
fn notices(mail: &[Value]) -> Vec<(String, String)> {
    mail.iter().map(|message| (text(&message["kind"]), text(&message["about"]))).collect()
}

fn notice(kind: &str, about: &str) -> (String, String) {
    (kind.into(), about.into())
}
