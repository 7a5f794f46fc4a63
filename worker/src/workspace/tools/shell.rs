//! `shell`: one command, under a guard, with a time limit and bounded output.

use std::time::Duration;

use courier_core::workspace::PermissionMode;
use courier_core::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Child;
use tokio::time::sleep;

use super::{Tool, data};
use crate::ops::arguments::Between;
use crate::platform::{self, Fence};
use crate::programs::fence;
use crate::programs::guard::Job;
use crate::programs::output::{self, Ran};
use crate::workspace::Scope;

/// Of each stream, so much is kept from the start and so much from the end.
const KEPT_BYTES: usize = 16_000;
const FENCE_NOTE: &str = "In this mode a command writes only the project and $TMPDIR, and reads little else. If it must \
    read another folder, the user can add that to `shell_readable` under [workspace] in Courier's config file.";

/// Run a command in the project's folder: bash, or cmd on Windows. It gets no input, and nothing
/// that it starts outlives it. Refused in the read-only mode; under workspace-write it can write
/// only the project and $TMPDIR.
#[derive(Deserialize, JsonSchema)]
pub struct Shell {
    command: String,
    /// Seconds
    // The usual time is just under the minute after which most clients give up.
    #[serde(default)]
    timeout: Between<1, 3_600, 50>,
}

impl Tool for Shell {
    const IS_SLOW: bool = true;
    const IS_REPEATABLE: bool = false;

    async fn run(self, scope: &Scope) -> Result<Value> {
        scope.require(PermissionMode::WorkspaceWrite, "a command")?;
        run_command(scope, self.command, self.timeout.0).await
    }
}

async fn run_command(scope: &Scope, command: String, seconds: f64) -> Result<Value> {
    let scratch = scratch_folder()?;
    let guard = start(scope, command, &scratch)?;
    let Ran { code, stdout, stderr } =
        output::collect(guard, KEPT_BYTES, sleep(Duration::from_secs_f64(seconds))).await;
    let truncated = stdout.is_cut() || stderr.is_cut();
    let stderr = stderr.text();
    let mut report = json!({
        "exit_code": code,
        "stdout": stdout.text(),
        "stderr": stderr,
        "truncated": truncated,
    });
    if scope.grant.mode != PermissionMode::Full
        && code != Some(0)
        && stderr.contains("Permission denied")
    {
        report["note"] = FENCE_NOTE.into();
    }
    match code {
        Some(_) => Ok(data(report)),
        None => Err(Error::new(
            ErrorCode::TimedOut,
            format!(
                "the command timed out after {seconds} s, and was ended with all that it started. Give a longer `timeout`. Until then: {report}"
            ),
        )),
    }
}

pub fn scratch_folder() -> Result<TempDir> {
    TempDir::with_prefix("courier-")
        .map_err(|cause| Error::file("write in", &std::env::temp_dir(), cause))
}

fn start(scope: &Scope, command: String, scratch: &TempDir) -> Result<Child> {
    let project = &scope.grant.project;
    let fence = match scope.grant.mode {
        PermissionMode::Full => None,
        _ => Some(confine(scope, scratch)?),
    };
    let mut guard =
        Job::Shell { command, fence, is_one_stream: false }.command(&scope.worker().program)?;
    guard.current_dir(project).env("TMPDIR", scratch.path()).spawn().map_err(|cause| {
        Error::other(format!(
            "cannot start the command in {}: {cause}. If it is very long, write it to a file and run that.",
            project.display()
        ))
    })
}

fn confine(scope: &Scope, scratch: &TempDir) -> Result<Fence> {
    platform::can_confine().map_err(|cause| {
        Error::refused(format!(
            "the workspace-write mode runs a command only if the system confines it, and {cause}. \
             Use the file tools, or ask the user for the full mode."
        ))
    })?;
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let places = [scope.grant.project.as_path(), scratch.path()];
    fence::around(places, &search_path, &scope.config()?.workspace, &scope.own_files())
}
