//! What differs when an agent is started again in a session that it already has.

use std::collections::BTreeMap;
use std::path::Path;

use courier_core::agents::{CODEX_DATABASE_VARIABLE, Recipe};
use courier_core::model::{Endpoint, Session};
use courier_core::{Harness, variable};

/// What Courier must know of a host's command line. Each list is of words, with spaces between them.
struct Grammar {
    /// The options that give a first prompt or choose a session.
    first_start: &'static str,
    /// The options that take no value. One that is not known is taken to have a value, if a word follows it.
    switches: &'static str,
    /// The options that take every word up to the next option.
    lists: &'static str,
    /// Whether a word that belongs to no option is a prompt.
    takes_prompt: bool,
}

fn grammar(harness: Harness) -> Grammar {
    let plain = Grammar { first_start: "", switches: "", lists: "", takes_prompt: false };
    match harness {
        Harness::Claude => Grammar {
            first_start: "--session-id -r --resume -c --continue --fork-session --from-pr --teleport --file",
            switches: "-c --continue --fork-session --dangerously-skip-permissions --allow-dangerously-skip-permissions \
                --allow-account-switch --ax-screen-reader --bare --brief --chrome --no-chrome --disable-slash-commands \
                --exclude-dynamic-system-prompt-sections --ide --restricted --safe-mode --strict-mcp-config --tmux --verbose",
            lists: "--add-dir --allowedTools --allowed-tools --disallowedTools --disallowed-tools --betas --file \
                --mcp-config --tools --channels --dangerously-load-development-channels",
            takes_prompt: true,
        },
        // Its words `resume`, `fork` and a session's id go as a prompt does.
        Harness::Codex => Grammar {
            first_start: "-i --image --last --all",
            switches: "--last --all --strict-config --oss --approve-for-me --dangerously-bypass-approvals-and-sandbox --yolo \
                --dangerously-bypass-hook-trust --full-auto --worktree --search --no-alt-screen --no-daemon",
            lists: "-i --image",
            takes_prompt: true,
        },
        Harness::Gemini => Grammar {
            first_start: "-i --prompt-interactive -r --resume --session-id --session-file",
            switches: "-d --debug --skip-trust -s --sandbox -y --yolo --screen-reader --raw-output --accept-raw-output-risk",
            lists: "",
            takes_prompt: true,
        },
        Harness::Kimi => Grammar {
            first_start: "-S --session -c --continue",
            switches: "-c --continue",
            ..plain
        },
        Harness::Opencode => Grammar {
            first_start: "--prompt -s --session -c --continue --fork",
            switches: "-c --continue --fork",
            ..plain
        },
        Harness::Copilot => Grammar {
            first_start: "-i --interactive -r --resume --continue --session-id -n --name --attachment",
            switches: "--continue",
            ..plain
        },
        Harness::Zcode | Harness::Shell => plain,
    }
}

/// The recipe without the arguments that belong to its first start.
pub fn again(recipe: Recipe) -> Recipe {
    let Grammar { first_start, switches, lists, takes_prompt } = grammar(recipe.harness);
    let has = |list: &str, option: &str| list.split_whitespace().any(|word| word == option);
    let (mut kept, mut words) = (Vec::new(), recipe.arguments.iter().peekable());
    while let Some(word) = words.next() {
        if takes_prompt && word == "--" {
            break;
        }
        let (option, inline_value) =
            word.split_once('=').map_or((word.as_str(), false), |(name, _)| (name, true));
        let is_option = option.starts_with('-');
        let most_values = match option {
            _ if !is_option || inline_value || has(switches, option) => 0,
            _ if has(lists, option) => usize::MAX,
            _ => 1,
        };
        let values =
            std::iter::from_fn(|| words.next_if(|next| !next.starts_with('-'))).take(most_values);
        let whole: Vec<_> = std::iter::once(word).chain(values).cloned().collect();
        let is_for_first_start = if is_option { has(first_start, option) } else { takes_prompt };
        // With no name, it would make another worktree.
        let makes_a_worktree =
            matches!(whole.as_slice(), [bare] if bare == "-w" || bare == "--worktree");
        if !is_for_first_start && !makes_a_worktree {
            kept.extend(whole);
        }
    }
    Recipe { arguments: kept, ..recipe }
}

/// The variables that tell a host where its settings and its sessions are.
pub fn state_variable_names(harness: Harness) -> &'static [&'static str] {
    match harness {
        Harness::Claude => &["CLAUDE_CONFIG_DIR"],
        Harness::Codex => &["CODEX_HOME", CODEX_DATABASE_VARIABLE],
        Harness::Gemini => &["GEMINI_CLI_HOME"],
        Harness::Kimi => &["KIMI_CODE_HOME"],
        Harness::Copilot => &["COPILOT_HOME"],
        Harness::Opencode => &[
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "XDG_STATE_HOME",
            "OPENCODE_CONFIG",
            "OPENCODE_CONFIG_DIR",
            "OPENCODE_DB",
        ],
        Harness::Zcode | Harness::Shell => &[],
    }
}

/// Those of them that this process has.
pub fn state_variables(harness: Harness) -> BTreeMap<String, String> {
    let names = state_variable_names(harness).iter();
    names.filter_map(|name| Some(((*name).to_owned(), variable(name)?))).collect()
}

/// The same, with those that it lacks taken from what the session's hooks have reported.
pub fn state_variables_of(session: &Session) -> BTreeMap<String, String> {
    let Endpoint { home, access, .. } = &session.endpoint;
    let home = match session.harness {
        // Its variable names the folder that holds `.gemini`.
        Harness::Gemini => home.as_deref().and_then(Path::parent),
        // Its settings folder does not tell where its sessions are.
        Harness::Opencode => None,
        _ => home.as_deref(),
    };
    let names = state_variable_names(session.harness).iter();
    let reported = names
        .zip([home, access.database_home.as_deref()])
        .filter_map(|(name, folder)| Some(((*name).to_owned(), folder?.to_str()?.to_owned())));
    reported.chain(state_variables(session.harness)).collect()
}
