//! Each host's command line. Nothing here goes through a shell, or loosens a host's permissions.

use std::path::{Path, PathBuf};

use courier_core::agents::{
    CODEX_SOCKET_VARIABLE, GREETING, Interface, KEEPER_VARIABLE, Placement, Recipe, Record,
};
use courier_core::config::{AgentProgram, Config};
use courier_core::{Error, Harness, Result, Setup, platform};
use portable_pty::CommandBuilder;

use super::restart;

/// OpenCode takes no prompt when it resumes, and has no event for that, so its plugin reads this.
const RESUMED_VARIABLE: &str = "COURIER_RESUMED";
/// What a terminal, or the agent that ran Courier, has said of itself. The new host is in neither.
const INHERITED: &[&str] = &[
    RESUMED_VARIABLE,
    CODEX_SOCKET_VARIABLE,
    "TMUX",
    "TMUX_PANE",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_THREAD_ID",
    "COPILOT_AGENT_SESSION_ID",
    "GEMINI_SESSION_ID",
];

/// The one executable that may be started for a harness.
pub struct HostProgram {
    pub path: PathBuf,
    pub settings: AgentProgram,
}

impl HostProgram {
    pub fn find(config: &Config, harness: Harness) -> Result<Self> {
        let settings = config.agents.get(&harness).cloned().unwrap_or_default();
        let name = settings.executable().unwrap_or_else(|| harness.as_str().into());
        let path = which::which(&name).map_err(|_| {
            Error::not_found(format!(
                "cannot find the program `{}`. Install it, or name it as `executable` under [agents.{harness}] in the config file.",
                name.display()
            ))
        })?;
        Ok(Self { path, settings })
    }
}

/// A model's name is put on a command line, where it must not pass for anything else.
pub fn check_model(model: &str) -> Result<()> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-:/@[]+".contains(letter);
    if (1..=128).contains(&model.len()) && !model.starts_with('-') && model.chars().all(allowed) {
        return Ok(());
    }
    Err(Error::invalid(
        "a model's name must be 1 to 128 letters, digits and . _ - : / @ [ ] +, and not start with `-`.",
    ))
}

pub(super) fn build(setup: &Setup, record: &Record, keeper: &Path) -> Result<CommandBuilder> {
    let recipe = &record.recipe;
    let host = HostProgram::find(&setup.config()?, recipe.harness)?;
    let given = host.settings.args.iter().chain(&recipe.arguments).cloned();
    let codex = [format!("--program={}", host.path.display()), "--".into()];
    let (program, words): (_, Vec<_>) = match recipe.interface {
        Interface::Terminal
            if takes_own_server(recipe.harness, &given.clone().collect::<Vec<_>>()) =>
        {
            (
                &setup.program,
                ["serve-codex".into()]
                    .into_iter()
                    .chain(codex)
                    .chain(host_words(record, given))
                    .collect(),
            )
        }
        Interface::Terminal => (&host.path, host_words(record, given)),
        Interface::AppServer { turn_seconds } => {
            let own = [
                "drive-codex".into(),
                format!("--db={}", setup.mailbox.database().display()),
                format!("--apps={}", setup.config_path().display()),
                format!("--turn-timeout={turn_seconds}"),
            ];
            let options = options(recipe, "--resume");
            (&setup.program, own.into_iter().chain(options).chain(codex).chain(given).collect())
        }
    };
    check_for_batch_file(program, &words)?;
    let mut command = CommandBuilder::new(program);
    command.args(words);
    command.cwd(&recipe.cwd);
    let of_state = restart::state_variable_names(recipe.harness);
    INHERITED.iter().chain(of_state).for_each(|name| command.env_remove(name));
    recipe.state_variables.iter().flatten().for_each(|(name, value)| command.env(name, value));
    if record.placement != Placement::Wrapped {
        command.env("TERM", "xterm-256color");
    }
    host.settings.variables().for_each(|(name, value)| command.env(name, value));
    command.env(KEEPER_VARIABLE, keeper);
    if let (Harness::Opencode, Some(id)) = (recipe.harness, &recipe.session_id) {
        command.env(RESUMED_VARIABLE, id.as_str());
    }
    Ok(command)
}

/// Codex's terminal passes these options on to a server. Any other might be lost on the way, and a limit with it.
fn takes_own_server(harness: Harness, arguments: &[String]) -> bool {
    const PASSED_ON: &[&str] = &["--sandbox", "-s", "--ask-for-approval", "-a", "--model", "-m"];
    let words: Vec<_> = arguments.iter().flat_map(|argument| argument.splitn(2, '=')).collect();
    harness == Harness::Codex
        && platform::HAS_UNIX_SOCKETS
        && words.chunks(2).all(|option| matches!(option, [name, _] if PASSED_ON.contains(name)))
}

fn host_words(record: &Record, given: impl Iterator<Item = String>) -> Vec<String> {
    let recipe = &record.recipe;
    let greeting = (record.placement != Placement::Wrapped).then_some(GREETING);
    match recipe.harness {
        // On the shared daemon, a thread would be no part of this process, and would outlive a stop.
        Harness::Codex => {
            let id = recipe.session_id.as_ref().map(|id| id.as_str());
            let first = id.map(|_| "resume").into_iter().chain(["--no-daemon"]).map(String::from);
            let last: Vec<_> = id.into_iter().chain(greeting).map(String::from).collect();
            let divider = (!last.is_empty()).then(|| "--".to_owned());
            first.chain(model(recipe)).chain(given).chain(divider).chain(last).collect()
        }
        Harness::Opencode => {
            let greeting = greeting.filter(|_| recipe.session_id.is_none());
            let prompt = greeting.map(|greeting| format!("--prompt={greeting}"));
            given.chain(options(recipe, "--session")).chain(prompt).collect()
        }
        Harness::Copilot => {
            let prompt = greeting.map(|greeting| format!("--interactive={greeting}"));
            given.chain(options(recipe, "--resume")).chain(prompt).collect()
        }
        Harness::Kimi => given.chain(options(recipe, "--session")).collect(),
        _ => given.chain(options(recipe, "--resume")).collect(),
    }
}

fn model(recipe: &Recipe) -> Option<String> {
    recipe.model.as_ref().map(|model| format!("--model={model}"))
}

fn options(recipe: &Recipe, resume: &str) -> impl Iterator<Item = String> + use<> {
    model(recipe).into_iter().chain(recipe.session_id.as_ref().map(|id| format!("{resume}={id}")))
}

/// npm's launchers on Windows are batch files, whose arguments cmd reads again.
fn check_for_batch_file(program: &Path, words: &[String]) -> Result<()> {
    let extension = program.extension().unwrap_or_default().to_ascii_lowercase();
    let is_unsafe =
        |word: &&String| word.contains(['"', '%', '!', '^', '&', '|', '<', '>', '\r', '\n']);
    match words.iter().find(is_unsafe).filter(|_| extension == "cmd" || extension == "bat") {
        None => Ok(()),
        Some(word) => Err(Error::invalid(format!(
            "{} is a batch file, which would interpret {word:?}. Name the real program in the config file.",
            program.display()
        ))),
    }
}
