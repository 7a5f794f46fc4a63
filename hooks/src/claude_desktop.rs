//! Claude Desktop, a chat client with no hooks. It is given a workspace on stdio.

use std::path::PathBuf;

use courier_core::workspace::Grant;
use courier_core::{Error, Result, Setup};
use serde_json::{Value, json};

use crate::settings::change::Change;
use crate::settings::original::Reversal;
use crate::settings::{json_file, servers, unicode};

pub const NAME: &str = "claude-desktop";

pub fn settings_file() -> Result<PathBuf> {
    Setup::claude_desktop_config()
        .ok_or_else(|| Error::invalid("cannot find Claude Desktop's settings folder. Set HOME."))
}

/// The change that would give it this workspace or, given `None`, take Courier out. Writes nothing.
pub fn plan(setup: &Setup, wanted: Option<&Grant>) -> Result<Change> {
    let Some(grant) = wanted else {
        return Change::plan_uninstall("mcp", settings_file()?, &ServerList);
    };
    let arguments = json!([
        "mcp",
        "--harness",
        "shell",
        "--db",
        unicode(setup.mailbox.database())?,
        "--apps",
        unicode(&setup.config_path())?,
        servers::NO_LEGACY_NAMES,
        "--workspace",
        unicode(&grant.project)?,
        "--mode",
        grant.mode,
    ]);
    let server = json!({"command": unicode(&setup.program)?, "args": arguments});
    Change::plan("mcp", settings_file()?, true, |text| edit(text, "", Some(server.clone())))
}

fn edit(text: &str, original: &str, server: Option<Value>) -> Result<String> {
    json_file::edit(text, original, |document| {
        json_file::set_server(document, &["mcpServers"], server)
    })
}

struct ServerList;

impl Reversal for ServerList {
    fn uninstall(&self, text: &str, original: &str) -> Result<String> {
        edit(text, original, None)
    }

    fn installs(&self, text: &str) -> Vec<String> {
        let example = json!({"command": "courier", "args": ["mcp", "--harness", "shell"]});
        edit(text, "", Some(example)).into_iter().collect()
    }
}

pub fn step_left(Grant { project, mode }: &Grant) -> String {
    format!(
        "Quit and reopen Claude Desktop. It gets {} in the {mode} mode; --workspace and --mode choose another.",
        project.display()
    )
}
