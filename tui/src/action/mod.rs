//! Guarded actions. A [`Verb`] on a row makes an [`Intent`]; the mailbox's facts turn that into a
//! dialog; and only a confirmed dialog yields a decision for the worker, which checks it again.

mod agents;
mod bind;
mod mode;
mod retry;
mod send;
mod withdraw;

use courier_core::mailbox::View;
use courier_core::{Result, Timestamp};

use crate::dialog::Dialog;
use crate::intent::Intent;
use crate::snapshot::{Detail, Row};
use crate::verb::Verb;
use crate::workspace::Item;

impl Verb {
    /// Whether the key bar offers it. Its key works regardless, and then says why it is refused.
    pub fn suits(self, row: Option<&Row>, detail: &Detail) -> bool {
        let Some(row) = row else { return self == Self::Spawn };
        match (self, row) {
            (Self::Stop, _) => detail.agent.is_some(),
            (Self::Retry, Row::Mail(status)) => status.message.state.awaits_ack(),
            (Self::Cancel, Row::Mail(status)) => status.message.state.is_open(),
            (Self::Resend, Row::Mail(status)) => withdraw::can_be_resent(&status.message),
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
