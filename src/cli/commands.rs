//! The list of commands. Parsing, help, completions and the man pages all come from it.

use std::process::ExitCode;

use clap::{ArgMatches, Args, FromArgMatches};
use courier_core::Result;

use super::*;

pub struct Command {
    pub name: &'static str,
    pub summary: &'static str,
    /// Each follows the word `courier`.
    pub examples: &'static [&'static str],
    pub add_arguments: fn(clap::Command) -> clap::Command,
    pub run: fn(&mut ArgMatches, &Context) -> Result<ExitCode>,
}

pub struct Group {
    pub title: &'static str,
    pub commands: &'static [Command],
}

macro_rules! commands {
    ($($name:literal => $args:ty, $summary:literal, [$($example:literal),* $(,)?];)*) => {
        &[$(Command {
            name: $name,
            summary: $summary,
            examples: &[$($example),*],
            add_arguments: <$args>::augment_args,
            run: |matches, context| {
                <$args>::from_arg_matches_mut(matches).unwrap_or_else(|usage| wrong_usage(&usage)).run(context)
            },
        }),*]
    };
}

pub const MAIN_JOB: &[Command] = commands! {
    "demo" => demo::Args, "Watch stand-in agents use a throw-away mailbox", ["demo"];
    "setup" => setup::Args, "Register Courier with your agents, and check that it works",
        ["setup", "setup --harness claude --harness codex --yes"];
    "spawn" => agents::spawn::Args, "Start an agent in a pane or headless, and print its alias",
        ["spawn claude --name coder --worktree --prompt \"Stream the chunks\"",
        "spawn codex --headless --prompt \"Mend the tests\" --wait --stop --deadline 30m"];
    "sessions" => sessions::Args, "List sessions and their aliases", ["sessions --here"];
    "send" => send::Args, "Send a task to an alias, and print its id", [
        "send reviewer \"Review src/upload.rs\" --wait",
        "send reviewer,tester --file task.md --attach change.diff",
        "send coder \"Stream the chunks\" --check \"cargo test\" --review reviewer --land next",
    ];
    "wait" => wait::Args, "Wait for a task, and print its result", ["wait msg_3f9a --timeout 10m", "wait --tag nightly"];
    "console" => console::Args, "Watch and steer it all (the default)", ["console --read-only"];
};

const NEEDS_YOU: &[Command] = commands! {
    "attention" => attention::Args, "List what needs you, each with the command that moves it",
        ["attention", "attention --follow --json"];
    "answer" => answer::Args, "Answer an agent's question", ["answer msg_3f9a \"Use 8 MiB chunks\""];
    "approve" => approve::Args, "Answer an agent's permission dialog, for this one request",
        ["approve att_5c1e", "approve att_5c1e --deny"];
    "accept" => verdict::AcceptArgs, "Accept the work of a task that is in review", ["accept msg_3f9a", "accept msg_3f9a --as linter"];
    "reject" => verdict::RejectArgs, "Send the work of a task that is in review back to its author",
        ["reject msg_3f9a \"The retry loop has no bound\""];
    "dismiss" => dismiss::Args, "Take items off the list of what needs you",
        ["dismiss msg_3f9a att_5c1e", "dismiss --failed"];
    "resume" => agents::resume::Args, "Start ended agents again in their sessions, to take up their tasks",
        ["resume coder", "resume --all"];
};

const RUNS: &[Command] = commands! {
    "pool" => pool::Args, "Share tasks among several agents, under one name",
        ["pool add coders ada grace", "pool list", "pool remove coders grace", "pool release msg_3f9a"];
    "plan" => plan::Args, "Run a file of tasks in order, with agents of its own", [
        "plan check upload.toml",
        "plan start upload.toml --wait",
        "plan status upload",
        "plan pause upload",
        "plan resume upload",
        "plan retry upload chunks",
        "plan cancel upload",
    ];
    "hub" => hub::Args, "Join several machines, so that ALIAS@MACHINE works wherever an alias does", [
        "hub start --name build --listen 0.0.0.0:4222",
        "hub start --name build --external nats.example:4222",
        "hub invite laptop",
        "hub join -",
        "hub offer coder",
        "hub revoke laptop",
        "hub status",
        "hub config",
        "hub leave",
    ];
    "report" => report::Args, "Sum up what was done, has failed and is stuck", ["report --since 12h", "report --tag upload --markdown"];
};

