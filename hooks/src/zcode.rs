//! ZCode. It runs a hook with no shell, and reads only JSON from it.

use std::path::PathBuf;

use courier_core::model::Signal;
use courier_core::protocol::{Folder, Handover};
use courier_core::{Error, Harness, Result};
use jsonc_parser::cst::{CstInputValue, CstObject};
use serde_json::{Value, json};

use crate::context::BODY_BYTES;
use crate::host::{Host, Output, Reading};
use crate::install::{self, Registration, SettingsFile, TOOL_MILLISECONDS, json_file};
use crate::payload::Payload;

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

    fn name(&self) -> &'static str {
        "ZCode"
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
        let handover =
            if payload.text("agent_type").is_some() { Handover::Nothing } else { handover };
        // The agent may move into a subfolder or a worktree, while routes need the workspace.
        let is_new =
            signal == Signal::Started && payload.text("source").as_deref() == Some("startup");
        let folder = if is_new { Folder::Project } else { Folder::Guess };
        Some(Reading::new(signal, handover, payload.text("cwd").map(folder)))
    }

    fn tell(&self, event: &str, text: &str) -> Output {
        match event {
            "Stop" => Output::Print(json!({"decision": "block", "reason": text}).to_string()),
            _ => Output::context(event, text),
        }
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

fn edit_config(text: &str, wanted: Option<&Registration>) -> Result<String> {
    let server = wanted.map(|registration| {
        json!({
            "type": "stdio", "command": registration.program, "args": registration.mcp_arguments(),
            "timeoutMs": TOOL_MILLISECONDS,
        })
    });
    let handler = wanted.map(|registration| {
        json!({
            "type": "process", "command": registration.program, "args": registration.hook_arguments(),
            "enabled": true, "timeoutMs": HOOK_MILLISECONDS,
        })
    });
    json_file::edit(text, |root| {
        json_file::set_server(root, &["mcp", "servers"], server)?;
        let had_ours = handlers(root).iter().any(is_our_handler);
        for event in EVENTS {
            json_file::set_hook(
                root,
                &["hooks", "events", event],
                None,
                handler.clone(),
                is_our_handler,
            )?;
        }
        match wanted {
            Some(_) => enable_hooks(root)?,
            None if had_ours => remove_lone_switch(root),
            None => {}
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

fn remove_lone_switch(root: &CstObject) {
    let is_lone = |hooks: Option<Value>| hooks == Some(json!({"enabled": true}));
    if let Some(hooks) = root.get("hooks").filter(|hooks| is_lone(hooks.to_serde_value())) {
        hooks.remove();
    }
}

fn handlers(root: &CstObject) -> Vec<Value> {
    let config = root.to_serde_value().unwrap_or_default();
    let events =
        config["hooks"]["events"].as_object().into_iter().flat_map(|events| events.values());
    let groups = events.filter_map(Value::as_array).flatten();
    groups.filter_map(|group| group["hooks"].as_array()).flatten().cloned().collect()
}

fn is_our_handler(handler: &Value) -> bool {
    install::is_our_program(handler["command"].as_str()) && handler["args"][0] == "hook"
}
