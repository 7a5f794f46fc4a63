//! Claude Desktop, a chat client with no hooks. It is given a workspace on stdio.

use std::path::PathBuf;

use courier_core::workspace::Grant;
use courier_core::{Error, Result, Setup};
use serde_json::json;

use crate::install::{Change, json_file, servers, unicode};

pub const NAME: &str = "claude-desktop";

pub fn settings_file() -> Result<PathBuf> {
    Setup::claude_desktop_config()
        .ok_or_else(|| Error::invalid("cannot find Claude Desktop's settings folder. Set HOME."))
}

/// The change that would give it this workspace or, given `None`, take Courier out. Writes nothing.
pub fn plan(setup: &Setup, wanted: Option<&Grant>) -> Result<Change> {
    let server = |grant: &Grant| -> Result<_> {
        let (mailbox, config) =
            (unicode(setup.mailbox.database())?, unicode(&setup.config_path())?);
        let arguments = json!([
            "mcp",
            "--harness",
            "shell",
            "--db",
            mailbox,
            "--apps",
            config,
            servers::NO_LEGACY_NAMES,
            "--workspace",
            unicode(&grant.project)?,
            "--mode",
            grant.mode,
        ]);
        Ok(json!({"command": unicode(&setup.program)?, "args": arguments}))
    };
    let server = wanted.map(server).transpose()?;
    Change::plan("mcp", settings_file()?, server.is_some(), |text| {
        json_file::edit(text, |root| json_file::set_server(root, &["mcpServers"], server.clone()))
    })
}

pub fn step_left(Grant { project, mode }: &Grant) -> String {
    format!(
        "Quit and reopen Claude Desktop. It gets {} in the {mode} mode; --workspace and --mode choose another.",
        project.display()
    )
}
