//! Codex as an agent with no terminal of its own. A keeper runs this in the host's place: it prints
//! what Codex does, and takes the operator's prompts and approvals a line at a time.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::process::Command;
use std::time::Duration;

use courier_core::agents::{Address, GREETING, KeeperRequest};
use courier_core::client::{self, Client};
use courier_core::launch::Start;
use courier_core::model::Verdict;
use courier_core::protocol::{OpenDialog, Request};
use courier_core::{Error, Harness, Result, SessionId, SessionKey, Setup, text};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::thread::{Event, Thread, TurnEnd, TurnId};
use crate::platform::termination;
use crate::routes::app_server::{AppServer, Fault};
use crate::routes::codex_request::CodexRequest;

/// How long an interrupted turn may take to end.
const WINDING_UP: Duration = Duration::from_secs(30);
const WORKER_PATIENCE: Duration = Duration::from_secs(2);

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
    questions: VecDeque<CodexRequest>,
    /// Where the verdicts of `courier approve` come to, each with its request's id.
    verdicts: mpsc::UnboundedSender<(Value, Verdict)>,
}

/// Returns when the input ends or a signal arrives, and Codex has closed the session.
pub fn drive(codex: Command, drive: &Drive) -> Result<()> {
    let driven = super::block_on(async {
        let mut server = AppServer::start(codex).await?;
        let outcome = serve(&mut server, drive).await;
        server.close().await;
        outcome
    });
    driven?.map_err(|fault| Error::other(format!("{fault}. Check that `codex` runs by itself.")))
}

async fn serve(server: &mut AppServer, drive: &Drive) -> Result<(), Fault> {
    let ending = termination().map_err(|cause| Fault::Broken(cause.to_string()))?;
    let thread = Thread::open(server, drive.resume.as_ref(), json!({"model": drive.model})).await?;
    say(&format!("Codex session {}. A line that you type is a prompt.", thread.id));
    let (verdicts, mut from_outside) = mpsc::unbounded_channel();
    let mut driver =
        Driver { thread, drive, turn: TurnPhase::None, questions: VecDeque::new(), verdicts };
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
            Some((id, verdict)) = from_outside.recv() => {
                if driver.questions.front().is_some_and(|question| question.id == id) {
                    say(&format!("The operator has said `{verdict}`."));
                    driver.settle(verdict).await?;
                }
            }
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => driver.time_out().await?,
            () = &mut ending => return Ok(()),
        }
    }
}

/// What fits a screen.
const FURTHER_LINES: usize = 12;
const LINE_CHARS: usize = 700;

fn typed_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        io::stdin()
            .lines()
            .map_while(io::Result::ok)
            .try_for_each(|line| sender.blocking_send(line))
    });
    lines
}

fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{}", text::one_line(line));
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
                self.questions.clear();
                match end {
                    TurnEnd::Completed => say("The turn is complete."),
                    TurnEnd::Interrupted => say("The turn was interrupted."),
                    TurnEnd::Failed(cause) => say(&format!("The turn failed: {cause}")),
                }
            }
            // Set apart, so that the model cannot pose as a question of Courier's.
            Event::Step(step) => step.lines().for_each(|line| say(&format!("  | {line}"))),
            Event::Tokens(total) => {
                let _ = self
                    .drive
                    .keeper
                    .as_ref()
                    .map(|it| it.ask::<()>(KeeperRequest::Tokens { total }));
            }
            Event::Asked(question) => {
                self.questions.push_back(question);
                if self.questions.len() == 1 {
                    self.ask();
                    self.offer_to_operator();
                }
            }
        }
    }

    /// What is long is cut field by field, so that a long command cannot push what else is granted off the screen.
    fn ask(&self) {
        let Some(question) = self.questions.front() else { return };
        let mut lines = question.asks.lines();
        say(&format!("Codex needs approval: {}", lines.next().unwrap_or_default()));
        let (mut further_lines, mut hidden) = (0, 0);
        for line in lines {
            let is_further = line.starts_with(' ');
            further_lines += usize::from(is_further);
            let room = if is_further && further_lines > FURTHER_LINES { 0 } else { LINE_CHARS };
            let shown = text::cut(line, room);
            hidden += line[shown.len()..].chars().count();
            if room > 0 {
                say(&format!("  {} {shown}", if is_further { "| >" } else { "|" }));
            }
        }
        if hidden > 0 {
            say(&format!("{hidden} more characters are NOT shown. `courier attention` has all."));
        }
        say("Type `approve` or `deny`.");
    }

    /// Lets `courier approve` answer the first question too.
    fn offer_to_operator(&self) {
        let Some(CodexRequest { id, asks, .. }) = self.questions.front().cloned() else { return };
        let request =
            Request::AwaitVerdict(OpenDialog { session: self.session(), opened: None, asks });
        let (mut worker, verdicts) = (self.worker(), self.verdicts.clone());
        std::thread::spawn(move || {
            if let Ok(Some(verdict)) = worker.request(&request) {
                let _ = verdicts.send((id, verdict));
            }
        });
    }

    /// Answers the first question, and turns to the next.
    async fn settle(&mut self, verdict: Verdict) -> Result<(), Fault> {
        let Some(question) = self.questions.pop_front() else { return Ok(()) };
        // Before the answer, so that it cannot close the dialog that follows.
        let (mut worker, closed) =
            (self.worker(), Request::CloseDialog { session: self.session() });
        client::within(WORKER_PATIENCE, move || worker.request::<()>(&closed));
        self.thread.answer(&question, verdict).await?;
        self.ask();
        self.offer_to_operator();
        Ok(())
    }

    fn session(&self) -> SessionKey {
        SessionKey::new(Harness::Codex, self.thread.id.clone())
    }

    fn worker(&self) -> Client {
        Client::new(&self.drive.setup, Start::Unattended)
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
            (None, false) => self.ask(),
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
        self.questions.clear();
        match tokio::time::timeout(WINDING_UP, self.thread.interrupt(&id)).await {
            Ok(Err(broken @ Fault::Broken(_))) => Err(broken),
            // The turn may have ended by itself just now.
            _ => Ok(()),
        }
    }
}
