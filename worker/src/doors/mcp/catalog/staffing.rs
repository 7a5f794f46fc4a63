//! The tools that exist only under `[policy] allow_spawn`.

use courier_core::protocol::Role;

use super::{ALIAS, CALLER, Effect, Entry, Tool};
use crate::doors::mcp::arguments::{Kind, Parameter};

pub const ENTRIES: &[Entry] = &[
    Entry {
        tool: Tool::SpawnAgent,
        name: "courier_spawn_agent",
        legacy_name: None,
        role: Role::Controller,
        effect: Effect::Wakes,
        description: "Start another agent, and return its alias once it can take mail. Stop it when it is done.",
        parameters: &[
            Parameter::required("harness", Kind::Harness, "Any but zcode and shell"),
            Parameter::optional("alias", Kind::Text, "If absent, it gets a two-word name"),
            Parameter::optional("prompt", Kind::Text, "A first task, sent as a message of yours"),
            Parameter::optional("cwd", Kind::Text, "If absent, your own folder"),
            Parameter::optional("model", Kind::Text, ""),
            Parameter::optional("worktree", Kind::Flag(None), "Give it a git worktree of its own"),
            CALLER,
        ],
    },
    Entry {
        tool: Tool::StopAgent,
        name: "courier_stop_agent",
        legacy_name: None,
        role: Role::Controller,
        effect: Effect::Replaces,
        description: "End an agent that Courier started, even in the middle of a task.",
        parameters: &[ALIAS, CALLER],
    },
];
