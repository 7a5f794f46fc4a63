//! Other programs that the console lends its terminal to: an editor, an attached agent, tmux.

use std::env;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use courier_core::agents::AgentId;
use courier_core::model::Pane;
use courier_core::{Error, Result, Setup, platform, text, variable};

use crate::agents::AgentRow;
use crate::snapshot::Detail;

/// Far more than any message holds, so that a text which is too long comes back to be shortened.
const MOST_EDITED_BYTES: usize = 1 << 20;

/// The way to an agent's own terminal.
#[derive(Clone, Debug, PartialEq)]
pub enum Outing {
    Attach(AgentId),
    Jump(Pane),
}

impl Outing {
    /// `detail` is that of the row. The error says where the agent is.
    pub fn to_terminal(row: &AgentRow, detail: &Detail) -> Result<Self> {
        let session = row.session().filter(|session| session.online);
        let session = session.ok_or_else(|| Error::refused("This row has no running agent."))?;
        match (&detail.agent, &session.endpoint.access.pane) {
            (Some(agent), _) => Ok(Self::Attach(agent.id.clone())),
            (None, Some(pane)) => Ok(Self::Jump(pane.clone())),
            (None, None) => Err(Error::refused(format!(
                "Courier did not start this session, and it is not in tmux. It is the {} session in {}.",
                session.harness, session.cwd
            ))),
        }
    }

    /// Blocks until the operator has come back, or until tmux shows the pane beside the console.
    pub fn go(&self, setup: &Setup) -> Result<()> {
        let mut command = match self {
            Self::Attach(agent) => {
                let mut courier = setup.command();
                courier.args(["attach", agent.as_str()]);
                courier
            }
            Self::Jump(pane) => tmux_to(pane),
        };
        let output = command
            .stdin(Stdio::inherit())
            .stdout(Stdio::inherit())
            .stderr(Stdio::piped())
            .output();
        let output = output
            .map_err(|cause| Error::file("start", Path::new(command.get_program()), cause))?;
        match output.status.success() {
            true => Ok(()),
            false => Err(Error::other(
                String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: "),
            )),
        }
    }
}

/// Inside the pane's own tmux, the client switches to it. Anywhere else, a new client attaches.
fn tmux_to(pane: &Pane) -> Command {
    let server = format!("{},", pane.server.display());
    let mut tmux = Command::new(&pane.program);
    tmux.arg("-S").arg(&pane.server);
    tmux.args(["select-window", "-t", &pane.id, ";", "select-pane", "-t", &pane.id, ";"]);
    match env::var("TMUX").is_ok_and(|own| own.starts_with(&server)) {
        true => tmux.args(["switch-client", "-t", &pane.id]),
        false => tmux.args(["attach-session", "-t", &pane.id]).env_remove("TMUX"),
    };
    tmux
}

/// The text as the user's editor leaves it. The variable may hold arguments, as in `code --wait`.
pub fn edit(draft: &str) -> Result<String> {
    let editor = variable("VISUAL").or_else(|| variable("EDITOR"));
    let editor = editor.unwrap_or_else(|| platform::USUAL_EDITOR.to_owned());
    let failed = |cause: &dyn std::fmt::Display| {
        Error::other(format!(
            "the editor `{editor}` has failed: {cause}. Your text is as it was. $EDITOR names another."
        ))
    };
    let run = || {
        let mut file = tempfile::Builder::new().prefix("courier-").suffix(".md").tempfile()?;
        file.write_all(draft.as_bytes())?;
        let path = file.into_temp_path();
        let line = format!("{editor} {}", platform::command_line(&[path.display().to_string()])?);
        std::io::Result::Ok((platform::shell(&line).status()?, path))
    };
    let (status, path) = run().map_err(|cause| failed(&cause))?;
    if !status.success() {
        return Err(failed(&status));
    }
    let edited = text::read_file(&path, MOST_EDITED_BYTES).map_err(|cause| failed(&cause))?;
    Ok(edited.replace("\r\n", "\n").trim_end().to_owned())
}
