//! Taking a task back from a member. That needs proof that the member has gone, or the operator's word:
//! silence and usage limits never make a second writer.

use rusqlite::params;

use crate::mailbox::deliveries::Carrying;
use crate::mailbox::records::report;
use crate::mailbox::rows::{Columns, first};
use crate::mailbox::{Outcome, Tx, View};
use crate::model::{
    Actor, Caller, Cure, EventKind, HoldReason, Loss, NoticeKind, NoticeOutcome, Party, Pin,
    Report, Session, Stage, StallCause, TaskRecord, TaskSeq, WaitsFor, WakeOptions,
};
use crate::wire::Status;
use crate::{Error, MessageId, RequestKey, Result, SessionKey, Timestamp, limits};

/// The pooled tasks that the party ?1 must work on. One at a gate needs nothing of its member.
const HELD: &str = "assignments INDEXED BY assignments_live_by_party CROSS JOIN tasks ON seq = task
                    WHERE live AND party = ?1 AND is_pooled AND claimed_at IS NULL";

/// A member that has gone, and still has a pooled task.
pub struct Stranded {
    pub session: Session,
    /// Whether Courier may still resume it by itself.
    pub has_resumes_left: bool,
}

impl View<'_> {
    pub fn stranded_members(&self) -> Result<Vec<Stranded>> {
        let mut stranded = Vec::new();
        for party in self.parties_with_open_mail()? {
            if self.has_gone(&party)? && self.holds_pooled_task(&party)? {
                let has_resumes_left = self.resumes_of(&party.key())? <= limits::RESUMES;
                stranded.extend(
                    self.session(&party.key())?
                        .map(|session| Stranded { session, has_resumes_left }),
                );
            }
        }
        Ok(stranded)
    }

    /// The pooled tasks that a script has yet to fetch and that have not stalled, each with when it was given out.
    pub fn unfetched_by_scripts(&self) -> Result<Vec<(TaskSeq, Timestamp)>> {
        let sql = "SELECT a.task, wake ->> 'updated_at' FROM tasks t INDEXED BY tasks_with_members
                   CROSS JOIN assignments a ON (a.task, a.number) = (t.seq, t.assignment) CROSS JOIN deliveries d ON d.seq = a.delivery
                   WHERE is_pooled AND waits_for IS NULL AND ending IS NULL AND party GLOB 'shell/*' AND party NOT GLOB '*@*' AND receipt = 'queued'
                     AND NOT EXISTS (SELECT 1 FROM stalls WHERE stalls.task = a.task)";
        self.all(sql, [], |row| row.try_into())
    }

    pub(in crate::mailbox) fn pooled_tasks_of(&self, party: &Party) -> Result<u64> {
        self.number(&format!("SELECT count(*) FROM {HELD}"), [party])
    }

    fn holds_pooled_task(&self, party: &Party) -> Result<bool> {
        self.exists(&format!("SELECT 1 FROM {HELD}"), [party])
    }

    fn resumes_of(&self, key: &SessionKey) -> Result<u32> {
        let sql = "SELECT resumes FROM sessions WHERE harness = ? AND session_id = ?";
        Ok(self.one(sql, params![key.harness, key.session_id], first)?.unwrap_or(0))
    }

    pub(in crate::mailbox) fn losses_of(&self, task: TaskSeq) -> Result<Vec<Loss>> {
        let sql = "SELECT number, party, lost_at,
                       iif(began_at IS NULL, NULL, coalesce((SELECT coalesce(worktree, cwd) FROM sessions
                           WHERE (harness, session_id) = (substr(party, 1, instr(party, '/') - 1), substr(party, instr(party, '/') + 1))), '')),
                       r.kind, r.identity, r.late, r.attachments, r.text
                   FROM assignments a LEFT JOIN reports r ON (r.task, r.assignment) = (a.task, a.number)
                   WHERE a.task = ? AND lost_at IS NOT NULL ORDER BY number";
        self.all(sql, [task], |row| {
            let mut columns = Columns::of(row);
            Ok(Loss {
                number: columns.next()?,
                party: columns.next()?,
                at: columns.next()?,
                folder: columns.next()?,
                late_report: report(&mut columns)?,
            })
        })
    }

    /// The task and the party's latest assignment of it, if the party has lost it and does not have it again.
    pub(in crate::mailbox) fn lost_by(
        &self,
        party: &Party,
        id: &MessageId,
    ) -> Result<Option<(TaskRecord, Loss)>> {
        let Some(seq) =
            self.one("SELECT seq FROM tasks WHERE id = ? AND assignment > 1", [id], first)?
        else {
            return Ok(None);
        };
        let record = self.task(seq)?;
        let loss = record.losses.iter().rfind(|loss| loss.party == *party).cloned();
        Ok(loss.filter(|_| record.assignment.pin.party != *party).map(|loss| (record, loss)))
    }
}

