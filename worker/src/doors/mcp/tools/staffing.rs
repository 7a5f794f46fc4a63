//! The tools that start and stop agents, which exist only under `[policy] allow_spawn`.

use courier_core::agents::{AgentId, Placement, Roster, Spawn};
use courier_core::protocol::SendRequest;
use courier_core::{Error, Result, SessionKey, limits};
use serde_json::json;

use super::{Answer, Call, Turn};
use crate::ops::send;
use crate::ops::spawn::spawn;
use crate::runtime::blocking;

impl Call<'_> {
    pub(super) async fn spawn_agent(&self, turn: Turn<'_>) -> Result<Answer> {
        let sender = self.origin.sender(self.server, None)?;
        let prompt: Option<String> = self.arguments.optional("prompt")?;
        prompt.as_deref().map_or(Ok(()), limits::check_body)?;
        let agent = self.wanted_agent(&sender.session)?;
        drop(turn);
        let record = spawn(self.worker, agent).await?;
        let mut answer = json!({
            "alias": record.label(), "harness": record.plan.harness,
            "session_id": record.plan.session_id, "cwd": record.plan.cwd,
        });
        if let Some(prompt) = prompt {
            let request = SendRequest::new(vec![record.label().parse()?], prompt);
            let sent = send::send(self.worker, self.origin.key.clone(), request, sender).await?;
            answer["message_id"] = json!(sent.messages.first().map(|status| &status.message.id));
            answer["sender_can_be_woken"] = json!(sent.sender_can_be_woken);
        }
        Ok(answer.into())
    }

    /// An agent chooses no program and no argument of a host's.
    fn wanted_agent(&self, caller: &SessionKey) -> Result<Spawn> {
        let harness = self.arguments.required("harness")?;
        let cwd: String = self.arguments.optional("cwd")?.unwrap_or_default();
        Ok(Spawn {
            id: Some(AgentId::of(&self.origin.key)),
            alias: self.arguments.optional("alias")?,
            model: self.arguments.optional("model")?,
            worktree: self.arguments.flag("worktree") == Some(true),
            ..Spawn::new(harness, self.folder_of(caller)?.join(cwd))
        })
    }

    pub(super) async fn stop_agent(&self, turn: Turn<'_>) -> Result<Answer> {
        self.origin.sender(self.server, None)?;
        let (roster, alias) = (Roster::of(&self.worker.paths), self.arguments.required("alias")?);
        let record = self.worker.read(|view| roster.find(view, &alias))?;
        if record.placement == Placement::Wrapped {
            return Err(Error::refused(format!(
                "`{alias}` runs in the user's own terminal. Ask the user to end it."
            )));
        }
        drop(turn);
        blocking(move || roster.stop(&record)).await??;
        crate::routes::liveness::refresh(self.worker).await?;
        Ok(json!({"alias": alias, "stopped": true}).into())
    }
}
