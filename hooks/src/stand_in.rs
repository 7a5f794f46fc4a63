//! A pretend host for `courier demo`: it runs the real hook and the real relay as Claude Code, Codex or Kimi Code would.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use courier_core::command::own_command;
use courier_core::{Error, Harness, Result, SessionKey, Setup, frame};
use serde_json::{Value, json};

use crate::settings::ours::APPROVALS_FLAG;

pub struct StandIn {
    profile: Profile,
    relay: Child,
    requests: ChildStdin,
    responses: BufReader<ChildStdout>,
    calls: u64,
}

struct Profile {
    setup: Setup,
    home: PathBuf,
    session: SessionKey,
    title: String,
}

impl StandIn {
    /// Opens a session whose every folder is `home`.
    pub fn open(setup: &Setup, home: &Path, session: SessionKey, title: &str) -> Result<Self> {
        let profile = Profile {
            setup: setup.clone(),
            home: home.to_owned(),
            session,
            title: title.to_owned(),
        };
        let mut relay = profile
            .command("mcp")
            .args(["--role", "both"])
            .stdout(Stdio::piped())
            .spawn()
            .map_err(broken)?;
        let pipes = relay.stdin.take().zip(relay.stdout.take());
        let (requests, responses) =
            pipes.ok_or_else(|| broken(io::ErrorKind::BrokenPipe.into()))?;
        let stand_in =
            Self { profile, relay, requests, responses: BufReader::new(responses), calls: 0 };
        stand_in.hook("SessionStart", json!({}))?;
        Ok(stand_in)
    }

    pub fn begin_turn(&self, prompt: &str) -> Result<()> {
        self.hook("UserPromptSubmit", json!({"prompt": prompt}))
    }

    pub fn end_turn(&self) -> Result<()> {
        self.hook("Stop", json!({}))
    }

    /// Ends the turn as Claude Code does when its plan's limit is reached.
    pub fn meet_limit(&self) -> Result<()> {
        self.hook("StopFailure", json!({"error": "rate_limit"}))
    }

    /// Asks, as Claude Code does, for permission to run a command.
    pub fn ask_permission(&self, command: &str) -> Result<PermissionDialog> {
        let payload = json!({"tool_name": "Bash", "tool_input": {"command": command}});
        let mut hook = self.profile.command("hook");
        hook.arg(APPROVALS_FLAG).stdout(Stdio::piped());
        self.start_hook(hook, "PermissionRequest", payload).map(PermissionDialog)
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        self.calls += 1;
        let SessionKey { harness, session_id } = &self.profile.session;
        let call_id = format!("{session_id}-{}", self.calls);
        let mut params = json!({"name": tool, "arguments": arguments, "_meta": {"claudecode/toolUseId": call_id}});
        let call = json!({
            "tool_name": format!("mcp__courier__{tool}"),
            "tool_input": arguments,
            "tool_call_id": call_id,
            "tool_use_id": call_id,
        });
        match harness {
            Harness::Codex => {
                params["_meta"] = json!({"threadId": session_id, "sessionId": session_id})
            }
            _ => self.hook("PreToolUse", call.clone())?,
        }
        frame::write(
            &mut self.requests,
            &json!({"id": self.calls, "method": "tools/call", "params": params}),
        )
        .map_err(broken)?;
        let mut line = String::new();
        self.responses.read_line(&mut line).map_err(broken)?;
        self.hook("PostToolUse", call)?;
        let result = &serde_json::from_str::<Value>(&line)?["result"];
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        if result["isError"] == false {
            Ok(serde_json::from_str(text)?)
        } else {
            Err(Error::refused(text))
        }
    }

    fn hook(&self, event: &str, payload: Value) -> Result<()> {
        let mut hook = self.start_hook(self.profile.command("hook"), event, payload)?;
        hook.wait().map(drop).map_err(broken)
    }

    fn start_hook(&self, mut hook: Command, event: &str, mut payload: Value) -> Result<Child> {
        let Profile { session, title, home, .. } = &self.profile;
        payload["hook_event_name"] = json!(event);
        (payload["session_id"], payload["session_title"], payload["cwd"]) =
            (json!(session.session_id), json!(title), json!(home));
        let mut hook = hook.spawn().map_err(broken)?;
        let written =
            hook.stdin.take().map_or(Ok(()), |mut input| frame::write(&mut input, &payload));
        written.map(|()| hook).map_err(broken)
    }
}

/// The hook that waits for the operator's verdict. It ends with the worker at the latest.
pub struct PermissionDialog(Child);

impl PermissionDialog {
    /// Blocks until there is a verdict. A stand-in has no user, so no verdict means no.
    pub fn await_grant(self) -> bool {
        let output = self.0.wait_with_output().map(|output| output.stdout).unwrap_or_default();
        let output: Value = serde_json::from_slice(&output).unwrap_or_default();
        output["hookSpecificOutput"]["decision"]["behavior"] == "allow"
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let _ = self.relay.kill().and_then(|()| self.relay.wait());
    }
}

impl Profile {
    fn command(&self, name: &str) -> Command {
        let mut command = own_command(&self.setup);
        command
            .args([name, "--harness", self.session.harness.as_str()])
            .current_dir(&self.home)
            .stdin(Stdio::piped());
        command.envs(
            ["HOME", "USERPROFILE", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "KIMI_CODE_HOME"]
                .map(|variable| (variable, &self.home)),
        );
        command
    }
}

fn broken(cause: io::Error) -> Error {
    Error::other(format!("a stand-in agent failed: {cause}"))
}
