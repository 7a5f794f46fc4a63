//! One row of facts for each host.

use super::Habit::*;
use super::{
    Acp, Facts, Grammar, Greeting, HomeVariable, Identity, Program, ResultLimit, Resume, WayIn,
};
use crate::Harness;
use crate::memory::Source;
use crate::model::Route;
use crate::protocol::Role;

pub(super) fn of(harness: Harness) -> &'static Facts {
    match harness {
        Harness::Claude => &CLAUDE,
        Harness::Codex => &CODEX,
        Harness::Copilot => &COPILOT,
        Harness::Gemini => &GEMINI,
        Harness::Kilo => &KILO,
        Harness::Kimi => &KIMI,
        Harness::Opencode => &OPENCODE,
        Harness::Pi => &PI,
        Harness::Qwen => &QWEN,
        Harness::Zcode => &ZCODE,
        Harness::Acp => &ACP,
        Harness::Shell => &SHELL,
    }
}

/// The agents with the harness `acp` that need no lines in the config file, by their programs' names.
pub const ACP_AGENTS: &[(&str, Acp)] = &[
    ("cline", Acp { arguments: &["--acp"], mode: None }),
    ("goose", Acp { arguments: &["acp"], mode: Some("approve") }),
];

/// What holds unless a row says otherwise. The limit on a call is the MCP SDKs' default.
const USUAL: Facts = Facts {
    name: "",
    way_in: WayIn::None,
    identity: Identity::Digest,
    role: Role::Both,
    result_limit: ResultLimit::Bytes(8_600),
    tool_seconds: 60,
    added_argument: None,
    memory_source: Source::Courier,
    habits: &[],
    program: None,
    acp: None,
};

const USUAL_GRAMMAR: Grammar =
    Grammar { first_start: "", switches: "", lists: "", takes_prompt: false, takes_equals: true };

const USUAL_PROGRAM: Program = Program {
    resume: Resume::Option("--resume"),
    greeting: Greeting::NotNeeded,
    grammar: USUAL_GRAMMAR,
    one_prompt: "-p --prompt",
    granting: None,
    state_variables: &[],
    home_variable: HomeVariable::SettingsFolder,
    session_variables: &[],
};

const CLAUDE: Facts = Facts {
    name: "Claude Code",
    way_in: WayIn::ClaudeSocket,
    identity: Identity::CallId("claudecode/toolUseId"),
    result_limit: ResultLimit::Bytes(40_000),
    tool_seconds: 1_800,
    memory_source: Source::ClaudeCode,
    habits: &[ShowsTextAtStart, AnswersDialogsByHook],
    program: Some(Program {
        grammar: Grammar {
            first_start: "--session-id -r --resume -c --continue --fork-session --from-pr --teleport --file",
            switches: "-c --continue --fork-session --dangerously-skip-permissions --allow-dangerously-skip-permissions \
                --allow-account-switch --ax-screen-reader --bare --brief --chrome --no-chrome --disable-slash-commands \
                --exclude-dynamic-system-prompt-sections --ide --restricted --safe-mode --strict-mcp-config --tmux --verbose",
            lists: "--add-dir --allowedTools --allowed-tools --disallowedTools --disallowed-tools --betas --file \
                --mcp-config --tools --channels --dangerously-load-development-channels",
            takes_prompt: true,
            ..USUAL_GRAMMAR
        },
        one_prompt: "-p --print",
        granting: Some((
            "--permission-mode --allowedTools --allowed-tools --settings --dangerously-skip-permissions",
            "--permission-mode acceptEdits --allowedTools Bash",
        )),
        state_variables: &["CLAUDE_CONFIG_DIR"],
        session_variables: &[
            "CLAUDECODE",
            "CLAUDE_CODE_CHILD_SESSION",
            "CLAUDE_CODE_ENTRYPOINT",
            "CLAUDE_CODE_MESSAGING_SOCKET",
            "CLAUDE_CODE_MESSAGING_TOKEN",
            "CLAUDE_CODE_SESSION_ID",
            "CLAUDE_PROJECT_DIR",
        ],
        ..USUAL_PROGRAM
    }),
    ..USUAL
};

