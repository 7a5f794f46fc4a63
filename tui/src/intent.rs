//! What passes between the dialogs and the actions: an [`Intent`] before the operator confirms it,
//! and a [`Decision`] after.

use std::path::PathBuf;

use courier_core::agents::{Errand, Record};
use courier_core::mailbox::{PlanOrder, View};
use courier_core::model::{Binding, Item, Terms, Verdict};
use courier_core::plan::PlanName;
use courier_core::protocol::Request;
use courier_core::wire::{Cancelled, Status};
use courier_core::workspace::{OpenWorkspace, PermissionMode};
use courier_core::{Alias, Error, Harness, MessageId, Result, SessionKey, limits};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// What the operator has asked for, and has yet to confirm.
#[derive(Clone, Debug)]
pub enum Intent {
    /// One verb on several rows.
    Each(Vec<Intent>),
    WriteAnswer(Box<Item>),
    /// The item as it was on screen. The worker refuses the verdict if its dialog has changed since.
    Decide(Box<Item>, Verdict),
    Dismiss(Box<Item>),
    /// These two take the id of the review, so that a verdict cannot reach a later round.
    Accept(MessageId),
    WriteRejection(MessageId),
    ShowDiff(MessageId),
    Wake(SessionKey),
    Resume(SessionKey),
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
    Release(MessageId),
    SteerPlan(PlanName, PlanOrder),
    PickMode(OpenWorkspace),
    SetMode(OpenWorkspace, PermissionMode),
    PickProject,
    OpenProject(PathBuf),
    CloseProject(PathBuf),
    PickHost,
    Spawn(Harness),
    Stop(SessionKey),
}

#[derive(Clone, Debug)]
pub enum Deed {
    Request(Box<Request>),
    Errand(Errand),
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
#[serde(untagged)]
pub enum Reply {
    Cancelled(Box<Cancelled>),
    Other(IgnoredAny),
}

/// A task, an answer or a reason that the operator is typing.
#[derive(Clone, Debug)]
pub struct Draft {
    pub purpose: Purpose,
    pub text: String,
    /// For a task: what has been typed for each of [`GATE_LABELS`].
    pub gates: [String; 4],
    /// Which of those the keys go to. With `None`, they go to the text.
    pub field: Option<usize>,
}

pub const GATE_LABELS: [&str; 4] = ["Check", "Review", "Land", "Rounds"];

#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    Rejection(MessageId),
    Task(Binding),
    Answer(Box<Item>),
}

impl Draft {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, text: String::new(), gates: Default::default(), field: None }
    }

    pub fn most_chars(&self) -> usize {
        match self.purpose {
            Purpose::Task(_) => limits::BODY_CHARS,
            Purpose::Answer(_) | Purpose::Rejection(_) => limits::RESULT_CHARS,
        }
    }

    /// Moves on to the next gate's field, and from the last back to the text.
    pub fn next_field(&mut self) {
        let next = self.field.map_or(0, |field| field + 1);
        self.field = Some(next)
            .filter(|next| *next < self.gates.len() && matches!(self.purpose, Purpose::Task(_)));
    }

    pub fn terms(&self) -> Result<Terms> {
        let [check, review, land, rounds] =
            self.gates.each_ref().map(|typed| Some(typed.trim()).filter(|it| !it.is_empty()));
        let rounds = rounds
            .map(str::parse)
            .transpose()
            .map_err(|_| Error::invalid("rounds are a number, such as 3."))?;
        let (review, land) =
            (review.map(str::parse).transpose()?, land.map(str::parse).transpose()?);
        let terms = Terms { check: check.map(str::to_owned), review, land, rounds };
        terms.check_limits().map(|()| terms)
    }

    /// `None` while it is empty or over the limit.
    pub fn intent(&self) -> Option<Intent> {
        let checked = match self.purpose {
            Purpose::Task(_) => limits::check_body(&self.text),
            Purpose::Answer(_) | Purpose::Rejection(_) => limits::check_result(&self.text),
        };
        checked.ok().map(|()| Intent::Send(self.clone()))
    }
}

impl Decision {
    pub fn new(deed: impl Into<Deed>, done: String) -> Self {
        Self { deed: deed.into(), premise: None, done }
    }

    /// A cancellation's outcome is known only once the worker has made it.
    pub fn report(self, reply: &Reply) -> String {
        match reply {
            Reply::Cancelled(cancelled) => format!("{}: {}", self.done, cancelled.explanation()),
            Reply::Other(_) => self.done,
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
