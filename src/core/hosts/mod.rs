//! What differs between hosts, as data. `rows.rs` has a row for each.
//!
//! A host is that row, a module in `hooks/`, and at most one route. Other code asks for a fact, and
//! does not match on a host's name.

mod program;
mod rows;

pub use program::{Acp, Grammar, Greeting, HomeVariable, Program, Resume};
pub use rows::ACP_AGENTS;

use crate::Harness;
use crate::memory::Source;
use crate::model::{Access, Session};
use crate::protocol::{HookReport, Role};

pub struct Facts {
    /// The product's name, for people.
    pub name: &'static str,
    pub way_in: WayIn,
    pub identity: Identity,
    /// Its MCP server's role, unless the server's command line has one. The odd ones are harness-courier's.
    pub role: Role,
    pub result_limit: ResultLimit,
    /// How long it lets a tool call take if its settings do not say.
    pub tool_seconds: u32,
    /// A field that it adds to every tool's schema, and then passes on to the tool.
    pub added_argument: Option<&'static str>,
    pub memory_source: Source,
    pub habits: &'static [Habit],
    /// `None` for a host that has no program for a terminal.
    pub program: Option<Program>,
    /// `None` for a host that does not speak the Agent Client Protocol.
    pub acp: Option<Acp>,
}

/// How a wake reaches a session. A desktop app's window is a further way, which the config file opens.
#[derive(Clone, Copy, PartialEq)]
pub enum WayIn {
    None,
    /// Codex's app-server, or its queue of prompts.
    CodexServer,
    ClaudeSocket,
    QwenSocket,
    /// The socket of Courier's own code in the host, with the name that its route has there.
    Plugin(crate::model::Route),
    /// Kimi's REST server if that has the session, and otherwise typing.
    KimiServer,
    Typing,
}

/// How an MCP call shows which session it comes from.
#[derive(Clone, Copy)]
pub enum Identity {
    None,
    /// The host writes it into the call's `_meta`. These are JSON pointers: to the caller, and to the
    /// session at the root of its tree of subagents.
    Stamp {
        own: &'static str,
        root: &'static str,
    },
    /// The hook before the call reports an id, which the call has in this field of its `_meta`.
    CallId(&'static str),
    /// The hook before the call reports the tool and its arguments.
    Digest,
}

/// How much of a tool's result the host shows its model, less some room for its own framing.
#[derive(Clone, Copy, Debug)]
pub enum ResultLimit {
    Bytes(usize),
    Chars(usize),
    None,
}

/// Something that some hosts do, and that Courier must allow for.
#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    /// A hook's text has the developer's authority, so hooks point to mail and never carry it.
    HookTextHasAuthority,
    /// The model sees what the hook at a session's start prints.
    ShowsTextAtStart,
    /// After a tool call, it forgets that a hook has continued the turn.
    ForgetsContinuation,
    /// A turn that a hook has continued ends with no hook.
    EndsContinuedTurnSilently,
    /// The hook at a turn's end is shown all that the model said in it, and not the last message alone.
    ReportsWholeTurn,
    /// No hook fires for a wake, or for a prompt that joins a running turn. Only its transcript has them.
    TakesPromptsSilently,
    /// Esc fires no hook, but every turn that runs to its end does.
    StopsSilentlyAtEsc,
    /// Its terminal can change to another session with no hook.
    SwitchesSilently,
    /// It goes on with a turn that its terminal no longer shows.
    WorksOffScreen,
    /// One process may hold the sessions of many terminals.
    SharesItsProcess,
    /// Its sessions have no lock, so a second process can load a copy of an open one.
    LoadsSecondCopies,
    /// Only the hook of a permission dialog can answer that dialog.
    AnswersDialogsByHook,
    /// It fails a tool call whose result is a list.
    RefusesListResults,
    /// Its sandbox keeps a linked worktree from its git folder.
    ClosesGitFolder,
    TellsNoTokens,
}

impl Facts {
    pub fn has(&self, habit: Habit) -> bool {
        self.habits.contains(&habit)
    }
}

impl Harness {
    pub fn facts(self) -> &'static Facts {
        rows::of(self)
    }

    /// Those that have a program for a terminal, by name.
    pub fn with_programs() -> Vec<Self> {
        let mut all: Vec<_> =
            Self::ALL.iter().copied().filter(|it| it.facts().program.is_some()).collect();
        all.sort_by_key(|harness| harness.as_str());
        all
    }

    pub fn strip_added_arguments(self, mut given: serde_json::Value) -> serde_json::Value {
        if let Some((added, fields)) = self.facts().added_argument.zip(given.as_object_mut()) {
            fields.shift_remove(added);
        }
        given
    }

    /// Under Courier's ACP driver every host behaves alike, since the driver speaks for it.
    fn facts_with(self, access: &Access) -> &'static Facts {
        if access.is_driven { Self::Acp } else { self }.facts()
    }
}

impl Session {
    pub fn facts(&self) -> &'static Facts {
        self.harness.facts_with(&self.endpoint.access)
    }
}

impl HookReport {
    pub fn facts(&self) -> &'static Facts {
        self.session.harness.facts_with(&self.origin.access)
    }
}
