//! The tools that start and stop agents, which exist only under `[policy] allow_spawn`.

use courier_core::agents::{self, AgentId, Roster, Seat};
use courier_core::protocol::SendRequest;
use courier_core::{Alias, Error, Harness, Result, Setup, launch, limits};
use serde_json::json;

use super::{Answer, Call, Turn};
use crate::send;
use crate::worker::blocking;

/// It leaves time to end an agent that did not start, before the host gives up on the call.
const START_SECONDS: f64 = limits::MCP_WAIT_SECONDS - 10.0;

impl Call<'_> {
    pub(super) async fn spawn_agent(&self, turn: Turn<'_>) -> Result<Answer> {
        let sender = self.origin.sender(self.server, None)?;
        let prompt: Option<String> = self.arguments.optional("prompt")?;
        prompt.as_deref().map_or(Ok(()), limits::check_body)?;
        let setup = Setup {
            mailbox: self.worker.paths.clone(),
            named_config: Some(self.worker.settings.path()),
            program: self.worker.program.clone(),
        };
        let mut command = launch::own_command(&setup);
        command.args(self.spawn_arguments()?).arg("--cwd");
        command.arg(
            self.folder_of(&sender.session)?
                .join(self.arguments.optional::<String>("cwd")?.unwrap_or_default()),
        );
        drop(turn);
        let record = blocking(move || agents::spawn_with(command, &[], &setup)).await??;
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
    fn spawn_arguments(&self) -> Result<Vec<String>> {
        let harness: Harness = self.arguments.required("harness")?;
        let mut words = vec![
            "spawn".into(),
            harness.to_string(),
            format!("--id={}", AgentId::of(&self.origin.key).as_str()),
            format!("--timeout={START_SECONDS}"),
        ];
        words.extend(self.arguments.optional::<Alias>("alias")?.map(|it| format!("--name={it}")));
        words.extend(self.arguments.optional::<String>("model")?.map(|it| format!("--model={it}")));
        words.extend((self.arguments.flag("worktree") == Some(true)).then(|| "--worktree".into()));
        Ok(words)
    }

    pub(super) async fn stop_agent(&self, turn: Turn<'_>) -> Result<Answer> {
        self.origin.sender(self.server, None)?;
        let (roster, alias) = (Roster::of(&self.worker.paths), self.arguments.required("alias")?);
        let record = self.worker.read(|view| roster.find(view, &alias))?;
        if record.seat == Seat::Wrapped {
            return Err(Error::refused(format!(
                "`{alias}` runs in the user's own terminal. Ask the user to end it."
            )));
        }
        drop(turn);
        blocking(move || roster.stop(&record)).await??;
        crate::sessions::refresh(self.worker).await?;
        Ok(json!({"alias": alias, "stopped": true}).into())
    }
}
