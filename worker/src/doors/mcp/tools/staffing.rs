//! The tools that start and stop agents, which exist only under `[policy] allow_spawn`.

use courier_core::{Alias, Harness, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, CallerId, Invocation, Tool};
use crate::ops;
use crate::ops::spawn::{Spawn, Spawned};

/// Start another agent, and return its alias once it can take mail. Stop it when it is done.
#[derive(Deserialize, JsonSchema)]
pub struct SpawnAgent {
    /// Any but zcode and shell
    harness: Harness,
    /// If absent, it gets a two-word name
    alias: Option<Alias>,
    /// A first task, sent as a message of yours
    prompt: Option<String>,
    /// If absent, your own folder
    cwd: Option<String>,
    model: Option<String>,
    /// Give it a git worktree of its own
    #[serde(default)]
    worktree: bool,
    caller_session_id: Option<CallerId>,
}

impl Tool for SpawnAgent {
    const MAY_WAIT: bool = true;

    fn caller(&self) -> Option<&CallerId> {
        self.caller_session_id.as_ref()
    }

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let Self { harness, alias, prompt, cwd, model, worktree, .. } = self;
        let call = &invocation.call;
        let cwd = invocation.folder_of(&call.actor()?)?.join(cwd.unwrap_or_default());
        let request = Spawn { harness, alias, cwd, model, worktree, prompt };
        let Spawned { agent, prompt } = ops::spawn::spawn(call, request).await?;
        let mut answer = json!({
            "alias": agent.label(), "harness": agent.recipe.harness,
            "session_id": agent.recipe.session_id, "cwd": agent.recipe.cwd,
        });
        if let Some(warning) = agent.warning() {
            answer["warning"] = json!(warning);
        }
        if let Some(sent) = prompt {
            answer["message_id"] = json!(sent.messages.first().map(|status| &status.message.id));
            answer["sender_can_be_woken"] = json!(sent.sender_can_be_woken);
        }
        Ok(answer.into())
    }
}

/// End an agent that Courier started, even in the middle of a task.
#[derive(Deserialize, JsonSchema)]
pub struct StopAgent {
    alias: Alias,
    caller_session_id: Option<CallerId>,
}

impl Tool for StopAgent {
    const MAY_WAIT: bool = true;

    fn caller(&self) -> Option<&CallerId> {
        self.caller_session_id.as_ref()
    }

    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        ops::stop::stop(&invocation.call, &self.alias).await?;
        Ok(json!({"alias": self.alias, "stopped": true}).into())
    }
}
