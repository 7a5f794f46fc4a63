//! Cancelling a task, or dismissing a notice that nobody will read.

use serde::{Deserialize, Serialize};

use super::endings::Conclusion;
use super::rows::first;
use super::{Tx, View};
use crate::model::{
    Actor, Ending, Mail, NoticeOutcome, NoticeRecord, NoticeState, Party, Task, TaskRecord, TaskSeq,
};
use crate::wire::{CancelOutcome, Cancelled};
use crate::{Error, MessageId, RequestKey, Result, Tag, limits, text};

/// What a cancel did, as it is stored under its key.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Effect {
    Plain(CancelOutcome),
    ClearedNotices(usize),
}

impl View<'_> {
    /// Only a task's sender, the session that has taken its place, or the operator may withdraw it.
    pub(super) fn check_owner(&self, task: &Task, actor: &Party) -> Result<()> {
        let sender = &task.brief.sender.party;
        if actor == sender
            || *actor == Party::Operator
            || self.heir_of(sender)?.as_ref() == Some(actor)
        {
            return Ok(());
        }
        Err(Error::session_mismatch(format!(
            "{} was sent by {sender}, not by {actor}. Only its sender or the operator can withdraw it.",
            task.id
        )))
    }
}

impl Tx<'_> {
    pub fn cancel(
        &self,
        key: &RequestKey,
        id: &MessageId,
        reason: Option<&str>,
        actor: &Party,
    ) -> Result<Cancelled> {
        let effect = self.once(key, "cancel", || match self.mail(id)? {
            Mail::Task(record) => self.cancel_task(*record, reason, actor),
            Mail::Notice(record) => self.dismiss(*record, actor).map(Effect::Plain),
        })?;
        let (outcome, notices_cleared) = match effect {
            Effect::Plain(outcome) => (outcome, 0),
            Effect::ClearedNotices(count) => (CancelOutcome::AlreadyFinished, count),
        };
        let status = self.status(id)?;
        let outcome = status.message.remote_cancel().unwrap_or(outcome);
        let receiver_gone =
            outcome == CancelOutcome::Seen && self.has_gone(&status.message.recipient())?;
        Ok(Cancelled { status, outcome, receiver_gone, notices_cleared })
    }

    /// Cancels every open message with the tag, and the plan of that name. Returns their ids, but for reviews', which end with their tasks.
    pub fn cancel_tagged(
        &self,
        key: &RequestKey,
        tag: &Tag,
        reason: Option<&str>,
    ) -> Result<Vec<MessageId>> {
        self.once(key, "cancel tagged", || {
            // The latest first, so that none fails for the cancelling of one that it comes after.
            let sql = "SELECT seq FROM tasks INDEXED BY tasks_open WHERE ending IS NULL AND tag = ? AND review_of IS NULL
                       AND seq NOT IN (SELECT task FROM rounds WHERE is_moving_its_branch) ORDER BY seq DESC";
            let open: Vec<TaskSeq> = self.all(sql, [tag], first)?;
            let plan = tag.as_str().parse().ok().map(|name| self.find_plan(&name)).transpose()?.flatten();
            if let Some(mut plan) = plan.filter(|plan| plan.state.is_open()) {
                self.cancel_plan(&mut plan, Actor::Party(&Party::Operator))?;
            }
            let mut ids = Vec::new();
            for seq in open {
                let record = self.task(seq)?;
                ids.push(record.task.id.clone());
                self.cancel_task(record, reason, &Party::Operator)?;
            }
            Ok(ids.into_iter().rev().collect())
        })
    }

    fn cancel_task(
        &self,
        mut record: TaskRecord,
        reason: Option<&str>,
        actor: &Party,
    ) -> Result<Effect> {
        self.check_owner(&record.task, actor)?;
        if !record.task.state.is_open() {
            return self.dismiss_stranded_notices(&record.task, actor).map(Effect::ClearedNotices);
        }
        if let Some(reviewed) = record
            .task
            .brief
            .review_of
            .as_ref()
            .filter(|_| record.assignment.pin.party == Party::Operator)
            .filter(|_| !record.task.brief.is_review_from_elsewhere())
        {
            return Err(Error::refused(format!(
                "{} is the operator's review, and {reviewed} would wait for ever. Give the verdict, or cancel that task.",
                record.task.id
            )));
        }
        // The reason is quoted, since it stands among Courier's own words.
        let quoted = reason.map(|reason| text::quoted_json(text::cut(reason, limits::ERROR_CHARS)));
        let saying = quoted.map(|quoted| format!(", saying {quoted}")).unwrap_or_default();
        let cancelled =
            Conclusion::because(Ending::Cancelled, format!("{actor} cancelled it{saying}"));
        let seen = self.end_early(&mut record, cancelled, Actor::Party(actor))?;
        self.replace_review(&record, None)?;
        Ok(Effect::Plain(outcome_if(seen)))
    }

    fn dismiss(&self, record: NoticeRecord, actor: &Party) -> Result<CancelOutcome> {
        let NoticeRecord { notice, mut delivery } = record;
        if *actor != Party::Operator && *actor != delivery.recipient {
            return Err(Error::refused(format!(
                "{} is a notice, which only its recipient or the operator can cancel. Its task is {}.",
                notice.id, notice.about
            )));
        }
        match notice.state {
            NoticeState::Unread => {}
            NoticeState::Closed { outcome: NoticeOutcome::Dismissed, .. } => {
                return Ok(CancelOutcome::AlreadyFinished);
            }
            NoticeState::Closed { outcome, .. } => {
                return Err(Error::refused(format!(
                    "{} is a notice, and is {outcome} already. Its task is {}.",
                    notice.id, notice.about
                )));
            }
        }
        self.drop_unread(&mut delivery, NoticeOutcome::Dismissed, Actor::Party(actor))?;
        Ok(outcome_if(delivery.was_offered()))
    }

    /// Dismisses the task's unread notices for sessions that have gone, and counts them. One for a
    /// live session stays: the cancel may only have lost a race with the result.
    fn dismiss_stranded_notices(&self, task: &Task, actor: &Party) -> Result<usize> {
        let mut count = 0;
        for NoticeRecord { mut delivery, .. } in self.unread_notices_about(&task.id)? {
            if self.has_gone(&delivery.recipient)? {
                self.drop_unread(&mut delivery, NoticeOutcome::Dismissed, Actor::Party(actor))?;
                count += 1;
            }
        }
        Ok(count)
    }
}

fn outcome_if(seen: bool) -> CancelOutcome {
    if seen { CancelOutcome::Seen } else { CancelOutcome::NeverSeen }
}
