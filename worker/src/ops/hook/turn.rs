//! Follows who began each turn, and at its end takes the closing line with which a model finishes its task.

use std::time::Duration;

use courier_core::closing_line::{ClosingLine, LineFault};
use courier_core::hosts::Habit;
use courier_core::mailbox::{Closing, Outcome, Staged, Tx};
use courier_core::memory::Seat;
use courier_core::model::{Party, Remark, Session, Signal, StateCause, StateName};
use courier_core::protocol::HookReport;
use courier_core::{MailboxPaths, Result, limits, text};
use tokio::time::{Instant, sleep};

use crate::memory;
use crate::ops::{Call, finish};
use crate::routes::transcript::{self, SilentPrompt};
use crate::runtime::blocking;

/// How long a host may take to write the end of a turn to its transcript. A hook has 2 s in all.
const TRANSCRIPT_PATIENCE: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(25);
/// The file that a long result becomes, and how much of it stays as the result's text.
const LONG_RESULT_FILE: &str = "result.md";
const LONG_RESULT_START_CHARS: usize = 2_000;

/// What a hook event means for its session's turn.
#[derive(Default)]
pub struct TurnNews {
    /// Whether Courier will get to read the last message of the turn that begins or goes on here.
    is_readable: bool,
    /// Whether a turn was already running.
    was_running: bool,
    /// A person has spoken in the turn, and no hook said so.
    was_steered: bool,
    closing: Option<(Closing, Option<Seat>)>,
}

impl TurnNews {
    /// `known` is the session as it was before the event.
    pub async fn gather(
        call: &Call,
        report: &mut HookReport,
        known: Option<&Session>,
    ) -> Result<Self> {
        let mut news = Self {
            is_readable: report.sees_last_message,
            was_running: known.is_some_and(is_in_turn),
            ..Self::default()
        };
        if let Some(session) =
            known.filter(|session| session.facts().has(Habit::TakesPromptsSilently))
        {
            news.catch_up(report, session).await?;
        }
        let has_answered =
            report.signal == Signal::Stopped && !matches!(report.remark, Some(Remark::Failed(_)));
        let Some(session) = known.filter(|_| has_answered || report.wake.is_some()) else {
            return Ok(news);
        };
        if !call.worker().read(|view| view.heeds_closing_line(&session.party()))? {
            return Ok(news);
        }
        let mut line = report.closing_line.take();
        if !report.sees_last_message && has_readable_transcript(session).await? {
            news.is_readable =
                !has_answered || !session.facts().has(Habit::EndsContinuedTurnSilently);
            if has_answered
                && let Some(turn) =
                    await_in_transcript(session, transcript::last_turn, TRANSCRIPT_PATIENCE).await?
            {
                news.was_steered = turn.was_steered;
                line = ClosingLine::in_message(&turn.message);
            }
        }
        if let Some(line) = line.filter(|_| has_answered) {
            let (paths, session) = (call.worker().paths.clone(), session.clone());
            let closing = blocking(move || prepare(narrowed(line, &session), &paths)).await?;
            news.closing = Some((closing, finish::capturing_seat(call)));
        }
        Ok(news)
    }

    /// A woken model must fetch its mail, so the hook before that call can stand for the prompt's.
    async fn catch_up(&mut self, report: &mut HookReport, session: &Session) -> Result<()> {
        let is_call = report.call.is_some();
        if !is_call && report.signal != Signal::Stopped {
            return Ok(());
        }
        // A call outside any turn that a hook has begun has such a prompt, even if that is not yet written.
        let patience =
            if is_call && !self.was_running { TRANSCRIPT_PATIENCE } else { Duration::ZERO };
        match await_in_transcript(session, transcript::silent_prompt, patience).await? {
            Some(SilentPrompt::Wake(message)) if is_call => {
                (report.signal, report.wake) = (Signal::Prompted, Some(message))
            }
            Some(SilentPrompt::Steer) => self.was_steered = true,
            _ => {}
        }
        Ok(())
    }

    pub fn has_closing_line(&self) -> bool {
        self.closing.is_some()
    }

