//! Codex. Its hook text has developer authority, so hooks only ever point to the tool.

mod trust;

use std::path::{Path, PathBuf};

use courier_core::agents::{CODEX_DATABASE_VARIABLE, CODEX_SOCKET_VARIABLE};
use courier_core::model::{Access, Signal};
use courier_core::protocol::{Folder, Handover};
use courier_core::{Harness, Result, Setup, limits, text, variable};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut};

use crate::cua;
use crate::finding::Finding;
use crate::host::{Host, Output, Reading};
use crate::install;
use crate::payload::Payload;
use crate::registration::{Goal, Registration, SettingsFile};
use crate::settings::servers::Servers;
use crate::settings::{json_file, legacy, ours, toml_file};

pub struct Codex;

/// Codex warns at every start if SessionEnd or Interrupt is given more than 3 seconds.
const EVENTS: &[(&str, u32)] = &[
    ("SessionStart", 5),
    ("UserPromptSubmit", 5),
    ("PermissionRequest", 5),
    ("PostToolUse", 5),
    ("PostCompact", 5),
    ("Stop", 5),
    ("Interrupt", 3),
    ("SessionEnd", 3),
];

/// Codex approves a server as a whole, so each tool that does more than carry mail is an exception.
const TOOLS_THAT_ASK: &[&str] = &[
    "courier_spawn_agent",
    "courier_stop_agent",
    "courier_start_plan",
    "courier_memory_remember",
    "courier_memory_search",
    "courier_memory_recent",
    "courier_memory_get",
    "courier_memory_status",
];

impl Host for Codex {
    fn harness(&self) -> Harness {
        Harness::Codex
    }

    fn home(&self) -> Option<PathBuf> {
        Setup::host_home("CODEX_HOME", ".codex")
    }

    fn read(&self, event: &str, payload: &Payload) -> Option<Reading> {
        // A subagent's events carry its parent's session id, and say nothing of the parent.
        if payload.is_from_subagent() {
            return None;
        }
        let (signal, handover) = match event {
            // It fires at the first turn, just before the prompt's own hook.
            "SessionStart" => (Signal::Started, Handover::Nothing),
            "UserPromptSubmit" if payload.wake().is_some() => (Signal::Prompted, Handover::Nothing),
            "UserPromptSubmit" => (Signal::Prompted, Handover::Pointer),
            "PermissionRequest" => (Signal::ApprovalRequested, Handover::Nothing),
            "PreToolUse" => (Signal::Progressed, Handover::Nothing),
            "PostToolUse" => (Signal::Progressed, Handover::PointerInTurn),
            "PostCompact" => (Signal::Compacted, Handover::Nothing),
            // Codex sets no cap on a Stop hook that keeps blocking.
            "Stop" if payload.is_set("stop_hook_active") => (Signal::Stopped, Handover::Nothing),
            "Stop" => (Signal::Stopped, Handover::PointerAtStop),
            "Interrupt" => (Signal::Interrupted, Handover::Nothing),
            "SessionEnd" => (Signal::Ended, Handover::Nothing),
            _ => return None,
        };
        Some(Reading::new(signal, handover, payload.text("cwd").map(Folder::Project)))
    }

    /// It names no pane: the hooks of a shared daemon have that of whoever started the daemon.
    fn access(&self, payload: &Payload) -> Access {
        let socket = variable(CODEX_SOCKET_VARIABLE).map(PathBuf::from);
        let database_home =
            variable(CODEX_DATABASE_VARIABLE).and_then(|it| std::path::absolute(it).ok());
        Access { socket, database_home, transcript: payload.transcript(), ..Access::default() }
    }

    /// One unknown key, and Codex drops the whole output.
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
        &[
            SettingsFile { part: "codex-mcp", path: "config.toml", edit: edit_config },
            SettingsFile { part: "codex-hooks", path: "hooks.json", edit: edit_hooks },
        ]
    }

    fn steps_left(&self, registration: &Registration) -> Vec<String> {
        let mut steps = vec![
            "Restart Codex: only new threads get the server and the hooks.".to_owned(),
            "Accept Courier's hooks when Codex shows \"Hooks need review\". It skips them in silence until you do.".to_owned(),
        ];
        steps.extend(install::approval_step(self, registration));
        steps
    }

    fn examine(&self, home: &Path) -> Vec<Finding> {
        let config = toml_file::parse(&read(home, "config.toml")).unwrap_or_default();
        [trust::examine(home, &config)].into_iter().chain(cua::examine(&config)).collect()
    }
}

fn edit_config(text: &str, goal: Goal) -> Result<String> {
    let mut document = toml_file::parse(text)?;
    let entry = |name: &str| {
        let server = document.get("mcp_servers")?.get(name)?;
        let command = server.get("command").and_then(|command| command.as_str()).map(str::to_owned);
        Some((command, server.get("args").map(ToString::to_string).unwrap_or_default()))
    };
    let Some(registration) = goal.registration() else {
        Servers::for_uninstall(entry)
            .into_iter()
            .for_each(|name| toml_file::remove_nested(&mut document, "mcp_servers", name));
        cua::unregister(&mut document);
        return toml_file::render(text, &document);
    };
    let servers = Servers::for_install(entry)?;
    servers
        .superseded
        .iter()
        .for_each(|name| toml_file::remove_nested(&mut document, "mcp_servers", name));
    write_server(&mut document, &servers, registration)?;
    registration.cua.iter().try_for_each(|cua| cua.register(&mut document))?;
    Ok(legacy::without_fences(&toml_file::render(text, &document)?))
}

fn write_server(
    document: &mut DocumentMut,
    servers: &Servers,
    registration: &Registration,
) -> Result<()> {
    let server =
        toml_file::table(toml_file::table(document.as_table_mut(), "mcp_servers")?, servers.name)?;
    let arguments =
        registration.mcp_arguments().into_iter().filter(|argument| servers.takes(argument));
    toml_file::set(server, "command", &registration.program);
    toml_file::set(server, "args", Array::from_iter(arguments));
    if let Some(seconds) = registration.raised_tool_seconds() {
        toml_file::set(server, "tool_timeout_sec", i64::from(seconds));
    }
    if registration.allow_tools {
        toml_file::set(server, "default_tools_approval_mode", "approve");
        for tool in TOOLS_THAT_ASK {
            let rules = toml_file::table(toml_file::table(server, "tools")?, tool)?;
            if !rules.contains_key("approval_mode") {
                toml_file::set(rules, "approval_mode", "prompt");
            }
        }
    }
    // Codex passes its home to hooks but not to servers, and the wake route needs it.
    toml_file::set(toml_file::table(server, "env")?, "CODEX_HOME", &registration.home);
    Ok(())
}

fn edit_hooks(text: &str, goal: Goal) -> Result<String> {
    let command = goal.registration().map(Registration::hook_command).transpose()?;
    let handler = |timeout| {
        command
            .as_ref()
            .map(|command| json!({"type": "command", "command": command, "timeout": timeout}))
    };
    json_file::edit(text, goal.original(), |document| {
        EVENTS.iter().try_for_each(|(event, timeout)| {
            json_file::set_hook(document, &["hooks", event], None, handler(timeout), is_our_handler)
        })
    })
}

fn is_our_handler(handler: &Value) -> bool {
    ours::is_our_hook(handler["command"].as_str(), Harness::Codex)
}

fn read(home: &Path, name: &str) -> String {
    text::read_file(&home.join(name), limits::SETTINGS_FILE_BYTES).unwrap_or_default()
}