const FOLLOWING: &[Command] = commands! {
    "status" => status::Args, "Show the mailbox, or one message", ["status", "status msg_3f9a --json"];
    "list" => list::Args, "List messages", ["list --open --to reviewer", "list --since 12h --state failed --here"];
    "diff" => diff::Args, "Show a task's work as a diff", ["diff msg_3f9a"];
    "events" => events::Args, "Print the record of changes", ["events --follow"];
    "retry" => retry::Args, "Send a message's wake again, wake a stalled task's receiver, or try a blocked gate", ["retry msg_3f9a"];
    "cancel" => cancel::Args, "Withdraw a message, and say whether its receiver had seen it",
        ["cancel msg_3f9a --reason \"the branch was merged\"", "cancel --tag nightly"];
    "resend" => resend::Args, "Move a stranded task to another session, as a new message",
        ["resend msg_3f9a --to tester"];
    "bind" => bind::Args, "Give one exact session an alias",
        ["bind reviewer --session arctic-compass", "bind reviewer --harness kimi --session session_4d6e"];
    "unbind" => unbind::Args, "Remove an alias", ["unbind reviewer"];
};

const AGENTS: &[Command] = commands! {
    "run" => agents::run::Args, "Run a host in this terminal, where Courier can wake it without tmux",
        ["run gemini --name tester"];
    "agents" => agents::list::Args, "List the agents that Courier started", ["agents"];
    "screen" => agents::control::ScreenArgs, "Print an agent's screen", ["screen coder"];
    "type" => agents::control::TypeArgs, "Type into an agent's terminal, whatever it shows",
        ["type coder /compact", "type coder --key esc"];
    "attach" => agents::control::AttachArgs, "Show an agent in this terminal; Ctrl-] leaves it running",
        ["attach coder"];
    "focus" => agents::control::FocusArgs, "Go to the tmux pane that shows an agent", ["focus coder"];
    "stop" => agents::control::StopArgs, "End agents, and all that they started",
        ["stop coder", "stop --all --remove-worktree"];
    "layout" => agents::layout::Args, "Save the running agents, or resume them",
        ["layout save review", "layout restore review --in tabs", "layout list"];
    "proof" => agents::proof::Args, "Prove that Codex can work, close and resume",
        ["proof codex --model gpt-5-codex --name courier"];
};

const SCRIPTS: &[Command] = commands! {
    "join" => join::Args, "Take part from a script, under an alias", ["join builder"];
    "inbox" => inbox::Args, "Fetch a script's mail", ["inbox --as builder --wait --json"];
    "ack" => ack::Args, "Acknowledge a script's message", ["ack msg_3f9a --as builder"];
    "progress" => progress::Args, "Report a script's progress",
        ["progress msg_3f9a compiling --as builder"];
    "reply" => reply::Args, "Return a script's result",
        ["reply msg_3f9a built --attach build.log --as builder"];
    "call" => call::Args, "Call any MCP tool",
        ["call courier_list_sessions", "call courier_send_message --args-file task.json"];
};

