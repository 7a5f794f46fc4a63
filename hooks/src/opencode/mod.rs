//! OpenCode. It has no hooks, so Courier installs a plugin that runs `courier hook` for it.

use std::path::PathBuf;

use courier_core::model::{Access, Contract, Failure, Remark, Signal};
use courier_core::protocol::{Folder, Handover};
use courier_core::{Harness, Result, Setup, Timestamp};
use serde_json::json;

use crate::calls;
use crate::context::BODY_BYTES;
use crate::host::{Host, Output, Reading};
use crate::payload::Payload;
use crate::registration::{Goal, Registration, SettingsFile};
use crate::settings::json_file::{self, Dialect};
use crate::settings::ours;
use crate::tmux;

pub struct Opencode;

const PLUGIN: &str = include_str!("plugin.js");
const PLUGIN_MARK: &str = "// Courier's plugin for OpenCode.";
const COMMAND_IN_PLUGIN: &str = r#"["courier", "hook", "--harness", "opencode"]"#;

impl Host for Opencode {
    fn harness(&self) -> Harness {
        Harness::Opencode
    }

    fn name(&self) -> &'static str {
        "OpenCode"
    }

    /// It follows the XDG layout on every system.
    fn home(&self) -> Option<PathBuf> {
        Some(Setup::host_home("XDG_CONFIG_HOME", ".config")?.join("opencode"))
    }

    fn read(&self, event: &str, payload: &Payload) -> Option<Reading> {
        let (signal, handover) = match event {
            "tool.execute.before" => (Signal::Progressed, Handover::Nothing),
            _ if payload.is_from_subagent() => return None,
            "tool.execute.after" => (Signal::Progressed, Handover::Nothing),
            "session.opened" => (Signal::Started, Handover::Nothing),
            // It waits behind the running step, and its mail may be cancelled meanwhile.
            "chat.message" if payload.is_set("is_queued") => (Signal::Prompted, Handover::Nothing),
            "chat.message" => (Signal::Prompted, Handover::Bodies { bytes: BODY_BYTES }),
            "permission.asked" | "question.asked" => (Signal::ApprovalRequested, Handover::Nothing),
            "permission.replied" | "question.replied" | "session.retry" | "session.busy" => {
                (Signal::Progressed, Handover::Nothing)
            }
            "session.compacted" => (Signal::Compacted, Handover::Nothing),
            // The turn is already over, and a wake starts the next.
            "session.idle" => (Signal::Stopped, Handover::Nothing),
            "session.aborted" => (Signal::Interrupted, Handover::Nothing),
            "session.deleted" => (Signal::Ended, Handover::Nothing),
            _ => return None,
        };
        let call = payload.text("tool_name").zip(payload.text("tool_call_id"));
        let call = call.map(|(tool, id)| calls::vouch(Harness::Opencode, &tool, id, payload));
        let reading = Reading::new(signal, handover, payload.text("cwd").map(Folder::Project));
        let requests = payload.get("requests").unwrap_or_default();
        Some(Reading { requests, ..reading.with_call(call).with_remark(remark(event, payload)) })
    }

    fn access(&self, payload: &Payload) -> Access {
        Access {
            socket: payload.text("socket").map(PathBuf::from),
            pane: tmux::pane(),
            ..Access::default()
        }
    }

    /// The plugin reports it only for a tool that edits.
    fn after_tool_event(&self) -> &'static str {
        "tool.execute.after"
    }

    fn tell(&self, _: &str, text: &str) -> Output {
        Output::Print(text.to_owned())
    }

    fn last_message_field(&self) -> Option<&'static str> {
        Some("last_assistant_message")
    }

    fn files(&self) -> &'static [SettingsFile] {
        &[
            SettingsFile { part: "opencode-mcp", path: "opencode.json", edit: edit_config },
            SettingsFile { part: "opencode-plugin", path: "plugins/courier.js", edit: edit_plugin },
        ]
    }

    fn steps_left(&self, _: &Registration) -> Vec<String> {
        vec!["Restart OpenCode: a running one loads no new plugin.".into()]
    }
}

fn remark(event: &str, payload: &Payload) -> Option<Remark> {
    let failure = payload.text("failure").map(|name| Failure::named(&name));
    match (event, payload.get::<Timestamp>("retry_at")) {
        ("question.asked", _) => Some(Remark::Asks),
        (_, Some(at)) => failure.map(|failure| Remark::Failed(failure.retried_by_host_at(at))),
        (_, None) => failure.map(Remark::Failed),
    }
}

/// OpenCode allows MCP tools unless the user has a rule against them, and such a rule stands.
fn edit_config(text: &str, goal: Goal) -> Result<String> {
    let server = goal.registration().map(|registration| {
        let command = [vec![registration.program.clone()], registration.mcp_arguments()].concat();
        json!({"type": "local", "command": command, "timeout": registration.tool_milliseconds()})
    });
    json_file::edit_in(Dialect::CommentsAndTrailingCommas, text, goal.original(), |document| {
        json_file::set_server(document, &["mcp"], server)
    })
}

fn edit_plugin(text: &str, goal: Goal) -> Result<String> {
    let plugin = goal.registration().map(|registration| {
        let command = [vec![registration.program.clone()], registration.hook_arguments()].concat();
        let command = json!(command).to_string();
        // The full contract stands for an earlier release's install, whose own plugin still works.
        if registration.contract == Contract::Full && text.contains(&command) {
            return text.to_owned();
        }
        PLUGIN.replacen(COMMAND_IN_PLUGIN, &command, 1)
    });
    ours::own_file(text, PLUGIN_MARK, plugin)
}
