//! Claude Code. Its MCP calls carry only a tool-use id, which the hook before each call ties to a session.

use std::path::{Path, PathBuf};

use courier_core::model::{Access, Contract, Remark, Signal, Verdict, describe_request};
use courier_core::protocol::{CallReport, Folder, Handover};
use courier_core::{Harness, Result, Setup, platform, variable};
use serde::de::IgnoredAny;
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
use crate::tmux;

pub struct Claude;

/// Each with its matcher.
const EVENTS: &[(&str, Option<&str>)] = &[
    ("SessionStart", None),
    ("UserPromptSubmit", None),
    ("PreToolUse", Some(calls::QUALIFIED_TOOLS)),
    (APPROVAL_EVENT, None),
    ("PostToolUse", None),
    ("PostToolUseFailure", None),
    ("Stop", None),
    ("StopFailure", None),
    ("SessionEnd", None),
];
const HOOK_SECONDS: u32 = 5;
const APPROVAL_EVENT: &str = "PermissionRequest";
/// How long a dialog can be answered from outside. After that, only its terminal can.
const APPROVAL_SECONDS: u32 = 24 * 3_600;
const HOME_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
/// The plugin in `claude-plugin/`, with its marketplace.
const PLUGIN: &str = "courier@courier";
const STATE_FILE: &str = ".claude.json";

impl Host for Claude {
    fn harness(&self) -> Harness {
        Harness::Claude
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
            APPROVAL_EVENT => (Signal::ApprovalRequested, Handover::Nothing),
            // A subagent's other events carry its parent's session id too, and say nothing of the parent.
            _ if payload.is_from_subagent() => return None,
            "SessionStart" if payload.text("source").as_deref() == Some("compact") => {
                (Signal::Compacted, Handover::Pointer)
            }
            // No turn follows it, so mail that it took would wait unread.
            "SessionStart" => (Signal::Started, Handover::Nothing),
            "UserPromptSubmit" => (Signal::Prompted, Handover::Bodies { bytes: BODY_BYTES }),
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
        Some(Reading::new(signal, handover, project(payload)).with_remark(remark(event, payload)))
    }

    fn access(&self, payload: &Payload) -> Access {
        let mode = payload.text("permission_mode");
        Access {
            socket: variable("CLAUDE_CODE_MESSAGING_SOCKET").map(PathBuf::from),
            pane: tmux::pane(),
            transcript: payload.transcript(),
            bypasses_prompts: mode.as_ref().map(|mode| mode == "bypassPermissions"),
            is_planning: mode.is_some_and(|mode| mode == "plan"),
            ..Access::default()
        }
    }

    fn entered_worktree(&self, payload: &Payload) -> Option<String> {
        let folder = PathBuf::from(payload.text("cwd")?);
        let is_one = |folder: &&Path| {
            folder.parent().is_some_and(|parent| parent.ends_with(".claude/worktrees"))
        };
        folder.ancestors().find(is_one)?.to_str().map(str::to_owned)
    }

    /// At Stop this continues the turn too, and unlike a block it is not shown as a hook's error.
    fn tell(&self, event: &str, text: &str) -> Output {
        Output::context(event, text)
    }

    fn permission_asked(&self, payload: &Payload) -> Option<String> {
        let (tool, input) = (payload.text("tool_name")?, payload.get("tool_input")?);
        Some(describe_request(&format!("Use {tool} in {}", payload.text("cwd")?), &input))
    }

    /// It adds no rule, so the next such call asks again.
    fn decide(&self, verdict: Verdict) -> Option<Output> {
        let decision = match verdict {
            Verdict::Approve => json!({"behavior": "allow"}),
            Verdict::Deny => json!({"behavior": "deny", "message": "The user has denied this."}),
        };
        let output =
            json!({"hookSpecificOutput": {"hookEventName": APPROVAL_EVENT, "decision": decision}});
        Some(Output::Print(output.to_string()))
    }

    fn last_message_field(&self) -> Option<&'static str> {
        Some("last_assistant_message")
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

    fn has_our_plugin(&self, home: &Path) -> bool {
        json_file::read(Dialect::Comments, &home.join("settings.json"))["enabledPlugins"][PLUGIN]
            == true
    }

