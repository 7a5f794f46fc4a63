//! Waiting until an agent that was started can take mail.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use courier_core::agents::{KeeperRequest, Picture, Record, Roster, State};
use courier_core::{Error, ErrorCode, Result, Setup, platform, text};

use super::pane::Multiplexer;
use super::start::is_visible;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// What the hosts' first-run dialogs say, in lower case.
const QUESTIONS: &[&str] =
    &["trust this folder", "do you trust", "hooks need review", "enter to confirm"];
/// A resumed conversation may scroll such words past.
const QUESTION_STANDS: Duration = Duration::from_secs(3);

/// What a shell reports of a command that Ctrl+C has ended.
const INTERRUPTED: u8 = 130;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// For a typed command: Ctrl+C, or another signal to end, ends the agent that is starting, and then the command.
/// A second signal ends the command at once.
pub fn give_up_at_a_signal() {
    let handler = || {
        if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED.into());
        }
    };
    // Without a handler, the signal ends the command as it would have.
    platform::keep_signals_ignored(|| drop(ctrlc::set_handler(handler)));
}

/// The exit code of a command that has had such a signal.
pub fn interruption() -> Option<u8> {
    IS_INTERRUPTED.load(Ordering::Relaxed).then_some(INTERRUPTED)
}

/// Fails once such a signal has come.
pub(super) fn check_interrupt() -> Result<()> {
    if IS_INTERRUPTED.load(Ordering::Relaxed) {
        Err(Error::refused("it was interrupted."))
    } else {
        Ok(())
    }
}

/// Opens the agent's pane, if it has one. An agent that does not get ready is ended. The error is
/// `NotFound` if someone else has stopped or replaced it meanwhile.
pub fn await_ready(
    setup: &Setup,
    record: &Record,
    patience: Duration,
    note: impl Fn(&str),
) -> Result<Record> {
    let roster = Roster::of(&setup.mailbox);
    let mut watch = Watch { setup, roster: &roster, screen: None, changed_at: Instant::now() };
    watch.until_ready(record, patience, note).or_else(|error| {
        roster.get(&record.id)?.map_or(Ok(()), |record| roster.stop(&record))?;
        let screen = watch.screen.unwrap_or_default();
        let label =
            record.recipe.alias.as_ref().map_or(record.recipe.harness.as_str(), |it| it.as_str());
        let message = format!("{label} did not start: {error}{}", last_screen(&screen));
        Err(Error::new(error.code, message))
    })
}

/// Set apart, so that it cannot pose as Courier's own words.
pub fn last_screen(screen: &str) -> String {
    let rows = screen.lines().filter(|row| !row.trim().is_empty());
    let rows: String = rows.map(|row| format!("\n  | {}", text::visible(row))).collect();
    if rows.is_empty() { rows } else { format!("\nIts last screen:{rows}") }
}

struct Watch<'a> {
    setup: &'a Setup,
    roster: &'a Roster,
    /// `None` until the keeper has answered.
    screen: Option<String>,
    changed_at: Instant,
}

impl Watch<'_> {
    fn until_ready(
        &mut self,
        started: &Record,
        patience: Duration,
        note: impl Fn(&str),
    ) -> Result<Record> {
        let (began, harness, mut has_asked) = (Instant::now(), started.recipe.harness, false);
        while began.elapsed() < patience {
            let record = self.roster.get(&started.id)?;
            let record = record.ok_or_else(|| Error::not_found("it was stopped."))?;
            // It has died between two looks. Its keeper sees to that, and nobody must start it a second time.
            if record.was_ready {
                return Ok(record);
            }
            if let State::Failed { cause, screen } = record.state {
                self.screen = Some(screen);
                return Err(Error::other(format!("{}.", cause.trim_end_matches('.'))));
            }
            self.look(&record)?;
            // Until its keeper answers, a stop could pass it by.
            self.screen.iter().try_for_each(|_| check_interrupt())?;
            if record.state == State::Ready {
                record.warning().iter().for_each(|warning| note(&format!("warning: {warning}")));
                return Ok(record);
            }
            if record.host.is_none() && self.shows_question() && !has_asked {
                if !is_visible(record.placement) {
                    return Err(Error::refused(format!(
                        "it asks a question, which Courier leaves to you. Run `{harness}` once in {}, and answer it.",
                        record.recipe.cwd.display()
                    )));
                }
                note(&format!(
                    "{harness} asks a question in its {}. Answer it there.",
                    record.placement
                ));
                has_asked = true;
            }
            thread::sleep(POLL_INTERVAL);
        }
        let message = format!(
            "it opened no session within {patience:?}. Check its hooks with `courier doctor`, or give it more time."
        );
        Err(Error::new(ErrorCode::TimedOut, message))
    }

    fn look(&mut self, record: &Record) -> Result<()> {
        let Ok(Picture { text, .. }) = self.roster.address(&record.id)?.ask(KeeperRequest::Look)
        else {
            return Ok(());
        };
        if self.screen.is_none() && is_visible(record.placement) {
            Multiplexer::find()?.open(self.setup, record)?;
        }
        if self.screen.as_ref() != Some(&text) {
            (self.screen, self.changed_at) = (Some(text), Instant::now());
        }
        Ok(())
    }

    fn shows_question(&self) -> bool {
        let screen = self.screen.as_deref().unwrap_or_default().to_lowercase();
        self.changed_at.elapsed() > QUESTION_STANDS
            && QUESTIONS.iter().any(|words| screen.contains(words))
    }
}
