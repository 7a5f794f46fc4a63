//! GitHub Copilot CLI. Its MCP calls carry no session, so the hook before each call vouches for it.

use std::path::{Path, PathBuf};

use courier_core::model::{Access, Contract, Remark, Signal};
use courier_core::protocol::{CallReport, Folder, Handover};
use courier_core::{Harness, Result, Setup};
use serde_json::{Map, Value, json};

use crate::context::{BODY_BYTES, CONTINUATION};
use crate::finding::Finding;
use crate::host::{Host, Output, Reading};
use crate::payload::Payload;
use crate::registration::{Goal, Registration, SettingsFile};
use crate::settings::json_file::{self, Dialect};
use crate::settings::ours;
use crate::{calls, tmux};

pub struct Copilot;

/// Each with its matcher. Under these capitalised names, the payloads are in snake case.
const EVENTS: &[(&str, Option<&str>)] = &[
    ("SessionStart", None),
    ("UserPromptSubmit", None),
    ("PreToolUse", Some(".+-(courier|bridge)_.+")),
    ("Notification", None),
    ("PostToolUse", None),
    ("PreCompact", None),
    ("Stop", None),
    ("SessionEnd", None),
];
const HOOK_SECONDS: u32 = 5;
const DESCRIPTION: &str = "Written by `courier install`.";

impl Host for Copilot {
    fn harness(&self) -> Harness {
        Harness::Copilot
    }

    fn home(&self) -> Option<PathBuf> {
        Setup::host_home("COPILOT_HOME", ".copilot")
    }

    fn read(&self, event: &str, payload: &Payload) -> Option<Reading> {
        let starts = |field, start| payload.text(field).is_some_and(|text| text.starts_with(start));
        let asks = event == "Notification" && starts("notification_type", "elicitation");
        let (signal, handover) = match event {
            // It fires at the first turn, just before the prompt's own hook.
            "SessionStart" => (Signal::Started, Handover::Nothing),
            "UserPromptSubmit" if starts("prompt", CONTINUATION) => {
                (Signal::Progressed, Handover::Nothing)
            }
            "UserPromptSubmit" => (Signal::Prompted, Handover::Bodies { bytes: BODY_BYTES }),
            "PreToolUse" | "PostToolUse" => (Signal::Progressed, Handover::Nothing),
            "Notification" if asks || starts("notification_type", "permission_prompt") => {
                (Signal::ApprovalRequested, Handover::Nothing)
            }
            "PreCompact" => (Signal::Compacted, Handover::Nothing),
            "Stop" if payload.is_set("stop_hook_active") => (Signal::Stopped, Handover::Nothing),
            "Stop" => (Signal::Stopped, Handover::PointerAtStop),
            "SessionEnd" => (Signal::Ended, Handover::Nothing),
            _ => return None,
        };
        let call = (event == "PreToolUse").then(|| our_call(payload)).flatten();
        Some(
            Reading::new(signal, handover, payload.text("cwd").map(Folder::Project))
                .with_call(call)
                .with_remark(asks.then_some(Remark::Asks)),
        )
    }

    fn access(&self, _: &Payload) -> Access {
        tmux::access()
    }

    fn tell(&self, event: &str, text: &str) -> Output {
        let output = match event {
            "Stop" => json!({"decision": "block", "reason": format!("{CONTINUATION}\n{text}")}),
            _ => json!({"additionalContext": text}),
        };
        Output::Print(output.to_string())
    }

    fn files(&self) -> &'static [SettingsFile] {
        &[
            SettingsFile { part: "copilot-mcp", path: "mcp-config.json", edit: edit_servers },
            SettingsFile { part: "copilot-hooks", path: "hooks/courier.json", edit: edit_hooks },
        ]
    }

    fn steps_left(&self, _: &Registration) -> Vec<String> {
        vec![
            "Restart Copilot CLI. To have it woken from idle, start it with `courier run copilot`.".into(),
            "Copilot CLI keeps approvals by folder. Choose \"don't ask again\" for each Courier tool, or start it with \
             `--allow-tool courier`."
                .into(),
        ]
    }

    fn examine(&self, home: &Path) -> Vec<Finding> {
        let file = home.join("settings.json");
        let is_off = json_file::read(Dialect::Comments, &file)["disableAllHooks"] == true;
        vec![Finding::of_hook_switch(is_off.then_some("disableAllHooks"), &file)]
    }
}

/// Copilot names a tool `SERVER-TOOL`.
fn our_call(payload: &Payload) -> Option<Result<CallReport>> {
    let name = payload.text("tool_name")?;
    let (_, tool) = name.rsplit_once('-').filter(|(_, tool)| calls::is_our_tool(tool))?;
    Some(calls::vouch(Harness::Copilot, tool, calls::made_up_id(payload), payload))
}

fn edit_servers(text: &str, goal: Goal) -> Result<String> {
    let server = goal.registration().map(|registration| {
        registration.with_timeout(json!({
            "type": "local",
            "command": registration.program,
            "args": registration.mcp_arguments(),
            "tools": ["*"],
        }))
    });
    json_file::edit(text, goal.original(), |document| {
        json_file::set_server(document, &["mcpServers"], server)
    })
}

/// Copilot reads every file in `hooks/`, so Courier's have one to themselves.
fn edit_hooks(text: &str, goal: Goal) -> Result<String> {
    let file = goal.registration().map(Registration::hook_command).transpose()?.map(|command| {
        // The full contract stands for an earlier release's install, whose own hooks still work.
        let is_earlier = goal.registration().is_some_and(|it| it.contract == Contract::Full);
        if is_earlier && text.contains(&json!(command).to_string()) {
            return text.to_owned();
        }
        let entry = |(event, matcher): &(&str, Option<&str>)| {
            let mut hook = json!({
                "type": "command",
                "bash": command,
                "powershell": command,
                "timeoutSec": HOOK_SECONDS,
            });
            matcher.iter().for_each(|matcher| hook["matcher"] = json!(matcher));
            ((*event).to_owned(), Value::Array(vec![hook]))
        };
        let hooks: Map<_, _> = EVENTS.iter().map(entry).collect();
        format!("{:#}\n", json!({"description": DESCRIPTION, "version": 1, "hooks": hooks}))
    });
    ours::own_file(text, &format!("{{\n  \"description\": \"{DESCRIPTION}\""), file)
}
