//! Changing one delivery: storing it, and arming, holding or settling its wake.
//!
//! Each function changes the [`Delivery`] that it is given and stores it, so the caller's copy stays current.

use rusqlite::params;

use super::Tx;
use super::rows::Json;
use crate::model::{
    Actor, Binding, Cure, Delivery, DeliverySeq, EventKind, HoldReason, Kind, Party, Stage,
    StallCause, Standing, TaskSeq, Wake, WakeOptions,
};
use crate::{Alias, MessageId, Result};

impl Tx<'_> {
    /// Stores a delivery that is due. With `wake`, its recipient is owed one.
    pub(super) fn add_delivery(
        &self,
        carrying: Carrying,
        recipient: &Party,
        wake: Option<WakeOptions>,
    ) -> Result<Delivery> {
        let mut delivery = Delivery {
            seq: DeliverySeq(0),
            message: carrying.message,
            alias: carrying.alias,
            kind: carrying.kind,
            task: carrying.task,
            recipient: recipient.clone(),
            stage: Stage::Due,
            offered_at: None,
            offered_chars: 0,
            wake: wake.map(|options| Wake::requested(None, options, self.now)),
        };
        let sql = "INSERT INTO deliveries (recipient, kind, task, stage, standing, wake_order, wake) VALUES (?, ?, ?, ?, ?, ?, ?)";
        delivery.seq = DeliverySeq(self.insert(
            sql,
            params![
                recipient,
                delivery.kind,
                delivery.task,
                delivery.stage,
                delivery.wake_standing(),
                delivery.wake_order(),
                delivery.wake.as_ref().map(Json)
            ],
        )?);
        self.touch(recipient);
        if wake.is_some() {
            self.owe_wake(recipient);
        }
        Ok(delivery)
    }

    /// Stores its stage and wake, and the standing that follows from them and from its task's stalls.
    pub(super) fn save(&self, delivery: &Delivery) -> Result<()> {
        let sql = "UPDATE deliveries SET stage = ?, wake = ?, wake_order = ?,
                       standing = coalesce(?, (SELECT 'stalled' FROM stalls WHERE task = deliveries.task AND ?1 <> 'closed')) WHERE seq = ?";
        self.run(
            sql,
            params![
                delivery.stage,
                delivery.wake.as_ref().map(Json),
                delivery.wake_order(),
                delivery.wake_standing(),
                delivery.seq
            ],
        )?;
        self.touch(&delivery.recipient);
        self.touch_task(delivery);
        Ok(())
    }

    /// Changes its wake, if it has one, and stores it.
    pub(super) fn change_wake(
        &self,
        delivery: &mut Delivery,
        change: impl FnOnce(&mut Wake),
    ) -> Result<()> {
        if let Some(wake) = &mut delivery.wake {
            change(wake);
        }
        self.save(delivery)
    }

    /// Makes its wake pending, as if new.
    pub(super) fn arm(&self, delivery: &mut Delivery, options: WakeOptions) -> Result<()> {
        delivery.wake = Some(Wake::requested(delivery.wake.as_ref(), options, self.now));
        self.owe_wake(&delivery.recipient);
        self.cure(delivery, Cure::Moved)?;
        self.save(delivery)
    }

    /// Arms its wake again for a reason of the worker's own, unless its alias has moved meanwhile.
    pub(super) fn wake_again(&self, delivery: &mut Delivery, why: &str) -> Result<()> {
        let Some(options) = delivery.wake.as_ref().map(|wake| wake.options) else { return Ok(()) };
        self.arm(delivery, options)?;
        self.record(EventKind::WakeRequested, Actor::Worker, delivery, why)?;
        self.hold_if_rebound(delivery)
    }

    pub(super) fn hold(
        &self,
        delivery: &mut Delivery,
        reason: HoldReason,
        detail: &str,
    ) -> Result<()> {
        self.change_wake(delivery, |wake| wake.hold(reason, detail, self.now))?;
        let detail = crate::text::cut(detail, crate::limits::ERROR_CHARS);
        self.record(EventKind::WakeHeld, Actor::Worker, delivery, &format!("{reason}: {detail}"))?;
        if reason.stalls_task() {
            self.stall(delivery, StallCause::WakeHeld(reason))?;
        }
        Ok(())
    }

    /// Holds the unsent wakes that went by a binding which has just moved or been removed.
    pub(super) fn hold_unsent_wakes_of(&self, former: &Binding) -> Result<()> {
        let party = former.party();
        self.touch(&party);
        let unfinished = [Standing::Pending, Standing::Waiting, Standing::Working];
        for mut delivery in self.deliveries_to(&party, &unfinished)? {
            if delivery.alias == former.alias {
                // The operator insisted knowing of the earlier binding, not of this change.
                self.change_wake(&mut delivery, |wake| wake.insisted = false)?;
                self.hold_if_rebound(&mut delivery)?;
            }
        }
        Ok(())
    }

    /// Holds an unsent wake whose alias no longer has the revision that its assignment is pinned to.
    pub(super) fn hold_if_rebound(&self, delivery: &mut Delivery) -> Result<()> {
        let is_insisted = delivery.wake.as_ref().is_some_and(|wake| wake.insisted);
        if !delivery.is_unsent() || is_insisted {
            return Ok(());
        }
        let sql = "SELECT revision FROM assignments WHERE task = ? AND delivery = ?";
        let pinned = self.number(sql, params![delivery.task, delivery.seq])?;
        let still_holds = |binding: Binding| {
            u64::from(binding.revision) == pinned && binding.party() == delivery.recipient
        };
        if pinned == 0 || self.find_binding(&delivery.alias)?.is_some_and(still_holds) {
            return Ok(());
        }
        let detail =
            format!("`{}` was rebound or unbound before the wake went out", delivery.alias);
        self.hold(delivery, HoldReason::BindingChanged, &detail)
    }

    /// Moves it to `stage`, now that its recipient has it or no longer needs it. Calls off an unsent wake.
    pub(super) fn settle(&self, delivery: &mut Delivery, stage: Stage) -> Result<()> {
        let before = (delivery.stage, delivery.wake_state());
        delivery.stage = stage;
        if stage == Stage::Closed && delivery.recipient.is_remote() {
            delivery.task.map_or(Ok(()), |task| self.withdraw(task))?;
        }
        if delivery.wake.as_mut().is_some_and(|wake| wake.settle(self.now)) {
            self.record(
                EventKind::WakeCancelled,
                Actor::Worker,
                delivery,
                "it is no longer needed",
            )?;
        }
        let cure =
            if matches!(stage, Stage::Closed | Stage::AtGate) { Cure::Ended } else { Cure::Moved };
        self.cure(delivery, cure)?;
        if (stage, delivery.wake_state()) == before { Ok(()) } else { self.save(delivery) }
    }
}

/// What a new delivery carries.
pub(super) struct Carrying {
    pub message: MessageId,
    pub alias: Alias,
    pub kind: Kind,
    pub task: Option<TaskSeq>,
}
