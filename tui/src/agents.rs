//! The rows of the Agents pane: one for each thing that needs the person, then the other agents.

use std::collections::HashSet;
use std::path::Path;

use courier_core::mailbox::{Scope, SessionFilter, SessionSort, View};
use courier_core::model::{Clash, Item, MessageState, Party, Session};
use courier_core::wire::Message;
use courier_core::{MessageId, Project, Result, SessionKey, branch_of};

/// Which row is meant. An agent moves between a row of its own and that of its item, and is followed.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentKey {
    item: Option<String>,
    session: Option<SessionKey>,
}

/// An agent, an item of `courier attention`, or an item with the agent that it concerns.
#[derive(Clone, Debug)]
pub struct AgentRow {
    /// The item's, or else the session's.
    pub id: String,
    pub need: Option<Item>,
    pub agent: Option<Agent>,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub session: Session,
    /// As in `shop@main`.
    pub project: String,
    pub in_hand: Option<Message>,
    /// Its oldest task that is at a gate.
    pub at_gate: Option<Message>,
    pub open_tasks: u64,
    pub clashes: Vec<Clash>,
}

pub fn keys(
    view: &View,
    items: &[Item],
    (filter, sort): (SessionFilter, SessionSort),
    search: &str,
) -> Result<Vec<AgentKey>> {
    let lists_items = matches!(filter, SessionFilter::Online | SessionFilter::All);
    let mut keys: Vec<_> = (items.iter())
        .filter(|item| lists_items && mentions(item, search))
        .map(|item| AgentKey { item: Some(item.id()), session: session_of(item) })
        .collect();
    let listed: HashSet<_> = keys.iter().filter_map(|key| key.session.clone()).collect();
    let others = view.session_keys(filter, sort, search)?.into_iter();
    let others = others.filter(|session| !listed.contains(session));
    keys.extend(others.map(|session| AgentKey { item: None, session: Some(session) }));
    Ok(keys)
}

fn mentions(item: &Item, search: &str) -> bool {
    let alias = item.alias.as_ref().map_or("", |alias| alias.as_str());
    let text = format!("{} {} {alias} {}", item.id(), item.kind, item.detail);
    text.to_lowercase().contains(&search.to_lowercase())
}

fn session_of(item: &Item) -> Option<SessionKey> {
    match &item.party {
        Some(Party::Session(session)) => Some(session.clone()),
        Some(Party::Operator | Party::Nobody) | None => None,
    }
}

impl AgentKey {
    /// Where the same row is now, or else the first row of the same agent.
    pub fn position_in(&self, keys: &[Self]) -> Option<usize> {
        let is_same_agent = |key: &Self| self.session.is_some() && key.session == self.session;
        keys.iter().position(|key| key == self).or_else(|| keys.iter().position(is_same_agent))
    }

    pub fn row(&self, view: &View, items: &[Item]) -> Result<Option<AgentRow>> {
        let need = self.item.as_ref().and_then(|id| items.iter().find(|item| item.id() == *id));
        let session = self.session.as_ref().map(|key| view.session(key)).transpose()?.flatten();
        let id = self.item.clone().or(session.as_ref().map(|it| it.session_id.to_string()));
        let agent = session.map(|session| Agent::read(view, session)).transpose()?;
        Ok(id.map(|id| AgentRow { id, need: need.cloned(), agent }))
    }
}

impl Agent {
    fn read(view: &View, session: Session) -> Result<Self> {
        let party = session.party();
        Ok(Self {
            project: project_of(Path::new(&session.cwd)),
            in_hand: view.task_in_hand(&party)?.map(|status| status.message),
            at_gate: view.task_at_gate(&party)?.map(|status| status.message),
            clashes: view.clashes_of(&party)?,
            open_tasks: view.message_counts(Scope::To(&party))?.of(&MessageState::OPEN),
            session,
        })
    }

    /// The task that its row shows.
    pub fn task(&self) -> Option<&Message> {
        self.in_hand.as_ref().or(self.at_gate.as_ref())
    }

    pub fn waiting(&self) -> u64 {
        self.open_tasks.saturating_sub(self.task().is_some().into())
    }
}

fn project_of(folder: &Path) -> String {
    let root = Project::root_of(folder);
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    branch_of(folder).map_or_else(|| name.to_string(), |branch| format!("{name}@{branch}"))
}

impl AgentRow {
    pub fn session(&self) -> Option<&Session> {
        self.agent.as_ref().map(|agent| &agent.session)
    }

    /// The message that an action on this row is about: the item's, or else the task in hand.
    pub fn message(&self) -> Option<&MessageId> {
        match &self.need {
            Some(item) => item.message_id.as_ref(),
            None => Some(&self.agent.as_ref()?.task()?.id),
        }
    }
}