impl Tx<'_> {
    /// The operator's word. The member is told to stop.
    pub fn release_to_pool(&self, key: &RequestKey, id: &MessageId) -> Result<Status> {
        self.once(key, "release", || {
            let record = self.task(self.seq_of(id)?)?;
            check_release(&record)?;
            self.return_to_pool(
                record,
                Actor::Party(&Party::Operator),
                "the operator has taken it back",
            )
        })?;
        self.status(id)
    }

    /// Takes back the pooled tasks of a member that has gone, unless it has returned meanwhile.
    pub fn take_back_from(&self, member: &Party) -> Result<()> {
        if !self.has_gone(member)? {
            return Ok(());
        }
        for seq in self.all(&format!("SELECT task FROM {HELD}"), [member], first)? {
            self.take_back(self.task(seq)?, "it has gone")?;
        }
        Ok(())
    }

    /// Another machine's refusal counts as a loss too, or its member could be given the task for ever.
    pub(in crate::mailbox) fn take_back(&self, record: TaskRecord, why: &str) -> Result<()> {
        let counts = record.may_be_known() || record.departure.is_some();
        self.run(
            "UPDATE tasks SET outlived = outlived + ? WHERE seq = ?",
            params![counts, record.task.seq],
        )?;
        self.return_to_pool(record, Actor::Worker, why)
    }

    /// Nothing proves that a script has ended, so the operator is asked about one that does not fetch its task.
    pub fn stall_unfetched(&self, task: TaskSeq) -> Result<()> {
        match self
            .task_at(task)?
            .filter(|record| record.delivery.hold_reason() == Some(HoldReason::NoListener))
        {
            Some(mut record) => {
                self.stall(&mut record.delivery, StallCause::WakeHeld(HoldReason::NoListener))
            }
            None => Ok(()),
        }
    }

    /// A keeper asks whether to resume its host, which has died. Yes only if a pool needs it, and it has not died too often.
    pub fn grant_resume(&self, key: &RequestKey, session: &SessionKey) -> Result<bool> {
        self.once(key, "resume", || {
            if !self.holds_pooled_task(&session.into())? && !self.is_a_plans_agent(session)? {
                return Ok(false);
            }
            let sql =
                "UPDATE sessions SET resumes = resumes + 1 WHERE harness = ? AND session_id = ?";
            self.run(sql, params![session.harness, session.session_id])?;
            self.touch_pools();
            Ok(self.resumes_of(session)? <= limits::RESUMES)
        })
    }

    /// The task keeps its id, its progress and its rounds. The old assignment stays, for a report that comes late.
    fn return_to_pool(&self, mut record: TaskRecord, actor: Actor, why: &str) -> Result<()> {
        let (seq, member) = (record.task.seq, record.assignment.pin.party.clone());
        let name = self.label_of(&member)?.map_or(member.to_string(), |alias| alias.to_string());
        self.record(EventKind::Returned, actor, &record.delivery, &format!("from {name}: {why}"))?;
        self.withdraw_notices(&record.task.id, &[NoticeKind::Stall, NoticeKind::Reminder])?;
        self.settle(&mut record.delivery, Stage::Closed)?;
        let sql = "UPDATE assignments SET live = 0, lost_at = ?1, is_owed_word = ?2, began_at = coalesce(began_at, iif(?2, ?1, NULL))
                   WHERE task = ?3 AND live";
        self.run(sql, params![self.now, record.may_be_known(), seq])?;
        self.begin_assignment(&record)?;
        self.pass_turn(&record)?;
        if !self.has_gone(&member)? {
            self.tell_of_losses(&member)?;
        }
        let outlived = self.number("SELECT outlived FROM tasks WHERE seq = ?", [seq])?;
        if outlived < limits::MEMBERS_OUTLIVED.into() {
            return self.admit(seq);
        }
        self.withhold(
            &mut self.task(seq)?,
            WaitsFor::Outlived,
            &format!("{outlived} members have gone while they had it"),
        )
    }

    fn begin_assignment(
        &self,
        TaskRecord { task, assignment, delivery, .. }: &TaskRecord,
    ) -> Result<()> {
        let number = assignment.number + 1;
        self.run("UPDATE tasks SET assignment = ? WHERE seq = ?", params![number, task.seq])?;
        let carrying = Carrying {
            message: task.id.clone(),
            alias: task.target.clone(),
            kind: delivery.kind,
            task: Some(task.seq),
        };
        let wake =
            delivery.wake.as_ref().map_or(WakeOptions::with_priority(false), |wake| wake.options);
        let delivery = self.add_delivery(carrying, &Party::Nobody, Some(wake))?;
        self.insert_assignment(
            &delivery,
            number,
            &task.brief,
            &Pin { party: Party::Nobody, revision: 0 },
        )?;
        let (text, at) =
            assignment.progress.as_ref().map(|progress| (&progress.text, progress.at)).unzip();
        let sql = "UPDATE assignments SET progress = ?, progress_at = ? WHERE task = ? AND live";
        self.run(sql, params![text, at, task.seq]).map(drop)
    }

    /// A fetch and a hook bring notices first, so a session that has lost a task hears so before anything else.
    pub(in crate::mailbox) fn tell_of_losses(&self, member: &Party) -> Result<()> {
        let sql = "UPDATE assignments SET is_owed_word = 0 WHERE party = ? AND is_owed_word RETURNING task";
        for seq in self.all(sql, [member], first)? {
            let record = self.task(seq)?;
            let text = format!(
                "Stop working on {}: it has gone back to its pool, and is no longer yours. No result is needed.",
                record.task.id
            );
            self.write_notice(
                NoticeKind::Cancellation,
                &record,
                (member, &record.task.brief.sender.party),
                &text,
            )?;
        }
        Ok(())
    }

    /// For a session that is going, and whose notices lapse with it: one of a loss is written again at its return.
    pub(in crate::mailbox) fn keep_word_of_losses(&self, member: &Party) -> Result<()> {
        let sql = "UPDATE assignments SET is_owed_word = 1 WHERE task = ? AND number = ?";
        for unread in self.unread_notices_to(member)? {
            if unread.notice.kind == NoticeKind::Cancellation
                && let Some((record, loss)) = self.lost_by(member, &unread.notice.about)?
            {
                self.run(sql, params![record.task.seq, loss.number])?;
            }
        }
        Ok(())
    }

    /// The task has come back to a member that had lost it, which must not now be told to stop.
    pub(super) fn forget_loss(&self, record: &TaskRecord) -> Result<()> {
        let party = &record.assignment.pin.party;
        if record.losses.iter().all(|loss| loss.party != *party) {
            return Ok(());
        }
        for mut unread in self.unread_notices_about(&record.task.id)? {
            if unread.delivery.recipient == *party && unread.notice.kind == NoticeKind::Cancellation
            {
                self.close_notice(&mut unread.delivery, NoticeOutcome::Withdrawn)?;
            }
        }
        Ok(())
    }

    /// Keeps the first result of a member that has lost the task. It changes nothing else.
    pub(in crate::mailbox) fn keep_late_report(
        &self,
        record: &TaskRecord,
        loss: &Loss,
        caller: &Caller,
        outcome: Outcome,
    ) -> Result<Status> {
        if loss.late_report.is_none() {
            let Outcome { kind, text, attachments } = outcome;
            let report = Report {
                kind,
                identity: caller.identity,
                late: true,
                attachments: self.keep(attachments)?,
                text,
            };
            self.insert_report_of(record.task.seq, loss.number, &report)?;
            self.record(
                EventKind::LateResult,
                Actor::Party(&caller.party),
                &record.delivery,
                "after it went back to its pool",
            )?;
        }
        let mut status = self.status(&record.task.id)?;
        status.message.pooling.has_moved = true;
        Ok(status)
    }

    /// The operator's word for a task that was held for it.
    pub(in crate::mailbox) fn retry_pooled(&self, record: &TaskRecord) -> Result<()> {
        self.run("UPDATE tasks SET outlived = 0 WHERE seq = ?", [record.task.seq])?;
        self.record(
            EventKind::WakeRequested,
            Actor::Party(&Party::Operator),
            &record.delivery,
            "retry",
        )?;
        self.cure(&record.delivery, Cure::Moved)?;
        if record.is_unassigned() {
            return self.admit(record.task.seq);
        }
        self.touch_pools();
        self.withhold(
            &mut record.clone(),
            WaitsFor::Preparation,
            "its member's folder is being made ready",
        )
    }
}

fn check_release(record: &TaskRecord) -> Result<()> {
    let why = match &record.task {
        task if !task.state.is_open() => format!("it is {}", record.state()),
        task if !task.is_pooled => {
            "it was sent to one session, and not to a pool. `courier resend` moves it".into()
        }
        _ if record.is_unassigned() => "no member has it".into(),
        _ if record.open_round().is_some() => "its member has reported, and it is at a gate".into(),
        _ => return Ok(()),
    };
    Err(Error::refused(format!("{} cannot go back to a pool: {why}.", record.task.id)))
}
