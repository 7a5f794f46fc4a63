//! The rows of the Workspace pane. They come from the worker, not from the mailbox.

use courier_core::workspace::{
    CallOutcome, Entrance, LoggedCall, OpenWorkspace, ProxiedServer, WorkspaceStatus,
};

#[derive(Clone, Debug)]
pub struct WorkspaceRow {
    pub id: String,
    pub item: Item,
}

#[derive(Clone, Debug)]
pub enum Item {
    Problem(String),
    Open(OpenWorkspace),
    /// HTTP with no project, which serves the mailbox tools alone.
    Address(String),
    Server(ProxiedServer),
    Call(LoggedCall),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    All,
    Calls,
    Trouble,
}

pub fn is_in_use(status: &WorkspaceStatus) -> bool {
    status.url.is_some()
        || !status.workspaces.is_empty()
        || !status.calls.is_empty()
        || !status.problems.is_empty()
}

pub fn rows(status: &WorkspaceStatus, shown: Shown, search: &str) -> Vec<WorkspaceRow> {
    let has_project = status.workspaces.iter().any(|open| open.entrance == Entrance::Http);
    let items = (status.workspaces.iter().cloned().map(Item::Open))
        .chain(status.url.clone().filter(|_| !has_project).map(Item::Address))
        .chain(status.problems.iter().cloned().map(Item::Problem))
        .chain(status.servers.iter().cloned().map(Item::Server))
        .chain(status.calls.iter().cloned().map(Item::Call));
    let search = search.to_lowercase();
    items
        .filter(|item| item.is(shown) && item.name().to_lowercase().contains(&search))
        .map(|item| WorkspaceRow { id: item.id(), item })
        .collect()
}

impl Item {
    pub fn name(&self) -> String {
        match self {
            Self::Problem(text) | Self::Address(text) => text.clone(),
            Self::Open(open) => open.grant.project.display().to_string(),
            Self::Server(server) => server.name.clone(),
            Self::Call(call) => call.tool.clone(),
        }
    }

    fn id(&self) -> String {
        match self {
            Self::Problem(text) => format!("problem {}", &courier_core::digest(text)[..8]),
            Self::Open(OpenWorkspace { entrance: Entrance::Stdio(relay), .. }) => {
                format!("stdio {}", relay.as_str())
            }
            Self::Open(_) | Self::Address(_) => "http".to_owned(),
            Self::Server(server) => courier_core::text::one_line(&server.name),
            Self::Call(call) => format!("call {}", call.number),
        }
    }

    fn is(&self, shown: Shown) -> bool {
        match (shown, self) {
            (Shown::All, _)
            | (Shown::Calls, Self::Call(_))
            | (Shown::Trouble, Self::Problem(_)) => true,
            (Shown::Trouble, Self::Server(server)) => server.last_failure.is_some(),
            (Shown::Trouble, Self::Call(call)) => {
                !matches!(call.outcome, CallOutcome::Ok | CallOutcome::Running)
            }
            _ => false,
        }
    }
}
