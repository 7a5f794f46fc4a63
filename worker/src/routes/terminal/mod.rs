//! Typing a wake into a host's terminal, for hosts that have no other way in. `screen_guard` decides from
//! the screen alone; this file takes the steps, on either `device`.

mod device;
pub mod foreground;
mod screen_guard;
pub mod tmux;

use std::path::Path;
use std::time::Duration;

use courier_core::Harness;
use courier_core::agents::GREETING;
use courier_core::config::Config;
use courier_core::hosts::Habit;
use courier_core::mailbox::WakeOutcome;
use courier_core::model::{Failure, HoldReason, Session, Signal, StateCause, TurnState};
use tokio::time::sleep;

use self::device::Device;
use self::screen_guard::{Layout, Sight, Topic};
use super::activity::{Observation, TerminalSight};
use super::{Native, Prepared, Ready, Target, held, interrupted, uncertain};

/// Hosts take an Enter that closely follows a paste for a part of it.
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
const LOOKS_FOR_ECHO: u32 = 25;
const LOOKS_AFTER_ENTER: u32 = 15;
/// An open completion list swallows the first.
const MOST_ENTERS: u32 = 2;

struct Terminal {
    layout: Layout,
    device: Device,
}

pub fn leads_to(session: &Session, config: &Config) -> bool {
    Terminal::of(session, config).is_some()
}

pub async fn prepare(target: &Target) -> Prepared {
    let Some(terminal) = Terminal::of(&target.session, &target.config) else { return Ok(None) };
    // Twice, because a host between two steps of a turn can look idle for a frame.
    terminal.check_free().await?;
    sleep(BETWEEN_LOOKS).await;
    terminal.check_free().await?;
    if !target.unsent.insisted && broke_off_its_turn(&target.session) {
        return Err(interrupted());
    }
    Ok(Some(Ready::new(terminal.device.route(), async move |wake| {
        if let Err(changed) = terminal.take_keyboard().await {
            return changed;
        }
        match terminal.enter(&wake.one_line()).await {
            Ok(()) => WakeOutcome::Submitted { priority_action: None },
            Err(cause) => uncertain(cause),
        }
    })))
}

/// Gives a host that has no session yet its first prompt. `false` if nothing was typed.
pub async fn greet(harness: Harness, keeper: &Path) -> bool {
    let Some((layout, device)) = Layout::of(harness).zip(Device::kept(keeper, None)) else {
        return false;
    };
    let terminal = Terminal { layout, device };
    if terminal.check_free().await.is_err() || terminal.take_keyboard().await.is_err() {
        return false;
    }
    // The keeper sees whether a session comes of it.
    let _ = terminal.enter(GREETING).await;
    true
}

pub async fn observe(session: &Session, config: &Config) -> Result<Observation, &'static str> {
    let terminal = Terminal::of(session, config).ok_or("activity_adapter_unavailable")?;
    let (turn, failure) = match terminal.look().await {
        Ok(Sight::Empty | Sight::Text(_)) => (TurnState::Idle, None),
        Ok(Sight::Busy) => (TurnState::Running, None),
        Ok(Sight::Dialog(Topic::Other)) => (TurnState::ApprovalRequested, None),
        Ok(Sight::Dialog(Topic::Question)) => (TurnState::WaitingForInput, None),
        Ok(Sight::Dialog(Topic::Failure(name))) => {
            (TurnState::WaitingForInput, Some(Failure::named(name)))
        }
        Ok(Sight::Unknown(_)) | Err(_) => return Err("unknown_screen"),
    };
    Ok(Observation { terminal: Some(TerminalSight { failure }), ..Native::Turn(turn).try_into()? })
}

/// For a session that looks idle. Esc fires no hook in Gemini CLI or Copilot CLI, and does not always
/// leave a word on the screen, but every turn that runs to its end fires one, unless it has failed.
fn broke_off_its_turn(session: &Session) -> bool {
    session.facts().has(Habit::StopsSilentlyAtEsc)
        && !matches!(
            session.state.cause,
            StateCause::ApiError | StateCause::UsageLimit | StateCause::AtRest
        )
        && matches!(
            session.last_signal(),
            Some(Signal::Prompted | Signal::Progressed | Signal::ApprovalRequested)
        )
}

impl Terminal {
    fn of(session: &Session, config: &Config) -> Option<Self> {
        Some(Self { layout: Layout::of(session.harness)?, device: Device::of(session, config)? })
    }

    /// The error says why the screen is not the host's to read.
    async fn look(&self) -> Result<Sight, String> {
        self.device.look().await.map(|shown| self.layout.read(&shown.screen, &shown.title))
    }

    async fn take_keyboard(&self) -> Result<(), WakeOutcome> {
        if self.device.hold_keys().await.map_err(|why| held(HoldReason::UnknownScreen, why))? {
            // A key from just before the hold has yet to be drawn.
            sleep(BETWEEN_LOOKS).await;
        }
        self.check_free().await
    }

    async fn check_free(&self) -> Result<(), WakeOutcome> {
        Err(match self.look().await {
            Ok(Sight::Empty) => return Ok(()),
            Ok(Sight::Text(_)) => {
                held(HoldReason::Draft, "the user has an unsent draft in the composer")
            }
            Ok(Sight::Busy) => held(HoldReason::Busy, "the session is in the middle of a turn"),
            Ok(Sight::Dialog(_)) => held(HoldReason::Dialog, "the terminal shows a dialog"),
            Ok(Sight::Unknown(why)) => held(HoldReason::UnknownScreen, why),
            Err(why) => held(HoldReason::UnknownScreen, why),
        })
    }

    /// Types the text once, and presses Enter only while the composer holds exactly that.
    async fn enter(&self, text: &str) -> Result<(), String> {
        self.device.paste(text).await?;
        for _ in 0..MOST_ENTERS {
            self.press_enter_over(text).await?;
            if self.await_departure(text).await? {
                return Ok(());
            }
        }
        Err("it is in the composer, and Enter did not send it".into())
    }

    async fn press_enter_over(&self, text: &str) -> Result<(), String> {
        for _ in 0..LOOKS_FOR_ECHO {
            sleep(BETWEEN_LOOKS).await;
            let shown = self.device.look().await?;
            let sight = self.layout.read(&shown.screen, &shown.title);
            if sight.shows(text) && self.device.press_enter(shown.text).await? {
                return Ok(());
            }
            if matches!(sight, Sight::Dialog(_) | Sight::Busy) {
                break;
            }
        }
        Err("it was typed, but the screen did not then show it alone in an idle composer, so Enter was not pressed".into())
    }

    /// `false` if the composer still holds exactly the text. A look can catch a screen half drawn,
    /// so the text is gone only when two known screens in a row lack it.
    async fn await_departure(&self, text: &str) -> Result<bool, String> {
        let mut was_gone = false;
        let mut is_shown = false;
        for _ in 0..LOOKS_AFTER_ENTER {
            sleep(BETWEEN_LOOKS).await;
            let sight = self.look().await?;
            is_shown = sight.shows(text);
            if !is_shown && sight.includes(text) {
                return Err("it is in the composer, mixed with other text".into());
            }
            let is_gone = !is_shown && !matches!(sight, Sight::Unknown(_));
            if is_gone && was_gone {
                return Ok(true);
            }
            was_gone = is_gone;
        }
        if is_shown {
            return Ok(false);
        }
        Err("Enter was pressed, and the screen did not show what became of it".into())
    }
}
