use std::process::Command;
use std::time::Duration;

use courier_core::mailbox::{Reader, View};
use courier_core::{Harness, MailboxPaths, Result, SessionKey};
use serde_json::Value;

use crate::peer::{Peer, SESSION, body, event, run};
use crate::support::{Sandbox, assert_contains, text};

const CLIENT: &str = env!("CARGO_BIN_EXE_courier-client");

/// Its hooks and sends run the program that the installer writes, unless they are to run `courier` itself.
pub struct Courier(pub Sandbox, &'static str);

impl Courier {
    pub fn fresh() -> Self {
        Self::on(Sandbox::new())
    }

    pub fn on(sandbox: Sandbox) -> Self {
        sandbox.ok(&["join", "recv"]);
        sandbox.hook("claude", SESSION, "SessionStart", event(""));
        sandbox.ok(&["bind", "hook", "--harness", "claude", "--session", SESSION]);
        Self(sandbox, CLIENT)
    }

    pub fn without_client(self) -> Self {
        Self(self.0, env!("CARGO_BIN_EXE_courier"))
    }

    /// How many hook events the worker has recorded. A hook that fails open prints as little as one
    /// with no mail, and only this tells them apart.
    pub fn hooks_recorded(&self) -> u64 {
        let key = SessionKey::new(Harness::Claude, SESSION.parse().unwrap());
        self.read(|view| view.session(&key)).unwrap().last_hook.unwrap().revision
    }

    fn read<T>(&self, queries: impl FnOnce(&View) -> Result<T>) -> T {
        Reader::open(&MailboxPaths::new(&self.0.db).unwrap()).unwrap().read(queries).unwrap()
    }
}

impl Peer for Courier {
    fn send(&self, to: &str, body: &str) -> Duration {
        let (took, id) = run(self.0.program(self.1).args(["send", to, body]), "");
        assert!(id.starts_with("msg_") && id.trim().len() == 36, "{id}");
        took
    }

    fn hook(&self) -> (Duration, String) {
        run(
            self.0
                .program(self.1)
                .args(["hook", "--harness", "claude", "--db"])
                .arg(&self.0.db)
                .arg("--apps")
                .arg(&self.0.apps),
            &event("PostToolUse").to_string(),
        )
    }

    /// In mid-turn Courier's hook names the mail, and the next prompt's hook or a fetch has its body.
    fn prove_hook(&self) {
        let id = self.0.send("hook", &body(0));
        assert_contains(&self.hook().1, &[&id]);
        assert_eq!(self.hook().1, "");
        assert_contains(
            &self.0.hook("claude", SESSION, "UserPromptSubmit", event("")).stdout,
            &[&body(0)],
        );
        let result = format!(
            r#"{{"caller_session_id": "{SESSION}", "message_id": "{id}", "body": "done"}}"#
        );
        self.0.ok(&["call", "courier_return_result", "--harness", "claude", "--args", &result]);
    }

    fn listener(&self) -> Command {
        self.0.command(&["inbox", "--as", "recv", "--wait", "--json"])
    }

    fn settle(&self, printed: &str) {
        let mail: Value = serde_json::from_str(printed).unwrap();
        self.0.ok(&["reply", &text(&mail[0]["id"]), "done", "--as", "recv"]);
    }

    fn stored(&self) -> u64 {
        self.0.message_count()
    }
}
