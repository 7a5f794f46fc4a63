//! `mcp --compact`: what a session is told, how it finishes, and what its replies hold.

mod closing;
mod mail;
mod replies;
mod sending;

use serde_json::{Value, json};

use crate::support::{FakeKimi, Mcp, Run, Sandbox, text};

/// A session whose server runs with `--compact`, bound to the alias of its own name.
struct Agent<'a> {
    sandbox: &'a Sandbox,
    harness: &'static str,
    name: &'static str,
    mcp: Mcp,
}

impl<'a> Agent<'a> {
    /// Its host lists the tools and opens the session. It has called nothing.
    fn open(sandbox: &'a Sandbox, harness: &'static str, name: &'static str) -> Self {
        let mut mcp = Mcp::start(sandbox, &["--harness", harness, "--role", "both", "--compact"]);
        mcp.tools();
        if harness == "codex" {
            mcp.meta = json!({"threadId": name, "sessionId": name});
        }
        sandbox.open_session(harness, name);
        Self { sandbox, harness, name, mcp }
    }

    /// The whole text of a reply, as the model reads it.
    #[track_caller]
    fn reply(&mut self, tool: &str, mut arguments: Value) -> String {
        let takes_no_id =
            ["wait_for_receipt", "get_message_status", "list_sessions", "list_messages"];
        if !takes_no_id.contains(&tool) {
            arguments["caller_session_id"] = json!(self.name);
        }
        let result = self.mcp.result(&format!("courier_{tool}"), arguments);
        assert_eq!(result["isError"], false, "{result}");
        // The relay confirms what it has flushed before it reads the next request.
        self.mcp.request("ping", json!({}));
        result["content"].as_array().unwrap().iter().map(|block| text(&block["text"])).collect()
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(self.reply(tool, arguments).lines().next().unwrap()).unwrap()
    }

    /// What the hook tells the model.
    fn hook(&self, event: &str, payload: Value) -> String {
        told(self.sandbox.hook(self.harness, self.name, event, payload))
    }

    fn prompt(&self, prompt: &str) -> String {
        self.hook("UserPromptSubmit", json!({"prompt": prompt}))
    }

    fn wake(&self, message: &str) -> String {
        self.prompt(&format!("[COURIER_WAKE:{message}:1]"))
    }

    /// Sends it a task as the operator, and begins its turn with the wake.
    fn give(&self, body: &str) -> (String, String) {
        let id = self.sandbox.send(self.name, body);
        let told = self.wake(&id);
        (id, told)
    }

    fn stop(&self, last_message: &str) -> String {
        self.hook("Stop", json!({"last_assistant_message": last_message}))
    }
}

fn told(run: Run) -> String {
    let Ok(output) = serde_json::from_str::<Value>(&run.stdout) else {
        return run.stdout + &run.stderr;
    };
    text(
        Some(&output["reason"])
            .filter(|it| it.is_string())
            .unwrap_or(&output["hookSpecificOutput"]["additionalContext"]),
    )
}

/// A sandbox in which Kimi's sessions can be woken.
fn with_kimi() -> (Sandbox, FakeKimi) {
    let sandbox = Sandbox::new();
    let kimi = FakeKimi::start(&sandbox);
    (sandbox, kimi)
}
