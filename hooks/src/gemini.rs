//! Gemini CLI. Its MCP calls carry no session, so the hook before each call vouches for it.

use std::path::{Path, PathBuf};

use courier_core::model::{Access, Remark, Signal};
use courier_core::protocol::{CallReport, Folder, Handover};
use courier_core::{Harness, Result, Setup};
use serde_json::{Value, json};

use crate::context::{BODY_BYTES, CONTINUATION};
use crate::finding::Finding;
use crate::host::{Host, Output, Reading};
use crate::install;
use crate::payload::Payload;
use crate::registration::{Goal, MAILBOX_TOOLS, Registration, SettingsFile};
use crate::settings::json_file::{self, Dialect};
use crate::settings::ours;
use crate::{calls, tmux};

pub struct Gemini;

/// Each with its matcher.
const EVENTS: &[(&str, Option<&str>)] = &[
    ("SessionStart", None),
    ("BeforeAgent", None),
    ("BeforeTool", Some("^mcp_.+_(courier|bridge)_")),
    ("Notification", None),
    ("AfterTool", None),
    ("PreCompress", Some("manual")),
    ("AfterAgent", None),
    ("SessionEnd", None),
];
const HOOK_NAME: &str = "courier";
const POLICY_MARK: &str = "# Written by `courier install --allow-tools`.";
const HOOK_MILLISECONDS: u32 = 5_000;

impl Host for Gemini {
    fn harness(&self) -> Harness {
        Harness::Gemini
    }

    /// Its variable stands for the user's home, not for the settings folder.
    fn home(&self) -> Option<PathBuf> {
        Some(Setup::host_home("GEMINI_CLI_HOME", "")?.join(".gemini"))
    }

    fn read(&self, event: &str, payload: &Payload) -> Option<Reading> {
        let is = |field, value| payload.text(field).as_deref() == Some(value);
        let (signal, handover) = match event {
            "SessionStart" => (Signal::Started, Handover::Nothing),
            "BeforeAgent" if is_continuation(payload) => (Signal::Progressed, Handover::Nothing),
            "BeforeAgent" => (Signal::Prompted, Handover::Bodies { bytes: BODY_BYTES }),
            // A subagent's tools fire these too, and nothing in the payload tells it from its parent.
            "BeforeTool" | "AfterTool" => (Signal::Progressed, Handover::Nothing),
            "Notification" if is("notification_type", "ToolPermission") => {
                (Signal::ApprovalRequested, Handover::Nothing)
            }
            // The automatic one fires before every request, whether or not anything is compressed.
            "PreCompress" if is("trigger", "manual") => (Signal::Compacted, Handover::Nothing),
            "AfterAgent" if payload.is_set("stop_hook_active") => {
                (Signal::Stopped, Handover::Nothing)
            }
            "AfterAgent" => (Signal::Stopped, Handover::PointerAtStop),
            "SessionEnd" => (Signal::Ended, Handover::Nothing),
            _ => return None,
        };
        let call = (event == "BeforeTool").then(|| our_call(payload)).flatten();
        Some(
            Reading::new(signal, handover, payload.text("cwd").map(Folder::Project))
                .with_call(call)
                .with_remark(remark(event, payload)),
        )
    }

    fn access(&self, payload: &Payload) -> Access {
        Access { transcript: payload.transcript(), ..tmux::access() }
    }

    fn after_tool_event(&self) -> &'static str {
        "AfterTool"
    }

    fn tell(&self, event: &str, text: &str) -> Output {
        if event == "AfterAgent" {
            let reason = format!("{CONTINUATION}\n{text}");
            return Output::Print(json!({"decision": "deny", "reason": reason}).to_string());
        }
        // Gemini would write `&gt;` into the bodies. They are JSON, in which this escape is exact.
        Output::context(event, &text.replace('>', r"\u003e"))
    }

    fn last_message_field(&self) -> Option<&'static str> {
        Some("prompt_response")
    }

    fn files(&self) -> &'static [SettingsFile] {
        &[
            SettingsFile {
                part: "gemini-mcp-and-hooks",
                path: "settings.json",
                edit: edit_settings,
            },
            SettingsFile {
                part: "gemini-approvals",
                path: "policies/courier.toml",
                edit: edit_policy,
            },
        ]
    }

    fn steps_left(&self, registration: &Registration) -> Vec<String> {
        let mut steps = vec![
            "Restart Gemini CLI. To have it woken from idle, start it with `courier run gemini`, or run it in tmux and set `tmux_wake = true` under [policy] in \
             Courier's config file; otherwise it gets its mail at the end of a turn or at its next prompt."
                .to_owned(),
        ];
        steps.extend(install::approval_step(self, registration));
        steps
    }

    fn examine(&self, home: &Path) -> Vec<Finding> {
        let file = home.join("settings.json");
        let switches = &json_file::read(Dialect::Comments, &file)["hooksConfig"];
        let is_listed =
            switches["disabled"].as_array().is_some_and(|names| names.contains(&json!(HOOK_NAME)));
        let switch = if switches["enabled"] == false {
            Some("hooksConfig.enabled")
        } else {
            is_listed.then_some("hooksConfig.disabled")
        };
        vec![Finding::of_hook_switch(switch, &file)]
    }
}

fn remark(event: &str, payload: &Payload) -> Option<Remark> {
    let asks =
        || payload.get::<Value>("details").is_some_and(|details| details["type"] == "ask_user");
    (event == "Notification" && asks()).then_some(Remark::Asks)
}

fn is_continuation(payload: &Payload) -> bool {
    payload.text("prompt").is_some_and(|prompt| prompt.starts_with(CONTINUATION))
}

fn our_call(payload: &Payload) -> Option<Result<CallReport>> {
    let context: Value = payload.get("mcp_context")?;
    let tool = context["tool_name"].as_str().filter(|tool| calls::is_our_tool(tool))?;
    Some(calls::vouch(Harness::Gemini, tool, calls::made_up_id(payload), payload))
}

fn edit_settings(text: &str, goal: Goal) -> Result<String> {
    let server = goal.registration().map(|registration| {
        let arguments = registration.mcp_arguments();
        registration.with_timeout(json!({"command": registration.program, "args": arguments}))
    });
    let handler = goal.registration().map(Registration::hook_command).transpose()?.map(|command| {
        json!({"name": HOOK_NAME, "type": "command", "command": command, "timeout": HOOK_MILLISECONDS})
    });
    json_file::edit_in(Dialect::Comments, text, goal.original(), |document| {
        json_file::set_server(document, &["mcpServers"], server)?;
        for (event, matcher) in EVENTS {
            let path = ["hooks", event];
            json_file::set_hook(document, &path, *matcher, handler.clone(), is_our_handler)?;
        }
        Ok(())
    })
}

/// `tools.allowed` in the settings is deprecated, and Gemini says so at every start.
fn edit_policy(text: &str, goal: Goal) -> Result<String> {
    if goal.registration().is_some_and(|registration| !registration.allow_tools) {
        return Ok(text.to_owned());
    }
    let tools: String = MAILBOX_TOOLS.iter().map(|tool| format!("  \"{tool}\",\n")).collect();
    // The lowest priority, so that any rule of the user's own outranks it.
    let policy = format!(
        "{POLICY_MARK}\n[[rule]]\nmcpName = \"courier\"\ndecision = \"allow\"\npriority = 0\ntoolName = [\n{tools}]\n"
    );
    ours::own_file(text, POLICY_MARK, goal.registration().map(|_| policy))
}

fn is_our_handler(handler: &Value) -> bool {
    ours::is_our_hook(handler["command"].as_str(), Harness::Gemini)
}
