//! Running a check, or `[checks] setup`, under a guard.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use courier_core::config::Config;
use courier_core::git::Checkout;
use courier_core::mailbox::{NewCheckRun, Staged};
use courier_core::model::{CheckOutcome, CheckRun};
use courier_core::{Error, Result, text};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::time::sleep;

use super::gate::Gate;
use crate::platform::{self, Fence};
use crate::programs::guard::Job;
use crate::programs::{OwnFiles, fence, output};

/// Of a log, so much is kept from the start and so much from the end.
const KEPT_BYTES: usize = 512 * 1024;
const TAIL_LINES: usize = 30;
const TAIL_CHARS: usize = 1_500;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Check,
    Setup,
}

/// `None` if it was called off.
pub async fn run(
    gate: &Gate,
    command: &str,
    folder: &Path,
    purpose: Purpose,
) -> Result<Option<NewCheckRun>> {
    let config = gate.config()?;
    let (line, place, settings) = (command.to_owned(), folder.to_owned(), config.clone());
    let (mut guard, temporary) =
        gate.off_thread(move |gate| prepare(gate, line, &place, &settings)).await?;
    let began = Instant::now();
    let guard = guard.spawn().map_err(|cause| Error::file("start the check in", folder, cause))?;
    let _running = guard.id().map(|pid| gate.worker.checks.enter(&pid));
    let mut is_called_off = false;
    let stop = async {
        is_called_off =
            gate.unless_called_off(sleep(config.checks.timeout_seconds.0)).await.is_none()
    };
    let ran = output::collect(guard, KEPT_BYTES, stop).await;
    let seconds = began.elapsed().as_secs_f64();
    gate.off_thread(move |gate| {
        drop(temporary);
        let log = ran.stdout.text() + &ran.stderr.text();
        (!is_called_off).then(|| record(gate, ran.code, seconds, &log, purpose)).transpose()
    })
    .await
}

/// The guard's command, and the folder that is its TMPDIR.
fn prepare(
    gate: &Gate,
    command: String,
    folder: &Path,
    config: &Config,
) -> Result<(Command, TempDir)> {
    let temporary = TempDir::with_prefix("courier-")
        .map_err(|cause| Error::file("write in", &std::env::temp_dir(), cause))?;
    let named = config
        .checks
        .env
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case("PATH"))
        .map(|(_, path)| path);
    let search_path = named
        .or(gate.gates.search_path.as_ref())
        .map_or_else(platform::standard_path, OsString::from);
    let fence = config
        .checks
        .confine
        .then(|| confine(gate, [folder, temporary.path()], &search_path, config))
        .transpose()?;
    let mut guard =
        Job::Shell { command, fence, is_one_stream: true }.command(&gate.worker.program)?;
    guard.current_dir(folder).env("PATH", search_path).env("TMPDIR", temporary.path());
    guard
        .env("COURIER_TASK", gate.record.task.id.as_str())
        .env("COURIER_WORK_FOLDER", gate.folder()?);
    guard.envs(&config.checks.env);
    Ok((guard, temporary))
}

/// The check may write in all of its checkout, and read that checkout's repository.
fn confine(
    gate: &Gate,
    [folder, temporary]: [&Path; 2],
    search_path: &OsString,
    config: &Config,
) -> Result<Fence> {
    crate::ops::gates::check_fence()?;
    let checkout = Checkout::find(&gate.git(), folder)?;
    let project: PathBuf = checkout.as_ref().map_or(folder, Checkout::root).to_owned();
    let own = OwnFiles::in_worker(&gate.worker, &gate.gates.config);
    let mut fence = fence::around([&project, temporary], search_path, &config.workspace, &own)?;
    let repository = checkout.map(|checkout| checkout.repository()).transpose()?;
    fence.readable.extend(repository.filter(|repository| own.secret_in(repository).is_none()));
    Ok(fence)
}

fn record(
    gate: &Gate,
    exit_code: Option<i32>,
    seconds: f64,
    log: &str,
    purpose: Purpose,
) -> Result<NewCheckRun> {
    let outcome = match exit_code {
        Some(0) => CheckOutcome::Passed,
        _ if purpose == Purpose::Setup => CheckOutcome::CouldNotRun,
        Some(code) if platform::NOT_RUN_CODES.contains(&code) => CheckOutcome::CouldNotRun,
        _ => CheckOutcome::Failed,
    };
    let (paths, is_setup) = (&gate.worker.paths, purpose == Purpose::Setup);
    let file =
        Staged::copy(paths, if is_setup { "setup.log" } else { "check.log" }, log.as_bytes())
            .map_err(|cause| Error::file("write to", &paths.attachments(), cause))?;
    let run = CheckRun {
        outcome,
        exit_code,
        seconds,
        tail: tail_of(log),
        log: file.attachment().clone(),
    };
    Ok(NewCheckRun { run, log: file, is_setup })
}

/// The last lines, with no control character left in them.
fn tail_of(log: &str) -> String {
    let log = log.trim_end();
    let by_lines = log.rmatch_indices('\n').nth(TAIL_LINES - 1).map_or(0, |(at, _)| at + 1);
    let by_chars = log.char_indices().nth_back(TAIL_CHARS - 1).map_or(0, |(at, _)| at);
    text::visible(&log[by_lines.max(by_chars)..])
}
