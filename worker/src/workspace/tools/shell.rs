//! `shell`: one command, under a guard, with a time limit and bounded output.

use std::collections::VecDeque;
use std::time::Duration;

use courier_core::workspace::PermissionMode;
use courier_core::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Child;
use tokio::time::timeout;

use super::{Tool, data};
use crate::ops::arguments::Between;
use crate::workspace::guard::Job;
use crate::workspace::{Scope, fence};

/// Of each stream, so much is kept from the start and so much from the end.
const KEPT_BYTES: usize = 16_000;
const GUARD_PATIENCE: Duration = Duration::from_secs(10);
/// A process that the guard could not end may hold the pipes for ever.
const PIPE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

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
    let mut guard = start(scope, command, &scratch)?;
    let (mut stdout, mut stderr) = (Output::default(), Output::default());
    let code = {
        let reading = futures_util::future::join(
            stdout.read(guard.stdout.take()),
            stderr.read(guard.stderr.take()),
        );
        let mut reading = std::pin::pin!(reading);
        let mut ending = std::pin::pin!(end(&mut guard, Duration::from_secs_f64(seconds)));
        tokio::select! {
            _ = &mut reading => ending.await,
            code = &mut ending => timeout(PIPE_PATIENCE, reading).await.map_or(code, |_| code),
        }
    };
    let truncated = stdout.dropped + stderr.dropped > 0;
    let report = json!({
        "exit_code": code,
        "stdout": stdout.text(),
        "stderr": stderr.text(),
        "truncated": truncated,
    });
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
        _ => Some(fence::around(
            project,
            scratch.path(),
            &scope.config()?.workspace,
            &scope.own_files(),
        )?),
    };
    let mut guard = Job::Shell { command, fence }.command(&scope.worker().program)?;
    guard.current_dir(project).env("TMPDIR", scratch.path()).spawn().map_err(|cause| {
        Error::other(format!(
            "cannot start the command in {}: {cause}. If it is very long, write it to a file and run that.",
            project.display()
        ))
    })
}

/// The exit code, or `None` if time ran out. Dropping this closes the guard's input too.
async fn end(guard: &mut Child, limit: Duration) -> Option<i32> {
    let lifeline = guard.stdin.take();
    if let Ok(status) = timeout(limit, guard.wait()).await {
        return Some(status.ok().and_then(|status| status.code()).unwrap_or(-1));
    }
    drop(lifeline);
    if timeout(GUARD_PATIENCE, guard.wait()).await.is_err() {
        let _ = guard.start_kill();
    }
    None
}

impl Output {
    async fn read(&mut self, pipe: Option<impl AsyncRead + Unpin>) {
        let Some(mut pipe) = pipe else { return };
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            let (head, tail) = buffer[..count].split_at(count.min(KEPT_BYTES - self.head.len()));
            self.head.extend(head);
            self.tail.extend(tail);
            let excess = self.tail.len().saturating_sub(KEPT_BYTES);
            self.tail.drain(..excess);
            self.dropped += excess;
            // A flood of output must not keep the worker from its mail.
            tokio::task::yield_now().await;
        }
    }

    fn text(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
