//! Each host's command line. Nothing here goes through a shell, or loosens a host's permissions.

use std::path::{Path, PathBuf};

use courier_core::agents::{
    CODEX_SOCKET_VARIABLE, DRIVEN_VARIABLE, GREETING, Interface, KEEPER_VARIABLE, Placement,
    Recipe, Record,
};
use courier_core::config::{AgentProgram, Config};
use courier_core::hosts::{Greeting, Resume, WayIn};
use courier_core::{Error, Harness, Result, Setup, platform};
use portable_pty::CommandBuilder;

use super::restart;

/// Tells a plugin which session its host has resumed, where the host has no event for that.
const RESUMED_VARIABLE: &str = "COURIER_RESUMED";
/// What a terminal, or Courier, has told the program that starts an agent. The agent is in neither.
const INHERITED: &[&str] =
    &[RESUMED_VARIABLE, DRIVEN_VARIABLE, CODEX_SOCKET_VARIABLE, "TMUX", "TMUX_PANE"];

/// The one executable that may be started for a harness.
pub struct HostProgram {
    pub path: PathBuf,
    pub settings: AgentProgram,
}

impl HostProgram {
    /// `agent` is the `NAME` of its `[agents.NAME]`.
    pub fn find(config: &Config, agent: &str) -> Result<Self> {
        let settings = config.agents.of(agent);
        let name = settings.executable().unwrap_or_else(|| agent.into());
        let path = which::which(&name).map_err(|_| {
            Error::not_found(format!(
                "cannot find the program `{}`. Install it, or name it as `executable` under [agents.{agent}] in the config file.",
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
    let host = HostProgram::find(&setup.config()?, recipe.program_name())?;
    let (program, words) = command_line(setup, record, &host);
    check_for_batch_file(program, &words)?;
    let mut command = CommandBuilder::new(program);
    command.args(words);
    command.cwd(&recipe.cwd);
    // On Windows the builder starts from the registry's variables, whose PATH is not the caller's.
    command.env_clear();
    std::env::vars_os().for_each(|(name, value)| command.env(name, value));
    let hosts = Harness::ALL.iter().filter_map(|harness| harness.facts().program.as_ref());
    let of_sessions = hosts.flat_map(|program| program.session_variables);
    let of_state = restart::state_variable_names(recipe.harness);
    INHERITED.iter().chain(of_sessions).chain(of_state).for_each(|name| command.env_remove(name));
    recipe.state_variables.iter().flatten().for_each(|(name, value)| command.env(name, value));
    if record.placement != Placement::Wrapped {
        command.env("TERM", "xterm-256color");
    }
    host.settings.variables().for_each(|(name, value)| command.env(name, value));
    command.env(KEEPER_VARIABLE, keeper);
    let greeting = recipe.harness.facts().program.as_ref().map(|program| program.greeting);
    if let (Some(Greeting::OptionUnlessResumed(_)), Some(id)) = (greeting, &recipe.session_id) {
        command.env(RESUMED_VARIABLE, id.as_str());
    }
    Ok(command)
}

/// The program that the keeper runs, which is the host or Courier in its place, and its arguments.
fn command_line<'a>(
    setup: &'a Setup,
    record: &Record,
    host: &'a HostProgram,
) -> (&'a Path, Vec<String>) {
    let recipe = &record.recipe;
    let given: Vec<_> = host.settings.args.iter().chain(&recipe.arguments).cloned().collect();
    let under = |own: Vec<String>, words: Vec<String>| {
        let program = vec![format!("--program={}", host.path.display()), "--".into()];
        (setup.program.as_path(), [own, program, words].concat())
    };
    match recipe.interface {
        Interface::Terminal if takes_own_server(recipe.harness, &given) => {
            under(vec!["serve-codex".into()], host_words(record, given))
        }
        Interface::Terminal => (&host.path, host_words(record, given)),
        Interface::AppServer { turn_seconds } => {
            under(driver_words("drive-codex", setup, recipe, turn_seconds), given)
        }
        Interface::Acp { turn_seconds } => {
            let mut own = driver_words("drive-acp", setup, recipe, turn_seconds);
            own.push(format!("--harness={}", recipe.harness));
            own.extend(recipe.agent.iter().map(|agent| format!("--agent={agent}")));
            own.extend(host.settings.acp_mode.iter().map(|mode| format!("--mode={mode}")));
            under(own, [host.settings.acp_args.clone().unwrap_or_default(), given].concat())
        }
    }
}

fn driver_words(verb: &str, setup: &Setup, recipe: &Recipe, turn_seconds: f64) -> Vec<String> {
    let mut words = vec![
        verb.to_owned(),
        format!("--db={}", setup.mailbox.database().display()),
        format!("--apps={}", setup.config_path().display()),
        format!("--turn-timeout={turn_seconds}"),
    ];
    words.extend(recipe.model.iter().map(|model| format!("--model={model}")));
    words.extend(recipe.session_id.iter().map(|id| format!("--resume={id}")));
    words
}

/// Codex's terminal passes these options on to a server. Any other might be lost on the way, and a limit with it.
fn takes_own_server(harness: Harness, arguments: &[String]) -> bool {
    const PASSED_ON: &[&str] = &["--sandbox", "-s", "--ask-for-approval", "-a", "--model", "-m"];
    let words: Vec<_> = arguments.iter().flat_map(|argument| argument.splitn(2, '=')).collect();
    harness.facts().way_in == WayIn::CodexServer
        && platform::HAS_UNIX_SOCKETS
        && words.chunks(2).all(|option| matches!(option, [name, _] if PASSED_ON.contains(name)))
}

fn host_words(record: &Record, given: Vec<String>) -> Vec<String> {
    let recipe = &record.recipe;
    let Some(program) = &recipe.harness.facts().program else { return given };
    let option = |name: &str, value: Option<&str>| match value {
        Some(value) if program.grammar.takes_equals => vec![format!("{name}={value}")],
        Some(value) => vec![name.into(), value.into()],
        None => Vec::new(),
    };
    let (model, id) = (
        option("--model", recipe.model.as_deref()),
        recipe.session_id.as_ref().map(|id| id.as_str()),
    );
    let greeting = (record.placement != Placement::Wrapped).then_some(GREETING);
    let Resume::Option(resume) = program.resume else {
        // On Codex's shared daemon, a thread would be no part of this process, and would outlive a stop.
        let first = id.map(|_| "resume").into_iter().chain(["--no-daemon"]).map(String::from);
        let last: Vec<_> = id.into_iter().chain(greeting).map(String::from).collect();
        let divider = (!last.is_empty()).then(|| "--".to_owned());
        return first.chain(model).chain(given).chain(divider).chain(last).collect();
    };
    let prompt = match program.greeting {
        Greeting::Option(name) => option(name, greeting),
        Greeting::OptionUnlessResumed(name) if id.is_none() => option(name, greeting),
        _ => Vec::new(),
    };
    [given, model, option(resume, id), prompt].concat()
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
