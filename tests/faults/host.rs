//! An agent's two ways to Courier, used as Codex and Kimi Code use them: the hook and the relay.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};
use std::time::Duration;

use courier_core::{Harness, SessionKey};
use serde_json::{Value, json};

use crate::journal::{Record, Victim};
use crate::sender::Failure;
use crate::site::Site;

pub struct Host<'a> {
    site: &'a Site,
    session: SessionKey,
    relay: Option<(Child, BufReader<ChildStdout>)>,
}

impl<'a> Host<'a> {
    pub fn new(site: &'a Site, session: SessionKey) -> Self {
        Self { site, session, relay: None }
    }

    /// What the hook said. Kimi's `Stop` speaks on stderr.
    pub fn hook(&self, event: &str, prompt: &str, lifetime: Duration) -> String {
        let SessionKey { harness, session_id } = &self.session;
        let payload = json!({"hook_event_name": event, "session_id": session_id, "prompt": prompt});
        let args = ["hook", "--harness", harness.as_str()];
        let output = self.site.run(Victim::Hook, &args, &payload.to_string(), lifetime);
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }

    pub fn call(&mut self, tool: &str, mut arguments: Value) -> Result<Value, Failure> {
        let id = &self.session.session_id;
        let mut meta = json!({});
        match self.session.harness {
            Harness::Codex => meta = json!({"threadId": id, "sessionId": id}),
            _ => arguments["caller_session_id"] = json!(id),
        }
        let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let response = self.exchange(&request).ok_or(Failure::Unknown)?;
        let text = response["result"]["content"][0]["text"].as_str().unwrap();
        if response["result"]["isError"] == true {
            return Err(Failure::recorded(self.site, text));
        }
        Ok(serde_json::from_str(text).unwrap())
    }

    /// `None` if the relay has died. The next call starts another.
    fn exchange(&mut self, request: &Value) -> Option<Value> {
        let (mut relay, mut responses) = self.relay.take().unwrap_or_else(|| self.start_relay());
        let _ = relay.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes());
        let mut line = Vec::new();
        responses.read_until(b'\n', &mut line).unwrap();
        if !line.ends_with(b"\n") {
            let status = relay.wait().unwrap();
            assert_eq!(status.code(), None, "the relay ended of itself");
            return None;
        }
        self.relay = Some((relay, responses));
        Some(serde_json::from_slice(&line).unwrap())
    }

    fn start_relay(&self) -> (Child, BufReader<ChildStdout>) {
        let args = ["mcp", "--role", "both", "--harness", self.session.harness.as_str()];
        let mut relay = self.site.courier(&args).spawn().unwrap();
        self.site.journal.add(Record::RelayStarted { pid: relay.id() });
        let responses = BufReader::new(relay.stdout.take().unwrap());
        (relay, responses)
    }
}
