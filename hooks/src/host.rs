//! What Courier must know of a host. `hosts.rs` lists those that it does.

use std::path::{Path, PathBuf};

use courier_core::model::{Access, ModelRequest, Remark, Signal, Verdict};
use courier_core::protocol::{CallReport, Folder, Handover};
use courier_core::{Error, Harness, Result};
use serde_json::json;

use crate::finding::Finding;
use crate::payload::Payload;
use crate::registration::{Registration, SettingsFile};

pub trait Host: Sync {
    fn harness(&self) -> Harness;

    /// The product's name, for people.
    fn name(&self) -> &'static str {
        self.harness().facts().name
    }

    /// Its settings folder, honouring its own variable.
    fn home(&self) -> Option<PathBuf>;

    /// Whether the user seems to have this host.
    fn is_present(&self) -> bool {
        self.home().is_some_and(|home| home.is_dir())
            || which::which(self.harness().as_str()).is_ok()
    }

    /// What a hook event means. `None` for an event that Courier has no use for.
    fn read(&self, event: &str, payload: &Payload) -> Option<Reading>;

    /// The ways into the session, from the payload or the hook's environment.
    fn access(&self, _payload: &Payload) -> Access {
        Access::default()
    }

    /// The field in which the event at a turn's end gives the turn's last message, if it does.
    fn last_message_field(&self) -> Option<&'static str> {
        None
    }

    /// A worktree that the session has entered with a tool of its host's, if that leaves the project's folder as it was.
    fn entered_worktree(&self, _payload: &Payload) -> Option<String> {
        None
    }

    /// The event that follows a tool call which has succeeded.
    fn after_tool_event(&self) -> &'static str {
        "PostToolUse"
    }

    /// Whether that event's output reaches the model.
    fn listens_after_tool(&self) -> bool {
        true
    }

    /// How to put `text` before the model at this event.
    fn tell(&self, event: &str, text: &str) -> Output;

    /// All that this event's permission dialog would grant, if the hook's output can answer it while the dialog stays usable.
    fn permission_asked(&self, _payload: &Payload) -> Option<String> {
        None
    }

    /// The output that answers such a dialog.
    fn decide(&self, _verdict: Verdict) -> Option<Output> {
        None
    }

    fn files(&self) -> &'static [SettingsFile];

    /// Where one of its `files` lies.
    fn locate(&self, home: &Path, file: &str) -> PathBuf {
        home.join(file)
    }

    /// What the installer cannot do for the user.
    fn steps_left(&self, registration: &Registration) -> Vec<String>;

    /// Whether a plugin from the host's own store brings Courier's server and hooks.
    fn has_our_plugin(&self, _home: &Path) -> bool {
        false
    }

    /// Whether the installer's hooks are in the host's settings. Only a host with such a plugin is asked.
    fn has_installed_hooks(&self, _home: &Path) -> bool {
        false
    }

    /// Whatever else can keep an installed Courier from working in this host.
    fn examine(&self, _home: &Path) -> Vec<Finding> {
        Vec::new()
    }
}

pub struct Reading {
    pub signal: Signal,
    pub handover: Handover,
    pub folder: Option<Folder>,
    pub call: Option<CallReport>,
    /// Turns the event away without asking the worker.
    pub refusal: Option<Error>,
    pub remark: Option<Remark>,
    pub requests: Vec<ModelRequest>,
    /// Set by a host that reports a subagent's events at all.
    pub is_from_subagent: bool,
}

impl Reading {
    pub fn new(signal: Signal, handover: Handover, folder: Option<Folder>) -> Self {
        Self {
            signal,
            handover,
            folder,
            call: None,
            refusal: None,
            remark: None,
            requests: Vec::new(),
            is_from_subagent: false,
        }
    }

    pub fn with_remark(self, remark: Option<Remark>) -> Self {
        Self { remark, ..self }
    }

    pub fn with_call(self, call: Option<Result<CallReport>>) -> Self {
        match call.transpose() {
            Ok(call) => Self { call, ..self },
            Err(refusal) => Self { refusal: Some(refusal), ..self },
        }
    }
}

pub enum Output {
    /// On stdout, with exit code 0.
    Print(String),
    /// On stderr, with exit code 2: hosts then stop the step and show the text to the model.
    Block(String),
}

impl Output {
    /// The shape in which most hosts take text to add to the model's context.
    pub fn context(event: &str, text: &str) -> Self {
        let output =
            json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}});
        Self::Print(output.to_string())
    }
}
