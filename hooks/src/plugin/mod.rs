//! Hosts that have no hooks. Courier's own code runs `courier hook` for them: a plugin in OpenCode, Kilo and
//! Pi, and the driver of an ACP agent. All of these use the names of OpenCode's events.

use std::path::PathBuf;

use courier_core::model::{Access, Contract, Failure, Remark, Signal};
use courier_core::protocol::{Folder, Handover};
use courier_core::{Harness, Result, Timestamp};
use serde_json::json;

use crate::calls;
use crate::context::BODY_BYTES;
use crate::host::{Host, Output, Reading};
use crate::payload::Payload;
use crate::registration::{Goal, Registration, SettingsFile};
use crate::settings::ours;
use crate::tmux;

pub const FOR_OPENCODE: &str = include_str!("opencode.js");
pub const FOR_PI: &str = include_str!("pi.js");
const LINK: &str = include_str!("link.js");
const COMMAND_IN_LINK: &str = r#"["courier", "hook"]"#;

pub struct PluginHost {
    pub harness: Harness,
    pub home: fn() -> Option<PathBuf>,
    pub files: &'static [SettingsFile],
    /// Whether the reporter is the ACP driver, which can add nothing to a turn that has begun.
    pub is_driven: bool,
}

impl PluginHost {
    /// The ACP driver, as it speaks for an agent of this harness.
    pub fn driven(harness: Harness) -> Self {
        Self { harness, home: || None, files: &[], is_driven: true }
    }
}

impl Host for PluginHost {
    fn harness(&self) -> Harness {
        self.harness
    }

    fn home(&self) -> Option<PathBuf> {
        (self.home)()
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
            "session.deleted" | "session.closed" => (Signal::Ended, Handover::Nothing),
            _ => return None,
        };
        let call = payload.text("tool_name").zip(payload.text("tool_call_id"));
        let call = call.map(|(tool, id)| calls::vouch(self.harness, &tool, id, payload));
        let reading = Reading::new(signal, handover, payload.text("cwd").map(Folder::Project));
        let requests = payload.get("requests").unwrap_or_default();
        Some(Reading { requests, ..reading.with_call(call).with_remark(remark(event, payload)) })
    }

    fn access(&self, payload: &Payload) -> Access {
        Access {
            socket: payload.text("socket").map(PathBuf::from),
            pane: tmux::pane(),
            is_driven: self.is_driven,
            ..Access::default()
        }
    }

    fn after_tool_event(&self) -> &'static str {
        "tool.execute.after"
    }

    fn listens_after_tool(&self) -> bool {
        !self.is_driven
    }

    fn tell(&self, _: &str, text: &str) -> Output {
        Output::Print(text.to_owned())
    }

    fn last_message_field(&self) -> Option<&'static str> {
        Some("last_assistant_message")
    }

    fn files(&self) -> &'static [SettingsFile] {
        self.files
    }

    fn steps_left(&self, _: &Registration) -> Vec<String> {
        vec![format!("Restart {}: a running one loads no new plugin.", self.name())]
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

/// The text of a plugin's file, given what it has now. Its first sentence marks it as Courier's.
pub fn edit(text: &str, goal: Goal, source: &str) -> Result<String> {
    let plugin = goal.registration().map(|registration| {
        let command = json!(registration.hook_words()).to_string();
        // The full contract stands for an earlier release's install, whose own plugin still works.
        if registration.contract == Contract::Full && text.contains(&command) {
            return text.to_owned();
        }
        // A host takes everything that a plugin exports for a plugin.
        let link =
            LINK.replace("export function", "function").replacen(COMMAND_IN_LINK, &command, 1);
        let whole = |line: &str| {
            if line.ends_with(r#"from "./link.js";"#) { link.clone() } else { format!("{line}\n") }
        };
        source.lines().map(whole).collect()
    });
    ours::own_file(text, source.split_inclusive('.').next().unwrap_or(source), plugin)
}
