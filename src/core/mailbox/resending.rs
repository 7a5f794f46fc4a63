//! Moving an open task to another session, as a new task that supersedes the old.

use super::addresses::Address;
use super::endings::Conclusion;
use super::sending::set_start;
use super::{Starts, Tx};
use crate::model::{Actor, Ending, Mail, NoticeKind, Party, TaskRecord, WakeOptions};
use crate::wire::Status;
use crate::{Alias, Error, MessageId, RequestKey, Result};

impl Tx<'_> {
    /// Sends an open task anew, to the session that `alias` names now. Without one, the task's own alias.
    pub fn resend(
        &self,
        key: &RequestKey,
        id: &MessageId,
        (alias, expect_revision): (Option<&Alias>, Option<u32>),
        (wake, starts): (WakeOptions, &Starts),
        actor: &Party,
    ) -> Result<Status> {
        let new = self.once(key, "resend", || {
            let Mail::Task(old) = self.mail(id)? else { return Err(not_an_open_task(id)) };
            self.check_owner(&old.task, actor)?;
            check_limit(&old, actor)?;
            let mut to = self.address_of(alias.unwrap_or(&old.task.target))?;
            check_resend(&old, &to)?;
            self.check_reachable(&to, expect_revision, Some(wake))?;
            let mut brief = old.task.brief.clone();
            self.check_reviewer(&brief, &to)?;
            if brief.step.is_some() {
                to = self.address_in_plan(&to.alias)?;
            }
            self.check_for_pool(&to, brief.kind, brief.gates.as_ref())?;
            set_start(&mut brief, starts, &to)?;
            if let Some(gates) = &mut brief.gates {
                gates.spent_before = old.spent_rounds();
            }
            let waking = (Some(wake), u32::MAX);
            let new = MessageId::generate();
            if brief.is_review_from_elsewhere() {
                brief.review_of = Some(new.clone());
            }
            let new = self.store_task(new, &brief, &to, waking, Actor::Party(actor))?;
            self.pass_arrival(old.task.seq, &new)?;
            self.replace_review(&old, Some((&new, &to.alias)))?;
            self.pass_step(&old.task, &new)?;
            self.supersede(*old, &new, &to.alias, actor)?;
            Ok(new)
        })?;
        self.status(&new)
    }

    fn supersede(
        &self,
        mut old: TaskRecord,
        new: &MessageId,
        moved_to: &Alias,
        actor: &Party,
    ) -> Result<()> {
        self.pass_followers(&old.task.id, new)?;
        let superseded = Conclusion {
            superseded_by: Some(new.clone()),
            ..Conclusion::because(Ending::Cancelled, format!("it was superseded by {new}"))
        };
        self.end_early(&mut old, superseded, Actor::Party(actor))?;
        if *actor == old.task.brief.sender.party || old.task.brief.step.is_some() {
            return Ok(());
        }
        let text =
            format!("Your task {} was moved to `{moved_to}`, and is now {new}.", old.task.id);
        self.notify(NoticeKind::Recap, &old, &text)
    }
}

/// An agent may not get a task past a limit by moving it.
fn check_limit(old: &TaskRecord, actor: &Party) -> Result<()> {
    match old.delivery.hold_reason() {
        Some(limit) if limit.is_a_limit() && *actor != Party::Operator => {
            Err(Error::refused(format!("{} is held at a limit. {}", old.task.id, limit.remedy())))
        }
        _ => Ok(()),
    }
}

fn check_resend(old: &TaskRecord, to: &Address) -> Result<()> {
    let id = &old.task.id;
    match old.task.state.end().map(|end| &end.superseded_by) {
        Some(Some(new)) => Err(Error::refused(format!("{id} was already superseded by {new}."))),
        Some(None) => Err(not_an_open_task(id)),
        None if old.is_unassigned() && to.alias == old.task.target => Err(Error::refused(format!(
            "{id} already waits for `{}`. Name another alias or pool.",
            to.alias
        ))),
        None if to.pin.party == old.assignment.pin.party && !old.is_unassigned() => {
            Err(Error::refused(format!(
                "`{}` names the session that already has {id}. Name another alias, or rebind this one first.",
                to.alias
            )))
        }
        None => Ok(()),
    }
}

fn not_an_open_task(id: &MessageId) -> Error {
    Error::refused(format!("{id} is not an open task. Send a new message instead."))
}