const CODEX: Facts = Facts {
    name: "Codex",
    way_in: WayIn::CodexServer,
    identity: Identity::Stamp { own: "/threadId", root: "/sessionId" },
    role: Role::Controller,
    tool_seconds: 300,
    memory_source: Source::Codex,
    habits: &[
        HookTextHasAuthority,
        ShowsTextAtStart,
        WorksOffScreen,
        SharesItsProcess,
        ClosesGitFolder,
    ],
    program: Some(Program {
        resume: Resume::Subcommand,
        greeting: Greeting::LastWord,
        // Its words `resume`, `fork` and a session's id go as a prompt does.
        grammar: Grammar {
            first_start: "-i --image --last --all",
            switches: "--last --all --strict-config --oss --approve-for-me --dangerously-bypass-approvals-and-sandbox --yolo \
                --dangerously-bypass-hook-trust --full-auto --worktree --search --no-alt-screen --no-daemon",
            lists: "-i --image",
            takes_prompt: true,
            ..USUAL_GRAMMAR
        },
        one_prompt: "exec e",
        granting: Some((
            "never --full-auto --approve-for-me --yolo --dangerously-bypass-approvals-and-sandbox",
            "-s workspace-write -a never",
        )),
        state_variables: &["CODEX_HOME", crate::agents::CODEX_DATABASE_VARIABLE],
        session_variables: &["CODEX_THREAD_ID"],
        ..USUAL_PROGRAM
    }),
    ..USUAL
};

const COPILOT: Facts = Facts {
    name: "GitHub Copilot CLI",
    way_in: WayIn::Typing,
    habits: &[StopsSilentlyAtEsc],
    program: Some(Program {
        greeting: Greeting::Option("--interactive"),
        grammar: Grammar {
            first_start: "-i --interactive -r --resume --continue --session-id -n --name --attachment",
            switches: "--continue",
            ..USUAL_GRAMMAR
        },
        granting: Some(("--allow-tool --allow-all-tools --allow-all --yolo", "--allow-tool write")),
        state_variables: &["COPILOT_HOME"],
        session_variables: &["COPILOT_AGENT_SESSION_ID"],
        ..USUAL_PROGRAM
    }),
    ..USUAL
};

const GEMINI: Facts = Facts {
    name: "Gemini CLI",
    way_in: WayIn::Typing,
    tool_seconds: 600,
    added_argument: Some("wait_for_previous"),
    habits: &[
        ShowsTextAtStart,
        ForgetsContinuation,
        ReportsWholeTurn,
        StopsSilentlyAtEsc,
        SwitchesSilently,
        RefusesListResults,
    ],
    program: Some(Program {
        grammar: Grammar {
            first_start: "-i --prompt-interactive -r --resume --session-id --session-file",
            switches: "-d --debug --skip-trust -s --sandbox -y --yolo --screen-reader --raw-output --accept-raw-output-risk",
            takes_prompt: true,
            ..USUAL_GRAMMAR
        },
        granting: Some((
            "-y --yolo --approval-mode --allowed-tools --policy",
            "--approval-mode auto_edit",
        )),
        state_variables: &["GEMINI_CLI_HOME"],
        home_variable: HomeVariable::FolderAbove,
        session_variables: &["GEMINI_SESSION_ID"],
        ..USUAL_PROGRAM
    }),
    acp: Some(Acp { arguments: &["--acp"], mode: None }),
    ..USUAL
};

const KILO: Facts = Facts {
    name: "Kilo",
    memory_source: Source::Courier,
    program: Some(Program {
        granting: Some(("--auto", "--auto")),
        state_variables: &[
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "XDG_STATE_HOME",
            "KILO_CONFIG",
            "KILO_CONFIG_DIR",
            "KILO_DB",
        ],
        ..OPENCODES_PROGRAM
    }),
    ..OPENCODE
};

const KIMI: Facts = Facts {
    name: "Kimi Code",
    way_in: WayIn::KimiServer,
    role: Role::Receiver,
    result_limit: ResultLimit::Chars(45_000),
    habits: &[EndsContinuedTurnSilently, LoadsSecondCopies],
    program: Some(Program {
        resume: Resume::Option("--session"),
        greeting: Greeting::Typed,
        grammar: Grammar {
            first_start: "-S --session -c --continue",
            switches: "-c --continue",
            ..USUAL_GRAMMAR
        },
        granting: Some(("-y --yolo --auto", "--auto")),
        state_variables: &["KIMI_CODE_HOME"],
        ..USUAL_PROGRAM
    }),
    acp: Some(Acp { arguments: &["acp"], mode: None }),
    ..USUAL
};

