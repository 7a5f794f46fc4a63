//! Qwen Code. Its MCP server's idea of the session goes stale, so the hook before each call vouches for it.

use std::path::{Path, PathBuf};

use courier_core::model::{Access, Remark, Signal};
use courier_core::protocol::{Folder, Handover};
use courier_core::{Harness, Result, Setup, variable};
use serde_json::{Value, json};

use crate::context::{BODY_BYTES, CONTINUATION};
use crate::finding::Finding;
use crate::host::{Host, Output, Reading};
use crate::payload::Payload;
use crate::registration::{Goal, Registration, SettingsFile};
use crate::settings::json_file::{self, Dialect};
use crate::settings::ours;
use crate::{calls, claude, install, tmux};

pub struct Qwen;

/// Each with its matcher.
const EVENTS: &[(&str, Option<&str>)] = &[
    ("SessionStart", None),
    ("UserPromptSubmit", None),
    ("PreToolUse", Some(calls::QUALIFIED_TOOLS)),
    ("PermissionRequest", None),
    ("PostToolUse", None),
    ("PostToolUseFailure", None),
    ("PostCompact", None),
    ("Stop", None),
    ("StopFailure", None),
    ("SessionEnd", None),
];
const HOOK_SECONDS: u32 = 5;
const SETTINGS: &str = "settings.json";

impl Host for Qwen {
    fn harness(&self) -> Harness {
        Harness::Qwen
    }

    fn home(&self) -> Option<PathBuf> {
        Setup::host_home("QWEN_HOME", ".qwen")
    }

    fn read(&self, event: &str, payload: &Payload) -> Option<Reading> {
        // The event also fires when a tool's result, or a hook's text, is sent to the model.
        let goes_on = || {
            payload.prompt().is_none_or(|text| text.is_empty() || text.starts_with(CONTINUATION))
        };
        let (signal, handover) = match event {
            "PreToolUse" => (Signal::Progressed, Handover::Nothing),
            "PermissionRequest" => (Signal::ApprovalRequested, Handover::Nothing),
            _ if payload.is_from_subagent() => return None,
            "SessionStart" => (Signal::Started, Handover::Nothing),
            "UserPromptSubmit" if goes_on() => (Signal::Progressed, Handover::Nothing),
            "UserPromptSubmit" => (Signal::Prompted, Handover::Bodies { bytes: BODY_BYTES }),
            "PostToolUseFailure" if payload.is_set("is_interrupt") => {
                (Signal::Interrupted, Handover::Nothing)
            }
            "PostToolUse" | "PostToolUseFailure" => (Signal::Progressed, Handover::PointerInTurn),
            "PostCompact" => (Signal::Compacted, Handover::Nothing),
            "Stop" if !payload.is_set("stop_hook_active") => {
                (Signal::Stopped, Handover::PointerAtStop)
            }
            "Stop" | "StopFailure" => (Signal::Stopped, Handover::Nothing),
            "SessionEnd" => (Signal::Ended, Handover::Nothing),
            _ => return None,
        };
        let tool = calls::qualified_tool(payload).filter(|_| event == "PreToolUse");
        let call = tool
            .map(|tool| calls::vouch(Harness::Qwen, &tool, calls::made_up_id(payload), payload));
        let reading = Reading::new(signal, handover, payload.text("cwd").map(Folder::Project));
        Some(reading.with_call(call).with_remark(remark(event, payload)))
    }

    fn access(&self, payload: &Payload) -> Access {
        Access {
            socket: variable("QWEN_CODE_MESSAGING_SOCKET").map(PathBuf::from),
            transcript: payload.transcript(),
            ..tmux::access()
        }
    }

    fn tell(&self, event: &str, text: &str) -> Output {
        if event == "Stop" {
            let reason = format!("{CONTINUATION}\n{text}");
            return Output::Print(json!({"decision": "block", "reason": reason}).to_string());
        }
        // Qwen would write `&gt;` into the bodies. They are JSON, in which this escape is exact.
        Output::context(event, &text.replace('>', r"\u003e"))
    }

    fn last_message_field(&self) -> Option<&'static str> {
        Some("last_assistant_message")
    }

    fn files(&self) -> &'static [SettingsFile] {
        &[SettingsFile { part: "qwen-mcp-and-hooks", path: SETTINGS, edit: edit_settings }]
    }

    fn steps_left(&self, registration: &Registration) -> Vec<String> {
        let restart = "Restart Qwen Code: a running one loads no new server.".to_owned();
        [restart].into_iter().chain(install::approval_step(self, registration)).collect()
    }

    fn examine(&self, home: &Path) -> Vec<Finding> {
        let file = home.join(SETTINGS);
        let settings = json_file::read(Dialect::Comments, &file);
        let switch = (settings["disableAllHooks"] == true).then_some("disableAllHooks");
        let inbound = Finding::of_inbound(&settings["agents"]["crossSessionInbound"], &file);
        [Finding::of_hook_switch(switch, &file)].into_iter().chain(inbound).collect()
    }
}

fn remark(event: &str, payload: &Payload) -> Option<Remark> {
    let asks = || {
        matches!(payload.text("tool_name").as_deref(), Some("ask_user_question" | "exit_plan_mode"))
    };
    match event {
        "StopFailure" => Some(payload.failure("error")),
        "PermissionRequest" if asks() => Some(Remark::Asks),
        _ => None,
    }
}

/// Without `alwaysLoadTools`, the model must search for Courier's tools before it can call one.
fn edit_settings(text: &str, goal: Goal) -> Result<String> {
    let server = goal.registration().map(|registration| {
        let arguments = registration.mcp_arguments();
        registration.with_timeout(
            json!({"command": registration.program, "args": arguments, "alwaysLoadTools": true}),
        )
    });
    let command = goal.registration().map(Registration::hook_command).transpose()?;
    let handler = command
        .map(|command| json!({"type": "command", "command": command, "timeout": HOOK_SECONDS}));
    json_file::edit_in(Dialect::Comments, text, goal.original(), |document| {
        json_file::set_server(document, &["mcpServers"], server)?;
        for (event, matcher) in EVENTS {
            json_file::set_hook(
                document,
                &["hooks", event],
                *matcher,
                handler.clone(),
                is_our_handler,
            )?;
        }
        claude::edit_allowed_tools(document, goal)
    })
}

fn is_our_handler(handler: &Value) -> bool {
    ours::is_our_hook(handler["command"].as_str(), Harness::Qwen)
}
