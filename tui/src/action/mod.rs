//! Guarded actions. A [`Verb`] on a row makes an [`Intent`]; the mailbox's facts turn that into a
//! dialog; and only a confirmed dialog yields an [`Order`] for the worker, which checks it again.

mod agents;
mod bind;
mod mode;
mod retry;
mod send;
mod withdraw;

use std::path::PathBuf;

use courier_core::agents::Record;
use courier_core::mailbox::View;
use courier_core::model::{Binding, CancelOutcome, Status};
use courier_core::protocol::Request;
use courier_core::workspace::{OpenWorkspace, PermissionMode};
use courier_core::{Alias, Error, Harness, MessageId, Result, SessionKey, Timestamp};
use serde::Deserialize;

use crate::dialog::{Dialog, Draft};
use crate::snapshot::{Detail, Row};
use crate::workspace::Item;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Retry,
    Rebind,
    Bind,
    Send,
    Cancel,
    Resend,
    Mode,
    Spawn,
    Stop,
}

#[derive(Clone, Debug)]
pub enum Intent {
    Retry(MessageId),
    PickSession(Alias),
    PickAlias(SessionKey),
    /// `former` is the binding as the operator saw it when the first dialog opened.
    Bind {
        alias: Alias,
        former: Option<Binding>,
        session: SessionKey,
    },
    WriteToAlias(Alias),
    WriteToSession(SessionKey),
    Send(Draft),
    Cancel(MessageId),
    PickReceiver(MessageId),
    Resend(MessageId, Binding),
    PickMode(OpenWorkspace),
    SetMode(OpenWorkspace, PermissionMode),
    PickHost,
    Spawn(Harness),
    Stop(SessionKey),
}

#[derive(Clone, Debug)]
pub enum Deed {
    Request(Box<Request>),
    Spawn { harness: Harness, cwd: PathBuf },
    Stop(Box<Record>),
}

impl From<Request> for Deed {
    fn from(request: Request) -> Self {
        Self::Request(request.into())
    }
}

#[derive(Clone, Debug)]
pub struct Order {
    pub deed: Deed,
    /// A message whose wake must still be as the dialog described it.
    pub premise: Option<Status>,
    pub done: String,
}

/// What the console reads of the worker's reply. The rest arrives with the next load.
#[derive(Deserialize)]
pub struct Reply {
    outcome: Option<CancelOutcome>,
}

impl Verb {
    pub const ALL: [Self; 9] = [
        Self::Retry,
        Self::Rebind,
        Self::Bind,
        Self::Send,
        Self::Cancel,
        Self::Resend,
        Self::Mode,
        Self::Spawn,
        Self::Stop,
    ];

    /// Its key, its word in the key bar, and its line in the help.
    pub fn spec(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Retry => ("r", "retry", "retry a message's wake"),
            Self::Rebind => ("b", "rebind", "on a message: move its alias"),
            Self::Bind => ("b", "bind", "on a session: give it an alias"),
            Self::Send => ("n", "new", "write a new task for the row's alias"),
            Self::Cancel => ("c", "cancel", "cancel a message"),
            Self::Resend => ("m", "move", "resend a task to another alias"),
            Self::Mode => ("m", "mode", "on a project (pane 5): change its mode"),
            Self::Spawn => ("a", "agent", "in Sessions: start an agent"),
            Self::Stop => ("x", "stop", "end an agent that Courier started"),
        }
    }

    /// Whether the key bar offers it. Its key works regardless, and then says why it is refused.
    pub fn suits(self, row: Option<&Row>, detail: &Detail) -> bool {
        let Some(row) = row else { return self == Self::Spawn };
        match (self, row) {
            (Self::Stop, _) => detail.agent.is_some(),
            (Self::Retry, Row::Mail(status)) => status.message.state.awaits_ack(),
            (Self::Cancel | Self::Resend, Row::Mail(status)) => status.message.can_be_withdrawn(),
            _ => self.on(Some(row)).is_some(),
        }
    }

    pub fn on(self, row: Option<&Row>) -> Option<Intent> {
        if self == Self::Spawn {
            return Some(Intent::PickHost);
        }
        match (self, row?) {
            (Self::Stop, Row::Session(row)) => Some(Intent::Stop(row.session.key())),
            (Self::Retry, Row::Mail(status)) => Some(Intent::Retry(status.message.id.clone())),
            (Self::Rebind, Row::Mail(status)) => {
                Some(Intent::PickSession(status.message.alias.clone()))
            }
            (Self::Bind, Row::Session(row)) => Some(Intent::PickAlias(row.session.key())),
            (Self::Send, Row::Mail(status)) => {
                Some(Intent::WriteToAlias(status.message.alias.clone()))
            }
            (Self::Send, Row::Session(row)) => Some(Intent::WriteToSession(row.session.key())),
            (Self::Cancel, Row::Mail(status)) => Some(Intent::Cancel(status.message.id.clone())),
            (Self::Resend, Row::Mail(status)) => {
                Some(Intent::PickReceiver(status.message.id.clone()))
            }
            (Self::Mode, Row::Workspace(row)) => match &row.item {
                Item::Open(workspace) => Some(Intent::PickMode(workspace.clone())),
                _ => None,
            },
            _ => None,
        }
    }
}

impl Intent {
    pub fn dialog(self, view: &View, now: Timestamp) -> Result<Dialog> {
        match self {
            Self::Retry(id) => retry::dialog(view, id, now),
            Self::PickSession(alias) => bind::pick_session(view, alias),
            Self::PickAlias(session) => bind::pick_alias(view, session),
            Self::Bind { alias, former, session } => bind::confirm(view, alias, former, session),
            Self::WriteToAlias(alias) => send::write_to_alias(view, &alias),
            Self::WriteToSession(session) => send::write_to_session(view, &session),
            Self::Send(draft) => Ok(send::confirm(draft)),
            Self::Cancel(id) => withdraw::cancel(view, id),
            Self::PickReceiver(id) => withdraw::pick_receiver(view, id),
            Self::Resend(id, to) => withdraw::resend(view, id, to),
            Self::PickMode(workspace) => Ok(mode::pick(&workspace)),
            Self::SetMode(workspace, to) => Ok(mode::confirm(workspace, to)),
            Self::PickHost => Ok(agents::pick_host()),
            Self::Spawn(harness) => agents::spawn(harness),
            Self::Stop(session) => agents::stop(view, &session),
        }
    }
}

impl Order {
    fn new(deed: impl Into<Deed>, done: String) -> Self {
        Self { deed: deed.into(), premise: None, done }
    }

    /// A cancellation's outcome is known only once the worker has made it.
    pub fn report(self, reply: &Reply) -> String {
        match reply.outcome {
            Some(outcome) => format!("{}: {}", self.done, outcome.explanation()),
            None => self.done,
        }
    }

    /// A confirmation given for one wake must not force another that has gone out since.
    pub fn check_premise(&self, view: &View) -> Result<()> {
        let Some(seen) = &self.premise else { return Ok(()) };
        let wake = |status: &Status| status.job.as_ref().map(|job| (job.state, job.updated_at));
        let current = view.status(&seen.message.id)?;
        if current.message.state == seen.message.state && wake(&current) == wake(seen) {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{} has changed since the dialog opened, and was not retried. Look at it again.",
            seen.message.id.short()
        )))
    }
}