const OPENCODE: Facts = Facts {
    name: "OpenCode",
    way_in: WayIn::Plugin(Route::OpencodePlugin),
    result_limit: ResultLimit::Bytes(40_000),
    memory_source: Source::Opencode,
    habits: &[WorksOffScreen],
    program: Some(OPENCODES_PROGRAM),
    acp: Some(Acp { arguments: &["acp"], mode: None }),
    ..USUAL
};

const OPENCODES_PROGRAM: Program = Program {
    resume: Resume::Option("--session"),
    greeting: Greeting::OptionUnlessResumed("--prompt"),
    grammar: Grammar {
        first_start: "--prompt -s --session -c --continue --fork",
        switches: "-c --continue --fork",
        ..USUAL_GRAMMAR
    },
    one_prompt: "run",
    state_variables: &[
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "XDG_STATE_HOME",
        "OPENCODE_CONFIG",
        "OPENCODE_CONFIG_DIR",
        "OPENCODE_DB",
    ],
    home_variable: HomeVariable::Unrelated,
    ..USUAL_PROGRAM
};

const PI: Facts = Facts {
    name: "Pi",
    way_in: WayIn::Plugin(Route::PiExtension),
    program: Some(Program {
        resume: Resume::Option("--session"),
        grammar: Grammar {
            first_start: "-c --continue -r --resume --session --session-id --fork -n --name",
            switches: "-c --continue -r --resume --no-session -nbt --no-builtin-tools -nt --no-tools -ne --no-extensions \
                --no-mcp -ns --no-skills -np --no-prompt-templates --no-themes -nc --no-context-files --verbose \
                -a --approve -na --no-approve --offline",
            lists: "",
            takes_prompt: true,
            takes_equals: false,
        },
        one_prompt: "-p --print",
        state_variables: &["PI_CODING_AGENT_DIR"],
        session_variables: &["PI_CODING_AGENT", "PI_SESSION_ID", "PI_SESSION_FILE"],
        ..USUAL_PROGRAM
    }),
    ..USUAL
};

const QWEN: Facts = Facts {
    name: "Qwen Code",
    way_in: WayIn::QwenSocket,
    tool_seconds: 600,
    habits: &[ShowsTextAtStart, TakesPromptsSilently],
    program: Some(Program {
        grammar: Grammar {
            first_start: "-i --prompt-interactive -r --resume -c --continue --session-id --fork-session",
            switches: "-c --continue --fork-session -d --debug -s --sandbox -y --yolo --screen-reader --experimental-lsp",
            lists: "--allowed-tools --include-directories -e --extensions",
            takes_prompt: true,
            ..USUAL_GRAMMAR
        },
        granting: Some(("-y --yolo --approval-mode --allowed-tools", "--approval-mode auto-edit")),
        state_variables: &["QWEN_HOME"],
        session_variables: &[
            "QWEN_CODE_MESSAGING_SOCKET",
            "QWEN_CODE_MESSAGING_TOKEN",
            "QWEN_CODE_SESSION_ID",
        ],
        ..USUAL_PROGRAM
    }),
    acp: Some(Acp { arguments: &["--acp"], mode: Some("default") }),
    ..USUAL
};

const ZCODE: Facts = Facts {
    name: "ZCode",
    identity: Identity::Stamp {
        own: "/com.zcode~1request-context/session_id",
        root: "/com.zcode~1request-context/root_session_id",
    },
    role: Role::Receiver,
    habits: &[TellsNoTokens],
    ..USUAL
};

/// Any agent under Courier's ACP driver. Its calls are known by their process, which runs under that driver.
const ACP: Facts = Facts {
    name: "the ACP agent",
    way_in: WayIn::Plugin(Route::Acp),
    identity: Identity::None,
    ..USUAL
};

const SHELL: Facts = Facts {
    name: "a script",
    identity: Identity::None,
    result_limit: ResultLimit::None,
    habits: &[TellsNoTokens],
    ..USUAL
};
