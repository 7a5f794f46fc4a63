//! Admitting an agent, and starting its keeper.

use std::process::{Command, Stdio};

use courier_core::agents::{AgentId, Interface, Placement, Recipe, Record, Roster, State};
use courier_core::client::Client;
use courier_core::config::Config;
use courier_core::hosts::WayIn;
use courier_core::launch::Start;
use courier_core::mailbox::{Reader, View};
use courier_core::model::Session;
use courier_core::protocol::Request;
use courier_core::{Error, Result, SessionKey, Setup, Timestamp, limits, platform};

use super::pane::Multiplexer;
use super::ready::check_interrupt;
use super::{HostProgram, check_model};

/// Everything that can be refused before anything is made.
pub fn check(setup: &Setup, recipe: &Recipe, placement: Placement) -> Result<()> {
    let config = setup.config()?;
    check_interface(&config, recipe)?;
    if !recipe.cwd.is_dir() {
        let folder = recipe.cwd.display();
        return Err(Error::invalid(format!("{folder} is not a folder. Name one that exists.")));
    }
    recipe.model.as_deref().map_or(Ok(()), check_model)?;
    HostProgram::find(&config, recipe.program_name())?;
    if is_visible(placement) {
        Multiplexer::find()?;
    }
    Ok(())
}

fn check_interface(config: &Config, recipe: &Recipe) -> Result<()> {
    let (name, facts) = (recipe.program_name(), recipe.harness.facts());
    let speaks_acp = config.agents.of(name).acp_args.is_some();
    Err(Error::invalid(match recipe.interface {
        Interface::Terminal | Interface::AppServer { .. } if recipe.agent.is_some() => {
            format!("Courier knows {name} only through ACP. Use `courier spawn {name} --acp`.")
        }
        Interface::Terminal if facts.program.is_none() => {
            format!("{name} has no program that Courier can start.")
        }
        Interface::AppServer { .. } if facts.way_in != WayIn::CodexServer => {
            "only Codex runs with no terminal that way. Use --headless or --acp instead.".into()
        }
        Interface::Acp { .. } if !speaks_acp => format!(
            "Courier knows no way to make {name} speak ACP. Use --headless, or give an adapter a table of its own in the \
             config file: [agents.NAME], with `executable`, `acp_args` and `acp_wraps`."
        ),
        _ => return Ok(()),
    }))
}

pub(super) fn is_visible(placement: Placement) -> bool {
    matches!(placement, Placement::Pane | Placement::Tab | Placement::Window)
}

/// Gives the agent one of the places, and its alias.
pub fn admit(setup: &Setup, id: AgentId, recipe: Recipe, placement: Placement) -> Result<Record> {
    check(setup, &recipe, placement)?;
    // This also starts the worker, which a host's first hook would not wait for.
    Client::new(setup, Start::Typed).request::<()>(&Request::RefreshSessions)?;
    Reader::open(&setup.mailbox)?.read(|view| check_sessions(view, &recipe))?;
    let roster = Roster::of(&setup.mailbox);
    let _turn = roster.lock()?;
    let (live, failed): (Vec<_>, _) = roster.all()?.into_iter().partition(Record::is_live);
    let is_namesake =
        |other: &&Record| recipe.alias.is_some() && other.recipe.alias == recipe.alias;
    if let Some(other) = live.iter().find(is_namesake) {
        let alias = other.label();
        return Err(Error::refused(format!(
            "an agent `{alias}` already runs. Choose another name, or run `courier stop {alias}`."
        )));
    }
    if live.len() >= limits::AGENTS {
        return Err(Error::refused(format!(
            "{} agents already run, which is the limit. End one with `courier stop`.",
            limits::AGENTS
        )));
    }
    failed.iter().filter(is_namesake).try_for_each(|other| roster.stop(other))?;
    let (started_at, state) = (Timestamp::now(), State::Starting);
    let record = Record {
        id,
        recipe,
        placement,
        started_at,
        state,
        process: None,
        host: None,
        tokens: None,
        lacks_tools: false,
        was_ready: false,
    };
    roster.store(&record).map(|()| record)
}

/// A killed host's session stays online until a worker has looked.
pub fn is_open(session: &Session) -> bool {
    session.online && !session.endpoint.host.as_ref().is_some_and(platform::has_ended)
}

fn check_sessions(view: &View, recipe: &Recipe) -> Result<()> {
    let is_open = |key: &SessionKey| Ok::<_, Error>(view.session(key)?.is_some_and(|it| it.online));
    let resumed = recipe.session_id.clone().map(|id| SessionKey::new(recipe.harness, id));
    if let Some(session) = &resumed
        && is_open(session)?
    {
        return Err(Error::refused(format!("{session} is already open. Close it first.")));
    }
    recipe.alias.iter().try_for_each(|alias| alias.check_is_local())?;
    let Some(taken) = recipe.alias.as_ref().and_then(|alias| view.binding(alias).ok()) else {
        return Ok(());
    };
    let (alias, holder) = (&taken.alias, taken.session());
    let is_name = taken.revision == 0;
    if Some(&holder) != resumed.as_ref() && (is_name || is_open(&holder)?) {
        return Err(Error::refused(format!(
            "`{alias}` already names {holder}. Choose another name."
        )));
    }
    Ok(())
}

/// Starts `command`, which is Courier itself, as the keeper. The host gets that command's environment.
pub fn launch(
    setup: &Setup,
    mut command: Command,
    id: AgentId,
    recipe: Recipe,
    placement: Placement,
) -> Result<Record> {
    check_interrupt()?;
    let record = admit(setup, id, recipe, placement)?;
    command.args(["keep", record.id.as_str()]).current_dir(setup.mailbox.folder());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    platform::spawn_detached(&mut command).map_err(|cause| {
        let _ = Roster::of(&setup.mailbox).forget(&record.id);
        Error::file("start", &setup.program, cause)
    })?;
    Ok(record)
}
