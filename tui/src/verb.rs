//! What the operator can do to a row, and the key for each.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Retry,
    Rebind,
    Bind,
    Send,
    Cancel,
    Resend,
    Mode,
    Spawn,
    Stop,
}

impl Verb {
    pub const ALL: [Self; 9] = [
        Self::Retry,
        Self::Rebind,
        Self::Bind,
        Self::Send,
        Self::Cancel,
        Self::Resend,
        Self::Mode,
        Self::Spawn,
        Self::Stop,
    ];

    /// Its key, its word in the key bar, and its line in the help.
    pub fn spec(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Retry => ("r", "retry", "retry a message's wake"),
            Self::Rebind => ("b", "rebind", "on a message: move its alias"),
            Self::Bind => ("b", "bind", "on a session: give it an alias"),
            Self::Send => ("n", "new", "write a new task for the row's alias"),
            Self::Cancel => ("c", "cancel", "cancel a message"),
            Self::Resend => ("m", "move", "resend a task to another alias"),
            Self::Mode => ("m", "mode", "on a project (pane 5): change its mode"),
            Self::Spawn => ("a", "agent", "in Sessions: start an agent"),
            Self::Stop => ("x", "stop", "end an agent that Courier started"),
        }
    }
}