    fn has_installed_hooks(&self, home: &Path) -> bool {
        our_hook_at(&json_file::read(Dialect::Comments, &home.join("settings.json")), "Stop")
            .is_some()
    }

    fn examine(&self, home: &Path) -> Vec<Finding> {
        let file = home.join("settings.json");
        let settings = json_file::read(Dialect::Comments, &file);
        let switch = (settings["disableAllHooks"] == true).then_some("disableAllHooks");
        let inbound = Finding::of_inbound(&settings["crossSessionInbound"], &file);
        [Finding::of_hook_switch(switch, &file)].into_iter().chain(inbound).collect()
    }
}

fn remark(event: &str, payload: &Payload) -> Option<Remark> {
    let has_jobs =
        || payload.get::<Vec<IgnoredAny>>("background_tasks").is_some_and(|jobs| !jobs.is_empty());
    let asks =
        || matches!(payload.text("tool_name").as_deref(), Some("AskUserQuestion" | "ExitPlanMode"));
    match event {
        "StopFailure" => Some(payload.failure("error")),
        "Stop" if has_jobs() => Some(Remark::LeavesJobs),
        APPROVAL_EVENT if asks() => Some(Remark::Asks),
        _ => None,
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
        let arguments = registration.mcp_arguments();
        registration.with_timeout(
            json!({"type": "stdio", "command": registration.program, "args": arguments}),
        )
    });
    json_file::edit(text, goal.original(), |document| {
        json_file::set_server(document, &["mcpServers"], server)
    })
}

fn edit_settings(text: &str, goal: Goal) -> Result<String> {
    let before = json_file::parse(text).unwrap_or_default();
    json_file::edit(text, goal.original(), |document| {
        for (event, matcher) in EVENTS {
            let earlier = our_hook_at(&before, event);
            let handler =
                goal.registration().map(|registration| handler(registration, event, earlier));
            json_file::set_hook(document, &["hooks", event], *matcher, handler, is_our_handler)?;
        }
        edit_allowed_tools(document, goal)
    })
}

/// With `args`, Claude Code starts the program with no shell, so no path needs quoting.
fn handler(registration: &Registration, event: &str, earlier: Option<&Value>) -> Value {
    let earlier_words = earlier.map(words_of).unwrap_or_default();
    let (mut words, mut seconds) = (registration.hook_words(), HOOK_SECONDS);
    // Like the approved tools, this outlasts a plain install.
    let had_approvals = earlier_words.last().is_some_and(|word| word == ours::APPROVALS_FLAG);
    if event == APPROVAL_EVENT && (registration.approvals || had_approvals) {
        words.push(ours::APPROVALS_FLAG.into());
        seconds = APPROVAL_SECONDS;
    }
    // The full contract stands for an earlier release's install, whose line for a shell still works.
    let line = || platform::command_line(&words).unwrap_or_default();
    match earlier
        .filter(|earlier| registration.contract == Contract::Full && earlier["command"] == line())
    {
        Some(earlier) => earlier.clone(),
        None => {
            json!({"type": "command", "command": words[0], "args": words[1..], "timeout": seconds})
        }
    }
}

fn our_hook_at<'a>(settings: &'a Value, event: &str) -> Option<&'a Value> {
    let groups = settings["hooks"][event].as_array()?.iter();
    groups
        .filter_map(|group| group["hooks"].as_array())
        .flatten()
        .find(|handler| is_our_handler(handler))
}

/// The program that a hook runs, and its arguments.
fn words_of(handler: &Value) -> Vec<String> {
    let command = handler["command"].as_str().unwrap_or_default();
    match serde_json::from_value::<Vec<String>>(handler["args"].clone()) {
        Ok(arguments) => [vec![command.to_owned()], arguments].concat(),
        Err(_) => shlex::split(command).unwrap_or_default(),
    }
}

/// A plain install leaves the list as it is. Qwen Code has the same list.
pub fn edit_allowed_tools(document: &Document, goal: Goal) -> Result<()> {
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
    ours::is_our_hook_call(&words_of(handler), Harness::Claude)
}
