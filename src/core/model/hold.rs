//! Why a wake is held, and what releases it.

text_enum! {
    Release { Automatic, Operator }
}

text_enum! {
    HoldReason {
        Draft, Dialog, Interrupted, SessionOffline, NoRoute, NoListener, InvalidConfig,
        AppUnavailable, ForeignPort, UnknownPage, Busy, QueuePaused, HostSetting, UnknownScreen,
        SessionMissing, SessionArchived, HostRefused, BindingChanged, Uncertain, Inherited, Blocked,
        InTurn, Dependency, HopLimit, WakeLimit, ForOperator, Limited,
        Unassigned, Preparing, Paused, Outlived, Unprepared,
    }
}

impl HoldReason {
    pub fn release(self) -> Release {
        match self {
            Self::SessionMissing
            | Self::SessionArchived
            | Self::HostRefused
            | Self::BindingChanged
            | Self::Uncertain
            | Self::Inherited
            | Self::Blocked
            | Self::HopLimit
            | Self::WakeLimit
            | Self::Outlived
            | Self::Unprepared
            | Self::ForOperator => Release::Operator,
            _ => Release::Automatic,
        }
    }

    /// Whether its task is not yet due, so that the dispatcher has nothing to do for it.
    pub fn defers(self) -> bool {
        matches!(self, Self::Dependency | Self::Unassigned | Self::Preparing | Self::Paused)
    }

    /// Whether the cause can pass with no hook to announce it, so that only looking again tells.
    pub fn passes_silently(self) -> bool {
        matches!(
            self,
            Self::Draft
                | Self::Dialog
                | Self::InTurn
                | Self::InvalidConfig
                | Self::AppUnavailable
                | Self::ForeignPort
                | Self::UnknownPage
                | Self::Busy
                | Self::QueuePaused
                | Self::HostSetting
                | Self::UnknownScreen
        )
    }

    /// Whether it ends by itself only once a person has done something, who must be told if it lasts.
    pub fn awaits_a_person(self) -> bool {
        matches!(
            self,
            Self::Draft
                | Self::Interrupted
                | Self::NoRoute
                | Self::InvalidConfig
                | Self::AppUnavailable
                | Self::ForeignPort
                | Self::UnknownPage
                | Self::QueuePaused
                | Self::HostSetting
                | Self::UnknownScreen
        )
    }

    /// Whether the hold stops agents from talking in circles, so that no agent may lift it.
    pub(crate) fn is_a_limit(self) -> bool {
        matches!(self, Self::HopLimit | Self::WakeLimit)
    }

    /// Whether the hold stalls its task, which tells the sender. A limit does not: waking the sender
    /// would carry on the very circle that the limit has stopped.
    pub(crate) fn stalls_task(self) -> bool {
        let is_stuck = self.release() == Release::Operator && self != Self::ForOperator;
        matches!(self, Self::SessionOffline | Self::Limited) || (is_stuck && !self.is_a_limit())
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::ForOperator => {
                "`courier attention` shows it; then `courier answer ID TEXT`, or `courier dismiss ID` for a note."
            }
            Self::Limited => {
                "The wake goes out when the limit resets; `courier retry` sends it now."
            }
            Self::Unassigned => "It goes to the first member that is free.",
            Self::Preparing => "It goes out once the member's folder is ready.",
            Self::Paused => "It goes on after `courier plan resume`.",
            Self::Outlived => {
                "See whether the task itself ends them. `courier retry` gives it to its pool again."
            }
            Self::Unprepared => {
                "Mend the cause and run `courier retry`, or give it to another member with `courier pool release`."
            }
            Self::InTurn => "The session hears of it when its turn ends.",
            Self::Dependency => {
                "It goes out once all before it has completed, and fails otherwise."
            }
            Self::HopLimit | Self::WakeLimit => {
                "Tell the user, who can let it through with `courier retry` or end it with `courier cancel`."
            }
            Self::Draft => "The wake goes out once the draft is sent or cleared.",
            Self::Dialog => "The wake goes out once the dialog is answered.",
            Self::Interrupted => {
                "The session gets its mail at the user's next prompt; `courier retry` wakes it now."
            }
            Self::SessionOffline => "The wake goes out when the session is opened again.",
            Self::NoRoute => "The session gets its mail at its next prompt.",
            Self::NoListener => "`courier inbox --as ALIAS` fetches it.",
            Self::InvalidConfig => "The wake goes out once the config file is valid.",
            Self::AppUnavailable => "The wake goes out once `courier launch` has started the app.",
            Self::ForeignPort => "The wake goes out once the app itself owns its debugging port.",
            Self::UnknownPage => {
                "Open the session in the app, or prompt it there to fetch its mail."
            }
            Self::Busy => {
                "The wake goes out once the session, or the chat on screen, is no longer busy."
            }
            Self::QueuePaused => {
                "The wake goes out once the session's queue is resumed or cleared."
            }
            Self::HostSetting => {
                "Courier does not go around that. The wake goes out once the setting allows it."
            }
            Self::UnknownScreen => {
                "The wake goes out once the terminal shows the agent's empty composer."
            }
            Self::SessionMissing => "Bind the alias to a live session, then run `courier resend`.",
            Self::SessionArchived => "Restore the session, then run `courier retry`.",
            Self::HostRefused => "Mend the cause in the host, then run `courier retry`.",
            Self::BindingChanged => {
                "Move it with `courier resend`, or wake the old session with `courier retry --force`."
            }
            Self::Blocked => {
                "Courier does not go around that. Change it, then run `courier retry`."
            }
            Self::Inherited => "If the task is still wanted, run `courier retry`.",
            Self::Uncertain => {
                "Look at the session; if the wake is not there, run `courier retry --force`."
            }
        }
    }
}
