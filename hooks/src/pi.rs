//! Pi. It has extensions in the place of hooks.

use courier_core::{Harness, Result, Setup};
use serde_json::json;

use crate::plugin::{self, FOR_PI, PluginHost};
use crate::registration::{Goal, SettingsFile};
use crate::settings::json_file;

pub const PI: PluginHost = PluginHost {
    harness: Harness::Pi,
    home: || Setup::host_home("PI_CODING_AGENT_DIR", ".pi/agent"),
    files: &[
        SettingsFile { part: "pi-mcp", path: "mcp.json", edit: edit_servers },
        SettingsFile {
            part: "pi-extension",
            path: "extensions/courier.js",
            edit: |text, goal| plugin::edit(text, goal, FOR_PI),
        },
    ],
    is_driven: false,
};

/// Unless they are `direct`, Pi hides a server's tools behind its scripts.
fn edit_servers(text: &str, goal: Goal) -> Result<String> {
    let server = goal.registration().map(|registration| {
        json!({
            "command": registration.program,
            "args": registration.mcp_arguments(),
            "exposure": "direct",
            "timeout": registration.tool_milliseconds() / 1_000,
        })
    });
    json_file::edit(text, goal.original(), |document| {
        json_file::set_server(document, &["mcpServers"], server)
    })
}
