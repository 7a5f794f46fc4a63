//! A held wake in the operator's words.

use courier_core::Timestamp;
use courier_core::model::{HoldReason, Release};
use courier_core::wire::{JobState, Status};
use ratatui::text::Span;

use crate::theme;
use crate::words::{sentence, spaced};

/// What keeps a wake from doing its work.
pub struct Hold {
    pub name: String,
    pub cause: String,
    pub since: Timestamp,
    pub needs_operator: bool,
    /// What releases it, in a few words.
    pub release: &'static str,
    /// What to do from the console, where that differs from the command line's advice.
    keys: Option<&'static str>,
    advice: String,
}

impl Hold {
    pub fn of(status: &Status) -> Option<Self> {
        if let Some(cause) = &status.message.gating.gate_error {
            return Some(Self {
                name: "gate blocked".into(),
                cause: sentence(cause),
                since: status.message.gating.rounds.last()?.reported_at,
                needs_operator: true,
                release: "you: mend, then retry",
                keys: Some("Mend the cause, then press r to retry."),
                advice: "Mend the cause, then run `courier retry`.".into(),
            });
        }
        let job = status.job.as_ref().filter(|_| status.obstacle().is_some())?;
        let (name, release, keys) = match job.reason {
            _ if job.stall().is_some() => (
                "stalled".into(),
                "you: wake, or move",
                Some("Press r to wake the session, m to move the task, or c to cancel it."),
            ),
            Some(reason) if job.state == JobState::Held => wording(reason),
            _ if job.unfetched => (
                "never fetched".into(),
                "you: look, then retry",
                Some("Look at the session. If it is idle, press r to wake it again."),
            ),
            _ => (
                "out of retries".into(),
                "you: mend, then retry",
                Some("Mend the cause, then press r to retry."),
            ),
        };
        let cause = match (job.stall(), &job.last_error) {
            (Some(stall), _) => stall,
            (_, Some(error)) if !job.unfetched => error,
            _ => "the host took the wake, but the session has not fetched its mail",
        };
        Some(Self {
            name,
            cause: sentence(cause),
            since: job.updated_at,
            needs_operator: status.needs_attention(),
            release,
            keys,
            advice: job.next_action.clone(),
        })
    }

    pub fn badge(&self) -> Span<'static> {
        let (mark, style) =
            if self.needs_operator { ('!', theme::ALERT) } else { ('~', theme::WAITING) };
        Span::styled(format!("{mark} {}", self.name), style)
    }

    pub fn advice(&self, can_act: bool) -> &str {
        self.keys.filter(|_| can_act).unwrap_or(&self.advice)
    }
}

fn wording(reason: HoldReason) -> (String, &'static str, Option<&'static str>) {
    let (release, keys) = match reason {
        HoldReason::Draft => ("draft sent or cleared", None),
        HoldReason::Dialog => ("dialog answered", None),
        HoldReason::SessionOffline => ("session reopened", None),
        HoldReason::NoRoute => ("its next prompt", None),
        HoldReason::NoListener => ("its next inbox call", None),
        HoldReason::InvalidConfig => ("a valid config file", None),
        HoldReason::AppUnavailable => ("courier launch", None),
        HoldReason::ForeignPort => ("app owning its port", None),
        HoldReason::UnknownPage => ("session opened in app", None),
        HoldReason::Busy => ("end of the busy turn", None),
        HoldReason::QueuePaused => ("queue resumed", None),
        HoldReason::ForOperator => ("you: answer it", None),
        HoldReason::Limited => {
            ("the limit's reset", Some("It goes out at the reset. Press r to send it now."))
        }
        HoldReason::InTurn => ("end of its turn", None),
        HoldReason::Dependency => ("the tasks before it", None),
        HoldReason::HostSetting => ("the host's setting", None),
        HoldReason::UnknownScreen => ("an empty composer", None),
        HoldReason::HopLimit | HoldReason::WakeLimit => {
            ("you: retry, or cancel", Some("Press r to let it through, or c to cancel it."))
        }
        HoldReason::Interrupted => (
            "its next prompt",
            Some("The session gets its mail at the user's next prompt. Press r to wake it now."),
        ),
        HoldReason::Uncertain => (
            "you: look, then retry",
            Some("Look at the session. If the wake is not there, press r to retry."),
        ),
        HoldReason::SessionMissing => (
            "you: rebind and resend",
            Some("Press b to move the alias to a live session, then m to resend the task."),
        ),
        HoldReason::BindingChanged => (
            "you: resend, or retry",
            Some("Press m to resend the task, or r to wake the old session."),
        ),
        HoldReason::SessionArchived => {
            ("you: restore and retry", Some("Restore the session, then press r to retry."))
        }
        HoldReason::HostRefused => {
            ("you: mend, then retry", Some("Mend the cause in the host, then press r to retry."))
        }
        // The detail pane gives the reason's own remedy.
        _ if reason.release() == Release::Operator => ("you: see the detail", None),
        _ => ("clears by itself", None),
    };
    let name = match reason {
        HoldReason::Uncertain => "uncertain wake".into(),
        HoldReason::Draft => "draft hold".into(),
        _ => spaced(reason.as_str()),
    };
    (name, release, keys)
}
