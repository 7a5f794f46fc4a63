//! Asking again for a message's wake: as its sender, who may never repeat one, or as the operator, who may.

use super::Tx;
use crate::model::{
    Actor, Delivery, EventKind, Mail, NoticeKind, Party, RetryVerdict, Stage, TaskRecord,
    TaskState, WaitsFor, WakeOptions, WakeState,
};
use crate::wire::Status;
use crate::{Error, MessageId, RequestKey, Result};

impl Tx<'_> {
    /// A sender's request. It adds a missing wake and re-arms one that provably wrote nothing.
    pub fn dispatch(
        &self,
        key: &RequestKey,
        id: &MessageId,
        options: WakeOptions,
        actor: &Party,
    ) -> Result<Status> {
        self.once(key, "dispatch", || {
            let mut mail = self.mail(id)?;
            self.adopt_imported_wake(&mut mail, options)?;
            let has_stopped = match mail.delivery().wake_state() {
                Some(WakeState::Held { reason }) => !reason.is_a_limit(),
                state => matches!(state, None | Some(WakeState::Exhausted)),
            };
            let is_due = !matches!(mail.delivery().stage, Stage::AtGate | Stage::Withheld);
            if has_stopped && is_due && RetryVerdict::of(&mail) == RetryVerdict::Safe {
                self.rearm(mail.delivery_mut(), options, actor, "dispatch")?;
                self.hold_if_rebound(mail.delivery_mut())?;
            }
            Ok(())
        })?;
        self.status(id)
    }

    /// The operator's request. `default` is for a message that never had a wake, and `search_path` for a blocked gate.
    pub fn retry(
        &self,
        key: &RequestKey,
        id: &MessageId,
        force: bool,
        default: WakeOptions,
        search_path: Option<String>,
    ) -> Result<Status> {
        self.once(key, "retry", || {
            let mut mail = self.mail(id)?;
            self.adopt_imported_wake(&mut mail, default)?;
            check_retry(&mail, force)?;
            if let Mail::Task(record) = &mut mail
                && record.open_round().is_some()
            {
                return self.unblock(record, search_path);
            }
            if let Mail::Task(record) = &mail
                && !record.delivery.is_on_its_way()
            {
                return self.wake_to_go_on(record);
            }
            if let Mail::Task(record) = &mail
                && matches!(
                    record.task.state,
                    TaskState::Waiting(WaitsFor::Outlived | WaitsFor::Unprepared)
                )
            {
                return self.retry_pooled(record);
            }
            let options = mail.delivery().wake.as_ref().map_or(default, |wake| wake.options);
            let detail = if force { "forced retry" } else { "retry" };
            self.rearm(mail.delivery_mut(), options, &Party::Operator, detail)?;
            if let Mail::Task(record) = &mail
                && record.task.state == TaskState::Waiting(WaitsFor::HopLimit)
            {
                // A person has spoken, so the chain of hops starts again.
                self.run("UPDATE tasks SET hop = 1 WHERE seq = ?", [record.task.seq])?;
                self.admit(record.task.seq)?;
                mail = self.mail(id)?;
            }
            self.insist(mail.delivery_mut(), force)
        })?;
        self.status(id)
    }

    /// The wake is that of a reminder, and passes an interrupt or a usage limit as a retried wake does.
    fn wake_to_go_on(&self, record: &TaskRecord) -> Result<()> {
        let operator = Actor::Party(&Party::Operator);
        self.record(EventKind::WakeRequested, operator, &record.delivery, "retry")?;
        self.take_up(record.task.seq)?;
        for mut unread in self.unread_notices_about(&record.task.id)? {
            if unread.notice.kind == NoticeKind::Reminder {
                self.insist(&mut unread.delivery, true)?;
            }
        }
        Ok(())
    }

    fn rearm(
        &self,
        delivery: &mut Delivery,
        options: WakeOptions,
        actor: &Party,
        detail: &str,
    ) -> Result<()> {
        self.arm(delivery, options)?;
        self.end_back_off(&delivery.recipient)?;
        self.record(EventKind::WakeRequested, Actor::Party(actor), delivery, detail)
    }

    /// Lets the wake pass an interrupt and the limit on wakes. Only `force` lets it pass a moved alias.
    fn insist(&self, delivery: &mut Delivery, force: bool) -> Result<()> {
        if !force {
            self.hold_if_rebound(delivery)?;
        }
        let is_held = delivery.hold_reason().is_some();
        self.change_wake(delivery, |wake| wake.insisted = !is_held)
    }
}

fn check_retry(mail: &Mail, force: bool) -> Result<()> {
    let id = &mail.delivery().message;
    match RetryVerdict::of(mail) {
        RetryVerdict::Refused(why) => {
            Err(Error::refused(format!("{id} cannot be retried: {why}.")))
        }
        RetryVerdict::NeedsForce(why) if !force => Err(Error::refused(format!(
            "{id} was not retried: {why}. Look at the session first; `courier retry --force` then wakes it."
        ))),
        _ => Ok(()),
    }
}
