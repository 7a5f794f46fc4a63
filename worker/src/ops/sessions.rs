//! Lists and registers sessions, and finds out which have ended.

use std::collections::HashMap;
use std::path::PathBuf;

use courier_core::mailbox::{Sighting, Window};
use courier_core::model::{Binding, Contract, Endpoint, Session, StateName};
use courier_core::protocol::{Folder, Origin};
use courier_core::{Harness, Project, Result, SessionKey};

use super::Call;
use crate::routes::liveness;
use crate::runtime::blocking;

/// A closed session is listed only if it is among this many that were seen last.
const NEWEST_CONSIDERED: usize = 1_000;

/// Which sessions to list. Whatever is absent leaves none out.
pub struct Filter {
    /// Only those of this folder's project.
    pub project: Option<PathBuf>,
    pub only_live: bool,
    pub harness: Option<Harness>,
    pub state: Option<StateName>,
    /// A part of an alias, a name, a title, a folder or an id.
    pub text: Option<String>,
}

pub struct Listed {
    /// The newest first.
    pub sessions: Vec<Session>,
    /// How many more would be listed, but for their project.
    pub elsewhere: usize,
    pub bindings: Vec<Binding>,
}

pub async fn list(call: &Call, filter: Filter) -> Result<Listed> {
    refresh(call).await?;
    let (mut sessions, bindings) = call.worker().read(|view| {
        let mut sessions = view.online_sessions()?;
        if !filter.only_live {
            let newest = view.sessions(Window::first(NEWEST_CONSIDERED))?.items;
            sessions.extend(newest.into_iter().filter(|session| !session.online));
        }
        Ok((sessions, view.bindings()?))
    })?;
    sessions.sort_by(|a, b| b.seen_at.0.total_cmp(&a.seen_at.0));
    blocking(move || {
        sessions.retain(|session| filter.admits(session, &bindings));
        let anywhere = sessions.len();
        if let Some(project) = filter.project.map(Project::of) {
            keep_those_of(&project, &mut sessions);
        }
        Listed { elsewhere: anywhere - sessions.len(), sessions, bindings }
    })
    .await
}

impl Filter {
    fn admits(&self, session: &Session, bindings: &[Binding]) -> bool {
        let mentions = |text: &String| {
            let aliases = bindings.iter().filter(|it| it.session_id == session.session_id);
            let names = aliases.map(|it| &it.alias).chain(&session.name).map(|name| name.as_str());
            let mut words =
                names.chain([&session.title, &session.cwd, session.session_id.as_str()]);
            words.any(|word| word.to_lowercase().contains(&text.to_lowercase()))
        };
        self.harness.is_none_or(|harness| harness == session.own_harness())
            && self.state.is_none_or(|state| state == session.state.name())
            && self.text.as_ref().is_none_or(mentions)
    }
}

/// A session whose folder is unknown stays, since it may be of any project.
fn keep_those_of(project: &Project, sessions: &mut Vec<Session>) {
    let mut belongs = HashMap::from([(String::new(), true)]);
    sessions.retain(|session| {
        *belongs.entry(session.cwd.clone()).or_insert_with(|| Project::of(&session.cwd) == *project)
    });
}

/// Records the contract of a server that this host has started, for its sessions that never call it.
pub async fn see_server(call: &Call, harness: Harness, endpoint: &Endpoint) -> Result<()> {
    let (Some(host), contract) = (endpoint.host.clone(), call.contract()) else { return Ok(()) };
    call.worker().write_unsynced(move |tx| tx.see_server(harness, &host, contract)).await
}

/// Records that the session calls a server with this contract.
pub async fn settle_contract(call: &Call, session: SessionKey, contract: Contract) -> Result<()> {
    if !call.worker().read(|view| view.would_settle_contract(&session, contract))? {
        return Ok(());
    }
    call.worker().write_unsynced(move |tx| tx.settle_contract(&session, contract)).await
}

/// Marks the sessions whose host has ended as offline.
pub async fn refresh(call: &Call) -> Result<()> {
    liveness::refresh(call.worker()).await
}

/// Finds the host in which the calling hook or relay runs.
pub async fn locate(call: &Call, origin: &Origin) -> Result<Endpoint> {
    liveness::endpoint_of(origin, call.config_file()).await
}

pub async fn driven_over(
    call: &Call,
    harness: Harness,
    origin: &Origin,
) -> Result<Option<SessionKey>> {
    liveness::driven_session_over(call.worker(), harness, origin.pid).await
}

/// Registers a session that its host has named in a tool call. It can then send and be bound, even
/// if the host does not run Courier's hooks.
pub async fn register(
    call: &Call,
    session: SessionKey,
    endpoint: &Endpoint,
    folder: &str,
) -> Result<()> {
    let known = call.worker().read(|view| view.session(&session))?;
    if known.as_ref().is_some_and(|known| known.online && known.endpoint.host == endpoint.host) {
        return Ok(());
    }
    if let Some((known, host)) = known.zip(endpoint.host.clone())
        && liveness::is_a_run_beside(&known, host).await?
    {
        return Ok(());
    }
    let sighting = Sighting {
        title: None,
        folder: Some(Folder::Guess(folder.to_owned())),
        endpoint: Some(endpoint.clone()),
    };
    call.worker().write_unsynced(move |tx| tx.see_session(&session, &sighting)).await
}
