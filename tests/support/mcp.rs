use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Running, Sandbox, text};

/// A host's end of `courier mcp`.
pub struct Mcp {
    pub relay: Running,
    /// Sent as `_meta` with every call.
    pub meta: Value,
    /// The methods of the notifications that have come.
    pub notices: Vec<String>,
    last_id: u64,
    early: HashMap<u64, Value>,
}

impl Mcp {
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::over(sandbox.spawn(&[&["mcp"], args].concat()))
    }

    pub fn over(relay: Running) -> Self {
        Self { relay, meta: json!({}), notices: Vec::new(), last_id: 0, early: HashMap::new() }
    }

    pub fn both(sandbox: &Sandbox, harness: &str) -> Self {
        Self::start(sandbox, &["--harness", harness, "--role", "both"])
    }

    /// A Codex thread, whose calls carry its id.
    pub fn codex(sandbox: &Sandbox, thread: &str) -> Self {
        Self {
            meta: json!({"threadId": thread, "sessionId": thread}),
            ..Self::both(sandbox, "codex")
        }
    }

    pub fn write(&mut self, frame: impl std::fmt::Display) {
        self.relay.write(format!("{frame}\n").as_bytes());
    }

    pub fn next_frame(&mut self) -> Value {
        serde_json::from_str(&self.relay.line()).unwrap()
    }

    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments, "_meta": self.meta}))
    }

    pub fn has_answered(&self, id: u64) -> bool {
        self.early.contains_key(&id)
    }

    pub fn response(&mut self, id: u64) -> Value {
        while !self.has_answered(id) {
            let frame = self.next_frame();
            match frame["method"].as_str() {
                Some(method) => self.notices.push(method.to_owned()),
                None => drop(self.early.insert(frame["id"].as_u64().unwrap(), frame)),
            }
        }
        self.early.remove(&id).unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }

    /// The whole result of a call.
    pub fn result(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin_call(tool, arguments);
        self.response(id)["result"].take()
    }

    /// The value of a begun call that must succeed.
    #[track_caller]
    pub fn value(&mut self, id: u64) -> Value {
        let response = self.response(id);
        assert_eq!(response["result"]["isError"], false, "{response}");
        serde_json::from_str(&text(&response["result"]["content"][0]["text"])).unwrap()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin_call(tool, arguments);
        self.value(id)
    }

    /// The text of a call that must fail.
    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.result(tool, arguments);
        assert_eq!(result["isError"], true, "{result}");
        text(&result["content"][0]["text"])
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }
}
