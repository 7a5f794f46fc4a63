//! What the operator can do to a row, and the key for each.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Answer,
    Deny,
    Dismiss,
    Diff,
    Wake,
    Resume,
    Visit,
    Retry,
    Rebind,
    Bind,
    Send,
    Cancel,
    Resend,
    Release,
    Pause,
    Mode,
    OpenProject,
    CloseProject,
    Spawn,
    Stop,
}

impl Verb {
    /// Its key, its word in the key bar, and its line in the help.
    pub fn spec(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Answer => {
                ("a", "answer", "answer a question, approve a permission, or accept work")
            }
            Self::Deny => ("D", "deny", "deny a permission, or reject work"),
            Self::Dismiss => ("d", "dismiss", "take it off the list of what needs you"),
            Self::Diff => ("v", "diff", "view the task's work as a diff"),
            Self::Wake => ("r", "wake", "wake the agent for its task, or retry its gate"),
            Self::Resume => ("R", "resume", "start an ended agent again in its session"),
            Self::Visit => ("t", "terminal", "attach to the agent, or jump to its tmux pane"),
            Self::Retry => ("r", "retry", "retry a wake, a blocked gate or a plan's failed task"),
            Self::Rebind => ("b", "rebind", "move the message's alias to another session"),
            Self::Bind => ("b", "bind", "give the session an alias"),
            Self::Send => ("n", "new", "write a new task for the row's alias"),
            Self::Cancel => ("c", "cancel", "cancel the task, or the plan"),
            Self::Resend => ("m", "move", "resend the task to another alias"),
            Self::Release => {
                ("u", "take back", "take the task from its member, and give it back to its pool")
            }
            Self::Pause => ("p", "pause/resume", "pause the plan, or let it go on"),
            Self::Mode => ("m", "mode", "change the project's mode"),
            Self::OpenProject => ("o", "open", "open a project to HTTP clients"),
            Self::CloseProject => ("x", "close", "close the project that HTTP clients have"),
            Self::Spawn => ("+", "start", "start an agent"),
            Self::Stop => ("x", "stop", "end an agent that Courier started"),
        }
    }
}
