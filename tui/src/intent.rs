//! What passes between the dialogs and the actions: an [`Intent`] before the operator confirms it,
//! and a [`Decision`] after.

use std::path::PathBuf;

use courier_core::agents::Record;
use courier_core::mailbox::View;
use courier_core::model::Binding;
use courier_core::protocol::Request;
use courier_core::wire::{Cancelled, Status};
use courier_core::workspace::{OpenWorkspace, PermissionMode};
use courier_core::{Alias, Error, Harness, MessageId, Result, SessionKey, limits};
use serde::Deserialize;

/// What the operator has asked for, and has yet to confirm.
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

/// What the operator has confirmed, to be carried out.
#[derive(Clone, Debug)]
pub struct Decision {
    pub deed: Deed,
    /// A message whose wake must still be as the dialog described it.
    pub premise: Option<Status>,
    /// What to tell the operator afterwards.
    pub done: String,
}

/// What the console reads of the worker's reply. The rest arrives with the next load.
#[derive(Deserialize)]
pub struct Reply {
    #[serde(flatten)]
    cancelled: Option<Cancelled>,
}

/// A task that the operator is typing.
#[derive(Clone, Debug)]
pub struct Draft {
    pub to: Binding,
    pub text: String,
}

impl Draft {
    /// `None` while it is empty or over the limit.
    pub fn intent(&self) -> Option<Intent> {
        limits::check_body(&self.text).ok().map(|()| Intent::Send(self.clone()))
    }
}

impl Decision {
    pub fn new(deed: impl Into<Deed>, done: String) -> Self {
        Self { deed: deed.into(), premise: None, done }
    }

    /// A cancellation's outcome is known only once the worker has made it.
    pub fn report(self, reply: &Reply) -> String {
        match &reply.cancelled {
            Some(cancelled) => format!("{}: {}", self.done, cancelled.explanation()),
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
