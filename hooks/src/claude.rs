//! Claude Code. Its MCP calls carry only a tool-use id, which the hook before each call ties to a session.

use std::path::{Path, PathBuf};

use courier_core::model::{Access, Signal};
use courier_core::protocol::{CallReport, Folder, Handover};
use courier_core::{Harness, Result, Setup, variable};
use serde_json::{Value, json};

use crate::calls;
use crate::context::BODY_BYTES;
use crate::finding::Finding;
use crate::host::{Host, Output, Reading};
use crate::install;
use crate::payload::Payload;
use crate::registration::{Goal, MAILBOX_TOOLS, Registration, SettingsFile};
use crate::settings::json_file::{self, Dialect, Document};
use crate::settings::ours;

pub struct Claude;

/// Each with its matcher.
const EVENTS: &[(&str, Option<&str>)] = &[
    ("SessionStart", None),
    ("UserPromptSubmit", None),
    ("PreToolUse", Some(calls::QUALIFIED_TOOLS)),
    ("PermissionRequest", None),
    ("PostToolUse", None),
    ("PostToolUseFailure", None),
    ("Stop", None),
    ("StopFailure", None),
    ("SessionEnd", None),
];
const HOOK_SECONDS: u32 = 5;
const HOME_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const STATE_FILE: &str = ".claude.json";

impl Host for Claude {
    fn harness(&self) -> Harness {
        Harness::Claude
    }

    fn name(&self) -> &'static str {
        "Claude Code"
    }

    fn home(&self) -> Option<PathBuf> {
        Setup::host_home(HOME_VARIABLE, ".claude")
    }

    fn locate(&self, home: &Path, file: &str) -> PathBuf {
        let is_beside_home = file == STATE_FILE && variable(HOME_VARIABLE).is_none();
        home.parent().filter(|_| is_beside_home).unwrap_or(home).join(file)
    }

    fn read(&self, event: &str, payload: &Payload) -> Option<Reading> {
        let (signal, handover) = match event {
            "PreToolUse" => return before_call(payload),
            // A subagent's events carry its parent's session id, and say nothing of the parent.
            _ if payload.is_from_subagent() => return None,
            "SessionStart" if payload.text("source").as_deref() == Some("compact") => {
                (Signal::Compacted, Handover::Pointer)
            }
            // No turn follows it, so mail that it took would wait unread.
            "SessionStart" => (Signal::Started, Handover::Nothing),
            "UserPromptSubmit" => (Signal::Prompted, Handover::Bodies { bytes: BODY_BYTES }),
            "PermissionRequest" => (Signal::ApprovalRequested, Handover::Nothing),
            "PostToolUseFailure" if payload.is_set("is_interrupt") => {
                (Signal::Interrupted, Handover::Nothing)
            }
            "PostToolUse" | "PostToolUseFailure" => (Signal::Progressed, Handover::PointerInTurn),
            "Stop" if !payload.is_set("stop_hook_active") => {
                (Signal::Stopped, Handover::PointerAtStop)
            }
            "Stop" | "StopFailure" => (Signal::Stopped, Handover::Nothing),
            "SessionEnd" => (Signal::Ended, Handover::Nothing),
            _ => return None,
        };
        Some(Reading::new(signal, handover, project(payload)))
    }

    fn access(&self, payload: &Payload) -> Access {
        Access {
            socket: variable("CLAUDE_CODE_MESSAGING_SOCKET").map(PathBuf::from),
            transcript: payload.text("transcript_path").map(PathBuf::from),
            bypasses_prompts: payload
                .text("permission_mode")
                .map(|mode| mode == "bypassPermissions"),
            ..Access::default()
        }
    }

    /// At Stop this continues the turn too, and unlike a block it is not shown as a hook's error.
    fn tell(&self, event: &str, text: &str) -> Output {
        Output::context(event, text)
    }

    fn files(&self) -> &'static [SettingsFile] {
        &[
            SettingsFile { part: "claude-mcp", path: STATE_FILE, edit: edit_servers },
            SettingsFile { part: "claude-hooks", path: "settings.json", edit: edit_settings },
        ]
    }

    fn steps_left(&self, registration: &Registration) -> Vec<String> {
        let mut steps = vec!["Restart Claude Code: a running one loads no new server.".to_owned()];
        steps.extend(install::approval_step(self, registration));
        steps
    }

    fn examine(&self, home: &Path) -> Vec<Finding> {
        let file = home.join("settings.json");
        let settings = json_file::read(Dialect::Comments, &file);
        let switch = (settings["disableAllHooks"] == true).then_some("disableAllHooks");
        let mut findings = vec![Finding::of_hook_switch(switch, &file)];
        let inbound = &settings["crossSessionInbound"];
        if !inbound.is_null() && inbound != "accept" {
            findings.push(Finding {
                name: "outside messages",
                detail: format!(
                    "`crossSessionInbound` is {inbound} in {}, so its sessions can send mail, and Courier brings them none",
                    file.display()
                ),
                remedy: Some(
                    "To have them receive mail, remove that setting or set it to \"accept\".".into(),
                ),
            });
        }
        findings
    }
}

/// `cwd` follows the agent's `cd`, while the project's settings stay where it started.
fn project(payload: &Payload) -> Option<Folder> {
    variable("CLAUDE_PROJECT_DIR")
        .map(Folder::Project)
        .or_else(|| payload.text("cwd").map(Folder::Guess))
}

/// The call will bring the tool-use id, which tells it from any other with the same arguments.
fn before_call(payload: &Payload) -> Option<Reading> {
    let (tool, id) = (calls::qualified_tool(payload)?, payload.text("tool_use_id")?);
    let call = calls::vouch(Harness::Claude, &tool, id.clone(), payload)
        .map(|_| CallReport::Begins { call_id: id.clone(), digest: id });
    Some(
        Reading::new(Signal::Progressed, Handover::Nothing, project(payload)).with_call(Some(call)),
    )
}

fn edit_servers(text: &str, goal: Goal) -> Result<String> {
    let server = goal.registration().map(|registration| {
        json!({"type": "stdio", "command": registration.program, "args": registration.mcp_arguments()})
    });
    json_file::edit(text, goal.original(), |document| {
        json_file::set_server(document, &["mcpServers"], server)
    })
}

fn edit_settings(text: &str, goal: Goal) -> Result<String> {
    let command = goal.registration().map(Registration::hook_command).transpose()?;
    let handler = command
        .map(|command| json!({"type": "command", "command": command, "timeout": HOOK_SECONDS}));
    json_file::edit(text, goal.original(), |document| {
        for (event, matcher) in EVENTS {
            let path = ["hooks", event];
            json_file::set_hook(document, &path, *matcher, handler.clone(), is_our_handler)?;
        }
        edit_approvals(document, goal)
    })
}

/// A plain install leaves the list as it is.
fn edit_approvals(document: &Document, goal: Goal) -> Result<()> {
    let path = ["permissions", "allow"];
    let rules: Vec<_> =
        MAILBOX_TOOLS.iter().map(|tool| json!(format!("mcp__courier__{tool}"))).collect();
    match goal {
        Goal::Install(registration) if registration.allow_tools => {
            json_file::add_rules(document, &path, &rules)?
        }
        Goal::Install(_) => {}
        Goal::Uninstall { .. } => json_file::remove_rules(document, &path, &rules),
    }
    Ok(())
}

fn is_our_handler(handler: &Value) -> bool {
    ours::is_our_hook(handler["command"].as_str(), Harness::Claude)
}
