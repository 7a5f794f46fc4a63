//! The worker's end of the search model's process. That starts when a text needs reading, and ends after a rest.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use courier_core::command::clean_command;
use courier_core::protocol::Reply;
use courier_core::search_model::{Meaning, SearchModel};
use courier_core::{Error, MODEL_PROGRAM, Result, companion, frame, text};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::error;

use super::{Worker, block_on};

/// Entries to a commit.
const STEP: usize = 8;
/// The model reads less than this.
const MOST_CHARS: usize = 4_000;
/// This includes loading the model.
const PATIENCE: Duration = Duration::from_secs(120);
const REST: Duration = Duration::from_secs(300);
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
const AFTER_FAILURE: Duration = Duration::from_secs(60);

/// The lock is fair, so a search waits for one entry at most.
#[derive(Default)]
pub struct Embedder(Mutex<Option<(SearchModel, Process)>>);

struct Process {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    used_at: Instant,
    child: Child,
}

/// Has the model read each new entry of the index. Without a model it only looks for one after a commit.
pub async fn run(worker: &Worker) {
    let mut seen = None;
    loop {
        let resting_since =
            worker.embedder.0.lock().await.as_ref().map(|(_, process)| process.used_at);
        let rest_ends = resting_since.unwrap_or_else(Instant::now) + REST;
        tokio::select! {
            commits = worker.changes.commits_other_than(seen) => seen = Some(commits),
            () = sleep_until(rest_ends), if resting_since.is_some() => {}
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
        worker.embedder.0.lock().await.take_if(|(_, process)| process.used_at.elapsed() >= REST);
        if let Err(cause) = catch_up(worker).await {
            error!("the search model has failed: {cause}");
            tokio::time::sleep(AFTER_FAILURE).await;
        }
    }
}

/// What the model makes of a query, or `None` if the mailbox has no model. It first reads the newest entries.
pub async fn meaning_of(worker: &Worker, query: &str) -> Result<Option<Meaning>> {
    let Some(model) = adopted_model(worker).await? else { return Ok(None) };
    let unread = worker.read(|view| view.unread_entries(STEP + 1))?;
    // A longer backlog is left to the background, so that it delays no search.
    if unread.len() <= STEP {
        read_some(worker, &model).await?;
    }
    ask(worker, &model, query).await.map(Some)
}

async fn catch_up(worker: &Worker) -> Result<()> {
    while let Some(model) = adopted_model(worker).await?
        && read_some(worker, &model).await?
    {}
    Ok(())
}

async fn adopted_model(worker: &Worker) -> Result<Option<SearchModel>> {
    let model = SearchModel::of(&worker.paths);
    if !worker.read(|view| view.has_meanings_from(model.as_ref()))? {
        worker.embedder.0.lock().await.take();
        let model = model.clone();
        worker.write_unsynced(move |tx| tx.adopt_model(model.as_ref())).await?;
    }
    Ok(model)
}

/// Returns whether there was anything to read.
async fn read_some(worker: &Worker, model: &SearchModel) -> Result<bool> {
    let mut read = Vec::new();
    for entry in worker.read(|view| view.unread_entries(STEP))? {
        read.push((ask(worker, model, &entry.text).await?, entry));
    }
    if read.is_empty() {
        return Ok(false);
    }
    let model = model.clone();
    worker
        .write_unsynced(move |tx| {
            read.iter().try_for_each(|(meaning, entry)| tx.store_meaning(&model, entry, meaning))
        })
        .await?;
    Ok(true)
}

async fn ask(worker: &Worker, model: &SearchModel, text: &str) -> Result<Meaning> {
    let mut slot = worker.embedder.0.lock().await;
    // It is put back only after a whole answer, so a failure or a cancelled call ends it.
    let mut running = slot.take().filter(|(loaded, _)| loaded == model).map(|(_, process)| process);
    running.take_if(|process| !matches!(process.child.try_wait(), Ok(None)));
    let start =
        || Process::start(&program_beside(&worker.program)?, &SearchModel::folder(&worker.paths));
    let mut process = running.map_or_else(start, Ok)?;
    let meaning = process.ask(text).await?;
    *slot = Some((model.clone(), Process { used_at: Instant::now(), ..process }));
    Ok(meaning)
}

/// The program that runs a model.
pub fn program_beside(courier: &Path) -> Result<PathBuf> {
    companion(courier, MODEL_PROGRAM)
}

/// Has the model in `folder` read one text. It is for a command.
pub fn try_out(program: &Path, folder: &Path) -> Result<Meaning> {
    block_on(async { Process::start(program, folder)?.ask("a trial").await })
}

impl Process {
    fn start(program: &Path, folder: &Path) -> Result<Self> {
        let mut command = clean_command(program);
        command.arg(folder);
        // One thread leaves the other cores to the agents.
        command.env("RAYON_NUM_THREADS", "1").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = tokio::process::Command::from(command)
            .kill_on_drop(true)
            .spawn()
            .map_err(|cause| Error::file("start", program, cause))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(no_answer)?;
        Ok(Self { input, output: BufReader::new(output), used_at: Instant::now(), child })
    }

    async fn ask(&mut self, text: &str) -> Result<Meaning> {
        let question = frame::encode(&text::cut(text, MOST_CHARS))?;
        let mut answer = String::new();
        let exchange = async {
            self.input.write_all(&question).await?;
            self.output.read_line(&mut answer).await
        };
        let _ = timeout(PATIENCE, exchange).await;
        match serde_json::from_str(&answer).map_err(|_| no_answer())? {
            Reply::Ok(meaning) => Ok(meaning),
            Reply::Error(cause) => Err(cause),
        }
    }
}

fn no_answer() -> Error {
    Error::other(
        "the search model's process has ended or hangs. It may lack memory; `courier model remove` does without it.",
    )
}
