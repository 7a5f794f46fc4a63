//! What needs Unix sockets, signals, modes or a shell.

use std::process::Command;

use crate::support::Sandbox;

mod agents;
mod bad_moments;
mod claude_route;
mod codex_route;
mod delegate;
mod files;
mod gates;
mod greedy_clients;
mod linked_settings;
mod long_output;
mod lost_files;
mod machine;
mod one_task;
mod opencode_route;
mod other_process;
mod proof;
mod qwen_route;
mod release;
mod repeats;
mod restarts;
mod runs;
mod socket;
mod spawn_tool;
mod supervision;
mod terminal_route;
mod workspace;
mod worktrees;

/// The shells that a host may run a hook in, each set to run `line`.
pub fn shells(sandbox: &Sandbox, line: &str) -> Vec<Command> {
    let in_shell = |shell| {
        let mut command = sandbox.program(shell);
        command.args(["-c", line]);
        command
    };
    ["/bin/sh", "/bin/bash"].map(in_shell).into()
}