const MEMORY_AND_CHAT: &[Command] = commands! {
    "search" => search::Args, "Find earlier tasks, results and patterns", ["search retry delay"];
    "model" => model::Args, "Let search go by meaning, with a small model that runs on this machine",
        ["model get", "model get --folder ./all-MiniLM-L6-v2", "model status", "model remove"];
    "patterns" => patterns::Args, "Record and find what runs have taught", [
        "patterns record \"Reset the delay after a success\" --outcome success --author coder",
        "patterns query delay",
        "patterns verify pat_71c2 --author tester --evidence \"the upload tests pass\"",
        "patterns revoke pat_71c2 --author tester --reason \"the retry loop is gone\"",
    ];
    "memory" => memory::Args, "Keep memories in Musubi, with proof", [
        "memory remember \"Uploads are streamed in 8 MiB chunks\"",
        "memory enqueue --file turn.json",
        "memory stage --event-id turn-42",
        "memory drain",
        "memory status",
        "memory delivery-status",
        "memory inspect --limit 5",
        "memory resend --event-id turn-42",
        "memory resolve --event-id turn-42 --abandon \"the service lost it\"",
        "memory conformance --file turns.jsonl --source codex",
    ];
    "workspace" => workspace::Args, "Show what chat clients have: address, projects, servers and calls",
        ["workspace", "workspace --token"];
    "context" => context::Args, "Print the instructions that a chat client gets for a project",
        ["context --workspace ."];
    "skills" => skills::Args, "Give Courier's skills to your CLIs, or list skills",
        ["skills list", "skills install --cli codex --dry-run", "skills install --cli claude --agents", "skills uninstall"];
};

const UPKEEP: &[Command] = commands! {
    "doctor" => doctor::Args, "Check the set-up, or make a real round trip to an alias",
        ["doctor", "doctor reviewer"];
    "launch" => launch::Args, "Start the desktop apps and a supervised worker",
        ["launch", "launch --app kimi --check"];
    "import" => import::Args, "Bring harness-courier's mail, aliases and settings along",
        ["import ../harness-courier"];
    "backup" => backup::Args, "Copy the mailbox, even while it is in use", ["backup copy.sqlite3"];
    "prune" => prune::Args, "Remove old finished mail", ["prune --older-than 90 --dry-run", "prune --worktrees"];
    "install" => install::InstallArgs, "Register Courier with your agents (a preview unless --apply)",
        ["install", "install --diff", "install --allow-tools --approvals --apply"];
    "uninstall" => install::UninstallArgs, "Take Courier out of your agents' settings (a preview unless --apply)",
        ["uninstall --apply"];
    "completions" => completions::Args, "Print a shell's completion script", ["completions bash"];
};

const PLUMBING: &[Command] = commands! {
    "worker" => worker::Args, "Run the worker in the foreground, or stop it", ["worker --stop"];
    "mcp" => mcp::Args, "Serve MCP on stdio (agents run this)", ["mcp --harness claude"];
    "hook" => hook::Args, "Handle a host's hook event on stdin (agents run this)",
        ["hook --harness claude"];
};

pub const GROUPS: &[Group] = &[
    Group { title: "Needs you", commands: NEEDS_YOU },
    Group { title: "Leave it alone", commands: RUNS },
    Group { title: "Follow, steer", commands: FOLLOWING },
    Group { title: "Start agents", commands: AGENTS },
    Group { title: "From a script", commands: SCRIPTS },
    Group { title: "Memory and chat", commands: MEMORY_AND_CHAT },
    Group { title: "Upkeep", commands: UPKEEP },
    Group { title: "Run for you", commands: PLUMBING },
];

/// Courier runs these for itself. They are no part of its public surface.
pub const HIDDEN: &[Command] = commands! {
    "guard" => guard::Args, "Run a check, or a workspace's command or server", [];
    "keep" => agents::inner::KeepArgs, "Hold an agent's terminal", [];
    "drive-codex" => agents::inner::DriveArgs, "Drive Codex with no terminal", [];
    "drive-acp" => agents::inner::AcpArgs, "Drive an agent over the Agent Client Protocol", [];
    "serve-codex" => agents::inner::ServeArgs, "Run Codex on an app-server of its own", [];
    "man-pages" => man_pages::Args, "Write the man pages, for a release archive", [];
};

pub fn public() -> impl Iterator<Item = &'static Command> {
    MAIN_JOB.iter().chain(GROUPS.iter().flat_map(|group| group.commands))
}

pub fn named(name: &str) -> Option<&'static Command> {
    public().chain(HIDDEN).find(|command| command.name == name)
}
