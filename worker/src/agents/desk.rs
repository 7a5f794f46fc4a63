//! What the operator sees of an agent with no terminal: lines in its keeper's terminal, and its requests for approval.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use courier_core::client::{self, Client};
use courier_core::launch::Start;
use courier_core::model::Verdict;
use courier_core::protocol::{OpenDialog, Request};
use courier_core::{SessionKey, Setup, text};
use tokio::sync::mpsc;

const WORKER_PATIENCE: Duration = Duration::from_secs(2);
/// What fits a screen.
const FURTHER_LINES: usize = 12;
const LINE_CHARS: usize = 700;

pub fn typed_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        io::stdin()
            .lines()
            .map_while(io::Result::ok)
            .try_for_each(|line| sender.blocking_send(line))
    });
    lines
}

pub fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{}", text::one_line(line));
}

/// Set apart, so that the model cannot pose as a question of Courier's.
pub fn quote(words: &str) {
    words.lines().for_each(|line| say(&format!("  | {line}")));
}

/// The agent's open requests for approval, the oldest first. `T` is what it takes to answer one.
pub struct Questions<T> {
    agent: String,
    setup: Setup,
    session: SessionKey,
    open: VecDeque<(String, T)>,
    /// Counts the questions that have been shown, so that a late verdict answers no later one.
    shown: u64,
    /// Lives while the first question is open. The thread that offers it to the worker holds it weakly.
    offer: Arc<()>,
    outside: mpsc::UnboundedSender<(u64, Verdict)>,
    verdicts: mpsc::UnboundedReceiver<(u64, Verdict)>,
}

impl<T> Questions<T> {
    pub fn new(agent: &str, setup: &Setup, session: SessionKey) -> Self {
        let (outside, verdicts) = mpsc::unbounded_channel();
        Self {
            agent: agent.into(),
            setup: setup.clone(),
            session,
            open: VecDeque::new(),
            shown: 0,
            offer: Arc::default(),
            outside,
            verdicts,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// `asks` is all that an approval would grant.
    pub fn add(&mut self, asks: String, request: T) {
        self.open.push_back((asks, request));
        if self.open.len() == 1 {
            self.present();
        }
    }

    /// The next verdict of `courier approve` on the first question. Loses nothing if it is cancelled.
    pub async fn verdict(&mut self) -> Option<Verdict> {
        loop {
            let (question, verdict) = self.verdicts.recv().await?;
            if question == self.shown && !self.is_empty() {
                say(&format!("The operator has said `{verdict}`."));
                return Some(verdict);
            }
        }
    }

    /// Takes the first question, for the caller to answer, and turns to the next.
    pub fn take_first(&mut self) -> Option<T> {
        let (_, request) = self.open.pop_front()?;
        self.offer = Arc::default();
        // Before the answer, so that it cannot close the dialog that follows.
        let (mut worker, closed) =
            (self.worker(), Request::CloseDialog { session: self.session.clone() });
        client::within(WORKER_PATIENCE, move || worker.request::<()>(&closed));
        self.present();
        Some(request)
    }

    pub fn take_all(&mut self) -> Vec<T> {
        self.offer = Arc::default();
        self.open.drain(..).map(|(_, request)| request).collect()
    }

    /// What is long is cut field by field, so that a long command cannot push what else is granted off the screen.
    pub fn show(&self) {
        let Some((asks, _)) = self.open.front() else { return };
        let mut lines = asks.lines();
        say(&format!("{} needs approval: {}", self.agent, lines.next().unwrap_or_default()));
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

    /// Shows the first question, and lets `courier approve` answer it too.
    fn present(&mut self) {
        let Some(asks) = self.open.front().map(|(asks, _)| asks.clone()) else { return };
        self.shown += 1;
        self.show();
        let request =
            Request::AwaitVerdict(OpenDialog { session: self.session.clone(), opened: None, asks });
        let (mut worker, question, outside) = (self.worker(), self.shown, self.outside.clone());
        let offer = Arc::downgrade(&self.offer);
        // The end of an earlier tool call can close the dialog on record, while the question stays open.
        std::thread::spawn(move || {
            while offer.strong_count() > 0 {
                match worker.request(&request) {
                    Ok(Some(verdict)) => {
                        let _ = outside.send((question, verdict));
                        return;
                    }
                    _ => std::thread::sleep(WORKER_PATIENCE),
                }
            }
        });
    }

    fn worker(&self) -> Client {
        Client::new(&self.setup, Start::Unattended)
    }
}
