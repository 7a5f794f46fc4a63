//! ZCode. It runs a hook with no shell, and reads only JSON from it.

use std::path::PathBuf;

use courier_core::model::Signal;
use courier_core::protocol::{Folder, Handover};
use courier_core::{Error, Harness, Result};
use jsonc_parser::cst::{CstInputValue, CstObject};
use serde_json::{Value, json};

use crate::context::BODY_BYTES;
use crate::host::{Host, Output, Reading};
use crate::payload::Payload;
use crate::registration::{Goal, Registration, SettingsFile};
use crate::settings::json_file::{self, Document};
use crate::settings::ours;

pub struct Zcode;

const EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
];
const HOOK_MILLISECONDS: u32 = 5_000;

impl Host for Zcode {
    fn harness(&self) -> Harness {
        Harness::Zcode
    }

    fn home(&self) -> Option<PathBuf> {
        std::path::absolute(std::env::home_dir()?.join(".zcode")).ok()
    }

    fn read(&self, event: &str, payload: &Payload) -> Option<Reading> {
        let (signal, handover) = match event {
            // Its output waits in memory for the next turn, and is lost if the runtime is released first.
            "SessionStart" => (Signal::Started, Handover::Nothing),
            "UserPromptSubmit" => (Signal::Prompted, Handover::Bodies { bytes: BODY_BYTES }),
            "PermissionRequest" => (Signal::ApprovalRequested, Handover::Nothing),
            "PreToolUse" => (Signal::Progressed, Handover::Nothing),
            "PostToolUse" | "PostToolUseFailure" => (Signal::Progressed, Handover::PointerInTurn),
            "Stop" => (Signal::Stopped, Handover::PointerAtStop),
            _ => return None,
        };
        // A subagent gets no mail, whichever session id its events carry.
        let is_from_subagent = payload.text("agent_type").is_some();
        let handover = if is_from_subagent { Handover::Nothing } else { handover };
        // The agent may move into a subfolder or a worktree, while routes need the workspace.
        let is_new =
            signal == Signal::Started && payload.text("source").as_deref() == Some("startup");
        let folder = if is_new { Folder::Project } else { Folder::Guess };
        Some(Reading {
            is_from_subagent,
            ..Reading::new(signal, handover, payload.text("cwd").map(folder))
        })
    }

    fn tell(&self, event: &str, text: &str) -> Output {
        match event {
            "Stop" => Output::Print(json!({"decision": "block", "reason": text}).to_string()),
            _ => Output::context(event, text),
        }
    }

    fn last_message_field(&self) -> Option<&'static str> {
        Some("last_assistant_message")
    }

    fn files(&self) -> &'static [SettingsFile] {
        &[SettingsFile { part: "zcode-mcp-and-hooks", path: "cli/config.json", edit: edit_config }]
    }

    fn steps_left(&self, _: &Registration) -> Vec<String> {
        vec![
            "Quit ZCode, then start it with `courier launch`: a session takes its hooks when it starts, and a wake needs \
             the debugging port."
                .into(),
            "ZCode will ask before each Courier tool, even after --allow-tools. Allow them in its dialog.".into(),
        ]
    }
}

fn edit_config(text: &str, goal: Goal) -> Result<String> {
    let server = goal.registration().map(|registration| {
        json!({
            "type": "stdio", "command": registration.program, "args": registration.mcp_arguments(),
            "timeoutMs": registration.tool_milliseconds(),
        })
    });
    let handler = goal.registration().map(|registration| {
        json!({
            "type": "process", "command": registration.hook_program, "args": registration.hook_arguments(),
            "enabled": true, "timeoutMs": HOOK_MILLISECONDS,
        })
    });
    json_file::edit(text, goal.original(), |document| {
        json_file::set_server(document, &["mcp", "servers"], server)?;
        let had_ours = handlers(&document.root).iter().any(is_our_handler);
        for event in EVENTS {
            json_file::set_hook(
                document,
                &["hooks", "events", event],
                None,
                handler.clone(),
                is_our_handler,
            )?;
        }
        match goal {
            Goal::Install(_) => enable_hooks(&document.root)?,
            Goal::Uninstall { .. } if had_ours => restore_switch(document),
            Goal::Uninstall { .. } => {}
        }
        Ok(())
    })
}

/// One switch covers every hook, so turning it on must not start any that the user has turned off.
fn enable_hooks(root: &CstObject) -> Result<()> {
    let Some(hooks) = root.object_value("hooks") else { return Ok(()) };
    let Some(switch) = hooks.get("enabled") else {
        hooks.append("enabled", CstInputValue::Bool(true));
        return Ok(());
    };
    if switch.to_serde_value() == Some(json!(true)) {
        return Ok(());
    }
    if !handlers(root).iter().all(is_our_handler) {
        return Err(Error::refused(
            "`hooks.enabled` is off, and turning it on would also start your other hooks. Turn it on, or remove them",
        ));
    }
    switch.set_value(CstInputValue::Bool(true));
    Ok(())
}

/// Undoes `enable_hooks`, unless the user has since added a hook, which needs the switch on.
fn restore_switch(document: &Document) {
    let earlier = handlers_in(&document.original);
    if !handlers(&document.root).iter().all(|handler| earlier.contains(handler)) {
        return;
    }
    let switch = document.root.object_value("hooks").and_then(|hooks| hooks.get("enabled"));
    match (switch, &document.original["hooks"]["enabled"]) {
        (Some(switch), Value::Null) => switch.remove(),
        (Some(switch), Value::Bool(false)) => switch.set_value(CstInputValue::Bool(false)),
        _ => {}
    }
    json_file::prune(document, &["hooks"]);
}

fn handlers(root: &CstObject) -> Vec<Value> {
    handlers_in(&root.to_serde_value().unwrap_or_default())
}

fn handlers_in(config: &Value) -> Vec<Value> {
    let events =
        config["hooks"]["events"].as_object().into_iter().flat_map(|events| events.values());
    let groups = events.filter_map(Value::as_array).flatten();
    groups.filter_map(|group| group["hooks"].as_array()).flatten().cloned().collect()
}

fn is_our_handler(handler: &Value) -> bool {
    ours::is_our_program(handler["command"].as_str()) && handler["args"][0] == "hook"
}
