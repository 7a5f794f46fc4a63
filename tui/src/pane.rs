//! The panes: what each lists, and how it can be narrowed and ordered.

use courier_core::mailbox::{SessionFilter, SessionSort, Sort, Source};
use courier_core::model::{MessageState, Standing};

use crate::plans;
use crate::verb::Verb;
use crate::workspace::Shown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pane {
    Agents,
    Held,
    Queues,
    Receipts,
    Workspace,
    Plans,
}

/// What the filter key or the sort key steps through, by name. The first is the default.
type Choices<T> = &'static [(&'static str, T)];

#[derive(Clone, Copy)]
pub enum Content {
    Mail { filters: Choices<Source>, sorts: Choices<Sort> },
    Agents { filters: Choices<SessionFilter>, sorts: Choices<SessionSort> },
    Workspace { filters: Choices<Shown> },
    Plans { filters: Choices<plans::Shown> },
}

/// How the operator has narrowed and ordered a pane.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lens {
    pub filter: usize,
    pub sort: usize,
    pub search: String,
}

/// The choice that so many presses of its key lead to.
pub fn chosen<T: Copy>(choices: Choices<T>, presses: usize) -> (&'static str, T) {
    choices[presses % choices.len()]
}

const HELD: Content = {
    use Standing::*;
    Content::Mail {
        filters: &[
            (
                "all",
                Source::Deliveries(&[Blocked, Exhausted, Unfetched, Stalled, Waiting, Deferred]),
            ),
            ("stuck", Source::Deliveries(Standing::ATTENTION)),
            ("clears itself", Source::Deliveries(&[Waiting, Deferred])),
        ],
        sorts: &[
            ("urgent first", Sort::ByState),
            ("oldest first", Sort::Oldest),
            ("newest first", Sort::Newest),
        ],
    }
};

const QUEUES: Content = {
    use Standing::*;
    const ALL: &[Standing] =
        &[Working, Pending, Waiting, Deferred, Outstanding, Unfetched, Exhausted, Blocked];
    Content::Mail {
        filters: &[
            ("all", Source::Deliveries(ALL)),
            ("going out", Source::Deliveries(Standing::QUEUE)),
            ("submitted", Source::Deliveries(&[Outstanding, Unfetched])),
            ("stopped", Source::Deliveries(&[Waiting, Deferred, Exhausted, Blocked])),
        ],
        sorts: &[
            ("dispatch order", Sort::ByState),
            ("oldest first", Sort::Oldest),
            ("newest first", Sort::Newest),
        ],
    }
};

const RECEIPTS: Content = Content::Mail {
    filters: &[
        ("all", Source::Messages(MessageState::ALL)),
        ("open", Source::Messages(&MessageState::OPEN)),
        ("failed", Source::Messages(&[MessageState::Failed])),
        ("completed", Source::Messages(&[MessageState::Completed])),
    ],
    sorts: &[
        ("newest first", Sort::Newest),
        ("oldest first", Sort::Oldest),
        ("by state", Sort::ByState),
    ],
};

const AGENTS: Content = Content::Agents {
    filters: &[
        ("present", SessionFilter::Online),
        ("gone", SessionFilter::Gone),
        ("unbound", SessionFilter::Unbound),
        ("all", SessionFilter::All),
    ],
    sorts: &[
        ("by alias", SessionSort::Alias),
        ("last seen first", SessionSort::LastSeen),
        ("by host", SessionSort::Harness),
    ],
};

const WORKSPACE: Content = Content::Workspace {
    filters: &[("all", Shown::All), ("calls", Shown::Calls), ("trouble", Shown::Trouble)],
};

const PLANS: Content = Content::Plans {
    filters: &[
        ("recent", plans::Shown::Recent),
        ("unfinished", plans::Shown::Unfinished),
        ("all", plans::Shown::All),
    ],
};

pub struct Spec {
    pub title: &'static str,
    pub content: Content,
    pub verbs: &'static [Verb],
    pub when_empty: &'static str,
    /// Its share of the height when every pane is on screen.
    pub weight: u16,
}

impl Pane {
    pub const ALL: [Self; 6] =
        [Self::Agents, Self::Held, Self::Queues, Self::Receipts, Self::Workspace, Self::Plans];

    pub fn spec(self) -> Spec {
        const ON_MAIL: &[Verb] = &[
            Verb::Retry,
            Verb::Diff,
            Verb::Rebind,
            Verb::Cancel,
            Verb::Resend,
            Verb::Release,
            Verb::Send,
        ];
        const ON_PLANS: &[Verb] =
            &[Verb::Pause, Verb::Retry, Verb::Diff, Verb::Cancel, Verb::Release];
        const ON_AGENTS: &[Verb] = &[
            Verb::Answer,
            Verb::Deny,
            Verb::Diff,
            Verb::Resume,
            Verb::Wake,
            Verb::Dismiss,
            Verb::Visit,
            Verb::Send,
            Verb::Bind,
            Verb::Cancel,
            Verb::Resend,
            Verb::Spawn,
            Verb::Stop,
        ];
        let (title, content, verbs, weight, when_empty) = match self {
            Self::Held => ("Held", HELD, ON_MAIL, 3, "Nothing is held."),
            Self::Queues => ("Queues", QUEUES, ON_MAIL, 3, "No wake is waiting to go out."),
            Self::Receipts => {
                ("Receipts", RECEIPTS, ON_MAIL, 4, "No messages yet. `courier send` sends one.")
            }
            Self::Agents => {
                let hint = "No agent is open. Try `courier install` or `courier demo`.";
                ("Agents", AGENTS, ON_AGENTS, 7, hint)
            }
            Self::Plans => (
                "Plans",
                PLANS,
                ON_PLANS,
                7,
                "No plan is running. `courier plan start` starts one.",
            ),
            Self::Workspace => {
                let hint = "No chat client has a workspace. See `courier workspace`.";
                (
                    "Workspace",
                    WORKSPACE,
                    &[Verb::Mode, Verb::OpenProject, Verb::CloseProject][..],
                    4,
                    hint,
                )
            }
        };
        Spec { title, content, verbs, when_empty, weight }
    }

    /// Its title, after the digit that selects it.
    pub fn tab(self) -> String {
        format!(" {} {} ", self as usize + 1, self.spec().title)
    }

    pub fn neighbour(self, step: isize, among: &[Self]) -> Self {
        let index = among.iter().position(|pane| *pane == self).unwrap_or(0);
        among[(index as isize + step).rem_euclid(among.len() as isize) as usize]
    }
}

impl Lens {
    /// The names of its filter and its order.
    pub fn names(&self, pane: Pane) -> (&'static str, &'static str) {
        match pane.spec().content {
            Content::Mail { filters, .. } if pane == Pane::Receipts && !self.search.is_empty() => {
                (chosen(filters, self.filter).0, "best match first")
            }
            Content::Mail { filters, sorts } => {
                (chosen(filters, self.filter).0, chosen(sorts, self.sort).0)
            }
            Content::Plans { filters } => (chosen(filters, self.filter).0, "wave by wave"),
            Content::Workspace { filters } => (chosen(filters, self.filter).0, "newest first"),
            Content::Agents { filters, sorts } => {
                (chosen(filters, self.filter).0, chosen(sorts, self.sort).0)
            }
        }
    }

    pub fn hides_rows(&self, pane: Pane) -> bool {
        !self.search.is_empty() || self.names(pane).0 != Self::default().names(pane).0
    }
}
