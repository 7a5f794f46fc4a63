//! Codex as an agent with no terminal of its own. A keeper runs this in the host's place: it prints
//! what Codex does, and takes the operator's prompts and approvals a line at a time.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use courier_core::agents::{Address, GREETING, KeeperRequest};
use courier_core::model::Verdict;
use courier_core::{Error, Harness, Result, SessionId, SessionKey, Setup};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::desk::{Questions, quote, say, typed_lines};
use super::thread::{Event, Thread, TurnEnd, TurnId};
use crate::platform::termination;
use crate::routes::app_server::{AppServer, Fault};
use crate::routes::codex_request::CodexRequest;

/// How long an interrupted turn may take to end.
pub(super) const WINDING_UP: Duration = Duration::from_secs(30);

pub struct Drive {
    pub setup: Setup,
    pub model: Option<String>,
    pub resume: Option<SessionId>,
    pub turn_timeout: Duration,
    pub keeper: Option<Address>,
}

enum TurnPhase {
    None,
    Running { id: TurnId, until: Instant },
    Interrupted { until: Instant },
}

struct Driver<'a> {
    thread: Thread<'a>,
    drive: &'a Drive,
    turn: TurnPhase,
    questions: Questions<CodexRequest>,
}

/// Returns when the input ends or a signal arrives, and Codex has closed the session.
pub fn drive(codex: Command, drive: &Drive) -> Result<()> {
    let waives_trust =
        |word: &OsStr| word.to_string_lossy().replace('_', "-").contains("bypass-hook-trust");
    let needs_trust = !codex.get_args().any(waives_trust);
    let driven = super::block_on(async {
        let mut server = AppServer::start(codex).await?;
        let outcome = match check_hooks(&mut server).await {
            Err(refusal) if needs_trust => Ok(Err(refusal)),
            _ => serve(&mut server, drive).await.map(Ok),
        };
        server.close().await;
        outcome
    });
    driven?.map_err(|fault| Error::other(format!("{fault}. Check that `codex` runs by itself.")))?
}

/// Without Courier's hook no session would register, so no turn is spent on finding that out. A Codex
/// that cannot list its hooks is given the benefit of the doubt.
async fn check_hooks(server: &mut AppServer) -> Result<()> {
    let listed = server.call("hooks/list", json!({"cwds": []})).await.unwrap_or_default();
    let Some(hooks) = listed["data"][0]["hooks"].as_array() else { return Ok(()) };
    let is_ours = |hook: &&Value| {
        hook["command"].as_str().is_some_and(|command| command.contains("--harness codex"))
    };
    let runs = |hook: &Value| {
        hook["enabled"] != false
            && (hook["trustStatus"] == "trusted" || hook["trustStatus"] == "managed")
    };
    let mut ours = hooks.iter().filter(is_ours).peekable();
    if ours.peek().is_none() {
        return Err(Error::refused(
            "Codex has none of Courier's hooks. The user can run `courier setup`, start `codex`, and accept them.",
        ));
    }
    if !ours.any(runs) {
        return Err(Error::refused(
            "Codex does not trust Courier's hooks. The user can start `codex`, and accept them at \"Hooks need review\".",
        ));
    }
    Ok(())
}

async fn serve(server: &mut AppServer, drive: &Drive) -> Result<(), Fault> {
    let ending = termination().map_err(|cause| Fault::Broken(cause.to_string()))?;
    let thread = Thread::open(server, drive.resume.as_ref(), json!({"model": drive.model})).await?;
    say(&format!("Codex session {}. A line that you type is a prompt.", thread.id));
    let questions =
        Questions::new("Codex", &drive.setup, SessionKey::new(Harness::Codex, thread.id.clone()));
    let mut driver = Driver { thread, drive, turn: TurnPhase::None, questions };
    driver.thread.prompt(GREETING).await?;
    let mut ending = std::pin::pin!(ending);
    let mut lines = typed_lines();
    loop {
        let deadline = match driver.turn {
            TurnPhase::None => None,
            TurnPhase::Running { until, .. } | TurnPhase::Interrupted { until } => Some(until),
        };
        tokio::select! {
            message = driver.thread.receive() => {
                if let Some(event) = driver.thread.interpret(&message?).await? {
                    driver.follow(event);
                }
            }
            line = lines.recv() => match line {
                Some(line) => driver.obey(line.trim()).await?,
                None => return Ok(()),
            },
            Some(verdict) = driver.questions.verdict() => driver.settle(verdict).await?,
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => driver.time_out().await?,
            () = &mut ending => return Ok(()),
        }
    }
}

impl Driver<'_> {
    fn follow(&mut self, event: Event) {
        match event {
            Event::TurnBegan(id) => {
                self.turn =
                    TurnPhase::Running { id, until: Instant::now() + self.drive.turn_timeout }
            }
            Event::TurnEnded(end) => {
                self.turn = TurnPhase::None;
                self.questions.take_all();
                match end {
                    TurnEnd::Completed => say("The turn is complete."),
                    TurnEnd::Interrupted => say("The turn was interrupted."),
                    TurnEnd::Failed(cause) => say(&format!("The turn failed: {cause}")),
                }
            }
            Event::Step(step) => quote(&step),
            Event::Tokens(total) => {
                let _ = self
                    .drive
                    .keeper
                    .as_ref()
                    .map(|it| it.ask::<()>(KeeperRequest::Tokens { total }));
            }
            Event::Asked(question) => self.questions.add(question.asks.clone(), question),
        }
    }

    async fn settle(&mut self, verdict: Verdict) -> Result<(), Fault> {
        let Some(question) = self.questions.take_first() else { return Ok(()) };
        self.thread.answer(&question, verdict).await
    }

    async fn obey(&mut self, line: &str) -> Result<(), Fault> {
        match (line.parse::<Verdict>().ok(), self.questions.is_empty()) {
            (Some(_), true) => say("Nothing awaits approval."),
            (None, true) if line.is_empty() => {}
            (None, true) => match self.thread.prompt(line).await {
                Err(refusal @ Fault::Error(_)) => {
                    say(&format!("The prompt was refused: {refusal}."))
                }
                sent => sent?,
            },
            (None, false) => self.questions.show(),
            (Some(verdict), false) => self.settle(verdict).await?,
        }
        Ok(())
    }

    /// The interrupt also withdraws any open question, which so is never granted.
    async fn time_out(&mut self) -> Result<(), Fault> {
        let winding_up = TurnPhase::Interrupted { until: Instant::now() + WINDING_UP };
        let TurnPhase::Running { id, .. } = std::mem::replace(&mut self.turn, winding_up) else {
            return Err(Fault::Broken("a turn went on after it was interrupted".into()));
        };
        say(&format!("The turn has run for {:?}, which is its limit.", self.drive.turn_timeout));
        self.questions.take_all();
        match tokio::time::timeout(WINDING_UP, self.thread.interrupt(&id)).await {
            Ok(Err(broken @ Fault::Broken(_))) => Err(broken),
            // The turn may have ended by itself just now.
            _ => Ok(()),
        }
    }
}
