//! The commands for agents that Courier starts.

pub mod control;
pub mod inner;
pub mod layout;
pub mod list;
pub mod proof;
pub mod resume;
pub mod run;
pub mod spawn;
mod terminal;

use std::collections::BTreeMap;
use std::path::PathBuf;

use courier_core::agents::{Interface, Recipe, id_prefix};
use courier_core::model::Session;
use courier_core::{
    Alias, Error, Harness, Result, SessionId, SessionKey, Setup, absolute, client, platform,
};
use courier_launcher::agents::restart;

/// What `spawn` and `run` both take.
#[derive(clap::Args)]
struct HostArgs {
    /// The host to start: claude, codex, copilot, gemini, kilo, kimi, opencode, pi or qwen. With `spawn --acp` also cline, goose, or a NAME from [agents.NAME]
    harness: String,
    /// Its alias [default: its session's two-word name]
    #[arg(long, value_name = "ALIAS")]
    name: Option<Alias>,
    /// Its folder [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The model, as the host names it
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Open this session again; its alias or two-word name will do too
    #[arg(long, value_name = "SESSION_ID")]
    resume: Option<SessionId>,
    /// Passed to the host as they are
    #[arg(last = true, value_name = "HOST ARGS")]
    arguments: Vec<String>,
}

impl HostArgs {
    fn recipe(self, setup: &Setup, interface: Interface) -> Result<Recipe> {
        let Self { harness, name: alias, mut cwd, model, resume: mut session_id, arguments } = self;
        let (harness, agent) = harness_of(setup, harness)?;
        if let Some(named) = session_id
            .as_ref()
            .map(|given| session_named(setup, harness, given))
            .transpose()?
            .flatten()
        {
            // A host looks for a session among those of its folder.
            cwd = cwd.or(Some(PathBuf::from(named.cwd)).filter(|folder| folder.is_dir()));
            session_id = Some(named.session_id);
        }
        let prefix = id_prefix(harness, agent.as_deref());
        if let Some(id) = session_id.as_ref().filter(|id| !id.as_str().starts_with(&prefix)) {
            return Err(Error::invalid(format!(
                "the ids of this agent's sessions begin with `{prefix}`, and {id} does not. `courier sessions` lists them."
            )));
        }
        let state_variables = session_id
            .as_ref()
            .map(|id| where_it_is_kept(setup, harness, id))
            .transpose()?
            .flatten();
        let cwd = platform::canonical(&absolute(&cwd.unwrap_or_else(|| ".".into()))?);
        Ok(Recipe {
            harness,
            agent,
            alias,
            cwd,
            model,
            session_id,
            arguments,
            interface,
            state_variables,
        })
    }
}

/// An agent that is no host of Courier's has the harness `acp`, or that of the host that it wraps, and keeps its own name beside that.
fn harness_of(setup: &Setup, name: String) -> Result<(Harness, Option<String>)> {
    let agents = setup.config()?.agents;
    let known = agents.names();
    if !known.contains(&name) {
        // A mistake of usage, with clap's exit code. Only the config file can tell, so clap could not.
        let cause = format!(
            "Courier cannot start `{name}`. Choose from {}, or add [agents.{name}] with `acp_args` to the config file.\n",
            known.join(", ")
        );
        super::wrong_usage(&clap::Error::raw(clap::error::ErrorKind::InvalidValue, cause));
    }
    Ok(name
        .parse()
        .map_or((agents.of(&name).acp_wraps.unwrap_or(Harness::Acp), Some(name)), |harness| {
            (harness, None)
        }))
}

/// The variables that lead the host to the session, if it would look elsewhere without them.
fn where_it_is_kept(
    setup: &Setup,
    harness: Harness,
    id: &SessionId,
) -> Result<Option<BTreeMap<String, String>>> {
    let key = SessionKey::new(harness, id.clone());
    let home = courier_hooks::origin(harness).home;
    let is_elsewhere = |Session { endpoint, .. }: &Session| {
        endpoint.home != home || endpoint.access.database_home.is_some()
    };
    let session = client::reader(setup)?.read(|view| view.session(&key))?;
    Ok(session.filter(is_elsewhere).as_ref().map(restart::state_variables_of))
}

/// The session that Courier calls by this word, unless the word is itself the id of one. The host knows only ids.
fn session_named(setup: &Setup, harness: Harness, given: &SessionId) -> Result<Option<Session>> {
    client::reader(setup)?.read(|view| {
        let is_an_id = view.session(&SessionKey::new(harness, given.clone()))?.is_some();
        let Some(named) = view.binding(&given.as_str().parse()?).ok().filter(|_| !is_an_id) else {
            return Ok(None);
        };
        if named.harness != harness {
            return Err(Error::invalid(format!(
                "`{given}` names {}, which is no session of {harness}.",
                named.session()
            )));
        }
        view.session(&named.session())
    })
}
