//! Telling the worker of the session's events. It runs `courier hook`, which so takes this process for the host.

use std::path::PathBuf;
use std::process::Stdio;

use courier_core::{SessionKey, Setup};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

pub struct Reporter {
    pub setup: Setup,
    pub session: SessionKey,
    pub socket: PathBuf,
}

impl Reporter {
    /// `event` has a name of `hooks/src/plugin`. Returns what Courier has to tell the model, if anything.
    pub async fn report(&self, event: &str, mut payload: Value) -> Option<String> {
        payload["hook_event_name"] = json!(event);
        payload["session_id"] = json!(self.session.session_id);
        payload["cwd"] = json!(std::env::current_dir().ok());
        payload["socket"] = json!(self.socket);
        let mut hook = tokio::process::Command::from(self.setup.command());
        hook.args(["hook", "--acp", "--harness", self.session.harness.as_str()]);
        let mut hook =
            hook.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let _ = hook.stdin.take()?.write_all(payload.to_string().as_bytes()).await;
        let output = hook.wait_with_output().await.ok()?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
            .filter(|words| !words.is_empty())
    }
}
