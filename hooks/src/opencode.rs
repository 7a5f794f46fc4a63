//! OpenCode and its fork Kilo, which take the same plugin.

use std::path::PathBuf;

use courier_core::{Harness, Result, Setup};
use serde_json::{Map, Value, json};

use crate::plugin::{self, FOR_OPENCODE, PluginHost};
use crate::registration::{Goal, MAILBOX_TOOLS, Registration, SettingsFile};
use crate::settings::json_file::{self, Dialect};

const SETTINGS_IN_PLUGIN: &str = "const SETTINGS = {};";

pub const OPENCODE: PluginHost = PluginHost {
    harness: Harness::Opencode,
    home: || home("opencode"),
    files: &[
        SettingsFile { part: "opencode-mcp", path: "opencode.json", edit: edit_config },
        SettingsFile {
            part: "opencode-plugin",
            path: "plugins/courier.js",
            edit: |text, goal| plugin::edit(text, goal, FOR_OPENCODE),
        },
    ],
    is_driven: false,
};

/// If Kilo finds a settings file at its first start, it adds a rule that allows every shell command. So
/// the installer never writes one, and the plugin brings the server.
pub const KILO: PluginHost = PluginHost {
    harness: Harness::Kilo,
    home: || home("kilo"),
    files: &[SettingsFile {
        part: "kilo-plugin",
        path: "plugin/courier.js",
        edit: edit_kilos_plugin,
    }],
    is_driven: false,
};

/// Both follow the XDG layout on every system.
fn home(name: &str) -> Option<PathBuf> {
    Some(Setup::host_home("XDG_CONFIG_HOME", ".config")?.join(name))
}

fn server(registration: &Registration) -> Value {
    let command = [vec![registration.program.clone()], registration.mcp_arguments()].concat();
    json!({"type": "local", "command": command, "timeout": registration.tool_milliseconds()})
}

/// OpenCode allows MCP tools unless the user has a rule against them, and such a rule stands.
fn edit_config(text: &str, goal: Goal) -> Result<String> {
    json_file::edit_in(Dialect::CommentsAndTrailingCommas, text, goal.original(), |document| {
        json_file::set_server(document, &["mcp"], goal.registration().map(server))
    })
}

/// Approved tools outlast a plain install.
fn edit_kilos_plugin(text: &str, goal: Goal) -> Result<String> {
    let settings = goal.registration().map_or(json!({}), |registration| {
        let mut settings = json!({"mcp": {"courier": server(registration)}});
        let rules: Map<_, _> =
            MAILBOX_TOOLS.iter().map(|tool| (format!("courier_{tool}"), json!("allow"))).collect();
        if registration.allow_tools || rules.keys().any(|tool| text.contains(tool)) {
            settings["permission"] = rules.into();
        }
        settings
    });
    plugin::edit(
        text,
        goal,
        &FOR_OPENCODE.replacen(SETTINGS_IN_PLUGIN, &format!("const SETTINGS = {settings};"), 1),
    )
}