    /// It comes before the event itself is recorded, so that a task which it finishes brings no reminder.
    pub fn record(&mut self, tx: &Tx, report: &HookReport) -> Result<()> {
        let (key, party) = (&report.session, &Party::from(&report.session));
        match report.signal {
            Signal::Prompted => {
                let wake = report.wake.as_ref().map(|id| tx.find_status(id)).transpose()?.flatten();
                let is_wake = wake.is_some_and(|wake| wake.message.recipient() == *party);
                let joins_a_persons_turn = self.was_running && !tx.is_in_woken_turn(party)?;
                tx.set_woken_turn(key, self.is_readable && is_wake && !joins_a_persons_turn)?;
            }
            Signal::Started | Signal::Interrupted | Signal::Ended => {
                tx.set_woken_turn(key, false)?
            }
            _ if self.was_steered => tx.set_woken_turn(key, false)?,
            _ => {}
        }
        if let Some((closing, seat)) = self.closing.take()
            && let Some((status, seat)) = tx.close_by_line(party, closing)?.zip(seat)
        {
            memory::capture_task(tx, &seat, &status.message);
        }
        Ok(())
    }

    /// For a Stop. A reminder makes the rest of the turn a woken one, and other mail leaves it as it was.
    pub fn record_stop(
        &self,
        tx: &Tx,
        report: &HookReport,
        goes_on: bool,
        reminds: bool,
    ) -> Result<()> {
        let key = &report.session;
        if goes_on {
            tx.record_turn_continued(key)?;
        }
        let is_woken =
            goes_on && self.is_readable && (reminds || tx.is_in_woken_turn(&key.into())?);
        tx.set_woken_turn(key, is_woken)
    }
}

/// Hooks and state must agree: Esc may fire no hook, and the patrol may see a turn before its prompt's hook comes.
fn is_in_turn(session: &Session) -> bool {
    let has_ended = matches!(
        session.last_signal(),
        None | Some(Signal::Started | Signal::Stopped | Signal::Interrupted | Signal::Ended)
    );
    let is_busy = matches!(session.state.name(), StateName::Working | StateName::Blocked);
    !has_ended && is_busy && session.state.cause != StateCause::BackgroundJob
}

async fn has_readable_transcript(session: &Session) -> Result<bool> {
    let session = session.clone();
    blocking(move || transcript::shows_last_turn(&session)).await
}

async fn await_in_transcript<T: Send + 'static>(
    session: &Session,
    find: fn(&Session) -> Option<T>,
    patience: Duration,
) -> Result<Option<T>> {
    let deadline = Instant::now() + patience;
    loop {
        let session = session.clone();
        let found = blocking(move || find(&session)).await?;
        if found.is_some() || Instant::now() >= deadline {
            return Ok(found);
        }
        sleep(BETWEEN_LOOKS).await;
    }
}

/// Leaves out what Gemini CLI's model said earlier in the turn, which may have been for its user.
fn narrowed(line: ClosingLine, session: &Session) -> ClosingLine {
    let last = session
        .facts()
        .has(Habit::ReportsWholeTurn)
        .then(|| transcript::last_message_of_gemini(session));
    let own = last.flatten().and_then(|message| ClosingLine::in_message(&message));
    own.filter(|own| (&own.task, own.kind) == (&line.task, line.kind)).unwrap_or(line)
}

/// A result that is over the limit becomes an attachment, and its start stays as the text.
fn prepare(ClosingLine { task, kind, result }: ClosingLine, paths: &MailboxPaths) -> Closing {
    let outcome = result.and_then(|text| {
        if limits::check_result(&text).is_ok() {
            return Ok(Outcome { kind, text, attachments: Vec::new() });
        }
        let file = Staged::copy(paths, LONG_RESULT_FILE, text.as_bytes()).map_err(|_| LineFault::NotStored)?;
        let start = text::cut(&text, LONG_RESULT_START_CHARS);
        let text = format!("{start}\n\n[This is only the start. The whole result is attached as {LONG_RESULT_FILE}.]");
        Ok(Outcome { kind, text, attachments: vec![file] })
    });
    Closing { task, outcome }
}
