//! The tools that only a workspace's client has.

use courier_core::protocol::Role;

use super::{Effect, Entry};
use crate::doors::mcp::arguments::{Kind, Parameter};
use crate::workspace::Tool;

const PATH: Parameter = Parameter::required("path", Kind::Text, "Relative to the project");
const SKIPPED_LINES: Parameter = Parameter::optional("offset", Kind::Count, "Lines to skip");

const fn entry(
    tool: Tool,
    name: &'static str,
    effect: Effect,
    description: &'static str,
    parameters: &'static [Parameter],
) -> Entry {
    let tool = super::Tool::Workspace(tool);
    Entry { tool, name, legacy_name: None, role: Role::Both, effect, description, parameters }
}

pub const ENTRIES: &[Entry] = &[
    entry(
        Tool::GetContext,
        "get_context",
        Effect::Reads,
        "The project, your permission mode, the user's and the project's rules, and the skills. Call it first, unless the server's instructions already gave you these.",
        &[],
    ),
    entry(
        Tool::GetSkill,
        "get_skill",
        Effect::Reads,
        "Read a skill from the index in full.",
        &[
            Parameter::required("name", Kind::Text, ""),
            Parameter::optional(
                "file",
                Kind::Text,
                "Instead of SKILL.md: a file that it refers to",
            ),
            SKIPPED_LINES,
        ],
    ),
    entry(
        Tool::ListDir,
        "list_dir",
        Effect::Reads,
        "List a folder of the project, 1000 entries at a time.",
        &[
            Parameter::optional("path", Kind::Text, "The project's own folder if absent"),
            Parameter::optional("offset", Kind::Count, "Entries to skip"),
        ],
    ),
    entry(
        Tool::ReadFile,
        "read_file",
        Effect::Reads,
        "Read a text file of the project, or a message's attachment. A long one comes in pages.",
        &[PATH, SKIPPED_LINES, Parameter::optional("limit", Kind::Count, "Most lines to return")],
    ),
    entry(
        Tool::ViewImage,
        "view_image",
        Effect::Reads,
        "Look at a PNG, JPEG, GIF or WebP file.",
        &[PATH],
    ),
    entry(
        Tool::WriteFile,
        "write_file",
        Effect::Replaces,
        "Create a file and its folders, or replace a file whole. Refused in the read-only mode.",
        &[PATH, Parameter::required("content", Kind::Text, "")],
    ),
    entry(
        Tool::ApplyPatch,
        "apply_patch",
        Effect::Replaces,
        "Add, change, move and delete files, all or nothing. Refused in the read-only mode.",
        &[Parameter::required(
            "patch",
            Kind::Text,
            "A unified diff, or a Codex patch (*** Begin Patch)",
        )],
    ),
    entry(
        Tool::Shell,
        "shell",
        Effect::Runs,
        "Run a command in the project's folder: bash, or cmd on Windows. It gets no input, and nothing that it starts outlives it. Refused in the read-only mode; under workspace-write it can write only the project and $TMPDIR.",
        &[
            Parameter::required("command", Kind::Text, ""),
            Parameter::optional("timeout", Kind::Number(1.0, 3_600.0, Some(50)), "Seconds"),
        ],
    ),
    entry(
        Tool::WebSearch,
        "web_search",
        Effect::Searches,
        "Search the web, if the user has configured a search engine.",
        &[
            Parameter::required("query", Kind::Text, ""),
            Parameter::optional("limit", Kind::Number(1.0, 30.0, Some(8)), "Most results"),
        ],
    ),
    entry(
        Tool::Codex,
        "codex",
        Effect::Runs,
        "Hand a task to a new Codex in the project, as a tracked message. It has at most this workspace's mode. If the result takes over 50 s, you get the message's id to wait on.",
        &[
            Parameter::required("prompt", Kind::Text, "The whole task, up to 6000 characters"),
            Parameter::optional("model", Kind::Text, "The user's usual one if absent"),
            Parameter::optional(
                "timeout",
                Kind::Number(1.0, 86_400.0, Some(900)),
                "Seconds until the task expires and Codex is ended",
            ),
        ],
    ),
    entry(
        Tool::McpServers,
        "mcp_servers",
        Effect::Records,
        "List the user's other MCP servers, or enable or disable one. Their tools are named SERVER__TOOL.",
        &[
            Parameter::optional(
                "action",
                Kind::Choice(&["list", "enable", "disable"]),
                "list if absent",
            ),
            Parameter::optional("name", Kind::Text, "The server to enable or disable"),
        ],
    ),
];
