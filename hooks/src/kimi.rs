//! Kimi Code. Its MCP calls carry no session, so the hook before each call vouches for it.

use std::path::PathBuf;

use courier_core::model::{Access, Signal};
use courier_core::protocol::{CallReport, Folder, Handover};
use courier_core::{Harness, Result, Setup};
use serde_json::json;
use toml_edit::TableLike;

use crate::context::BODY_BYTES;
use crate::host::{Host, Output, Reading};
use crate::payload::Payload;
use crate::registration::{Goal, Registration, SettingsFile};
use crate::settings::{json_file, legacy, ours, toml_file};
use crate::{calls, tmux};

pub struct Kimi;

const EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PermissionRequest",
    "PermissionResult",
    "SubagentStart",
    "SubagentStop",
    "PostCompact",
    "Stop",
    "StopFailure",
    "Interrupt",
    "SessionEnd",
];
const HOOK_SECONDS: i64 = 5;

impl Host for Kimi {
    fn harness(&self) -> Harness {
        Harness::Kimi
    }

    fn home(&self) -> Option<PathBuf> {
        Setup::host_home("KIMI_CODE_HOME", ".kimi-code")
    }

    fn read(&self, event: &str, payload: &Payload) -> Option<Reading> {
        let (signal, handover) = match event {
            // Kimi discards this event's output.
            "SessionStart" => (Signal::Started, Handover::Nothing),
            "UserPromptSubmit" => (Signal::Prompted, Handover::Bodies { bytes: BODY_BYTES }),
            "PreToolUse" | "PostToolUse" | "PostToolUseFailure" | "PermissionResult" => {
                (Signal::Progressed, Handover::Nothing)
            }
            "PermissionRequest" => (Signal::ApprovalRequested, Handover::Nothing),
            "SubagentStart" => (Signal::SubagentStarted, Handover::Nothing),
            "SubagentStop" => (Signal::SubagentStopped, Handover::Nothing),
            "PostCompact" => (Signal::Compacted, Handover::Nothing),
            // Subagents fire it under their parent's id, so it hands over no body. Kimi continues a turn only once.
            "Stop" => (Signal::Stopped, Handover::PointerAtStop),
            "StopFailure" => (Signal::Stopped, Handover::Nothing),
            "Interrupt" => (Signal::Interrupted, Handover::Nothing),
            "SessionEnd" => (Signal::Ended, Handover::Nothing),
            _ => return None,
        };
        // Other events give the folder in which the process started.
        let folder = if matches!(signal, Signal::Started | Signal::Ended) {
            Folder::Project
        } else {
            Folder::Guess
        };
        let reading = Reading::new(signal, handover, payload.text("cwd").map(folder));
        let remark = (event == "StopFailure").then(|| payload.failure("error_type"));
        Some(reading.with_call(our_call(event, payload)).with_remark(remark))
    }

    fn access(&self, _: &Payload) -> Access {
        tmux::access()
    }

    fn listens_after_tool(&self) -> bool {
        false
    }

    fn tell(&self, event: &str, text: &str) -> Output {
        if event == "Stop" {
            Output::Block(text.to_owned())
        } else {
            Output::Print(text.to_owned())
        }
    }

    fn files(&self) -> &'static [SettingsFile] {
        &[
            SettingsFile { part: "kimi-mcp", path: "mcp.json", edit: edit_servers },
            SettingsFile { part: "kimi-hooks", path: "config.toml", edit: edit_hooks },
        ]
    }

    fn steps_left(&self, _: &Registration) -> Vec<String> {
        vec![
            "Restart Kimi Code: a running one loads no new hook. Courier wakes sessions of `kimi web`, and of the desktop app \
             once `courier launch` has started it. To have a terminal woken, start it with `courier run kimi`, or run it \
             in tmux and set `tmux_wake = true` under [policy] in Courier's config file.".into(),
            "Kimi Code will ask before each Courier tool, even after --allow-tools, because it ignores allow rules. Choose \
             \"Approve for session\" once for each tool, or run the session in yolo mode."
                .into(),
        ]
    }
}

/// The report of a call to one of Courier's tools, or the refusal of one that names another session.
fn our_call(event: &str, payload: &Payload) -> Option<Result<CallReport>> {
    let (tool, call_id) = (calls::qualified_tool(payload)?, payload.text("tool_call_id")?);
    match event {
        "PreToolUse" => Some(calls::vouch(Harness::Kimi, &tool, call_id, payload)),
        "PostToolUse" | "PostToolUseFailure" => Some(Ok(CallReport::Ended { call_id })),
        "PermissionResult" if payload.text("decision").as_deref() != Some("approved") => {
            Some(Ok(CallReport::Ended { call_id }))
        }
        _ => None,
    }
}

fn edit_servers(text: &str, goal: Goal) -> Result<String> {
    let server = goal.registration().map(|registration| {
        json!({
            "command": registration.program,
            "args": registration.mcp_arguments(),
            "toolTimeoutMs": registration.tool_milliseconds(),
        })
    });
    json_file::edit(text, goal.original(), |document| {
        json_file::set_server(document, &["mcpServers"], server)
    })
}

/// One unknown key in one entry disables every hook, so ours carry no mark and are known by their command.
fn edit_hooks(text: &str, goal: Goal) -> Result<String> {
    let mut document = toml_file::parse(text)?;
    let field = |entry: &dyn TableLike, name| {
        entry.get(name).and_then(|item| item.as_str()).map(str::to_owned)
    };
    let is_ours = |entry: &dyn TableLike| {
        ours::is_our_hook(field(entry, "command").as_deref(), Harness::Kimi)
    };
    let Some(registration) = goal.registration() else {
        toml_file::remove_entries(&mut document, "hooks", is_ours);
        return toml_file::render(text, &document);
    };
    // Its hook would block our wakes.
    toml_file::remove_entries(&mut document, "hooks", |entry| {
        field(entry, "command").is_some_and(|command| legacy::is_legacy_hook(&command))
    });
    let command = registration.hook_command()?;
    for &event in EVENTS {
        let entry = toml_file::entry(&mut document, "hooks", |entry| {
            is_ours(entry) && field(entry, "event").as_deref() == Some(event)
        })?;
        toml_file::set(entry, "event", event);
        if event == "PreToolUse" {
            toml_file::set(entry, "matcher", calls::QUALIFIED_TOOLS);
        }
        toml_file::set(entry, "command", &command);
        toml_file::set(entry, "timeout", HOOK_SECONDS);
    }
    Ok(legacy::without_fences(&toml_file::render(text, &document)?))
}
