//! Codex as an agent with no terminal of its own. A keeper runs this in the host's place: it prints
//! what Codex does, and takes the operator's prompts and approvals a line at a time.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::process::Command;
use std::time::Duration;

use courier_core::agents::{Address, GREETING, KeeperRequest};
use courier_core::{Error, Result, SessionId, text};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::thread::{Event, Question, Thread, TurnEnd, TurnId, Verdict};
use crate::platform::termination;
use crate::routes::app_server::{AppServer, Fault};

/// How long an interrupted turn may take to end.
const WINDING_UP: Duration = Duration::from_secs(30);

pub struct Drive {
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
    questions: VecDeque<Question>,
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
    let mut driver = Driver { thread, drive, turn: TurnPhase::None, questions: VecDeque::new() };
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
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => driver.time_out().await?,
            () = &mut ending => return Ok(()),
        }
    }
}

/// What fits a screen.
const QUESTION_LINES: usize = 15;
const QUESTION_CHARS: usize = 1_500;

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
                }
            }
        }
    }

    fn ask(&self) {
        if let Some(question) = self.questions.front() {
            // The start is what stays on screen, and each line is a command of its own.
            let lines = question.text.lines().take(QUESTION_LINES).collect::<Vec<_>>().join("\n");
            let shown = text::cut(&lines, QUESTION_CHARS);
            say(&format!("Codex needs approval: {}", shown.lines().next().unwrap_or_default()));
            shown.lines().skip(1).for_each(|line| say(&format!("  | {line}")));
            if let hidden @ 1.. =
                question.text.trim_end().chars().count().saturating_sub(shown.chars().count())
            {
                say(&format!("{hidden} more characters are NOT shown."));
            }
            say("Type `approve` or `deny`.");
        }
    }

    async fn obey(&mut self, line: &str) -> Result<(), Fault> {
        let verdict = match line {
            "approve" => Some(Verdict::Approve),
            "deny" => Some(Verdict::Deny),
            _ => None,
        };
        match (verdict, self.questions.is_empty()) {
            (Some(_), true) => say("Nothing awaits approval."),
            (None, true) if line.is_empty() => {}
            (None, true) => match self.thread.prompt(line).await {
                Err(refusal @ Fault::Error(_)) => {
                    say(&format!("The prompt was refused: {refusal}."))
                }
                sent => sent?,
            },
            (None, false) => self.ask(),
            (Some(verdict), false) => {
                if let Some(question) = self.questions.pop_front() {
                    self.thread.answer(question, verdict).await?;
                }
                self.ask();
            }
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
