//! Calls the person: runs `[notify] command` with the items that are new on the list of what needs them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use courier_core::command::clean_command;
use courier_core::config::Notify;
use courier_core::mailbox::Mark;
use courier_core::model::Item;
use courier_core::{Result, Stopwatch, Timestamp, frame, limits, platform, poll, text};
use tracing::{error, warn};

use crate::ops::approve;
use crate::runtime::{Worker, blocking};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// A person who is at the terminal deals with an item in this time, and is not called.
const GRACE: Duration = Duration::from_secs(3);
/// How long an item waits for the rest of its burst.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const TIME_LIMIT: Duration = Duration::from_secs(30);
const MOST_ITEMS: usize = 1_000;
/// Marks the processes that the command starts, so that they end with it at the time limit.
const MARK_VARIABLE: &str = "COURIER_NOTIFYING";

/// How long each item that has not been announced has been on the list, by its fingerprint.
type Waiting = HashMap<String, Stopwatch>;

pub async fn run(worker: &Arc<Worker>) {
    let mut waiting = Waiting::new();
    loop {
        let commits = worker.changes.commits_other_than(None).await;
        match step(worker, &mut waiting).await {
            Ok(()) if waiting.is_empty() => {
                worker.changes.commits_other_than(Some(commits)).await;
            }
            Ok(()) => {}
            Err(cause) => error!("{cause}"),
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

async fn step(worker: &Arc<Worker>, waiting: &mut Waiting) -> Result<()> {
    let settings = worker.settings.own().unwrap_or_default().notify.clone();
    let mut items = unannounced(worker, &settings)?;
    let age_of =
        |item: &Item| waiting.get(&item.fingerprint()).copied().unwrap_or_else(Stopwatch::start);
    *waiting = items.iter().map(|item| (item.fingerprint(), age_of(item))).collect();
    let ages = || waiting.values().map(Stopwatch::elapsed);
    if ages().min().is_none_or(|newest| newest < GRACE) && ages().all(|age| age < LONGEST_WAIT) {
        return Ok(());
    }
    items.retain(|item| waiting.get(&item.fingerprint()).is_some_and(|age| age.elapsed() >= GRACE));
    // One of the worker's busy tasks, so that a clean stop neither cuts the run short nor has it repeated.
    worker.busy.spawn(announce(worker.clone(), settings, items)).await.unwrap_or(Ok(()))
}

fn unannounced(worker: &Worker, settings: &Notify) -> Result<Vec<Item>> {
    if settings.command.is_empty() {
        return Ok(Vec::new());
    }
    let (list, announced) = worker
        .read(|view| Ok((view.attention(None, MOST_ITEMS)?, view.marked(Mark::Announced)?)))?;
    let is_wanted =
        |item: &Item| settings.kinds.as_ref().is_none_or(|kinds| kinds.contains(&item.kind));
    Ok(list
        .items
        .into_iter()
        .filter(|item| is_wanted(item) && !announced.contains(&item.fingerprint()))
        .collect())
}

/// The items are marked after the run, whatever came of it: a crash may call twice, and never not at all.
async fn announce(worker: Arc<Worker>, settings: Notify, mut items: Vec<Item>) -> Result<()> {
    let answerable = approve::answerable(&worker).await?;
    for item in items.iter_mut().filter(|item| answerable.contains_key(&item.id())) {
        item.command = Some(item.approve_command());
    }
    let fingerprints: Vec<_> = items.iter().map(Item::fingerprint).collect();
    let report = Notify::failure_file(&worker.paths);
    blocking(move || match call(&settings, &items, &report) {
        Ok(()) => drop(fs::remove_file(&report)),
        Err(cause) => {
            warn!("[notify] command failed: {cause}");
            let _ = fs::write(&report, format!("at {}, {cause}", Timestamp::now()));
        }
    })
    .await?;
    worker.write(move |tx| tx.mark_announced(&fingerprints)).await
}

/// Its input and its errors are files, so that a command which neglects either cannot hold up the worker.
fn call(settings: &Notify, items: &[Item], mark: &Path) -> io::Result<()> {
    let [program, arguments @ ..] = settings.command.as_slice() else { return Ok(()) };
    let (mut input, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    items.iter().try_for_each(|item| input.write_all(&frame::encode(item)?))?;
    input.rewind()?;
    let mut command = clean_command(program.as_ref());
    command
        .args(arguments)
        .envs(&settings.env)
        .env(MARK_VARIABLE, mark)
        .stdin(input)
        .stderr(errors.try_clone()?);
    let mut child = command
        .spawn()
        .map_err(|cause| io::Error::other(format!("{program} could not be started: {cause}")))?;
    let began = Stopwatch::start();
    let is_over = || {
        child.try_wait().transpose().map(Some).or((began.elapsed() >= TIME_LIMIT).then_some(None))
    };
    match poll::until(TIME_LIMIT, Duration::from_millis(50), is_over).flatten().transpose()? {
        Some(status) if status.success() => Ok(()),
        Some(status) => {
            Err(io::Error::other(format!("{program} ended with {status}. {}", start_of(errors)?)))
        }
        None => {
            platform::end_family(platform::process_of(child.id()).as_ref(), MARK_VARIABLE, mark);
            child.wait()?;
            Err(io::Error::other(format!("{program} was ended after {} s", TIME_LIMIT.as_secs())))
        }
    }
}

fn start_of(mut errors: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    errors.rewind()?;
    errors.take(limits::ERROR_CHARS as u64).read_to_end(&mut bytes)?;
    Ok(text::one_line(&String::from_utf8_lossy(&bytes)))
}
